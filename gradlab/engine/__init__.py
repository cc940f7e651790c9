"""Tensors, the tape and the backward pass. Start with tape.py, filtering.py and backward.py."""
