"""Linear regression, and three one-example updates that share a single form.

X has shape (N, M), one example x_i per row, and its column 0 is all ones. theta has shape (M,),
and theta_0 is the intercept, which is never penalized. y has shape (N,), and the residual of
example i is r_i = theta . x_i - y_i. Objectives are means over the N examples, and lam >= 0 is
not divided by N. N runs from 1 to a few thousand and M from 1 to a few dozen. The three fit
functions get an X with linearly independent columns; for the others, M may exceed N.

The three step functions get one example instead: x of shape (M,), with x_0 = 1, a scalar y and a
learning rate lr. Each returns the new theta, of shape (M,).

Return your result and leave the arguments unchanged.
"""

from __future__ import annotations

import numpy as np


def squared_error(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Return the scalar J(theta) = (1/N) sum_i (1/2) r_i^2."""
    raise NotImplementedError


def squared_error_gradient(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the gradient of squared_error, (1/N) sum_i r_i x_i, of shape (M,)."""
    raise NotImplementedError


def rms_error(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Return the scalar sqrt((1/N) sum_i r_i^2). Unlike squared_error, it has no half."""
    raise NotImplementedError


def lms_step(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Return theta - lr (h - y) x, where h = theta . x and y is any real number."""
    raise NotImplementedError


def perceptron_step(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Return theta - lr (h - y) x, where h is the sign of theta . x and y is -1 or +1.

    h is always -1 or +1: an exact tie, theta . x = 0, gives h = +1.
    """
    raise NotImplementedError


def logistic_step(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Return theta - lr (h - y) x, where h = sigmoid(theta . x) and y is 0 or 1."""
    raise NotImplementedError


def fit_least_squares(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the theta of shape (M,) that minimizes squared_error, right to 6 decimals."""
    raise NotImplementedError


def fit_ridge(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Return the theta of shape (M,) that minimizes the ridge objective, right to 6 decimals.

        squared_error(theta, X, y) + lam * sum_(m >= 1) theta_m^2

    Note that squared_error has a half and a 1/N, and the penalty has neither.
    """
    raise NotImplementedError


def fit_lasso(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Return a theta of shape (M,) that minimizes the lasso objective.

        squared_error(theta, X, y) + lam * sum_(m >= 1) |theta_m|

    Use any algorithm. The objective at your theta must be at most 1.0001 times the least possible,
    and a call may take at most 5 CPU seconds. The problems are well conditioned, with lam > 0 and
    at most 400 rows, and 10,000 proximal gradient steps at a safe rate are enough. If you threshold
    one weight at a time, remember that soft_threshold is only required to take a vector.
    """
    raise NotImplementedError
