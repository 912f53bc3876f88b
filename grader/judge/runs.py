"""Running checks on the student's own code, and again with stand-ins where blame asks for it."""

from __future__ import annotations

import traceback
from collections.abc import Iterable, Set
from functools import cached_property, partial

from msgspec import Struct

from ..bank import Audience, Bank, Check
from ..errors import MachineFault, Refusal
from ..kinds.trial import Verdict
from ..sandbox.host import Host, Session, Task
from ..sandbox.protocol import Begin
from .blame import Observation, blame, first_causes
from .score import Credit, credit

_COSTS_THE_PROCESS = ("timeout", "sleep", "crash", "garbled")
Key = tuple[str, Audience]


class CheckRun(Struct, dict=True):
    """One run of a check, and its verdict."""

    check: Check
    verdict: Verdict
    called: frozenset[str]
    stand_ins: frozenset[str] = frozenset()  # those that were on offer
    stood_in: frozenset[str] = frozenset()  # those that really answered
    own: CheckRun | None = None  # the run that had the student's own functions throughout
    blocked_by: frozenset[str] = frozenset()

    @property
    def passed(self) -> bool:
        return not self.verdict.failures

    @property
    def breaks_convention(self) -> bool:
        return self.check.conventions and self.verdict.breach is not None

    @property
    def is_flawed(self) -> bool:
        return not self.passed or self.breaks_convention

    @cached_property
    def credit(self) -> Credit:
        return credit(self.verdict)

    @property
    def worth(self) -> tuple[float, bool]:
        return self.credit.share, not self.breaks_convention


class Runner:
    """Runs checks in stages, and keeps the best run of each and the functions that are charged."""

    def __init__(self, bank: Bank, host: Host) -> None:
        self.bank, self.host = bank, host
        self.runs: dict[Key, CheckRun] = {}
        self.errors: dict[Key, str] = {}  # where the grader itself failed
        self.charged: frozenset[str] = frozenset()
        self._hanging: dict[str, frozenset[str]] = {}  # with what each called before it hung

    def run_stage(self, checks: list[Check]) -> None:
        latest = {run.check.key: run for run in self._run(checks, frozenset())}
        self.runs.update(latest)
        if not self.host.has_stand_ins:
            self._block([run for run in latest.values() if run.is_flawed])
            return
        charged: frozenset[str] = frozenset()
        while True:
            failed = [run for key, run in latest.items() if self.runs[key].is_flawed]
            charged, due = blame(list(map(self._observed, failed)), charged, self.charged)
            if not due:
                self.charged = charged
                return
            for key in (failed[index].check.key for index in due):
                del latest[key]
            for rerun in self._run([failed[index].check for index in due], charged):
                best = self.runs[rerun.check.key]
                latest[rerun.check.key], rerun.own = rerun, best.own or best
                if rerun.worth >= best.worth:
                    self.runs[rerun.check.key] = rerun

    def values(self, function: str, audience: Audience = "public") -> list[CheckRun]:
        """The runs that show whether a function computes the right thing."""
        checks = self._values_checks.get(function, [])
        keys = (check.key for check in checks if check.audience == audience)
        return [self.runs[key] for key in keys if key in self.runs]

    def open(self, check: Check, stand_ins: Iterable[str] = ()) -> Session:
        """A session in a new process, for finding out more about a failure."""
        return self.host.open(self._begin(check, frozenset(stand_ins)))

    @cached_property
    def _values_checks(self) -> dict[str, list[Check]]:
        found: dict[str, list[Check]] = {}
        for check in self.bank.checks:
            if check.kind == "values":
                found.setdefault(check.function, []).append(check)
        return found

    def _block(self, failed: list[CheckRun]) -> None:
        for run, causes in zip(
            failed, first_causes(list(map(self._observed, failed)), self.charged)
        ):
            run.blocked_by = frozenset(causes)
        self.charged |= {run.check.function for run in failed if not run.blocked_by}

    def _observed(self, run: CheckRun) -> Observation:
        allowed = self.bank.may_use(run.check)
        return Observation(run.check.function, run.called & allowed, run.stand_ins)

    def _run(self, checks: list[Check], charged: Set[str]) -> list[CheckRun]:
        begins = (self._begin(check, charged) for check in checks)
        tasks = (
            Task(begin, check.trial.calls, partial(self._judge, check, begin))
            for check, begin in zip(checks, begins)
        )
        runs = self.host.run(tasks, lambda run: run is not None and run.is_flawed)
        return [run for run in runs if run is not None]

    def _begin(self, check: Check, charged: Set[str]) -> Begin:
        begin = Begin(check.function, check.seconds or self.host.limits.call_seconds)
        # A caller need not sit out a hang, or any other failure, of which it will be excused.
        hopeless = self._excuses(check).union(self._hanging)
        if charged or hopeless:
            allowed = self.bank.may_use(check)
            begin.stand_ins = sorted(allowed.intersection(charged))
            begin.halted = sorted(allowed.intersection(hopeless).difference(charged))
        return begin

    def _excuses(self, check: Check) -> frozenset[str]:
        """For secret cases, the functions whose stand-ins alone made the public ones pass."""
        public = self.runs.get((check.title, "public"))
        if not check.hidden or public is None or check.function in self.charged:
            return frozenset()
        if public.passed and public.own and not public.own.passed:
            return public.stood_in
        return frozenset()

    def _judge(self, check: Check, begin: Begin, session: Session) -> CheckRun | None:
        try:
            verdict = check.trial.judge(session)
        except (Refusal, MachineFault):
            raise
        except Exception:
            self.errors[check.key] = traceback.format_exc()
            return None
        called = set(session.called)
        for name in session.called.intersection(begin.halted):
            called |= self._hanging.get(name, frozenset())
        called.discard(check.function)
        fault = verdict.last_fault
        if check.kind == "values" and not check.hidden:
            if fault and fault.kind in _COSTS_THE_PROCESS and not verdict.compared:
                self._hanging[check.function] = frozenset(called)
            elif verdict.compared:
                self._hanging.pop(check.function, None)
        stand_ins, stood_in = frozenset(begin.stand_ins), frozenset(session.stood_in)
        return CheckRun(check, verdict, frozenset(called), stand_ins, stood_in)
