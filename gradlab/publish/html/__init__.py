"""A page with no Python behind it: the web shell's views, drawn ahead for client/fixed.js.

page           the data of a trace or a lesson, and one HTML file that holds it
store          the views, with each line of HTML stored once
trace_data     a trace's steps
why_data       the terms of its gradients' cells
lesson_data    a lesson's pages
question_data  what the page needs to mark an answer
training_data  a lesson's training, recorded
terminal_stage the terminal's pictures, for --terminal
notebook       such a page as a notebook's output
relay          what makes that live
"""
