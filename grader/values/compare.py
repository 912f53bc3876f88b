"""Holding a result against the expected one, each leaf within a tolerance of its own."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from . import tolerances
from .codec import decode, encode
from .tree import MISFIT, Leaf, leaves, walk
from .types import plain

TINY = float(np.finfo(float).tiny)
_PLAIN_NUMBERS = (float, np.float64, int, np.int64)


class Fit(IntEnum):
    """How a result, or a part of one, stands. A greater value is worse."""

    RIGHT = 0
    NEAR = 1  # the right formula with too little precision
    WRONG = 2


class Part(Struct, array_like=True):
    """A piece of a result that is judged, named and paid for on its own."""

    name: str = ""  # empty where the result is one piece
    path: tuple[int | str, ...] = ()
    is_work: bool = True  # false if a constant or an unchanged argument would be right

    def holds(self, leaf: Leaf) -> bool:
        return leaf.path[: len(self.path)] == self.path

    def within(self, result: Any) -> Any:
        """This piece of a result, or MISFIT if the result has no such piece."""
        for key in self.path:
            try:
                result = plain(result)[key]
            except (LookupError, TypeError):
                return MISFIT
        return result


class Margin(Struct, array_like=True, gc=False):
    """How far one leaf may be off. Integers, booleans and text have the default, which is exact."""

    allowance: float = 0.0
    scale: float = 0.0  # the size of a typical value of this leaf
    freedom: bytes = b""  # for each entry, a further allowance that the author gave

    def allowances(self, leaf: Leaf) -> Any:
        if not self.freedom:
            return self.allowance
        return self.allowance + np.frombuffer(self.freedom).reshape(leaf.expected.shape)


class Match(NamedTuple):
    """What comparing one result found."""

    fits: tuple[Fit, ...]  # for each part
    used: float  # the largest share of an allowance that a right leaf took
    reshaped: Leaf | None  # a leaf that is right but for axes of length one


class Expected(Struct, array_like=True, gc=False):
    """The right result of one case, with a margin for each of its leaves."""

    margins: list[Margin]
    data: bytes = b""  # the encoded value, unless it is just the float64 numbers below
    shape: tuple[int, ...] | None = None  # set if the value is a single array or number
    numbers: bytes = b""

    @classmethod
    def of(cls, value: Any, margins: list[Margin]) -> Expected:
        leaf, *others = leaves(value)
        if others or leaf.path or not leaf.is_numeric or leaf.is_complex or leaf.is_long_integer:
            return cls(margins, encode(value))
        is_bare = type(value) in (float, np.float64, np.ndarray) and leaf.expected.dtype == float
        numbers = leaf.expected.astype(float).tobytes()
        return cls(margins, b"" if is_bare else encode(value), leaf.expected.shape, numbers)

    @property
    def value(self) -> Any:
        if self.data or self.shape is None:
            return decode(self.data)
        return np.frombuffer(self.numbers).reshape(self.shape)[()]

    def allowance(self, part: Part) -> float:
        """The widest that any number of this part has."""
        if len(self.margins) == 1:
            return self.margins[0].allowance
        pairs = zip(leaves(self.value), self.margins)
        return max((margin.allowance for leaf, margin in pairs if part.holds(leaf)), default=0.0)

    def match(self, result: Any, parts: Sequence[Part]) -> Match:
        fits, used, reshaped = [Fit.RIGHT] * len(parts), 0.0, None
        for leaf, margin in zip(walk(self.value, result), self.margins, strict=True):
            errors, allowances = leaf.errors(), margin.allowances(leaf)
            if (errors <= allowances).all():
                fit = Fit.RIGHT
                used = max(used, float((errors / (allowances + TINY)).max(initial=0)))
            elif (errors <= allowances + tolerances.NEAR * margin.scale).all():
                fit = Fit.NEAR
            else:
                fit = Fit.WRONG
            if leaf.given_shape is not None:
                reshaped = reshaped or leaf
            for index, part in enumerate(parts):
                if part.holds(leaf):
                    fits[index] = max(fits[index], fit)
        return Match(tuple(fits), used, reshaped)

    def worst_entry(self, result: Any) -> tuple[Leaf, tuple[int, ...]]:
        """The leaf and the index in it that are furthest off, for their scale."""
        candidates = []
        for leaf, margin in zip(walk(self.value, result), self.margins):
            errors = leaf.errors()
            excess = np.where(errors <= margin.allowances(leaf), 0, errors) / (margin.scale or 1)
            if excess.size:
                index = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
                candidates.append((float(excess.max()), leaf, index))
        _, leaf, index = max(candidates, key=lambda candidate: candidate[0])
        return leaf, index


def plainly_right(results: Sequence[Any], expected: Sequence[Expected]) -> tuple[set[int], float]:
    """Some of the cases that `Expected.match` would find right, and the most tolerance they use.

    Most results are one real array of the expected shape. Comparing all of those at once is ten
    times as fast as a walk over each. Every other case is left to the walk.
    """
    cases = []
    for case, (result, right) in enumerate(zip(results, expected)):
        if type(result) is np.ndarray:
            if result.shape == right.shape and result.dtype.kind in "biuf" and result.size:
                cases.append(case)
        elif type(result) in _PLAIN_NUMBERS and right.shape == () and abs(result) < 2**53:
            cases.append(case)
    if not cases:
        return set(), 0.0
    given = np.concatenate([results[case] for case in cases], axis=None, dtype=float)
    wanted = np.frombuffer(b"".join([expected[case].numbers for case in cases]))
    starts = np.cumsum([0] + [len(expected[case].numbers) // 8 for case in cases[:-1]])
    allowances = np.array([expected[case].margins[0].allowance for case in cases])
    with np.errstate(all="ignore"):
        errors = np.maximum.reduceat(np.abs(given - wanted), starts)
    within = errors <= allowances  # false for NaN
    used = (errors[within] / (allowances[within] + TINY)).max(initial=0)
    return set(np.array(cases)[within].tolist()), float(used)
