"""A lesson as typeset 16:9 slides.

lesson     the slides of a lesson's pages, as one document
contents   what one page has to show
exhibits   its figure, its curves or its listing, drawn to fit a room
layout     where each of those goes, on how many slides
flow       text that goes on over slides
ruler      how tall typst sets a piece of text
"""
