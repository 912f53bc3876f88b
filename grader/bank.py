"""The case bank as the judge reads it. `grader.cases` draws and stores it."""

from __future__ import annotations

from functools import cached_property

from msgspec import Raw, Struct, msgpack
from msgspec.structs import replace

from .kinds.body import Property, Scenario
from .kinds.choice import Choice
from .kinds.compare import Comparison
from .kinds.derivative import Derivative
from .kinds.program import Program
from .kinds.trial import Trial
from .result import Kind, Row
from .upload.matching import Wanted

SUITE = "suite"  # the one unit of a migrated unittest suite
_trials = msgpack.Decoder(Comparison | Derivative | Choice | Property | Scenario | Program)
_NO_MISTAKES = Raw(msgpack.encode([]))


class Mistake(Struct):
    id: str
    hint: str
    catalogued: bool = True
    samples: dict[str, bytes] = {}  # its outputs, by the title of each public check
    fails_values: bool = False
    caught: bool = True  # by a public check


class Function(Struct):
    """A graded function, class or script."""

    name: str
    unit: str
    module: str
    parameters: list[str]
    template: str  # the fingerprint of its file as handed out
    ranks: list[int] = []  # how many axes each argument has
    packed_mistakes: Raw = _NO_MISTAKES  # decoded only after a failure

    @property
    def is_script(self) -> bool:
        return self.name.endswith(".py")

    def mistakes(self) -> list[Mistake]:
        return msgpack.decode(self.packed_mistakes, type=list[Mistake])


class Check(Struct, dict=True):
    """The public or the hidden half of a check."""

    title: str
    function: str
    kind: Kind
    hidden: bool
    packed_trial: Raw
    cases: int
    seconds: float | None = None  # for each call, in place of the assignment's limit
    conventions: bool = False  # its run also decides the function's conventions row
    leaderboard: str | None = None
    needs: list[str] = []  # every function that it calls by name
    may_have_curve: bool = True  # known without importing the check's source

    @property
    def key(self) -> tuple[str, bool]:
        return self.title, self.hidden

    @cached_property
    def trial(self) -> Trial:
        return _trials.decode(self.packed_trial)


class Figure(Struct):
    """A drawing of the student's own results, for the self-check's report."""

    title: str
    source: str
    name: str


class Unit(Struct):
    name: str
    functions: list[Function]
    checks: list[Check]
    figures: list[Figure] = []
    rows: list[Row] = []  # a migrated suite brings its own, with their points
    plan: bytes = b""  # and what `grader.suite` needs to run it


class Bank(Struct, dict=True):
    digest: str
    units: list[Unit]
    modules: list[str]  # all of the homework's, including those of units that are off

    @cached_property
    def functions(self) -> dict[str, Function]:
        return {function.name: function for unit in self.units for function in unit.functions}

    @cached_property
    def checks(self) -> list[Check]:
        return [check for unit in self.units for check in unit.checks]

    def wanted(self) -> list[Wanted]:
        files: dict[str, Wanted] = {}
        for function in self.functions.values():
            file = files.setdefault(function.module, Wanted(function.module, [], function.template))
            file.functions += [function.name] * (not function.is_script)
        return list(files.values())

    def public(self) -> Bank:
        """What may go into the handout."""
        units = []
        for unit in self.units:
            checks = [check for check in unit.checks if not check.hidden]
            seen = {check.function for check in checks}
            # A hint about a function that is graded only in secret would point to its answer.
            functions = [
                f if f.name in seen else replace(f, packed_mistakes=_NO_MISTAKES)
                for f in unit.functions
            ]
            units.append(replace(unit, functions=functions, checks=checks))
        return Bank("public", units, self.modules)
