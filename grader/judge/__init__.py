"""Deciding, outside the worker, what a submission got right and what to tell its author."""
