"""Correct ways to write the Bayes classifier and the split of its error."""

import numpy as np

from grader import variant
from reference.bayes import bayes_classifier, expected_loss, irreducible_error, reducible_error


def _risks(p: np.ndarray, loss: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - p, p]) @ loss


@variant(bayes_classifier)
def bayes_by_threshold(p: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """Compares p with the probability at which the two labels break even."""
    false_alarm, miss = loss[0, 1] - loss[0, 0], loss[1, 0] - loss[1, 1]
    slope = false_alarm + miss
    if slope == 0:
        return np.full(len(p), int(false_alarm <= 0))
    threshold = false_alarm / slope
    return (p >= threshold if slope > 0 else p <= threshold).astype(int)


@variant(bayes_classifier)
def bayes_by_argmin(p: np.ndarray, loss: np.ndarray) -> list[int]:
    """Takes the argmin with label 1 first, so that it wins ties, and returns a list."""
    return [1 - int(np.argmin(row[::-1])) for row in _risks(p, loss)]


@variant(expected_loss)
def expected_loss_in_python(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """Loops over the examples."""
    return sum(q * loss[1][k] + (1 - q) * loss[0][k] for k, q in zip(y_hat, p)) / len(p)


@variant(irreducible_error)
def irreducible_as_row_minimum(p: np.ndarray, loss: np.ndarray) -> float:
    """Averages the smaller of each example's two expected losses."""
    return _risks(p, loss).min(axis=1).mean()


@variant(reducible_error)
def reducible_as_mean_regret(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """Averages each example's own excess."""
    risks = _risks(p, loss)
    return np.mean(risks[np.arange(len(p)), y_hat] - risks.min(axis=1))
