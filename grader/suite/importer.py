"""The import hook that gives a suite the student's modules, and lets it inspect what they hold."""

from __future__ import annotations

import contextlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from ..sandbox.caller import Missing
from ..sandbox.modules import ANY_OBJECT, StudentModule, behind
from ..sandbox.proxy import Proxy
from .bridge import Bridge


class Importer:
    """Stands first on sys.meta_path, and answers for every module that the reference has."""

    def __init__(self, bridge: Bridge) -> None:
        self.bridge, self.modules = bridge, bridge.order.plan.modules
        self.lenient = False  # what cannot be imported becomes a `Missing`
        sys.meta_path.insert(0, self)
        by_path = importlib.util.spec_from_file_location

        def spec_from_file_location(name: str, location: Any = None, **options: Any) -> Any:
            module = location and bridge.module_at(os.fspath(location))
            return self.find_spec(module) if module else by_path(name, location, **options)

        importlib.util.spec_from_file_location = spec_from_file_location
        for name in ("getsourcelines", "getfile", "signature", "getfullargspec"):
            setattr(inspect, name, self._inspecting(name, getattr(inspect, name)))
        for name in bridge.words & {"shares_memory", "may_share_memory"}:
            setattr(np, name, partial(self._shares_memory, getattr(np, name)))

    def load(self, import_test_file: Callable[[], ModuleType]) -> ModuleType:
        """First as Python would, so that a file's own `except ImportError` does its work."""
        doomed, self.lenient = dict(self.bridge.doomed), False
        try:
            return import_test_file()
        except Exception:
            if self.bridge.learning:
                raise
            self.bridge.doomed, self.lenient = doomed, True
            return import_test_file()
        finally:
            self.lenient = False
            for module in self.modules:  # an import inside a test must still fail
                if type(behind(sys.modules.get(module))) is Missing:
                    del sys.modules[module]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        folders = ["", *self.bridge.order.plan.folders]
        stems = (os.path.join(folder, *name.split(".")) for folder in folders)
        stem = next((stem for stem in stems if stem.replace("/", ".") in self.modules), None)
        if stem is None:
            return None
        place = f"{self.bridge.lender.folder}/{stem}"
        spec = ModuleSpec(name, self, origin=f"{place}.py", loader_state=stem)  # type: ignore[arg-type]
        if f"{stem}.py" not in self.bridge.order.plan.files:
            spec.origin, spec.submodule_search_locations = f"{place}/__init__.py", [place]
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StudentModule(spec.loader_state.replace("/", "."))

    def exec_module(self, module: ModuleType) -> None:
        name, bridge = module.__name__, self.bridge
        module.__importer__ = self  # type: ignore[attr-defined]
        try:
            if name in bridge.order.absent:
                raise ModuleNotFoundError(bridge.order.absent[name], name=name)
            remote = bridge.invoke("import", (name,), [f"import {name}"])
        except ImportError as error:
            if not self.lenient:
                raise
            remote = Missing(bridge, str(error))
        module.__remote__ = remote  # type: ignore[attr-defined]
        if bridge.learning:
            bridge.habits.exports[name] = self.names_in(module)
        if bridge.order.plan.reads_sys_modules:
            self._import_same_libraries()

    def _import_same_libraries(self) -> None:
        """For a suite that bans a library by looking in sys.modules."""
        imports = self.bridge.order.settings.imports
        libraries = {name.partition(".")[0] for name in imports.available + imports.forbidden}
        for name in map(str, self.bridge.invoke("loaded", (), ())):
            parts = name.split(".")
            if parts[0] in libraries and self.bridge.words.issuperset(parts) and "._" not in name:
                with contextlib.suppress(Exception):
                    importlib.import_module(name)

    def names_in(self, module: ModuleType) -> dict[str, str]:
        """For each name: "own", "borrowed" from a library, or "module" and that library's name."""
        remote = module.__remote__
        return {} if type(remote) is Missing else dict(self.bridge.invoke("names", (remote,), ()))

    def fetch(self, module: ModuleType, name: str) -> Any:
        remote, bridge = module.__remote__, self.bridge
        known = bridge.habits.exports.get(module.__name__, {}).get(name)
        if known and known.startswith("module "):  # the suite's `np` is never the student's
            return importlib.import_module(known.removeprefix("module "))
        if f"{module.__name__}.{name}" in self.modules and name not in self.names_in(module):
            return importlib.import_module(f"{module.__name__}.{name}")
        if type(remote) is Missing and self.lenient:
            return remote
        try:
            if known or type(remote) is Missing:
                return getattr(remote, name)
            # The reference has nothing by that name, so no expected value awaits it.
            kind = str(self.names_in(module).get(name))
            if kind.startswith("module "):
                return ModuleType(kind.removeprefix("module "))
            return bridge.invoke("getattr", (remote, name), [ANY_OBJECT])
        except AttributeError:
            if not self.lenient:
                raise
            return Missing(bridge, f"{module.__name__} does not define {name}")

    def _shares_memory(self, ask: Callable[..., bool], *arrays: Any) -> bool:
        """A view that student code returned is a copy here, and still a view in the worker."""
        return ask(*arrays) or self.bridge.invoke("shares_memory", arrays[:2], ()) is True

    def _inspecting(self, name: str, original: Callable[..., Any]) -> Callable[..., Any]:
        """Answers a function of `inspect` for student code, with plain data from the worker."""

        def inspecting(target: Any, *args: Any, **keywords: Any) -> Any:
            if not issubclass(type(target), (Proxy, Missing)):
                return original(target, *args, **keywords)
            if name == "getfile":
                return sys.modules[target.__module__].__file__
            if name == "getsourcelines":
                self.bridge.guard.has_read_code = True
                return self.bridge.invoke("source", (target,), ())
            parameters, returns = self.bridge.invoke("parameters", (target,), [ANY_OBJECT])
            parameters = [inspect.Parameter(n, kind, **more) for n, kind, more in parameters]

            def likeness() -> None: ...

            likeness.__signature__ = inspect.Signature(parameters, **returns)  # type: ignore[attr-defined]
            return original(likeness)

        return inspecting
