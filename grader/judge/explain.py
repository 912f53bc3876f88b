"""Giving a failed row its mistake, its example and its picture."""

from __future__ import annotations

import traceback
from contextlib import closing
from typing import Protocol

from msgspec import Struct

from ..bank import Check, Function
from ..diagnosis import feedback
from ..diagnosis.catalogue import diagnose, fingerprint
from ..diagnosis.patterns import Finding
from ..kinds.derivative import Derivative
from ..kinds.trial import Evidence, Verdict
from ..result import Row
from ..sandbox.host import Host, Session
from .replay import Attempt, Replay

ROUGHLY_CONSISTENT = 100  # allowances, which were sized for the reference's scale


class Illustrator(Protocol):
    """Improves on a failure's message with the help of the reference. It never moves a score."""

    def shrink(
        self, attempt: Attempt, finding: Finding | None, session: Session
    ) -> Verdict | None: ...

    def picture(self, attempt: Attempt, session: Session) -> bytes | None: ...


class Explainer(Struct):
    replay: Replay
    host: Host
    words: feedback.Feedback
    illustrator: Illustrator | None
    staff_notes: list[str]

    def explain(self, row: Row, attempt: Attempt, verdict: Verdict) -> None:
        check = attempt.check
        function = self.replay.bank.functions[check.function]
        together = (
            self.replay.values(check.function, check.hidden)
            if check.kind == "values"
            else [attempt]
        )
        finding = None
        row.outcome, row.output = "failed", "It does not give the expected result."
        try:
            finding = diagnose(function, together)
            finding = self._with_own_derivative(function, check, finding)
            row.mistake, row.fingerprint = finding and finding.id, fingerprint(verdict)
            self.show(row, self._evidence(attempt, verdict), finding)
            if self.illustrator and not check.hidden:
                self._illustrate(row, attempt, finding, self.illustrator)
        except Exception:  # the grade stands, even if no good message can be made
            self.staff_notes.append(f"{row.name}: {traceback.format_exc()}")

    def show(self, row: Row, evidence: Evidence, finding: Finding | None) -> None:
        row.output = self.words.failure(evidence, finding)
        runs = not evidence.fault or evidence.fault.kind not in ("syntax", "unwritten", "policy")
        row.failing_arguments = evidence.arguments if runs else None

    def _evidence(self, attempt: Attempt, verdict: Verdict) -> Evidence:
        return verdict.trial.evidence(verdict, verdict.smallest_wrong())

    def _illustrate(
        self, row: Row, attempt: Attempt, finding: Finding | None, illustrator: Illustrator
    ) -> None:
        fault = attempt.verdict and attempt.verdict.last_fault
        if fault and fault.kind != "exception":
            return
        with closing(self.replay.open(self.host, attempt.check, attempt.stubbed)) as session:
            if smaller := illustrator.shrink(attempt, finding, session):
                self.show(row, smaller.trial.evidence(smaller, smaller.smallest_wrong()), finding)
            row.picture = illustrator.picture(attempt, session)

    def _with_own_derivative(
        self, function: Function, failed: Check, finding: Finding | None
    ) -> Finding | None:
        """Notices a wrong derivative that faithfully follows the student's own wrong function."""
        if failed.hidden or failed.kind != "values" or (finding and finding.id == "constant"):
            return finding
        for check in self.replay.bank.checks:
            if (check.function, check.kind, check.hidden) != (function.name, "property", False):
                continue
            trial = check.trial
            if isinstance(trial, Derivative) and trial.of in self.replay.at_fault:
                with closing(self.replay.open(self.host, check)) as session:
                    session.submit(trial.calls)
                    if trial.judge(session).used > ROUGHLY_CONSISTENT:
                        continue
                remark = (
                    f"It is the correct derivative of your own {trial.of}, which is wrong: fix "
                    "that first, then carry the change over."
                )
                if finding:
                    return Finding(finding.id, f"{finding.hint} {remark}")
                return Finding("follows-own-mistake", remark)
        return finding
