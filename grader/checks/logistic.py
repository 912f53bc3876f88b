"""Checks of the model, its objective and the derivatives."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from grader import (
    Numbers,
    arguments,
    at_most,
    classification_problems,
    close,
    compare,
    gradient,
    growing,
    holds,
    jacobian,
    seeded,
)
from reference.logistic import (
    nll,
    nll_gradient,
    nll_hessian,
    predict,
    predict_proba,
    regularized_gradient,
    regularized_nll,
    sigmoid,
)

from .strategies import (
    LOGIT_BOUND,
    Case,
    clear_of_zero,
    penalized_problems,
    penalty_names,
    problems,
    strengths,
)

EXTREMES = np.array([-800.0, -40.0, 40.0, 800.0])


def _logits(numbers: Numbers, n: int, width: int) -> Case:
    z = numbers.reals((n, width) if width else n, -LOGIT_BOUND, LOGIT_BOUND)
    return {"z": numbers.with_repeats(z)}


def _extreme(numbers: Numbers, n: int) -> Case:
    z = numbers.choice(EXTREMES, n)
    X = np.column_stack([np.ones(n), z / 40])
    return {"z": z, "theta": np.array([0.0, 40.0]), "X": X, "y": numbers.choice([0.0, 1.0], n)}


def _tied(numbers: Numbers, n: int) -> Case:
    """The first example lies exactly on the boundary."""
    x = numbers.integers(-2, 3, n).astype(float)
    slope = numbers.choice([1.0, -1.0, 2.0])
    return {"theta": np.array([-slope * x[0], slope]) + 0.0, "X": np.column_stack([np.ones(n), x])}


def _any_slope_at_zero(theta: np.ndarray, lam: float, penalty: str) -> np.ndarray:
    return lam * np.append(False, theta[1:] == 0) * (penalty == "l1")


def _smooth(case: Case) -> Case:
    return {**case, "theta": clear_of_zero(case["theta"])}


logits = seeded(
    _logits,
    n=growing((1, 6), tall=True),
    width=growing(st.sampled_from([0, 0, 2, 3]), tall=0, wide=True),
)
small_problems = classification_problems(rows=(2, 6), columns=(2, 3), max_score=4)
smooth_problems = arguments(small_problems.map(_smooth), lam=strengths, penalty=penalty_names)
extreme_problems = seeded(_extreme, n=(1, 4))
just_off_the_boundary = {"theta": np.array([0.0, 1e-6]), "X": np.array([[1.0, -1.0], [1.0, 1.0]])}
single_numbers = [{"z": np.float64(z)} for z in (0.5, -2.0)]
every_extreme = [
    {"z": np.array([z]), "theta": np.array([z]), "X": np.ones((1, 1)), "y": np.array([y])}
    for z in EXTREMES
    for y in (0.0, 1.0)
]

checks = [
    compare(sigmoid, logits, examples=single_numbers, count=90),
    compare(predict_proba, problems, count=80),
    compare(
        predict,
        problems | problems | seeded(_tied, n=(1, 5)),
        examples=[just_off_the_boundary],
        count=80,
    ),
    compare(nll, problems, count=80),
    compare(nll_gradient, problems, count=80),
    gradient(nll_gradient, nll, small_problems),
    compare(nll_hessian, problems, count=70),
    jacobian(nll_hessian, nll_gradient, small_problems, count=6),
    compare(regularized_nll, penalized_problems, count=70),
    compare(regularized_gradient, penalized_problems, freedom=_any_slope_at_zero, count=70),
    gradient(regularized_gradient, regularized_nll, smooth_problems),
    *(
        compare(
            function,
            extreme_problems,
            title=f"{function.__name__} is right at logits of 40 and 800, of either sign",
            kind="stability",
            examples=every_extreme,
            count=12,
        )
        for function in (sigmoid, nll, nll_gradient)
    ),
]


@holds(nll, small_problems)
def nll_ignores_row_order(student: Any, theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> None:
    """nll does not depend on the order of the examples."""
    rotated = student.nll(theta, np.roll(X, 1, axis=0), np.roll(y, 1))
    assert close(student.nll(theta, X, y), rotated), "Reordering the examples changed the result."


@holds(regularized_nll, smooth_problems)
def regularized_nll_ignores_row_order(
    student: Any, theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> None:
    """regularized_nll does not depend on the order of the examples."""
    rotated = student.regularized_nll(theta, np.roll(X, 1, axis=0), np.roll(y, 1), lam, penalty)
    original = student.regularized_nll(theta, X, y, lam, penalty)
    assert close(original, rotated), "Reordering the examples changed the result."


@holds(nll_hessian, problems, count=10)
def hessian_is_psd(student: Any, theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> None:
    """nll_hessian is symmetric and positive semidefinite."""
    hessian = student.nll_hessian(theta, X, y)
    assert close(hessian, hessian.T), "The matrix is not symmetric."
    assert at_most(0, np.linalg.eigvalsh(hessian)), "The matrix has a negative eigenvalue."
