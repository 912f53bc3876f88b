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
from ..text import points, printable
from .summary import (
    STATES,
    by_function,
    fraction,
    leads,
    message_parts,
    not_charged,
    start_here,
    state,
    summary,
)

MAX_WIDTH = 96
MAX_DETAILS = 4  # functions, in a self-check
_STYLES = {  # of each state: its mark where there is no Unicode, and its colour
    "error": ("!", "35"),
    "failed": ("x", "31"),
    "partial": ("~", "31"),
    "blocked": ("?", "33"),
    "not_attempted": ("-", "2"),
    "skipped": ("-", "2"),
    "passed": ("+", "32"),
}
_BOLD, _FAINT = "1", "2"


class Terminal:
    """Writes results to a stream, with only the colours and characters that it can show."""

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

    def show(self, result: Result, shown: set[str] | None = None) -> None:
        """`shown` limits it to what a student sees; staff see every row, and their notes."""
        for_staff = shown is None
        rows = [row for row in result.rows if shown is None or row.visibility in shown]
        blocks = self._opening(result)
        blocks += self._failures(rows, result, with_fixes=for_staff)
        blocks += self._closing(rows, result)
        if for_staff:
            blocks += [f"For staff: {printable(note)}" for note in result.staff_notes]
        if len(rows) == len(result.rows):
            score = f"Score: {points(result.score)} / {points(result.max_score)}"
            blocks.append(self._styled(score, _BOLD))
        self._print(blocks)

    def show_self_check(self, result: Result) -> None:
        """Only the first few messages, and no score, since part of that is still unknown."""
        failures = self._failures(result.rows, result, with_fixes=False)
        blocks = self._opening(result) + failures[:MAX_DETAILS]
        if len(failures) > MAX_DETAILS:
            blocks.append("For the message about any other function, check it by name.")
        printing = by_function([row for row in result.rows if row.printed])
        for function, rows in list(printing.items())[:MAX_DETAILS]:
            printed = textwrap.indent(rows[0].printed.rstrip(), " " * 6)
            blocks.append(f"Printed while checking {function}:\n{printed}")
        blocks += self._closing(result.rows, result)
        blocks += [f"For staff: {printable(note)}" for note in result.staff_notes]
        self._print(blocks)

    def _print(self, blocks: list[str]) -> None:
        print("\n\n".join(filter(None, blocks)), file=self.stream, flush=True)

    def _opening(self, result: Result) -> list[str]:
        visible = [row for row in result.rows if row.visibility == "visible"]
        start = start_here(visible, with_reason=False)
        return [self._styled(printable(result.title), _BOLD), self._wrapped(printable(start))]

    def _closing(self, rows: list[Row], result: Result) -> list[str]:
        """The overview comes last, where a long list of failures cannot scroll it away."""
        paragraphs = [*not_charged(rows), *summary(result, with_start=False)]
        return [self._overview(rows, result), *map(self._wrapped, paragraphs)]

    def _failures(self, rows: list[Row], result: Result, with_fixes: bool) -> list[str]:
        """A block for each failing function: its points, and under them each of its messages."""
        functions, blocks = by_function(rows), []
        for name, failed in by_function(leads(rows)).items():
            earned = fraction(functions[name], result.withheld)
            title = f"{printable(name):<{self._width - len(earned) - 3}} {earned}"
            messages = [self._message(row, with_fixes, row is failed[0]) for row in failed]
            body = textwrap.indent("\n\n".join(messages), "  ")
            mark = self._mark(state(functions[name]))
            blocks.append(f"{mark} {self._styled(title, _BOLD)}\n{body}")
        return blocks

    def _message(self, row: Row, with_fix: bool, is_first: bool) -> str:
        opening, rest = message_parts(row)
        blocks = [self._wrapped(opening, 2), rest]
        if row.function:
            label = "Failed check" if is_first else "Another failed check"
            check = self._wrapped(f"{label}: {printable(row.name)}", 2)
            blocks[0] = f"{self._styled(check, _FAINT)}\n{blocks[0]}"
        if row.repair and with_fix:
            fix = textwrap.indent(printable(row.repair.diff), " " * 4)
            blocks.append(f"For staff, the change that was found:\n{fix}")
        return "\n\n".join(filter(None, blocks))

    def _overview(self, rows: list[Row], result: Result) -> str:
        """For each unit, a line with its points and then the mark of each function."""
        lines, present = [], set()
        for unit, grouped in groupby(rows, lambda row: row.unit):
            own = list(grouped)
            lines += [f"{self._styled(unit, _BOLD)}  {fraction(own, result.withheld)}", "  "]
            used = 2
            for name, its_rows in by_function(own).items():
                present.add(state(its_rows))
                if used + len(name) + 2 > self._width and used > 2:
                    lines.append("  ")
                    used = 2
                lines[-1] += f"{self._mark(state(its_rows))} {printable(name)}  "
                used += len(name) + 4
        if present - {"passed"}:
            names = [name for name in reversed(STATES) if name in present]
            lines += ["", "   ".join(f"{self._mark(name)} {STATES[name][1]}" for name in names)]
        return "\n".join(line.rstrip() for line in lines)

    def _wrapped(self, text: str, margin: int = 0) -> str:
        width = self._width - margin
        return textwrap.fill(text, width, break_on_hyphens=False, break_long_words=False)

    def _mark(self, name: str) -> str:
        plain, colour = _STYLES[name]
        return self._styled(STATES[name][0] if self._unicode else plain, colour)

    def _styled(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._colour else text
