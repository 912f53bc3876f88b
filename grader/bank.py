"""The bank: every case of an assignment with its right answer, drawn once and then replayed."""

from __future__ import annotations

import hashlib
import zlib
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Literal

from msgspec import Raw, Struct, msgpack
from msgspec.structs import replace

from .kinds.trial import Figure, Trial
from .result import Kind, Row
from .sandbox.protocol import Barred
from .upload.matching import Wanted

SUITE = "suite"  # the one unit of a migrated unittest suite
# Spot cases are secret like the hidden ones. They carry no points, and only show whether a function
# works on inputs that are not in the handout.
Audience = Literal["public", "spot", "hidden"]
_NO_MISTAKES = Raw(msgpack.encode([]))


class Mistake(Struct):
    """A known way to be wrong, which is named when a submission gives the same results."""

    id: str
    hint: str
    catalogued: bool = True
    samples: dict[str, bytes] = {}  # its results, by the title of each public check
    fails_values: bool = False
    on_all_cases: bool = False  # its samples are of all cases, since the typical ones miss it
    caught: bool = True  # by a public check
    digest: str = ""  # of its code and its hint


class Function(Struct):
    """A graded function, class or script."""

    name: str
    unit: str
    module: str
    parameters: list[str]
    template: str  # the fingerprint of its file as handed out
    ranks: list[int] = []  # how many axes each argument has
    private: list[int] = []  # the parts of its result that are the student's own affair
    changes: list[int] = []  # the arguments that it is meant to change in place
    may_change: list[int] = []  # those that it is free to change or to leave alone
    reads: list[int] = []  # the arguments that the reference's version makes use of
    is_class: bool = False
    is_answer: bool = False  # a variable at the top level
    uses: list[str] = []  # all that the reference's version reaches
    barred: list[Barred] = []  # the library functions that it may not use
    digests: list[str] = []  # of the reference's code for it, and of that code's results
    packed_mistakes: Raw = _NO_MISTAKES  # decoded only after a failure

    @property
    def is_script(self) -> bool:
        return self.name.endswith(".py")

    @property
    def can_stand_in(self) -> bool:
        """A function without arguments is an answer, which a stand-in would give away."""
        return self.is_class or bool(self.parameters)

    def mistakes(self) -> list[Mistake]:
        return msgpack.decode(self.packed_mistakes, type=list[Mistake])


class Check(Struct, dict=True):
    """The public, spot or hidden cases of one check."""

    title: str
    function: str
    kind: Kind
    audience: Audience
    trial_class: tuple[str, str]  # its module and name, so that no list of the kinds is needed
    packed_trial: Raw
    cases: int
    seconds: float | None = None  # for each call, in place of the assignment's limit
    points: float | None = None  # for the whole check, if the author fixed them
    conventions: bool = False  # its run also decides the function's conventions row
    leaderboard: str | None = None
    needs: list[str] = []  # every function that it calls by name
    has_curve: bool = False
    packed_landmarks: bytes = b""  # decoded only after a failure

    @property
    def hidden(self) -> bool:
        return self.audience != "public"

    @property
    def key(self) -> tuple[str, Audience]:
        return self.title, self.audience

    def landmarks(self) -> dict[int, set[int]]:
        """For a few cases, digests of the values that the reference computes on its way.

        The digest of a term of a sum is there with a minus sign as well.
        """
        packed = self.packed_landmarks
        return msgpack.decode(packed, type=dict[int, set[int]]) if packed else {}

    @cached_property
    def trial(self) -> Trial:
        module, name = self.trial_class
        return msgpack.decode(self.packed_trial, type=getattr(import_module(module), name))


class Unit(Struct):
    """The part of the bank that one file of checks makes."""

    name: str
    functions: list[Function]
    checks: list[Check]
    figures: list[Figure] = []
    rows: list[Row] = []  # a migrated suite brings its own, with their points
    plan: bytes = b""  # and what `grader.suite` needs to run it
    given: dict[str, str] = {}  # the module of each handed-out function that a check calls
    native_scores: list[float] = []  # the reference's in a suite's rows, when run in one process


class Bank(Struct, dict=True):
    """The units that are being graded."""

    digest: str
    units: list[Unit]
    modules: list[str]  # all of the homework's, including those of units that are off
    notebooks: list[str] = []  # those of them that are handed out as notebooks

    @cached_property
    def functions(self) -> dict[str, Function]:
        """In the order of the homework."""
        return {function.name: function for unit in self.units for function in unit.functions}

    @cached_property
    def checks(self) -> list[Check]:
        return [check for unit in self.units for check in unit.checks]

    @cached_property
    def given(self) -> dict[str, str]:
        pairs = (pair for unit in self.units for pair in unit.given.items())
        return {name: module for name, module in pairs if name not in self.functions}

    def may_use(self, check: Check) -> frozenset[str]:
        """The functions for which the reference may stand in while this check runs."""
        names = set(check.needs)
        for name in {check.function, *check.needs} & self.functions.keys():
            for earlier in self._up_to(self.functions[name]):
                names.update([earlier.name, *earlier.uses])
        names.discard(check.function)
        return frozenset(
            name for name in names if name in self.functions and self.functions[name].can_stand_in
        )

    def _up_to(self, function: Function) -> list[Function]:
        """It and the earlier functions, without the more general ones of other files.

        Wrapping a later or a more general function is no work, so that must not earn its answers.
        """
        found = []
        for other in self.functions.values():
            is_more_general = len(other.parameters) > len(function.parameters) > 0
            if other.module == function.module or not is_more_general:
                found.append(other)
            if other is function:
                break
        return found

    def wanted(self) -> list[Wanted]:
        files: dict[str, Wanted] = {}
        for function in self.functions.values():
            suffix = ".ipynb" if function.module in self.notebooks else ".py"
            blank = Wanted(function.module, [], function.template, suffix)
            file = files.setdefault(function.module, blank)
            if not function.is_script:
                file.functions.append(function.name)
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
        return Bank("public", units, self.modules, self.notebooks)


class _StoredUnit(Struct):
    """A unit's file, which is used only if it is whole."""

    digest: str
    checksum: int  # quicker to verify than the digest
    unit: Raw


def pack_unit(unit: Unit) -> bytes:
    body = msgpack.encode(unit)
    digest = hashlib.sha256(body).hexdigest()
    return msgpack.encode(_StoredUnit(digest, zlib.crc32(body), Raw(body)))


def unpack_unit(data: bytes) -> tuple[Unit, str]:
    """The unit and its digest. Raises ValueError for a damaged file."""
    stored = msgpack.decode(data, type=_StoredUnit)
    if zlib.crc32(stored.unit) != stored.checksum:
        raise ValueError("it is damaged")
    return msgpack.decode(stored.unit, type=Unit), stored.digest


def unit_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.bank"
