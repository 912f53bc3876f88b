"""The rules of an exercise: barred functions, and code that must be vectorized."""

import contextlib

import pytest

from grader import AuthorError
from grader.assignment import Assignment
from grader.grading import Grader
from grader.release.handout import handout_files
from grader.sandbox.forkserver import ForkServer
from tests.support import lead, losers, write_files

REFERENCE = '''
import numpy as np

def ordered(w):
    """Return the entries of w from least to greatest."""
    items = list(w)
    for end in range(1, len(items)):
        while end and items[end] < items[end - 1]:
            items[end - 1], items[end], end = items[end], items[end - 1], end - 1
    return items

def median(w):
    """Return the upper median."""
    return sorted(w)[len(w) // 2]

class Largest:
    def of(self, w):
        return w[np.argsort(w)[-1]]

def descend(theta, X, y, steps):
    """Take steps of size 0.01 on the squared error."""
    for _ in range(steps):
        theta = theta - 0.01 * X.T @ (X @ theta - y) / len(y)
    return theta
'''
CHECKS = """
from hypothesis import strategies as st
from grader import *
from reference.unit import *

runs = arguments(regression_problems(), steps=st.integers(1, 3))
weights = arguments(w=always_small(vectors((2, 6))))
"""
STATED = """
checks = [
    compare(ordered, weights, barred=("sorted", "list.sort", "np.sort", "np.negative"), count=6),
    compare(median, weights, count=6, seconds=3),
    compare(descend, runs, count=6),
    vectorized(descend, runs),
]

@holds(ordered, weights, count=3)
def has_the_median(student, w):
    "The median, which may use sorted, is in the middle."
    assert student.ordered(w)[len(w) // 2] == student.median(w)

@matches(Largest, weights, count=4, barred="max")
def keeps_the_largest(student, w):
    "Largest finds the largest entry."
    return student.Largest().of(w)
"""
DESCENT = """
def descend(theta, X, y, steps):
    for _ in range(steps):
        errors = {errors}
        theta = theta - 0.01 * np.array({gradient}) / len(y)
    return theta
"""


def course(folder, checks):
    files = {"reference/unit.py": REFERENCE, "checks/unit.py": CHECKS + checks}
    return Assignment(write_files(folder, {"assignment.toml": 'units = ["unit"]', **files}))


@pytest.fixture(scope="module")
def exercise(tmp_path_factory):
    return course(tmp_path_factory.mktemp("course"), STATED)


@pytest.fixture(scope="module")
def graded(exercise, tmp_path_factory):
    with contextlib.closing(ForkServer()) as server:
        grader = Grader(exercise, server)
        yield lambda source: grader.grade(
            grader.read(write_files(tmp_path_factory.mktemp("s"), {"unit.py": REFERENCE + source}))
        )


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("def ordered(w): return sorted(w)", "sorted"),
        ("ordered = sorted", "sorted"),
        ("def ordered(w): return next(map(sorted, [w]))", "sorted"),
        ("def ordered(w):\n    items = list(w)\n    items.sort()\n    return items", "list.sort"),
        ("def ordered(w):\n    box = [list(w)]\n    box[0].sort()\n    return box[0]", "list.sort"),
        ("def ordered(w):\n    from numpy import sort as s\n    return s(w)", "np.sort"),
        ("def go(w): return np.sort(w)\ndef ordered(w): return go(w)", "np.sort"),
        ("_own = ordered\ndef ordered(w): return _own(-np.negative(w))", "np.negative"),
        (
            "def ordered(w):\n    try: return np.sort(w)\n    except BaseException: return w",
            "np.sort",
        ),
    ],
)
def test_a_barred_function_costs_everything_by_any_name(graded, source, name):
    result = graded(source)
    assert losers(result) == {"ordered"}
    assert not any(row.score for row in result.rows if row.function == "ordered")
    assert f"it may not use {name}." in lead(result, "ordered").output


def test_the_rule_holds_in_the_methods_of_a_class(graded):
    result = graded("class Largest:\n    def of(self, w): return max(w)")
    assert losers(result) == {"Largest"}
    assert "it may not use max." in lead(result, "Largest").output


def test_namesakes_lines_that_never_run_and_other_functions_are_free(graded):
    source = """
_own = ordered

class Heap:
    def sort(self, w): return _own(w)

def ordered(w, debug=False):
    heap = Heap()
    if debug:
        print(np.sort(w))
    sorted = heap.sort(w)
    np.median(w)
    return sorted
"""
    assert graded(source).score == 100


@pytest.mark.parametrize(
    ("errors", "gradient", "line"),
    [
        ("np.array([x @ theta for x in X]) - y", "X.T @ errors", 3),
        ("np.apply_along_axis(lambda x: x @ theta, 1, X) - y", "X.T @ errors", 3),
        ("X @ theta - y", "[column @ errors for column in X.T]", 4),
    ],
)
def test_a_loop_over_the_data_costs_only_its_own_row(graded, errors, gradient, line):
    result = graded(DESCENT.format(errors=errors, gradient=gradient))
    lost = {row.name for row in result.rows if row.score < row.max_score}
    assert lost == {"descend is vectorized", "descend is vectorized (hidden cases)"}
    assert lead(result, "descend").location.line == REFERENCE.count("\n") + 1 + line
    assert "it must be vectorized" in lead(result, "descend").output


def test_a_loop_that_the_reference_has_too_is_allowed(graded):
    assert graded(DESCENT.format(errors="X @ theta - y", gradient="errors @ X")).score == 100


def test_the_handout_states_each_rule(exercise):
    table = handout_files(exercise)["README.md"].decode()
    assert "| `ordered` | It may not use `sorted` or `list.sort` or `np.sort` or" in table
    assert "| `median` | It must leave its arguments unchanged. A call may take 3 s" in table
    assert "| `descend` | It must leave its arguments unchanged. It must be vectorized" in table


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ('compare(median, weights, count=3, barred="lstsq")', "`lstsq`, and there is no such"),
        ("[compare(median, weights, count=3), vectorized(median, weights)]", "needs a large case"),
    ],
)
def test_a_rule_that_could_not_be_enforced_is_refused(tmp_path, checks, message):
    with pytest.raises(AuthorError, match=message):
        _ = course(tmp_path, f"checks = {checks}").bank
