"""The parts of a student's code that the class report shows beside a failure."""

from __future__ import annotations

import re

from msgspec import Struct

from ..bank import Bank
from ..result import Location, Row
from ..text import printable
from ..upload.matching import Upload
from ..upload.sources import CELL_MARK

MAX_LINES = 80
MAX_LINE_LENGTH = 300
# Text is enough to find definitions, and unlike a parser it works on code with syntax errors.
_DEFINITION = re.compile(r"(?:async +)?(?:def|class) +(\w+)")


class Excerpt(Struct, frozen=True):
    """One top-level definition, numbered as in the student's editor."""

    file: str
    cell: int | None  # of a notebook
    first: int  # the number of the first line
    lines: tuple[str, ...]
    is_cut: bool  # the definition has more lines
    marked: int | None  # the number of the line that the failure was traced to


def has_message(row: Row) -> bool:
    """Other rows that fail only point to one of these."""
    return row.outcome == "failed" and (row.leading or bool(row.headline))


def code_of(row: Row, upload: Upload, bank: Bank) -> list[Excerpt]:
    """The definition that a failure was traced to, and the graded function if that is another."""
    function = bank.functions.get(row.function or "")
    file = upload.modules.get(function.module) if function else None
    own = _definition_of(function.name, file, upload.files[file]) if function and file else None
    place = row.location
    traced = _around(place, upload.files.get(place.file, b"")) if place else None
    if own and traced and (own.file, own.cell) == (traced.file, traced.cell):
        own = None if own.first <= traced.first < own.first + len(own.lines) else own
    return [excerpt for excerpt in (traced, own) if excerpt]


def _around(place: Location, source: bytes) -> Excerpt | None:
    lines = _cells(source).get(place.cell, [])
    if not 0 < place.line <= len(lines):
        return None
    return _excerpt(place.file, place.cell, lines, place.line - 1, place.line)


def _definition_of(name: str, file: str, source: bytes) -> Excerpt | None:
    """The last one, since that is the one that counts."""
    for cell, lines in reversed(_cells(source).items()):
        for index in reversed(range(len(lines))):
            if (found := _DEFINITION.match(lines[index])) and found[1] == name:
                return _excerpt(file, cell, lines, index, None)
    return None


def _cells(source: bytes) -> dict[int | None, list[str]]:
    """The lines of each cell of a notebook, or those of a plain file under None."""
    text = source.decode(errors="replace")
    if not text.startswith(CELL_MARK):
        return {None: text.split("\n")}
    _, *parts = re.split(rf"(?m)^{CELL_MARK}(\d{{1,9}})\n", text)
    return {int(number): code.split("\n") for number, code in zip(parts[::2], parts[1::2])}


def _excerpt(
    file: str, cell: int | None, lines: list[str], index: int, marked: int | None
) -> Excerpt:
    starts = [number for number, line in enumerate(lines) if _DEFINITION.match(line)]
    start = max((number for number in starts if number <= index), default=0)
    end = min((number for number in starts if number > index), default=len(lines))
    while end - 1 > index and lines[end - 1][:1] in ("", "#", "@"):  # these open the next one
        end -= 1
    first = max(start, min(index - MAX_LINES // 2, end - MAX_LINES))
    shown = tuple(printable(line, MAX_LINE_LENGTH) for line in lines[first:end][:MAX_LINES])
    return Excerpt(file, cell, first + 1, shown, len(shown) < end - start, marked)
