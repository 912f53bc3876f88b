"""Checks of the overfitting experiment, the regularization paths and model selection."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from grader import (
    Numbers,
    arguments,
    at_most,
    compare,
    figure,
    growing,
    holds,
    regression_problems,
    seeded,
)
from reference.selection import (
    choose_degree,
    choose_lambda,
    lasso_path,
    overfitting_curves,
    polynomial_predictions,
    ridge_path,
)

from .strategies import Array, Case

LAMS = [0.0, 0.001, 0.01, 0.03, 0.1, 0.5, 2.0]
CLEAR_LEAD = 1.02  # the runner-up's error over the winner's


def _sample(numbers: Numbers, n: int, truth: Array, noise: float = 0.5) -> tuple[Array, Array]:
    """A jittered grid: close or missing points would make a high degree ill-conditioned."""
    x = np.linspace(-1, 1, n) + numbers.uniform(-0.4, 0.4, n) / n
    x = numbers.permutation(x.clip(-1, 1)).round(2)
    return x, (np.polyval(truth, x) + numbers.uniform(-noise, noise, n)).round(2)


def _fit(numbers: Numbers, degree: int, spare: int, lam: float) -> Case:
    truth = np.append(numbers.reals(3), 2)
    x, y = _sample(numbers, degree + spare + (degree < 2), truth)
    x_new, y_new = _sample(numbers, len(x) + 1, truth)
    return {
        "x_train": x,
        "y_train": y,
        "x_test": x_new,
        "y_test": y_new,
        "x_new": x_new[: max(3, spare)],
        "degree": degree,
        "max_degree": degree,
        "lam": lam,
    }


def _split(numbers: Numbers, n: int, truth: Array) -> Case:
    sets = (*_sample(numbers, n, truth), *_sample(numbers, n - 2, truth))
    return dict(zip(("x_train", "y_train", "x_val", "y_val"), sets))


def _has_clear_winner(errors: Any) -> bool:
    best, second = np.sort(errors)[:2]
    return bool(second > CLEAR_LEAD * best + 0.001)


def _degree_contest(numbers: Numbers, max_degree: int, winner: int, spare: int = 4) -> Case:
    """The truth is a single power, so the error often rises before it falls to its least."""
    winner = min(winner, max_degree)
    while True:
        case = _split(numbers, max_degree + spare, np.append(4, np.zeros(winner)))
        x, y, x_val, y_val = case.values()
        errors = overfitting_curves(x, y, x_val, y_val, max_degree)[1]
        rises_first = winner != 2 or errors[0] < errors[1]
        if errors.argmin() == winner and rises_first and _has_clear_winner(errors):
            return {**case, "max_degree": max_degree}


def _lambda_contest(numbers: Numbers, degree: int, count: int, spare: int = 3) -> Case:
    while True:
        case = _split(numbers, degree + spare, numbers.reals(2))
        x, y, x_val, y_val = case.values()
        lams = numbers.choice(LAMS, count, replace=False)
        fits = [polynomial_predictions(x, y, x_val, degree, lam) for lam in lams]
        if _has_clear_winner(np.linalg.norm(fits - y_val, axis=1)):
            return {**case, "degree": degree, "lams": lams}


def _experiment(numbers: Numbers) -> Case:
    """Ten points can happen to lie so well that degree 9 does no harm. These do not."""
    line = np.array([-1.0, 1.5])
    while True:
        few, many, test = (_sample(numbers, n, line) for n in (10, 100, 40))
        scarce, ample = (overfitting_curves(*train, *test, 9)[1] for train in (few, many))
        if scarce[9] > 2 * scarce[1] and ample[9] < 1.2 * ample[1]:
            return {"few": few, "many": many, "test": test}


def _lasso_problem(numbers: Numbers, n: int) -> Case:
    """Each weight is clearly zero or clearly not, so any solver finds the same zeros."""
    while True:
        X = np.column_stack([np.ones(n), numbers.reals((n, 3), -1.5, 1.5) + 0.25]).round(2)
        truth = np.append(3, numbers.permutation([2, -1, 0]))
        y = (X @ truth + numbers.reals(n, -0.5, 0.5)).round(2)
        if np.linalg.cond(X) > 4:
            continue
        lams = np.roll([0.15, 0.4, 1.0], numbers.integers(1, 3))
        best = lasso_path(X, y, lams)
        residuals, charges = best @ X.T - y, np.outer(lams, np.arange(4) > 0)
        slopes = residuals @ X / n
        clear = np.where(best == 0, np.abs(slopes) < 0.8 * charges, np.abs(best) > 0.1)
        if clear.all() and (best == 0).any():
            break
    # The objective as coefficients around each optimum, so the handout holds no formula of it.
    least = np.mean(residuals**2, axis=1) / 2 + np.sum(charges * np.abs(best), axis=1)
    bowls = list(zip(best, least, slopes, charges))
    return {"X": X, "y": y, "lams": lams, "bowls": bowls, "curvature": X.T @ X / (2 * n)}


fixed = Numbers(0, on_grid=False)
fits = seeded(
    _fit, grid=False, degree=(0, 9), spare=growing((1, 4), tall=True), lam=st.sampled_from(LAMS)
)
extreme_fits = [_fit(fixed, 0, 2, 0.1), _fit(fixed, 2, 2, 0.1), _fit(fixed, 9, 1, 0.0)]
solvable = regression_problems(rows=(4, 8), columns=(2, 4), full_rank=True)
lam_lists = seeded(lambda numbers, n: numbers.choice(LAMS, n, replace=False), grid=False, n=(1, 4))
# With ample data, a degree too many costs almost nothing, so only the highest wins clearly.
degree_contests = seeded(
    _degree_contest,
    grid=False,
    max_degree=growing((1, 6), tall=3),
    winner=growing((0, 4), tall=3),
    spare=growing(4, tall=True),
)
lambda_contests = seeded(
    _lambda_contest,
    grid=False,
    degree=(1, 6),
    count=growing((3, 5), tall=3),
    spare=growing(3, tall=True),
)
lasso_problems = seeded(_lasso_problem, grid=False, n=growing((7, 10), tall=(201, 239)))

checks = [
    compare(polynomial_predictions, fits, examples=extreme_fits, decimals=5, count=16),
    compare(overfitting_curves, fits, examples=extreme_fits, decimals=5, count=8),
    compare(ridge_path, arguments(solvable, lams=lam_lists), decimals=5, count=16),
    compare(
        choose_degree,
        degree_contests,
        examples=[_degree_contest(fixed, 3, winner) for winner in range(4)],
        count=10,
    ),
    compare(
        choose_lambda,
        lambda_contests,
        examples=[_lambda_contest(fixed, degree, 5) for degree in (1, 3, 4, 5)],
        count=12,
    ),
]


@holds(overfitting_curves, seeded(_experiment, grid=False), count=1)
def more_data_cures_overfitting(student: Any, few: Any, many: Any, test: Any) -> None:
    """overfitting_curves shows degree 9 overfitting 10 examples, and not 100."""
    fitted, scarce = map(np.ravel, student.overfitting_curves(*few, *test, 9))
    assert fitted[9] < fitted[1] / 100, "Degree 9 should pass through 10 training points."
    assert scarce[9] > 1.5 * scarce[1], "On 10 points, degree 9 should test far worse than a line."
    _, ample = map(np.ravel, student.overfitting_curves(*many, *test, 9))
    assert ample[9] < 1.5 * ample[1], "On 100 points, degree 9 should test about as a line does."


@holds(ridge_path, solvable, count=3)
def ridge_path_shrinks(student: Any, X: Array, y: Array) -> None:
    """The penalized weights shrink along ridge_path."""
    norms = np.linalg.norm(student.ridge_path(X, y, np.array([0.01, 0.3, 5]))[:, 1:], axis=1)
    assert at_most(norms[1:], norms[:-1]), "Their norm grew when lam did."


@holds(lasso_path, lasso_problems, kind="values", count=3, seconds=5)
def lasso_path_is_optimal(
    student: Any, X: Array, y: Array, lams: Array, bowls: list[Any], curvature: Array
) -> None:
    """lasso_path minimizes each objective, with exact zeros."""
    path = student.lasso_path(X, y, lams)
    for theta, lam, (best, least, slope, charges) in zip(path, lams, bowls):
        away = theta - best
        excess = slope @ away + away @ curvature @ away + charges @ (np.abs(theta) - np.abs(best))
        assert excess <= 1e-4 * least, (
            f"For lam = {lam:g} the objective at your row is {least + excess:.7g}. It may be at "
            f"most {1.0001 * least:.7g}, which is 1.0001 times the least possible."
        )
        for m in np.flatnonzero(best == 0):
            assert theta[m] == 0, (
                f"For lam = {lam:g}, theta[{m}] should be exactly 0, and yours is {theta[m]:.3g}. "
                "Subgradient steps hover around zero; thresholding lands on it."
            )


def _plot_errors(student: Any, axes: Any, n: int) -> None:
    rng = np.random.default_rng(6)
    x_train, x_test = np.linspace(-1, 1, n), np.linspace(-1, 1, 200)
    y_train, y_test = (1.5 - x + rng.normal(0, 0.3, len(x)) for x in (x_train, x_test))
    curves = student.overfitting_curves(x_train, y_train, x_test, y_test, 9)
    for errors, label, style in zip(curves, ("train", "test"), ("o-", "s--")):
        axes.plot(errors, style, label=label)
    axes.set(xlabel="degree", ylabel="RMS error", xticks=range(10))
    axes.set_ylim(0, max(1, axes.get_ylim()[1]))


def _plot_path(path: Any, axes: Any, lams: Array) -> None:
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(40), rng.normal(size=(40, 4))])
    y = X @ [1, 2, -1.2, 0.5, 0] + rng.normal(0, 0.5, 40)
    for m, weights in enumerate(np.transpose(path(X, y, lams))[1:], start=1):
        axes.semilogx(lams, weights, ".-", label=f"theta[{m}]")
    axes.axhline(0, color="gray", linewidth=0.5, zorder=0)
    axes.set(xlabel="lam", ylabel="weight")


@figure
def errors_on_ten(student: Any, axes: Any) -> None:
    """Polynomials fit to 10 points of a noisy line (overfitting_curves)."""
    _plot_errors(student, axes, 10)


@figure
def errors_on_a_hundred(student: Any, axes: Any) -> None:
    """The same with 100 points (overfitting_curves)."""
    _plot_errors(student, axes, 100)


@figure
def ridge_weights(student: Any, axes: Any) -> None:
    """The L2 penalty shrinks the weights (ridge_path)."""
    _plot_path(student.ridge_path, axes, np.geomspace(0.01, 10, 13))


@figure
def lasso_weights(student: Any, axes: Any) -> None:
    """The L1 penalty sets them to zero, one after another (lasso_path)."""
    _plot_path(student.lasso_path, axes, np.geomspace(0.01, 10, 13))
