"""The proxy for a student's module, which Python's import system needs to be a real module."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

ANY_OBJECT = "anything"  # the route of a value that no expected value awaits


class StudentModule(ModuleType):
    """A student's module, as the suite sees it. Only names such as `__file__` are kept here."""

    @property
    def __dict__(self) -> Any:  # type: ignore[override]
        return _Namespace(self)

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            # The reference's names, so that a submission cannot replace the suite's own.
            taken = sys._getframe(1).f_globals
            names = self.__importer__.bridge.habits.exports.get(self.__name__, {})
            public = [key for key in names if key[0] != "_"]
            return [key for key in public if names[key] == "own" or key not in taken]
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        return self.__importer__.fetch(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("__") or type(value) is StudentModule:
            super().__setattr__(name, value)
        else:
            setattr(self.__remote__, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.__remote__, name)

    def __dir__(self) -> list[str]:
        return list(_Namespace(self))


class _Namespace(Mapping[str, Any]):
    """`vars` of a student's module. A value crosses only when it is looked at."""

    def __init__(self, module: StudentModule) -> None:
        self._module = module

    def __getitem__(self, name: str) -> Any:
        try:
            return getattr(self._module, name)
        except AttributeError:
            raise KeyError(name) from None

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __iter__(self) -> Iterator[str]:
        yield from ("__name__", "__doc__", "__file__")
        yield from map(str, self._module.__importer__.names_in(self._module))

    def __repr__(self) -> str:
        return repr(list(self))

    def __len__(self) -> int:
        return len(list(iter(self)))


def behind(value: Any) -> Any:
    """For a student's module, the proxy or the `Missing` that it stands for. Otherwise `value`."""
    return getattr(value, "__remote__", value) if type(value) is StudentModule else value
