"""An exception from the other process, made again so that `except` works on it here."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import numpy as np

from .protocol import Fault

# Not `unittest`, whose exceptions can skip a test or end it as passed.
_LIBRARIES = ("builtins", "numpy", "pandas", "scipy", "json", "decimal", "statistics", "queue")


class Raised(BaseException):
    """The code under test failed. Only an ordinary exception of its own is also an Exception."""

    fault: Fault

    @classmethod
    def of(cls, fault: Fault) -> Raised:
        error = cls(fault.message)
        error.fault = fault
        return error


def portrait(error: BaseException) -> list[Any]:
    """Its class, and those of its arguments and public attributes that are simple data."""

    def is_simple(value: Any) -> bool:
        if type(value) in (list, tuple):
            return all(map(is_simple, value))
        return value is None or isinstance(value, (str, int, float, np.generic, np.ndarray))

    attributes = {k: v for k, v in vars(error).items() if k[:1] != "_" and is_simple(v)}
    return [type(error), error.args if is_simple(error.args) else None, attributes]


def class_for(name: str, home: str, *bases: type) -> type:
    """A well-known library's own class, or else a new one with the same name and bases."""
    if home.partition(".")[0] in _LIBRARIES:
        known = getattr(sys.modules.get(home), name, None)
        if isinstance(known, type) and issubclass(known, BaseException):
            return known
    if not bases or not all(issubclass(base, BaseException) for base in bases):
        raise ValueError("not an exception class")
    return type(name, bases, {})


def rebuilt(fault: Fault, sent: list[Any], as_raised: bool) -> BaseException:
    """The exception in a portrait. With `as_raised`, its class is a subclass that is `Raised`."""
    kind, args, attributes = sent
    if not issubclass(type(kind), type) or not issubclass(kind, (Exception, SystemExit)):
        return Raised.of(fault)
    bases = (kind, Raised) if as_raised else (kind,)
    error = None
    with contextlib.suppress(Exception):
        made = type(kind.__name__, bases, {}) if as_raised else kind
        error = made(*[fault.message] if args is None else args)
    if error is None or not str(error).startswith(fault.message):  # it has a `__str__` of its own
        worded: Any = type(kind.__name__, bases, {"__str__": lambda _: fault.message})
        error = worded.__new__(worded, *args or ())
    public = {name: value for name, value in attributes.items() if not name.startswith("_")}
    vars(error).update(public, _remote_fault=fault)
    if isinstance(error, Raised):
        error.fault = fault
    return error


def fault_of(error: BaseException) -> Fault | None:
    """What went wrong in the other process, if this exception came from there."""
    return vars(error).get("_remote_fault")
