"""Correct versions of the selection unit, written differently from the reference."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import Chebyshev

from grader import variant
from reference.selection import (
    choose_degree,
    choose_lambda,
    lasso_path,
    overfitting_curves,
    polynomial_predictions,
    ridge_path,
)


@variant(polynomial_predictions)
def polynomial_by_stacked_rows(
    x_train: np.ndarray, y_train: np.ndarray, x_new: np.ndarray, degree: int, lam: float
) -> np.ndarray:
    """Least squares with the penalty as extra rows, which never forms X^T X."""
    rows = np.sqrt(2 * len(x_train) * lam) * np.eye(degree + 1)[:-1]
    A = np.vstack([np.vander(x_train, degree + 1), rows])
    return np.polyval(np.linalg.lstsq(A, np.append(y_train, np.zeros(degree)))[0], x_new)


@variant(polynomial_predictions)
def polynomial_by_inverse(
    x_train: np.ndarray, y_train: np.ndarray, x_new: np.ndarray, degree: int, lam: float
) -> np.ndarray:
    """The normal equations through an explicit inverse, the least accurate sound route."""
    powers = np.arange(degree + 1)
    X = x_train[:, None] ** powers
    penalty = 2 * len(X) * lam * np.diag(powers > 0)
    return x_new[:, None] ** powers @ (np.linalg.inv(X.T @ X + penalty) @ X.T @ y_train)


@variant(overfitting_curves)
def curves_by_chebyshev_basis(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_test: np.ndarray,
    y_test: np.ndarray,
    max_degree: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The same polynomials, fit in a well-conditioned basis."""
    fits = [Chebyshev.fit(x_train, y_train, d) for d in range(max_degree + 1)]
    train = [np.linalg.norm(fit(x_train) - y_train) for fit in fits]
    test = [np.linalg.norm(fit(x_test) - y_test) for fit in fits]
    return np.array(train) / np.sqrt(len(x_train)), np.array(test) / np.sqrt(len(x_test))


@variant(overfitting_curves)
def curves_by_inverse(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_test: np.ndarray,
    y_test: np.ndarray,
    max_degree: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each degree through an explicit inverse of X^T X."""
    train, test = np.zeros((2, max_degree + 1))
    for d in range(max_degree + 1):
        X = np.vander(x_train, d + 1)
        theta = np.linalg.inv(X.T @ X) @ X.T @ y_train
        train[d] = np.mean((X @ theta - y_train) ** 2) ** 0.5
        test[d] = np.mean((np.polyval(theta, x_test) - y_test) ** 2) ** 0.5
    return train, test


@variant(ridge_path)
def ridge_path_by_svd(X: np.ndarray, y: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """One SVD of the centered features serves every lam."""
    center = X[:, 1:].mean(axis=0)
    U, s, Vt = np.linalg.svd(X[:, 1:] - center, full_matrices=False)
    W = (s / (s**2 + 2 * len(y) * lams[:, None]) * (U.T @ y)) @ Vt
    return np.column_stack([y.mean() - W @ center, W])


@variant(lasso_path)
def lasso_path_by_ista(X: np.ndarray, y: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """Proximal gradient steps for all the lams at once."""
    rate = len(y) / np.linalg.norm(X, 2) ** 2
    shrink = rate * np.outer(lams, np.arange(X.shape[1]) > 0)
    path = np.zeros_like(shrink)
    for _ in range(2000):
        path = path - rate * (path @ X.T - y) @ X / len(y)
        path = np.sign(path) * np.maximum(np.abs(path) - shrink, 0)
    return path


@variant(choose_degree)
def degree_by_polyfit(
    x_train: np.ndarray, y_train: np.ndarray, x_val: np.ndarray, y_val: np.ndarray, max_degree: int
) -> int:
    """np.polyfit for each degree, ranked by the sum of squared residuals."""

    def loss(degree: int) -> float:
        return np.sum((np.polyval(np.polyfit(x_train, y_train, degree), x_val) - y_val) ** 2)

    return min(range(max_degree + 1), key=loss)


@variant(choose_lambda)
def lambda_from_ridge_path(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_val: np.ndarray,
    y_val: np.ndarray,
    degree: int,
    lams: np.ndarray,
) -> float:
    """Scores a whole regularization path in one product."""
    powers = np.arange(degree + 1)
    path = ridge_path(x_train[:, None] ** powers, y_train, lams)
    return lams[np.linalg.norm(path @ (x_val[:, None] ** powers).T - y_val, axis=1).argmin()]
