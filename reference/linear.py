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

from .logistic import sigmoid
from .regularizers import soft_threshold


def squared_error(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Return the scalar J(theta) = (1/N) sum_i (1/2) r_i^2."""
    return float(np.mean((X @ theta - y) ** 2) / 2)


def squared_error_gradient(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the gradient of squared_error, (1/N) sum_i r_i x_i, of shape (M,)."""
    return X.T @ (X @ theta - y) / len(y)


def rms_error(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Return the scalar sqrt((1/N) sum_i r_i^2). Unlike squared_error, it has no half."""
    return float(np.sqrt(np.mean((X @ theta - y) ** 2)))


def lms_step(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Return theta - lr (h - y) x, where h = theta . x and y is any real number."""
    return theta - lr * (theta @ x - y) * x


def perceptron_step(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Return theta - lr (h - y) x, where h is the sign of theta . x and y is -1 or +1.

    h is always -1 or +1: an exact tie, theta . x = 0, gives h = +1.
    """
    h = 1 if theta @ x >= 0 else -1
    return theta - lr * (h - y) * x


def logistic_step(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Return theta - lr (h - y) x, where h = sigmoid(theta . x) and y is 0 or 1."""
    return theta - lr * (sigmoid(theta @ x) - y) * x


def fit_least_squares(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the theta of shape (M,) that minimizes squared_error, right to 6 decimals."""
    # Forming X^T X would square the condition number; lstsq works on X itself.
    return np.linalg.lstsq(X, y)[0]


def fit_ridge(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Return the theta of shape (M,) that minimizes the ridge objective, right to 6 decimals.

        squared_error(theta, X, y) + lam * sum_(m >= 1) theta_m^2

    Note that squared_error has a half and a 1/N, and the penalty has neither.
    """
    penalty_hessian = 2 * lam * np.eye(X.shape[1])
    penalty_hessian[0, 0] = 0
    return np.linalg.solve(X.T @ X / len(y) + penalty_hessian, X.T @ y / len(y))


def fit_lasso(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Return a theta of shape (M,) that minimizes the lasso objective.

        squared_error(theta, X, y) + lam * sum_(m >= 1) |theta_m|

    Use any algorithm. The objective at your theta must be at most 1.0001 times the least possible,
    and a call may take at most 5 CPU seconds. The problems are well conditioned, with lam > 0 and
    at most 400 rows, and 10,000 proximal gradient steps at a safe rate are enough. If you threshold
    one weight at a time, remember that soft_threshold is only required to take a vector.
    """
    gram, target = X.T @ X / len(y), X.T @ y / len(y)
    theta = np.zeros(len(target))
    # Coordinate descent: minimizing over one weight at a time needs no learning rate.
    for _ in range(10_000):
        previous = theta.copy()
        for m in range(len(theta)):
            pull = target[m] - gram[m] @ theta + gram[m, m] * theta[m]
            theta[m] = (soft_threshold(pull, lam) if m else pull) / gram[m, m]
        if np.linalg.norm(theta - previous) < 1e-11:
            break
    return theta
