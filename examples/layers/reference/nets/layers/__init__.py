"""Layers. A batch x has shape (N, D), with one example in each row."""
