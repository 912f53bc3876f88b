"""Decision theory for two classes: the Bayes classifier and the error nobody can avoid.

p has shape (N,), and p_i is the true probability that y = 1 given example i. loss has shape
(2, 2), and loss[y, y_hat] is the cost of predicting y_hat when the truth is y. It need not be
symmetric, and its diagonal need not be zero, but a wrong label always costs more than the right
one. Predicting k for example i has the expected loss

    R_i(k) = (1 - p_i) loss[0, k] + p_i loss[1, k]

y_hat is an integer array of shape (N,) that holds labels 0 and 1. N runs from 1 to a few
thousand, and p_i may be exactly 0 or 1. Return your result and leave the arguments unchanged.
"""

from __future__ import annotations

import numpy as np


def bayes_classifier(p: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """Return for each example the integer label k of least R_i(k): shape (N,).

    An exact tie, R_i(0) = R_i(1), goes to label 1. Booleans and floats are accepted too, but only
    integers can index loss, which matters if you pass these labels on to expected_loss.
    """
    raise NotImplementedError


def expected_loss(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """Return the scalar (1/N) sum_i R_i(y_hat_i)."""
    raise NotImplementedError


def irreducible_error(p: np.ndarray, loss: np.ndarray) -> float:
    """Return the mean expected loss of the Bayes classifier's labels, a scalar."""
    raise NotImplementedError


def reducible_error(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """Return by how much the mean expected loss of y_hat exceeds the irreducible error.

    The result is a scalar, and zero when y_hat is the Bayes classifier's choice.
    """
    raise NotImplementedError
