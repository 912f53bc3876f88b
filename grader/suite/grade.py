"""Grading one submission with a migrated suite: an outcome for every test, and then its row."""

from __future__ import annotations

import time
import traceback
from contextlib import closing

from msgspec import msgpack
from msgspec.structs import replace

from ..diagnosis.feedback import Feedback
from ..errors import MachineFault, Refusal
from ..judge.grade import Job, unfinished_rows
from ..kinds.trial import Evidence
from ..result import LeaderboardEntry, Result
from ..sandbox.host import Host, Session
from ..sandbox.protocol import Begin, Callback, Fault, Returned
from ..text import printable
from ..upload.matching import Upload
from .bridge import CALLS_PER_TEST
from .folder import staged
from .messages import (
    Abandoned,
    Ask,
    AtStake,
    Failure,
    Finished,
    Order,
    Plan,
    Relayed,
    Shortage,
    Test,
    TestOutcome,
)
from .runner import SuiteProcess

_BY_SECRECY = ("visible", "after_due_date", "after_published", "hidden")
_HELPED = "it passes only because your code changes an argument, which it must leave as it is."


def grade_suite(staff_files: dict[str, bytes], job: Job, host: Host) -> Result:
    upload, settings = job.upload, job.settings
    plan = msgpack.decode(job.bank.units[0].plan, type=Plan)
    rows = unfinished_rows(job.bank, settings)
    result = Result(settings.title, job.bank.digest, rows, list(upload.notices))
    suite = SuiteRun(Order("grading", plan, upload.absent, settings), staff_files, upload, host)
    try:
        suite.run()
    except Refusal:
        raise
    except MachineFault as fault:  # the rows without an outcome stay marked as the grader's fault
        result.staff_notes.append(str(fault))
    except Exception:
        result.staff_notes.append(traceback.format_exc())
    words, outcomes = Feedback(upload, settings.limits), suite.outcomes
    result.notices += dict.fromkeys(map(words.top_level, suite.problems))
    for test, row in zip((test for test in plan.tests if not test.leaderboard), rows, strict=True):
        if outcome := outcomes.get(test.key):
            row.score, row.output = score(test, outcome), _output(test, outcome, words)
            row.leading = bool(outcome.failure) or round(row.score - row.max_score, 9) < 0
            row.outcome = "failed" if row.leading else "passed"
    for test in plan.tests:
        outcome = outcomes.get(test.key)
        if test.leaderboard and outcome and not outcome.fatal and outcome.standing is not None:
            result.leaderboard.append(
                LeaderboardEntry(test.leaderboard, outcome.standing, test.order)
            )
    return result


class SuiteRun:
    """Gets an outcome for every test: passes calls to the worker, and starts again after a loss."""

    def __init__(
        self, order: Order, staff_files: dict[str, bytes], upload: Upload, host: Host
    ) -> None:
        self.order, self.staff_files, self.upload, self.host = order, staff_files, upload, host
        self._call_seconds = order.settings.limits.call_seconds
        self.outcomes: dict[str, TestOutcome] = {}
        self.problems: list[Fault] = []  # at the submission's top level
        self._hopeless: set[str] = set()  # tests that ended a run, and are left out of later ones
        present = {name.removesuffix(".__init__") for name in upload.modules}
        loaded = [name for name in order.plan.imported if name in present]
        host.order = replace(host.order, functions={}, imported=loaded, folders=order.plan.folders)

    def run(self) -> None:
        """Each level of secrecy has workers of its own, and the most public goes first.

        Tests can leave state to later ones, so a level runs those already decided again.
        """
        for level in range(len(_BY_SECRECY)):
            tests = [test for test in self.order.plan.tests if self._secrecy(test) <= level]
            outcomes = self._decide(tests, shielded=False)
            if any(outcome.overstepped for outcome in outcomes.values()):
                shielded = self._decide(tests, shielded=True)
                for test in (test for test in tests if test.key in shielded):
                    outcomes[test.key] = _worse(test, outcomes[test.key], shielded[test.key])
            self.outcomes |= outcomes

    def _secrecy(self, test: Test) -> int:
        return _BY_SECRECY.index(test.visibility or self.order.settings.visibility.public)

    def _decide(self, tests: list[Test], shielded: bool) -> dict[str, TestOutcome]:
        """The outcomes of those tests that had none."""
        outcomes = dict(self.outcomes)
        due = [test for test in tests if test.key not in self._hopeless]
        while True:
            while due and due[-1].key in outcomes:
                due.pop()
            if not due:
                return {key: value for key, value in outcomes.items() if key not in self.outcomes}
            order = replace(self.order, plan=replace(self.order.plan, tests=due), shielded=shielded)
            try:
                self._attempt(order, outcomes)
            except _RunEnded as ending:
                lost, failure = ending.args
            due = [test for test in due if test.key not in lost]
            for key in set(lost).difference(outcomes):
                outcomes[key] = TestOutcome(key, failure, fatal=True)
                self._hopeless.add(key)

    def _attempt(self, order: Order, outcomes: dict[str, TestOutcome]) -> None:
        """Runs the suite once, which always ends in `_RunEnded`."""
        if time.monotonic() > self.host.deadline:
            raise _RunEnded(
                [test.key for test in order.plan.tests], Failure(fault=Fault("deadline"))
            )
        with closing(self.host):
            self.host.prepare()
            with (
                staged(order, self.staff_files, self.upload) as order,
                closing(SuiteProcess(order)) as runner,
                closing(self.host.open(Begin("", self._call_seconds))) as session,
            ):
                self.problems = self.problems or self.host.problems
                self._relay(runner, session, order, outcomes)

    def _relay(
        self, runner: SuiteProcess, session: Session, order: Order, outcomes: dict[str, TestOutcome]
    ) -> None:
        stake = keys = [test.key for test in order.plan.tests]

        def serve() -> bytes:
            """Until a callback returns, which gives its response, or the run ends."""
            nonlocal stake
            while not isinstance(message := runner.receive(self.host.deadline), Returned):
                if isinstance(message, Ask):
                    reply = session.call(message.call)
                    if reply.fault:
                        raise _RunEnded(stake, Failure(fault=reply.fault))
                    runner.send(Relayed(reply))
                elif isinstance(message, AtStake):
                    stake = message.keys or keys
                    session.restart_clock(CALLS_PER_TEST * self._call_seconds)
                elif isinstance(message, Shortage):
                    session.note(message.fault)
                elif isinstance(message, TestOutcome):
                    outcomes.setdefault(message.key, message)
                elif isinstance(message, Abandoned):
                    raise _RunEnded(stake, message.failure)
                elif isinstance(message, Finished):
                    self.order.plan.habits = (message.plan or self.order.plan).habits
                    failure = Failure("the suite does not define this test for your submission")
                    raise _RunEnded([key for key in keys if key not in outcomes], failure)
            return message.response

        def call_back(request: bytes) -> bytes:
            runner.send(Callback(request))
            return serve()

        session.on_callback = call_back
        serve()


class _RunEnded(Exception):
    """Its arguments are the tests that the end of the run cost, and why."""


def _worse(test: Test, plain: TestOutcome, shielded: TestOutcome) -> TestOutcome:
    """Changing an argument never helps, yet a test that looks for the change still sees it."""
    if test.leaderboard:
        return shielded
    if score(test, shielded) < score(test, plain) or (shielded.failure and not plain.failure):
        earned = min(score(test, shielded), score(test, plain))
        return replace(shielded, failure=Failure(_HELPED), score=earned)
    return plain


def score(test: Test, outcome: TestOutcome) -> float:
    """A score that the test set counts even above its weight, as extra credit."""
    if outcome.fatal or outcome.skipped:
        return 0.0
    if outcome.score is not None:
        return outcome.score
    # A test that gives the reference its score by `set_score` gives nothing by staying silent.
    return 0.0 if outcome.failure or test.sets_score else test.weight or 0.0


def _output(test: Test, outcome: TestOutcome, words: Feedback) -> str:
    failure = outcome.failure
    if failure is None and outcome.score is None and test.sets_score:
        failure = Failure("the test ended without setting a score")
    if test.hide_errors:
        return test.hide_errors if failure else ""
    parts = [f"Test Failed: {explained(failure, words)}" if failure else "", outcome.printed]
    return printable("\n\n".join(filter(None, parts)))


def explained(failure: Failure, words: Feedback) -> str:
    fault = failure.fault
    if fault is None:
        return failure.text
    if fault.kind == "unwritten" and fault.types:
        fault = replace(fault, kind="exception")  # a suite's user expects its name and message
    return words.failure(Evidence(fault=fault), None)
