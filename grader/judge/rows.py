"""Turning the runs of a function's checks into its rows, with one full message among them."""

from __future__ import annotations

import math
from collections.abc import Set
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..bank import Check
from ..diagnosis import feedback
from ..result import Row
from ..text import printable
from .runs import CheckRun, Runner
from .score import conventions_name, row_name

if TYPE_CHECKING:
    from .explain import Explainer

ONLY_PUBLIC_CASES = "only-public-cases"


class Scoresheet:
    """The rows of one grading by name. Each is replaced once, when its check has been decided."""

    def __init__(
        self, rows: list[Row], runner: Runner, words: feedback.Feedback, keep_prints: bool
    ) -> None:
        self.rows = {row.name: row for row in rows}
        self.leads: dict[str, Row] = {}  # each function's row that says what is wrong with it
        self.staff_notes: list[str] = []
        self._runner, self._words, self._keep_prints = runner, words, keep_prints

    @cached_property
    def _explainer(self) -> Explainer:
        from .explain import Explainer  # a correct submission needs none of it

        return Explainer(self._runner, self._words, self.staff_notes)

    def computes_something(self, function: str) -> bool:
        """A constant can be symmetric, stable and tidy, so those rows wait for a right value."""
        return any(run.credit.share for run in self._runner.values(function))

    def share(self, check: Check) -> float:
        """Of a check's points. Its hidden half never earns a greater share than its public one."""
        run = self._runner.runs.get(check.key)
        if run is None or run.blocked_by:
            return 1.0 if run and run.passed else 0.0
        share = run.credit.share
        if check.kind != "values" and not run.passed:
            # What is wrong with the values shows in the other checks too, and costs them no more.
            runs = self._runner.values(check.function)
            runs += self._runner.values(check.function, check.audience)
            share = min([other.credit.share for other in runs if not other.passed], default=0)
        twin = self._runner.runs.get((check.title, "public")) if check.hidden else None
        return min(share, self.share(twin.check)) if twin else share

    def decide(self, checks: list[Check]) -> None:
        for check in sorted(checks, key=lambda check: check.kind != "values"):
            self._enter(self._row_of(check))
        for check in checks:
            if check.conventions:
                self._enter(self._conventions_row(check))

    def forfeit(self, check: Check) -> None:
        """Takes all points from a function that works only on the cases in the handout.

        If it failed a public check outright, that bug is the likely cause and keeps the message.
        """
        lead = self.leads.get(check.function)
        if lead is None or lead.score or not lead.headline:
            lead = self.rows[check.title]
            fault = self._runner.runs[check.key].verdict.last_fault
            text = feedback.memorized(check.function, fault)
            lead = replace(_blank(lead), outcome="failed", cases=lead.cases, leading=True)
            lead.mistake, lead.headline, lead.output = ONLY_PUBLIC_CASES, text, text
        for name, row in self.rows.items():
            if row.function == check.function and not row.hidden:
                self.rows[name] = _following(_blank(row), lead, was_run=True)
        self.rows[lead.name] = self.leads[check.function] = lead

    def _enter(self, row: Row) -> None:
        """A function's first failure is its lead. A blocked row has no message, so it gives way."""
        self.rows[row.name] = row
        if row.outcome == "passed" or row.function is None:
            return
        lead = self.leads.get(row.function)
        has_message = row.outcome in ("failed", "not_attempted") and bool(row.headline)
        if lead is None or (lead.outcome == "blocked" and has_message):
            self.leads[row.function], row.leading = row, has_message

    def _row_of(self, check: Check) -> Row:
        row, run = self.rows[row_name(check)], self._runner.runs.get(check.key)
        lead = self.leads.get(check.function)
        twin = self.rows.get(check.title) if check.hidden else None
        if check.key in self._runner.errors:
            return row
        cause = twin if twin and twin.headline else lead or row
        if run is None:
            return _following(row, cause, was_run=False)
        share = self.share(check)
        row = replace(row, cases=run.verdict.compared, tolerance_used=run.verdict.used)
        row.score = row.max_score if share == 1 else round(row.max_score * share, 6)
        if share == 1:
            row.printed = _printed(run) if self._keep_prints else ""
            return self._passed(row, run, is_excused=bool(run.own and not run.own.passed))
        if run.blocked_by:
            return self._blocked(row, run)
        if twin and twin.outcome != "passed" and row.score == twin.score:
            return _following(row, cause, was_run=True)
        if not (lead and lead.leading and lead.kind == "values" and lead.hidden == row.hidden):
            return self._explainer.explained(row, run)
        if check.kind == "values" and lead.outcome == "failed":
            explained = self._explainer.explained(row, run)
            if self._has_own_cause(explained, lead):
                return replace(explained, leading=True)
        return _following(row, lead, was_run=True)

    def _has_own_cause(self, row: Row, lead: Row) -> bool:
        if row.mistake or lead.mistake:
            return row.mistake not in (None, lead.mistake)
        return not math.isclose(
            row.score * lead.max_score, lead.score * row.max_score, abs_tol=1e-4
        )

    def _conventions_row(self, check: Check) -> Row:
        row, run = self.rows[conventions_name(check.function)], self._runner.runs.get(check.key)
        if run is None or not self.computes_something(check.function):
            return _following(row, self.leads[check.function], was_run=False)
        row = replace(row, cases=run.verdict.compared)
        if not run.breaks_convention:
            row.score = row.max_score
            return self._passed(row, run, is_excused=bool(run.own and run.own.passed))
        if run.blocked_by:
            return self._blocked(row, run)
        return self._explainer.explained_breach(row, run)

    def _passed(self, row: Row, run: CheckRun, is_excused: bool) -> Row:
        causes = self._in_order(run.stood_in or run.stand_ins) if is_excused else []
        output = feedback.excused(causes) if causes else ""
        return replace(row, outcome="passed", excused_by=causes, output=output)

    def _blocked(self, row: Row, run: CheckRun) -> Row:
        causes = self._in_order(run.blocked_by)
        return replace(row, outcome="blocked", blocked_by=causes, output=feedback.blocked(causes))

    def _in_order(self, names: Set[str]) -> list[str]:
        return [name for name in self._runner.bank.functions if name in names]


def _following(row: Row, lead: Row, was_run: bool) -> Row:
    """A row that goes the way of another, which carries the message."""
    row = replace(row, outcome=lead.outcome, mistake=lead.mistake, output=lead.output)
    row.blocked_by, row.location, row.is_skipped = lead.blocked_by, lead.location, not was_run
    if lead.outcome == "failed":
        row.output = feedback.see(lead.name, was_run)
    return row


def _blank(row: Row) -> Row:
    return Row(
        row.name, row.number, row.unit, row.function, row.kind, row.max_score, row.visibility
    )


def _printed(run: CheckRun) -> str:
    prints = (case.reply.printed for case in run.verdict.cases if case.reply.printed)
    return printable(next(prints, ""), 700)
