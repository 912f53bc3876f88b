"""The little that is kept in memory of each submission, for the tables and the report."""

from __future__ import annotations

from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

from ..report.summary import summary
from ..result import Outcome, Result, Row
from ..text import printable
from .lateness import Student

MAX_MESSAGE = 4_000  # characters; results.json has the whole of it
T = TypeVar("T")


class Loss(NamedTuple):
    """A row that did not pass."""

    name: str
    function: str
    outcome: Outcome
    score: float
    max_score: float
    output: str
    leading: bool
    mistake: str | None
    fingerprint: str | None


class Mark(Struct):
    submission: str
    students: list[Student]
    notes: list[str]  # for staff
    score: float | None = None  # none without files, or after a fault of the grader
    max_score: float = 0.0
    checks: tuple[str, ...] = ()
    points: np.ndarray | None = None
    lines: tuple[str, ...] = ()  # what stands above the rows
    losses: tuple[tuple[Loss, ...], ...] = ()  # by function

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (who.name for who in self.students))) or self.submission


class Condenser:
    """Classmates share most of their feedback, so equal parts are held once."""

    def __init__(self) -> None:
        self._seen: dict[Any, Any] = {}

    def fill(self, mark: Mark, result: Result) -> None:
        rows = result.rows
        mark.score, mark.max_score = None if result.has_error else result.score, result.max_score
        mark.checks = self._once(tuple(row.name for row in rows))
        mark.points = np.array([np.nan if row.outcome == "error" else row.score for row in rows])
        mark.lines = tuple(self._once(line[:MAX_MESSAGE]) for line in summary(result))
        lost = (_loss(row) for row in rows if row.outcome != "passed")
        mark.losses = tuple(
            self._once(tuple(map(self._once, group)))
            for _, group in groupby(lost, lambda loss: loss.function)
        )
        if result.has_error:
            mark.notes.append("It has no score, because the grader failed. A rerun tries it again.")
        mark.notes += [printable(note, MAX_MESSAGE) for note in dict.fromkeys(result.staff_notes)]

    def _once(self, value: T) -> T:
        return self._seen.setdefault(value, value)


def _loss(row: Row) -> Loss:
    return Loss(
        row.name,
        row.function or row.unit,
        row.outcome,
        row.score,
        row.max_score,
        printable(row.output, MAX_MESSAGE),
        row.leading,
        row.mistake,
        row.fingerprint,
    )
