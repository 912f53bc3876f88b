"""What stands above the rows. It is made from visible rows alone."""

from __future__ import annotations

from typing import Literal

from ..result import Result, Row
from ..text import listed, points, printable

Stage = Literal["before-deadline", "after-deadline", "published"]
SHOWN_AT: dict[Stage, set[str]] = {
    "before-deadline": {"visible"},
    "after-deadline": {"visible", "after_due_date"},
    "published": {"visible", "after_due_date", "after_published"},
}
_WHEN = {
    "after_due_date": "shown after the due date (the late one, if any)",
    "after_published": "shown once grades are published",
    "hidden": "not shown",
}


def summary(result: Result, withheld: float = 0.0, with_start: bool = True) -> list[str]:
    """`withheld` is the points of rows that this result does not have, as in a self-check."""
    visible = [row for row in result.rows if row.visibility == "visible"]
    earned, possible = (sum(getattr(row, key) for row in visible) for key in ("score", "max_score"))
    line = f"Visible checks: {points(earned)} of {points(possible)} points."
    for visibility, when in _WHEN.items():
        if later := sum(row.max_score for row in result.rows if row.visibility == visibility):
            line += f" Another {points(later)} points rest on hidden checks, {when}."
    if withheld:
        line += f" Another {points(withheld)} points rest on hidden checks, run on Gradescope."
    lines = [start_here(visible) * with_start, line, *result.notices]
    if any(row.outcome == "error" for row in visible):
        lines.insert(0, "The grader itself failed on some checks. Please tell the course staff.")
    return [printable(line) for line in lines if line]


def leads(rows: list[Row]) -> list[Row]:
    """The failures that carry a message, wrong values first."""
    failed = [row for row in rows if row.leading and row.outcome == "failed"]
    return sorted(failed, key=lambda row: (row.hidden, row.kind != "values"))


def start_here(visible: list[Row], with_reason: bool = True) -> str:
    if failed := leads(visible):
        first, *others = dict.fromkeys(row.function or row.name for row in failed)
        reason = " " + failed[0].output.partition("\n")[0]
        also = f" Also failing: {listed(others)}."
        return f"Start here: {first}.{reason * with_reason}{also * bool(others)}"
    unwritten = next((row for row in visible if row.leading), None)
    return f"Start here: {unwritten.function}. {unwritten.output}" if unwritten else ""
