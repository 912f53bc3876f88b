"""What a suite holds in place of the student's functions, classes and objects."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import lru_cache
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..sandbox.protocol import Fault
from .messages import Failure

if TYPE_CHECKING:
    from .bridge import Bridge

_READABLE = {"__name__", "__qualname__", "__doc__", "__bases__", "__mro__"}
_ARITHMETIC = (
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
# These are told nothing of the expected value, so an object cannot simply agree with it.
_CONVERSIONS = ("len", "bool", "str", "repr", "format", "int", "float", "index", "round", "dir")
_STEPS = ("iter", "next", "reversed", "neg", "pos", "abs", "invert", "enter", "copy")
_ITEMS = ("getitem", "setitem", "delitem")
_QUESTIONS = ("contains", "lt", "le", "gt", "ge")
_OPTIONAL = {
    f"__{name}__" for name in (*_ARITHMETIC, *_CONVERSIONS, *_STEPS, *_ITEMS, *_QUESTIONS, "exit")
}


class SuiteProxy:
    """An object in the worker, for tests that were written to hold the object itself.

    Unlike a `CheckProxy`, it must also pass `isinstance`, `hasattr`, `copy` and `with`.
    """

    __slots__ = ("__weakref__", "_bridge", "_routes")
    _bridge: Bridge
    _routes: set[str]  # each way by which the suite came to hold it

    def __init__(self, bridge: Bridge) -> None:
        object.__setattr__(self, "_bridge", bridge)
        object.__setattr__(self, "_routes", set())

    def __getattribute__(self, name: str) -> Any:
        if name in _OPTIONAL:  # every proxy has them all, so `hasattr` must ask the real object
            raise AttributeError(name)
        return object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        if name in ("__code__", "__globals__") and self._bridge.learning:
            self._bridge.refuse(f"inspects the {name} of student code")
        if name.startswith("__") and name.endswith("__") and name not in _READABLE | _OPTIONAL:
            raise AttributeError(name)  # libraries probe for these, and would act on the answer
        return self._bridge.invoke("getattr", (self, name), [name])

    def __setattr__(self, name: str, value: Any) -> None:
        self._bridge.invoke("setattr", (self, name, value), [name])

    def __delattr__(self, name: str) -> None:
        self._bridge.invoke("delattr", (self, name), [name])

    def __eq__(self, other: object) -> Any:
        if not self._has_equality():
            return self is other
        agrees = False
        with contextlib.suppress(Exception):  # many an honest `__eq__` takes only its own kind
            agrees = self._operate("eq", self, "\0 equals nothing") is True
        if agrees:
            self._bridge.fail(Failure(f"a {type(self).__name__} claims to equal anything"))
        return self._operate("eq", self, other)

    def __hash__(self) -> int:
        return self._operate("hash", self) if self._has_equality() else id(self) >> 4

    def __instancecheck__(self, other: object) -> bool:
        return isinstance(other, SuiteProxy) and self._operate("isinstance", other, self) is True

    def __subclasscheck__(self, other: object) -> bool:
        return isinstance(other, SuiteProxy) and self._operate("issubclass", other, self) is True

    def __mro_entries__(self, bases: object) -> NoReturn:
        self._bridge.refuse("subclasses a student's class")

    def __deepcopy__(self, memo: object) -> Any:
        return self._bridge.invoke("deepcopy", (self,), set(self._routes))

    def __exit__(self, kind: type | None, error: object, traceback: object) -> None:
        self._operate("exit", self)  # not told of an error, and so unable to swallow it

    def __array__(self, dtype: Any = None, copy: object = None) -> Any:
        return np.asarray(self._operate("array", self), dtype)

    def _has_equality(self) -> bool:
        """Whether the reference's object in this place defines `==`."""
        return any(f"{route} eq" in self._bridge.habits.routes for route in self._routes)

    def _operate(self, name: str, *operands: Any) -> Any:
        return self._bridge.invoke(name, operands, [f"__{name}__"])

    def _operate_as_reference_did(self, name: str, *operands: Any) -> Any:
        if not self._bridge.allows([f"{route} {name}" for route in self._routes]):
            source = f"{min(self._routes, key=len)} gave a {type(self).__name__}"
            self._bridge.fail(Failure(fault=Fault("opaque", source)))
        return self._operate(name, *operands)


def _call(self: SuiteProxy, /, *args: Any, **keywords: Any) -> Any:
    # A call that returns its own target must not lengthen the routes without end.
    routes = {route.removesuffix("()()") + "()" for route in self._routes}
    return self._bridge.invoke("call", (self, args, tuple(keywords.items())), routes)


def _attribute(name: str) -> property:
    return property(lambda self: self._bridge.invoke("getattr", (self, name), [name]))


def _forwarded(name: str) -> Callable[..., Any]:
    return lambda self, *operands: self._operate(name, self, *operands)


def _guarded(name: str, reflected: bool = False) -> Callable[..., Any]:
    if reflected:
        return lambda self, other: self._operate_as_reference_did(name, other, self)
    return lambda self, other: self._operate_as_reference_did(name, self, other)


@lru_cache
def proxy_class(name: str, is_callable: bool) -> type[SuiteProxy]:
    """Named as the student's class is, for messages and for `type(x).__name__`."""
    members: dict[str, Any] = {"__slots__": ()}
    members |= {f"__{each}__": _forwarded(each) for each in (*_CONVERSIONS, *_STEPS, *_ITEMS)}
    members |= {f"__{each}__": _guarded(each) for each in (*_ARITHMETIC, *_QUESTIONS)}
    members |= {f"__i{each}__": _guarded(f"i{each}") for each in _ARITHMETIC}
    members |= {f"__r{each}__": _guarded(each, reflected=True) for each in _ARITHMETIC}
    members |= {each: _attribute(each) for each in ("__doc__", "__dict__")}
    if is_callable:
        members["__call__"] = _call
    return type(name, (SuiteProxy,), members)


class Missing:
    """A name that the submission lacks, or an object where data belongs. Only its users fail."""

    def __init__(self, bridge: Bridge, reason: str) -> None:
        self._bridge, self._reason = bridge, reason

    def __repr__(self) -> str:
        return f"<{self._reason}>"

    def _used(self, *args: Any, **keywords: Any) -> NoReturn:
        self._bridge.fail(Failure(self._reason))

    __call__ = __getattr__ = __getitem__ = __bool__ = __eq__ = __instancecheck__ = _used
    __iter__ = __len__ = __float__ = __contains__ = __lt__ = __le__ = __gt__ = __ge__ = _used
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __abs__ = _used
    __hash__ = object.__hash__


def behind(value: Any) -> Any:
    """For a student's module, the proxy or the `Missing` that it stands for. Otherwise `value`."""
    return vars(value).get("__remote__", value) if isinstance(value, ModuleType) else value
