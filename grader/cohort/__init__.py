"""Grading a whole class, and what can be learnt from its results."""
