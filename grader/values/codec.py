"""Values as plain data. Decoding builds arrays, containers and tables, and never runs code."""

from __future__ import annotations

import math
import numbers
import re
import sys
from collections.abc import KeysView, Mapping, ValuesView
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct, msgpack

MAX_DEPTH = 30
MAX_ELEMENTS = 1 << 24
_ARRAY, _TUPLE, _DICT, _SET, _FRAME, _SERIES, _RNG, _HANDLE, _COMPLEX, _SLICE, _LONG = range(11)
_ATOMS = {float, bool, type(None)}
_DTYPE = re.compile(r"[<>|][biufcUM][1-9]\d{0,4}(\[\w\w?\])?")


class Rng(Struct, frozen=True):
    """Stands for `np.random.default_rng(seed)`; each call gets a generator of its own."""

    seed: int

    def __repr__(self) -> str:
        return f"np.random.default_rng({self.seed})"


class Handle(Struct, frozen=True):
    """An object that is not plain data and so stays in the worker."""

    number: int
    type_name: str
    is_callable: bool


class Unsendable(Exception):
    """The value is too large, too deeply nested, or not plain data."""


class Codec:
    """Encodes and decodes values. The worker's subclass keeps objects and makes generators."""

    def __init__(self, limit: int = 8 * MAX_ELEMENTS) -> None:
        self._limit = self._room = limit  # roughly in bytes; it stops a huge value early
        self.decode = msgpack.Decoder(ext_hook=self._build).decode

    def encode(self, value: Any) -> bytes:
        self._room = self._limit
        return msgpack.encode(self._plain(value, 0))

    def handle_for(self, value: Any) -> Handle | Rng:
        raise Unsendable(f"a {type(value).__name__} is not plain data")

    def object_for(self, token: Handle | Rng) -> Any:
        return token

    def _plain(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is np.ndarray and value.dtype.kind in "biufcUM":
            self._spend(value.nbytes)
            return msgpack.Ext(_ARRAY, _header(value.dtype, value.shape) + value.tobytes())
        if kind in _ATOMS:
            return value
        if isinstance(value, float):
            return float(value)
        if isinstance(value, int) and value.bit_length() < 64:
            return int(value)
        if isinstance(value, (str, bytes)):
            self._spend(len(value))
            return (
                bytes(value)
                if isinstance(value, bytes)
                else str.encode(value, errors="replace").decode()
            )
        if depth > MAX_DEPTH:
            raise Unsendable("it is nested too deeply, or contains itself")
        if isinstance(value, (list, range, KeysView, ValuesView)):
            self._spend(8 * len(value))
            return [self._plain(item, depth + 1) for item in value]
        code, content = self._taken_apart(value)
        plain = self._plain(content, depth + 1)
        return plain if code is None else msgpack.Ext(code, msgpack.encode(plain))

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise Unsendable("it is far too large")

    def _taken_apart(self, value: Any) -> tuple[int | None, Any]:
        if isinstance(value, np.ndarray):
            return None, value.tolist() if type(value) is np.ndarray else np.asarray(value)
        if isinstance(value, np.generic):
            return None, float(value) if isinstance(value, np.floating) else value.item()
        if isinstance(value, Rng):
            return _RNG, value.seed
        if isinstance(value, Handle):
            return _HANDLE, [value.number, value.type_name, value.is_callable]
        if isinstance(value, tuple):
            return _TUPLE, list(value)
        if isinstance(value, Mapping):
            return _DICT, [list(value), list(value.values())]
        if isinstance(value, (set, frozenset)):
            return _SET, sorted(value, key=repr)
        if isinstance(value, int):
            return _LONG, value.to_bytes(value.bit_length() // 8 + 1, "big", signed=True)
        if isinstance(value, numbers.Real):
            return None, float(value)
        if isinstance(value, complex):
            return _COMPLEX, [value.real, value.imag]
        if isinstance(value, slice):
            return _SLICE, [value.start, value.stop, value.step]
        if is_pandas(value, "DataFrame"):
            columns = [column.to_numpy() for _, column in value.items()]
            return _FRAME, [list(value.columns), value.index.to_numpy(), columns]
        if is_pandas(value, "Series"):
            return _SERIES, [value.to_numpy(), value.index.to_numpy(), value.name]
        return None, self.handle_for(value)

    def _build(self, code: int, data: memoryview) -> Any:
        if code == _ARRAY:
            start = data[0] + 1
            dtype, shape = _layout(data[1:start].tobytes())
            return np.ndarray(shape, dtype, data, start).copy()
        content = self.decode(data)
        if code == _RNG:
            return self.object_for(Rng(int(content)))
        if code == _HANDLE:
            number, type_name, is_callable = content
            return self.object_for(Handle(int(number), str(type_name)[:60], bool(is_callable)))
        if code == _LONG:
            return int.from_bytes(content, "big", signed=True)
        if type(content) is not list:
            raise ValueError("not a container")
        return _CONTAINERS[code](content)


@lru_cache(maxsize=1024)
def floats_opening(shape: tuple[int, ...]) -> bytes:
    """What stands before the raw numbers in the encoding of a float64 array of this shape."""
    zeros = np.zeros(shape)
    data = encode(zeros)
    return data[: len(data) - zeros.nbytes]


def is_pandas(value: Any, type_name: str) -> bool:
    """Tests the type without paying for the import of pandas."""
    return isinstance(value, getattr(sys.modules.get("pandas"), type_name, ()))


@lru_cache(maxsize=1024)
def _header(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    header = msgpack.encode([dtype.str, shape])
    return bytes([len(header)]) + header


@lru_cache(maxsize=1024)
def _layout(header: bytes) -> tuple[np.dtype, tuple[int, ...]]:
    name, shape = msgpack.decode(header, type=tuple[str, tuple[int, ...]])
    # An empty array can claim any other dimensions at no cost to its sender.
    elements = math.prod(max(length, 1) for length in shape)
    if not _DTYPE.fullmatch(name) or elements > MAX_ELEMENTS or min(shape, default=0) < 0:
        raise ValueError("not a plain array")
    return np.dtype(name), shape


def _frame(content: list[Any]) -> Any:
    import pandas as pd

    names, index, columns = content
    if any(len(column) != len(index) for column in columns):  # pandas would broadcast a scalar
        raise ValueError("ragged table")
    return pd.DataFrame(dict(enumerate(columns)), index=index).set_axis(names, axis=1)


def _series(content: list[Any]) -> Any:
    import pandas as pd

    return pd.Series(content[0], index=content[1], name=content[2])


_CONTAINERS: dict[int, Any] = {
    _TUPLE: tuple,
    _DICT: lambda content: dict(zip(*content)),
    _SET: set,
    _COMPLEX: lambda content: complex(*content),
    _SLICE: lambda content: slice(*content),
    _FRAME: _frame,
    _SERIES: _series,
}

_plain_codec = Codec()
encode = _plain_codec.encode
decode = _plain_codec.decode
