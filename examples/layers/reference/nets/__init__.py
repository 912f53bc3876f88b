"""A small library for neural networks."""
