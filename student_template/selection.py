"""Overfitting, regularization paths and model selection on held-out data.

Every fit minimizes, over the N training examples,

    J(theta) = mean((h - y)^2) / 2 + lam * r(theta[1:])

where h is the model's prediction and the intercept theta[0] is never penalized. The L2 penalty
is r(w) = sum(w^2), with no half, and the L1 penalty is r(w) = sum(|w|). The RMS error on a set
of examples is sqrt(mean((h - y)^2)), with no half and no penalty.

A polynomial of degree d predicts h = theta[0] + theta[1] * x + ... + theta[d] * x^d from the raw
powers of x, neither centered nor scaled. Each x is a 1-D array of values in [-1, 1], and the y
beside it has the same length. The training inputs are spread over that range, and more than d of
them are distinct, so the fit is unique. At high degrees its weights are sensitive to rounding,
so only its predictions are asked for, and any sound solver will do: predictions, errors and
ridge weights need only be right to 5 decimals.

Arrays are float64, with up to a few thousand examples and a few dozen columns. Return your result
and leave the arguments unchanged.
"""

from __future__ import annotations

import numpy as np


def polynomial_predictions(
    x_train: np.ndarray, y_train: np.ndarray, x_new: np.ndarray, degree: int, lam: float
) -> np.ndarray:
    """Return the (K,) predictions at the K inputs x_new of a polynomial fit to the training set.

    The polynomial has the given degree, from 0 to 9, and minimizes J with the L2 penalty and
    lam >= 0. At lam = 0 that is plain least squares; at degree 0 the polynomial is a constant,
    which polynomial_features is not required to handle.
    """
    raise NotImplementedError


def overfitting_curves(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_test: np.ndarray,
    y_test: np.ndarray,
    max_degree: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return (train_rms, test_rms), each (max_degree + 1,), for the degrees 0 to max_degree.

    Entry d of each is the RMS error, on that set, of the one polynomial of degree d that is fit
    to the training set with lam = 0. Try max_degree = 9 on a noisy line, with 10 training
    examples and then with 100.
    """
    raise NotImplementedError


def ridge_path(X: np.ndarray, y: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """Return the (L, M) array whose row i is the theta minimizing J with L2 and lam = lams[i].

    The model is h = X @ theta, for a well-conditioned (N, M) matrix X whose column 0 is all
    ones. The L >= 1 values of lams are >= 0 and come in any order, which the rows keep.
    """
    raise NotImplementedError


def lasso_path(X: np.ndarray, y: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """Return the (L, M) array whose row i is the theta minimizing J with L1 and lam = lams[i].

    X, y and lams are as in ridge_path, with every lam > 0. Use any algorithm that brings each
    row's J to at most 1.0001 times the minimum and gives exactly 0.0, not just a small number,
    for the weights that are zero at the minimum. That is more than fit_lasso has to do. X has at
    most 400 rows, and a call may take at most 5 CPU seconds.
    """
    raise NotImplementedError


def choose_degree(
    x_train: np.ndarray, y_train: np.ndarray, x_val: np.ndarray, y_val: np.ndarray, max_degree: int
) -> int:
    """Return the degree, from 0 to max_degree inclusive, of least RMS error on the validation set.

    Each polynomial is fit to the training set alone, with lam = 0. You may assume that no two
    degrees tie for the least error.
    """
    raise NotImplementedError


def choose_lambda(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_val: np.ndarray,
    y_val: np.ndarray,
    degree: int,
    lams: np.ndarray,
) -> float:
    """Return the value in lams, not its index, of least RMS error on the validation set.

    For each lam, a polynomial of the given degree >= 1 is fit to the training set alone, with
    the L2 penalty. The L >= 1 values of lams are >= 0 and come in any order. You may assume that
    no two of them tie for the least error.
    """
    raise NotImplementedError
