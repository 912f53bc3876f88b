"""Other correct ways to write the homework."""

import numpy as np

from grader import variant
from reference.implementations import (
    least_squares,
    logistic_regression,
    mean_squared_error_gd,
    mean_squared_error_sgd,
    reg_logistic_regression,
)


@variant(least_squares)
def normal_equations(y, tx):
    w = np.linalg.inv(tx.T @ tx) @ tx.T @ y
    return [w, ((y - tx @ w) ** 2).sum() / (2 * len(y))]


@variant(mean_squared_error_sgd, schedule=True)
def walks_through_shuffles(y, tx, w, max_iters, gamma):
    order = []
    for _ in range(max_iters):
        order = order or list(np.random.permutation(len(y)))
        i = order.pop()
        w = w - gamma * (tx[i] @ w - y[i]) * tx[i]
    return mean_squared_error_gd(y, tx, w, 0, gamma)


@variant(reg_logistic_regression, approximate=True)
def guards_its_logarithms(y, tx, lambda_, w, max_iters, gamma):
    w, _ = reg_logistic_regression(y, tx, lambda_, w, max_iters, gamma)
    p = 1 / (1 + np.exp(-tx @ w))
    return w, -np.mean(y * np.log(p + 1e-8) + (1 - y) * np.log(1 - p + 1e-8))


@variant(logistic_regression)
def sigmoid_through_tanh(y, tx, w, max_iters, gamma):
    for _ in range(max_iters):
        w = w - gamma * ((1 + np.tanh(tx @ w / 2)) / 2 - y) @ tx / len(y)
    return w, np.mean(np.log1p(np.exp(tx @ w)) - y * (tx @ w))
