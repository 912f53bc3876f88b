"""Importing an assignment's reference, checks and catalogues."""

from __future__ import annotations

import ast
import contextlib
import importlib
import inspect
import os
import re
import sys
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import grader

from ..config import FILE_NAME, Settings, given_paths
from ..errors import AuthorError
from ..files import import_folder, read_tree, unpacked
from ..kinds.answer import AnswerSpec
from ..kinds.reference import Alternative, Reference
from ..kinds.spec import Spec
from ..kinds.trial import Figure
from ..sandbox.loader import names_bound
from ..sandbox.scripts import script_module
from ..sandbox.trusted import ReferenceImporter
from ..upload.reading import Unreadable
from ..upload.sources import is_code, module_files, place, python_of
from .template import Cut, handed_out, has_markers

T = TypeVar("T")
Frames = Sequence[tuple[str, int]]  # files and lines
_KINDS = ["values", "property", "stability"]
_loaded: Homework | None = None  # there is one package named `reference` at a time


def homework(folder: Path, settings: Settings, version: str = "") -> Homework:
    """`version` tells apart the states of a folder that is edited while this process lives."""
    global _loaded
    if _loaded is None or (_loaded.folder, _loaded.version) != (folder, version):
        _loaded = Homework(folder, settings, version)
    return _loaded


def data_file(name: str) -> Path | None:
    """The file that `[data]` in assignment.toml gives under `name`, if it gives one."""
    assert _loaded is not None, "data_file is for checks, while they are being loaded"
    path = _loaded.settings.data.get(name)
    return _loaded.folder / path if path else None


class Homework:
    """An assignment's own code, imported into this process: the reference and the checks."""

    def __init__(self, folder: Path, settings: Settings, version: str) -> None:
        self.folder, self.settings, self.version = folder, settings, version
        self.reference_folder = folder / settings.reference
        self.checks_folder = folder / settings.checks
        self._units: dict[str, UnitSource] = {}
        self._files = read_tree(self.reference_folder)
        self.modules = module_files(self._files)
        paths = given_paths(folder, settings)
        self.given_files = {name: path.read_bytes() for name, path in paths.items()}
        self.given_modules = module_files(self.given_files)
        folders = [self.reference_folder]
        self._given_originals: dict[Path, Path] = {}  # by the copy that is run
        if self.given_files:  # the reference finds them where a student's code does
            folders.append(unpacked(self.given_files))
            os.chdir(folders[-1])
            self._given_originals = {folders[-1] / name: path for name, path in paths.items()}
        mentioned = re.findall(rb"\w+", b" ".join(read_tree(self.checks_folder).values()))
        importlib.invalidate_caches()
        ReferenceImporter("reference", folders, {word.decode() for word in set(mentioned)})
        import_folder("_checks", self.checks_folder)

    def unit(self, name: str) -> UnitSource:
        if name not in self._units:
            self._units[name] = UnitSource(self, name)
        return self._units[name]

    def module(self, name: str) -> ModuleType:
        writing, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            with self.errors_placed():
                return importlib.import_module(name)
        finally:
            sys.dont_write_bytecode = writing

    def source(self, module: str) -> str:
        """A module of the reference, as plain Python."""
        return python_of(self.modules[module], self._files[self.modules[module]])

    def template(self, module: str, graded: Sequence[GradedSource] = ()) -> bytes:
        """What is handed out for a module of the reference that holds `graded`."""
        file = self.modules[module]
        data, shown = self._files[file], f"{self.settings.reference}/{file}"
        is_marked = has_markers(shown, data)
        checked = [item.name for item in graded if not all(s.hidden_only for s in item.specs)]
        if is_marked:  # most of the file is kept, and must not hold the work of a unit that is off
            units = map(self.unit, self.settings.units + self.settings.optional_units)
            graded = [g for unit in units for g in unit.graded.values() if g.module == module]
        elif file.endswith("__init__.py") and not graded:
            is_marked = not _definitions(self.source(module))
        siblings = self.modules.keys() - self.given_modules.keys()
        cut = Cut([item.name for item in graded], is_marked, siblings)
        return handed_out(shown, data, cut, checked)

    def declared(self, kind: type[T], *parts: str) -> list[T]:
        """What a file of the checks folder holds at its top level, alone or in lists."""
        path = self.checks_folder.joinpath(*parts).with_suffix(".py")
        if not path.exists():
            return []
        if b"\0" in path.read_bytes():
            raise AuthorError(f"{path} is not UTF-8 text. Save it as UTF-8.")
        items = list(vars(self.module(".".join(["_checks", *parts]))).values())
        for _ in range(2):  # `answer` gives a list, which may stand in another
            items = [inner for item in items for inner in (item if type(item) is list else [item])]
        return list({id(item): item for item in items if isinstance(item, kind)}.values())

    def alternatives(self, unit: str, folder: str) -> list[Alternative]:
        found = self.declared(Alternative, unit) + self.declared(Alternative, folder, unit)
        return [item for item in found if item.is_mistake == (folder == "mistakes")]

    @contextlib.contextmanager
    def errors_placed(self, frames: Frames = ()) -> Iterator[None]:
        """Whatever goes wrong becomes one message, with the line of the author's behind it.

        `frames` are those that stated the check which is being worked on.
        """
        try:
            yield
        except _PlacedError:
            raise
        except (Exception, SystemExit) as error:
            places = self._places(error, frames)
            if isinstance(error, (AuthorError, Unreadable)):
                what = str(error)
            elif isinstance(error, ImportError) and (error.name or "").startswith("reference"):
                what = f"that name is not in the reference ({str(error).partition(' (')[0]})"
            else:
                what = f"{type(error).__name__}: {getattr(error, 'msg', None) or error}"
            if not places:  # a caller may know where
                raise AuthorError(what) from None
            if len(places) > 1:
                what += f"\nIt was reached from {places[0]}."
            lines = [f"{places[-1]}: {what}", *self.data_advice()]
            raise _PlacedError("\n".join(lines)) from None

    def _places(self, error: BaseException, stated_at: Frames) -> list[str]:
        """The author's lines that led to an error, outermost first."""
        frames = list(stated_at)
        for raised in filter(None, [error, error.__context__]):
            stack = traceback.walk_tb(raised.__traceback__)
            frames += [(frame.f_code.co_filename, line) for frame, line in stack]
            if isinstance(raised, SyntaxError):
                frames.append((raised.filename or "", raised.lineno or 0))
        places = []
        for file, line in frames:
            path = self._given_originals.get(Path(file), Path(file))
            is_given = Path(file) in self._given_originals
            if is_given or {self.reference_folder, self.checks_folder}.intersection(path.parents):
                shown = os.path.relpath(path, self.folder)
                places.append(place(shown, python_of(file, path.read_bytes()), line))
        return list(dict.fromkeys(places))

    def require_no_slips(self) -> None:
        """Refuses what Python would pass in silence, or find only once a student's code runs."""
        for module, file in self.modules.items():
            with self.errors_placed():
                ast.parse(self.source(module), str(self.reference_folder / file))
        for name, data in read_tree(self.checks_folder).items():
            path = str(self.checks_folder / name)
            with self.errors_placed():
                statements = ast.parse(python_of(name, data), path).body if is_code(name) else []
            for line, problem in filter(None, map(_slip_in, statements)):
                with self.errors_placed([(path, line)]):
                    raise AuthorError(problem)

    def data_advice(self) -> list[str]:
        """About files that the reference names, and that students would not have."""
        code = b" ".join(self._files[file] for file in self.modules.values())
        named = {name.decode() for name in re.findall(rb"""['"]([\w./-]+\.\w+)\\?['"]""", code)}
        beside = [name for name in self._files if Path(name).name in {Path(n).name for n in named}]
        above = [name for name in named if os.path.isfile(self.folder / name)]
        return [
            f"The reference names {name}, which students do not get. If it reads that file, add "
            f'`given = ["{name}"]` to {FILE_NAME}.'
            for name in sorted({*beside, *above} - self.given_files.keys())
            if not is_code(name) and name not in self.settings.data.values()
        ]


class _PlacedError(AuthorError):
    """An author's error whose message already says where it is."""


def _slip_in(statement: ast.stmt) -> tuple[int, str] | None:
    """A check or a catalogue entry that is written down, and yet never declared."""
    for decorator in getattr(statement, "decorator_list", ()):
        if getattr(decorator, "id", "") in ("holds", "matches", "mistake", "variant"):
            advice = f"`@{decorator.id}` needs the function that it is about: `@{decorator.id}(f)`."
            return decorator.lineno, advice
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        name = getattr(statement.value.func, "id", "")
        if getattr(getattr(grader, name, None), "__module__", "").startswith("grader.kinds."):
            return statement.lineno, f"This check is never used. Write `check = {name}(...)`."
    return None


def frames_of(alternative: Alternative) -> Frames:
    return [(inspect.getfile(alternative.code), inspect.getsourcelines(alternative.code)[1])]


def _definitions(source: str) -> dict[str, str]:
    """Each top-level function and class, in a form that can be compared."""
    statements = ast.parse(source).body
    return {
        s.name: ast.dump(s) for s in statements if isinstance(s, (ast.FunctionDef, ast.ClassDef))
    }


@dataclass
class GradedSource:
    """A function, class, variable or script of the reference, with its checks."""

    name: str
    module: str
    target: Any
    specs: list[Spec]

    @property
    def is_answer(self) -> bool:
        return isinstance(self.specs[0], AnswerSpec)

    @property
    def parameters(self) -> list[str]:
        is_function = inspect.isfunction(self.target)
        return list(inspect.signature(self.target).parameters) if is_function else []

    def is_replaced_by(self, alternative: Alternative) -> bool:
        """A script is replaced through any of its functions."""
        if isinstance(self.target, str):
            return alternative.target.__module__ == f"reference.{self.module}"
        return alternative.target is self.target


class UnitSource:
    """One file of checks, with what it grades, and the mistakes and variants that go with it."""

    def __init__(self, homework: Homework, name: str) -> None:
        self.homework, self.name = homework, name
        specs = homework.declared(Spec, name)
        if not specs:
            homework.require_no_slips()
            file = f"{homework.settings.checks}/{name}.py"
            raise AuthorError(f"The unit {name} has no checks: {file} should declare them.")
        self.graded: dict[str, GradedSource] = {}
        titles = Counter(spec.title for spec in specs)
        for spec in sorted(specs, key=self._position):
            with homework.errors_placed(spec.frames):
                self._add(spec, titles[spec.title])
        self.figures = homework.declared(Figure, name)

    def _add(self, spec: Spec, with_its_title: int) -> None:
        blank = GradedSource(spec.function, self._home(spec), spec.target, [])
        graded = self.graded.setdefault(spec.function, blank)
        graded.specs.append(spec)
        if graded.module != blank.module:
            raise AuthorError(
                f"Both {graded.module} and {blank.module} have a {graded.name} that is checked. "
                "Rename one of them."
            )
        if with_its_title > 1:
            raise AuthorError(f'Two checks are titled "{spec.title}". Give one a `title=`.')
        if graded.specs[0].kind != "values":
            raise AuthorError(
                f"{graded.name} has no check of its values, so a constant could earn its "
                'points. Add `compare(...)`, or give a check `kind="values"`.'
            )

    def template(self, module: str) -> bytes:
        graded = [item for item in self.graded.values() if item.module == module]
        return self.homework.template(module, graded)

    @cached_property
    def given_functions(self) -> dict[str, str]:
        """Those that students get whole, in a given file or in this unit's, with their modules."""
        homework, given = self.homework, {}
        for module, file in homework.given_modules.items():
            source = python_of(file, homework.given_files[file])
            given.update(dict.fromkeys(_definitions(source), module))
        for module in dict.fromkeys(item.module for item in self.graded.values()):
            kept = _definitions(python_of(homework.modules[module], self.template(module)))
            whole = _definitions(homework.source(module)).items() & kept.items()
            given.update((name, module) for name, _ in sorted(whole))
        return given

    @cached_property
    def mistakes(self) -> list[Alternative]:
        return self._own(self.homework.alternatives(self.name, "mistakes"))

    @cached_property
    def variants(self) -> list[Alternative]:
        return self._own(self.homework.alternatives(self.name, "variants"))

    @cached_property
    def reference(self) -> Reference:
        """With the accepted variants of this unit, and of those whose code it reaches."""
        names = self._modules_reached()
        units = dict.fromkeys([self.name, *(name.rpartition(".")[2] for name in names)])
        variants = [item for unit in units for item in self.homework.alternatives(unit, "variants")]
        homework = self.homework
        # A property may call any function of the homework, reached by this unit's code or not.
        others = [
            module
            for module, file in (homework.given_modules | homework.modules).items()
            if not Path(file).name.startswith("_") and self._defines_something(module, file)
        ]
        modules = [homework.module(f"reference.{module}") for module in [*others, *names]]
        answers = {name: item.target for name, item in self.graded.items() if item.is_answer}
        return Reference(
            homework.reference_folder,
            modules,
            variants,
            answers,
            self.given_functions,
            homework.given_files,
        )

    def _defines_something(self, module: str, file: str) -> bool:
        """A script that only trains or plots need not be run."""
        given = self.homework.given_files
        source = python_of(file, given[file]) if file in given else self.homework.source(module)
        return bool(re.search(r"(?m)^(def|class) ", source))

    def owner(self, alternative: Alternative) -> GradedSource:
        for graded in self.graded.values():
            if graded.is_replaced_by(alternative):
                return graded
        name = getattr(alternative.target, "__name__", alternative.target)
        raise AuthorError(
            f"{alternative.id} replaces {name}, which the unit {self.name} does not check."
        )

    def _own(self, alternatives: list[Alternative]) -> list[Alternative]:
        for alternative in alternatives:
            with self.homework.errors_placed(frames_of(alternative)):
                self.owner(alternative)  # refuses one that has none
        return alternatives

    def _modules_reached(self) -> list[str]:
        names = list(dict.fromkeys(graded.module for graded in self.graded.values()))
        for name in names:  # which grows as it is read
            for item in vars(self.homework.module(f"reference.{name}")).values():
                home = getattr(item, "__module__", None) or getattr(item, "__name__", "")
                package, _, module = str(home).partition(".")
                if package == "reference" and module and module not in names:
                    names.append(module)
        return names

    def _home(self, spec: Spec) -> str:
        if isinstance(spec.target, str) and spec.target.endswith(".py"):
            if not hasattr(self.homework.module(f"reference.{script_module(spec.target)}"), "main"):
                raise AuthorError(f"The reference's {spec.target} needs a `main()` function.")
            return script_module(spec.target)
        package, _, module = (getattr(spec.target, "__module__", None) or "").partition(".")
        if package != "reference":
            raise AuthorError(
                f'"{spec.title}": {spec.function} is not in the reference. Import it from there: '
                f"`from reference.{self.name} import ...`."
            )
        owner = getattr(spec.target, "__qualname__", "").rpartition(".")[0]
        if owner.isidentifier():
            raise AuthorError(
                f"{owner}.{spec.function} is a method, and a class is graded as a whole. Write "
                f"`@matches({owner}, cases)` above a function that calls the method on "
                f"`student.{owner}` or on an instance of it."
            )
        file = self.homework.modules.get(module, "")
        if module in self.homework.given_modules:
            raise AuthorError(
                f"{spec.function} is in a file that `given` hands out whole, solution and all. "
                "Students get the template of a graded file anyway; take that file out of `given`."
            )
        if Path(file).name in ("", "__init__.py"):
            raise AuthorError(
                f"{spec.function} is in an __init__.py. Move it to a file of its own."
            )
        return module

    def _position(self, spec: Spec) -> tuple[str, int, int]:
        """Rows follow the order of the reference's file."""
        with self.homework.errors_placed(spec.frames):
            if spec.kind not in _KINDS:
                raise AuthorError(f'"{spec.title}": `kind` must be one of {", ".join(_KINDS)}.')
            home = self._home(spec)
        names = _names_in_order(self.homework.source(home))
        line = names.index(spec.function) if spec.function in names else 0
        return home, line, _KINDS.index(spec.kind)


@lru_cache(maxsize=32)
def _names_in_order(source: str) -> list[str]:
    return [name for statement in ast.parse(source).body for name in names_bound(statement)]
