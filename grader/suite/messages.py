"""What the survey records of a suite, and what the judge and the suite's runner tell each other."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, field, msgpack

from ..config import Settings, Visibility
from ..sandbox.protocol import Call, Callback, Fault, Message, Reply, Returned
from ..sandbox.shared_files import FileHabits


class Test(Struct):
    """One test, as its decorators describe it."""

    key: str  # its file, its id, and a count that tells repeats of an id apart
    file: str  # as its framework names it
    name: str
    place: str  # its own file and line, for the author
    number: str
    weight: float | None
    visibility: Visibility | None
    tags: list[str]
    hide_errors: str | None
    leaderboard: str | None
    order: Literal["asc", "desc"]
    sets_score: bool = False  # when the reference is graded


class Habits(Struct):
    """How the suite used the reference. A submission is allowed no more."""

    routes: set[str] = set()  # what the boundary learnt
    exports: dict[str, dict[str, str]] = {}  # the names of each module that was imported
    scripts: set[str] = set()  # the modules that were run or read as files
    files: FileHabits = field(default_factory=FileHabits)
    evaluated: set[str] = set()  # the names in the text that the suite evaluated or unpickled
    seconds: dict[str, float] = {}  # for each call of a test in which the reference is slow
    patched: set[tuple[str, str]] = set()  # the libraries' names that it replaced around a call


class Plan(Struct):
    """All that is known of a suite before a submission is graded."""

    tests: list[Test]
    modules: list[str]  # every module and package of the reference
    files: list[str]  # and every file
    given: list[str]  # the files that are handed out
    imported: list[str]  # the modules that a worker imports before the first test
    habits: Habits
    reads_sys_modules: bool  # as a ban on a library may
    folders: list[str] = []  # those of the reference, such as `src`, that it puts on `sys.path`


class Order(Message):
    """Starts a run. A native run finds the tests itself, and imports the reference directly."""

    mode: Literal["native", "learning", "grading"]
    plan: Plan
    absent: dict[str, str]  # the modules that the upload lacks, each with a message
    settings: Settings
    shielded: bool = False  # hide the changes to arguments that the reference leaves alone
    root: str = ""  # the folder that stands for /autograder
    student_files: frozenset[str] = frozenset()  # the full paths of those that were put in it

    @property
    def suite(self) -> str:
        return self.settings.suite or ""


class Failure(Struct):
    """Why a test failed."""

    text: str = ""
    fault: Fault | None = None
    place: str = ""  # the suite's own file and line, which only the author is shown
    edit: str = ""  # what the author can do about it


class Found(Message):
    """The tests that a native run collected, and why any others could not be."""

    tests: list[Test]
    errors: list[str]


class AtStake(Message):
    """The tests that fail if the run ends now."""

    keys: list[str]


class Ask(Message):
    """A call for the judge to pass to the worker."""

    call: Call


class Relayed(Message):
    """The worker's reply."""

    reply: Reply


class Shortage(Message):
    """Student code ran short of something, and the judge must see whether the machine did."""

    fault: Fault


class TestOutcome(Message):
    """How one test ended."""

    key: str
    failure: Failure | None = None
    skipped: bool = False
    fatal: bool = False  # forfeits even a score that was set
    score: float | None = None
    standing: float | str | None = None
    printed: str = ""
    overstepped: bool = False  # an argument was changed that the reference leaves alone


class Abandoned(Message):
    """The run cannot go on."""

    failure: Failure


class Finished(Message):
    """The run is over. A survey's run has added what it learnt to the plan."""

    plan: Plan | None = None


to_runner = msgpack.Decoder(Order | Relayed | Callback)
from_runner = msgpack.Decoder(
    Found | AtStake | Ask | Returned | Shortage | TestOutcome | Abandoned | Finished
)
