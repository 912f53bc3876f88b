"""report.html, for staff. It counts submissions, so that a group counts once."""

from __future__ import annotations

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..report.html import templates
from ..report.summary import summary
from ..result import Outcome, Row
from ..text import points, printable
from .excerpts import Excerpt, has_message
from .policies import Student
from .store import SubmissionRecord
from .tables import NOTICEABLE, ClassTables, GradeChange

MAX_MESSAGE = 4_000  # characters; results.json has the whole of it
REASONS_NAMED = 3  # for each student who moves; changes.csv has every check
MAX_BINS = 20


class ShownRow(NamedTuple):
    """A row that did not pass, without what the page does not show."""

    name: str
    outcome: Outcome
    score: float
    max_score: float
    output: str
    is_skipped: bool
    has_message: bool


class ShownSubmission(NamedTuple):
    """A line of the table of students. `pieces` are the numbers of the parts of its feedback."""

    students: list[Student]
    score: float | None
    max_score: float
    pieces: list[int]
    first_flag: str  # the reason, if it has no score
    losses: dict[str, float]  # the points lost on each function or file, as negative numbers


class Example(NamedTuple):
    """One submission's failure, shown for all of its group."""

    submission: str
    mistake: str | None
    headline: str
    pieces: list[int]


class FailureGroup(NamedTuple):
    """Submissions that have one mistake in common, with an example for each function it is in."""

    title: str
    members: dict[str, None]
    examples: dict[str, Example]


class ClassReport:
    """Takes one record at a time and keeps only what the page shows.

    Classmates share most of their feedback and many lines of code. So the page holds each distinct
    piece and line once, and a submission is a list of their numbers.
    """

    def __init__(self, title: str) -> None:
        self._title = title
        self._submissions: dict[str, ShownSubmission] = {}
        self._pieces: dict[tuple[str, Hashable], int] = {}
        self._lines: dict[str, int] = {}
        self._flagged: dict[str, list[str]] = {}
        self._named: dict[Hashable, FailureGroup] = {}
        self._unnamed: dict[Hashable, FailureGroup] = {}
        self._missing: dict[str, list[str]] = {}
        self._unwritten: dict[str, list[str]] = {}
        self._tried, self._passed = Counter[str](), Counter[str]()

    def add(self, record: SubmissionRecord) -> None:
        name, result, score = record.submission, record.final, record.grade.score
        pieces, losses = [], defaultdict[str, float](float)
        for flag in record.flags:
            self._flagged.setdefault(printable(flag, MAX_MESSAGE), []).append(name)
            pieces.append(self._piece("flag", printable(flag, MAX_MESSAGE)))
        if result and score is not None:
            lines = summary(result, with_start=False)
            pieces += [self._piece("notice", line[:MAX_MESSAGE]) for line in lines]
            self._tried.update(row.name for row in result.rows)
            self._passed.update(row.name for row in result.rows if row.outcome == "passed")
            absent: dict[str, str] = {}
            for file, functions in record.missing.items():
                self._missing.setdefault(file, []).append(name)
                absent |= dict.fromkeys(functions, f"{file}, which is not in the upload")
            for function, rows in groupby(result.rows, lambda row: row.function or row.unit):
                if lost := [row for row in rows if row.outcome != "passed"]:
                    loss = sum(row.score - row.max_score for row in lost)
                    losses[absent.get(function, function)] += loss
                    if lost[0].outcome == "not_attempted" and function not in absent:
                        self._unwritten.setdefault(function, []).append(name)
                    pieces += self._add_function(record, function, lost)
        max_score = result.max_score if result else 0.0
        first_flag = printable("".join(record.flags[:1]), 300)
        self._submissions[name] = ShownSubmission(
            record.entry.students, score, max_score, pieces, first_flag, dict(losses)
        )

    def html(self, notes: list[str], tables: ClassTables) -> bytes:
        scored = [item for item in self._submissions.values() if item.score is not None]
        scores = [item.score for item in scored if item.score is not None]
        top = max((item.max_score for item in scored), default=0)
        unnamed = _largest_first(self._unnamed)
        # The members of a group are listed apart only if their earlier scores differed.
        moves = {
            (c.line.submission, c.before.score): (c, self._reasons(c)) for c in tables.changes()
        }
        page = templates.get_template("cohort.html").render(
            title=self._title,
            submissions=self._submissions,
            scores=scores,
            top=top,
            median=statistics.median(scores or [0]),
            full=sum((item.score or 0) >= item.max_score for item in scored),
            histogram=histogram(scores, top) if scores else None,
            notes=notes,
            flagged=self._flagged,
            baseline=tables.baseline,
            tally=tables.tally(),
            moves=list(moves.values()),
            mistakes=_largest_first(self._named),
            clusters=[group for group in unnamed if len(group.members) > 1],
            singles=[group for group in unnamed if len(group.members) == 1],
            missing=sorted(self._missing.items(), key=lambda pair: -len(pair[1])),
            unwritten=sorted(self._unwritten.items(), key=lambda pair: -len(pair[1])),
            rates=sorted(
                ((name, self._passed[name] / count) for name, count in self._tried.items()),
                key=lambda pair: pair[1],
            ),
            pieces=self._pieces,
            lines=list(self._lines),
        )
        return page.encode()

    def _add_function(self, record: SubmissionRecord, function: str, lost: list[Row]) -> list[int]:
        """Files a function's failures under their groups, and returns the pieces that show them."""
        pieces = [self._piece("heading", function)]
        for row in filter(has_message, lost):
            shown = [self._piece("rows", (_shown(row),))]
            shown += map(self._code_piece, record.code.get(row.name, []))
            if row.repair:
                shown.append(self._piece("fix", replace(row.repair, key="")))
            if row.leading or row.mistake:
                self._group(record.submission, function, row, shown)
            pieces += [piece for piece in shown if piece not in pieces]
        others = tuple(_shown(row) for row in lost if not has_message(row))
        return [*pieces, self._piece("rows", others)]

    def _group(self, submission: str, function: str, row: Row, pieces: list[int]) -> None:
        headline = row.headline or row.output.partition("\n")[0]
        if row.mistake:
            title = misconception(row.mistake, function)
            group = self._named.setdefault(title, FailureGroup(title, {}, {}))
        elif row.repair:
            headline = row.repair.diff
            alike = FailureGroup("mended by the same fix", {}, {})
            group = self._unnamed.setdefault((function, row.repair.key), alike)
        else:
            alike = FailureGroup("fail in the same way", {}, {})
            group = self._unnamed.setdefault((row.name, row.fingerprint or row.output), alike)
        group.members[submission] = None
        example = Example(submission, row.mistake, printable(headline, 300), pieces)
        group.examples.setdefault(function, example)

    def _reasons(self, change: GradeChange) -> list[tuple[float | None, str]]:
        """Why a score moved, each reason with its points where those are known."""
        before, after = change.before, change.line.grade
        *_, first_flag, losses = self._submissions[change.line.submission]
        if after.score is None:
            return [(None, first_flag)]
        if before.score is None:
            return [(None, "It had no score before.")]

        reasons: list[tuple[float | None, str]] = []
        percent, percent_before = after.penalty_percent or 0, before.penalty_percent or 0
        penalty = after.score - sum(after.points.values())
        penalty_before = -sum(before.points.values()) * percent_before / 100
        if abs(penalty - penalty_before) > NOTICEABLE and (before.points or penalty):
            text = f"Late penalty of {points(percent)}%" if percent else "No late penalty"
            if percent_before:
                text += f"; it was {points(percent_before)}%"
            reasons.append((penalty - penalty_before, text))
        if before.points:
            unexplained = sum(before.points.values()) + penalty_before - before.score
            if abs(unexplained) > 0.01:
                reasons.append((unexplained, "The earlier score was not the sum of its checks"))
        else:
            now = "It now loses points on:" if losses else "It now passes every check."
            reasons.append((None, f"Only the earlier total is known. {now}"))
        parts = change.steps if before.points else losses
        steps = sorted(parts.items(), key=lambda pair: -abs(pair[1]))
        reasons += [(step, what) for what, step in steps[:REASONS_NAMED]]
        if others := steps[REASONS_NAMED:]:
            reasons.append((sum(step for _, step in others), f"on {len(others)} more"))
        return reasons

    def _code_piece(self, excerpt: Excerpt) -> int:
        numbers = tuple(self._lines.setdefault(line, len(self._lines)) for line in excerpt.lines)
        return self._piece("code", (replace(excerpt, lines=()), numbers))

    def _piece(self, kind: str, content: Hashable) -> int:
        return self._pieces.setdefault((kind, content), len(self._pieces))


def misconception(mistake: str, function: str) -> str:
    """An id without the function's name that opens it: `loss-skips-a-row` is `skips-a-row`."""
    words, own = mistake.split("-"), function.lower().split("_")
    while len(words) > 2 and words[0] in own:
        del words[0]
    return "-".join(words)


class Histogram(NamedTuple):
    """Counts of scores in bins of a round width, and round marks for both axes."""

    edges: list[float]
    counts: list[int]
    score_marks: list[float]
    count_marks: list[int]


def histogram(scores: list[float], top: float) -> Histogram:
    """It runs from the lowest score to full marks, or to the highest score if that is higher."""
    high = max(top, *scores) or 1.0
    width = _round_step(max(high - min(scores), high / 10) / MAX_BINS)
    last = math.ceil(high / width - 1e-9)
    first = min(math.floor(min(scores) / width + 1e-9), last - 5)
    edges = [round(number * width, 9) for number in range(first, last + 1)]
    counts = np.histogram(np.clip(scores, edges[0], edges[-1]), edges)[0].tolist()
    step = max(round(_round_step(max(counts) / 4)), 1)
    gap = _round_step(len(counts) * width / 7)
    numbers = range(math.ceil(edges[0] / gap - 1e-9), math.floor(edges[-1] / gap + 1e-9) + 1)
    score_marks = [number * gap for number in numbers]
    return Histogram(edges, counts, score_marks, list(range(0, max(counts) + step, step)))


def _round_step(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least this large."""
    power = 10 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _shown(row: Row) -> ShownRow:
    output = printable(row.output, MAX_MESSAGE)
    return ShownRow(
        row.name, row.outcome, row.score, row.max_score, output, row.is_skipped, has_message(row)
    )


def _largest_first(groups: dict[Hashable, FailureGroup]) -> list[FailureGroup]:
    return sorted(groups.values(), key=lambda group: -len(group.members))
