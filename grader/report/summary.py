"""The words that every report shares: the lines above the rows, and how a function stands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from ..result import Result, Row
from ..text import listed, points, printable

Stage = Literal["before-deadline", "after-deadline", "published"]
SHOWN_AT: dict[Stage, set[str]] = {
    "before-deadline": {"visible"},
    "after-deadline": {"visible", "after_due_date"},
    "published": {"visible", "after_due_date", "after_published"},
}
WHEN_SHOWN = {
    "after_due_date": "shown after the due date (the late one, if any)",
    "after_published": "shown once grades are published",
    "hidden": "not shown",
}
# Each state that a row or a function can be in, the most urgent first, with its mark and meaning.
STATES = {
    "error": ("!", "grader's fault"),
    "failed": ("✗", "failed"),
    "partial": ("◐", "partly right"),
    "blocked": ("◌", "blocked"),
    "not_attempted": ("·", "not written"),
    "skipped": ("·", "not run"),
    "passed": ("✓", "passed"),
}


def summary(result: Result, with_start: bool = True) -> list[str]:
    """The paragraphs above the rows. They are made from visible rows alone."""
    visible = [row for row in result.rows if row.visibility == "visible"]
    lines = []
    if any(row.outcome == "error" for row in visible):
        lines.append("The grader itself failed on some checks. Please tell the course staff.")
    if with_start:
        lines.append(start_here(visible))
    lines += [_totals(result, visible), _blocked_points(visible), *result.notices]
    return [printable(line) for line in lines if line]


def _totals(result: Result, visible: list[Row]) -> str:
    line = f"Visible checks: {points(_earned(visible))} of {points(_worth(visible))} points."
    for visibility, when in WHEN_SHOWN.items():
        if later := _worth([row for row in result.rows if row.visibility == visibility]):
            line += f" Another {points(later)} points rest on hidden checks, {when}."
    if withheld := sum(result.withheld.values()):
        line += (
            f" Another {points(withheld)} points rest on hidden checks, which only Gradescope "
            f"runs. That makes {points(result.max_score + withheld)} in all."
        )
    return line


def _blocked_points(visible: list[Row]) -> str:
    blocked = [row for row in visible if row.outcome == "blocked"]
    at_stake = _worth(blocked) - _earned(blocked)
    if not at_stake:
        return ""
    return (
        f"Of the visible points that you lack, {points(at_stake)} are only blocked, and you may "
        "keep them. Gradescope runs a blocked check again with a correct stand-in for the failing "
        f"function, so these files could get up to {points(_earned(visible) + at_stake)} visible "
        "points there."
    )


def leads(rows: list[Row]) -> list[Row]:
    """The failures that carry a message, wrong values first."""
    failed = [row for row in rows if row.leading and row.outcome == "failed"]
    return sorted(failed, key=lambda row: (row.hidden, row.kind != "values"))


def start_here(visible: list[Row], with_reason: bool = True) -> str:
    failed = leads(visible)
    if not failed:
        unwritten = next((row for row in visible if row.leading), None)
        return f"Start here: {unwritten.function}. {unwritten.output}" if unwritten else ""
    first, *others = by_function(failed)
    sentences = [f"Start here: {first}."]
    if with_reason:
        sentences.append(message_parts(failed[0])[0])
        if failed[0].location:
            sentences.append(f"Look at {failed[0].location}.")
    if others:
        sentences.append(f"Also failing: {listed(others)}.")
    return " ".join(sentences)


def not_charged(rows: list[Row]) -> Iterator[str]:
    """A sentence for each group of functions that fail only through the same others."""
    blocked: dict[str, list[str]] = {}
    excused: dict[str, list[str]] = {}
    for function, own in by_function(rows).items():
        if causes := next((row.blocked_by for row in own if row.blocked_by), None):
            blocked.setdefault(listed(causes), []).append(function)
        elif causes := next((row.excused_by for row in own if row.excused_by), None):
            excused.setdefault(listed(causes), []).append(function)
    for cause, names in blocked.items():
        yield f"Blocked until you fix {cause}: {listed(names, 40)}."
    for cause, names in excused.items():
        yield f"Not charged, because the bug is charged to {cause}: {listed(names, 40)}."


def by_function(rows: list[Row]) -> dict[str, list[Row]]:
    """A migrated test belongs to no function, and stands under its own name."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.function or row.name, []).append(row)
    return groups


def state(rows: list[Row]) -> str:
    """Which of `STATES` one row is in, or all the rows of one function."""
    found = {"skipped" if r.is_skipped and r.outcome == "failed" else r.outcome for r in rows}
    worst = min(found, key=list(STATES).index)
    return "partial" if worst == "failed" and _earned(rows) > 0 else worst


def fraction(rows: list[Row], withheld: dict[str, float] | None = None) -> str:
    """What rows earn of their worth. With `withheld`, that is the whole of their functions'."""
    hidden = 0.0
    if withheld:
        functions = {row.function for row in rows}
        hidden = sum(worth for name, worth in withheld.items() if name in functions)
    text = f"{points(_earned(rows))} / {points(_worth(rows) + hidden)}"
    return f"{text} ({points(hidden)} hidden)" if hidden else text


def message_parts(row: Row) -> tuple[str, str]:
    """A message's opening prose, and the code and values under it, whose layout must be kept.

    The rows of a migrated suite and of an earlier results.json have no headline.
    """
    opening = row.headline or row.output.partition("\n")[0]
    return opening, row.output.removeprefix(opening).strip("\n")


def _earned(rows: list[Row]) -> float:
    return sum(row.score for row in rows)


def _worth(rows: list[Row]) -> float:
    return sum(row.max_score for row in rows)
