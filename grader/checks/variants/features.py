"""Correct ways to write the feature maps."""

import math

import numpy as np

from grader import variant
from reference.features import (
    add_intercept,
    log_features,
    polynomial_features,
    rbf_features,
    sigmoid_features,
)


@variant(add_intercept)
def intercept_by_insertion(X: np.ndarray) -> np.ndarray:
    """Inserts a column."""
    return np.insert(X, 0, 1, axis=1)


@variant(add_intercept)
def intercept_as_lists(X: np.ndarray) -> list[list[float]]:
    """Returns a list of lists."""
    return [[1, *row] for row in X.tolist()]


@variant(polynomial_features)
def polynomial_from_vandermonde(x: np.ndarray, degree: int) -> np.ndarray:
    """Drops the first column of a Vandermonde matrix."""
    return np.vander(x, degree + 1, increasing=True)[:, 1:]


@variant(polynomial_features)
def polynomial_column_by_column(x: np.ndarray, degree: int) -> np.ndarray:
    """Stacks the powers as rows and transposes them."""
    return np.array([x**power for power in range(1, degree + 1)]).T


@variant(rbf_features)
def rbf_in_python(x: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Standardizes each distance in a double loop."""
    return np.array(
        [[math.exp(-0.5 * ((value - c) / s) ** 2) for c, s in zip(centers, widths)] for value in x]
    )


@variant(sigmoid_features)
def sigmoid_features_through_tanh(x: np.ndarray, omegas: np.ndarray) -> np.ndarray:
    """Broadcasts, and rescales the hyperbolic tangent."""
    return 0.5 + 0.5 * np.tanh(0.5 * x[:, None] * omegas)


@variant(log_features)
def log_by_change_of_base(x: np.ndarray) -> np.ndarray:
    """Converts from base 2 and reshapes."""
    return (np.log2(x) * math.log(2)).reshape(-1, 1)


@variant(log_features, approximate=True)
def log_with_guard(x: np.ndarray) -> np.ndarray:
    """Adds a guard of 1e-8 inside the log."""
    return np.log(x + 1e-8)[:, None]
