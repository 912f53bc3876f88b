"""Deriving how far each leaf of a result may be off, without a formula from the author.

Rounding follows the size of the terms that were summed, not the size of the sum. Nudging the
inputs reveals that size. The leaf's own scale is the floor, because a purely relative rule fails
correct code near zero.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import tolerances
from .compare import TINY, Margin
from .tree import Leaf, Path, arrays_in, leaves, walk
from .types import mapped_floats

_GRID = 64  # multiples of 1/64 take part in exact arithmetic
_PATTERNS = (1, 2, 3)


class _Measured(NamedTuple):
    """One leaf of the reference's result, and how it answered when the inputs were nudged."""

    leaf: Leaf
    sensitivity: float  # how far it moved, divided by the relative size of the nudge
    precision: tolerances.Precision

    @property
    def place(self) -> Path:
        """Equal for the leaves that play one role in different cases."""
        return self.leaf.path[:2]


def nudged(value: Any, size: float, pattern: int) -> Any:
    """Changes inexact floats very slightly.

    Round numbers stay, and equal numbers move together, so labels and exact ties survive.
    """

    def nudge(floats: Any) -> Any:
        magnitudes = np.nan_to_num(np.abs(floats).astype(float), posinf=0)
        wobble = np.cos(1e4 * pattern * magnitudes) * (magnitudes * _GRID % 1 != 0)
        return floats * (1 + size * wobble)

    return mapped_floats(value, nudge)


def rounding_margins(
    cases: Sequence[Any], results: Sequence[Any], run: Callable[[Any, Any], Any]
) -> list[list[Margin] | None]:
    """For each case its margins, or None if it is so near a threshold that rounding decides it.

    `run` gives the result of a nudged case, and is told the result that it will be held against.
    """
    measured = [_measure(case, result, run) for case, result in zip(cases, results)]
    by_place: dict[Path, list[_Measured]] = defaultdict(list)
    inexact = set()
    for item in (item for items in measured for item in items):
        by_place[item.place].append(item)
        if item.leaf.is_inexact and item.leaf.expected.size:
            inexact.add(item.leaf.path)
    typical = {place: _typical_size(items) for place, items in by_place.items()}

    def margin(item: _Measured) -> Margin | None:
        # The 0 that a reference returns in a special case is as inexact as its other results.
        if not (item.leaf.is_numeric and item.leaf.path in inexact):
            return None if item.sensitivity else Margin()
        scale = max(typical[item.place], item.leaf.size, TINY)
        if item.sensitivity > item.precision.jump * scale:
            return None
        return Margin(item.precision.values * (scale + item.sensitivity), scale)

    found: list[list[Margin] | None] = []
    for items in measured:
        margins = [made for made in map(margin, items) if made is not None]
        found.append(margins if len(margins) == len(items) else None)
    return found


def fixed_margins(
    case: Any, result: Any, allowance: Callable[[tolerances.Precision, float], float]
) -> list[Margin]:
    """Margins from a rule, given each inexact leaf's precision and scale, which is at least 1."""
    inputs, margins = _one_of_each_dtype(case), []
    for leaf in leaves(result):
        if leaf.is_inexact:
            scale = max(leaf.size, 1)
            precision = tolerances.precision_of(leaf.expected, *inputs)
            margins.append(Margin(allowance(precision, scale), scale))
        else:
            margins.append(Margin())
    return margins


def _one_of_each_dtype(case: Any) -> list[np.ndarray]:
    return list({array.dtype: array for array in arrays_in(case)}.values())


def _typical_size(items: list[_Measured]) -> float:
    """A leaf that is zero but for rounding, such as a mean residual, has no size of its own."""
    noisy = [item for item in items if item.sensitivity > item.precision.jump * item.leaf.size]
    sizes = [item.leaf.size for item in items if item.leaf.size]
    if not sizes or 4 * len(noisy) >= len(items):
        return 1.0
    return float(np.median(sizes))


def _measure(case: Any, result: Any, run: Callable[[Any, Any], Any]) -> list[_Measured]:
    inputs, own = _one_of_each_dtype(case), leaves(result)
    outputs = [leaf.expected for leaf in own if leaf.is_numeric]
    size = tolerances.precision_of(*inputs, *outputs).nudge
    moves = [
        [leaf.error() for leaf in walk(result, run(nudged(case, size, pattern), result))]
        for pattern in _PATTERNS
    ]
    measured = []
    for leaf, moved in zip(own, zip(*moves)):
        # Arithmetic on float32 inputs is float32, even if its result is turned into a float.
        involved = [leaf.expected, *inputs] if leaf.is_numeric else []
        measured.append(_Measured(leaf, max(moved) / size, tolerances.precision_of(*involved)))
    return measured
