"""Deriving how far a result may be from the reference's, without a formula from the author.

Rounding follows the size of the terms that were summed, not of the sum. Nudging the inputs
reveals that size; the result's own scale is the floor; accepted approximations widen it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..values import codec, tolerances
from ..values.tree import distance, own_numbers

TINY = float(np.finfo(float).tiny)
_GRID = 64  # multiples of 1/64 take part in exact arithmetic


def nudged(value: Any, pattern: int) -> Any:
    """Changes inexact floats very slightly.

    Round numbers stay, and equal numbers move together, so labels and exact ties survive.
    """
    if isinstance(value, dict):
        return {key: nudged(item, pattern) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(nudged(item, pattern) for item in value)
    if codec.is_pandas(value, "DataFrame"):
        return value.apply(lambda column: nudged(column.to_numpy(), pattern))
    if isinstance(value, float) or (type(value) is np.ndarray and value.dtype.kind == "f"):
        wobble = np.cos(1e4 * pattern * np.abs(value)) * (value * _GRID % 1 != 0)
        return value * (1 + tolerances.NUDGE * wobble)
    return value


def size_of(expected: Any) -> float:
    return float(np.abs(own_numbers(expected)).max(initial=0))


def rounding_allowance(
    case: dict[str, Any], expected: Any, scale: float, run: Callable[[dict[str, Any]], Any]
) -> float | None:
    """None if the case sits so near a threshold that rounding could decide it."""
    scale = max(scale, size_of(expected), TINY)
    moved = max(distance(run(nudged(case, pattern)), expected) for pattern in (1, 2, 3))
    sensitivity = moved / tolerances.NUDGE
    if sensitivity > tolerances.JUMP * scale:
        return None
    return tolerances.VALUES * (scale + sensitivity)
