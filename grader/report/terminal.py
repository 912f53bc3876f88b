"""A result for the terminal: one message for each failure, and each function at a glance."""

from __future__ import annotations

import io
import os
import shutil
import sys
import textwrap
from itertools import groupby
from typing import TextIO

from ..result import Result, Row
from ..text import listed, points, printable
from .summary import leads, start_here, summary

MAX_WIDTH = 96
MAX_DETAILS = 4  # in a self-check
_MARKS = {  # in order of urgency: with Unicode, without, and the colour
    "error": ("!", "!", "35"),
    "failed": ("✗", "x", "31"),
    "blocked": ("◌", "?", "33"),
    "not_attempted": ("·", "-", "2"),
    "passed": ("✓", "+", "32"),
}
_LEGEND = {"error": "grader's fault", "not_attempted": "not written"}


class Terminal:
    def __init__(self, stream: TextIO | None = None) -> None:
        self.stream = stream or sys.stdout
        if isinstance(self.stream, io.TextIOWrapper):
            self.stream.reconfigure(errors="backslashreplace")
        self._width = max(60, min(MAX_WIDTH, shutil.get_terminal_size((MAX_WIDTH, 0)).columns))
        self._unicode = (self.stream.encoding or "utf-8").lower().startswith("utf")
        # The old Windows console prints escape codes as they are; Windows Terminal sets WT_SESSION.
        capable = os.environ.get("TERM") != "dumb" and (
            os.name != "nt" or "WT_SESSION" in os.environ
        )
        self._colour = self.stream.isatty() and capable and not os.environ.get("NO_COLOR")

    def show(
        self,
        result: Result,
        withheld: float = 0.0,
        shown: set[str] | None = None,
        total: bool = True,
    ) -> None:
        """`shown` limits it to what a student sees; staff see every row, and their notes.

        A self-check has no `total`, and shows only its first few messages.
        """
        rows = [row for row in result.rows if shown is None or row.visibility in shown]
        failures = leads(rows)
        opening = start_here(
            [row for row in rows if row.visibility == "visible"], with_reason=False
        )
        blocks = [self._styled(printable(result.title), "1"), self._wrapped(printable(opening))]
        for row in failures if total else failures[:MAX_DETAILS]:
            blocks.append(self._detail(row))
            if row.repair and shown is None:
                fix = textwrap.indent(printable(row.repair.diff), " " * 6)
                blocks.append(f"  For staff, the change that was found:\n{fix}")
        if not total and len(failures) > MAX_DETAILS:
            blocks.append("For the message about any other function, check it by name.")
        printed = {row.function: row.printed for row in reversed(rows) if row.printed}
        for function, text in list(printed.items())[::-1][:MAX_DETAILS]:
            blocks.append(
                f"Printed while checking {function}:\n{textwrap.indent(text.rstrip(), ' ' * 6)}"
            )
        # The overview comes last, where a long list of failures cannot scroll it away.
        blocks.append(self._overview(rows))
        blocks += map(self._wrapped, [*_asides(rows), *summary(result, withheld, with_start=False)])
        if shown is None:
            blocks += [f"For staff: {printable(note)}" for note in result.staff_notes]
        if total and len(rows) == len(result.rows):
            blocks.append(
                self._styled(f"Score: {points(result.score)} / {points(result.max_score)}", "1")
            )
        print("\n\n".join(filter(None, blocks)), file=self.stream, flush=True)

    def _overview(self, rows: list[Row]) -> str:
        lines, present = [], set()
        margin = max((len(row.unit) for row in rows), default=0) + 20
        for unit, grouped in groupby(rows, lambda row: row.unit):
            own = list(grouped)
            lines.append(f"{unit:<{margin - 19}}{_fraction(own):>17}  ")
            used = margin
            for name, part in groupby(own, lambda row: row.function or row.name):
                outcome = min((row.outcome for row in part), key=list(_MARKS).index)
                present.add(outcome)
                if used + len(name) + 2 > self._width and used > margin:
                    lines.append(" " * margin)
                    used = margin
                lines[-1] += f"{self._mark(outcome)} {printable(name)}  "
                used += len(name) + 4
        if present - {"passed"}:
            legend = (
                f"{self._mark(o)} {_LEGEND.get(o, o)}" for o in reversed(_MARKS) if o in present
            )
            lines += ["", "   ".join(legend)]
        return "\n".join(line.rstrip() for line in lines)

    def _detail(self, row: Row) -> str:
        opening = row.headline or row.output.partition("\n")[0]
        rest = row.output[len(opening) + 1 :]
        title = f"{printable(row.name):<{self._width - 16}} {_fraction([row]):>13}"
        body = textwrap.indent(f"{self._wrapped(opening, 2)}\n{rest}".rstrip(), "  ")
        return f"{self._mark(row.outcome)} {self._styled(title, '1')}\n{body}"

    def _wrapped(self, text: str, margin: int = 0) -> str:
        width = self._width - margin
        return textwrap.fill(text, width, break_on_hyphens=False, break_long_words=False)

    def _mark(self, outcome: str) -> str:
        fancy, plain, colour = _MARKS[outcome]
        return self._styled(fancy if self._unicode else plain, colour)

    def _styled(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._colour else text


def _asides(rows: list[Row]) -> list[str]:
    """Functions that fail only through others: blocked here, or excused."""
    waiting: dict[str, str] = {}
    excused: dict[str, None] = {}
    for row in rows:
        if row.function and row.outcome == "blocked":
            waiting.setdefault(row.function, row.output)
        elif row.function and row.excused_by:
            excused[row.function] = None
    lines = [
        f"Blocked: {listed([name for name in waiting if waiting[name] == reason], 40)}. {reason}"
        for reason in dict.fromkeys(waiting.values())
    ]
    if excused:
        lines.append(
            f"Not charged, because their bug is charged elsewhere: {listed(list(excused), 40)}."
        )
    return lines


def _fraction(rows: list[Row]) -> str:
    return f"{points(sum(r.score for r in rows))} / {points(sum(r.max_score for r in rows))}"
