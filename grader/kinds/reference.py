"""The reference, callable as a submission is, and the mistakes and variants of it."""

from __future__ import annotations

import ast
import contextlib
import inspect
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ..errors import AuthorError
from ..sandbox.local import LocalSession
from ..sandbox.scripts import run_among_files, script_module


@dataclass(frozen=True)
class Alternative:
    """Another way to write a function of the reference: a wrong one with a name, or a right one."""

    target: Any  # the reference's function or class that it replaces
    code: Any
    is_mistake: bool
    approximate: bool = False
    schedule: bool = False

    @property
    def id(self) -> str:
        words = re.sub("(?=[A-Z])", "-", self.code.__name__).lower()
        return words.replace("_", "-").strip("-")

    @property
    def hint(self) -> str:
        return " ".join((self.code.__doc__ or "").split())


def mistake(target: Any) -> Callable[[Any], Alternative]:
    """Marks a wrong version of `target`. Its name is its id, and its docstring the hint."""

    def mark(code: Any) -> Alternative:
        if not code.__doc__:
            raise AuthorError(f"The mistake {code.__name__} needs a docstring: students read it.")
        return Alternative(target, code, is_mistake=True)

    return mark


def variant(
    target: Any, *, approximate: bool = False, schedule: bool = False
) -> Callable[[Any], Alternative]:
    """Marks a correct version of `target`, which must earn full marks.

    An `approximate` one widens the tolerance of values until it passes, and may lose stability
    points. A `schedule` adds its way of sampling to the legal ones.
    """
    return lambda code: Alternative(
        target, code, is_mistake=False, approximate=approximate, schedule=schedule
    )


class _Functions(dict[str, Any]):
    """The reference's definitions by name."""

    def __missing__(self, name: str) -> Any:
        raise AuthorError(f"A check calls student.{name}, but the reference has no {name}.")


class Reference:
    """Runs the staff's solution in this process, while the bank is drawn."""

    def __init__(
        self,
        folder: Path,
        modules: list[ModuleType],
        variants: list[Alternative],
        answers: dict[str, Any],
        given: Collection[str],
        given_files: dict[str, bytes],
    ) -> None:
        self.given = given  # the functions that students get whole
        self._folder, self._variants, self._given_files = folder, variants, given_files
        self.modules = {module.__name__.partition(".")[2]: module for module in modules}
        self._uses: dict[str, set[str]] = {}
        self._functions = _Functions(
            (name, item)
            for module in modules
            for name, item in vars(module).items()
            if getattr(item, "__module__", None) == module.__name__
        )
        self._functions.update(answers)
        self._functions[".script"] = self._run_script
        self._spaces = [self._functions, *map(vars, modules)]

    def session(self) -> LocalSession:
        return LocalSession(self._functions, str(self._folder))

    def uses(self, name: str) -> set[str]:
        """The definitions that the code of this one, or of this script, may come to call."""
        if name not in self._uses:
            script = self.modules.get(script_module(name)) if name.endswith(".py") else None
            found = self._uses[name] = set()
            pending = [script.main if script else self._functions.get(name)]
            while pending:
                new = (_names_in(pending.pop()) & self._functions.keys()) - found
                found |= new
                pending += [self._functions[other] for other in new]
        return self._uses[name]

    def code_of(self, name: str) -> str:
        """The source that decides what a definition or script does, without its prose."""
        names = {name, "main", *self.uses(name)}
        homes = {
            getattr(self._functions.get(other), "__module__", "") for other in names - {"main"}
        }
        homes.add(f"reference.{name.removesuffix('.py')}")
        modules = [m for _, m in sorted(self.modules.items()) if m.__name__ in homes]
        return "".join(_code_in(inspect.getsource(module), names) for module in modules)

    def approximations_in(self, functions: set[str]) -> list[Alternative]:
        """The accepted approximations that can move the results of these functions."""
        reached = functions.union(*map(self.uses, functions))
        return [v for v in self._variants if v.approximate and v.target.__name__ in reached]

    def schedules(self, target: Any) -> list[Alternative]:
        return [item for item in self._variants if item.schedule and item.target is target]

    @contextlib.contextmanager
    def using(self, alternative: Alternative) -> Iterator[None]:
        name, code = alternative.target.__name__, alternative.code
        holders = [space for space in self._spaces if space.get(name) is alternative.target]

        def bind(value: Any) -> None:
            for space in holders:
                space[name] = value

        def replacement(*arguments: Any, **keywords: Any) -> Any:
            bind(alternative.target)  # what it calls of the reference is the reference's own
            try:
                return code(*arguments, **keywords)
            finally:
                bind(replacement)

        bind(code if isinstance(code, type) else replacement)
        try:
            yield
        finally:
            bind(alternative.target)

    def _run_script(
        self, script: str, arguments: list[str], inputs: dict[str, str], outputs: list[str]
    ) -> dict[str, str | None]:
        main = self.modules[script_module(script)].main
        files: dict[str, str | bytes] = {**self._given_files, **inputs}
        return run_among_files(main, [script, *arguments], files, outputs, 1 << 28)


def _names_in(item: Any) -> set[str]:
    """Every name that a function, a class or a piece of code mentions."""
    if isinstance(item, CodeType):
        return set(item.co_names).union(*map(_names_in, item.co_consts))
    if isinstance(item, type):
        bases = {base.__name__ for base in item.__bases__}
        members = (member for member in vars(item).values() if not isinstance(member, type))
        return bases.union(*map(_names_in, members))
    item = inspect.unwrap(getattr(item, "fget", item)) if item is not None else None
    if not inspect.isfunction(item):
        return set()
    names = _names_in(item.__code__)
    # It may know a definition under another name, as a default, or from a table.
    held = [item.__globals__.get(name) for name in names] + list(item.__defaults__ or ())
    held += [entry for table in held if isinstance(table, dict) for entry in table.values()]
    return names | {getattr(value, "__name__", "") for value in held if callable(value)}


def _code_in(source: str, definitions: set[str]) -> str:
    """The lines of these definitions and of the file's variables."""
    lines, kept = source.split("\n"), set[int]()
    for statement in ast.parse(source).body:
        is_variable = isinstance(statement, (ast.Assign, ast.AnnAssign))
        if is_variable or getattr(statement, "name", None) in definitions:
            kept.update(range(statement.lineno - 1, statement.end_lineno or 0))
            for node in ast.walk(statement):
                if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                    kept.difference_update(range(node.lineno - 1, node.end_lineno or 0))
    return "".join(lines[number].partition("#")[0] for number in sorted(kept))
