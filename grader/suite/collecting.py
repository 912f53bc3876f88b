"""Finding a suite's tests, and reading what gradescope-utils' decorators say of them."""

from __future__ import annotations

import dis
import inspect
import re
import unittest
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, get_args

from ..config import Visibility
from ..sandbox.caller import Missing
from .bridge import behind
from .messages import Test

Cases = dict[str, unittest.TestCase]


class _Loader(unittest.TestLoader):
    def __init__(self) -> None:
        super().__init__()
        self.cases: Cases = {}

    def loadTestsFromModule(self, module: ModuleType, *args: Any, **keywords: Any) -> Any:
        suite = super().loadTestsFromModule(module, *args, **keywords)
        seen = Counter[str]()
        for case in _flattened(suite):
            seen[case.id()] += 1
            self.cases[f"{module.__name__} {case.id()} {seen[case.id()]}"] = case
        return suite


def discover(suite: str) -> tuple[Cases, list[Test], list[str]]:
    """As `unittest.defaultTestLoader.discover(suite)` finds them, and what is wrong with them."""
    loader = _Loader()
    sources = (path.read_bytes() for path in Path(suite).glob("*.py"))
    relative = any(re.search(rb"^\s*from \.", source, re.MULTILINE) for source in sources)
    loader.discover(suite, top_level_dir="." if relative else None)
    tests, errors = [], list(map(str, loader.errors))
    for key, case in loader.cases.items():
        try:
            tests.append(_described(key, case))
        except (TypeError, ValueError) as error:
            errors.append(f"{case}: {error}")
    return loader.cases, tests, errors


def cases_in(module: ModuleType) -> Cases:
    loader = _Loader()
    loader.loadTestsFromModule(module)
    return loader.cases


def missing_name(case: unittest.TestCase) -> Missing | None:
    """One that the test mentions. `assertIsNotNone(f)` would pass without touching it."""
    method = inspect.unwrap(getattr(case, case._testMethodName))
    visible = {name: behind(value) for name, value in getattr(method, "__globals__", {}).items()}
    lacking = {name: value for name, value in visible.items() if isinstance(value, Missing)}
    mentioned = _names(method.__code__) if lacking else ()
    return next((lacking[name] for name in mentioned if name in lacking), None)


def _names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _flattened(suite: Any) -> Iterator[unittest.TestCase]:
    if isinstance(suite, unittest.TestCase):
        yield suite
    else:
        for part in suite:
            yield from _flattened(part)


def _described(key: str, case: unittest.TestCase) -> Test:
    def mark(name: str) -> Any:
        return getattr(getattr(case, case._testMethodName), f"__{name}__", None)

    if mark("visibility") not in (None, *get_args(Visibility)):
        raise ValueError(f"its visibility must be one of {', '.join(get_args(Visibility))}")
    return Test(
        key=key,
        module=key.partition(" ")[0],
        name=case.shortDescription() or str(case),
        number=mark("number") or "",
        weight=float(mark("weight") or 0),
        visibility=mark("visibility"),
        tags=list(map(str, mark("tags") or ())),
        hide_errors=str(mark("hide_errors")) if mark("hide_errors") else None,
        leaderboard=str(mark("leaderboard_column")) if mark("leaderboard_column") else None,
        order="asc" if mark("leaderboard_sort_order") == "asc" else "desc",
    )
