"""Importing an assignment's reference, checks and catalogues."""

from __future__ import annotations

import importlib
import inspect
import sys
import traceback
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from ..config import Settings
from ..errors import AuthorError
from ..files import import_folder
from ..kinds.reference import Alternative, Reference
from ..kinds.spec import Spec
from ..kinds.trial import Figure
from .template import template

T = TypeVar("T")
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
    def __init__(self, folder: Path, settings: Settings, version: str) -> None:
        self.folder, self.settings, self.version = folder, settings, version
        self.reference_folder = folder / settings.reference
        self._units: dict[str, UnitSource] = {}
        importlib.invalidate_caches()
        import_folder("reference", self.reference_folder)
        import_folder("_checks", folder / settings.checks)

    def unit(self, name: str) -> UnitSource:
        if name not in self._units:
            self._units[name] = UnitSource(self, name)
        return self._units[name]

    def module(self, name: str) -> ModuleType:
        writing, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            return importlib.import_module(name)
        except Exception as error:
            raise _located(error, self.folder, name) from None
        finally:
            sys.dont_write_bytecode = writing

    def declared(self, kind: type[T], *parts: str) -> list[T]:
        """What a file of the checks folder holds at its top level, alone or in lists."""
        if not self.folder.joinpath(self.settings.checks, *parts).with_suffix(".py").exists():
            return []
        values = vars(self.module(".".join(["_checks", *parts]))).values()
        items = (item for value in values for item in (value if type(value) is list else [value]))
        return list({id(item): item for item in items if isinstance(item, kind)}.values())

    def alternatives(self, unit: str, folder: str) -> list[Alternative]:
        found = self.declared(Alternative, unit) + self.declared(Alternative, folder, unit)
        return [item for item in found if item.is_mistake == (folder == "mistakes")]


def _located(error: Exception, folder: Path, module: str) -> AuthorError:
    """A failed import, with the line of the author's that caused it."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).is_relative_to(folder)]
    own = [frame for frame in own if frame.name == "<module>"] or own
    where = f"{own[-1].filename}, line {own[-1].lineno}" if own else module
    if isinstance(error, AuthorError):
        what = str(error)
    elif isinstance(error, ImportError) and (error.name or "").startswith("reference"):
        what = f"that name is not in the reference ({str(error).partition(' (')[0]})"
    else:
        what = f"{type(error).__name__}: {error}"
    return AuthorError(f"{where}: {what}")


@dataclass
class Graded:
    """A function, class or script of the reference, with its checks."""

    name: str
    module: str
    path: Path
    target: Any
    specs: list[Spec]

    @property
    def parameters(self) -> list[str]:
        is_function = inspect.isfunction(self.target)
        return list(inspect.signature(self.target).parameters) if is_function else []

    def is_replaced_by(self, alternative: Alternative) -> bool:
        """A script is replaced through any of its functions."""
        if isinstance(self.target, str):
            return alternative.target.__module__ == f"reference.{self.module}"
        return alternative.target is self.target


def template_for(graded: list[Graded]) -> str:
    """The source handed out for the one file that holds all of `graded`."""
    source = graded[0].path.read_text(encoding="utf-8-sig")
    is_script = any(isinstance(item.target, str) for item in graded)
    return template(source, [item.name for item in graded], is_script)


class UnitSource:
    def __init__(self, homework: Homework, name: str) -> None:
        self.homework, self.name = homework, name
        specs = homework.declared(Spec, name)
        if not specs:
            file = f"{homework.settings.checks}/{name}.py"
            raise AuthorError(f"The unit {name} has no checks: {file} should declare them.")
        for title, count in Counter(spec.title for spec in specs).items():
            if count > 1:
                raise AuthorError(f'Two checks are titled "{title}". Give one a `title=`.')
        self.graded: dict[str, Graded] = {}
        for spec in sorted(specs, key=self._position):
            module = self._home(spec)
            path = homework.reference_folder / f"{module}.py"
            blank = Graded(spec.function, module, path, spec.target, [])
            self.graded.setdefault(spec.function, blank).specs.append(spec)
        for graded in self.graded.values():
            if graded.specs[0].kind != "values":
                raise AuthorError(
                    f"{graded.name} has no check of its values, so a constant could earn its "
                    'points. Add `compare(...)`, or give a check `kind="values"`.'
                )
        self.figures = homework.declared(Figure, name)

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
        units = dict.fromkeys([self.name, *names])
        variants = [item for unit in units for item in self.homework.alternatives(unit, "variants")]
        folder = self.homework.reference_folder
        # A property may call any function of the homework, reached by this unit's code or not.
        modules = [
            self.homework.module(f"reference.{path.stem}")
            for path in sorted(folder.glob("[!_]*.py"), key=lambda path: path.stem in names)
        ]
        return Reference(folder, modules, variants)

    def owner(self, alternative: Alternative) -> Graded:
        for graded in self.graded.values():
            if graded.is_replaced_by(alternative):
                return graded
        name = getattr(alternative.target, "__name__", alternative.target)
        raise AuthorError(
            f"{alternative.id} replaces {name}, which the unit {self.name} does not check."
        )

    def _own(self, alternatives: list[Alternative]) -> list[Alternative]:
        for alternative in alternatives:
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
            if not hasattr(self.homework.module(f"reference.{spec.target[:-3]}"), "main"):
                raise AuthorError(f"The reference's {spec.target} needs a `main()` function.")
            return spec.target[:-3]
        package, _, module = getattr(spec.target, "__module__", "").partition(".")
        if package != "reference":
            raise AuthorError(
                f'"{spec.title}": {spec.function} is not in the reference. Import it from there: '
                f"`from reference.{self.name} import ...`."
            )
        return module

    def _position(self, spec: Spec) -> tuple[str, int, int]:
        """Rows follow the order of the reference's file."""
        if spec.kind not in _KINDS:
            raise AuthorError(f'"{spec.title}": `kind` must be one of {", ".join(_KINDS)}.')
        home = self._home(spec)
        names = list(vars(self.homework.module(f"reference.{home}")))
        line = names.index(spec.function) if spec.function in names else 0
        return home, line, _KINDS.index(spec.kind)
