"""Carrying a suite's patches of libraries, `input` and `print` over to the worker.

Without this, "must not call np.linalg.inv" would always pass.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from .loader import Loader

Place = tuple[str, str]  # a module or "module:Class", and a name in it
_originals: dict[Place, Any] = {}


class PatchFinder:
    """Finds them by what they are, a mock or the suite's own code, however they were put there."""

    def __init__(self, words: set[str], is_suite_file: Callable[[str], bool]) -> None:
        """Only a name that the suite spells out, one of `words`, can have been replaced by it."""
        self._words, self._is_suite_file = words | {"builtins"}, is_suite_file
        self._places: list[Place] = []
        self._module_count = 0

    def active(self, places: Iterable[Place] | None) -> dict[Place, Any]:
        """The patches that are now in force at these places, or else anywhere."""
        if places is None:
            if self._module_count != len(sys.modules):
                self._module_count, self._places = len(sys.modules), list(self._named_places())
            places = self._places
        values = {place: _namespace(place[0]).get(place[1]) for place in places}
        return {place: value for place, value in values.items() if self._is_patch(place, value)}

    def _named_places(self) -> Iterator[Place]:
        for home, module in list(sys.modules.items()):
            if type(module) is not ModuleType or not self._words.issuperset(home.split(".")):
                continue
            if home in ("__main__", "unittest", "subprocess") or self._is_suite_module(home):
                continue
            for name in self._words.intersection(vars(module)) - {"stdin", "stdout", "stderr"}:
                yield home, name
                if issubclass(type(vars(module)[name]), type):
                    members = self._words.intersection(vars(vars(module)[name]))
                    yield from ((f"{home}:{name}", member) for member in members)

    def _is_patch(self, place: Place, value: Any) -> bool:
        if place == ("sys", "argv"):
            return True
        if type(value) is FunctionType:
            return "mock" in vars(value) or self._is_suite_file(value.__code__.co_filename)
        kind = value if type(value) is type else type(value)
        is_mock = kind.__module__ == "unittest.mock" and kind is not value
        return (is_mock and hasattr(kind, "assert_called")) or self._is_suite_module(
            kind.__module__
        )

    def _is_suite_module(self, name: str) -> bool:
        module = sys.modules.get(name)
        return type(module) is ModuleType and self._is_suite_file(
            vars(module).get("__file__") or ""
        )


def _namespace(owner: str) -> Any:
    home, _, name = owner.partition(":")
    found = sys.modules.get(home)
    return getattr(getattr(found, name, None) if name else found, "__dict__", {})


def apply_patches(patches: Iterable[tuple[Place, Any]]) -> None:
    """In the worker: makes these the only patches. Built-in names change for student code alone."""
    while _originals:
        _replace(*_originals.popitem())
    for place, value in patches:
        _originals[place] = _replace(place, value)


def _replace(place: Place, value: Any) -> Any:
    home, _, inner = place[0].partition(":")
    name = place[1]
    if place[0] == "builtins":
        names = next(hook for hook in sys.meta_path if isinstance(hook, Loader)).builtins
        previous, names[name] = names[name], value
        return previous
    if home not in sys.modules:  # student code does not use that library
        return None
    owner = getattr(sys.modules[home], inner) if inner else sys.modules[home]
    previous = vars(owner).get(name)
    setattr(owner, name, value)
    return previous
