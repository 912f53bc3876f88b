"""grades.csv and changes.csv, written so that a spreadsheet can safely open them."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from ..errors import Refusal
from ..result import Row
from ..text import printable
from .policies import Student, canonical_id

NOTICEABLE = 1e-4  # points; less is rounding
WHO = ["name", "sid", "email", "submission"]
TOTALS = ["before", "after", "change"]
# Where the decimal mark is a comma, a spreadsheet starts a new cell at each semicolon.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@＝＋－＠])""")


class Grade(Struct):
    """A score with its parts, as far as they are known."""

    score: float | None = None  # none if there are no readable files, or the grader failed
    points: dict[str, float] = {}  # by the heading of each check, before the penalty
    penalty_percent: float | None = None

    @classmethod
    def of(cls, rows: list[Row], score: float | None, penalty_percent: float | None) -> Grade:
        named = zip(headings(tuple(row.name for row in rows)), rows)
        points = {name: row.score for name, row in named if row.outcome != "error"}
        return cls(score, points, penalty_percent)


class Line(NamedTuple):
    """One student's line in grades.csv."""

    student: Student
    submission: str
    grade: Grade

    def who(self) -> list[str]:
        student = self.student
        return list(map(cell, [student.name, student.sid, student.email, self.submission]))


class GradeChange(NamedTuple):
    """A student whose grade is not what it was."""

    line: Line
    before: Grade
    steps: dict[str, float]  # by check; one that a side lacks counts as zero there

    @property
    def amount(self) -> float | None:
        before, after = self.before.score, self.line.grade.score
        return None if before is None or after is None else round(after - before, 6)

    @property
    def rank(self) -> float:
        """A score that is lost altogether comes first, then the largest loss, and new ones last."""
        if self.amount is not None:
            return self.amount
        return -math.inf if self.line.grade.score is None else math.inf


def _change_of(line: Line, before: Grade) -> GradeChange | None:
    after, steps = line.grade, {}
    if after.score is None or before.score is None:
        return None if after.score == before.score else GradeChange(line, before, {})
    if before.points:
        for check in after.points | before.points:
            step = after.points.get(check, 0) - before.points.get(check, 0)
            if abs(step) > NOTICEABLE:
                steps[check] = step
    shared_check_moved = any(check in after.points and check in before.points for check in steps)
    if shared_check_moved or abs(after.score - before.score) > NOTICEABLE:
        return GradeChange(line, before, steps)
    return None


def identities(student: Student) -> list[tuple[str, str]]:
    """Ways to recognize a student in another submission, the surest first."""
    keys = [("sid", canonical_id(cell(student.sid))), ("email", canonical_id(cell(student.email)))]
    if not student.sid and not student.email:
        keys = [("name", cell(student.name))]
    return [(kind, key) for kind, key in keys if key]


class EarlierGrades:
    """Another batch's grades.csv, in which students are followed from submission to submission."""

    def __init__(self, folder: Path) -> None:
        self._lines = list(_read_grades(folder))
        self._places = {
            key: place for place, line in enumerate(self._lines) for key in self._keys(line)
        }
        self._found: set[int] = set()

    def grade_of(self, line: Line) -> Grade:
        for key in self._keys(line):
            if key in self._places:
                self._found.add(self._places[key])
                return self._lines[self._places[key]].grade
        return Grade()

    def never_asked_for(self) -> list[str]:
        gone = [line for place, line in enumerate(self._lines) if place not in self._found]
        return [line.student.name or line.submission for line in gone]

    def _keys(self, line: Line) -> list[tuple[str, ...]]:
        return [tuple(line.who()), *identities(line.student)]


class ClassTables:
    """Collects each student's grade, and how it differs from an earlier batch or the export."""

    def __init__(self, earlier: EarlierGrades | None) -> None:
        self.lines: list[Line] = []
        self.baseline = "the earlier batch" if earlier else ""  # what is compared with, if anything
        self._earlier, self._changes = earlier, list[GradeChange]()

    def add(
        self, submission: str, students: list[Student], grade: Grade, exported: Grade | None
    ) -> None:
        if exported and not self._earlier:
            self.baseline = "the export"
        for student in students or [Student()]:
            self.lines.append(line := Line(student, submission, grade))
            before = self._earlier.grade_of(line) if self._earlier else exported or Grade()
            if change := _change_of(line, before):
                self._changes.append(change)

    def changes(self) -> list[GradeChange]:
        return sorted(self._changes, key=lambda change: change.rank) if self.baseline else []

    def tally(self) -> str:
        """How many students move each way, in words."""
        ranks = [change.rank for change in self._changes]
        counts = {
            "lost their score": ranks.count(-math.inf),
            "down": sum(-math.inf < rank < 0 for rank in ranks),
            "up": sum(0 < rank < math.inf for rank in ranks),
            "with the same total from other checks": ranks.count(0),
            "with no earlier score": ranks.count(math.inf),
        }
        return ", ".join(f"{n} {way}" for way, n in counts.items() if n or way in ("down", "up"))

    def files(self) -> dict[str, bytes]:
        changes = self.changes()
        fullest_first = sorted(self.lines, key=lambda line: -len(line.grade.points))
        checks = dict.fromkeys(check for line in fullest_first for check in line.grade.points)
        moved = dict.fromkeys(check for change in changes for check in change.steps)
        grades = ((line, [line.grade.score], line.grade.points) for line in self.lines)
        moves = ((c.line, [c.before.score, c.line.grade.score, c.amount], c.steps) for c in changes)
        return {
            "grades.csv": _csv(["score"], list(checks), grades),
            "changes.csv": _csv(TOTALS, [name for name in checks | moved if name in moved], moves),
        }


def read_tables(folder: Path) -> Iterator[tuple[Line, Grade | None]]:
    """Each line of a batch's grades.csv, with the grade that its changes.csv started from."""
    moves = {name: numbers for _, name, numbers in _read_csv(folder / "changes.csv", TOTALS)}
    for line in _read_grades(folder):
        steps = moves.get(line.submission)
        if steps is None:
            yield line, line.grade if moves else None
        else:
            points = {check: n - steps.get(check, 0) for check, n in line.grade.points.items()}
            known = {} if points == line.grade.points else points
            yield line, Grade(steps["before"], known) if "before" in steps else None


def _read_grades(folder: Path) -> Iterator[Line]:
    for student, submission, points in _read_csv(folder / "grades.csv", ["score"]):
        score = points.pop("score", None)
        # The late penalty has no column: it is what the checks have above the score.
        total = sum(points.values())
        percent = round(100 * (1 - score / total), 3) if score is not None and total else 0.0
        yield Line(student, submission, Grade(score, points, percent))


def _read_csv(path: Path, required: list[str]) -> Iterator[tuple[Student, str, dict[str, float]]]:
    """Each line's student, submission and those of its other cells that are not empty."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            if missing := [key for key in WHO + required if key not in (reader.fieldnames or [])]:
                raise ValueError(f"it has no column `{missing[0]}`")
            for cells in reader:
                name, sid, email, submission = (cells.pop(key) or "" for key in WHO)
                numbers = {key: float(text) for key, text in cells.items() if text}
                yield Student(name, sid, email), submission, numbers
    except (ValueError, TypeError, csv.Error) as error:
        raise Refusal(f"{path} is not as numgrade wrote it ({error}).") from None


def _csv(
    totals: list[str],
    checks: list[str],
    rows: Iterable[tuple[Line, Sequence[float | None], Mapping[str, float]]],
) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(WHO + totals + checks)
    for line, own_totals, by_check in rows:
        numbers = [*own_totals, *map(by_check.get, checks)]
        writer.writerow(line.who() + ["" if n is None else round(float(n), 6) for n in numbers])
    return text.getvalue().encode()


def cell(text: str) -> str:
    return _FORMULA.sub(r"\1'", printable(re.sub(r"[\t\r\n]", " ", text)))


@cache
def headings(checks: tuple[str, ...]) -> list[str]:
    """Distinct from each other and from the fixed columns, whatever a suite calls its tests."""
    taken = dict.fromkeys([*WHO, "score", *TOTALS])
    fixed = len(taken)
    for heading in map(cell, checks):
        while heading in taken or not heading:
            heading += "_"
        taken[heading] = None
    return list(taken)[fixed:]
