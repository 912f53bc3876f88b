"""Checks of the feature maps."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from grader import Numbers, arguments, compare, figure, growing, seeded, vectors
from reference.features import (
    add_intercept,
    log_features,
    polynomial_features,
    rbf_features,
    sigmoid_features,
)

from .strategies import Case


def _bases(numbers: Numbers, n: int, j: int) -> Case:
    return {
        "x": numbers.with_repeats(numbers.reals(n)),
        "centers": numbers.with_repeats(numbers.reals(j)),
        "widths": numbers.reals(j, 0.5, 3),
        "omegas": numbers.reals(j, -4, 4),
    }


rows = growing((1, 7), tall=True)
columns = growing((1, 4), tall=2, wide=True)
matrices = seeded(lambda numbers, n, m: numbers.reals((n, m)), n=rows, m=columns)
bases = seeded(_bases, n=rows, j=columns)
degrees = growing(st.sampled_from([2, 3, 1, 4, 5, 9]), tall=2, wide=(12, 24))
# High powers stay near one, so that the largest does not hide an error in the others.
points = growing(vectors(low=-2, high=2), wide=vectors(low=-1.1, high=1.1))

checks = [
    compare(add_intercept, arguments(X=matrices), count=80),
    compare(polynomial_features, arguments(x=points, degree=degrees), count=80),
    compare(rbf_features, bases, count=80),
    compare(sigmoid_features, bases, count=80),
    compare(log_features, arguments(x=vectors(low=0.05, high=9)), count=80),
]


@figure
def polynomial_fits(student: Any, axes: Any) -> None:
    """Polynomial fits to ten noisy points (your features and fit_least_squares)."""
    x, fine = np.linspace(-1, 1, 10), np.linspace(-1, 1, 200)
    y = np.sin(np.pi * x) + np.random.default_rng(3).normal(0, 0.2, 10)
    for degree in (1, 3, 9):
        X, grid = (student.add_intercept(student.polynomial_features(v, degree)) for v in (x, fine))
        axes.plot(fine, np.dot(grid, student.fit_least_squares(X, y)), label=f"degree {degree}")
    axes.scatter(x, y, color="black", zorder=3, label="data")
    axes.set(xlabel="x", ylabel="y", ylim=(-2, 2))
