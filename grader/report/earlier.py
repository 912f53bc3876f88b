"""Reading a results.json back. In Gradescope's copy unset keys are null and numbers may be text."""

from __future__ import annotations

import math
from typing import Any, Literal

from msgspec import Struct, convert, field

from ..config import Percent, Visibility
from ..result import Fix, Kind, LeaderboardEntry, Location, Outcome, Row
from .gradescope import Carried, CarryReason


class _TestData(Struct):
    """The `extra_data` of one test."""

    unit: str = ""
    function: str | None = None
    kind: Kind = "values"
    outcome: Outcome | None = None
    mistake: str | None = None
    cases: int = 0
    location: Location | None = None
    message: str = ""  # as plain text, where the output is HTML


class _WrittenTest(Struct):
    """One entry of `tests`."""

    name: str = ""
    number: str | float = ""
    score: float = 0.0
    max_score: float = 0.0
    output: str = ""
    output_format: str = "text"
    visibility: Visibility | None = None
    tags: list[str] = []
    extra_data: _TestData = field(default_factory=_TestData)


class _ResultData(Struct):
    """The `extra_data` of the whole file."""

    format: Literal[1] = 1
    bank: str = ""
    staff_notes: list[str] = []
    repairs: dict[str, Fix] = {}  # by function
    notices: list[str] = []
    penalty_percent: Percent | None = None
    leading: list[str] = []
    carried_forward: bool = False
    carried_because: CarryReason = "attempt_limit"
    uncounted: list[str] = []


class EarlierResults(Struct):
    """A results.json of numgrade, or of another autograder, since every key is optional."""

    score: float | None = None
    visibility: Visibility = "visible"
    tests: list[_WrittenTest] = []
    leaderboard: list[LeaderboardEntry] = []
    extra_data: _ResultData = field(default_factory=_ResultData)

    def rows(self) -> list[Row]:
        return [self._row(test) for test in self.tests]

    def carried(self) -> Carried | None:
        """The same result again, or None unless its rows and penalty add up to its score."""
        data = self.extra_data
        pages = {test.name: test.output for test in self.tests if test.output_format == "html"}
        result = Carried(
            "",
            data.bank,
            self.rows(),
            # The first notice of a carried result says why it was carried that time.
            notices=data.notices[1:] if data.carried_forward else list(data.notices),
            staff_notes=list(data.staff_notes),
            leaderboard=self.leaderboard,
            penalty_percent=data.penalty_percent or 0.0,
            html_outputs=pages,
        )
        given = result.score if self.score is None else self.score
        adds_up = abs(result.score - given) < 0.01 and math.isfinite(result.max_score)
        return result if self.tests and adds_up else None

    def _row(self, test: _WrittenTest) -> Row:
        data, is_leading = test.extra_data, test.name in self.extra_data.leading
        return Row(
            name=test.name,
            number=str(test.number),
            unit=data.unit,
            function=data.function,
            kind=data.kind,
            max_score=test.max_score,
            visibility=test.visibility or self.visibility,
            score=test.score,
            outcome=data.outcome or ("passed" if test.score >= test.max_score else "failed"),
            mistake=data.mistake,
            cases=data.cases,
            output=data.message if test.output_format == "html" else test.output,
            leading=is_leading,
            repair=self.extra_data.repairs.get(data.function or "") if is_leading else None,
            location=data.location,
            tags=test.tags,
        )


def read_results(results: Any) -> EarlierResults | None:
    """None if the parsed JSON or YAML is empty, or does not have the shape of results."""
    if not results:
        return None
    try:
        return convert(_without_nulls(results), EarlierResults, strict=False)
    except ValueError:
        return None


def read_score(value: object) -> float | None:
    try:
        score = convert(value, float, strict=False)
    except ValueError:
        return None
    return score if math.isfinite(score) else None


def _without_nulls(value: Any, depth: int = 4) -> Any:
    """`depth` reaches a test's extra_data, and no further into what YAML's aliases may repeat."""
    if depth and isinstance(value, dict):
        return {k: _without_nulls(v, depth - 1) for k, v in value.items() if v is not None}
    if depth and isinstance(value, list):
        return [_without_nulls(item, depth - 1) for item in value]
    return value
