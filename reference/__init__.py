"""The reference solution of the built-in homework, one module per unit."""
