"""Findings about a trace, the deliberately wrong engines, and a learner's gradients."""
