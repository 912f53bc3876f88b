"""Five ways to train logistic regression.

X has shape (N, M), one example x_i per row, and its column 0 is all ones. y has shape (N,) and
holds labels 0 and 1. theta, of shape (M,), is the starting point, and lr is the constant learning
rate. Every function returns the final theta, of shape (M,), and leaves its arguments unchanged.
Zero steps or zero epochs return the starting values. N runs from 1 to a few thousand, M from 1 to
a few dozen, and the steps or epochs into the hundreds. Stop early only where tol says so, and tol
may be 0.

All but proximal_gradient minimize regularized_nll with the "l2" penalty,

    F(theta) = nll(theta, X, y) + lam * sum_(m >= 1) theta_m^2

so the intercept theta_0 is never penalized. F_B is F with nll averaged over the examples in B
alone, and an example that is drawn twice counts twice; its penalty is the same as in F.

rng is a numpy.random.Generator, with methods such as permutation, integers and choice. Randomness
may come from it, from np.random, from the random module or from a generator of your own, but it
must not be re-seeded with a constant on each call.
"""

from __future__ import annotations

import numpy as np


def gradient_descent(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Take at most max_steps steps of theta <- theta - lr * grad F(theta).

    Before each step, the first included, stop if ||grad F(theta)||_2 <= tol.
    """
    raise NotImplementedError


def sgd(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Run stochastic gradient descent for the given number of epochs.

    Each epoch visits every example, a row x_i with its own label y_i, exactly once and in a fresh
    random order. The visit to example i is the step theta <- theta - lr * grad F_{i}(theta), which
    carries the whole penalty, not 1/N of it.
    """
    raise NotImplementedError


def minibatch_sgd(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Take exactly the given number of steps of theta <- theta - lr * grad F_B(theta).

    Each step has its own batch B of batch_size uniformly chosen examples, and carries the whole
    penalty. You may sample B with or without replacement, or slice it from a random order that
    is reshuffled after every pass through the data. batch_size divides N. A step is one
    batch, not one pass, and a new call starts from a new order.
    """
    raise NotImplementedError


def newton(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Take at most max_steps full, undamped steps of theta <- theta - H^(-1) grad F(theta).

    H is the Hessian of F, penalty included, at the current theta; it is invertible. Before each
    step, the first included, stop if ||grad F(theta)||_2 <= tol.
    """
    raise NotImplementedError


def proximal_gradient(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """Take exactly the given number of steps toward the minimum of nll + lam * L1 penalty.

    A step first moves theta by -lr times the gradient of nll alone, then applies the proximal
    map of lr * lam * l1_penalty (soft-thresholding) to every entry but the intercept.
    """
    raise NotImplementedError
