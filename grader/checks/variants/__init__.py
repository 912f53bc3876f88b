"""Correct solutions written differently from the reference, which the checks must accept."""
