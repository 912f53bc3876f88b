"""Plain facts about the inputs that fail, and about the code."""

import numpy as np
import pytest

from grader.diagnosis.facts import common_trait
from tests.support import lead

pytestmark = pytest.mark.usefixtures("no_search")
TRIED = "In the cases tried, it fails"
rng = np.random.default_rng(0)
CASES = [
    {"X": rng.normal(1.5, size=rng.integers(2, 5, 2)), "steps": int(rng.integers(6)), "mode": mode}
    for mode in ["l1", "l2"] * 30
]


@pytest.mark.parametrize(
    ("fails", "fact"),
    [
        (lambda c: c["mode"] == "l1", f"{TRIED} only when mode is 'l1'."),
        (lambda c: c["X"].min() < 0, f"{TRIED} only when X has a negative entry."),
        (lambda c: len(c["X"]) != len(c["X"].T), f"{TRIED} only when X is not square."),
        (lambda c: c["steps"] > 3, "It passes where steps is at most 3, and fails where it is 4."),
        (
            lambda c: len(c["X"]) != 3,
            "In the cases tried, it works only when the number of rows of X is 3.",
        ),
        (lambda c: c["X"][0, 0] > 1.5, None),
        (lambda c: True, None),
    ],
)
def test_what_the_failing_inputs_share_is_named(fails, fact):
    assert common_trait(CASES, list(map(fails, CASES))) == fact


def test_a_trait_that_a_few_cases_share_by_chance_is_not_named():
    cases = [{"mode": mode} for mode in ["l1", "l2"] * 4]
    assert common_trait(cases, [case["mode"] == "l1" for case in cases]) is None


def test_passing_at_an_edge_is_not_given_as_the_cause(assorted):
    result = assorted("""
        def descend(w, X, y, lr, steps):
            for _ in range(steps):
                w = np.cos(w - lr * X.T @ (X @ w - y)) ** 3
            return w, _loss(w, X, y)
    """)
    assert "steps" not in lead(result, "descend").headline


def test_a_right_helper_is_not_blamed_when_all_of_its_callers_fail(assorted):
    result = assorted("""
        def descend(w, X, y, lr, steps): return w, _loss(w, X, y) + lr * steps
        def solve(X, y): return X[0], _loss(X[0], X, y)
    """)
    assert "_loss" not in lead(result, "descend").headline + lead(result, "solve").headline


def test_a_parameter_that_the_reference_only_measures_need_not_be_used(grade):
    result = grade(logistic="def nll_hessian(theta, X, y): return X.T @ X * theta[0]")
    assert "never uses" not in lead(result, "nll_hessian").output


def test_facts_about_the_code_join_the_message(assorted):
    result = assorted("""
        RATE = 0.05
        def descend(w, X, y, lr, steps):
            for _ in range(steps):
                w = w - RATE * X.T @ (X @ w - y) / len(y)
            return w, _loss(w, X, y)
        def energy(b, W): return float((W**2).sum() + (b**3).sum())
    """)
    assert (
        "never uses its parameter lr, and reads the global RATE" in lead(result, "descend").output
    )
    assert "Its parameters are in another order" in lead(result, "energy").output


def test_an_edge_that_fails_in_another_way_is_a_second_cause(assorted):
    result = assorted("""
        def descend(w, X, y, lr, steps):
            for _ in range(steps):
                w = w - lr * X.T @ (X @ w - y) / len(y)
                loss = _loss(w, X, y)
            return loss, w
    """)
    row = lead(result, "descend")
    assert row.mistake == "swapped-results"
    assert "second problem when steps is 0. It raised UnboundLocalError" in row.output
