"""Grading one submission: which checks run, in what order, and the rows they earn."""

from __future__ import annotations

import time
import traceback
from collections.abc import Collection
from contextlib import closing

from msgspec import Struct

from ..bank import Bank, Check
from ..config import Settings
from ..diagnosis import feedback
from ..errors import MachineFault, Refusal
from ..result import Result, Row, Standing
from ..sandbox.host import Host
from ..sandbox.protocol import Graded, Load
from ..text import listed, printable
from ..upload.matching import Upload
from .explain import Explainer, Illustrator
from .replay import Attempt, Replay
from .score import blank_rows, conventions_name, row_name


class Job(Struct):
    upload: Upload
    bank: Bank
    settings: Settings
    only: Collection[str] | None = None  # the functions to grade, if not all
    illustrator: Illustrator | None = None
    rows: list[Row] | None = None  # where the bank is partial, the rows of the whole
    keep_prints: bool = False


def load_order(upload: Upload, bank: Bank, settings: Settings) -> Load:
    functions = {
        name: Graded("" if function.is_script else function.module, function.ranks)
        for name, function in bank.functions.items()
    }
    limits, imports = settings.limits, settings.imports
    return Load(
        upload.files,
        upload.modules,
        upload.absent,
        functions,
        imports.available,
        imports.forbidden,
        limits.result_mb << 20,
        limits.memory_mb << 20,
    )


def deadline(settings: Settings) -> float:
    return time.monotonic() + settings.limits.total_seconds


def grade(job: Job, host: Host) -> Result:
    """Public cases run first. Their processes are gone before a hidden case is sent to new ones."""
    grading = _Grading(job, host)
    try:
        with closing(host):
            grading.public_values()
            grading.finish_public()
            host.restart()
            grading.hidden_phase()
    except Refusal:
        raise
    except MachineFault as fault:
        grading.result.staff_notes.append(str(fault))
    except Exception:
        grading.result.staff_notes.append(traceback.format_exc())
    return grading.result


def unfinished_rows(bank: Bank, settings: Settings) -> list[Row]:
    rows = blank_rows(bank, settings)
    for row in rows:
        row.output = feedback.GRADER_FAULT
    return rows


class _Grading:
    def __init__(self, job: Job, host: Host) -> None:
        self.job, self.host, self.bank = job, host, job.bank
        host.prepare()
        rows = job.rows or unfinished_rows(job.bank, job.settings)
        rows = [row for row in rows if job.only is None or row.function in job.only]
        self.rows = {row.name: row for row in rows}
        self.result = Result(job.settings.title, job.bank.digest, rows, list(job.upload.notices))
        self.checks = [check for check in job.bank.checks if row_name(check) in self.rows]
        self.replay = Replay(job.bank)
        self.words = feedback.Feedback(job.upload, job.settings.limits)
        self.explainer = Explainer(
            self.replay, host, self.words, job.illustrator, self.result.staff_notes
        )
        self.leads: dict[str, Row] = {}

    def public_values(self) -> None:
        self._settle([c for c in self.checks if c.kind == "values" and not c.hidden])

    def finish_public(self) -> None:
        public = [check for check in self.checks if not check.hidden]
        self._settle(
            [c for c in public if c.kind != "values" and self._computes_something(c.function)]
        )
        self._fill(public)
        problems = [self.words.top_level(problem) for problem in self.host.problems]
        self.result.notices += dict.fromkeys(problems)

    def hidden_phase(self) -> None:
        hidden = [check for check in self.checks if check.hidden]
        titles = {check.title for check in self.checks if not check.hidden}
        # Where the public half failed, the function is already known to be wrong.
        due = [
            check for check in hidden if check.title not in titles or self.rows[check.title].score
        ]
        self._settle(due)
        self._fill(hidden)
        public = {check.function for check in self.checks if not check.hidden}
        surprises = [
            name
            for name, lead in self.leads.items()
            if name in public and lead.hidden and lead.outcome != "error"
        ]
        if surprises:
            self.result.staff_notes.append(
                f"Public cases pass but hidden ones fail for {listed(surprises, 50)}. "
                "The code may be fitted to the public cases, or they may lack a kind of input."
            )

    def _settle(self, checks: list[Check]) -> None:
        self.replay.settle(self.host, checks)
        if self.job.only is None or self.host.has_stand_ins:
            return
        # When only some functions are graded, those that a failing check called may be the cause.
        attempts = [self.replay.attempts[check.key] for check in checks]
        called = {name for attempt in attempts if attempt.flawed for name in attempt.called}
        kinds = {"values", *(check.kind for check in checks if check.kind == "stability")}
        helpers = [
            check
            for check in self.bank.checks
            if check.function in called
            and check.kind in kinds
            and check.key not in self.replay.attempts
            and not check.hidden
        ]
        if helpers:
            self._settle(helpers + [attempt.check for attempt in attempts if attempt.flawed])

    def _computes_something(self, function: str) -> bool:
        """A constant can be symmetric, stable and tidy, so those rows wait for a right value."""
        return any(attempt.passed for attempt in self.replay.values(function))

    def _fill(self, checks: list[Check]) -> None:
        for check in sorted(checks, key=lambda check: check.kind != "values"):
            row, attempt = self.rows[row_name(check)], self.replay.attempts.get(check.key)
            if attempt:
                self._fill_row(row, attempt)
            else:
                twin = self.rows.get(check.title) if check.hidden else None
                _follow(row, twin or self.leads[check.function])
        for check in checks:
            if check.conventions:
                self._fill_conventions(self.rows[conventions_name(check.function)], check)

    def _fill_row(self, row: Row, attempt: Attempt) -> None:
        check, verdict = attempt.check, attempt.verdict
        lead = self.leads.get(check.function)
        if verdict is None:
            self.result.staff_notes.append(f"{row.name}: {attempt.error}")
            self.leads.setdefault(check.function, row)
            return
        row.cases, row.tolerance_used = verdict.compared, verdict.used
        if check.leaderboard and verdict.measure is not None:
            self.result.leaderboard.append(Standing(check.leaderboard, round(verdict.measure, 4)))
        if attempt.passed:
            if self.job.keep_prints:
                row.printed = next(
                    (printable(r.printed, 700) for r in verdict.outputs if r.printed), ""
                )
            _award(row, attempt, bool(attempt.before and not attempt.before.passed))
            return
        fault = verdict.last_fault
        if (
            lead
            and lead.leading
            and lead.kind == "values"
            and not (check.hidden and not lead.hidden)
        ):
            _follow(row, lead, ran=True)
        elif attempt.blocked_by:
            row.outcome, row.output = "blocked", feedback.blocked(attempt.blocked_by)
        elif fault and fault.kind == "unwritten" and not verdict.compared:
            row.outcome, row.output = "not_attempted", self.words.unwritten(check.function, fault)
            row.leading = not lead
        else:
            self.explainer.explain(row, attempt, verdict)
            self._offer_lead(row, check.function)
        self.leads.setdefault(check.function, row)

    def _offer_lead(self, row: Row, function: str) -> None:
        """A function's first failure carries its message; a blocked row has none to carry."""
        if function not in self.leads or self.leads[function].outcome == "blocked":
            self.leads[function], row.leading = row, True

    def _fill_conventions(self, row: Row, check: Check) -> None:
        attempt = self.replay.attempts[check.key]
        verdict = attempt.verdict
        if verdict is None or not self._computes_something(check.function):
            _follow(row, self.leads[check.function])
            return
        row.cases = verdict.compared
        if not verdict.breach:
            _award(row, attempt, bool(attempt.before and attempt.before.passed))
        elif attempt.blocked_by:
            row.outcome, row.output = "blocked", feedback.blocked(attempt.blocked_by)
        else:
            finding = feedback.broken_convention(
                self.bank.functions[check.function], verdict.breach
            )
            evidence = verdict.trial.call_evidence(verdict, verdict.breach.case)
            row.outcome, row.mistake = "failed", finding.id
            self.explainer.show(row, evidence, finding)
            self._offer_lead(row, check.function)


def _award(row: Row, attempt: Attempt, excused: bool) -> None:
    row.outcome, row.score = "passed", row.max_score
    row.output = feedback.excused(attempt.excused_by) if excused else ""


def _follow(row: Row, lead: Row, ran: bool = False) -> None:
    """A row that goes the way of another, which carries the message."""
    row.outcome, row.mistake = lead.outcome, lead.mistake
    if lead.outcome == "failed" and lead.output:
        row.output = f'{"See" if ran else "Not run until this passes:"} "{lead.name}".'
    else:
        row.output = lead.output
