"""The walk over typed leaves, and the comparison that rests on it."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from grader.values.compare import Expected, Fit, Margin, Part, plainly_right
from grader.values.display import kind_of
from grader.values.margins import rounding_margins
from grader.values.tolerances import close
from grader.values.tree import distance, own_numbers

X = np.array([0.123, -1.456, 2.789])
TABLE = pd.DataFrame({"a": [1.5, 2.5], "b": ["x", "y"]})


def fit(reference, yours, argument=X):
    result = reference(argument)
    (margins,) = rounding_margins([argument], [result], lambda nudged, _: reference(nudged))
    return Expected.of(result, margins).match(yours(argument), [Part()]).fits[0]


@pytest.mark.parametrize(
    ("given_value", "expected"),
    [
        ([1, 2], np.array([1.0, 2.0])),
        (np.array([True, False]), [1, 0]),
        (3.0, 3),
        (np.array([[1.0], [2.0]]), np.array([1.0, 2.0])),
        ([1.0, np.zeros(2)], (1.0, np.zeros(2))),
        (np.eye(2), [np.array([1.0, 0.0]), np.array([0.0, 1.0])]),
        ({"b": "x", "a": 1}, {"a": 1.0, "b": "x"}),
        (np.array([-np.inf, 1.0]), np.array([-np.inf, 1.0])),
        (10**30, 10**30),
        ((), []),
        (TABLE.copy(), TABLE),
    ],
)
def test_the_container_is_free(given_value, expected):
    assert distance(given_value, expected) == 0


@pytest.mark.parametrize(
    ("given_value", "expected"),
    [
        (math.comb(60, 30) + 1, math.comb(60, 30)),
        (float(math.comb(60, 30) + 1), math.comb(60, 30) + 1),
        ([10**30 + 1, 2], [10**30, 2]),
        (np.array([np.inf, 1.0]), np.array([-np.inf, 1.0])),
        (np.array([-1e300, 1.0]), np.array([-np.inf, 1.0])),
        (np.nan, 0.0),
        ("1", 1),
        (None, 0.0),
        ({"a": 1, "b": 2}, {"a": 1}),
        ((1.0, 2.0, 3.0), (1.0, 2.0)),
        (np.zeros((2, 3)), np.zeros((3, 2))),
        (TABLE[["b", "a"]], TABLE),
    ],
)
def test_anything_else_that_differs_is_infinitely_far(given_value, expected):
    assert distance(given_value, expected) == math.inf


@pytest.mark.parametrize(
    ("yours", "expected"),
    [
        (lambda x: np.sinh(x) + np.cosh(x), Fit.RIGHT),
        (lambda x: np.exp(x.astype(np.float32)), Fit.NEAR),
        (lambda x: np.exp(x) * (1 + 1e-6), Fit.NEAR),
        (lambda x: np.exp(x) * 1.0005, Fit.WRONG),
        (lambda x: np.exp(x) + 1e-3j, Fit.WRONG),
    ],
)
def test_float64_is_held_to_its_own_precision(yours, expected):
    assert fit(np.exp, yours) is expected


def test_text_in_an_array_without_axes_is_text():
    assert distance(np.array("ab"), "ab") == distance("ab", np.array("ab")) == 0
    assert distance(np.array("ab"), 1.0) == math.inf
    assert own_numbers(np.array("ab")).size == 0


def test_float32_is_held_to_its_own_precision():
    single = X.astype(np.float32)
    assert fit(np.exp, lambda x: np.sinh(x) + np.cosh(x), single) is Fit.RIGHT
    assert (
        fit(lambda x: float(np.exp(x).sum()), lambda x: sum(map(math.exp, x)), single) is Fit.RIGHT
    )
    assert fit(np.exp, lambda x: np.exp(x) * 1.0005, single) is Fit.WRONG
    assert close(np.float32(1), np.float32(1.00001))
    assert not close(1.0, 1.00001)


def test_each_leaf_has_a_scale_of_its_own():
    assert fit(lambda x: (1e14 * x, x), lambda x: (1e14 * x, x + 0.01)) is Fit.WRONG
    assert fit(lambda x: (x, 1e-20 * x), lambda x: (x, 2e-20 * x)) is Fit.WRONG


numbers = st.sampled_from([0.0, 1.0, 1 + 1e-12, 1.5, 2.0**53, np.nan, np.inf])
results = (
    numbers
    | st.sampled_from([0, 1, 2**53 + 1, 10**30, True, 1j, None])
    | arrays.arrays("f8", st.sampled_from([(), (0,), (1,), (2,), (2, 1)]), elements=numbers)
    | arrays.arrays(st.sampled_from(["i8", "c16", "?"]), (2,), elements=st.booleans())
)


@given(st.lists(st.tuples(results, results) | results.map(lambda v: (v, v)), max_size=6))
def test_the_quick_comparison_accepts_nothing_that_the_walk_rejects(pairs):
    expected = [Expected.of(right, [Margin(1e-10, 1.0)]) for _, right in pairs]
    accepted, _ = plainly_right([yours for yours, _ in pairs], expected)
    for case in accepted:
        assert expected[case].match(pairs[case][0], [Part()])[::2] == ((Fit.RIGHT,), None)


def test_the_quick_comparison_accepts_ordinary_results():
    expected = [Expected.of(value, [Margin(1e-10, 1.0)]) for value in (X, 2.0, X)]
    assert plainly_right([X + 1e-12, np.float64(2), X + 1e-9], expected)[0] == {0, 1}


def test_a_value_is_called_what_it_is():
    assert kind_of([1, 2, 3, 4]) == "a list of 4"
    assert kind_of(np.arange(4)) == "an array of shape (4,)"
