"""Vector figures, as plain data. The SVG, the PNG, the GIF, the page and the PDF all show these.

shapes     what a figure is made of, and setting figures beside one another
lettering  labels and sentences in the faces of mathematics, and their widths
tensors    a tensor as a matrix
"""
