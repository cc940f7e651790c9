"""Data sets, training runs and their histories."""
