"""The reference, callable as a submission is, and with any of its functions swapped."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import AuthorError
from ..sandbox.local import LocalSession
from ..sandbox.scripts import run_among_files
from .catalogue import Alternative


class _Functions(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise AuthorError(f"A check calls student.{name}, but the reference has no {name}.")


class Reference:
    def __init__(
        self, folder: Path, modules: list[ModuleType], variants: list[Alternative]
    ) -> None:
        self._folder, self._variants = folder, variants
        self._modules = {module.__name__.rpartition(".")[2]: module for module in modules}
        self.approximations = [item for item in variants if item.approximate]
        self._functions = _Functions(
            (name, item)
            for module in modules
            for name, item in vars(module).items()
            if getattr(item, "__module__", None) == module.__name__
        )
        self._functions[".script"] = self._run_script
        self._spaces = [self._functions, *map(vars, modules)]

    def session(self) -> LocalSession:
        return LocalSession(self._functions, str(self._folder))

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
        main = self._modules[script.removesuffix(".py")].main
        return run_among_files(main, [script, *arguments], inputs, outputs, 1 << 28)
