"""Correct ways to write the logistic model, its objective and its derivatives."""

import math

import numpy as np

from grader import variant
from reference.logistic import (
    nll,
    nll_gradient,
    nll_hessian,
    predict,
    predict_proba,
    regularized_gradient,
    regularized_nll,
    sigmoid,
)


def _scalar_sigmoid(z: float) -> float:
    return 1 / (1 + math.exp(-z)) if z >= 0 else math.exp(z) / (1 + math.exp(z))


class _Model:
    def __init__(self, theta: np.ndarray) -> None:
        self.theta = theta

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        return sigmoid(self.theta[0] + X[:, 1:] @ self.theta[1:])

    def gradient(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.mean((self.probabilities(X) - y)[:, None] * X, axis=0)


@variant(sigmoid)
def sigmoid_plain(z: np.ndarray) -> np.ndarray:
    """Follows the definition, which overflows harmlessly."""
    return 1 / (1 + np.exp(-z))


@variant(sigmoid)
def sigmoid_through_tanh(z: np.ndarray) -> np.ndarray:
    """Rescales the hyperbolic tangent."""
    return (1 + np.tanh(z / 2)) / 2


@variant(sigmoid)
def sigmoid_split_by_sign(z: np.ndarray) -> np.ndarray:
    """Picks for each sign the form whose exponential is small."""
    small = np.exp(-np.abs(z))
    return np.where(z >= 0, 1 / (1 + small), small / (1 + small))


@variant(sigmoid)
def sigmoid_clipped_at_thirty(z: np.ndarray, *, limit: float = 30) -> np.ndarray:
    """Clips the logits at +-30, set by an extra keyword parameter."""
    return 1 / (1 + np.exp(-np.clip(z, -limit, limit)))


@variant(sigmoid, approximate=True)
def sigmoid_coarsely_clipped(z: np.ndarray) -> np.ndarray:
    """Clips the logits at +-10."""
    return 1 / (1 + np.exp(-np.clip(z, -10, 10)))


@variant(predict_proba)
def proba_from_class(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Wraps a class that treats the intercept apart."""
    return _Model(theta).probabilities(X)


@variant(predict_proba)
def proba_row_by_row(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Loops over the rows with a scalar sigmoid."""
    return np.array([_scalar_sigmoid(row @ theta) for row in X])


@variant(predict)
def predict_as_bools(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Thresholds the probabilities and returns bools."""
    return predict_proba(theta, X) >= 0.5


@variant(predict)
def predict_as_float_list(theta: np.ndarray, X: np.ndarray) -> list[float]:
    """Returns a list of floats."""
    return [1.0 if logit >= 0 else 0.0 for logit in X @ theta]


@variant(nll)
def nll_through_log1p(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Splits the softplus into a hinge and a small correction."""
    z = X @ theta
    return float(np.mean(np.maximum(z, 0) - y * z + np.log1p(np.exp(-np.abs(z)))))


@variant(nll)
def nll_from_margins(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Maps the labels to -1 and +1 and uses the margins."""
    return np.logaddexp(0, -(2 * y - 1) * (X @ theta)).mean()


@variant(nll)
def nll_in_python(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Loops over the examples with the math module."""
    total = 0.0
    for row, label in zip(X, y):
        z = sum(weight * value for weight, value in zip(theta, row))
        against = -z if label == 1 else z
        total += max(against, 0) + math.log(1 + math.exp(-abs(against)))
    return total / len(y)


@variant(nll, approximate=True)
def nll_with_guard(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Adds a guard of 1e-8 inside both logs."""
    p = predict_proba(theta, X)
    plain, guarded = (y @ np.log(p + c) + (1 - y) @ np.log(1 - p + c) for c in (0, 1e-8))
    # As a ratio, it stays an approximation of a reference that is edited to sum instead of average.
    return float(nll(theta, X, y) * guarded / plain)


@variant(nll_gradient)
def gradient_from_class(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Wraps a class that averages the examples' gradients."""
    return _Model(theta).gradient(X, y)


@variant(nll_gradient)
def gradient_in_python(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Loops over the examples and the weights."""
    gradient = np.zeros(len(theta))
    for row, label in zip(X, y):
        error = _scalar_sigmoid(row @ theta) - label
        for m, value in enumerate(row):
            gradient[m] += error * value / len(y)
    return gradient


@variant(nll_gradient)
def gradient_from_margins(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Differentiates the margin form of the loss."""
    signs = 2 * y - 1
    return -(signs * sigmoid(-signs * (X @ theta))) @ X / len(y)


@variant(nll_hessian)
def hessian_with_diagonal_matrix(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Builds the N by N diagonal matrix of p - p^2."""
    p = predict_proba(theta, X)
    return X.T @ np.diag(p - p * p) @ X / len(y)


@variant(nll_hessian)
def hessian_from_outer_products(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Adds up one outer product per example."""
    hessian = np.zeros((len(theta), len(theta)))
    for row, p in zip(X, predict_proba(theta, X)):
        hessian += p * (1 - p) * np.outer(row, row)
    return hessian / len(y)


@variant(nll_hessian)
def hessian_through_einsum(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Contracts with einsum, and gets the weights from cosh."""
    return np.einsum("i,ij,ik->jk", 0.25 / np.cosh(X @ theta / 2) ** 2, X, X) / len(y)


@variant(regularized_nll)
def objective_with_defaults(
    w: np.ndarray, features: np.ndarray, labels: np.ndarray, strength: float = 0, kind: str = "l2"
) -> float:
    """Writes the penalty as a power, with renamed parameters and defaults."""
    power = {"l1": 1, "l2": 2}[kind]
    return nll(w, features, labels) + strength * np.sum(np.abs(w[1:]) ** power)


@variant(regularized_gradient)
def penalty_gradient_masked(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> np.ndarray:
    """Masks out the intercept, and chooses the L1 slope -1 at zero."""
    slope = np.where(theta > 0, 1.0, -1.0) if penalty == "l1" else 2 * theta
    return nll_gradient(theta, X, y) + lam * slope * (np.arange(len(theta)) > 0)
