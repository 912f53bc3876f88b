"""Keeping the arrays and containers that a suite and a worker both hold in step.

In one process, `model.w[0] += h` or an argument changed in place is seen by everyone. So each
message carries the changes to whatever both sides still refer to, and to the global generators.
"""

from __future__ import annotations

import itertools
import random
import sys
from abc import ABC, abstractmethod
from typing import Any

from msgspec import Struct, msgpack
from numpy.random import mtrand

from ..values.codec import MAX_DEPTH, Unsendable
from ..values.types import MAX_ELEMENTS
from . import exact

_ATOMS = {float, bool, bytes, type(None)}


class _Shared(Struct):
    value: Any
    agreed: bytes  # its contents as both sides last knew them


class _Parcel(Struct, array_like=True):
    contents: list[tuple[int, bytes]]  # new or changed, inner ones first
    generators: list[tuple[int, bytes]]
    tree: Any
    released: list[int]


def _holders(shared: _Shared) -> int:
    return sys.getrefcount(shared.value)


_UNHELD = _holders(_Shared([], b""))
_parcels = msgpack.Decoder(_Parcel)


class Mirror(ABC):
    """Both sides number what they share: `side` 0 with even numbers, and `side` 1 with odd."""

    def __init__(self, side: int) -> None:
        self._shared: dict[int, _Shared] = {}
        self._numbers: dict[int, int] = {}
        self._serials = itertools.count(side, 2)
        self._outgoing: list[tuple[int, bytes]] = []
        self._generators: list[Any] = [mtrand._rand, random._inst]
        self._states: list[object] = [None, None]

    @abstractmethod
    def refer(self, value: Any) -> tuple[Any, ...]:
        """Describes an object that cannot be copied."""

    @abstractmethod
    def resolve(self, *description: Any) -> Any:
        """The object that the other side referred to."""

    def pack(self, box: list[Any]) -> bytes:
        """Takes the value out of `box`, so that what nothing else holds can be let go at once."""
        for number, shared in list(self._shared.items()):
            if (now := self._contents(shared.value)) != shared.agreed:
                shared.agreed = now
                self._outgoing.append((number, now))
        tree = self._tree(box.pop(), 0)
        before, self._states = self._states, self._generator_states()
        generators = [
            (index, self._contents(generator))
            for index, generator in enumerate(self._generators)
            if before[index] != self._states[index]
        ]
        contents, self._outgoing = self._outgoing, []
        return msgpack.encode(_Parcel(contents, generators, tree, self._release()))

    def unpack(self, data: bytes) -> Any:
        parcel = _parcels.decode(data)
        for number, contents in parcel.contents:
            fresh = self._value(msgpack.decode(contents))
            if shared := self._shared.get(number):
                exact.refill(shared.value, fresh)
                shared.agreed = contents
            else:
                self._share(number, fresh, contents)
        for index, contents in parcel.generators:
            exact.refill(self._generators[index], self._value(msgpack.decode(contents)))
        if parcel.generators:
            self._states = self._generator_states()
        value = self._value(parcel.tree)
        for number in parcel.released:
            self._forget(number)
        return value

    def _generator_states(self) -> list[object]:
        state: Any = self._generators[0].get_state()
        return [(state[1].tobytes(), state[2:]), self._generators[1].getstate()]

    def _release(self) -> list[int]:
        released = []
        for number in reversed(list(self._shared)):  # a container goes before its items
            shared = self._shared[number]
            if _holders(shared) <= _UNHELD and not self._must_keep(shared.value):
                self._forget(number)
                released.append(number)
        return released

    def _must_keep(self, value: Any) -> bool:
        """Whether a value that nothing here holds can still be seen to change."""
        return False

    def _share(self, number: int, value: Any, contents: bytes) -> None:
        self._shared[number], self._numbers[id(value)] = _Shared(value, contents), number

    def _forget(self, number: int) -> None:
        del self._numbers[id(self._shared.pop(number).value)]

    def _contents(self, value: Any) -> bytes:
        parts = exact.take_apart(value)
        if parts is None:
            raise Unsendable("an array changed its type in place")
        return msgpack.encode(self._node(parts, 0))

    def _node(self, parts: tuple[Any, ...], depth: int) -> list[Any]:
        if depth > MAX_DEPTH:
            raise Unsendable("it is nested too deeply, or contains itself")
        if len(parts) > MAX_ELEMENTS // 8:
            raise Unsendable("it is far too large")
        return [self._tree(part, depth + 1) for part in parts]

    def _tree(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind in _ATOMS or (kind is int and value.bit_length() < 64):
            return value
        if kind is str:
            return value if value.isascii() else value.encode(errors="replace").decode()
        if id(value) not in self._numbers:
            parts = exact.take_apart(value) or ("object", *self.refer(value))
            node = self._node(parts, depth)
            if parts[0] not in exact.MUTABLE:
                return node
            number, contents = next(self._serials), msgpack.encode(node)
            self._share(number, value, contents)
            self._outgoing.append((number, contents))
        return ["shared", self._numbers[id(value)]]

    def _value(self, tree: Any) -> Any:
        if type(tree) is not list:
            if type(tree) not in _ATOMS and type(tree) not in (int, str):
                raise ValueError("not a value")
            return tree
        tag, *parts = map(self._value, tree)
        if tag == "shared":
            return self._shared[parts[0]].value
        return self.resolve(*parts) if tag == "object" else exact.build(tag, parts)
