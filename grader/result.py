"""The one result type, which every report renders."""

from typing import Literal

from msgspec import Struct

from .config import Visibility

Kind = Literal["values", "property", "stability", "conventions"]
Outcome = Literal["passed", "failed", "not_attempted", "blocked", "error"]


class Location(Struct, omit_defaults=True, frozen=True):
    """A line of the student's code. In a notebook, the line is counted within its cell."""

    file: str
    line: int
    cell: int | None = None

    def __str__(self) -> str:
        cell = f", cell {self.cell}" if self.cell else ""
        return f"{self.file}{cell}, line {self.line}"


class Fix(Struct, frozen=True):
    """The edit that makes a failing function pass. Only staff see it unless the course says so."""

    key: str  # equal for the same repair in different students' code
    old: str  # the lines that change
    new: str

    @property
    def diff(self) -> str:
        import difflib  # only a failure needs it

        lines = difflib.ndiff(self.old.splitlines(), self.new.splitlines())
        return "\n".join(line for line in lines if not line.startswith("?"))


class Row(Struct):
    """One line of a result: what it is worth, what it earned, and why.

    A row starts as the grader's fault, so that one which is never decided cannot pass as a zero.
    """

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
    headline: str = ""  # the opening of `output`: what went wrong, without the example
    leading: bool = False  # carries its function's one full message
    is_skipped: bool = False  # was not run, because another row failed
    excused_by: list[str] = []  # the failing functions that it was not charged for
    blocked_by: list[str] = []  # in a self-check, the failing functions to mend first
    location: Location | None = None
    repair: Fix | None = None
    printed: str = ""  # by one call of a check that passed
    failing_arguments: bytes | None = None  # of the call shown, for the debugger and the picture
    failing_keywords: list[str] = []  # the names by which the last of them are passed
    picture: bytes | None = None  # a PNG
    fingerprint: str | None = None  # equal for submissions that go wrong in the same way
    tolerance_used: float = 0.0
    tags: list[str] = []


class LeaderboardEntry(Struct):
    """A submission's entry in one column of the leaderboard."""

    name: str
    value: float | str
    order: Literal["asc", "desc"] = "desc"


class Result(Struct):
    """The grade of one submission, from which every report is made."""

    title: str
    bank: str
    rows: list[Row]
    notices: list[str] = []  # for the student, about the upload as a whole
    staff_notes: list[str] = []
    leaderboard: list[LeaderboardEntry] = []
    penalty_percent: float = 0.0
    uncounted: list[str] = []  # the times of the earlier uploads that used no attempt
    withheld: dict[str, float] = {}  # in a self-check, each function's points on hidden cases

    @property
    def score(self) -> float:
        return round(sum(row.score for row in self.rows) * (1 - self.penalty_percent / 100), 6)

    @property
    def max_score(self) -> float:
        return round(sum(row.max_score for row in self.rows), 6)

    @property
    def has_error(self) -> bool:
        return any(row.outcome == "error" for row in self.rows)
