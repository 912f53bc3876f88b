"""Collecting and running a suite with pytest, for its fixtures, parameters and plain asserts."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from .importer import Importer
from .messages import Failure
from .recorder import Recorder


def run_suite(recorder: Recorder, importer: Importer | None) -> None:
    """Without an importer the run is native. Nothing outside the suite's folder configures it."""
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    suite = recorder.order.suite
    settings = f"{suite}/pytest.ini" if os.path.exists(f"{suite}/pytest.ini") else os.devnull
    options = ["--rootdir=.", f"--confcutdir={suite}", "-c", settings, "-oaddopts="]
    options += ["-s", "--tb=no", "--continue-on-collection-errors"]
    options += ["-pno:cacheprovider", "-pno:faulthandler"]
    if importer:
        importer.lenient = True  # a name that conftest.py misses must cost only those who use it
    status = pytest.main([suite, *options], plugins=[_Plugin(recorder, importer)])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        recorder.found.errors.append(recorder.printed())


class _Plugin:
    """Passes pytest's events to the recorder."""

    def __init__(self, recorder: Recorder, importer: Importer | None) -> None:
        self.recorder, self.importer = recorder, importer
        self._keys: dict[pytest.Item, str] = {}

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if not (self.importer and isinstance(collector, pytest.Module)):
            return
        keys = self.recorder.keys_in(collector.nodeid)
        self.recorder.bridge.stake(keys, is_import=True)
        try:
            self.importer.load(lambda: collector.obj)
        except BaseException as error:  # pytest wraps the cause in an error of its own
            self.recorder.never_ran(keys, self.recorder.failure_from(error.__cause__ or error))

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        """A file whose tests are all more hidden than this run must not even be imported."""
        file = os.path.relpath(collection_path)
        if self.importer and collection_path.is_file() and not self.recorder.keys_in(file):
            return True
        return None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.recorder.found.errors.append(report.longreprtext)

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        for item in items:
            # A parameter's id can depend on the submission, so repeats are counted instead.
            file, _, name = item.nodeid.partition("::")
            identity = name.partition("[")[0]
            self._keys[item] = self.recorder.collect(file, identity, name, item.function)
        if self.importer:
            wanted = {test.key for test in self.recorder.order.plan.tests}
            items[:] = [item for item in items if self._keys[item] in wanted]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Function) -> Generator[None, Any, Any]:
        self.recorder.start(self._keys[item], item.function)
        try:
            return (yield)
        finally:
            self.recorder.finish()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if report.skipped or hasattr(report, "wasxfail"):
            self.recorder.note(Failure("it was skipped, or expected to fail"), skipped=True)
        elif report.failed:
            error = call.excinfo.value if call.excinfo else AssertionError(report.longreprtext)
            self.recorder.note(self.recorder.failure_from(error))
        return report
