"""What an export's submission_metadata.yml says of each submission.

Loading the file whole would take gigabytes, lose every entry to one damaged line, and read the id
00123 as a number. So it is cut into entries, and values are built from the parser's events.
"""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import IO, Any

import yaml
from msgspec import Struct

from ..report.earlier import read_results, read_score
from ..report.gradescope import Carried
from .policies import Student, read_time
from .tables import Grade

_KEY = r"""["']?([\w.-]+)["']? *:\s"""
_BOUNDARY = re.compile(rf"\n(?={_KEY})")
_DOCUMENT_MARK = re.compile(r"\n(?:\.\.\.|---) *(?=\n|$)")
_HISTORY = re.compile(r"\n( +):history:")
_ANCHOR = re.compile(r"&(?<=[:-] &)([\w-]+)")  # looking behind second keeps the search fast
_ALIAS = re.compile(r"\*([\w-]+)")
_NULLS = {"", "~", "null"}
_BLOCK = 1 << 20


class RosterEntry(Struct):
    """Who made a submission and when, and what Gradescope gave it."""

    students: list[Student] = []
    created: datetime | None = None
    exported: Grade | None = None
    over_limit: bool = False
    carried: Carried | None = None  # the results that stood, if it was over the attempt limit
    notes: list[str] = []


def read_roster(open_metadata: Callable[[], IO[bytes]]) -> Iterator[tuple[str, RosterEntry]]:
    shared: set[str] = set()  # anchors that one entry borrows from another
    for _, text in _entries(open_metadata()):
        if aliases := set(_ALIAS.findall(text)):
            shared |= aliases.difference(_ANCHOR.findall(text))
    parser, seen = _EntryParser(shared), set()
    for name, text in _entries(open_metadata()):
        entry = _read_entry(parser, text)
        if name in seen:
            entry.notes.append("Its metadata appears twice; the later entry was used.")
        seen.add(name)
        yield name, entry


def _read_entry(parser: _EntryParser, text: str) -> RosterEntry:
    entry = RosterEntry()
    fields, damage = parser.parse(text)
    if damage:
        entry.notes.append(f"Its metadata is damaged ({damage}).")
        # Damage is likeliest in the results, which quote students' output. Names come before them.
        fields, _ = parser.parse(re.split(r"\n +:results:", text, maxsplit=1)[0])

    submitters = fields.get("submitters")
    for person in submitters if isinstance(submitters, list) else []:
        if isinstance(person, dict):
            values = [person.get(key) for key in ("name", "sid", "email")]
            entry.students.append(Student(*(v.strip() if type(v) is str else "" for v in values)))
    if not entry.students:
        entry.notes.append("Its metadata names no student.")
    entry.created = read_time(fields.get("created_at"))

    score, results = read_score(fields.get("score")), read_results(fields.get("results"))
    if fields.get("results") and not results:
        entry.notes.append("Its results in the export are unreadable; only totals are compared.")
    if score is not None:
        entry.exported = Grade(score)
    if results:
        data = results.extra_data
        if score is not None:
            entry.exported = Grade.of(results.rows(), score, data.penalty_percent)
        entry.over_limit = data.carried_forward and data.carried_because == "attempt_limit"
        entry.carried = results.carried() if entry.over_limit else None
    return entry


def _entries(file: IO[bytes]) -> Iterator[tuple[str, str]]:
    """The key and the text of each top-level entry."""
    key, text = "", "\n"
    with io.TextIOWrapper(file, "utf-8-sig", "replace") as decoded:
        while block := decoded.read(_BLOCK):
            text, *following = _BOUNDARY.split(text + block)
            for next_key, next_text in zip(following[::2], following[1::2]):
                if key:
                    yield key, text
                key, text = next_key, next_text
    if key:
        yield key, text


class _EntryParser:
    """Parses one entry at a time. Every scalar is text or None, and tags make no objects."""

    def __init__(self, shared: set[str]) -> None:
        self._shared = shared
        self._anchors: dict[str, Any] = {}

    def parse(self, text: str) -> tuple[dict[str, Any], str]:
        """The entry's fields, and what is wrong with it if it is damaged."""
        self._anchors = {name: self._anchors[name] for name in self._shared & self._anchors.keys()}
        text = self._without_history(_DOCUMENT_MARK.sub("", text))
        try:
            events = yaml.parse(text, yaml.CSafeLoader)
            start = next(event for event in events if isinstance(event, yaml.NodeEvent))
            fields = next(iter(self._value(start, events).values()))
        except (yaml.YAMLError, ValueError, RecursionError, AttributeError) as error:
            return {}, getattr(error, "problem", None) or "it is not valid YAML"
        return fields if isinstance(fields, dict) else {}, ""

    def _without_history(self, text: str) -> str:
        """It is most of the file, and matters only if something else refers to it."""
        found = _HISTORY.search(text)
        if not found:
            return text
        after = re.compile(f"\n{found[1]}:").search(text, found.end())
        end = after.start() if after else len(text)
        rest = text[: found.start()] + text[end:]
        anchors = set(_ANCHOR.findall(text, found.start(), end))
        is_needed = anchors.intersection(self._shared) or anchors.intersection(_ALIAS.findall(rest))
        return text if is_needed else rest

    def _value(self, event: Any, events: Iterator[Any]) -> Any:
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else event.value
            if value and event.tag == "!binary":  # how Ruby writes some accented names
                value = base64.b64decode(value).decode(errors="replace")
        elif isinstance(event, yaml.AliasEvent):
            return self._anchors.get(str(event.anchor))
        else:
            value = []
            while not isinstance(inner := next(events), yaml.CollectionEndEvent):
                value.append(self._value(inner, events))
            if isinstance(event, yaml.MappingStartEvent):
                pairs = zip(value[::2], value[1::2])
                value = {key.removeprefix(":"): item for key, item in pairs if type(key) is str}
        if event.anchor:
            self._anchors[event.anchor] = value
        return value
