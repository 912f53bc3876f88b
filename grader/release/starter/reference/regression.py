"""Least squares. X has shape (N, M), w has shape (M,) and y has shape (N,)."""

import numpy as np


def loss(w: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Return the mean over the examples of (w . x_i - y_i)^2."""
    return float(np.mean((X @ w - y) ** 2))


def loss_gradient(w: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the gradient of loss with respect to w, of shape (M,)."""
    return 2 * X.T @ (X @ w - y) / len(y)
