"""The one walk over a value, which lines it up with an expected value leaf by leaf.

The expected value gives the form. Its tuples, lists and dicts are branches, and its numbers and
arrays are leaves that keep their dtype. Anything else, such as text or None, is a leaf too.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .types import adapter_name, plain

Path = tuple[Any, ...]  # the keys and indices that lead to a leaf
_NUMERIC = "biufc"
_WHOLE_FLOATS = 2**53  # every integer below this is also a float64


class Misfit:
    """What lies opposite an expected leaf when the given value has another form there."""

    def __repr__(self) -> str:
        return "something that could not be read"


MISFIT = Misfit()


class Leaf(NamedTuple):
    """One leaf of an expected value, with what the given value has in its place."""

    path: Path
    expected: Any
    given: Any  # opposite an array, an array of the same shape or MISFIT
    given_shape: tuple[int, ...] | None = None  # set where axes of length one were forgiven

    @property
    def is_numeric(self) -> bool:
        return type(self.expected) is np.ndarray

    @property
    def is_inexact(self) -> bool:
        return self.is_numeric and self.expected.dtype.kind in "fc"

    @property
    def is_complex(self) -> bool:
        return self.is_numeric and self.expected.dtype.kind == "c"

    @property
    def is_long_integer(self) -> bool:
        """Whether turning it into floats would lose digits."""
        if not self.is_numeric or self.is_inexact:
            return False
        return self.expected.dtype.kind == "O" or self.size >= _WHOLE_FLOATS

    @property
    def size(self) -> float:
        """The largest finite magnitude that is expected."""
        if not self.is_numeric:
            return 0.0
        magnitudes = np.abs(_widened(self.expected))
        return float(magnitudes[np.isfinite(magnitudes)].max(initial=0))

    def errors(self) -> np.ndarray:
        """How far off each entry is. Equal infinities agree, and what cannot be measured is inf."""
        expected, given = self.expected, self.given
        if not self.is_numeric:
            return np.array(0.0 if _is_same(expected, given) else np.inf)
        if given is MISFIT:
            return np.full(expected.shape or 1, np.inf) if expected.size else np.array(np.inf)
        if self.is_long_integer:
            # Python compares integers of any length exactly, even with floats.
            return np.where(given.astype(object) == expected.astype(object), 0.0, np.inf)
        with np.errstate(all="ignore"):
            errors = np.abs(_widened(given) - _widened(expected))
        if np.isfinite(errors).all():
            return errors
        agree = (given == expected) | ((given != given) & (expected != expected))
        return np.where(agree, 0.0, np.where(np.isnan(errors), np.inf, errors))

    def error(self) -> float:
        return float(self.errors().max(initial=0))


def walk(expected: Any, given: Any, path: Path = ()) -> Iterator[Leaf]:
    """Every leaf of `expected`. The container is free: a list may stand for an array or a tuple."""
    is_table = adapter_name(expected) == "DataFrame"
    expected, given = _unwrapped(plain(expected)), _unwrapped(plain(given))
    if _is_numeric_leaf(expected) and (array := as_array(expected)) is not None:
        yield _numeric_leaf(path, array, given)
    elif isinstance(expected, dict) and expected:
        fits = isinstance(given, dict) and given.keys() <= expected.keys()
        if fits and is_table:  # unlike a dict's keys, its columns have an order
            fits = list(given) == list(expected)
        for key, item in expected.items():
            yield from walk(item, given.get(key, MISFIT) if fits else MISFIT, (*path, key))
    elif items := _items(expected):
        others = _items(given, len(items))
        for index, item in enumerate(items):
            yield from walk(item, others[index] if others else MISFIT, (*path, index))
    elif items is not None:
        yield _numeric_leaf(path, np.zeros(0), given)
    else:
        yield Leaf(path, expected, given)


def leaves(value: Any) -> list[Leaf]:
    return list(walk(value, value))


def arrays_in(value: Any) -> list[np.ndarray]:
    return [leaf.expected for leaf in leaves(value) if leaf.is_numeric]


def distance(given: Any, expected: Any) -> float:
    """The largest difference in any entry; infinite if anything but finite numbers differs."""
    return max(leaf.error() for leaf in walk(expected, given))


def numbers(given: Any, expected: Any) -> np.ndarray | None:
    """The given numbers in one row, in the expected order; None if anything else differs.

    This is for recognizing patterns. It loses types, so no verdict may rest on it.
    """
    rows = [np.zeros(0)]
    for leaf in walk(expected, given):
        if leaf.given is MISFIT or (not leaf.is_numeric and leaf.error()):
            return None
        if leaf.is_numeric:
            row = _widened(leaf.given).ravel()
            rows.append(row.astype(complex).view(float) if leaf.is_complex else row.real)
    return np.concatenate(rows)


def own_numbers(value: Any) -> np.ndarray:
    found = numbers(value, value)
    return np.zeros(0) if found is None else found


def as_array(value: Any) -> np.ndarray | None:
    """A number, or a regular nest of numbers, as an array of its own dtype."""
    value = plain(value)
    if isinstance(value, (np.ndarray, np.generic)):
        return np.asarray(value) if value.dtype.kind in _NUMERIC else None
    if isinstance(value, (int, float, complex)):
        return np.asarray(value)  # an integer too long for 64 bits stays exact, as an object
    if not isinstance(value, (list, tuple)):
        return None
    items: Any = value
    if all(type(item) is int for item in items) and items:
        is_short = max(map(abs, items)).bit_length() < 64
        return np.array(items, dtype=np.int64 if is_short else object)
    if not all(type(item) is float for item in items):
        items = [as_array(item) for item in items]
        if any(item is None or item.shape != items[0].shape for item in items):
            return None
    try:
        return np.array(items)
    except ValueError:  # more axes than NumPy has
        return None


def _unwrapped(value: Any) -> Any:
    """An array without axes that holds no number, such as `np.array("ab")`, is what it holds."""
    if isinstance(value, np.ndarray) and value.ndim == 0 and value.dtype.kind not in _NUMERIC:
        return value.item()
    return value


def _is_numeric_leaf(expected: Any) -> bool:
    """A list of arrays or of tuples is a branch, so that each item has a scale of its own."""
    if isinstance(expected, list):
        items = map(plain, expected)
        return all(_is_numeric_leaf(item) and not isinstance(item, np.ndarray) for item in items)
    return isinstance(expected, (np.ndarray, np.generic, int, float, complex))


def _numeric_leaf(path: Path, expected: np.ndarray, given: Any) -> Leaf:
    if isinstance(given, dict) and given and expected.ndim == 2:  # a table for a matrix
        columns = as_array(list(given.values()))
        given = MISFIT if columns is None else columns.T
    array = as_array(given)
    if array is None:
        return Leaf(path, expected, MISFIT)
    if array.shape == expected.shape:
        return Leaf(path, expected, array)
    if not array.size and not expected.size:
        return Leaf(path, expected, expected)
    if array.squeeze().shape == expected.squeeze().shape:
        return Leaf(path, expected, array.reshape(expected.shape), array.shape)
    return Leaf(path, expected, MISFIT)


def _items(value: Any, length: int | None = None) -> list[Any] | None:
    """The items of a sequence or an array, if it is one and has that length."""
    is_array = isinstance(value, np.ndarray) and value.ndim > 0
    if not (is_array or isinstance(value, (list, tuple))) or length not in (None, len(value)):
        return None
    return list(value)


def _is_same(expected: Any, given: Any) -> bool:
    """The expected value does the comparing, and only with a value of its own kind."""
    for kind in (str, (bytes, bytearray), (set, frozenset), dict, type(expected)):
        if isinstance(expected, kind):
            return isinstance(given, kind) and (expected is given or bool(expected == given))
    return False


def _widened(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "O":
        return np.array([_as_float(item) for item in array.flat]).reshape(array.shape)
    return array.astype(complex if array.dtype.kind == "c" else float, copy=False)


def _as_float(number: Any) -> float:
    try:
        return float(number)
    except (OverflowError, TypeError, ValueError):
        return math.nan
