"""Objects that stay in their own process, and the proxies that the other process holds for them.

The staff's code holds proxies for the student's objects (see `caller`), and the student's code
for the staff's (see `serving`). Both are of the one class here, over the one table of operations.
"""

from __future__ import annotations

import contextlib
import importlib
import operator
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np
from msgspec import Struct, msgpack

from . import tensors
from .calling import applied
from .exceptions import class_for
from .mirror import OBJECT, Mirror, Parcel
from .protocol import Fault

ARITHMETIC = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
)
# These tell an object what it is held against, so it could simply agree.
OPERATORS = (*ARITHMETIC, *(f"i{name}" for name in ARITHMETIC), "contains", "lt", "le", "gt", "ge")
_ITEMS = ("getitem", "setitem", "delitem")
_UNARY = ("neg", "pos", "abs", "invert", "index")
_CONVERSIONS = (len, bool, int, float, complex, round, iter, next, reversed)
_DESCRIPTIONS = (str, repr, format, dir)


def _called(target: Any, /, *args: Any, **keywords: Any) -> Any:
    return applied(target, [*args, *keywords.values()], list(keywords))


OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": _called,
    "array": np.asarray,
    "backward": tensors.gradients,
    "enter": lambda target: target.__enter__(),
    # It is not told of an error, and so cannot swallow one.
    "exit": lambda target: target.__exit__(None, None, None),
    # Every worker loads this module, and few need `copy`.
    "copy": lambda target: importlib.import_module("copy").copy(target),
    "deepcopy": lambda target: importlib.import_module("copy").deepcopy(target),
    **{f.__name__: f for f in (getattr, setattr, delattr, isinstance, issubclass)},
    **{f.__name__: f for f in (*_CONVERSIONS, *_DESCRIPTIONS)},
    **{name: getattr(operator, f"__{name}__") for name in ("eq", *OPERATORS, *_ITEMS, *_UNARY)},
}
# A proxy has these special methods only if its object does, since libraries ask before they use.
_TRAITS = ("call", "array", "enter", "exit", *_ITEMS, *_UNARY, *(f.__name__ for f in _CONVERSIONS))
_ALWAYS = ("copy", *OPERATORS, *(f.__name__ for f in _DESCRIPTIONS))
_UNCERTAIN = {f"__{name}__" for name in _ALWAYS} | {f"__r{name}__" for name in ARITHMETIC}
_READABLE = {"__name__", "__qualname__", "__doc__", "__dict__", "__bases__", "__mro__", "__code__"}
_READABLE |= {"__func__", "__globals__", *_UNCERTAIN, *(f"__{name}__" for name in _TRAITS)}


class Request(Struct, array_like=True):
    """One operation, in either direction. The fields after `keywords` are the staff's alone."""

    operation: str
    operands: Parcel
    keywords: list[str] = []  # the names by which the last operands are passed
    generators: dict[str, bytes] = {}  # the states of global generators that have moved
    opens: bool = False  # a new conversation, which shares nothing with the last
    keeps_subclasses: bool = False  # a subclass of dict, say, stays an object and is not copied
    unused: list[int] = []  # objects whose proxies are gone
    typed: str | None = None  # what sys.stdin holds; then all that is printed comes back
    errstate: dict[str, Any] | None = None  # NumPy's; then the warnings come back


class Response(Struct, array_like=True):
    """What came of a request."""

    result: Parcel | None  # one value; with a fault, the exception's portrait
    fault: Fault | None = None
    generators: dict[str, bytes] = {}
    out: str = ""
    err: str = ""
    read: int = 0  # how much of the typed text was used
    warned: list[tuple[str, str]] = []  # the name of a built-in category, and the message
    is_stored: bool = False  # an attribute that stays the same until the staff's code next runs


class Proxy:
    """Stands for an object in the other process, and passes on whatever is done to it."""

    __slots__ = ("__weakref__", "_hash", "_peer", "_routes")
    _peer: Peer
    _routes: set[str]  # each way by which the staff's code came to hold it
    _hash: int | None  # set if the object has an equality and a hash of its own
    _has_equality: bool

    def __init__(self, peer: Peer, own_hash: int | None = None) -> None:
        object.__setattr__(self, "_peer", peer)
        object.__setattr__(self, "_routes", set())
        object.__setattr__(self, "_hash", own_hash)

    def __getattribute__(self, name: str) -> Any:
        if name in _UNCERTAIN:  # every proxy has these, so `hasattr` must ask the real object
            raise AttributeError(name)
        return object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name.endswith("__") and name not in _READABLE:
            raise AttributeError(name)  # libraries probe for these, and would act on the answer
        return self._peer.operate(self, "getattr", (self, name))

    def __setattr__(self, name: str, value: Any) -> None:
        self._peer.operate(self, "setattr", (self, name, value))

    def __delattr__(self, name: str) -> None:
        self._peer.operate(self, "delattr", (self, name))

    def __eq__(self, other: object) -> Any:
        return self._peer.are_equal(self, other)

    def __hash__(self) -> int:
        return id(self) >> 4 if self._hash is None else self._hash

    def __instancecheck__(self, other: object) -> bool:
        return self._asks_about("isinstance", other)

    def __subclasscheck__(self, other: object) -> bool:
        return self._asks_about("issubclass", other)

    def __mro_entries__(self, bases: object) -> NoReturn:
        self._peer.refuse("subclasses a student's class")

    def __deepcopy__(self, memo: object) -> Any:
        return self._peer.operate(self, "deepcopy", (self,))

    def _asks_about(self, question: str, other: object) -> bool:
        return (
            isinstance(other, Proxy) and self._peer.operate(self, question, (other, self)) is True
        )


class Peer(Mirror):
    """One end of a conversation: it lends its own objects, and holds proxies for the other's."""

    def __init__(self, leads: bool) -> None:
        super().__init__(leads)
        self.lent: dict[int, Any] = {}
        self.descriptions: dict[int, tuple[Any, ...]] = {}  # by id, of what is lent or borrowed
        self.borrowed = weakref.WeakValueDictionary[int, Any]()
        self.dropped: list[int] = []  # the numbers of proxies that are gone
        self.is_unpacking = False
        self._answered: Sequence[Any] | None = None  # the operands whose result is being unpacked
        self._classes: list[type] = []  # of exceptions, which must stay the same classes

    def operate(
        self, proxy: Proxy, operation: str, operands: Sequence[Any], keywords: Sequence[str] = ()
    ) -> Any:
        """Has the other side perform an operation that was applied to this proxy."""
        raise NotImplementedError

    def backward(self, result: Any, upstream: Any, inputs: Sequence[Any]) -> Sequence[Any]:
        """Has the other side run the backward pass from one of its tensors."""
        raise NotImplementedError

    def unpack_result(self, parcel: Parcel, operands: Sequence[Any], lasting: bool = False) -> Any:
        self._answered = operands
        try:
            return self.unpack(parcel, lasting)
        finally:
            self._answered = None

    def arrived(self, number: int, value: Any) -> Any:
        if not tensors.is_result(value):
            return value
        if self._answered is None:  # an operand, at which the backward pass will stop
            return value.detach().requires_grad_()
        inputs: list[Any] = []
        for given, is_own in self.shared_in(self._answered):
            if tensors.is_tracked(given):
                # From an earlier result, the pass goes on over there, to that result's inputs.
                inputs += [given] if is_own else tensors.inputs_of(given)
        return tensors.tied(
            value, list({id(each): each for each in inputs}.values()), self.backward
        )

    def are_equal(self, proxy: Proxy, other: object) -> Any:
        if self.is_unpacking or not proxy._has_equality:
            return proxy is other
        return self.operate(proxy, "eq", (proxy, other))

    def class_of(self, proxy: Proxy) -> type:
        """What `isinstance` is to believe of a proxy."""
        return type(proxy)

    def refuse(self, what: str) -> NoReturn:
        raise TypeError(f"This {what}, which cannot be done to code in another process.")

    def describe(self, value: Any) -> tuple[Any, ...]:
        """What the other side needs in order to make a proxy for an object of this side."""
        if issubclass(type(value), type) and issubclass(value, BaseException):
            bases = [base for base in value.__bases__ if issubclass(base, BaseException)]
            return "exception", value.__name__, str(value.__module__), *bases
        kind: Any = type(value)
        has_equality, own_hash = kind.__eq__ is not object.__eq__, None
        if has_equality:
            with contextlib.suppress(Exception):
                own_hash = hash(value)
        return "object", kind.__name__, _traits(kind), has_equality, own_hash

    def resolve(self, number: int, sort: str, *details: Any) -> Any:
        """What stands here for the object that the other side described."""
        if sort == "yours" or number in self.lent:
            return self.lent[number]
        found = self.borrowed.get(number)
        if found is None:
            found = self.borrowed[number] = self.made_for(number, sort, *details)
            self.borrow(number, found)
        return found

    def made_for(self, number: int, sort: str, name: str, *details: Any) -> Any:
        self._spend(20_000)  # a class may have to be made
        name = name[:60] if name.isidentifier() else "object"
        if sort == "exception":
            self._classes.append(class_for(name, *details))
            return self._classes[-1]
        traits, has_equality, own_hash = details
        own_hash = None if own_hash is None else operator.index(own_hash)
        return proxy_class(name, traits, has_equality is True)(self, own_hash)

    def borrow(self, number: int, stand: Any) -> None:
        """Notes that `stand` goes back as the other side's object of this number."""
        self.descriptions[id(stand)] = number, "yours"
        if not isinstance(stand, type):  # a class is kept for good
            weakref.finalize(stand, _let_go, self.descriptions, self.dropped, id(stand), number)

    def referred(self, value: Any) -> msgpack.Ext:
        if id(value) not in self.descriptions:
            number = next(self.serials)
            self.descriptions[id(value)] = number, *self.describe(value)
            self.lent[number] = value
        trees = [self.tree(part, 0) for part in self.descriptions[id(value)]]
        return msgpack.Ext(OBJECT, msgpack.encode(trees))

    def built(self, code: int, data: memoryview) -> Any:
        return self.resolve(*self._read(data)) if code == OBJECT else super().built(code, data)

    def unpack(self, parcel: Parcel, lasting: bool = False) -> list[Any]:
        self.is_unpacking = True  # the other side cannot be asked anything until this is done
        try:
            return super().unpack(parcel, lasting)
        finally:
            self.is_unpacking = False


def _let_go(descriptions: dict[int, Any], dropped: list[int], identity: int, number: int) -> None:
    descriptions.pop(identity, None)
    dropped.append(number)


@lru_cache(maxsize=512)
def _traits(kind: type) -> str:
    members = {
        name for base in kind.__mro__ for name, item in vars(base).items() if item is not None
    }
    return " ".join(name for name in _TRAITS if f"__{name}__" in members)


@lru_cache(maxsize=512)
def proxy_class(name: str, traits: str, has_equality: bool = False) -> type[Proxy]:
    """Named as the object's own class is, for messages and for `type(x).__name__`."""
    members: dict[str, Any] = {"__slots__": (), "_has_equality": has_equality}
    members |= {f"__{each}__": _forwarded(each) for each in _ALWAYS}
    members |= {f"__r{each}__": _reflected(each) for each in ARITHMETIC}
    members |= {each: _attribute(each) for each in ("__doc__", "__dict__", "__module__")}
    for each in set(_TRAITS).intersection(traits.split()):
        members[f"__{each}__"] = _SPECIAL.get(each) or _forwarded(each)
    members["__class__"] = property(lambda self: self._peer.class_of(self))
    return type(name, (Proxy,), members)


def _forwarded(operation: str) -> Callable[..., Any]:
    return lambda self, *operands: self._peer.operate(self, operation, (self, *operands))


def _reflected(operation: str) -> Callable[..., Any]:
    return lambda self, other: self._peer.operate(self, operation, (other, self))


def _attribute(name: str) -> property:
    return property(lambda self: self._peer.operate(self, "getattr", (self, name)))


def _call(self: Proxy, /, *args: Any, **keywords: Any) -> Any:
    return self._peer.operate(self, "call", (self, *args, *keywords.values()), list(keywords))


def _array(self: Proxy, dtype: Any = None, copy: object = None) -> Any:
    return np.asarray(self._peer.operate(self, "array", (self,)), dtype)


def _exit(self: Proxy, *error: object) -> None:
    self._peer.operate(self, "exit", (self,))


_SPECIAL: dict[str, Callable[..., Any]] = {"call": _call, "array": _array, "exit": _exit}
