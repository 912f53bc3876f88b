"""Linear and logistic regression.

y has shape (N,) and tx has shape (N, D). Every function returns (w, loss): the last weights, of
shape (D,), and the loss at them, without any penalty. The squared loss is the mean of half the
squared residuals. The logistic loss is the mean negative log-likelihood of labels 0 and 1.
A penalty is lambda_ times the sum of all the squared weights, the first included.
"""

import numpy as np


def _squared_loss(y, tx, w):
    return np.mean((y - tx @ w) ** 2) / 2


def _squared_gradient(y, tx, w):
    return tx.T @ (tx @ w - y) / len(y)


def mean_squared_error_gd(y, tx, initial_w, max_iters, gamma):
    """Take max_iters steps of gradient descent on the squared loss, with step size gamma."""
    w = initial_w
    for _ in range(max_iters):
        w = w - gamma * _squared_gradient(y, tx, w)
    return w, _squared_loss(y, tx, w)


def mean_squared_error_sgd(y, tx, initial_w, max_iters, gamma):
    """Take max_iters steps, each on one example drawn uniformly. The loss is over all of them."""
    w = initial_w
    for _ in range(max_iters):
        i = np.random.randint(len(y))
        w = w - gamma * _squared_gradient(y[[i]], tx[[i]], w)
    return w, _squared_loss(y, tx, w)


def least_squares(y, tx):
    """Minimize the squared loss exactly. The columns of tx are independent."""
    w = np.linalg.lstsq(tx, y)[0]
    return w, _squared_loss(y, tx, w)


def ridge_regression(y, tx, lambda_):
    """Minimize the squared loss plus the penalty exactly."""
    w = np.linalg.solve(tx.T @ tx + 2 * len(y) * lambda_ * np.eye(tx.shape[1]), tx.T @ y)
    return w, _squared_loss(y, tx, w)


def logistic_regression(y, tx, initial_w, max_iters, gamma):
    """Take max_iters steps of gradient descent on the logistic loss."""
    return reg_logistic_regression(y, tx, 0, initial_w, max_iters, gamma)


def reg_logistic_regression(y, tx, lambda_, initial_w, max_iters, gamma):
    """Take max_iters steps of gradient descent on the logistic loss plus the penalty."""
    w = initial_w
    for _ in range(max_iters):
        p = np.exp(-np.logaddexp(0, -tx @ w))
        w = w - gamma * (tx.T @ (p - y) / len(y) + 2 * lambda_ * w)
    z = tx @ w
    return w, np.mean(np.logaddexp(0, z) - y * z)
