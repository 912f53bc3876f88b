"""Mistakes that tests on one fixed input tend to miss."""

import numpy as np

from grader import mistake
from reference.implementations import (
    logistic_regression,
    mean_squared_error_gd,
    mean_squared_error_sgd,
    reg_logistic_regression,
)


def _visiting(rows, y, tx, w, gamma):
    for i in rows:
        w = w - gamma * (tx[i] @ w - y[i]) * tx[i]
    return mean_squared_error_gd(y, tx, w, 0, gamma)


@mistake(reg_logistic_regression)
def penalty_gradient_drops_the_sign(y, tx, lambda_, w, max_iters, gamma):
    """Your penalty is right for positive weights, but pushes negative ones away from zero."""
    for _ in range(max_iters):
        w = logistic_regression(y, tx, w, 1, gamma)[0] - gamma * 2 * lambda_ * np.abs(w)
    return logistic_regression(y, tx, w, 0, gamma)


@mistake(mean_squared_error_sgd)
def reuses_one_sample(y, tx, w, max_iters, gamma):
    """Every step uses the same example. Draw a new one for each step."""
    return _visiting([np.random.randint(len(y))] * max_iters, y, tx, w, gamma)


@mistake(mean_squared_error_sgd)
def uses_all_the_data(y, tx, w, max_iters, gamma):
    """Each step follows the gradient of all the examples, not that of the one drawn."""
    return mean_squared_error_gd(y, tx, w, max_iters, gamma)


@mistake(mean_squared_error_sgd)
def epoch_per_step(y, tx, w, max_iters, gamma):
    """You pass through all the examples max_iters times, but max_iters counts single steps."""
    rows = [i for _ in range(max_iters) for i in np.random.permutation(len(y))]
    return _visiting(rows, y, tx, w, gamma)
