"""Feature maps that let a linear model fit a nonlinear function.

x has shape (N,): one number per example, with N from 1 to a few thousand. Every function returns a
two-dimensional array with one row per example and one column per feature, even where there is
only one of either. There may be dozens of features. Only add_intercept adds a column of ones.
Return your result and leave the arguments unchanged.
"""

from __future__ import annotations

import numpy as np

from .logistic import sigmoid


def add_intercept(X: np.ndarray) -> np.ndarray:
    """Return X, of shape (N, M), with a new column of ones put first: shape (N, M + 1)."""
    return np.column_stack([np.ones(len(X)), X])


def polynomial_features(x: np.ndarray, degree: int) -> np.ndarray:
    """Return the columns x^1, x^2, ..., x^degree in that order: shape (N, degree).

    degree is at least 1. There is no column for x^0.
    """
    return x[:, None] ** np.arange(1, degree + 1)


def rbf_features(x: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return Gaussian bumps of height 1, of shape (N, J).

    centers and widths have shape (J,), and the widths are positive. Entry (i, j) is

        e^(-(x_i - center_j)^2 / (2 width_j^2))
    """
    return np.exp(-((x[:, None] - centers) ** 2) / (2 * widths**2))


def sigmoid_features(x: np.ndarray, omegas: np.ndarray) -> np.ndarray:
    """Return the (N, J) array with entries sigmoid(omega_j * x_i), for omegas of shape (J,)."""
    return sigmoid(np.outer(x, omegas))


def log_features(x: np.ndarray) -> np.ndarray:
    """Return the natural log of each x_i > 0 as a single column: shape (N, 1)."""
    return np.log(x)[:, None]
