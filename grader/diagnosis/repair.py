"""Finding the faulty line, by trying small edits of the student's code until one passes.

The search needs no catalogue and no reference, only the public cases, so it works for any
assignment and in the handout. What it reports is true by construction. It is bounded by a count of
steps, so that it finds the same on every machine.
"""

from __future__ import annotations

import bisect
import difflib
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from ..bank import Function
from ..result import Fix
from ..upload.matching import Upload
from .definitions import SourceFile, operations, patched
from .edited_session import EditedSession
from .edits.candidates import tidied
from .edits.change import Edit
from .graded import GradedCode, Provisos
from .index import SourceIndex
from .search import Search, original_span

MAX_SUSPECTS = 3  # more lines than this are no help
FOR_A_SUBMISSION = 3_000_000  # in the steps of `edited_session.py`


class Spot(Struct, frozen=True):
    """SourceIndex to underline, and the kind of change that it needs."""

    file: str
    line: int
    columns: tuple[int, int]
    kind: str = ""


class Repair(Struct, frozen=True):
    """One or two edits with which a function is right on every public case."""

    spots: list[Spot]  # one for each line that changes
    is_one_change: bool
    other_lines: list[Spot]  # where an edit would do as well
    fix: Fix
    provisos: Provisos
    files: dict[str, bytes]  # those that change, as they are afterwards
    is_own_work: bool  # false if it brings in a graded function, or more code than was there
    users: list[str]  # the graded functions that reach the edited code

    def applied(self, upload: Upload) -> Upload:
        return replace(upload, files=upload.files | self.files)


class Suspicion(Struct, frozen=True):
    """Where the evidence points when no repair is found."""

    spots: list[Spot]
    landmarks: list[str] = []  # variables with values that the reference computes too
    overflows: bool = False  # the one spot is where NaN or infinity arises


class RepairFinder:
    """Searches for the repairs of one submission, within one budget for all of its functions."""

    def __init__(self, graded: GradedCode) -> None:
        self.graded, self.upload, self.bank = graded, graded.upload, graded.bank
        self.budget = FOR_A_SUBMISSION

    def find(self, function: Function) -> Repair | Suspicion | None:
        # A function without arguments is an answer, which a repair would give away.
        is_answer = not (function.can_stand_in or function.is_script)
        if self.budget <= 0 or is_answer or not self.graded.is_written(function.name):
            return None
        checks = [check for check, _ in self.graded.results[function.name]]
        broadest = max(checks, key=lambda check: (len(check.needs), check.seconds or 0))
        session = EditedSession(partial(self.graded.open_session, broadest))
        with closing(session), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # parsing the student's code may warn about it
            try:
                return self._find(function, session)
            except RecursionError:  # a formula that is nested too deeply to be written out
                return None
            finally:
                self.budget -= session.work

    def _find(self, function: Function, session: EditedSession) -> Repair | Suspicion | None:
        results = self.graded.results[function.name]
        search = Search(self.graded, function, session, self.graded.index, results)
        if found := search.repair():
            edit, provisos = found
            self.graded.found.add((edit.definition.file.name, edit.patches))
            return self._repair([tidied(edit)], search.rivals(edit, provisos), provisos)
        for first, results in search.leads():
            edited = replace(self.upload, files=self.upload.files | _edited_files([first]))
            index = SourceIndex(edited, self.bank.functions.values())
            further = Search(self.graded, function, session, index, results, first)
            if found := further.repair():
                return self._repair([first, tidied(found[0])], [], found[1])
        return _suspicion(search)

    def _repair(self, edits: list[Edit], rivals: list[Edit], provisos: Provisos) -> Repair:
        files, changed = _edited_files(edits), list[str]()
        for name, data in files.items():
            before, after = self.upload.files[name].decode().split("\n"), data.decode().split("\n")
            changed += list(difflib.unified_diff(before, after, n=1, lineterm=""))[2:]
        # A line that only moves means nothing without its neighbours.
        shown = "+-" if all(edit.is_within_a_line for edit in edits) else "+- "
        lines = [line for line in changed if line[0] in shown and line[1:].strip()]
        margin = min(len(line[1:]) - len(line[1:].lstrip()) for line in lines) + 1
        old, new = ("\n".join(line[margin:] for line in lines if line[0] != sign) for sign in "+-")
        spots = [spot for at, edit in enumerate(edits) for spot in _spots(edit, edits[:at])]
        return Repair(
            _one_a_line(spots),
            len(spots) == 1,
            [_spots(edit, [])[0] for edit in rivals],
            Fix(" ".join(sorted(map(_key, edits))), old, new),
            provisos,
            files,
            is_own_work=not any(map(self._supplies_work, edits)),
            users=self.graded.users_of(edits[0].definition),
        )

    def _supplies_work(self, edit: Edit) -> bool:
        source, had = edit.definition.file.text, operations(edit.definition.parsed([]))
        if operations(edit.definition.parsed(edit.patches)) - had > max(had, 2):
            return True
        old = re.findall(r"\w+", " ".join(source[start:end] for start, end, _ in edit.patches))
        new = re.findall(r"\w+", " ".join(patch.text for patch in edit.patches))
        return any(name in self.bank.functions for name in Counter(new) - Counter(old))


def _edited_files(edits: Sequence[Edit]) -> dict[str, bytes]:
    """A second edit's file already holds the first."""
    files = ((edit.definition.file, edit.patches) for edit in edits)
    return {file.name: patched(file.text, patches).encode() for file, patches in files}


def _suspicion(search: Search) -> Suspicion | None:
    origin = search.origin_of_infinity
    formulas = [origin] if origin else search.suspects()
    spots = [_spot(definition.file, definition.file.span(node)) for definition, node in formulas]
    spots = sorted(_one_a_line(spots), key=lambda spot: (spot.file, spot.line))
    if origin:
        return Suspicion(spots, overflows=True)
    if 0 < len(spots) <= MAX_SUSPECTS:
        return Suspicion(spots, search.survey.landmark_names())
    return None


def _spots(edit: Edit, earlier: list[Edit]) -> list[Spot]:
    """Each place that an edit changes, in the file as it was uploaded."""
    file, spans = edit.definition.file, edit.spans
    if earlier and earlier[0].definition.file.name == file.name:
        file = earlier[0].definition.file
        spans = tuple(filter(None, (original_span(span, earlier[0]) for span in spans)))
    return [_spot(file, span, edit.kind) for span in spans]


def _spot(file: SourceFile, span: tuple[int, int], kind: str = "") -> Spot:
    line = bisect.bisect_right(file.starts, span[0])
    left, length = file.starts[line - 1], len(file.lines[line - 1])
    return Spot(file.name, line, (span[0] - left, min(span[1] - left, length)), kind)


def _one_a_line(spots: list[Spot]) -> list[Spot]:
    first: dict[tuple[str, int], Spot] = {}
    for spot in spots:
        first.setdefault((spot.file, spot.line), spot)
    return list(first.values())


def _key(edit: Edit) -> str:
    """The kind of change with what it takes away and adds, whatever the variables are called."""
    source, variables = edit.definition.file.text, edit.definition.all_variables

    def tokens(texts: Iterable[str]) -> Counter[str]:
        words = re.findall(r"\d[\d.]*|\w+|[^\w\s().,]", " ".join(texts))
        return Counter("_" if word in variables else word for word in words)

    old = tokens(source[start:end] for start, end, _ in edit.patches)
    new = tokens(patch.text for patch in edit.patches)
    return f"{edit.kind}: {' '.join(sorted(old - new))} -> {' '.join(sorted(new - old))};"
