"""Collecting and running a suite with unittest, as gradescope-utils does."""

from __future__ import annotations

import importlib
import re
import unittest
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from .importer import Importer
from .messages import Failure
from .recorder import Recorder


def run_suite(recorder: Recorder, importer: Importer | None) -> None:
    """Without an importer the run is native, and finds the tests as `discover` does."""
    order, loader = recorder.order, _RecordingLoader(recorder)
    if importer is None:
        sources = (path.read_bytes() for path in Path(order.suite).glob("*.py"))
        relative = any(re.search(rb"^\s*from \.", source, re.MULTILINE) for source in sources)
        loader.discover(order.suite, top_level_dir="." if relative else None)
        recorder.found.errors += map(str, loader.errors)
        keys = list(loader.cases)
    else:
        for file in dict.fromkeys(test.file for test in order.plan.tests):
            recorder.bridge.stake(recorder.keys_in(file), is_import=True)
            try:
                loader.loadTestsFromModule(importer.load(partial(importlib.import_module, file)))
            except (Exception, SystemExit) as error:
                recorder.never_ran(recorder.keys_in(file), recorder.failure_from(error))
        keys = [test.key for test in order.plan.tests if test.key in loader.cases]
    cases = {key: loader.cases[key] for key in keys}
    _Suite(cases.values()).run(_RecordingResult(recorder, cases))


class _RecordingLoader(unittest.TestLoader):
    """Tells the recorder of each test that it loads."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder
        self.cases: dict[str, unittest.TestCase] = {}

    def loadTestsFromModule(self, module: ModuleType, *args: Any, **keywords: Any) -> Any:
        suite = super().loadTestsFromModule(module, *args, **keywords)
        for case in _flattened(suite):
            name = case.shortDescription() or str(case)
            key = self.recorder.collect(module.__name__, case.id(), name, _method(case))
            self.cases[key] = case
        return suite


class _RecordingResult(unittest.TestResult):
    """Passes unittest's events to the recorder."""

    def __init__(self, recorder: Recorder, cases: dict[str, unittest.TestCase]) -> None:
        super().__init__()
        self.recorder = recorder
        self._keys = {id(case): key for key, case in cases.items()}
        self._classes: dict[type, list[str]] = {}
        for key, case in cases.items():
            self._classes.setdefault(type(case), []).append(key)
        self._passed = False

    def stake_class(self, test: unittest.TestCase) -> None:
        self.recorder.bridge.stake(self._classes[type(test)])

    def startTest(self, test: unittest.TestCase) -> None:
        self._passed = False
        self.recorder.start(self._keys[id(test)], _method(test))

    def stopTest(self, test: unittest.TestCase) -> None:
        if not self._passed:
            self.recorder.note(Failure("it was expected to fail"), skipped=True)
        self.recorder.finish()
        self.stake_class(test)

    def addSuccess(self, test: unittest.TestCase) -> None:
        self._passed = True

    def addError(self, test: Any, err: Any) -> None:
        self._note(test, self.recorder.failure_from(err[1]), skipped=False)

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.addError(test, err)

    def addSkip(self, test: Any, reason: str) -> None:
        self._note(test, Failure(f"it was skipped: {reason}"), skipped=True)

    def _note(self, test: Any, failure: Failure, skipped: bool) -> None:
        if self.recorder.outcome.key:
            self.recorder.note(failure, skipped)
            return
        for kind, keys in self._classes.items():
            module = kind.__module__
            if str(test) in (
                f"setUpClass ({module}.{kind.__qualname__})",
                f"setUpModule ({module})",
            ):
                self.recorder.never_ran(keys, failure, skipped)


class _Suite(unittest.TestSuite):
    """Puts a class's tests at stake while its fixtures run."""

    def _handleModuleFixture(self, test: unittest.TestCase, result: _RecordingResult) -> None:
        """The one point between a class's teardown and the next one's setup."""
        result.stake_class(test)
        super()._handleModuleFixture(test, result)  # type: ignore[misc]


def _method(case: unittest.TestCase) -> Any:
    return getattr(case, case._testMethodName)


def _flattened(suite: Any) -> Iterator[unittest.TestCase]:
    if isinstance(suite, unittest.TestCase):
        yield suite
    else:
        for part in suite:
            yield from _flattened(part)
