"""A results.json as Gradescope hands it back: unset keys are null, and numbers may be text."""

from __future__ import annotations

import base64
import html
import math
import re
from typing import Any, Literal

from msgspec import Struct, convert, field

from ..config import Percent, Visibility
from ..report.gradescope import Carried
from ..result import Kind, Outcome, Row, Standing

_BASE64 = "(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"
_ILLUSTRATED = re.compile(f'<pre>(.*)</pre><img [^>]*base64,({_BASE64})">', re.DOTALL)


class _RowData(Struct):
    unit: str = ""
    function: str | None = None
    kind: Kind = "values"
    outcome: Outcome | None = None
    mistake: str | None = None
    cases: int = 0


class _Test(Struct):
    name: str = ""
    number: str | float = ""
    score: float = 0.0
    max_score: float = 0.0
    output: str = ""
    output_format: str = "text"
    visibility: Visibility | None = None
    tags: list[str] = []
    extra_data: _RowData = field(default_factory=_RowData)


class _RunData(Struct):
    format: Literal[1] = 1
    bank: str = ""
    staff_notes: list[str] = []
    notices: list[str] = []
    penalty_percent: Percent | None = None
    leading: list[str] = []
    carried_forward: bool = False


class Earlier(Struct):
    score: float | None = None
    visibility: Visibility = "visible"
    tests: list[_Test] = []
    leaderboard: list[Standing] = []
    extra_data: _RunData = field(default_factory=_RunData)

    @property
    def is_fault(self) -> bool:
        """Gradescope's own timeout leaves a zero without tests."""
        return not self.tests or any(test.extra_data.outcome == "error" for test in self.tests)

    def carried(self, title: str) -> Carried | None:
        """None unless the rows and the penalty add up to the score that was given."""
        data = self.extra_data
        result = Carried(
            title,
            data.bank,
            list(map(self._row, self.tests)),
            list(data.notices),
            list(data.staff_notes),
            self.leaderboard,
            data.penalty_percent or 0.0,
        )
        given = result.score if self.score is None else self.score
        whole = abs(result.score - given) < 0.01 and math.isfinite(result.max_score)
        return result if whole and not self.is_fault else None

    def _row(self, test: _Test) -> Row:
        data = test.extra_data
        row = Row(
            test.name,
            str(test.number),
            data.unit,
            data.function,
            data.kind,
            test.max_score,
            test.visibility or self.visibility,
            score=test.score,
            outcome=data.outcome or ("passed" if test.score >= test.max_score else "failed"),
            mistake=data.mistake,
            cases=data.cases,
            output=test.output,
            leading=test.name in self.extra_data.leading,
            tags=test.tags,
        )
        found = _ILLUSTRATED.fullmatch(test.output) if test.output_format == "html" else None
        if found:
            row.output, row.picture = html.unescape(found[1]), base64.b64decode(found[2])
        return row


def read_earlier(results: Any) -> Earlier | None:
    if not results:
        return None
    try:
        return convert(_without_nulls(results), Earlier, strict=False)
    except ValueError:
        return None


def _without_nulls(value: Any, depth: int = 4) -> Any:
    """`depth` reaches a test's extra_data, and no further into what YAML's aliases may repeat."""
    if depth and isinstance(value, dict):
        return {k: _without_nulls(v, depth - 1) for k, v in value.items() if v is not None}
    if depth and isinstance(value, list):
        return [_without_nulls(item, depth - 1) for item in value]
    return value
