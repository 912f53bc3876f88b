"""The student's exceptions, made again here so that `assertRaises` and `except` work on them."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from ..sandbox.protocol import Fault

# Not `unittest`, whose exceptions can skip a test or end it as passed.
_LIBRARIES = ("builtins", "numpy", "pandas", "scipy", "json", "decimal", "statistics", "queue")


def class_for(name: str, home: str, *bases: type) -> type:
    if home.partition(".")[0] in _LIBRARIES:
        known = getattr(sys.modules.get(home), name, None)
        if isinstance(known, type) and issubclass(known, BaseException):
            return known
    if not bases or not all(issubclass(base, BaseException) for base in bases):
        raise ValueError("not an exception class")
    return type(name, bases, {})


def rebuilt(
    fault: Fault, kind: Any, args: tuple[Any, ...] | None, attributes: dict[str, Any]
) -> BaseException | None:
    """None for one that unittest would not count as a test's failure."""
    if not issubclass(kind, (Exception, SystemExit)):
        return None
    error = None
    with contextlib.suppress(Exception):
        error = kind(*[fault.message] if args is None else args)
    if error is None or not str(error).startswith(fault.message):  # it has a `__str__` of its own
        worded: Any = type(kind.__name__, (kind,), {"__str__": lambda _: fault.message})
        error = worded.__new__(worded, *args or ())
    public = {name: value for name, value in attributes.items() if not name.startswith("_")}
    vars(error).update(public, _student_fault=fault)
    return error


def fault_of(error: BaseException) -> Fault | None:
    return vars(error).get("_student_fault")
