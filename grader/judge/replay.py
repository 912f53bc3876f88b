"""Running checks against a host, so that one bug costs once."""

from __future__ import annotations

import traceback
from collections.abc import Iterable

from msgspec import Struct

from ..errors import Refusal
from ..sandbox.protocol import Begin
from ..sandbox.session import Host, Session
from .bank import Bank, Check
from .trial import Trial, Verdict

FATAL = ("timeout", "sleep", "crash", "garbled")
_OWN_DOING = ("unwritten", "syntax", "halted")  # no earlier check can have caused these


class Attempt(Struct):
    check: Check
    verdict: Verdict | None = None  # none after a fault of the grader's
    error: str = ""
    called: set[str] = set()
    stubbed: list[str] = []
    excused_by: list[str] = []  # the functions at fault that were replaced for it to pass
    blocked_by: list[str] = []
    before: Attempt | None = None  # the run with the student's own functions throughout

    @property
    def passed(self) -> bool:
        return self.verdict is not None and not self.verdict.wrong

    @property
    def flawed(self) -> bool:
        verdict = self.verdict
        return verdict is not None and bool(
            verdict.wrong or (self.check.conventions and verdict.breach)
        )

    @property
    def fatal(self) -> bool:
        fault = self.verdict and self.verdict.last_fault
        return bool(fault and fault.kind in FATAL)


class Replay:
    def __init__(self, bank: Bank) -> None:
        self.bank = bank
        self.attempts: dict[tuple[str, bool], Attempt] = {}
        self.at_fault: set[str] = set()  # settled: they fail through no other function
        # These two run ahead of that verdict, to spare the checks that are still to come.
        self._fatal: set[str] = set()  # their callers need not wait for them
        self._seen_failing: set[str] = set()  # their callers' failures need no repeat
        self._callees: dict[str, set[str]] = {}

    def open(
        self, host: Host, check: Check, stubbed: Iterable[str] = (), reuse: bool = False
    ) -> Session:
        replaced = sorted(stubbed)
        halted = sorted(self._fatal - {*replaced, check.function})
        seconds = check.seconds or host.limits.call_seconds
        return host.open(Begin(check.function, seconds, replaced, halted), reuse)

    def values(self, function: str, hidden: bool = False) -> list[Attempt]:
        return [
            attempt
            for attempt in self.attempts.values()
            if attempt.check.function == function
            and (attempt.check.kind, attempt.check.hidden) == ("values", hidden)
        ]

    def settle(self, host: Host, checks: list[Check]) -> None:
        """Runs the checks, and charges each failure to the function that causes it."""
        attempts = self._run(host, [(check, set()) for check in checks])
        flawed = [attempt for attempt in attempts if attempt.flawed]
        failing = self.at_fault | {attempt.check.function for attempt in flawed}
        # A function without arguments is an answer, which a stub would give away.
        suspects = {name for name in failing if self.bank.functions[name].parameters}
        for attempt in flawed:
            self._callees.setdefault(attempt.check.function, set()).update(
                attempt.called & suspects
            )
        victims = [attempt for attempt in flawed if attempt.called & suspects]
        self.attempts.update((attempt.check.key, attempt) for attempt in attempts)
        if host.can_stub:
            self._follow_through(host, victims, suspects)
        else:
            self._block(victims)
        settled = [self.attempts[check.key] for check in checks]
        guilty = [attempt for attempt in settled if attempt.flawed and not attempt.blocked_by]
        self.at_fault |= {attempt.check.function for attempt in guilty}
        self._fatal &= self.at_fault
        self._seen_failing = self.at_fault & suspects
        for attempt in settled:
            if attempt.before:
                attempt.excused_by = self._causes(attempt.before) or sorted(
                    attempt.called & suspects
                )

    def _follow_through(self, host: Host, victims: list[Attempt], suspects: set[str]) -> None:
        reruns = self._run(host, [(v.check, suspects - {v.check.function}) for v in victims])
        asked: dict[str, set[str]] = {}
        for rerun in reruns:
            asked.setdefault(rerun.check.function, set()).update(rerun.called & suspects)
        circular = {name for name in asked if name in reachable(asked, asked[name])}
        self._adopt([rerun for rerun in reruns if rerun.check.function not in circular])
        # A stub knows nothing of a student's extra parameters. Where it stood in for a function
        # that has now been cleared, try once more with that function's own code.
        still = {run.check.function for run in self.attempts.values() if run.flawed}
        cleared = suspects - still - self.at_fault
        retries = [
            (rerun.check, suspects - cleared - {rerun.check.function})
            for rerun in reruns
            if rerun.flawed and rerun.called & cleared and rerun.check.function not in circular
        ]
        self._adopt([retry for retry in self._run(host, retries) if not retry.flawed])

    def _adopt(self, reruns: list[Attempt]) -> None:
        for rerun in reruns:
            standing = self.attempts[rerun.check.key]
            if rerun.passed or not standing.passed:
                rerun.before = standing.before or standing
                self.attempts[rerun.check.key] = rerun
                if not rerun.fatal:
                    self._fatal.discard(rerun.check.function)

    def _block(self, victims: list[Attempt]) -> None:
        """Without a reference, all that can be done is to say what to fix first."""
        for victim in victims:
            reached = reachable(self._callees, victim.called)
            if victim.check.function not in reached:
                first = {name for name in reached if name in self.at_fault or self._is_root(name)}
                victim.blocked_by = self._in_order(first)

    def _is_root(self, name: str) -> bool:
        callees = self._callees.get(name)
        return callees is not None and (not callees or name in reachable(self._callees, callees))

    def _causes(self, attempt: Attempt) -> list[str]:
        reached = reachable(self._callees, attempt.called)
        return self._in_order(reached & self.at_fault - {attempt.check.function})

    def _in_order(self, names: set[str]) -> list[str]:
        return [name for name in self.bank.functions if name in names]

    def _run(self, host: Host, jobs: list[tuple[Check, set[str]]]) -> list[Attempt]:
        running: list[tuple[Attempt, Trial, Session]] = []
        attempts = []

        def finish_one() -> None:
            self._finish(host, *running.pop(host.first_ready([job[2] for job in running])))

        try:
            for check, stubbed in jobs:
                while len(running) >= host.width:
                    finish_one()
                attempts.append(Attempt(check, stubbed=sorted(stubbed)))
                running.append(self._start(host, attempts[-1], reuse=True))
            while running:
                finish_one()
        finally:
            for _, _, session in running:
                session.close()
        return attempts

    def _start(self, host: Host, attempt: Attempt, reuse: bool) -> tuple[Attempt, Trial, Session]:
        trial, session = (
            attempt.check.trial(),
            self.open(host, attempt.check, attempt.stubbed, reuse),
        )
        if trial.calls:
            session.submit(trial.calls)
        return attempt, trial, session

    def _finish(self, host: Host, attempt: Attempt, trial: Trial, session: Session) -> None:
        try:
            attempt.verdict = trial.judge(session)
        except Refusal:
            raise
        except Exception:
            attempt.error = traceback.format_exc()
        finally:
            session.close()
        attempt.called = session.called - {attempt.check.function}
        fault = attempt.verdict and attempt.verdict.last_fault
        # A caller of a function that is known to fail gets its new process with the stubs.
        excusable = host.can_stub and attempt.called & self._seen_failing
        if (
            session.reused
            and attempt.flawed
            and not (excusable or (fault and fault.kind in _OWN_DOING))
        ):
            self._finish(host, *self._start(host, attempt, reuse=False))
            return
        if (
            attempt.flawed
            and not excusable
            and self.bank.functions[attempt.check.function].parameters
        ):
            self._seen_failing.add(attempt.check.function)
        if attempt.fatal:
            self._fatal.add(attempt.check.function)


def reachable(edges: dict[str, set[str]], start: set[str]) -> set[str]:
    reached, frontier = set(start), list(start)
    while frontier:
        new = edges.get(frontier.pop(), set()) - reached
        reached |= new
        frontier += new
    return reached
