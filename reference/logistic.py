"""Binary logistic regression: the model, its objective and the objective's derivatives.

X has shape (N, M), one example x_i per row, and its column 0 is all ones. theta has shape (M,),
and theta_0 is the intercept, which is never penalized. y has shape (N,) and holds labels 0 and 1.
The logit of example i is z_i = theta . x_i, and p_i = sigmoid(z_i). Objectives are means over
the N examples, and logs are natural. Return your result and leave the arguments unchanged.

N runs from 1 to a few thousand and M from 1 to a few dozen, and M may exceed N. At M = 1 there is
only the intercept, so theta[1:] is empty and its penalty is 0. Examples may repeat.
"""

from __future__ import annotations

import numpy as np

from .regularizers import l1_penalty, l1_subgradient, l2_gradient, l2_penalty


def sigmoid(z: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + e^(-z)) entry by entry, in the shape of z.

    z is a vector, a matrix or a single number, such as the logit of one example.

    It must be right to 1e-9 (absolute or relative) even at logits of +-40 and +-800.
    """
    # Working with the log of the denominator avoids e^(-z), which overflows below z = -709.
    return np.exp(-np.logaddexp(0, -z))


def predict_proba(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Return p_i, the probability that y = 1 given x_i, for every example: shape (N,)."""
    return sigmoid(X @ theta)


def predict(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Return the more probable label, 0 or 1, of every example: shape (N,).

    An exact tie, p_i = 1/2, goes to label 1.
    """
    return (X @ theta >= 0).astype(int)


def nll(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Return the mean negative conditional log-likelihood, a scalar.

        J(theta) = -(1/N) sum_i [y_i log(p_i) + (1 - y_i) log(1 - p_i)]

    It must be right to 1e-9 (absolute or relative) even at logits of +-40 and +-800, where p_i
    can round to exactly 0 or 1.
    """
    z = X @ theta
    # Each term simplifies to log(1 + e^z) - y z, which never takes the log of a rounded p.
    return float(np.mean(np.logaddexp(0, z) - y * z))


def nll_gradient(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the gradient of nll with respect to theta, of shape (M,).

        grad J(theta) = (1/N) sum_i (p_i - y_i) x_i

    It must be right to 1e-9 (absolute or relative) even at logits of +-40 and +-800.
    """
    return X.T @ (predict_proba(theta, X) - y) / len(y)


def nll_hessian(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the matrix of second derivatives of nll with respect to theta, of shape (M, M).

        H(theta) = (1/N) sum_i p_i (1 - p_i) x_i x_i^T

    The labels do not affect it; y is passed so that nll and its derivatives are called alike.
    """
    p = predict_proba(theta, X)
    return (X.T * (p * (1 - p))) @ X / len(y)


def regularized_nll(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> float:
    """Return the scalar J(theta) + lam * r(theta_1, ..., theta_(M-1)), where J is nll.

    lam >= 0 is not divided by N. penalty is "l1", for r(w) = sum_m |w_m|, or "l2", for
    r(w) = sum_m w_m^2 with no factor of one half.
    """
    r = l1_penalty if penalty == "l1" else l2_penalty
    return nll(theta, X, y) + lam * r(theta[1:])


def regularized_gradient(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> np.ndarray:
    """Return the gradient of regularized_nll with respect to theta, of shape (M,).

    penalty is "l1" or "l2", and adds nothing to entry 0. With "l1" any subgradient is right:
    where theta_m is exactly 0, the slope of |theta_m| may be any value in [-1, 1].
    """
    slope = l1_subgradient if penalty == "l1" else l2_gradient
    return nll_gradient(theta, X, y) + lam * np.append(0, slope(theta[1:]))
