"""The import hook that gives a suite proxies for the student's modules."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ..sandbox.caller import Missing
from .bridge import Bridge, behind


class Importer:
    def __init__(self, bridge: Bridge) -> None:
        self.bridge, self.modules = bridge, bridge.order.plan.modules
        self.lenient = False  # what cannot be imported becomes a `Missing`

    def load_test_file(self, name: str) -> ModuleType:
        """First as Python would, so that a file's own `except ImportError` does its work."""
        doomed = dict(self.bridge.doomed)
        try:
            return importlib.import_module(name)
        except Exception:
            if self.bridge.learning:
                raise
        self.bridge.doomed, self.lenient = doomed, True
        try:
            return importlib.import_module(name)
        finally:
            self.lenient = False
            for module in self.modules:  # an import inside a test must still fail
                if isinstance(behind(sys.modules.get(module)), Missing):
                    del sys.modules[module]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        is_package = any(module.startswith(f"{name}.") for module in self.modules)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StudentModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        name, bridge = module.__name__, self.bridge
        try:
            if name in bridge.order.absent:
                raise ModuleNotFoundError(bridge.order.absent[name], name=name)
            remote = bridge.invoke("import", (name,), [f"import {name}"])
        except ImportError as error:
            if not self.lenient:
                raise
            remote = Missing(bridge, str(error))
        vars(module).update(__remote__=remote, __importer__=self)
        if bridge.learning:
            bridge.habits.exports[name] = dict(bridge.invoke("exports", (remote,), ()))

    def fetch(self, module: ModuleType, name: str) -> Any:
        remote, bridge = module.__remote__, self.bridge
        export = bridge.habits.exports.get(module.__name__, {}).get(name, "")
        if export.startswith("module "):  # the suite's `np` is never the student's
            return importlib.import_module(export.removeprefix("module "))
        if f"{module.__name__}.{name}" in self.modules and name not in self._names(remote):
            return importlib.import_module(f"{module.__name__}.{name}")
        if not self.lenient:
            return getattr(remote, name)
        if isinstance(remote, Missing):
            return remote
        try:
            return getattr(remote, name)
        except AttributeError:
            return Missing(bridge, f"{module.__name__} does not define {name}")

    def _names(self, remote: Any) -> list[str]:
        return [] if isinstance(remote, Missing) else dir(remote)


class StudentModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            # The reference's names, so that a submission cannot replace the suite's own.
            taken = sys._getframe(1).f_globals
            exports = self.__importer__.bridge.habits.exports.get(self.__name__, {})
            return [key for key, kind in exports.items() if kind == "own" or key not in taken]
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        return self.__importer__.fetch(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("__") or isinstance(value, StudentModule):
            super().__setattr__(name, value)
        else:
            setattr(self.__remote__, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.__remote__, name)

    def __dir__(self) -> list[str]:
        return dir(self.__remote__)
