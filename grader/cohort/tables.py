"""The table of grades, and CSV that a spreadsheet can safely open."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ..text import printable
from .lateness import Student
from .marks import Mark

WHO = ["name", "sid", "email", "submission"]
# Where the decimal mark is a comma, a spreadsheet starts a new cell at each semicolon.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@＝＋－＠])""")


def cell(text: str) -> str:
    return _FORMULA.sub(r"\1'", printable(re.sub(r"[\t\r\n]", " ", text)))


def headings(checks: Iterable[str]) -> list[str]:
    """Distinct from each other and from the fixed columns, whatever a suite calls its tests."""
    taken = dict.fromkeys([*WHO, "score", "before", "after", "change"])
    fixed = len(taken)
    for heading in map(cell, checks):
        while heading in taken or not heading:
            heading += "_"
        taken[heading] = None
    return list(taken)[fixed:]


def points_table(
    rows: Sequence[tuple[tuple[str, ...], Sequence[float] | np.ndarray | None]],
) -> pd.DataFrame:
    """Each row is the names of some checks, with the points for them."""
    layouts = {checks: headings(checks) for checks in dict.fromkeys(checks for checks, _ in rows)}
    columns = pd.Index(dict.fromkeys(name for names in layouts.values() for name in names).keys())
    places = {checks: columns.get_indexer(names) for checks, names in layouts.items()}
    table = np.full((len(rows), len(columns)), np.nan)
    for line, (checks, points) in zip(table, rows):
        if checks:
            line[places[checks]] = points
    return pd.DataFrame(table, columns=columns)


def grades_table(marks: list[Mark]) -> pd.DataFrame:
    """A row for each student, indexed by the place of their submission in `marks`."""
    students = [
        (place, *map(cell, [who.name, who.sid, who.email, mark.submission]), mark.score)
        for place, mark in enumerate(marks)
        for who in mark.students or [Student()]
    ]
    table = pd.DataFrame(students, columns=["place", *WHO, "score"]).astype({"score": float})
    points = points_table([(mark.checks, mark.points) for mark in marks])
    return table.join(points, on="place").set_index("place")


def csv(table: pd.DataFrame) -> bytes:
    return table.round(6).to_csv(index=False, lineterminator="\n").encode()
