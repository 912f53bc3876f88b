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
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import PurePath
from types import CodeType, FrameType, ModuleType, SimpleNamespace
from typing import Any

from ..upload.sources import CELL_MARK, home_of
from . import salvage
from .faults import Disallowed, Stop, describe
from .libraries import Forbidden, Inert, restore_numpy_names, substitute_for
from .needed import needed_statements
from .protocol import Fault, Frame, Load, Reached

MAX_PROBLEMS = 20
SPARE_SECONDS = 0.2  # in all, for a notebook's work that nothing graded seems to need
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
        self._spare: dict[str, dict[ast.stmt, bool]] = {}  # has each notebook, by path
        self._homes = {name: self._path(file) for name, file in order.modules.items()}
        modules = [*order.modules, *order.absent]
        self._packages = {name[:at] for name in modules for at, c in enumerate(name) if c == "."}
        tops = [PurePath(home_of(name, file), "file") for name, file in order.modules.items()]
        tops += [PurePath(order.home, folder, "file") for folder in order.folders]
        around = (folder for top in tops for folder in top.parents)
        self._folders = [str(PurePath(root, folder)) for folder in dict.fromkeys(around)]
        self.builtins = {**vars(builtins), "__import__": self._import}
        restore_numpy_names()
        sys.meta_path.insert(0, self)

    def load(self) -> None:
        """Imports the graded modules, afresh if they were imported before."""
        self.forget()
        self.problems.clear()
        graded = [graded.module for graded in self.order.functions.values()]
        for name in dict.fromkeys([*graded, *self.order.given.values(), *self.order.imported]):
            if name:
                importlib.import_module(name)

    def forget(self) -> None:
        """Drops the student's modules, so that the next import of each runs it again."""
        for name in self._names:
            sys.modules.pop(name, None)
        self.modules.clear()

    def given(self, module: str, name: str) -> Any:
        """A function that was handed out whole, and that a check calls."""
        fault = Fault("unwritten", f"the check needs {name}, which was handed out. Put it back")
        return getattr(sys.modules[module], name, None) or _raising(self._unbound.get(name, fault))

    def variable(self, module: ModuleType, name: str, afresh: bool) -> Any:
        """The value of an answer. `afresh` works it out again, so that stand-ins can take part."""
        if afresh:
            for statement, code in self._steps_for(module, name):
                if not isinstance(statement, _DEFINITIONS + _IMPORTS):
                    with contextlib.suppress(Exception):  # as when the file was imported
                        exec(code, vars(module))
        value = getattr(module, name)
        if value is ... or value is None:
            blank = Fault("unwritten", f"{name} has no value yet")
            raise Stop(self._unbound.get(name, blank))
        return value() if getattr(value, "__code__", None) is _UNAVAILABLE else value

    def names_behind(self, module: ModuleType, name: str) -> set[str]:
        """Every name that working out a variable may involve."""
        nodes = (n for statement, _ in self._steps_for(module, name) for n in ast.walk(statement))
        return {getattr(node, key, "") for node in nodes for key in ("id", "attr")}

    def _steps_for(self, module: ModuleType, name: str) -> list[tuple[ast.stmt, CodeType]]:
        path = module.__file__ or ""
        steps = [s for s in self._compiled.get(path, []) if not isinstance(s, salvage.Damage)]
        needed = needed_statements([statement for statement, _ in steps], [name])
        return [
            (statement, code)
            for statement, code in steps
            if statement in needed
            and (self._file(path), statement.lineno) not in self.order.skipped
        ]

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
        if substitute_for(name, self.order.forbidden):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if name in self._homes or name in self.order.absent:
            spec = ModuleSpec(name, self, origin=self._homes.get(name))  # type: ignore[arg-type]
        else:
            folders = self._folders + sys.path if path is None else path
            found = PathFinder.find_spec(name, [f for f in folders if self._is_own(f)])
            if name in self._packages:
                # An upload may have lost its folders, and then its files are found where they lie.
                if found is None or found.submodule_search_locations is None:
                    found = ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
                inside = found.submodule_search_locations or []
                found.submodule_search_locations = [*inside, *self._folders]
            elif found is None or (found.origin is None and self._is_library(name)):
                return None
            spec = found
            if (spec.origin or "").endswith(".py"):
                spec.loader = self  # type: ignore[assignment]
        self._names.add(name)
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        substitute = substitute_for(spec.name, self.order.forbidden)
        return substitute(spec.name) if substitute else None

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
                setattr(module, function, self._unavailable(function, missing))

    def _unavailable(self, name: str, fault: Fault) -> Any:
        """A class must stay a class, so that its subclasses can be defined."""
        if name in self.order.functions and self.order.functions[name].is_class:
            return type(name, (), {"__init__": _raising(fault), "__module__": ""})
        return _raising(fault)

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
            if text.startswith(CELL_MARK):
                self._spare[path] = self._spare_statements(self._compiled[path])
        spare = self._spare.get(path, {})
        spare_seconds = 0.0 if self.order.skipped else SPARE_SECONDS
        defined: dict[str, Any] = {}
        for step in self._compiled[path]:
            if isinstance(step, salvage.Damage):
                fault = Fault("syntax", step.message, [Frame(file, step.line)])
                self._note(fault, [step.name] if step.name else [])
                # In a notebook, as in Jupyter, a broken cell leaves an earlier definition standing.
                if step.name and not (step.name in namespace and path in self._spare):
                    namespace[step.name] = self._unavailable(step.name, fault)
                continue
            statement, code = step
            if (file, statement.lineno) in self.order.skipped:
                stalled = Fault("timeout", "", [Frame(file, statement.lineno)])
                self._unbound.update(dict.fromkeys(self._answers_in(statement), stalled))
                continue
            if self.order.definitions_only and _may_work(statement):
                continue
            if statement in spare and not (spare[statement] and spare_seconds > 0):
                continue
            if not isinstance(statement, ast.FunctionDef) or statement.decorator_list:
                self._announce(Reached(file, statement.lineno, _has_import(statement)))
            try:
                if statement in spare:
                    spare_seconds -= _run_briefly(code, namespace, spare_seconds)
                else:
                    exec(code, namespace)
            except BaseException as error:
                # A notebook's cells may fail for as long as its functions are not yet written.
                is_told = path not in self._spare or isinstance(statement, _DEFINITIONS + _IMPORTS)
                self._note(self.describe(error), names_bound(statement), is_told)
            if isinstance(statement, _DEFINITIONS) and statement.name in self.order.functions:
                defined[statement.name] = namespace.get(statement.name)
        # A scratch line such as `loss = loss(w)` must not replace the function by its value.
        for name, function in defined.items():
            if function and not callable(namespace.get(name, function)):
                namespace[name] = function

    def _spare_statements(self, steps: list[_Step]) -> dict[ast.stmt, bool]:
        """A notebook's work that nothing graded seems to need, and whether it is worth a try.

        That is so where needed work follows, which could depend on it in a way that is hard to see.
        """
        statements = [step[0] for step in steps if not isinstance(step, salvage.Damage)]
        needed = needed_statements(statements, [*self.order.functions, *self.order.given])
        spare, is_followed = {}, False
        for statement in reversed(statements):
            if statement in needed:
                is_followed |= not (isinstance(statement, _DEFINITIONS) or _has_import(statement))
            elif _may_work(statement):
                spare[statement] = is_followed
        return spare

    def _answers_in(self, statement: ast.stmt) -> list[str]:
        functions = self.order.functions
        return [n for n in names_bound(statement) if n in functions and functions[n].is_answer]

    def _import_ahead(self, source: str, file: str) -> None:
        """Libraries imported inside a function would otherwise be loaded again by every check."""
        for name in {"".join(groups) for groups in _INNER_IMPORT.findall(source)}:
            if name.partition(".")[0] in self.order.available and name not in sys.modules:
                self._announce(Reached(file, 0, True))
                with contextlib.suppress(Exception):  # the function will meet the error itself
                    importlib.import_module(name)

    def _note(self, fault: Fault, names: list[str], is_told: bool = True) -> None:
        self._unbound.update(dict.fromkeys(names, fault))
        if is_told and len(self.problems) < MAX_PROBLEMS:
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
        if top == "grader" and not level:
            inner = name.partition(".")[2]
            if inner in self._homes and fromlist:  # the student's own folder has that name
                return self._import(inner, fromlist=fromlist)
            return Inert(name)  # a notebook that calls the self-check
        if not (level or self._is_library(top) or top in self._names or self.find_spec(top)):
            packages = ", ".join(self.order.available)
            reason = (
                f"{top} is neither among your files nor one of the packages that the grader has "
                f"({packages} and the standard library)"
            )
            raise Disallowed(Fault("policy", reason))
        wanted = name if fromlist else top
        if not level and substitute_for(wanted, self.order.forbidden) is Forbidden:
            return Forbidden(wanted)  # an allowed library may have loaded the real one
        return __import__(name, globals, locals, fromlist, level)

    def _is_library(self, name: str) -> bool:
        return name in sys.stdlib_module_names or name in self.order.available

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


def _run_briefly(code: CodeType, namespace: dict[str, Any], seconds: float) -> float:
    """Runs until the time is up, stopping only in the student's own lines. Gives the time used."""
    started = time.process_time()

    def watch(frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_code.co_filename != code.co_filename:
            return None
        if time.process_time() > started + seconds:
            raise KeyboardInterrupt
        return watch

    before = sys.gettrace()
    sys.settrace(watch)
    try:
        with contextlib.suppress(BaseException):
            exec(code, namespace)
    finally:
        sys.settrace(before)
    return time.process_time() - started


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


_UNAVAILABLE = _raising(Fault("unwritten")).__code__
