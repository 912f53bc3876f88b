"""Giving each test exactly one outcome, however it ends and whichever framework runs it."""

from __future__ import annotations

import dis
import functools
import inspect
import math
import numbers
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, get_args

from gradescope_utils.autograder_utils import decorators

from ..config import Visibility
from ..sandbox.caller import Missing
from ..sandbox.calling import Printed
from ..sandbox.exceptions import fault_of
from ..sandbox.modules import behind
from .bridge import Bridge
from .folder import as_on_gradescope, place_of, quoted_line
from .messages import Failure, Found, Test, TestOutcome

MAX_SHOWN = 4_000  # characters of what a test printed, and of its failure


class Recorder:
    """Describes the tests that a framework collects, and reports how each one ends."""

    def __init__(self, bridge: Bridge) -> None:
        self.bridge, self.order = bridge, bridge.order
        self.found = Found([], [])
        self.outcome = TestOutcome("")  # of the test that is running
        self._repeats = Counter[str]()
        self._printed = Printed(MAX_SHOWN)
        self._stream = sys.stdout = sys.stderr = self._printed.as_text()
        # These keep their value on a function, where a wrapper hides it or a later run finds it.
        _redirect(decorators.partial_credit, "set_score", self._set_score)
        _redirect(decorators.leaderboard, "set_leaderboard_value", self._set_standing)

    def collect(self, file: str, identity: str, name: str, function: Any) -> str:
        """Notes a test, with what gradescope-utils' decorators say of it, and returns its key."""

        def mark(attribute: str) -> Any:
            return getattr(function, f"__{attribute}__", None)

        self._repeats[f"{file} {identity}"] += 1
        key = f"{file} {identity} {self._repeats[f'{file} {identity}']}"
        code = getattr(inspect.unwrap(function), "__code__", None)
        place = quoted_line(self.order, code.co_filename, code.co_firstlineno) if code else file
        if mark("visibility") not in (None, *get_args(Visibility)):
            choices = ", ".join(get_args(Visibility))
            self.found.errors.append(f"{place}\nThe test's visibility must be one of {choices}.")
        elif not isinstance(mark("weight"), (numbers.Real, type(None))):
            self.found.errors.append(f"{place}\nThe test's weight must be a number.")
        else:
            test = Test(
                key=key,
                file=file,
                name=as_on_gradescope(self.order, name),
                place=place,
                number=mark("number") or "",
                weight=None if mark("weight") is None else float(mark("weight")),
                visibility=mark("visibility"),
                tags=list(map(str, mark("tags") or ())),
                hide_errors=str(mark("hide_errors")) if mark("hide_errors") else None,
                leaderboard=str(mark("leaderboard_column")) if mark("leaderboard_column") else None,
                order="asc" if mark("leaderboard_sort_order") == "asc" else "desc",
            )
            self.found.tests.append(test)
        return key

    def keys_in(self, file: str) -> list[str]:
        return [test.key for test in self.order.plan.tests if test.file == file]

    def start(self, key: str, function: Any) -> None:
        self.outcome = TestOutcome(key)
        self.bridge.stake([key])
        sys.stdout = sys.stderr = self._stream
        self._printed.take()
        if reason := _missing_name(function):
            self.bridge.doomed[key] = Failure(reason)

    def note(self, failure: Failure, skipped: bool = False) -> None:
        """The first thing to go wrong is the one that counts."""
        if not self.outcome.failure:
            self.outcome.failure, self.outcome.skipped = failure, skipped

    def finish(self) -> None:
        outcome, self.outcome = self.outcome, TestOutcome("")
        outcome.printed = self.printed()
        outcome.overstepped = self.bridge.overstepped
        if outcome.key in self.bridge.doomed:
            outcome.failure, outcome.fatal = self.bridge.doomed[outcome.key], True
        self.bridge.channel.send(outcome)

    def printed(self) -> str:
        return as_on_gradescope(self.order, self._printed.take())

    def never_ran(self, keys: list[str], failure: Failure, skipped: bool = False) -> None:
        """For the tests of a file or a fixture that failed, which a framework passes over."""
        for key in keys:
            cause = self.bridge.doomed.get(key, failure)
            self.bridge.channel.send(TestOutcome(key, cause, skipped, fatal=not skipped))

    def failure_from(self, error: BaseException) -> Failure:
        place = place_of(self.order, traceback.walk_tb(error.__traceback__))
        if fault := fault_of(error):
            return Failure(fault=fault, place=place)
        text = str(error).strip()
        if not isinstance(error, AssertionError):
            text = f"{type(error).__name__}: {text}"
        failure = Failure(self._shown(text or "an assertion failed"), place=place)
        if isinstance(error, (FileNotFoundError, ModuleNotFoundError)):
            failure.edit = (
                "In assignment.toml, list a file that only the tests use under [data], and one "
                "that student code uses too under `given`."
            )
        return failure

    def _shown(self, text: str) -> str:
        if len(text) > MAX_SHOWN:
            text = f"{text[:MAX_SHOWN]}..."
        return as_on_gradescope(self.order, text)

    def _set_score(self, score: Any) -> None:
        value = round(float(score), 9)  # ten times 0.1 is 1
        self.outcome.score = value if math.isfinite(value) else 0.0

    def _set_standing(self, value: Any) -> None:
        if isinstance(value, str):
            self.outcome.standing = self._shown(value)[:200]
        elif isinstance(value, numbers.Real) and math.isfinite(value):
            self.outcome.standing = float(value)


def _missing_name(function: Any) -> str:
    """Why a name that the test mentions is missing. `assertIsNotNone(f)` would not touch it."""
    function = inspect.unwrap(function)
    visible = {name: behind(value) for name, value in getattr(function, "__globals__", {}).items()}
    lacking = {name: value for name, value in visible.items() if type(value) is Missing}
    mentioned = _global_names(function.__code__) if lacking else ()
    return next((lacking[name]._reason for name in mentioned if name in lacking), "")


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _redirect(decorator: Any, keyword: str, receiver: Callable[[Any], None]) -> None:
    original = decorator.__call__

    def decorate(self: object, function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def test(*args: Any, **keywords: Any) -> Any:
            return function(*args, **{**keywords, keyword: receiver})

        return original(self, test)

    decorator.__call__ = decorate
