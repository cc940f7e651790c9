"""Vector figures, as plain data. The SVG, the PNG, the GIF, the page and the PDF all show these.

shapes     what a figure is made of, and setting figures beside one another
lettering  labels and sentences in the faces of mathematics, and their widths
fractions  a line of the chain rule, with its fractions built up
tensors    a tensor as a matrix
animation  a figure that changes, with numbers in flight
grids      a scene's tensors: matrices, heat maps and images
plate      what a scene draws on, in place of a picture of characters
graph      the graph as a circuit diagram
steps      a step as a figure, with its words
slide      a step as a whole slide
svg        any figure as SVG
"""
