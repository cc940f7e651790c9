"""Marking a class: whose each file is, which of them to grade, and why the rest were not."""
