"""Running tests so that each gets exactly one verdict, however it ends."""

from __future__ import annotations

import functools
import math
import numbers
import re
import sys
import unittest
from collections.abc import Callable
from typing import Any

from gradescope_utils.autograder_utils import decorators

from ..sandbox.calling import Printed
from ..sandbox.exceptions import fault_of
from .bridge import Bridge
from .collecting import Cases, missing_name
from .messages import Failure, Verdict

MAX_SHOWN = 4_000  # characters of what a test printed, and of its failure


class Recorder(unittest.TestResult):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.bridge = bridge
        self._keys: dict[int, str] = {}
        self._classes: dict[type, list[str]] = {}
        self._verdict, self._passed = Verdict(""), False
        self._printed = Printed(MAX_SHOWN)
        self._stream = sys.stdout = sys.stderr = self._printed.as_text()
        # These keep their value on a function, where a wrapper hides it or a later run finds it.
        _redirect(decorators.partial_credit, "set_score", self._set_score)
        _redirect(decorators.leaderboard, "set_leaderboard_value", self._set_standing)

    def run(self, cases: Cases) -> None:
        for key, case in cases.items():
            self._keys[id(case)] = key
            self._classes.setdefault(type(case), []).append(key)
        _Suite(cases.values()).run(self)

    def stake_class(self, test: unittest.TestCase) -> None:
        self.bridge.stake(self._classes[type(test)])

    def startTest(self, test: unittest.TestCase) -> None:
        self._verdict, self._passed = Verdict(self._keys[id(test)]), False
        self.bridge.stake([self._verdict.key])
        sys.stdout = sys.stderr = self._stream
        self._printed.take()
        if (missing := missing_name(test)) is not None:
            self.bridge.doomed[self._verdict.key] = Failure(missing._reason)

    def stopTest(self, test: unittest.TestCase) -> None:
        verdict = self._verdict
        verdict.printed = self._printed.take()
        if verdict.key in self.bridge.doomed:
            verdict.failure, verdict.fatal = self.bridge.doomed[verdict.key], True
        elif not (self._passed or verdict.failure):
            verdict.failure, verdict.skipped = Failure("it was expected to fail"), True
        self.bridge.channel.send(verdict)
        self._verdict = Verdict("")
        self.stake_class(test)

    def addSuccess(self, test: unittest.TestCase) -> None:
        self._passed = True

    def addError(self, test: Any, err: Any) -> None:
        self._note(test, failure_from(err[1]), skipped=False)

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.addError(test, err)

    def addSkip(self, test: Any, reason: str) -> None:
        self._note(test, Failure(f"it was skipped: {reason}"), skipped=True)

    def _note(self, test: Any, failure: Failure, skipped: bool) -> None:
        if self._verdict.key:
            if not self._verdict.failure:
                self._verdict.failure, self._verdict.skipped = failure, skipped
            return
        # A fixture failed, and unittest will pass over its tests in silence.
        for kind, keys in self._classes.items():
            owners = (
                f"setUpClass ({kind.__module__}.{kind.__qualname__})",
                f"setUpModule ({kind.__module__})",
            )
            for key in keys if str(test) in owners else ():
                cause = self.bridge.doomed.get(key, failure)
                self.bridge.channel.send(Verdict(key, cause, skipped, fatal=not skipped))

    def _set_score(self, score: Any) -> None:
        value = float(score)
        self._verdict.score = value if math.isfinite(value) else 0.0

    def _set_standing(self, value: Any) -> None:
        if isinstance(value, str):
            self._verdict.standing = _shown(value)[:200]
        elif isinstance(value, numbers.Real) and math.isfinite(value):
            self._verdict.standing = float(value)


class _Suite(unittest.TestSuite):
    def _handleModuleFixture(self, test: unittest.TestCase, result: Recorder) -> None:
        """The one point between a class's teardown and the next one's setup."""
        result.stake_class(test)
        super()._handleModuleFixture(test, result)  # type: ignore[misc]


def failure_from(error: BaseException) -> Failure:
    if fault := fault_of(error):
        return Failure(fault=fault)
    kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
    return Failure(_shown(f"{kind}{error}".strip() or "an assertion failed"))


def _shown(text: str) -> str:
    # Addresses differ from run to run, and feedback must not.
    return re.sub(r" at 0x[0-9a-f]+", "", text[:MAX_SHOWN]).encode(errors="replace").decode()


def _redirect(decorator: Any, keyword: str, receiver: Callable[[Any], None]) -> None:
    original = decorator.__call__

    def decorate(self: object, function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def test(*args: Any, **keywords: Any) -> Any:
            return function(*args, **{**keywords, keyword: receiver})

        return original(self, test)

    decorator.__call__ = decorate
