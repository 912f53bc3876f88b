"""Getting a verdict on every test: passing calls to the worker, and starting again after a loss."""

from __future__ import annotations

import time
from contextlib import closing, suppress

from msgspec.structs import replace

from ..config import Settings
from ..sandbox.host import CALLS_PER_CHECK, Host, Lost, Session
from ..sandbox.protocol import WALL_FACTOR, Begin, Call, Callback, Fault, Graded, Returned
from .messages import (
    Abandoned,
    Answered,
    Ask,
    AtStake,
    Failure,
    Finished,
    Order,
    Test,
    Verdict,
)
from .process import Runner

_BY_SECRECY = ("visible", "after_due_date", "after_published", "hidden")


class Conductor:
    def __init__(self, order: Order, settings: Settings, host: Host) -> None:
        self.order, self.settings, self.host = order, settings, host
        self.verdicts: dict[str, Verdict] = {}
        self.problems: list[Fault] = []  # at the submission's top level
        self._dropped: set[str] = set()
        host.order = replace(host.order, functions=_imports(host.order.modules))

    def run(self) -> None:
        """Each level of secrecy has workers of its own, and the most public goes first.

        Tests can leave state to later ones, so a level runs those already decided again.
        """
        tests = self.order.plan.tests
        for level in range(len(_BY_SECRECY)):
            while due := self._due([test for test in tests if self._secrecy(test) <= level]):
                with closing(self.host):
                    self._attempt(due)
                self.problems = self.problems or self.host.problems

    def _secrecy(self, test: Test) -> int:
        return _BY_SECRECY.index(test.visibility or self.settings.visibility.public)

    def _due(self, tests: list[Test]) -> list[Test]:
        due = [test for test in tests if test.key not in self._dropped]
        while due and due[-1].key in self.verdicts:
            due.pop()
        return due

    def _attempt(self, tests: list[Test]) -> None:
        keys = [test.key for test in tests]
        if time.monotonic() > self.host.deadline:
            self._drop(keys, Failure(fault=Fault("deadline")))
            return
        self.host.prepare()
        order = replace(self.order, plan=replace(self.order.plan, tests=tests))
        with closing(Runner(order)) as runner, closing(self._session()) as session:
            self._drop(*self._relay(runner, session, keys))

    def _session(self) -> Session:
        return self.host.open(Begin("", self.settings.limits.call_seconds))

    def _relay(
        self, runner: Runner, session: Session, keys: list[str]
    ) -> tuple[list[str], Failure]:
        """Returns the tests that the end of the run cost, and why."""
        seconds = WALL_FACTOR * CALLS_PER_CHECK * self.settings.limits.call_seconds
        stake, until = keys, self.host.deadline
        limit = self.settings.limits.call_seconds
        ended: list[Failure] = []

        def call_back(request: bytes) -> bytes:
            runner.send(Callback(request))
            with suppress(TimeoutError):
                while isinstance(message := runner.receive(min(until, self.host.deadline)), Ask):
                    runner.send(
                        Answered(session.call(Call(".object", message.request, seconds=limit)))
                    )
                if isinstance(message, Returned):
                    return message.response
                if isinstance(message, Abandoned):
                    ended.append(message.failure)
            raise Lost("timeout", f"{seconds:g} s on one test")

        session.on_callback = call_back
        while True:
            try:
                message = runner.receive(min(until, self.host.deadline))
            except TimeoutError:
                if until >= self.host.deadline:
                    return stake, Failure(fault=Fault("deadline"))
                return stake, Failure(fault=Fault("timeout", f"{seconds:g} s on one test"))
            if isinstance(message, Ask):
                reply = session.call(Call(".object", message.request, seconds=limit))
                if reply.fault:
                    return stake, ended[0] if ended else Failure(fault=reply.fault)
                runner.send(Answered(reply))
            elif isinstance(message, AtStake):
                stake, until = message.keys, time.monotonic() + seconds
            elif isinstance(message, Verdict):
                self.verdicts.setdefault(message.key, message)
            elif isinstance(message, Abandoned):
                return stake, message.failure
            elif isinstance(message, Finished):
                self.order.plan.habits = message.habits or self.order.plan.habits
                return [key for key in keys if key not in self.verdicts], Failure("it did not run")

    def _drop(self, keys: list[str], failure: Failure) -> None:
        self._dropped.update(keys)
        for key in keys:
            self.verdicts.setdefault(key, Verdict(key, failure, fatal=True))


def _imports(modules: dict[str, str]) -> dict[str, Graded]:
    """A worker imports the module of each graded function, so each file poses as one of those."""
    imports: dict[str, Graded] = {}
    for name, file in modules.items():
        package = "/".join(["", *name.split(".")[:-1]])
        if f"/{file}".rpartition("/")[0].endswith(package):  # outside it, it cannot be imported
            imports[f"<{name}>"] = Graded(name.removesuffix(".__init__"))
    return imports
