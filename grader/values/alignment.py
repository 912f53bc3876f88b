"""Lining a result up with the expected one, where signs, order or cluster labels are free.

The result is moved toward the expected value, not into a normal form. A rule such as "make the
first entry positive" would let rounding decide whenever that entry is near zero.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from msgspec import Struct

from .compare import Part
from .tree import MISFIT, Path, as_array, leaves, own_numbers, walk
from .types import plain

# Each freedom, and the axis along which it is taken. None is the whole of a part.
SIGNS = {"sign": None, "row signs": 0, "column signs": 1}
ORDERS = {"order": 0, "column order": 1}
RELABELLING = "relabelling"


class Freedom(Struct, array_like=True):
    """What is free about one part of a result."""

    part: Part
    name: str


def applies_to(name: str, value: Any) -> bool:
    """Whether a part of the reference's result has the form that this freedom is about."""
    array = as_array(value)
    if name == "order":
        return isinstance(plain(value), (list, tuple)) or (array is not None and array.ndim > 0)
    if array is None:
        return False
    if name == RELABELLING:
        return array.ndim == 1 and bool((array == array.real.astype(int)).all())
    return array.ndim == 2 or name == "sign"


def aligned(result: Any, expected: Any, freedoms: list[Freedom]) -> Any:
    """The result with the expected value's choices, as far as that is possible.

    The parts share one choice: U and V of an SVD must flip together, and labels must follow the
    order of their centers. A part of another form is left as it is, and so fails.
    """
    yours, right = {}, {}
    for freedom in freedoms:
        path = freedom.part.path
        yours[path], right[path] = _paired(
            freedom.part.within(result), freedom.part.within(expected)
        )
        if yours[path] is MISFIT:
            return result
    signed = {item.part.path: SIGNS[item.name] for item in freedoms if item.name in SIGNS}
    ordered = {item.part.path: ORDERS[item.name] for item in freedoms if item.name in ORDERS}
    moved: dict[Path, Any] = {}
    with np.errstate(all="ignore"):
        if signed:
            agreement = sum(_sums(yours[at] * right[at], axis) for at, axis in signed.items())
            signs = np.where(agreement < 0, -1, 1)
            moved = {at: _along(axis, yours[at], signs) for at, axis in signed.items()}
        order = _matching_order(yours, right, ordered) if ordered else None
    for at, axis in ordered.items():
        moved[at] = _reordered(yours[at], order, axis)
    for item in freedoms:
        if item.name == RELABELLING:
            at = item.part.path
            moved[at] = _relabelled(yours[at], right[at], order)
    for at, value in moved.items():
        given = as_array(Part("", at).within(result))
        if given is not None and isinstance(value, np.ndarray) and given.size == value.size:
            value = value.reshape(given.shape)  # a column for a vector still breaks a convention
        result = with_part(result, at, value)
    return result


def with_part(result: Any, path: Path, value: Any) -> Any:
    """A copy of the result with one part replaced."""
    if not path:
        return value
    result = plain(result)
    copy = dict(result) if isinstance(result, dict) else list(result)
    copy[path[0]] = with_part(copy[path[0]], path[1:], value)
    return tuple(copy) if isinstance(result, tuple) else copy


def _paired(given: Any, expected: Any) -> tuple[Any, Any]:
    """Two arrays of one shape, or else two lists of one length; MISFIT if they are neither."""
    if (array := as_array(expected)) is not None:
        return next(walk(array, given)).given, array
    given, expected = plain(given), plain(expected)
    is_array = isinstance(given, np.ndarray) and given.ndim > 0
    if (is_array or isinstance(given, (list, tuple))) and len(given) == len(expected):
        return list(given), list(expected)
    return MISFIT, expected


def _sums(products: np.ndarray, axis: int | None) -> np.ndarray:
    if axis is None:
        return products.real.sum()
    return products.real.sum(axis=1 - axis)


def _along(axis: int | None, array: np.ndarray, signs: np.ndarray) -> np.ndarray:
    return array * (signs[:, None] if axis == 0 else signs)


def _matching_order(yours: dict[Path, Any], right: dict[Path, Any], axes: dict[Path, int]) -> Any:
    """For each expected item, the place of the result's item that has the same rank."""

    def ranking(parts: dict[Path, Any]) -> list[int]:
        keys = [_keys(parts[at], axis, seed) for seed, (at, axis) in enumerate(axes.items())]
        joined = [
            ([text for text, _ in item], sum(number for _, number in item)) for item in zip(*keys)
        ]
        return sorted(range(len(joined)), key=joined.__getitem__)

    return np.array(ranking(yours), dtype=int)[np.argsort(ranking(right))]


def _keys(items: Any, axis: int, seed: int) -> list[tuple[str, float]]:
    """Each item's text, and a blend of its numbers.

    Sorting by one number after another would let rounding decide where the first ones are equal.
    """
    if isinstance(items, np.ndarray):
        rows = [("", own_numbers(row)) for row in np.moveaxis(items, axis, 0)]
    else:
        rows = list(map(_text_and_numbers, items))
    longest = max((len(numbers) for _, numbers in rows), default=0)
    weights = np.random.default_rng(seed).uniform(1, 2, longest)
    return [(text, float(numbers @ weights[: len(numbers)])) for text, numbers in rows]


def _text_and_numbers(item: Any) -> tuple[str, np.ndarray]:
    own = sorted(leaves(item), key=lambda leaf: repr(leaf.path))
    others = [leaf.expected for leaf in own if not leaf.is_numeric]
    texts = [sorted(map(str, o)) if isinstance(o, (set, frozenset)) else str(o) for o in others]
    return repr(texts), own_numbers([leaf.expected for leaf in own if leaf.is_numeric])


def _reordered(items: Any, order: Any, axis: int) -> Any:
    if isinstance(items, np.ndarray):
        return items.take(order, axis)
    return [items[index] for index in order]


def _relabelled(labels: np.ndarray, right: np.ndarray, order: Any) -> np.ndarray:
    """Labels follow the order of their centers. Without centers, each takes its first partner."""
    if order is not None:
        names = {old: new for new, old in enumerate(order.tolist())}
        return np.array([names.get(label, label) for label in labels.tolist()])
    names, unused = {}, right.max(initial=0)
    for label, partner in zip(labels.tolist(), right.tolist()):
        if label not in names:
            if partner in names.values():  # two of the result's clusters are one in the reference
                partner = unused = unused + 1
            names[label] = partner
    return np.array([names[label] for label in labels.tolist()])
