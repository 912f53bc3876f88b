"""The one result type, which every report renders."""

from typing import Literal

from msgspec import Struct

from .config import Visibility

Kind = Literal["values", "property", "stability", "conventions"]
Outcome = Literal["passed", "failed", "not_attempted", "blocked", "error"]


class Row(Struct):
    name: str
    number: str
    unit: str
    function: str | None
    kind: Kind
    max_score: float
    visibility: Visibility
    hidden: bool = False  # rests on hidden cases
    score: float = 0.0
    outcome: Outcome = "error"
    mistake: str | None = None
    cases: int = 0
    output: str = ""
    printed: str = ""  # by one call of a check that passed
    leading: bool = False  # carries its function's one full message
    failing_arguments: bytes | None = None  # of the call shown, for the debugger
    picture: bytes | None = None  # a PNG
    fingerprint: str | None = None  # equal for submissions that give the same wrong outputs
    tolerance_used: float = 0.0
    tags: list[str] = []


class Standing(Struct):
    name: str
    value: float | str
    order: Literal["asc", "desc"] = "desc"


class Result(Struct):
    title: str
    bank: str
    rows: list[Row]
    notices: list[str] = []  # for the student, about the upload as a whole
    staff_notes: list[str] = []
    leaderboard: list[Standing] = []
    penalty_percent: float = 0.0

    @property
    def score(self) -> float:
        return round(sum(row.score for row in self.rows) * (1 - self.penalty_percent / 100), 6)

    @property
    def max_score(self) -> float:
        return round(sum(row.max_score for row in self.rows), 6)

    @property
    def has_error(self) -> bool:
        return any(row.outcome == "error" for row in self.rows)
