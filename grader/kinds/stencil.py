"""Finite differences, by which the slopes of the student's own function are measured."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec.structs import replace

from ..sandbox.protocol import Call
from ..values.codec import decode, encode
from ..values.tree import leaves
from ..values.types import mapped_floats, plain

# The five-point rule, whose error falls with the fourth power of the step.
OFFSETS = (-2, -1, 1, 2)
WEIGHTS = np.array([1, -8, 8, -1]) / 12


def stencil(call: Call, varied: int, step: float) -> list[Call]:
    """The call at each point that the five-point rule needs, for every coordinate."""
    point = np.asarray(plain(decode(call.arguments)[varied]))
    return [
        with_argument(call, varied, point + offset * step * unit.reshape(point.shape))
        for unit in np.eye(point.size)
        for offset in OFFSETS
    ]


def with_argument(call: Call, position: int, numbers: np.ndarray) -> Call:
    """The argument keeps its type and its dtype."""
    arguments = decode(call.arguments)
    if np.asarray(plain(arguments[position])).dtype.kind == "f":
        arguments[position] = mapped_floats(arguments[position], lambda _: numbers)
    else:
        arguments[position] = numbers
    return replace(call, arguments=encode(arguments), watched=False)


def first_part(value: Any) -> Any:
    """A function may return its value first, and a cache or its gradient after it."""
    return value[0] if isinstance(value, tuple) and value else value


def largest_error(pair: tuple[np.ndarray, np.ndarray] | None) -> float:
    if pair is None:
        return np.inf
    with np.errstate(all="ignore"):
        error = float(np.abs(pair[0] - pair[1]).max(initial=0))
    return error if np.isfinite(error) else np.inf


def step_for(arrays: Iterable[Any]) -> float:
    """A function of large entries curves sharply in each argument that multiplies them."""
    return 0.01 / max([1.0, *(leaves(array)[0].size for array in arrays if np.ndim(array))])
