"""The worker's side of a migrated suite: one operation on the student's objects at a time."""

from __future__ import annotations

import importlib
import io
import operator
import os
import sys
from collections.abc import Callable, Iterator
from types import GeneratorType, ModuleType
from typing import Any

import numpy as np
from msgspec import Struct, msgpack

from .mirror import Mirror
from .protocol import Fault

MAX_PRINTED = 1 << 17  # by one call; a suite may compare all of it


class Request(Struct, array_like=True):
    operation: str
    operands: bytes
    typed: str = ""  # what the suite put in sys.stdin
    files: dict[str, bytes] = {}  # those that the suite names in the call
    unused: list[int] = []  # objects that the suite no longer holds


class Response(Struct, array_like=True):
    value: bytes  # or, with a fault, the exception's class, arguments and attributes
    fault: Fault | None
    out: str
    err: str
    read: int  # how much of the typed text was used


class Capped(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(MAX_PRINTED - self.tell(), 0)])
        return len(text)

    def close(self) -> None:
        pass

    def text(self) -> str:
        return self.getvalue().encode(errors="replace").decode()


class Servant(Mirror):
    def __init__(self, root: str, describe: Callable[[BaseException], Fault]) -> None:
        super().__init__(side=1)
        self._root, self._describe = root, describe
        self._objects: dict[int, Any] = {}
        self._handles: dict[int, int] = {}

    def serve(self, data: bytes) -> bytes:
        request = msgpack.decode(data, type=Request)
        for name, contents in request.files.items():
            os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
            with open(name, "wb") as file:
                file.write(contents)
        before, fault = (sys.stdin, sys.stdout, sys.stderr), None
        typed, out, err = io.StringIO(request.typed), Capped(), Capped()
        sys.stdin, sys.stdout, sys.stderr = typed, out, err
        try:
            box = [self._operation(request.operation)(*self.unpack(request.operands))]
        except BaseException as error:
            fault, box = self._describe(error), [_portrait(error)]
        finally:
            sys.stdin, sys.stdout, sys.stderr = before
        for number in filter(self._objects.__contains__, request.unused):
            del self._handles[id(self._objects.pop(number))]
        read = len(request.typed) if typed.closed else typed.tell()
        return msgpack.encode(Response(self.pack(box), fault, out.text(), err.text(), read))

    def refer(self, value: Any) -> tuple[Any, ...]:
        number, kind = self._handles.setdefault(id(value), next(self._serials)), type(value)
        self._objects[number] = value
        if isinstance(value, type) and issubclass(value, BaseException):
            bases = (base for base in value.__bases__ if issubclass(base, BaseException))
            home = "" if self._is_own(value.__module__) else value.__module__
            return number, "exception", value.__name__, home, *bases
        standard = kind is GeneratorType or kind.__module__ in ("builtins", "itertools")
        if standard and isinstance(value, Iterator):
            return number, "iterator", kind.__name__
        return number, "object", kind.__name__, callable(value), kind.__eq__ is not object.__eq__

    def resolve(self, *description: Any) -> Any:
        return self._objects[description[0]]

    def _must_keep(self, value: Any) -> bool:
        """A view of an array that lives on."""
        if not isinstance(value, np.ndarray) or value.base is None:
            return False
        return sys.getrefcount(value.base) > 2  # beside the view and this call

    def _operation(self, name: str) -> Callable[..., Any]:
        if name == "exports":
            return self._exports
        return _OPERATIONS.get(name) or getattr(operator, f"__{name}__")

    def _exports(self, module: ModuleType) -> dict[str, str]:
        """What `import *` takes: "own", "borrowed" from a library, or the name of a library."""
        exports = {}
        for name in getattr(module, "__all__", [n for n in vars(module) if n.isidentifier()]):
            value = getattr(module, name)
            if isinstance(value, ModuleType) and not self._is_own(value.__name__):
                exports[name] = f"module {value.__name__}"
            elif hasattr(module, "__all__") or name[0] != "_":
                own = self._is_own(getattr(value, "__module__", module.__name__))
                exports[name] = "borrowed" if not own or isinstance(value, np.ufunc) else "own"
        return exports

    def _is_own(self, module: str) -> bool:
        return str(getattr(sys.modules.get(module), "__file__", "")).startswith(self._root)


def _portrait(error: BaseException) -> tuple[Any, ...]:
    """Its class, and those of its arguments and attributes that are plain data."""

    def simple(value: Any) -> bool:
        if type(value) in (list, tuple):
            return all(map(simple, value))
        return value is None or isinstance(value, (str, int, float, np.generic, np.ndarray))

    attributes = {name: value for name, value in vars(error).items() if simple(value)}
    return type(error), error.args if simple(error.args) else None, attributes


_INSPECTIONS = (getattr, setattr, delattr, isinstance, issubclass, dir, hash, len)
_CONVERSIONS = (str, repr, format, bool, int, float, round, iter, next, reversed)
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "import": importlib.import_module,
    "call": lambda target, args, keywords: target(*args, **dict(keywords)),
    "array": np.asarray,
    "enter": lambda target: target.__enter__(),
    "exit": lambda target: target.__exit__(None, None, None),
    # Every worker loads this module, and few need `copy`.
    "copy": lambda target: importlib.import_module("copy").copy(target),
    "deepcopy": lambda target: importlib.import_module("copy").deepcopy(target),
    **{function.__name__: function for function in (*_INSPECTIONS, *_CONVERSIONS)},
}
