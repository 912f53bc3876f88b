"""Mistakes in the feature maps."""

import numpy as np

from grader import mistake
from reference.features import (
    add_intercept,
    log_features,
    polynomial_features,
    rbf_features,
    sigmoid_features,
)
from reference.logistic import sigmoid


@mistake(add_intercept)
def intercept_column_last(X: np.ndarray) -> np.ndarray:
    """Your column of ones comes last. It goes first, so that theta[0] is the intercept."""
    return np.column_stack([X, np.ones(len(X))])


@mistake(add_intercept)
def intercept_column_of_zeros(X: np.ndarray) -> np.ndarray:
    """Your new column holds zeros, so its weight could never affect a prediction."""
    return np.column_stack([np.zeros(len(X)), X])


@mistake(add_intercept)
def intercept_overwrites_first_column(X: np.ndarray) -> np.ndarray:
    """Your ones replace the first column of X, so a feature is lost. They go in a new column."""
    return add_intercept(X[:, 1:])


@mistake(polynomial_features)
def polynomial_includes_constant(x: np.ndarray, degree: int) -> np.ndarray:
    """You have an extra first column of ones, the power 0. The powers start at 1; the constant is
    left to add_intercept.
    """
    return add_intercept(polynomial_features(x, degree))


@mistake(polynomial_features)
def polynomial_starts_at_zero(x: np.ndarray, degree: int) -> np.ndarray:
    """Your powers run from 0 to degree - 1. They should run from 1 to degree."""
    return np.vander(x, degree, increasing=True)


@mistake(polynomial_features)
def polynomial_misses_top_power(x: np.ndarray, degree: int) -> np.ndarray:
    """Your columns stop one short: the power equal to degree is missing."""
    return polynomial_features(x, degree)[:, :-1]


@mistake(polynomial_features)
def polynomial_columns_reversed(x: np.ndarray, degree: int) -> np.ndarray:
    """Your columns run from the highest power down. They should start with the lowest."""
    return polynomial_features(x, degree)[:, ::-1]


@mistake(polynomial_features)
def polynomial_multiplies_by_power(x: np.ndarray, degree: int) -> np.ndarray:
    """Your columns are multiples of x, not powers of it. Check which operator raises to a power."""
    return np.outer(x, np.arange(1, degree + 1))


@mistake(polynomial_features)
def polynomial_repeats_top_power(x: np.ndarray, degree: int) -> np.ndarray:
    """Every one of your columns is the highest power. The exponent should change from column to
    column.
    """
    return np.tile(x[:, None] ** degree, degree)


@mistake(rbf_features)
def rbf_missing_two(x: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Your exponent is twice what it should be, so the bumps are too narrow. Check the constant in
    its denominator.
    """
    return rbf_features(x, centers, widths / np.sqrt(2))


@mistake(rbf_features)
def rbf_width_not_squared(x: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """You treat each width as a variance. It is a standard deviation, in the same units as x."""
    return rbf_features(x, centers, np.sqrt(widths))


@mistake(rbf_features)
def rbf_multiplies_by_width(x: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Your bumps get narrower as the width grows: the squared width multiplies the exponent where
    it should divide it. Check what your division covers.
    """
    return rbf_features(x, centers, 1 / widths)


@mistake(rbf_features)
def rbf_exponent_positive(x: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Your features grow with the distance from the center, where a bump should fall off. Check the
    exponent's sign, and that the square does not swallow it.
    """
    return np.exp((x[:, None] - centers) ** 2 / (2 * widths**2))


@mistake(rbf_features)
def rbf_squares_the_two(x: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Your exponent is half what it should be, so the bumps are too wide. The square in its
    denominator covers the width, not the constant.
    """
    return rbf_features(x, centers, widths * np.sqrt(2))


@mistake(rbf_features)
def rbf_distance_not_squared(x: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Your exponent uses the signed difference from the center, so your features are not symmetric
    about it. The difference is squared.
    """
    return np.exp(-(x[:, None] - centers) / (2 * widths**2))


@mistake(sigmoid_features)
def sigmoid_features_transposed(x: np.ndarray, omegas: np.ndarray) -> np.ndarray:
    """Your result has one row per omega. It should have one row per example."""
    return sigmoid_features(x, omegas).T


@mistake(sigmoid_features)
def sigmoid_features_scaled_outside(x: np.ndarray, omegas: np.ndarray) -> np.ndarray:
    """You scale the sigmoid's output by omega, so all columns are multiples of one another. Omega
    scales its input.
    """
    return np.outer(sigmoid(x), omegas)


@mistake(sigmoid_features)
def sigmoid_features_mirrored(x: np.ndarray, omegas: np.ndarray) -> np.ndarray:
    """Your curves are mirrored: a large positive product gives nearly 0 where it should give nearly
    1. Check the sign in the exponent.
    """
    return sigmoid_features(-x, omegas)


@mistake(log_features)
def log_base_ten(x: np.ndarray) -> np.ndarray:
    """Your logs are to base 10. The natural log is wanted."""
    return np.log10(x)[:, None]


@mistake(log_features)
def log_of_one_plus_x(x: np.ndarray) -> np.ndarray:
    """Your result is the log of 1 + x. Every x is positive, so nothing needs adding."""
    return np.log1p(x)[:, None]
