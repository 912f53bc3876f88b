"""Mistakes that can be named from outputs alone, in any assignment.

Each recognizer sees every case, passing ones too, and speaks only if it explains them all.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..values import tolerances
from ..values.tree import as_array, distance, numbers, own_numbers

MIN_WRONG = 3  # fewer cases fit too many explanations
_FACTORS = {
    "has the wrong sign, and is otherwise right": ("wrong-sign", -1.0),
    "is exactly twice the right one: look for a missing half or an extra 2": ("factor-2", 2.0),
    "is exactly half the right one: look for an extra half or a missing 2": ("factor-half", 0.5),
    "is too large by 1 / ln 2: logarithms here are natural, not base 2": (
        "factor-ln2",
        1 / math.log(2),
    ),
    "is too small by a factor of ln 2: check the base of the logarithm": (
        "factor-ln2",
        math.log(2),
    ),
    "is too small by ln 10: logarithms here are natural, not base 10": (
        "factor-ln10",
        1 / math.log(10),
    ),
}
_COLLAPSES: dict[str, Callable[..., Any]] = {
    "sum": np.sum,
    "mean": np.mean,
    "sum along the diagonal": lambda array: np.trace(array) if array.ndim == 2 else np.nan,
}


class Finding(NamedTuple):
    id: str
    hint: str


class Seen(NamedTuple):
    """One case and what came of it."""

    arguments: dict[str, Any]
    expected: Any
    result: Any
    allowances: np.ndarray
    wrong: bool

    @property
    def allowance(self) -> float:
        return float(self.allowances.min()) if self.allowances.size else 0.0


class _Pair(NamedTuple):
    right: np.ndarray
    yours: np.ndarray
    case: Seen


def recognize(cases: list[Seen]) -> Finding | None:
    wrong = [case for case in cases if case.wrong]
    if wrong and all(case.result is None for case in wrong):
        where = "" if len(wrong) == len(cases) else " on some inputs"
        return Finding("returns-none", f"It returns None{where}: is a return statement missing?")
    if len(wrong) < MIN_WRONG:
        return None
    with np.errstate(all="ignore"):
        for recognizer in (_nothing_computed, _rearranged, _by_numbers):
            if finding := recognizer(cases):
                return finding
    return None


def _agrees(result: Any, like: Any, allowance: float) -> bool:
    return distance(result, like) <= allowance


def _nothing_computed(cases: list[Seen]) -> Finding | None:
    for name in cases[0].arguments:
        if all(_agrees(case.result, case.arguments[name], 0) for case in cases):
            return Finding("returns-argument", f"It returns {name} unchanged.")
    return None


def _rearranged(cases: list[Seen]) -> Finding | None:
    if all(isinstance(case.expected, tuple) for case in cases):
        if all(_agrees(case.result, case.expected[::-1], case.allowance) for case in cases):
            return Finding("swapped-results", "It returns the right values in the wrong order.")
        return None
    arrays = [as_array(case.result) for case in cases]
    cases = [case._replace(expected=as_array(case.expected)) for case in cases]
    if any(c.expected is None or a is None for c, a in zip(cases, arrays)):
        return None

    def always(test: Callable[[Any, np.ndarray, float], bool]) -> bool:
        return all(test(a, c.expected, c.allowance) for a, c in zip(arrays, cases))

    if always(lambda a, e, slack: _agrees(a.T, e, slack)):
        return Finding("transposed", "Your result is the transpose of the right one.")
    for what, collapse in _COLLAPSES.items():
        if always(partial(_is_collapsed, collapse)):
            hint = (
                f"It returns one number, the {what} of the right result's entries, not the array."
            )
            return Finding("collapsed", f"{hint} Check which axes your sums and products run over.")
    for what, collapse in _COLLAPSES.items():
        if always(lambda a, e, slack, f=collapse: _is_collapsed(f, e, a, slack)):  # type: ignore[misc]
            return Finding("not-collapsed", f"It returns an array; the right result is its {what}.")
    if not always(lambda a, e, _: a.ndim == e.ndim > 0):
        return None
    part, parts = ("column", "columns") if cases[0].expected.ndim > 1 else ("entry", "entries")
    edits = {
        ("extra-column", f"has one {part} too many, at the front"): (slice(1, None), slice(None)),
        ("extra-column", f"has one {part} too many, at the end"): (slice(-1), slice(None)),
        ("missing-column", f"lacks its first {part}"): (slice(None), slice(1, None)),
        ("missing-column", f"lacks its last {part}"): (slice(None), slice(-1)),
        ("reversed-columns", f"has its {parts} in reverse order"): (
            slice(None, None, -1),
            slice(None),
        ),
        ("shifted-columns", f"has its {parts} shifted right by one"): (slice(1, None), slice(-1)),
        ("shifted-columns", f"has its {parts} shifted left by one"): (slice(-1), slice(1, None)),
    }
    # With one column there is nothing left to compare, and constant columns fit any shift.
    telling = any(
        c.wrong and c.expected.shape[-1] > 2 and np.ptp(c.expected[..., 1:-1])
        for c in cases
        if c.expected.size
    )
    for (name, what), (ours, theirs) in edits.items() if telling else ():
        if always(partial(_agrees_in_part, ours, theirs)):
            return Finding(name, f"Your result {what}, and is otherwise right.")
    if always(_is_permutation):
        return Finding("permuted-columns", f"Your result has the right {parts} in another order.")
    return None


def _is_collapsed(
    collapse: Callable[..., Any], number: np.ndarray, array: np.ndarray, slack: float
) -> bool:
    return (
        number.size == 1 and array.size > 0 and _agrees(number, collapse(array), array.size * slack)
    )


def _agrees_in_part(
    ours: slice, theirs: slice, yours: np.ndarray, right: np.ndarray, slack: float
) -> bool:
    yours, right = yours[..., ours], right[..., theirs]
    return yours.shape == right.shape and _agrees(yours, right, slack)


def _is_permutation(yours: np.ndarray, right: np.ndarray, allowance: float) -> bool:
    if yours.shape != right.shape or not right.size:
        return yours.shape == right.shape
    yours, right = (array.reshape(-1, array.shape[-1]) for array in (yours, right))
    unused = list(right.T)
    for column in yours.T:
        index = next(
            (i for i, other in enumerate(unused) if _agrees(column, other, allowance)), None
        )
        if index is None:
            return False
        del unused[index]
    return True


def _by_numbers(cases: list[Seen]) -> Finding | None:
    pairs = []
    for case in cases:
        yours = numbers(case.result, case.expected)
        if yours is None or not np.isfinite(yours).all():
            return None
        pairs.append(_Pair(own_numbers(case.expected), yours, case))
    right, yours = (np.concatenate([pair[side] for pair in pairs]) for side in (0, 1))
    if np.ptp(yours) == 0:
        return Finding("constant", f"It returns {yours[0] + 0.0:g} whatever it is given.")

    def fits(scale: Callable[[Seen], float], offset: float = 0.0) -> bool:
        for pair in pairs:
            factor = scale(pair.case)
            error = np.abs(pair.yours - factor * pair.right - offset)
            if (
                math.isfinite(factor)
                and not (error <= pair.case.allowances * max(1, abs(factor))).all()
            ):
                return False
        return any(pair.case.wrong and math.isfinite(scale(pair.case)) for pair in pairs)

    typical = np.median([np.abs(pair.right).max(initial=0) for pair in pairs])
    if all(
        (np.abs(p.yours - p.right) <= tolerances.NEAR * np.abs(p.right).max(initial=typical)).all()
        for p in pairs
    ):
        return Finding(
            "precision",
            "Your result is very nearly right, so the trouble is precision, not the formula: "
            "look for float32, rounding, or a small constant added for safety.",
        )
    for what, (name, factor) in _FACTORS.items():
        if fits(lambda _, factor=factor: factor):  # type: ignore[misc]
            return Finding(name, f"Your result {what}.")
    for kind, what, measure in _quantities(cases[0].arguments):
        if len({measure(case) for case in cases if case.wrong}) > 1:
            if fits(measure):
                return Finding(
                    f"factor-{kind}", f"Your result is the right one multiplied by {what}."
                )
            if fits(lambda case: np.divide(1, measure(case))):  # noqa: B023
                return Finding(
                    f"factor-over-{kind}", f"Your result is the right one divided by {what}."
                )
    largest = int(np.abs(right).argmax())
    factor, offset = yours[largest] / right[largest], float(np.median(yours - right))
    if fits(lambda _: factor):
        return Finding(
            "constant-factor", f"Your result is always {factor:.6g} times the right one."
        )
    if fits(lambda _: 1.0, offset):
        return Finding("constant-offset", f"Your result is always off by {offset:+.6g}.")
    return _first_entry_only(pairs)


def _quantities(arguments: dict[str, Any]) -> Iterator[tuple[str, str, Callable[[Seen], float]]]:
    """What a forgotten or doubled factor could be: a size, or a number that was passed."""
    for name, value in sorted(arguments.items(), key=lambda item: -getattr(item[1], "ndim", 0)):
        if type(value) is np.ndarray:
            for axis, noun in enumerate(
                {1: ["entries"], 2: ["rows", "columns"]}.get(value.ndim, [])
            ):
                what = f"the number of {noun} of {name}: check where it sums and where it averages"
                yield (
                    noun,
                    what,
                    _getter(name, lambda item, axis=axis: (*np.shape(item), 1, 1)[axis]),
                )
            if value.ndim == 2:
                what = f"the rows of {name} over its columns: which of the two do you divide by?"
                yield "aspect", what, _getter(name, lambda item: len(item) ** 2 / max(item.size, 1))
        elif type(value) in (int, float):
            yield (
                "argument",
                name,
                _getter(name, lambda item: item if np.isscalar(item) else np.nan),
            )


def _getter(name: str, measure: Callable[..., Any]) -> Callable[[Seen], float]:
    return lambda case: float(measure(case.arguments[name]))


def _first_entry_only(pairs: list[_Pair]) -> Finding | None:
    if not all(type(pair.case.expected) is np.ndarray for pair in pairs):
        return None
    errors = [np.abs(p.yours - p.right) > p.case.allowances for p in pairs if p.case.wrong]
    if sum(len(error) > 2 for error in errors) >= MIN_WRONG and not any(
        e[1:].any() for e in errors
    ):
        return Finding(
            "first-entry-only",
            "Only the first entry is wrong. If that is the intercept's, check how the docstring "
            "says to treat it.",
        )
    return None
