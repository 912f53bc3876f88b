"""Importing the staff's reference under a package name of its own.

It is written as a student's files are: its modules may be notebooks, and may import each other by
their plain names.
"""

from __future__ import annotations

import ast
import builtins
import linecache
import os
import random
import sys
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..files import import_folder, list_tree
from ..upload.sources import is_notebook, module_files, python_of
from .needed import needed_statements


class ReferenceImporter:
    """The import hook for the modules of `folders`, which become those of the package `name`.

    Of a notebook it runs what the `wanted` definitions need, and works out a variable on request.
    """

    def __init__(self, name: str, folders: Sequence[Path], wanted: Collection[str]) -> None:
        self.name, self._wanted = name, wanted
        self.paths: dict[str, str] = {}  # by module
        for folder in reversed(folders):
            tree = list_tree(folder)
            self.paths |= {module: tree[file] for module, file in module_files(tree).items()}
        self._tops = {module.partition(".")[0] for module in self.paths}
        self._builtins = {**vars(builtins), "__import__": self._import}
        import_folder(name, folders[0])
        sys.meta_path[:] = [self, *(f for f in sys.meta_path if getattr(f, "name", None) != name)]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package != self.name:
            return None
        file = self.paths.get(module)
        is_package = any(other.startswith(f"{module}.") for other in self.paths)
        if not (file or is_package):
            return None
        is_package |= os.path.basename(file or "") == "__init__.py"
        return ModuleSpec(name, self, origin=file, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        path = module.__spec__.origin
        if path is None:
            return
        vars(module).update(__file__=path, __builtins__=self._builtins)
        source = python_of(path, Path(path).read_bytes())
        linecache.cache[path] = (len(source), None, source.splitlines(True), path)
        if not is_notebook(path):
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
            return
        statements, blank = ast.parse(source, path).body, dict(vars(module))

        def variable(name: str) -> Any:
            namespace = dict(blank)
            if not name.startswith("__"):
                _run_needed(statements, [name], path, namespace)
            if name not in namespace:
                raise AttributeError(f"{os.path.basename(path)} does not set {name}")
            return namespace[name]

        defined = {getattr(statement, "name", "") for statement in statements}
        _run_needed(statements, defined.intersection(self._wanted), path, vars(module))
        vars(module)["__getattr__"] = variable

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        top = name.partition(".")[0]
        if level or top not in self._tops:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.name}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.name}.{top}"]


def _run_needed(
    statements: list[ast.stmt], names: Collection[str], path: str, namespace: dict[str, Any]
) -> None:
    needed = needed_statements(statements, names)
    body = [statement for statement in statements if statement in needed]
    os.environ["MPLBACKEND"] = "agg"  # a plot must not wait for its window to be closed
    random.seed(0)  # as in a worker
    np.random.seed(0)
    exec(compile(ast.Module(body, []), path, "exec", dont_inherit=True), namespace)
