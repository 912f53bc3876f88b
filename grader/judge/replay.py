"""Running checks against a host, so that one bug costs once."""

from __future__ import annotations

import traceback
from collections.abc import Iterable
from functools import partial

from msgspec import Struct

from ..bank import Bank, Check
from ..errors import MachineFault, Refusal
from ..kinds.trial import Verdict
from ..sandbox.host import Host, Session, Task
from ..sandbox.protocol import Begin

FATAL = ("timeout", "sleep", "crash", "garbled")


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
        # This runs ahead of that verdict, to spare the checks that are still to come.
        self._fatal: set[str] = set()  # their callers need not wait for them
        self._callees: dict[str, set[str]] = {}

    def open(self, host: Host, check: Check, stubbed: Iterable[str] = ()) -> Session:
        return host.open(self._begin(host, check, stubbed))

    def _begin(self, host: Host, check: Check, stubbed: Iterable[str]) -> Begin:
        replaced = sorted(stubbed)
        halted = sorted(self._fatal - {*replaced, check.function})
        seconds = check.seconds or host.limits.call_seconds
        return Begin(check.function, seconds, replaced, halted)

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
        if host.has_stand_ins:
            self._follow_through(host, checks, suspects)
        else:
            self._block([attempt for attempt in flawed if attempt.called & suspects])
        settled = [self.attempts[check.key] for check in checks]
        guilty = [attempt for attempt in settled if attempt.flawed and not attempt.blocked_by]
        self.at_fault |= {attempt.check.function for attempt in guilty}
        self._fatal &= self.at_fault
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
        begins = (self._begin(host, check, stubbed) for check in checks)
        tasks = (
            Task(begin, check.trial.calls, partial(self._judge, check, begin))
            for check, begin in zip(checks, begins)
        )
        attempts = host.run(tasks, lambda attempt: attempt.flawed)
        self._fatal |= {attempt.check.function for attempt in attempts if attempt.fatal}
        return attempts

    def _judge(self, check: Check, begin: Begin, session: Session) -> Attempt:
        attempt = Attempt(check, stubbed=begin.stand_ins)
        try:
            attempt.verdict = check.trial.judge(session)
        except (Refusal, MachineFault):
            raise
        except Exception:
            attempt.error = traceback.format_exc()
        attempt.called = session.called - {check.function}
        attempt.doubts = attempt.called.intersection(begin.halted)
        if attempt.fatal:
            self._fatal.add(check.function)
        else:
            self._fatal.discard(check.function)
        return attempt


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
