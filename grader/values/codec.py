"""Values as bytes, with their exact types. Decoding is bounded and never runs the sender's code."""

from __future__ import annotations

import math
import re
import struct
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct, msgpack

from .types import ADAPTERS, MAX_ELEMENTS, RAW_KINDS, adapter_name

MAX_DEPTH = 40
MAX_BYTES = 8 * MAX_ELEMENTS
# The extension types of MessagePack. The first two are shortcuts for the commonest values.
_ARRAY, _FLOAT64, _ADAPTED, _RNG, _HANDLE, FIRST_FREE_CODE = range(6)
_ATOMS = {float, bool, type(None)}
_DOUBLE = struct.Struct("<d")
_DTYPE = re.compile(rf"[<>|][{RAW_KINDS}][1-9]\d{{0,4}}(\[\w{{1,6}}\])?")


class Rng(Struct, frozen=True):
    """Stands for `np.random.default_rng(seed)`; each call gets a generator of its own."""

    seed: int

    def __repr__(self) -> str:
        return f"np.random.default_rng({self.seed})"


class Handle(Struct, frozen=True):
    """Stands for an object that is not plain data, and so stays in its own process."""

    type_name: str


class Unsendable(Exception):
    """The value is too large, too deeply nested, or not plain data."""


class Codec:
    """Encodes and decodes values. Subclasses say what becomes of those that are not plain data."""

    def __init__(self, limit: int = MAX_BYTES) -> None:
        self._limit = self._room = limit  # roughly in bytes; it stops a huge value early
        self._read = msgpack.Decoder(ext_hook=self.built).decode

    def encode(self, value: Any) -> bytes:
        self._room = self._limit
        return msgpack.encode(self.tree(value, 0))

    def decode(self, data: bytes) -> Any:
        self._room = MAX_BYTES
        return self._read(data)

    def handle_for(self, value: Any) -> Handle:
        raise Unsendable(f"a {type(value).__name__} is not plain data")

    def generator_for(self, token: Rng) -> Any:
        return token

    def tree(self, value: Any, depth: int) -> Any:
        """The value in the types that MessagePack writes."""
        kind = type(value)
        if kind is np.ndarray and value.dtype.kind in RAW_KINDS:
            self._spend(value.nbytes)
            return msgpack.Ext(_ARRAY, _header(value.dtype, value.shape) + value.tobytes())
        if kind in _ATOMS or (kind is int and value.bit_length() < 64):
            return value
        if kind is np.float64:
            return msgpack.Ext(_FLOAT64, _DOUBLE.pack(value))
        if kind is str or kind is bytes:
            self._spend(len(value))
            return value if kind is bytes else value.encode(errors="replace").decode()
        if depth > MAX_DEPTH:
            raise Unsendable("it is nested too deeply, or contains itself")
        if kind is list:
            self._spend(8 * len(value))
            return [self.tree(item, depth + 1) for item in value]
        if kind is Rng:
            return msgpack.Ext(_RNG, msgpack.encode(value.seed))
        if (name := adapter_name(value)) and (parts := ADAPTERS[name].take_apart(value)):
            self._spend(8 * len(parts[1]))
            trees = self.parts_tree(name, *parts, depth + 1)
            return msgpack.Ext(_ADAPTED, msgpack.encode((name, *trees)))
        return self.referred(value)

    def parts_tree(self, name: str, form: Any, items: Any, depth: int) -> tuple[Any, list[Any]]:
        return self.tree(form, depth), [self.tree(item, depth) for item in items]

    def referred(self, value: Any) -> msgpack.Ext:
        """What is written in the place of an object that is not copied."""
        handle = value if type(value) is Handle else self.handle_for(value)
        return msgpack.Ext(_HANDLE, msgpack.encode(handle.type_name))

    def built(self, code: int, data: memoryview) -> Any:
        """The value for one of the extension types."""
        if code == _ARRAY:
            start = data[0] + 1
            dtype, shape = _layout(data[1:start].tobytes())
            return np.ndarray(shape, dtype, data, start).copy()
        if code == _FLOAT64:
            return np.float64(*_DOUBLE.unpack(data))
        if code == _RNG:
            return self.generator_for(Rng(msgpack.decode(data, type=int)))
        if code == _HANDLE:
            return Handle(msgpack.decode(data, type=str)[:60])
        name, form, items = self._read(data)
        if code != _ADAPTED or type(items) is not list:
            raise ValueError("not a value")
        adapter = ADAPTERS[name]
        self._spend(adapter.cost(form, items))
        return adapter.build(form, items)

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise Unsendable("it is far too large")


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


_plain_codec = Codec()
encode = _plain_codec.encode
decode = _plain_codec.decode
