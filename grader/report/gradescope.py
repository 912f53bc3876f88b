"""Gradescope's results.json, written through gradescope-utils.

Each row is already decided, and is handed to the runner as a test that passes or fails. That
keeps clear of the runner's ways of dropping a row or keeping a stale score.
"""

from __future__ import annotations

import base64
import html
import io
import unittest
from collections.abc import Callable
from typing import Any, Literal

from gradescope_utils.autograder_utils import decorators
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner
from msgspec import to_builtins

from ..result import LeaderboardEntry, Result, Row
from .summary import summary

FORMAT = 1
MAX_OUTPUT = 100_000  # characters; Gradescope cuts the middle out of anything longer
CarryReason = Literal["attempt_limit", "grader_fault"]


class Carried(Result):
    """An earlier upload's result, which stands for an upload that was not graded."""

    reason: CarryReason = "attempt_limit"
    html_outputs: dict[str, str] = {}  # noqa: RUF012 - by row, exactly as they were written


def results_json(result: Result) -> bytes:
    def complete(data: dict[str, Any]) -> None:
        pages = result.html_outputs if isinstance(result, Carried) else {}
        for row, test in zip(result.rows, data["tests"], strict=True):
            test.update(_details(row, pages.get(row.name) or _illustrated(row)))
        del data["execution_time"]  # it would tell how long the hidden cases took
        data.update(
            score=result.score,
            output="\n\n".join(summary(result)),
            output_format="text",
            test_output_format="text",
            test_name_format="text",
            extra_data={
                "format": FORMAT,
                "bank": result.bank,
                "staff_notes": result.staff_notes,
                "repairs": {r.function: to_builtins(r.repair) for r in result.rows if r.repair},
                # The rest lets a later run carry this result forward.
                "notices": result.notices,
                "penalty_percent": result.penalty_percent,
                "leading": [r.name for r in result.rows if r.leading and r.visibility == "visible"],
                "carried_forward": isinstance(result, Carried),
                "carried_because": result.reason if isinstance(result, Carried) else None,
                "uncounted": result.uncounted,
            },
        )

    written = io.StringIO()
    runner = JSONTestRunner(
        written, buffer=False, stdout_visibility="hidden", post_processor=complete
    )
    tests = [*map(_row_test, result.rows), *map(_standing_test, result.leaderboard)]
    runner.run(unittest.TestSuite(map(_Decided, tests)))
    return written.getvalue().encode()


class _Decided(unittest.TestCase):
    """A row that is already graded, in the form that gradescope-utils reports on."""

    def __init__(self, test: Callable[..., None]) -> None:
        self.runTest = test
        super().__init__()


def _row_test(row: Row) -> Callable[..., None]:
    @decorators.number(row.number)
    @decorators.visibility(row.visibility)
    @decorators.tags(*(row.tags or [row.unit, row.kind]))
    @decorators.partial_credit(row.max_score)
    def test(set_score: Callable[[float], None]) -> None:
        set_score(row.score)

    return test


def _standing_test(standing: LeaderboardEntry) -> Callable[..., None]:
    @decorators.leaderboard(standing.name, standing.order)
    def test(set_leaderboard_value: Callable[[float | str], None]) -> None:
        set_leaderboard_value(standing.value)

    return test


def _details(row: Row, page: str) -> dict[str, Any]:
    fields = ("unit", "function", "kind", "outcome", "mistake", "cases")
    details: dict[str, Any] = {
        "name": row.name,
        "status": "passed" if row.outcome == "passed" else "failed",
        "output": row.output,
        "extra_data": {field: getattr(row, field) for field in fields},
    }
    details["extra_data"]["location"] = to_builtins(row.location)
    if 0 < len(page) < MAX_OUTPUT:
        details.update(output=page, output_format="html")
        details["extra_data"]["message"] = row.output
    return details


def _illustrated(row: Row) -> str:
    """The row's message and picture as HTML, if it has a picture."""
    if not row.picture:
        return ""
    image = base64.b64encode(row.picture).decode()
    alt = "The objective after each step, yours beside that of the reference"
    picture = f'<img alt="{alt}" src="data:image/png;base64,{image}">'
    return f"<pre>{html.escape(row.output)}</pre>{picture}"
