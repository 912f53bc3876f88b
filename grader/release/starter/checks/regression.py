"""How the regression unit is checked."""

import numpy as np

from grader import compare, gradient, mistake, regression_problems, variant
from reference.regression import loss, loss_gradient

problems = regression_problems(names=("w", "X", "y"))

checks = [
    compare(loss, problems),
    compare(loss_gradient, problems),
    gradient(loss_gradient, loss, problems),
]


@mistake(loss_gradient)
def forgets_the_two(w: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your gradient is half the right one. What does differentiating a square bring down?"""
    return loss_gradient(w, X, y) / 2


@variant(loss)
def loss_with_a_loop(w: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    return sum((w @ x - target) ** 2 for x, target in zip(X, y)) / len(y)
