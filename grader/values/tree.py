"""Lining a result up with the expected one, whatever its container."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..sandbox.protocol import Reply
from . import codec
from .types import plain

NOTHING = np.zeros(0)


class Unreadable:
    def __repr__(self) -> str:
        return "something that could not be read"


def value_of(reply: Reply) -> Any:
    try:
        return codec.decode(reply.data)
    except Exception:  # the bytes are the worker's, and may be anything
        return Unreadable()


def as_array(value: Any) -> np.ndarray | None:
    """The value as float64, if it is a number or a regular nest of numbers."""
    if not codec.is_pandas(value, "DataFrame"):
        value = plain(value)
    if type(value) is np.ndarray:
        return value.astype(float, copy=False) if value.dtype.kind in "biuf" else None
    if isinstance(value, (list, tuple)):
        if not all(isinstance(item, (float, int)) for item in value):
            value = [as_array(item) for item in value]
            if any(item is None for item in value):
                return None
    elif codec.is_pandas(value, "Series") or codec.is_pandas(value, "DataFrame"):
        return as_array(value.to_numpy())
    elif not isinstance(value, (float, int, np.number, np.bool_)):
        return None
    try:
        return np.array(value, dtype=float)
    except (ValueError, OverflowError):
        return None


def canonical(value: Any) -> Any:
    """The form in which expected values are kept: float arrays, in lists, tuples and dicts."""
    if not codec.is_pandas(value, "DataFrame"):
        value = plain(value)
    if isinstance(value, tuple):
        return tuple(map(canonical, value))
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in value.items()}
    if codec.is_pandas(value, "DataFrame"):
        return canonical(_columns(value))
    if (array := as_array(value)) is not None:
        return array
    if isinstance(value, np.ndarray) or codec.is_pandas(value, "Series"):
        value = value.tolist()
    return [canonical(item) for item in value] if isinstance(value, list) else value


def numbers(value: Any, like: Any, quibbles: list[str]) -> np.ndarray | None:
    """The value's numbers in the order of `like`'s, or None if anything but numbers differs.

    Axes of length one are forgiven, and noted in `quibbles`.
    """
    if not codec.is_pandas(value, "DataFrame"):
        value = plain(value)
    if type(like) is np.ndarray:
        array = as_array(value)
        if array is None:
            return None
        if array.shape != like.shape and (array.size or like.size):
            if array.squeeze().shape != like.squeeze().shape:
                return None
            quibbles.append(
                f"{shape_words(array.shape)} where {shape_words(like.shape)} is documented"
            )
        return array.ravel()
    if isinstance(like, dict):
        value = _columns(value) if codec.is_pandas(value, "DataFrame") else value
        if not isinstance(value, dict) or value.keys() != like.keys():
            return None
        value, like = [value[key] for key in like], list(like.values())
    if isinstance(like, (list, tuple)):
        if (type(value) is np.ndarray and value.ndim) or codec.is_pandas(value, "Series"):
            value = value.tolist() if len(value) == len(like) else None
        if not isinstance(value, (list, tuple)) or len(value) != len(like):
            return None
        parts = [numbers(item, model, quibbles) for item, model in zip(value, like)]
        return None if any(part is None for part in parts) else np.concatenate([NOTHING, *parts])
    return NOTHING if type(value) is type(like) and value == like else None


def own_numbers(like: Any) -> np.ndarray:
    flat = numbers(like, like, [])
    assert flat is not None
    return flat


def distance(value: Any, like: Any) -> float:
    """The largest difference in any entry; infinite if anything but finite numbers differs."""
    flat = numbers(value, like, [])
    error = np.inf if flat is None else np.abs(flat - own_numbers(like)).max(initial=0)
    return float(error) if np.isfinite(error) else np.inf


def positions(like: Any, path: str = "") -> Iterator[str]:
    """An index such as `[1][0, 2]` for each of a canonical value's numbers."""
    if type(like) is np.ndarray:
        yield from (path + (str(list(at)) if at else "") for at in np.ndindex(like.shape))
    elif isinstance(like, (dict, list, tuple)):
        for key, item in like.items() if isinstance(like, dict) else enumerate(like):
            yield from positions(item, f"{path}[{key!r}]")


def shape_words(shape: tuple[int, ...]) -> str:
    return f"shape {shape}" if shape else "a single number"


def _columns(frame: Any) -> dict[Any, Any]:
    columns = {name: column.to_numpy() for name, column in frame.items()}
    return {"(columns)": [str(name) for name in frame.columns], **columns}
