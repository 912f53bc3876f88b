"""Checks of the optimizers: a few steps exactly, and convergence apart.

A wrong rate or count still reaches the optimum, and a final loss cannot see a missing shuffle.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from grader import (
    Numbers,
    always_small,
    arguments,
    classification_problems,
    close,
    compare,
    every_schedule,
    figure,
    generators,
    growing,
    holds,
    legal_schedules,
    seeded,
)
from reference.logistic import nll_hessian, regularized_gradient, regularized_nll
from reference.optimizers import gradient_descent, minibatch_sgd, newton, proximal_gradient, sgd

from .strategies import LOGIT_BOUND, Array, Case, rates, strengths


def _path(optimizer: Callable[..., Array], case: Case) -> list[Array]:
    """Every iterate of gradient descent or Newton's method, with no early stop."""
    settings = {name: case[name] for name in ("X", "y", "lr", "lam") if name in case}
    path = [case["theta"]]
    for _ in range(case["max_steps"]):
        path.append(optimizer(path[-1], **settings, max_steps=1, tol=0.0))
    return path


def _stays_ordinary(optimizer: Callable[..., Array]) -> Callable[[Case], bool]:
    return lambda case: np.abs(_path(optimizer, case) @ case["X"].T).max() <= LOGIT_BOUND


def _stopping(optimizer: Callable[..., Array], runs: SearchStrategy[Case]) -> SearchStrategy[Case]:
    """Sets `tol` a little above or below the gradient's norm at one of the iterates."""

    def with_tol(case: Case, step: int, factor: float) -> Case:
        theta = _path(optimizer, case)[min(step, case["max_steps"])]
        gradient = regularized_gradient(theta, case["X"], case["y"], case["lam"], "l2")
        return {**case, "tol": max(float(f"{factor * np.linalg.norm(gradient):.2g}"), 1e-6)}

    return st.builds(with_tol, always_small(runs), st.integers(0, 3), st.sampled_from([1.1, 0.9]))


def _starts(
    rows: tuple[int, int], columns: tuple[int, int] = (2, 4), **options: Any
) -> SearchStrategy[Case]:
    return classification_problems(rows, columns, max_score=2, **options)


def _identical_rows(case: Case) -> Case:
    count = len(case["y"])
    return {**case, "X": case["X"][[0] * count], "y": case["y"][[0] * count]}


def _with_safe_rate(case: Case) -> Case:
    """The objective curves most at zero, and descent converges at the inverse of that curvature."""
    curvature = np.linalg.norm(nll_hessian(0 * case["theta"], case["X"], case["y"]), 2)
    return {**case, "lr": float(f"{1 / (curvature + 2 * case['lam']):.2g}")}


def _ring(numbers: Numbers) -> Case:
    """Points on a line whose class is 1 in the middle, which no linear boundary can give."""
    x = np.concatenate([numbers.reals(6, -0.4, 0.4), numbers.reals(6, 1.1, 1.5) * ([1, -1] * 3)])
    return {"x": x, "y": (np.abs(x) < 1).astype(float)}


def _l2_objective(result: Array, X: Array, y: Array, lam: float) -> float:
    return regularized_nll(result, X, y, lam, "l2")


def _l1_objective(result: Array, X: Array, y: Array, lam: float) -> float:
    return regularized_nll(result, X, y, lam, "l1")


counts = st.sampled_from([1, 2, 3, 0, 4, 6])
# A long run is slow enough to be still moving at its end, or a step too few would not show.
paces = growing(rates, long=0.02)
penalties = st.sampled_from([0.25, 0.1, 0.3, 0.15, 0.4])
descents = arguments(
    _starts((2, 8), (1, 4)), lr=paces, max_steps=counts, lam=strengths, tol=0.0
).filter(_stays_ordinary(gradient_descent))
newton_runs = arguments(
    _starts((3, 10), full_rank=True),
    max_steps=growing(st.sampled_from([1, 2, 0, 3]), tall=1, wide=1, long=8),
    lam=penalties,
    tol=0.0,
).filter(_stays_ordinary(newton))
gentle = arguments(lr=st.sampled_from([0.25, 0.2, 0.1, 0.15]), lam=penalties)
solvable = arguments(_starts((4, 6), (2, 2), full_rank=True), lam=penalties)
# At zero, this gradient and its norm are exact in floating point, so the norm can tie with tol.
balanced: Case = {
    "theta": np.zeros(2),
    "X": np.array([[1.0, 1.0], [1.0, -1.0]]),
    "y": np.array([1.0, 0.0]),
    "lam": 0.25,
}
exact_tie = {
    **balanced,
    "lr": 0.5,
    "max_steps": 2,
    "tol": float(np.linalg.norm(regularized_gradient(**balanced, penalty="l2"))),
}
# Near enough to the optimum, at its end, that a stop nobody asked for shows.
long_run = {**exact_tie, "theta": np.array([0.3, -0.2]), "max_steps": 80, "steps": 80, "tol": 0.0}


def _tiny(rows: int, **settings: Any) -> SearchStrategy[Case]:
    """Few enough rows and steps to list every schedule, no two rows alike, and both labels."""
    labels = np.arange(rows) % 2.0
    return arguments(_starts((rows, rows), (2, 3), grid=False), gentle, y=labels, **settings)


def _epochs(rows: int, *epochs: int) -> SearchStrategy[Case]:
    return arguments(_starts((rows, rows)), gentle, epochs=st.sampled_from(epochs))


def _batches(rows: int, size: int, *steps: int) -> SearchStrategy[Case]:
    return arguments(_starts((rows, rows)), gentle, batch_size=size, steps=st.sampled_from(steps))


def _one_batch(case: Case) -> Case:
    return {**case, "batch_size": len(case["y"])}


# In tall and long cases the rows are all alike, so that every order gives the same result.
shuffled_runs = growing(
    _epochs(2, 1, 2, 3, 0) | _epochs(3, 1) | _epochs(4, 1) | _epochs(2, 2),
    tall=arguments(_starts((2, 8)), lr=0.002, lam=penalties, epochs=1),
    long=arguments(_starts((1, 1)), lr=paces, lam=penalties, epochs=counts),
)
batched_runs = growing(
    _batches(2, 1, 1, 2, 3, 0) | _batches(4, 2, 1) | _batches(2, 2, 1, 2, 3) | _batches(3, 3, 1),
    tall=arguments(_starts((2, 8)), gentle, steps=2).map(_one_batch),
    long=arguments(_starts((4, 4)), lr=paces, lam=penalties, batch_size=2, steps=counts),
)

checks = [
    compare(
        gradient_descent,
        descents,
        examples=[long_run],
        count=40,
        curve=("max_steps", _l2_objective),
    ),
    compare(
        gradient_descent,
        _stopping(gradient_descent, descents),
        title="gradient_descent stops when the gradient is within tol",
        examples=[exact_tie],
        count=30,
    ),
    legal_schedules(sgd, shuffled_runs, curve=("epochs", _l2_objective)),
    every_schedule(sgd, _tiny(2, epochs=2), title="sgd shuffles afresh in every epoch"),
    every_schedule(sgd, _tiny(3, epochs=1), title="sgd can visit the examples in any order"),
    legal_schedules(minibatch_sgd, batched_runs, curve=("steps", _l2_objective)),
    every_schedule(
        minibatch_sgd,
        _tiny(2, batch_size=1, steps=3),
        title="minibatch_sgd keeps drawing new batches",
    ),
    every_schedule(
        minibatch_sgd,
        _tiny(4, batch_size=2, steps=1),
        title="minibatch_sgd can choose any examples for a batch",
    ),
    compare(newton, newton_runs, count=35, curve=("max_steps", _l2_objective)),
    compare(
        newton,
        _stopping(newton, newton_runs),
        title="newton stops when the gradient is within tol",
        examples=[exact_tie],
        count=20,
    ),
    compare(
        proximal_gradient,
        arguments(_starts((2, 8)), lr=paces, steps=counts, lam=strengths),
        examples=[long_run],
        count=40,
        curve=("steps", _l1_objective),
    ),
]
identical = arguments(_starts((4, 4)).map(_identical_rows), gentle, rng=generators)


@holds(sgd, identical, count=3)
def sgd_on_identical_rows(
    student: Any, theta: Array, X: Array, y: Array, lr: float, lam: float, rng: Any
) -> None:
    """On identical examples, sgd equals gradient descent."""
    descent = student.gradient_descent(theta, X[:1], y[:1], lr, 3 * len(y), lam, 0.0)
    result = student.sgd(theta, X, y, lr, 3, lam, rng)
    assert close(result, descent), "Three epochs should equal 3 N steps of gradient descent."


@holds(minibatch_sgd, identical, count=3)
def minibatch_on_identical_rows(
    student: Any, theta: Array, X: Array, y: Array, lr: float, lam: float, rng: Any
) -> None:
    """On identical examples, minibatch_sgd equals gradient descent."""
    descent = student.gradient_descent(theta, X[:2], y[:2], lr, 9, lam, 0.0)
    result = student.minibatch_sgd(theta, X, y, lr, 9, 2, lam, rng)
    assert close(result, descent), "Nine steps should equal nine steps of gradient descent."


@holds(gradient_descent, solvable.map(_with_safe_rate), count=2)
def descent_converges(
    student: Any, theta: Array, X: Array, y: Array, lr: float, lam: float
) -> None:
    """gradient_descent reaches the optimum."""
    result = student.gradient_descent(theta, X, y, lr, 1000, lam, 1e-4)
    slope = np.linalg.norm(student.regularized_gradient(result, X, y, lam, "l2"))
    assert slope < 2e-4, f"It had steps to spare, yet the gradient's norm is still {slope:.2g}."


@holds(newton, solvable, count=3)
def newton_converges(student: Any, X: Array, y: Array, lam: float) -> None:
    """newton reaches the optimum, whose weights shrink as lam grows."""
    weak, strong = (student.newton(np.zeros(2), X, y, 8, size, 1e-9) for size in (lam, 5 * lam))
    slope = student.regularized_gradient(weak, X, y, lam, "l2")
    assert close(slope, np.zeros(2)), "After eight steps the gradient is still not zero."
    assert abs(strong[1]) < abs(weak[1]) or close(weak[1], 0), "A larger lam gave a larger weight."


@holds(newton, seeded(_ring, grid=False), count=2)
def learns_nonlinear_boundary(student: Any, x: Array, y: Array) -> None:
    """With your polynomial features, newton learns a nonlinear boundary."""
    X = student.add_intercept(student.polynomial_features(x, 2))
    labels = student.predict(student.newton(np.zeros(3), X, y, 6, 0.02, 1e-9), X)
    assert close(labels, y), "Class 1 lies between two groups of class 0, and was not separated."


def _gaussians() -> tuple[Array, Array]:
    y = np.repeat([0.0, 1.0], 50)
    points = np.random.default_rng(0).normal(size=(100, 2)) + np.outer(2 * y - 1, [1.2, 0.8])
    return np.column_stack([np.ones(100), points]), y


@figure
def decision_boundary(student: Any, axes: Any) -> None:
    """Your decision boundary on Gaussian data (gradient_descent and predict_proba)."""
    X, y = _gaussians()
    theta = student.gradient_descent(np.zeros(3), X, y, 0.5, 100, 0.01, 0.0)
    across, up = np.meshgrid(np.linspace(-4.5, 4.5, 40), np.linspace(-4, 4, 40))
    grid = np.column_stack([np.ones(across.size), across.ravel(), up.ravel()])
    p = np.reshape(student.predict_proba(theta, grid), across.shape)
    shading = axes.contourf(across, up, p, np.linspace(0, 1, 11), cmap="RdBu_r", alpha=0.4)
    axes.figure.colorbar(shading, label="p(y = 1 | x)")
    axes.contour(across, up, p, [0.5], colors="black")
    for label, colour, marker in [(0, "tab:blue", "o"), (1, "tab:red", "^")]:
        axes.scatter(*X[y == label, 1:].T, 14, colour, marker=marker, label=f"y = {label}")
    axes.set(xlabel="$x_1$", ylabel="$x_2$")


@figure
def convergence(student: Any, axes: Any) -> None:
    """How your four optimizers converge (regularized_nll after each pass through the data)."""
    X, y = _gaussians()
    passes = {
        "gradient_descent": lambda w, rng: student.gradient_descent(w, X, y, 0.5, 1, 0.01, 0.0),
        "sgd": lambda w, rng: student.sgd(w, X, y, 0.02, 1, 0.01, rng),
        "minibatch_sgd": lambda w, rng: student.minibatch_sgd(w, X, y, 0.1, 10, 10, 0.01, rng),
        "newton": lambda w, rng: student.newton(w, X, y, 1, 0.01, 0.0),
    }
    for name, one_pass in passes.items():
        path = [np.zeros(3)]
        for seed in range(12):
            path.append(np.ravel(one_pass(path[-1], np.random.default_rng(seed))))
        axes.plot([student.regularized_nll(w, X, y, 0.01, "l2") for w in path], ".-", label=name)
    axes.set(xlabel="passes through the data", ylabel="objective")
