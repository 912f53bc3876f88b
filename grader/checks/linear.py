"""Checks of linear regression and the one-example updates."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from grader import (
    Numbers,
    arguments,
    at_most,
    close,
    compare,
    gradient,
    growing,
    holds,
    regression_problems,
    seeded,
)
from reference.linear import (
    fit_lasso,
    fit_least_squares,
    fit_ridge,
    lms_step,
    logistic_step,
    perceptron_step,
    rms_error,
    squared_error,
    squared_error_gradient,
)

from .strategies import LOGIT_BOUND, Array, Case, rates, strengths


def _example(numbers: Numbers, m: int, tied: bool) -> Case:
    theta, x = numbers.reals(m, -1, 1), np.append(1, numbers.reals(m - 1))
    while abs(theta @ x) > LOGIT_BOUND:
        theta = theta / 2
    if tied and numbers.on_grid:  # only round numbers tie exactly
        theta[0] = 0.0 - theta[1:] @ x[1:]
    return {"theta": theta, "x": x}


def _lasso_problem(numbers: Numbers, n: int, m: int, lam: float) -> Case:
    """Correlated columns, a large intercept, and weights of both signs and of none."""
    X = np.column_stack([np.ones(n), numbers.reals((n, m), -1.25, 1.75)])
    while np.linalg.cond(X) > 5:
        X[:, 1:] = numbers.reals((n, m), -1.5, 1.5)
    truth = np.append(3, np.resize(numbers.permutation([2, -1.5, 0.1, 0]), m))
    y = (X @ truth + numbers.reals(n, -0.5, 0.5)).round(3)
    best = fit_lasso(X, y, lam)
    slope, charges = squared_error_gradient(best, X, y), lam * (np.arange(m + 1) > 0)
    assert at_most(np.abs(slope), charges), "fit_lasso does not minimize squared_error plus penalty"
    bends = [squared_error_gradient(best + step, X, y) - slope for step in np.eye(m + 1)]
    # The objective as coefficients around its optimum, so that the handout holds no formula of it.
    bowl = {
        "bottom": best,
        "least": squared_error(best, X, y) + float(charges @ np.abs(best)),
        "slope": slope,
        "curvature": np.array(bends) / 2,
        "charges": charges,
    }
    return {"X": X, "y": y, "lam": lam, "bowl": bowl}


problems = regression_problems(rows=(1, 12), columns=(1, 5))
small_problems = regression_problems(rows=(2, 6), columns=(2, 3))
solvable = regression_problems(rows=(3, 12), columns=(2, 4), full_rank=True)
examples = arguments(seeded(_example, m=growing((2, 4), wide=True), tied=st.booleans()), lr=rates)
real_targets = st.sampled_from([2.0, -1.5, 0.3, 0.0, 1.0, -2.7])
# Only hundreds of rows, since 10,000 steps of plain loops over them must fit the time limit.
lasso_problems = seeded(
    _lasso_problem,
    grid=False,
    n=growing((9, 14), tall=(301, 339), wide=(71, 79)),
    m=growing(4, wide=23),
    lam=st.sampled_from([0.25, 0.1, 0.4, 0.15]),
)

checks = [
    compare(squared_error, problems, count=80),
    compare(squared_error_gradient, problems, count=80),
    gradient(squared_error_gradient, squared_error, small_problems),
    compare(rms_error, problems, count=80),
    compare(lms_step, arguments(examples, y=real_targets), count=80),
    compare(perceptron_step, arguments(examples, y=st.sampled_from([-1.0, 1.0])), count=80),
    compare(logistic_step, arguments(examples, y=st.sampled_from([0.0, 1.0])), count=80),
    compare(fit_least_squares, solvable, decimals=6, count=30),
    compare(fit_ridge, arguments(solvable, lam=strengths), decimals=6, count=30),
]


@holds(squared_error, small_problems)
def error_ignores_row_order(student: Any, theta: Array, X: Array, y: Array) -> None:
    """squared_error does not depend on the order of the examples."""
    rotated = student.squared_error(theta, np.roll(X, 1, axis=0), np.roll(y, 1))
    assert close(student.squared_error(theta, X, y), rotated), "Reordering the examples changed it."


@holds(fit_ridge, solvable, count=4)
def ridge_shrinks(student: Any, X: Array, y: Array) -> None:
    """A larger lam shrinks the weights that fit_ridge penalizes."""
    weak, strong = (np.linalg.norm(student.fit_ridge(X, y, lam)[1:]) for lam in (0.1, 2.0))
    assert at_most(strong, weak), "The penalized weights grew when lam rose from 0.1 to 2."


@holds(fit_lasso, lasso_problems, kind="values", count=5, seconds=5)
def lasso_is_optimal(student: Any, X: Array, y: Array, lam: float, bowl: Case) -> None:
    """fit_lasso minimizes its objective."""
    away = student.fit_lasso(X, y, lam) - bowl["bottom"]
    kinks = bowl["charges"] @ (np.abs(bowl["bottom"] + away) - np.abs(bowl["bottom"]))
    excess = bowl["slope"] @ away + away @ bowl["curvature"] @ away + kinks
    assert excess <= 1e-4 * bowl["least"], (
        f"The objective at your result is {bowl['least'] + excess:.7g}. It may be at most "
        f"{1.0001 * bowl['least']:.7g}, which is 1.0001 times the least possible."
    )
