"""Proving that an assignment gives right code full marks, and catches and names wrong code."""

from __future__ import annotations

import json
import textwrap
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from msgspec import convert
from tqdm import tqdm

from ..assignment import Assignment
from ..authoring import hints
from ..config import tomllib
from ..errors import AuthorError
from ..pool import GraderPool, GradingRequest
from ..result import Result, Row
from ..text import listed, points
from .subjects import Subject, alternatives, essentials, mutated, upload_of

EQUIVALENTS = "equivalent.toml"
_CLAIMS = {
    "reference": "the reference earns full marks",
    "migrated": "the reference scores as it does in one process",
    "template": "the template earns nothing",
    "constant": "zero, constant and identity functions earn nothing",
    "choice": "no check rests on an arbitrary sign or tie",
    "caught": "mistakes fail a public check",
    "variant": "correct variants earn full marks",
    "mistake": "mistakes are caught, charged once and named",
    "mutant": "mutants are killed, or listed as equivalent",
}


def validate(assignment: Assignment, trusted: bool, quick: bool) -> bool:
    """Prints what it finds, and says whether the assignment is fit to release."""
    if not assignment.settings.suite:
        assignment.homework().require_no_slips()
    if not assignment.is_frozen:
        hints.record(assignment.bank, assignment.checks, assignment.outdated_hints)
    subjects = list(essentials(assignment))
    if not quick:
        subjects += [*alternatives(assignment), *mutated(assignment)]
    report = _Findings(assignment)
    report.check_catalogue()
    with closing(GraderPool(assignment, trusted)) as pool:
        # Wrong code that loses public points has shown all that it is meant to show.
        wrong = {n: item for n, item in enumerate(subjects) if item.role in ("mistake", "mutant")}
        results = _graded(pool, wrong, public_only=True)
        caught = {place for place, result in results.items() if _lost(result)}
        others = {place: item for place, item in enumerate(subjects) if place not in caught}
        results |= _graded(pool, others, public_only=False)
    for place, subject in enumerate(subjects):
        report.add(subject, results[place])
    print(report.text())
    return not report.problems


def _request(assignment: Assignment, subject: Subject, public_only: bool) -> GradingRequest:
    upload = upload_of(assignment, subject)
    return GradingRequest(upload, subject.graded, find_repairs=False, public_only=public_only)


def _graded(pool: GraderPool, subjects: dict[int, Subject], public_only: bool) -> dict[int, Result]:
    requests = (
        (place, _request(pool.assignment, item, public_only)) for place, item in subjects.items()
    )
    title = "Trying wrong code" if public_only else "Validating"
    return dict(tqdm(pool.grade_all(requests), title, len(subjects), leave=False, disable=None))


class _Findings:
    """What validating an assignment has tried, and the problems that it has found."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.problems: list[str] = []
        self.tried, self.held = Counter[str](), Counter[str]()
        self.equivalent: list[str] = []
        self.usage: dict[str, tuple[float, str]] = {}
        self.reasons = _equivalents(assignment.checks / EQUIVALENTS)

    def check_catalogue(self) -> None:
        """What drawing the bank already showed."""
        bank = self.assignment.bank
        public = {check.function for check in bank.checks if not check.hidden}
        catalogue = [
            m for name in sorted(public) for m in bank.functions[name].mistakes() if m.catalogued
        ]
        ids = Counter(mistake.id for mistake in catalogue)
        for mistake in catalogue:
            problem = ""
            if not mistake.caught:
                problem = "it passes every public check; if it is now right, delete it"
            elif ids[mistake.id] > 1:
                problem = "its id is used twice"
            self._record("caught", mistake.id, problem)

    def add(self, subject: Subject, result: Result) -> None:
        lost = _lost(result)
        if result.has_error:
            problem = "the grader failed:\n" + "\n".join(result.staff_notes)
        elif subject.role == "reference":
            problem = _losses(lost)
            if problem:
                advice = self.assignment.homework().data_advice()
                problem = "\n".join([problem, *result.notices, *advice])
        elif subject.role == "migrated":  # a suite may give even the reference partial credit
            pairs = zip(result.rows, self.assignment.bank.units[0].native_scores)
            problem = _losses([row for row, score in pairs if _falls_short(row, score)])
        elif subject.role == "choice":
            problem = _held_to_choice(subject, lost)
        elif subject.role == "variant":
            if subject.approximate:
                lost = [row for row in lost if row.kind != "stability"]
            problem = _losses(lost)
            self._note_usage(subject, result)
        elif subject.role == "mistake":
            problem = _misjudged(subject, lost)
        elif subject.role == "mutant":
            problem = "" if lost else self._survivor(subject)
        else:
            problem = _unearned(subject, result)
        self._record(subject.role, subject.label, problem)

    def text(self) -> str:
        bank = self.assignment.bank
        cases = sum(check.cases for check in bank.checks)
        size = f"{cases:,} cases" if cases else f"{len(bank.units[0].rows)} tests"
        sections = [f"{self.assignment.settings.title}: {size}, bank {bank.digest}"]
        if self.usage:
            usage = [(name, f"{share:.2%}", label) for name, (share, label) in self.usage.items()]
            sections.append(_aligned([("function", "tolerance used", "at most, by"), *usage]))
        if self.equivalent:
            sections.append("\n".join(["Equivalent mutants:", *self.equivalent]))
        if outdated := self.assignment.outdated_hints:
            sections.append(_about_outdated(outdated))
        claims = [("claim", "holds for", "verdict")]
        for role, claim in _CLAIMS.items():
            held, tried = self.held[role], self.tried[role]
            if tried:
                claims.append((claim, f"{held} of {tried}", "ok" if held == tried else "FAILED"))
        return "\n\n".join([*sections, *self.problems, _aligned(claims)])

    def _record(self, role: str, label: str, problem: str) -> None:
        self.tried[role] += 1
        self.held[role] += not problem
        if problem:
            self.problems.append(f"FAILED {label}: {problem}")

    def _note_usage(self, subject: Subject, result: Result) -> None:
        label = subject.label + (" (accepted approximation)" if subject.approximate else "")
        for row in result.rows:
            if row.function in subject.functions and row.outcome == "passed":
                used = row.tolerance_used, label
                self.usage[row.function] = max(self.usage.get(row.function, used), used)

    def _survivor(self, subject: Subject) -> str:
        definition, _, change = subject.label.partition(": ")
        listed_here = self.reasons.get(definition, {})
        if reason := listed_here.get(change) or listed_here.get("*"):
            self.equivalent.append(f"  {subject.label}\n      {reason}")
            return ""
        key = json.dumps(change, ensure_ascii=False)  # TOML escapes a string as JSON does
        return (
            f"this mutant survived\n{textwrap.indent(subject.diff, '    ')}\n"
            f"  Strengthen a check or, if it changes nothing that matters, add to {EQUIVALENTS} "
            f'beside the checks:\n    [{definition}]\n    {key} = "the reason"'
        )


def _lost(result: Result) -> list[Row]:
    return [row for row in result.rows if row.outcome != "passed"]


def _about_outdated(outdated: dict[str, list[str]]) -> str:
    opening = (
        "The reference has changed since these mistakes were written, so students are not shown "
        "their hints. Reread each one, and edit or delete it. For those that are still true as "
        "they stand, run `grader validate --confirm-hints`."
    )
    lists = (f"{name}: {', '.join(ids)}" for name, ids in outdated.items())
    indents = {"initial_indent": "  ", "subsequent_indent": "    ", "break_on_hyphens": False}
    lines = [textwrap.fill(line, 96, **indents) for line in lists]  # type: ignore[arg-type]
    return "\n".join([textwrap.fill(opening, 96), *lines])


def _falls_short(row: Row, native: float) -> bool:
    return row.score < native - 1e-9 or (row.outcome != "passed" and native >= row.max_score)


def _losses(lost: list[Row]) -> str:
    if not lost:
        return ""
    lead = _lead(lost)
    amount = points(sum(row.max_score - row.score for row in lost))
    return f'loses {amount} points, first on "{lead.name}"\n{textwrap.indent(lead.output, "    ")}'


def _held_to_choice(subject: Subject, lost: list[Row]) -> str:
    if not lost:
        return ""
    advice = textwrap.fill(subject.advice, 96, initial_indent="  ", subsequent_indent="  ")
    return f'correct code that chooses otherwise fails "{_lead(lost).name}".\n{advice}'


def _misjudged(subject: Subject, lost: list[Row]) -> str:
    if not lost:
        return "it is not caught"
    if others := [row for row in lost if row.function not in subject.functions]:
        return f"it is charged to {others[0].function} too, which {_losses(others)}"
    lead = _lead(lost)
    if lead.mistake != subject.label and not lead.hidden:
        named = f"named as {lead.mistake}" if lead.mistake else "not named"
        return f'it is {named} by "{lead.name}"'
    return ""


def _unearned(subject: Subject, result: Result) -> str:
    rows = result.rows
    if subject.functions:
        rows = [row for row in rows if row.function in subject.functions]
    earned = [f'"{row.name}"' for row in rows if row.score]
    if not earned:
        return ""
    problem = f"passes {listed(earned)}"
    if excused := [row for row in rows if row.score and row.excused_by]:
        advice = (
            f"The code that you hand out computes {excused[0].function} by itself, given a correct "
            f"{listed(excused[0].excused_by)}, so it asks for no work of its own. Put the lines "
            "that compute it between solution markers, or remove its check."
        )
        problem += "\n" + textwrap.fill(advice, 96, initial_indent="  ", subsequent_indent="  ")
    return problem


def _lead(lost: list[Row]) -> Row:
    return next((row for row in lost if row.leading), lost[0])


def _equivalents(path: Path) -> dict[str, dict[str, str]]:
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        return convert(tomllib.loads(text), dict[str, dict[str, str]])
    except ValueError as error:
        raise AuthorError(f"{path}: {error}") from None


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
