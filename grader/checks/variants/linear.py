"""Correct ways to write linear regression and the one-example updates."""

import math
from collections.abc import Callable

import numpy as np

from grader import variant
from reference.linear import (
    fit_lasso,
    fit_least_squares,
    fit_ridge,
    lms_step,
    logistic_step,
    perceptron_step,
    rms_error,
    squared_error,
    squared_error_gradient,
)
from reference.logistic import nll_gradient


def _ista_step(X: np.ndarray, y: np.ndarray, lam: float) -> Callable[[np.ndarray], np.ndarray]:
    """Return the lasso's proximal gradient step, at the largest rate that is always safe."""
    rate = len(y) / np.linalg.norm(X, 2) ** 2
    limits = rate * lam * (np.arange(X.shape[1]) > 0)

    def step(theta: np.ndarray) -> np.ndarray:
        moved = theta - rate * X.T @ (X @ theta - y) / len(y)
        return np.sign(moved) * np.maximum(np.abs(moved) - limits, 0)

    return step


@variant(squared_error)
def squared_error_as_dot_product(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Takes the dot product of the residuals with themselves."""
    residuals = y - X.dot(theta)
    return residuals.dot(residuals) / (2 * len(y))


@variant(squared_error_gradient)
def squared_gradient_expanded(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Expands the product into the two sides of the normal equations."""
    return (X.T @ X @ theta - X.T @ y) / len(y)


@variant(rms_error)
def rms_from_squared_error(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Undoes the half in squared_error."""
    return math.sqrt(2 * squared_error(theta, X, y))


@variant(rms_error)
def rms_from_norm(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Rescales the norm of the residuals."""
    return float(np.linalg.norm(X @ theta - y)) / math.sqrt(len(y))


@variant(lms_step)
def lms_as_list(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> list[float]:
    """Updates one weight at a time and returns a list."""
    error = y - sum(theta * x)
    return [weight + lr * error * value for weight, value in zip(theta, x)]


@variant(perceptron_step)
def perceptron_on_errors_only(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Moves only when the example is misclassified."""
    if (theta @ x >= 0) == (y > 0):
        return theta.copy()
    return theta + 2 * lr * y * x


@variant(logistic_step)
def logistic_step_from_gradient(
    theta: np.ndarray, x: np.ndarray, y: float, lr: float
) -> np.ndarray:
    """Calls nll_gradient on a data set of one example."""
    return theta - lr * nll_gradient(theta, x[None, :], np.array([y]))


@variant(fit_least_squares)
def least_squares_by_solve(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Solves the normal equations."""
    return np.linalg.solve(X.T @ X, X.T @ y)


@variant(fit_least_squares)
def least_squares_by_inverse(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Inverts the matrix of the normal equations."""
    return np.linalg.inv(X.T @ X) @ X.T @ y


@variant(fit_least_squares)
def least_squares_by_pseudoinverse(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Multiplies by the pseudoinverse."""
    return np.linalg.pinv(X) @ y


@variant(fit_ridge)
def ridge_by_extra_rows(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Turns the penalty into extra rows for lstsq."""
    rows = math.sqrt(2 * len(y) * lam) * np.eye(X.shape[1])[1:]
    return np.linalg.lstsq(np.vstack([X, rows]), np.append(y, np.zeros(len(rows))))[0]


@variant(fit_ridge)
def ridge_by_centering(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Centers the data, and recovers the intercept afterwards."""
    means = X[:, 1:].mean(axis=0)
    centered = X[:, 1:] - means
    inverse = np.linalg.inv(centered.T @ centered + 2 * len(y) * lam * np.eye(len(means)))
    w = inverse @ centered.T @ (y - y.mean())
    return np.append(y.mean() - means @ w, w)


@variant(fit_lasso)
def lasso_by_ista(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Takes 10,000 plain proximal gradient steps."""
    step, theta = _ista_step(X, y, lam), np.zeros(X.shape[1])
    for _ in range(10_000):
        theta = step(theta)
    return theta


@variant(fit_lasso)
def lasso_by_fista(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Adds momentum to the proximal steps, and stops when they become short."""
    step = _ista_step(X, y, lam)
    theta = ahead = np.zeros(X.shape[1])
    for k in range(10_000):
        previous, theta = theta, step(ahead)
        if np.linalg.norm(theta - ahead) < 1e-8:
            break
        ahead = theta + k / (k + 3) * (theta - previous)
    return theta
