"""Noticing that a check left something behind.

A new process costs more than most checks do: one for each function doubles the time of a grading.
So a worker goes on to the next check if this finds nothing changed. What it misses cannot cost
points, since a failure is repeated in a new process.
"""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

MAX_OBJECTS = 20_000
_LIBRARIES = ("builtins", "math", "numpy", "numpy.linalg", "numpy.random", "os", "random", "sys")
_CONSTANT = (type(None), int, float, complex, str, bytes, range, np.generic)


class Snapshot:
    """The state of the submission's modules and of the commonest libraries, after the import."""

    def __init__(self, modules: Iterable[ModuleType]) -> None:
        self._own = {module.__name__ for module in modules}
        self._namespaces: list[tuple[dict[str, Any], list[str], list[Any]]] = []
        self._containers: list[tuple[Any, Any]] = []
        self._arrays: list[tuple[np.ndarray, bytes]] = []
        self._seen: set[int] = set()
        self._opaque = False  # the submission holds something whose changes cannot be seen
        pending: list[Any] = [*modules, *filter(None, map(sys.modules.get, _LIBRARIES))]
        while pending and not self._opaque:
            item = pending.pop()
            if not isinstance(item, _CONSTANT) and id(item) not in self._seen:
                self._seen.add(id(item))
                self._opaque |= len(self._seen) > MAX_OBJECTS
                pending += self._watch(item)
        self._settings = _settings()

    def changed(self) -> bool:
        try:
            return (
                self._opaque
                # Libraries have thousands of names, and lists compare much faster than dicts.
                or any(list(now.values()) != values for now, _, values in self._namespaces)
                or any(now != then for now, then in self._containers)
                or any(now.tobytes() != then for now, then in self._arrays)
                or _settings() != self._settings
            )
        except Exception:  # a value was replaced by one that does not compare, such as an array
            return True

    def restore(self) -> None:
        """Undoes what was assigned in modules, for a worker that has no new process to turn to."""
        for now, names, values in self._namespaces:
            now.update(zip(names, values))
        for now, then in self._containers:
            if isinstance(now, dict):
                now.update(then)

    def _watch(self, item: Any) -> Iterable[Any]:
        """Keeps a copy of one object, and returns those that it holds."""
        if isinstance(item, ModuleType):
            names = vars(item)
            self._namespaces.append((names, list(names), list(names.values())))
            own = item.__name__ in self._own
            return [value for name, value in names.items() if own and not name.startswith("__")]
        if isinstance(item, dict):
            return self._kept(item).values()
        if isinstance(item, (list, set)):
            return self._kept(item)
        if isinstance(item, (tuple, frozenset)):
            return item
        if type(item) is np.ndarray and item.nbytes < 1 << 16:
            self._arrays.append((item, item.tobytes()))
            return []
        home = getattr(item, "__module__", None)
        if isinstance(item, FunctionType) and home in self._own:
            self._opaque |= bool(item.__closure__)
            return [item.__defaults__, item.__kwdefaults__, vars(item)]
        if isinstance(item, type) and home in self._own:
            return [value for name, value in self._kept(vars(item)).items() if name[:2] != "__"]
        is_library_code = callable(item) and home not in self._own
        self._opaque |= not (is_library_code or home == "__future__")
        return []

    def _kept(self, container: Any) -> Any:
        self._containers.append((container, container.copy()))
        return container


def _settings() -> tuple[object, ...]:
    threads = len(sys._current_frames())
    return np.geterr(), list(warnings.filters), dict(os.environ), sys.getrecursionlimit(), threads
