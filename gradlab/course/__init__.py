"""Lessons, their questions and exercises, and progress. No widgets."""
