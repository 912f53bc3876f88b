"""What the survey records, and what the judge and the suite's runner tell each other."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, msgpack

from ..config import Visibility
from ..sandbox.protocol import Callback, Fault, Message, Reply, Returned


class Test(Struct):
    key: str  # its file's module, its id, and a count that tells repeats of an id apart
    module: str
    name: str
    number: str
    weight: float
    visibility: Visibility | None
    tags: list[str]
    hide_errors: str | None
    leaderboard: str | None
    order: Literal["asc", "desc"]
    sets_score: bool = False  # when the reference is graded


class Habits(Struct):
    """How the suite used the reference. A submission is allowed no more."""

    routes: set[str] = set()  # where objects came from, and the operators applied to them
    exports: dict[str, dict[str, str]] = {}  # for each module imported
    files: set[str] = set()  # those whose names were arguments


class Plan(Struct):
    tests: list[Test]
    modules: list[str]  # every module and package of the reference
    habits: Habits


class Order(Message):
    """Starts a run. A native run finds the tests itself, and imports the reference directly."""

    mode: Literal["native", "learning", "grading"]
    folder: str
    suite: str
    plan: Plan
    submitted: list[str]  # the names of the upload's files
    absent: dict[str, str]  # the modules that it lacks, each with a message
    seconds: float


class Answered(Message):
    reply: Reply


class Found(Message):
    tests: list[Test]
    errors: list[str]


class AtStake(Message):
    """The tests that fail if the run ends now."""

    keys: list[str]


class Ask(Message):
    request: bytes  # the arguments of an ".object" call


class Failure(Struct):
    text: str = ""
    fault: Fault | None = None


class Verdict(Message):
    key: str
    failure: Failure | None = None
    skipped: bool = False
    fatal: bool = False  # forfeits even a score that was set
    score: float | None = None
    standing: float | str | None = None
    printed: str = ""


class Abandoned(Message):
    """The two sides no longer agree on their state."""

    failure: Failure


class Finished(Message):
    habits: Habits | None = None


to_runner = msgpack.Decoder(Order | Answered | Callback)
from_runner = msgpack.Decoder(Found | AtStake | Ask | Returned | Verdict | Abandoned | Finished)
