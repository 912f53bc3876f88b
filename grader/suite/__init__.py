"""Grading with an existing gradescope-utils suite, whose student modules are proxies."""
