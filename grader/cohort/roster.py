"""What an export's submission_metadata.yml says of each submission."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Callable
from datetime import datetime
from typing import Any, TextIO

from msgspec import Struct, convert, msgpack
from tqdm import tqdm

from ..report.gradescope import Carried
from .documents import Parser, entries, shared_anchors
from .earlier import read_earlier
from .lateness import Student, moment


class Listing(Struct):
    students: list[Student] = []
    created: datetime | None = None
    score: float | None = None
    layout: int | None = None  # which of the roster's lists of checks `points` follows
    points: list[float] = []
    penalty_percent: float | None = None
    over_limit: bool = False
    packed_carried: bytes = b""
    notes: list[str] = []

    def carried(self) -> Carried | None:
        data = self.packed_carried
        return msgpack.decode(zlib.decompress(data), type=Carried) if data else None


class Roster(Struct):
    listings: dict[str, Listing] = {}
    layouts: list[list[str]] = []


def read_roster(opened: Callable[[], TextIO]) -> Roster:
    with opened() as file:
        parser = Parser(shared_anchors(file))
    roster = Roster()
    with opened() as file:
        for name, text in tqdm(entries(file), "Reading metadata", leave=False, disable=None):
            listing = Listing()
            if name in roster.listings:
                listing.notes.append("Its metadata appears twice; the later entry was used.")
            roster.listings[name] = listing
            fields = _fields(parser, text, listing.notes)
            _note_submitters(listing, fields)
            _note_results(listing, fields, roster.layouts)
    return roster


def _fields(parser: Parser, text: str, notes: list[str]) -> dict[str, Any]:
    # Damage is likeliest in the results, which quote students' output. The names come before them.
    for part in (text, re.split(r"\n +:results:", text, maxsplit=1)[0]):
        try:
            fields = parser.parse(part)
        except ValueError as error:
            notes += [f"Its metadata is damaged ({error})."] * (part is text and not notes)
        else:
            return fields if isinstance(fields, dict) else {}
    return {}


def _note_submitters(listing: Listing, fields: dict[str, Any]) -> None:
    submitters = fields.get("submitters")
    for person in submitters if isinstance(submitters, list) else []:
        if isinstance(person, dict):
            values = [person.get(key) for key in ("name", "sid", "email")]
            listing.students.append(Student(*(v.strip() if type(v) is str else "" for v in values)))
    if not listing.students:
        listing.notes.append("Its metadata names no student.")
    listing.created = moment(fields.get("created_at"))


def _note_results(listing: Listing, fields: dict[str, Any], layouts: list[list[str]]) -> None:
    listing.score = _number(fields.get("score"))
    earlier = read_earlier(fields.get("results"))
    if fields.get("results") and not earlier:
        listing.notes.append("Its results in the export are unreadable; only totals are compared.")
    if not earlier or not earlier.tests:
        return
    names = [test.name for test in earlier.tests]
    if names not in layouts:
        layouts.append(names)
    listing.layout, listing.points = layouts.index(names), [test.score for test in earlier.tests]
    listing.penalty_percent = earlier.extra_data.penalty_percent
    listing.over_limit = earlier.extra_data.carried_forward
    if listing.over_limit and (carried := earlier.carried("")):
        listing.packed_carried = zlib.compress(msgpack.encode(carried))


def _number(value: object) -> float | None:
    try:
        number = convert(value, float, strict=False)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
