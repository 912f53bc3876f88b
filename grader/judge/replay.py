"""Running checks against a host, so that one bug costs once."""

from __future__ import annotations

import traceback
from collections.abc import Iterable

from msgspec import Struct

from ..bank import Bank, Check
from ..errors import Refusal
from ..kinds.trial import Trial, Verdict
from ..sandbox.host import Host, Session
from ..sandbox.protocol import Begin

FATAL = ("timeout", "sleep", "crash", "garbled")
_OWN_DOING = ("unwritten", "syntax", "halted")  # no earlier check can have caused these


class Attempt(Struct):
    check: Check
    verdict: Verdict | None = None  # none after a fault of the grader's
    error: str = ""
    called: set[str] = set()
    stubbed: list[str] = []
    doubts: set[str] = set()  # callees that it took to be at fault, before that was decided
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
        return self.ended_by(*FATAL)

    def ended_by(self, *kinds: str) -> bool:
        fault = self.verdict and self.verdict.last_fault
        return bool(fault and fault.kind in kinds)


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
        attempts = self._run(host, checks)
        flawed = [attempt for attempt in attempts if attempt.flawed]
        failing = self.at_fault | {attempt.check.function for attempt in flawed}
        # A function without arguments is an answer, which a stub would give away.
        suspects = {name for name in failing if self.bank.functions[name].parameters}
        for attempt in flawed:
            self._callees.setdefault(attempt.check.function, set()).update(
                attempt.called & suspects
            )
        self.attempts.update((attempt.check.key, attempt) for attempt in attempts)
        if host.can_stub:
            self._follow_through(host, checks, suspects)
        else:
            self._block([attempt for attempt in flawed if attempt.called & suspects])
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

    def _follow_through(self, host: Host, checks: list[Check], suspects: set[str]) -> None:
        """Decides on the suspects, callees first, and stubs each one that is found at fault.

        A function never runs for points once it has a stub. Otherwise it could save its inputs, for
        another function to put to the stub, and return the saved answers in its next run.
        """
        undecided, stubs = set(suspects), set[str]()
        latest = {check.key: self.attempts[check.key] for check in checks}
        while True:
            flawed = [
                run
                for key, run in latest.items()
                if self.attempts[key].flawed and run.check.function not in stubs
            ]
            cleared = suspects - undecided - stubs
            stale = [r for r in flawed if r.called & stubs - {*r.stubbed} or r.doubts & cleared]
            waiting = [run for run in flawed if run.called & undecided]
            decided = undecided - {run.check.function for run in waiting}
            # A rerun waits for all of its callees, unless they are waiting for it.
            due = [run for run in stale if not run.called & undecided] or ([] if decided else stale)
            if due:
                reruns = self._run(host, [run.check for run in due], stubs)
                latest.update((run.check.key, run) for run in reruns)
                self._adopt(reruns)
                continue
            if not undecided:
                return
            if not decided:  # a circle: blame those that also fail alone, or else all
                alone = {run.check.function for run in flawed if not run.called & undecided}
                circle = _circular(waiting) & undecided
                decided = circle & (alone | self.at_fault) or circle
            undecided -= decided
            stubs |= decided & (self.at_fault | {run.check.function for run in flawed})
            self._fatal -= decided - stubs
            self._seen_failing -= decided - stubs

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

    def _run(self, host: Host, checks: list[Check], stubbed: Iterable[str] = ()) -> list[Attempt]:
        running: list[tuple[Attempt, Trial, Session]] = []
        attempts = []

        def finish_one() -> None:
            self._finish(host, *running.pop(host.first_ready([job[2] for job in running])))

        try:
            for check in checks:
                while len(running) >= host.width:
                    finish_one()
                attempts.append(Attempt(check, stubbed=sorted(stubbed)))
                earlier = self.attempts.get(check.key)  # a hang in a used process is sat out twice
                running.append(self._start(host, attempts[-1], not (earlier and earlier.fatal)))
            while running:
                finish_one()
        finally:
            for _, _, session in running:
                session.close()
        return attempts

    def _start(self, host: Host, attempt: Attempt, reuse: bool) -> tuple[Attempt, Trial, Session]:
        trial, attempt.doubts = attempt.check.trial, self._fatal - {*attempt.stubbed}
        session = self.open(host, attempt.check, attempt.stubbed, reuse)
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
        # A caller of a function that is known to fail is run again anyway, with a stub.
        excuses = attempt.called & self._seen_failing - {*attempt.stubbed}
        attempt.doubts = attempt.called & attempt.doubts | (excuses if session.reused else set())
        if attempt.flawed and not (host.can_stub and excuses):
            if session.reused and not attempt.ended_by(*_OWN_DOING):
                self._finish(host, *self._start(host, attempt, reuse=False))
                return
            if self.bank.functions[attempt.check.function].parameters:
                self._seen_failing.add(attempt.check.function)
        if attempt.fatal:
            self._fatal.add(attempt.check.function)


def _circular(attempts: list[Attempt]) -> set[str]:
    """The functions that come to call themselves by way of others."""
    edges: dict[str, set[str]] = {}
    for attempt in attempts:
        edges.setdefault(attempt.check.function, set()).update(attempt.called)
    return {name for name in edges if name in reachable(edges, edges[name])}


def reachable(edges: dict[str, set[str]], start: set[str]) -> set[str]:
    reached, frontier = set(start), list(start)
    while frontier:
        new = edges.get(frontier.pop(), set()) - reached
        reached |= new
        frontier += new
    return reached
