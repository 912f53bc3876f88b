"""Importing a submission statement by statement, so that damage costs only itself."""

from __future__ import annotations
import __future__

import ast
import builtins
import contextlib
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import PurePath
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from . import salvage
from .faults import Disallowed, Stop, describe
from .libraries import INERT_PACKAGES, Forbidden, Inert, restore_numpy_names
from .protocol import Fault, Frame, Load, Reached

MAX_PROBLEMS = 20
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_INNER_IMPORT = re.compile(r"^[ \t]+(?:import|from) +([\w.]+)|\b(scipy\.\w+)", re.MULTILINE)
_Step = tuple[ast.stmt, CodeType] | salvage.Damage


class Loader:
    """The import hook for the files under `root`, and the modules it has made of them."""

    def __init__(self, order: Load, root: str, announce: Callable[[Reached], None]) -> None:
        self.order, self.root, self._announce = order, root, announce
        self.problems: list[Fault] = []
        self.modules: dict[str, ModuleType] = {}  # by file, or by name where there is no file
        self._names: set[str] = set()
        self._unbound: dict[str, Fault] = {}  # names that a failed statement should have set
        self._compiled: dict[str, list[_Step]] = {}
        self._homes = {name: self._path(file) for name, file in order.modules.items()}
        around = (folder for file in order.modules.values() for folder in PurePath(file).parents)
        self._folders = [str(PurePath(root, folder)) for folder in dict.fromkeys(around)]
        self.builtins = {**vars(builtins), "__import__": self._import}
        restore_numpy_names()
        sys.meta_path.insert(0, self)

    def load(self) -> None:
        """Imports the graded modules, afresh if they were imported before."""
        for name in self._names:
            sys.modules.pop(name, None)
        self.modules.clear()
        self.problems.clear()
        for name in dict.fromkeys(graded.module for graded in self.order.functions.values()):
            if name:
                importlib.import_module(name)

    def source(self, file: str) -> str:
        if file in self.order.files:
            return self.order.files[file].decode(errors="replace")
        with open(self._path(file), encoding="utf-8", errors="replace") as written_since:
            return written_since.read()

    def replace(self, file: str, text: str) -> None:
        """Gives a file another text, for whenever it is next imported or run as a script."""
        self.order.files[file] = text.encode()
        self._compiled.pop(self._path(file), None)

    def describe(self, error: BaseException) -> Fault:
        fault = describe(error, self.root)
        cause = self._unbound.get(error.name or "") if isinstance(error, NameError) else None
        if cause is None:
            return fault
        return Fault(
            cause.kind, cause.message, fault.frames + cause.frames, cause.types, cause.short_of
        )

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if self._stand_in(name):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if name in self._homes or name in self.order.absent:
            spec = ModuleSpec(name, self, origin=self._homes.get(name))  # type: ignore[arg-type]
        else:
            folders = self._folders + sys.path if path is None else path
            found = PathFinder.find_spec(name, [f for f in folders if self._is_own(f)])
            if found is None or (found.origin is None and self._is_library(name)):
                return None
            spec = found
            if (spec.origin or "").endswith(".py"):
                spec.loader = self  # type: ignore[assignment]
        self._names.add(name)
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        stand_in = self._stand_in(spec.name)
        return stand_in(spec.name) if stand_in else None

    def exec_module(self, module: ModuleType) -> None:
        if isinstance(module, Inert) or module.__spec__ is None:
            return
        name, path = module.__name__, module.__spec__.origin
        # One file is one module, under whatever names it is imported.
        first = sys.modules[name] = self.modules.setdefault(path or name, module)
        if first is not module:
            return
        vars(module).update(__file__=path, __builtins__=self.builtins)
        if path:
            self._run_file(path, vars(module))
        for function, graded in self.order.functions.items():
            home = graded.module
            if self._homes.get(home, home) == (path or name) and function not in vars(module):
                missing = self._unbound.get(function) or self._missing(function, module)
                setattr(module, function, _raising(missing))

    def _missing(self, function: str, module: ModuleType) -> Fault:
        if not module.__file__:
            return Fault("unwritten", self.order.absent[module.__name__])
        import difflib

        fault = Fault("unwritten", f"{self._file(module.__file__)} does not define {function}")
        others = {name.lower(): name for name in vars(module) if name not in self.order.functions}
        for near in difflib.get_close_matches(function.lower(), others, 1, 0.85):
            fault.message += f". Is {others[near]} a misspelling of it?"
            self._note(fault, [])
        return fault

    def _run_file(self, path: str, namespace: dict[str, Any]) -> None:
        file = self._file(path)
        if path not in self._compiled:
            text = self.source(file)
            self._compiled[path] = list(_compile(text, path))
            self._import_ahead(text, file)
        defined: dict[str, Any] = {}
        for step in self._compiled[path]:
            if isinstance(step, salvage.Damage):
                fault = Fault("syntax", step.message, [Frame(file, step.line)])
                self._note(fault, [step.name] if step.name else [])
                # In a notebook, as in Jupyter, a broken cell leaves an earlier definition standing.
                if step.name and not (step.name in namespace and ".ipynb" in file.lower()):
                    namespace[step.name] = _raising(fault)
                continue
            statement, code = step
            skipped = (file, statement.lineno) in self.order.skipped
            if skipped or (self.order.definitions_only and _may_work(statement)):
                continue
            if not isinstance(statement, ast.FunctionDef) or statement.decorator_list:
                self._announce(Reached(file, statement.lineno, _has_import(statement)))
            try:
                exec(code, namespace)
            except BaseException as error:
                self._note(self.describe(error), names_bound(statement))
            if isinstance(statement, _DEFINITIONS) and statement.name in self.order.functions:
                defined[statement.name] = namespace.get(statement.name)
        # A scratch line such as `loss = loss(w)` must not replace the function by its value.
        for name, function in defined.items():
            if function and not callable(namespace.get(name, function)):
                namespace[name] = function

    def _import_ahead(self, source: str, file: str) -> None:
        """Libraries imported inside a function would otherwise be loaded again by every check."""
        for name in {"".join(groups) for groups in _INNER_IMPORT.findall(source)}:
            if name.partition(".")[0] in self.order.available and name not in sys.modules:
                self._announce(Reached(file, 0, True))
                with contextlib.suppress(Exception):  # the function will meet the error itself
                    importlib.import_module(name)

    def _note(self, fault: Fault, names: list[str]) -> None:
        self._unbound.update(dict.fromkeys(names, fault))
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(fault)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        package = (globals or {}).get("__package__") or ""
        if level > (package.count(".") + 1 if package else 0):  # relative to the upload's folder
            level = 0
            if not name:
                return SimpleNamespace(**{item: self._import(item) for item in fromlist})
        top = name.partition(".")[0]
        if top == "grader" and not level:  # a notebook that calls the self-check
            return Inert(name)
        if not (level or self._is_library(top) or top in self._names or self.find_spec(top)):
            packages = ", ".join(self.order.available)
            reason = (
                f"{top} is neither among your files nor one of the packages that the grader has "
                f"({packages} and the standard library)"
            )
            raise Disallowed(Fault("policy", reason))
        return __import__(name, globals, locals, fromlist, level)

    def _is_library(self, name: str) -> bool:
        return name in sys.stdlib_module_names or name in self.order.available

    def _stand_in(self, name: str) -> type[Inert] | None:
        if any(f"{name}.".startswith(f"{package}.") for package in self.order.forbidden):
            return Forbidden
        return Inert if name.partition(".")[0] in INERT_PACKAGES else None

    def _is_own(self, folder: object) -> bool:
        return isinstance(folder, str) and (os.path.abspath(folder) + os.sep).startswith(
            self.root + os.sep
        )

    def _path(self, file: str) -> str:
        return os.path.join(self.root, *file.split("/"))

    def _file(self, path: str) -> str:
        return os.path.relpath(path, self.root).replace(os.sep, "/")


def _compile(source: str, path: str) -> Iterator[_Step]:
    # Annotations are never evaluated, so a wrong one cannot lose a function.
    flags = __future__.annotations.compiler_flag
    for parsed in salvage.parse(source):
        if isinstance(parsed, salvage.Damage):
            yield parsed
            continue
        for statement in one_name_each(parsed):
            try:
                yield statement, compile(ast.Module([statement], []), path, "exec", flags, True)
            except (SyntaxError, RecursionError) as error:
                line = getattr(error, "lineno", statement.lineno)
                name = getattr(statement, "name", None)
                yield salvage.Damage(line, getattr(error, "msg", str(error)), name)


def one_name_each(statement: ast.stmt) -> list[ast.stmt]:
    """`import a, b` still gives `a` when `b` is missing."""
    if not isinstance(statement, _IMPORTS):
        return [statement]
    fields = dict(ast.iter_fields(statement))
    singles = [type(statement)(**{**fields, "names": [alias]}) for alias in statement.names]
    return [ast.copy_location(single, statement) for single in singles]


def _has_import(statement: ast.stmt) -> bool:
    guarded = statement.body if isinstance(statement, ast.Try) else [statement]
    return all(isinstance(part, _IMPORTS) for part in guarded)


def _may_work(statement: ast.stmt) -> bool:
    if isinstance(statement, _DEFINITIONS) or _has_import(statement):
        return False
    return any(isinstance(node, (ast.Call, ast.While, ast.For)) for node in ast.walk(statement))


def names_bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, _DEFINITIONS):
        return [statement.name]
    if isinstance(statement, _IMPORTS):
        return [(alias.asname or alias.name).partition(".")[0] for alias in statement.names]
    names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _raising(fault: Fault) -> Callable[..., None]:
    def unavailable(*args: Any, **kwargs: Any) -> None:
        raise Stop(fault)

    return unavailable
