"""Checks of the Bayes classifier and its errors."""

import numpy as np

from grader import Numbers, compare, growing, seeded
from reference.bayes import bayes_classifier, expected_loss, irreducible_error, reducible_error

from .strategies import Case


def _decision(numbers: Numbers, n: int) -> Case:
    """A wrong label always costs more than the right one, which need not be free."""
    p = numbers.with_repeats(numbers.reals(n, 0, 1))
    regrets = numbers.reals(2, 1, 4)
    if numbers.on_grid:  # the first example is an exact tie
        p[0] = numbers.choice([0.5, 0.25, 0.75])
        regrets = 4 * np.array([p[0], 1 - p[0]])
    right = numbers.reals(2, 0, 3) * (numbers.random() < 0.7)
    loss = (right[:, None] + np.array([[0, regrets[0]], [regrets[1], 0]])).round(3)
    return {"y_hat": numbers.integers(0, 2, n), "p": p, "loss": loss}


decisions = seeded(_decision, n=growing((1, 8), tall=True, wide=True))

checks = [
    compare(function, decisions, count=80)
    for function in (bayes_classifier, expected_loss, irreducible_error, reducible_error)
]
