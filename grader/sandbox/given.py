"""The modules that are handed out, of which a suite and its worker each import their own copy.

Without this, the suite's `Move.LEFT` would not be the student's, and its `Grid` not a `Grid`.
"""

from __future__ import annotations

import sys
from collections.abc import Collection
from enum import Enum, EnumMeta
from typing import Any

from .access import is_library_class

Name = tuple[str, str]  # a module, and a dotted name in it


class GivenNames:
    """The constants and classes of those given modules that the suite has imported so far."""

    def __init__(self, files: Collection[str]) -> None:
        stems = (file.removesuffix(".py") for file in files if file.endswith(".py"))
        self._unread = sorted(stem.replace("/", ".").removesuffix(".__init__") for stem in stems)
        self.constants: dict[int, Name] = {}  # by id

    def newly_imported(self) -> tuple[tuple[Any, ...], tuple[Name, ...]]:
        """The constants themselves, and the names of the classes. Neither is lent to the worker."""
        constants: list[Any] = []
        classes: list[Name] = []
        for module in [module for module in self._unread if module in sys.modules]:
            self._unread.remove(module)
            named = dict(vars(sys.modules[module]))
            for name, value in list(named.items()):
                if type(value) is EnumMeta:
                    members: dict[str, Any] = dict(value.__members__)
                    named |= {f"{name}.{key}": member for key, member in members.items()}
                elif issubclass(type(value), type) and _is_staff_design(value):
                    classes.append((module, name))
            for name, value in named.items():
                if _is_constant(value):
                    self.constants.setdefault(id(value), (module, name))
                    constants.append(value)
        return tuple(constants), tuple(classes)


def _is_staff_design(kind: type) -> bool:
    """A library would look for its private attributes in whatever passes for its own class."""
    bases = [base for base in kind.__mro__[:-1] if base.__module__ not in ("abc", "typing")]
    return not any(map(is_library_class, bases))


def _is_constant(value: Any) -> bool:
    """Whether nothing but its identity tells it from the other side's copy."""
    kind: Any = type(value)
    if issubclass(kind, type):
        return issubclass(value, Exception) and not is_library_class(value)
    if kind.__eq__ is not object.__eq__ or callable(value):
        return False
    if issubclass(kind, Enum):
        return True
    return _is_staff_design(kind) and all(name.startswith("__") for name in dir(value))
