"""Giving a failed row its message: the mistake, what it costs, and an example."""

from __future__ import annotations

import traceback
from contextlib import closing

from msgspec.structs import replace

from ..bank import Check
from ..diagnosis import feedback
from ..diagnosis.diagnose import Diagnosis, diagnose, fingerprint
from ..diagnosis.feedback import Finding
from ..diagnosis.index import SourceIndex
from ..errors import MachineFault
from ..kinds.trial import Evidence, Verdict
from ..result import Row
from ..text import printable
from ..values.compare import Fit
from .runs import CheckRun, Runner
from .score import EDGE_SHARE, NEAR_SHARE

ROUGHLY_CONSISTENT = 100  # allowances, which were sized for the reference's scale


class Explainer:
    """Writes the messages of one grading. Nothing that it finds moves a score."""

    def __init__(self, runner: Runner, words: feedback.Feedback, staff_notes: list[str]) -> None:
        self.runner, self.words, self.staff_notes = runner, words, staff_notes
        self._index = SourceIndex(words.upload, runner.bank.functions.values())

    def explained(self, row: Row, run: CheckRun) -> Row:
        verdict, fault = run.verdict, run.verdict.last_fault
        calls_failing = (run.called & self.runner.charged) - run.stood_in
        if fault and fault.kind == "unwritten" and not verdict.compared and not calls_failing:
            text = self.words.unwritten(run.check.function, fault)
            return replace(row, outcome="not_attempted", headline=text, output=text)
        try:
            found = self._diagnosis(run)
            index = verdict.best_example()
            row = replace(row, fingerprint=fingerprint(verdict, self.words.upload))
            row = self._shown(row, run, index, verdict.trial.evidence(verdict, index), found)
            if found.other_cause is not None and found.other_cause != index:
                other = verdict.trial.evidence(verdict, found.other_cause)
                edge = verdict.trial.cases[found.other_cause].edges[0]
                row.output += f"\n\n{self.words.other_cause(edge, other)}"
            return row
        except MachineFault:
            raise
        except Exception:  # the grade stands, even if no good message can be made
            self.staff_notes.append(f"{row.name}: {traceback.format_exc()}")
            text = "It does not give the expected result."
            return replace(row, outcome="failed", headline=text, output=text)

    def explained_breach(self, row: Row, run: CheckRun) -> Row:
        breach, function = run.verdict.breach, self.runner.bank.functions[run.check.function]
        assert breach is not None
        evidence = Evidence(call=run.verdict.trial.call_text(run.verdict.cases[breach.case]))
        found = Diagnosis(feedback.breach(function, breach), [])
        return self._shown(row, run, breach.case, evidence, found)

    def _shown(
        self, row: Row, run: CheckRun, index: int, evidence: Evidence, found: Diagnosis
    ) -> Row:
        finding = found.finding
        headline = self.words.headline(evidence, finding)
        remarks = self._about_callees(run)
        if row.kind == "values":
            remarks = [*_about_credit(run), *remarks]
        headline = printable(" ".join([headline, *found.facts, *remarks]))
        row = replace(row, outcome="failed", mistake=finding and finding.id, headline=headline)
        row.output = f"{headline}\n\n{self.words.details(evidence)}".rstrip()
        call, fault = run.verdict.cases[index].call, evidence.fault
        if fault and fault.frames and not row.hidden:
            row.location = self.words.location(fault.frames[-1].file, fault.frames[-1].line)
        can_run = not fault or fault.kind not in ("syntax", "unwritten", "policy")
        if call and can_run and call.function == row.function:
            row.failing_arguments, row.failing_keywords = call.arguments, call.keywords
        return row

    def _about_callees(self, run: CheckRun) -> list[str]:
        """Says whose code gave the result that is shown, where it was not all the student's."""
        functions = self.runner.bank.functions
        stood_in = [name for name in functions if name in run.stood_in]
        failing = (run.called & self.runner.charged) - run.stood_in
        with_cache = [name for name in stood_in if functions[name].private]
        wholly = [name for name in stood_in if name not in with_cache]
        remarks = [feedback.stood_in(wholly)] if wholly else []
        if with_cache:
            remarks.append(feedback.own_cache(with_cache))
        if failing:
            remarks.append(feedback.calls_failing([name for name in functions if name in failing]))
        return remarks

    def _diagnosis(self, run: CheckRun) -> Diagnosis:
        check, runs = run.check, [run]
        if check.kind == "values":  # one explanation has to fit them all, the passing ones too
            runs = self.runner.values(check.function, check.audience)
        function = self.runner.bank.functions[check.function]
        verdicts = {item.check.title: item.verdict for item in runs}
        found = diagnose(function, check, verdicts, self._index)
        return found._replace(finding=self._with_own_derivative(check, found.finding))

    def _with_own_derivative(self, check: Check, finding: Finding | None) -> Finding | None:
        if check.hidden or check.kind != "values" or (finding and finding.id == "constant"):
            return finding
        original = self._own_wrong_original(check)
        if original is None:
            return finding
        remark = (
            f"It is the correct derivative of your own {original}, which is wrong: fix that first, "
            "then carry the change over."
        )
        if finding:
            return Finding(finding.id, f"{finding.hint} {remark}")
        return Finding("follows-own-mistake", remark)

    def _own_wrong_original(self, failed: Check) -> str | None:
        """Notices a wrong derivative that faithfully follows the student's own wrong function."""
        for check in self.runner.bank.checks:
            if (check.function, check.kind, check.hidden) != (failed.function, "property", False):
                continue
            original = getattr(check.trial, "of", None)
            if original in self.runner.charged and original != failed.function:
                with closing(self.runner.open(check)) as session:
                    session.submit(check.trial.calls)
                    if check.trial.judge(session).used <= ROUGHLY_CONSISTENT:
                        return original
        return None


def _about_credit(run: CheckRun) -> list[str]:
    credit, parts = run.credit, run.verdict.trial.parts
    paid = sum(part.is_work for part in parts)

    def named(fit: Fit) -> list[str]:
        """The earning parts that have this flaw; none if that is the whole result."""
        fits = run.verdict.failures.values()
        names = [parts[at].name for at in credit.parts if any(own[at] is fit for own in fits)]
        return names if len(names) < paid else []

    remarks = []
    if 0 < len(credit.parts) < paid:
        remarks.append(feedback.parts_earn([parts[index].name for index in credit.parts]))
    if credit.is_slow:
        remarks.append(feedback.too_slow(EDGE_SHARE))
    elif credit.fails_at_edges:
        edges = _edges(run.verdict, credit.parts)
        remarks.append(feedback.only_at_edges(named(Fit.WRONG), edges, EDGE_SHARE))
    if credit.is_imprecise:
        remarks.append(feedback.imprecise(named(Fit.NEAR), NEAR_SHARE))
    return remarks


def _edges(verdict: Verdict, parts: tuple[int, ...]) -> list[str]:
    """As few edges as cover every case on which these parts are wrong."""
    cases = [
        verdict.trial.cases[index].edges
        for index, fits in verdict.failures.items()
        if any(fits[part] is Fit.WRONG for part in parts)
    ]
    edges = []
    while cases:
        found = [edge for case in cases for edge in case]
        edges.append(max(found, key=found.count))
        cases = [case for case in cases if edges[-1] not in case]
    return edges
