"""Collecting and scoring a course's own unittest or pytest suite."""
