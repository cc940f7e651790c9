"""The graph as a circuit diagram: values above the wires, and gradients below.

Its boxes, lines and bands are those of views/graph.

branches     a stretch of wire for each share after a fork, and for each of several results
gates        the sign or the name in a gate
labels       what stands above and below a wire at one step
placing      one band's nodes and wires, given the room that each node needs
wiring       wires as strokes that are drawn once, with their joints and crossings
layout       the bands that fit a width, and the wires between them
painting     a node or a wire at one step
legend       the inputs that have no wire of their own, and their shares adding up
description  a node in words, for a screen reader
gallery      bands at one step, with only what that step changes painted again
figure       the style and the part that suit the room
"""
