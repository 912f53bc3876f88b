"""Mistakes that can be named from results alone, in any assignment.

Each pattern is tried on every case that it is given, passing ones too, and is reported only if it
explains them all.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..values.tree import as_array, distance, numbers, own_numbers
from .feedback import Finding

MIN_WRONG = 3  # fewer cases fit too many explanations
_CONSTANT_FACTORS = [
    ("wrong-sign", -1.0, "has the wrong sign, and is otherwise right"),
    ("factor-2", 2.0, "is exactly twice the right one: look for a missing half or an extra 2"),
    ("factor-half", 0.5, "is exactly half the right one: look for an extra half or a missing 2"),
    ("factor-ln2", 1 / math.log(2), "is too large by 1 / ln 2: check the base of the logarithm"),
    ("factor-ln2", math.log(2), "is too small by a factor of ln 2: check the logarithm's base"),
    ("factor-ln10", 1 / math.log(10), "is too small by ln 10: check the base of the logarithm"),
]
_FUNCTIONS: list[tuple[str, Callable[[np.ndarray], np.ndarray], str]] = [
    ("truncated", np.trunc, "has lost its decimals: look for //, int(), or an array of integers"),
    ("truncated", np.floor, "has lost its decimals: look for //, int(), or an array of integers"),
    ("squared", np.square, "is the square of the right one: look for a missing square root"),
    ("square-root", np.sqrt, "is the square root of the right one"),
    ("absolute", np.abs, "is the absolute value of the right one, so its signs are lost"),
    ("complement", lambda right: 1 - right, "is 1 minus the right one"),
    ("reciprocal", lambda right: 1 / right, "is 1 divided by the right one"),
    ("logarithm", np.log, "is the logarithm of the right one"),
    ("exponential", np.exp, "is the exponential of the right one: look for a missing logarithm"),
]
_COLLAPSES: dict[str, Callable[..., Any]] = {
    "sum": np.sum,
    "mean": np.mean,
    "sum along the diagonal": lambda array: np.trace(array) if array.ndim == 2 else None,
}


class Seen(NamedTuple):
    """One case, and what came of it for the whole result or for one of its parts."""

    arguments: dict[str, Any]
    expected: Any
    result: Any
    allowance: float
    wrong: bool


class _Pair(NamedTuple):
    """The numbers of a result that has the right form, beside the right ones."""

    right: np.ndarray
    yours: np.ndarray
    case: Seen

    def fits(self, predicted: np.ndarray, slack: float = 1.0) -> bool:
        return bool((np.abs(self.yours - predicted) <= self.case.allowance * slack).all())


def recognize(cases: list[Seen], name: str = "result") -> Finding | None:
    """`name` is that of the part of the result which the cases hold."""
    wrong = [case for case in cases if case.wrong]
    if wrong and all(case.result is None for case in wrong):
        where = "" if len(wrong) == len(cases) else " on some inputs"
        if name == "result":
            question = "Does every path end in a return statement that gives a value?"
            return Finding("returns-none", f"It returns None{where}. {question}")
        return Finding("returns-none", f"Your {name} is None{where}.")
    if len(wrong) < MIN_WRONG:
        return None
    with np.errstate(all="ignore"):
        for pattern in (_an_argument, _rearranged, _by_numbers):
            if finding := pattern(cases):
                return Finding(finding.id, f"Your {name} {finding.hint}.")
    return None


def swapped(cases: list[Seen]) -> Finding | None:
    """The parts of a tuple in reverse order."""
    if cases and all(isinstance(case.expected, tuple) for case in cases):
        errors = (distance(case.result, case.expected[::-1]) - case.allowance for case in cases)
        if all(error <= 0 for error in errors):
            return Finding("swapped-results", "It returns the right values in the wrong order.")
    return None


def _an_argument(cases: list[Seen]) -> Finding | None:
    for name in cases[0].arguments:
        if all(distance(case.result, case.arguments[name]) == 0 for case in cases):
            return Finding("returns-argument", f"is {name} just as it was passed in")
    return None


def _rearranged(cases: list[Seen]) -> Finding | None:
    arrays = [(as_array(case.result), as_array(case.expected), case.allowance) for case in cases]
    if isinstance(cases[0].expected, tuple):
        return None
    if any(a is None or b is None or "O" in a.dtype.kind + b.dtype.kind for a, b, _ in arrays):
        return None

    def always(test: Callable[[Any, Any, float], bool]) -> bool:
        return all(test(yours, right, slack) for yours, right, slack in arrays)

    if always(lambda yours, right, slack: distance(yours.T, right) <= slack):
        return Finding("transposed", "is the transpose of the right one")
    for what, collapse in _COLLAPSES.items():
        if always(partial(_is_collapsed, collapse)):
            advice = "Check which axes your sums and products run over"
            return Finding("collapsed", f"is one number, the {what} of the right array. {advice}")
        if always(lambda a, b, slack, f=collapse: _is_collapsed(f, b, a, slack)):  # type: ignore[misc]
            return Finding("not-collapsed", f"is an array, and the right result is its {what}")
    if not always(lambda yours, right, _: yours.ndim == right.ndim > 0):
        return None
    rights = [np.asarray(right) for _, right, _ in arrays]
    one, several = ("column", "columns") if rights[0].ndim > 1 else ("entry", "entries")
    whole, rest, most = slice(None), slice(1, None), slice(-1)
    shifts = [
        ("extra-column", rest, whole, f"has one {one} too many, at the front"),
        ("extra-column", most, whole, f"has one {one} too many, at the end"),
        ("missing-column", whole, rest, f"lacks its first {one}"),
        ("missing-column", whole, most, f"lacks its last {one}"),
        ("reversed-columns", slice(None, None, -1), whole, f"has its {several} in reverse order"),
        ("shifted-columns", rest, most, f"has its {several} shifted right by one"),
        ("shifted-columns", most, rest, f"has its {several} shifted left by one"),
    ]
    # With one column there is nothing left to compare, and constant columns fit any shift.
    if any(right.size and len(np.unique(right[..., 1:-1])) > 1 for right in rights):
        for name, ours, theirs, what in shifts:
            if always(partial(_agrees_in_part, ours, theirs)):
                return Finding(name, f"{what}, and is otherwise right")
    if always(_is_permutation):
        return Finding("permuted-columns", f"has the right {several} in another order")
    return None


def _is_collapsed(
    collapse: Callable[..., Any], number: np.ndarray, array: np.ndarray, slack: float
) -> bool:
    if number.size != 1 or not array.size or (collapsed := collapse(array)) is None:
        return False
    return bool(np.abs(number.ravel()[0] - collapsed) <= array.size * slack)


def _agrees_in_part(
    ours: slice, theirs: slice, yours: np.ndarray, right: np.ndarray, slack: float
) -> bool:
    yours, right = yours[..., ours], right[..., theirs]
    return yours.shape == right.shape and distance(yours, right) <= slack


def _is_permutation(yours: np.ndarray, right: np.ndarray, slack: float) -> bool:
    if yours.shape != right.shape or not right.size:
        return yours.shape == right.shape
    yours, right = (array.reshape(-1, array.shape[-1]) for array in (yours, right))
    weights = np.sqrt(np.arange(2, len(right) + 2))  # so that different columns sort apart
    ordered = [array[:, np.argsort(weights @ array)] for array in (yours, right)]
    return distance(*ordered) <= slack


def _by_numbers(cases: list[Seen]) -> Finding | None:
    pairs = []
    for case in cases:
        right, yours = own_numbers(case.expected), numbers(case.result, case.expected)
        if yours is None or not np.isfinite(yours).all() or np.abs(right).max(initial=0) >= 2**53:
            return None
        pairs.append(_Pair(right, yours, case))
    right = np.concatenate([pair.right for pair in pairs])
    yours = np.concatenate([pair.yours for pair in pairs])
    if not yours.size:
        return None
    if np.ptp(yours) == 0:
        is_flag = isinstance(cases[0].result, bool | np.bool_)
        constant = bool(yours[0]) if is_flag else f"{yours[0] + 0.0:g}"
        return Finding("constant", f"is {constant} in every case tried")
    if all(pair.fits(0 * pair.right) for pair in pairs):  # any tiny factor would fit as well
        return Finding("constant", "is 0, apart from rounding, in every case tried")
    for name, factor, what in _CONSTANT_FACTORS:
        if _is_scaled(pairs, [factor] * len(pairs)):
            return Finding(name, what)
    if finding := _scaled_by_a_quantity(pairs):
        return finding
    for name, function, what in _FUNCTIONS:
        if all(pair.fits(function(pair.right), _steepness(pair.yours)) for pair in pairs):
            return Finding(name, what)
    largest = int(np.abs(right).argmax())
    factor, offset = yours[largest] / right[largest], float(np.median(yours - right))
    if _is_scaled(pairs, [factor] * len(pairs)):
        return Finding("constant-factor", f"is always {factor:.6g} times the right one")
    if all(pair.fits(pair.right + offset) for pair in pairs):
        return Finding("constant-offset", f"is always off by {offset:+.6g}")
    return _one_entry_only(pairs)


def _steepness(yours: np.ndarray) -> float:
    """A bound on how much one of `_FUNCTIONS` magnifies an error, where it gives these values."""
    return max(1.0, float(np.abs(yours).max(initial=0))) ** 2


def _is_scaled(pairs: list[_Pair], factors: list[float]) -> bool:
    """A case whose factor is undefined, as after a division by zero, says nothing."""
    defined = [(pair, factor) for pair, factor in zip(pairs, factors) if math.isfinite(factor)]
    if not any(pair.case.wrong for pair, _ in defined):
        return False
    return all(pair.fits(factor * pair.right, max(1, abs(factor))) for pair, factor in defined)


def _scaled_by_a_quantity(pairs: list[_Pair]) -> Finding | None:
    """A forgotten or doubled size or argument, alone or with a wrong sign or a factor of 2."""
    constants = {1.0: "", -1.0: "minus ", 2.0: "twice ", 0.5: "half of "}
    constants |= {-2.0: "minus twice ", -0.5: "minus half of "}
    for kind, what, advice, values in _quantities([pair.case.arguments for pair in pairs]):
        if len({value for value, pair in zip(values, pairs) if pair.case.wrong}) < 2:
            continue
        for constant, words in constants.items():
            for prefix, verb, power in [
                ("factor", "multiplied", 1),
                ("factor-over", "divided", -1),
            ]:
                if _is_scaled(pairs, (constant * values**power).tolist()):
                    name = f"{prefix}-{kind}" if constant == 1 else "combined-factor"
                    return Finding(name, f"is {words}the right one {verb} by {what}{advice}")
    return None


def _quantities(cases: list[dict[str, Any]]) -> Iterator[tuple[str, str, str, np.ndarray]]:
    """What a stray factor could be: its kind, its name, advice, and its value in each case."""
    averaging = ": check where it sums and where it averages"
    for name in sorted(cases[0], key=lambda name: -getattr(cases[0][name], "ndim", 0)):
        values = [case[name] for case in cases]
        if all(isinstance(value, (int, float)) for value in values):
            yield "argument", name, "", np.array(values, dtype=float)
            continue
        if not all(isinstance(value, list) or getattr(value, "ndim", 0) for value in values):
            continue
        rows = np.array([len(value) for value in values], dtype=float)
        noun = "rows" if getattr(values[0], "ndim", 1) > 1 else "entries"
        yield noun, f"the number of {noun} of {name}", averaging, rows
        if all(getattr(value, "ndim", 0) == 2 for value in values):
            columns = np.array([value.shape[1] for value in values], dtype=float)
            yield "columns", f"the number of columns of {name}", averaging, columns
            question = ": which of the two do you divide by"
            yield "aspect", f"the rows of {name} over its columns", question, rows / columns
        if (rows > 1).any():
            about = f"n / (n - 1), where n is the number of {noun} of {name}"
            yield "bessel", about, "", rows / (rows - 1)


def _one_entry_only(pairs: list[_Pair]) -> Finding | None:
    if not all(getattr(pair.case.expected, "ndim", 0) == 1 for pair in pairs):
        return None
    errors = [np.abs(p.yours - p.right) > p.case.allowance for p in pairs if p.case.wrong]
    if sum(len(error) > 2 for error in errors) < MIN_WRONG:
        return None
    for name, others in [("first", slice(1, None)), ("last", slice(-1))]:
        if not any(error[others].any() for error in errors):
            advice = "Check whether the docstring treats that entry differently"
            return Finding(f"{name}-entry-only", f"is wrong only in its {name} entry. {advice}")
    return None
