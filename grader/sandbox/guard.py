"""Letting a suite read the student's files, while nothing in them can run with its rights."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType, SimpleNamespace
from typing import Any, NoReturn

from .popen import ScriptProcess
from .shared_files import Lender

_STARTS_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"}
_TEXT_TOOLS = {"cat", "cmp", "diff", "grep", "head", "ls", "tail", "wc"}
_SYMPY = "sympy.parsing.sympy_parser"
_SYMPY_ATOMS = {"Symbol", "Function", "Integer", "Float", "Rational", "pi", "E", "I", "oo"}
_EVALUATORS = ("timeit", "cProfile", "code", _SYMPY)  # libraries that run the text they are given
_IMPORT_IT = "Import the student's module instead, or run it with subprocess."


class Guard:
    """Watches a suite's audit events, and refuses each way of running a student's text.

    The suite is trusted but was not written with that danger in mind. A refusal that the reference
    meets stops the build, so the author hears of it before any student does.
    """

    def __init__(
        self,
        lender: Lender,
        student_files: frozenset[str],
        evaluated: set[str],
        refuse: Callable[[str, str], NoReturn],
    ) -> None:
        """`evaluated` holds the names in what the suite evaluated or unpickled with the reference.

        `refuse` is told what the test does, and what its author can do instead.
        """
        self.opened: set[str] = set()  # the student's files
        self.has_read_code = self._has_read_data = False
        self._lender, self._student_files = lender, student_files
        self._evaluated, self._refuse = evaluated, refuse
        self._root = os.path.dirname(lender.folder)
        self._staff_code = set(map(str, Path(self._root).rglob("*.py"))) - student_files
        engine = str(Path(__file__).parents[1])
        installed = [folder for folder in sys.path if folder.endswith("-packages")]
        self._libraries = (sys.prefix, sys.base_prefix, engine, *installed)

    def install(self, words: set[str]) -> None:
        """For the rest of the process. `words` are those in the suite's text."""
        sys.path_importer_cache.clear()
        sys.path_hooks.insert(0, self._finder_for)
        sys.addaudithook(self._audit)
        if "doctest" in words:  # it would find no example, and report no failure
            doctest: Any = importlib.import_module("doctest")
            doctest.DocTestFinder.find = doctest.DocTestRunner.run = self._refuse_doctest

    def _refuse_doctest(self, *arguments: Any, **keywords: Any) -> None:
        self._refuse("runs the examples in docstrings", "Write them as tests of your own.")

    def is_students(self, path: str) -> bool:
        if path.startswith((f"{self._root}/submission/", "/autograder/submission/")):
            return True
        return path in self._student_files or path in self._lender.received

    def _finder_for(self, folder: str) -> FileFinder:
        folder = os.path.realpath(folder)
        if self.is_students(folder) and os.path.isfile(folder):
            self._refuse(f"runs {os.path.basename(folder)} by its path", _IMPORT_IT)
        if not (folder.startswith(self._root) or self.is_students(f"{folder}/")):
            raise ImportError  # an ordinary folder, for the ordinary finders
        return _StaffFinder(folder, self)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.rename", "os.link", "os.symlink", "ctypes.dlopen"):
            self._opening(event, arguments[0])
        elif event == "exec":
            self._executing(arguments[0], sys._getframe(1))
        elif event == "pickle.find_class":
            if self._has_read_data or not self._as_reference_did({".".join(arguments)}):
                edit = "Exchange numbers in a format that runs no code, such as .npy or JSON."
                self._refuse("unpickles what a student may have written", edit)
        elif event in _STARTS_PROGRAM:
            self._starting(event, arguments[0])
        elif event in ("os.fork", "os.forkpty") and self._lender.learning:
            edit = "Call the student's code directly: every call already has a time limit."
            self._refuse("forks, as multiprocessing does", edit)

    def _opening(self, event: str, path: Any) -> None:
        if not isinstance(path, (str, bytes, os.PathLike)) or self._lender.is_copying:
            return
        path = os.path.abspath(os.fsdecode(path))
        if not self.is_students(path):
            return
        if event == "ctypes.dlopen":
            self._refuse("loads a student's compiled library", "Only Python can be graded.")
        self.opened.add(path)
        if path.endswith(".py"):
            self.has_read_code = True
        else:
            self._has_read_data = True

    def _executing(self, code: CodeType, caller: FrameType) -> None:
        file = code.co_filename
        evaluator = caller.f_globals.get("__name__")
        if caller.f_code.co_filename in self._staff_code or evaluator in _EVALUATORS:
            names = set(_names(code))
            if evaluator == _SYMPY:  # a right answer may be written with other functions
                names -= {*sys.modules["sympy.functions"].__all__, *_SYMPY_ATOMS}
            if (self.has_read_code and evaluator != _SYMPY) or not self._as_reference_did(names):
                self._refuse("evaluates text that a student may have written", _IMPORT_IT)
        elif not file.startswith(self._libraries) and os.path.isfile(file):
            path = os.path.realpath(file)
            is_staged = path.startswith(self._root) or self.is_students(path)
            if path not in self._staff_code and (is_staged or self.has_read_code):
                self._refuse(f"runs {os.path.basename(file)} by its path", _IMPORT_IT)

    def _as_reference_did(self, names: set[str]) -> bool:
        """Text such as "[1, 2]" is harmless for as long as it names nothing new."""
        if self._lender.learning:
            self._evaluated |= names
        return names <= self._evaluated

    def _starting(self, event: str, program: Any) -> None:
        if event == "subprocess.Popen" and program in _TEXT_TOOLS:
            self.has_read_code = True
            return
        caller = sys._getframe(2)
        while caller.f_back and caller.f_globals["__name__"] in (
            "subprocess",
            "os",
            ScriptProcess.__module__,
        ):
            caller = caller.f_back
        if caller.f_code.co_filename not in self._staff_code:
            raise FileNotFoundError(program)  # a library that asks about the machine does without
        self._refuse(
            "starts a program that could run the student's files unconfined",
            'Run a student\'s script as subprocess.run(["python3", "script.py", ...], input=...), '
            "and call a tool such as a linter through its Python interface.",
        )


class _StaffFinder(FileFinder):
    """Finds only the suite's own source, so that an upload cannot pose as a library."""

    def __init__(self, folder: str, guard: Guard) -> None:
        super().__init__(folder, (SourceFileLoader, [".py"]))
        self._guard = guard

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        if spec and self._guard.is_students(spec.origin or f"{self.path}/"):
            return None
        return spec

    def find_module(self, fullname: str) -> Any:
        """Serves a suite that loads whatever `pkgutil` lists. An extra file's module is empty."""
        if spec := self.find_spec(fullname):
            return spec.loader
        spec = importlib.util.spec_from_file_location(fullname, f"{self.path}/{fullname}.py")
        if spec is None or isinstance(spec.loader, SourceFileLoader):  # the reference lacks it
            return SimpleNamespace(load_module=ModuleType)
        return SimpleNamespace(load_module=lambda name: importlib.import_module(spec.name))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
