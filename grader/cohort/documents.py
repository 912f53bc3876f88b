"""An export's YAML, one top-level entry at a time.

Loading the file whole would take gigabytes, lose every entry to one damaged line, and read the id
00123 as a number. So it is cut into entries, and values are built from the parser's events.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from typing import Any, TextIO

import yaml

_KEY = r"""["']?([\w.-]+)["']? *:\s"""
_BOUNDARY = re.compile(rf"\n(?={_KEY})")
_DOCUMENT_MARK = re.compile(r"\n(?:\.\.\.|---) *(?=\n|$)")
_HISTORY = re.compile(r"\n( +):history:")
_ANCHOR = re.compile(r"&(?<=[:-] &)([\w-]+)")  # looking behind second keeps the search fast
_ALIAS = re.compile(r"\*([\w-]+)")
_NULLS = {"", "~", "null"}
_BLOCK = 1 << 20


def entries(file: TextIO) -> Iterator[tuple[str, str]]:
    """The key and the text of each."""
    key, text = "", "\n"
    while block := file.read(_BLOCK):
        text, *following = _BOUNDARY.split(text + block)
        for next_key, next_text in zip(following[::2], following[1::2]):
            if key:
                yield key, text
            key, text = next_key, next_text
    if key:
        yield key, text


def shared_anchors(file: TextIO) -> set[str]:
    """Those that one entry borrows from another. No others need to be remembered."""
    shared: set[str] = set()
    for _, text in entries(file):
        if aliases := set(_ALIAS.findall(text)):
            shared |= aliases.difference(_ANCHOR.findall(text))
    return shared


class Parser:
    """Every scalar is text or None, and tags make no objects."""

    def __init__(self, shared: set[str]) -> None:
        self._shared = shared
        self._anchors: dict[str, Any] = {}

    def parse(self, text: str) -> Any:
        """The value of an entry. Raises ValueError if it is damaged."""
        self._anchors = {name: self._anchors[name] for name in self._shared & self._anchors.keys()}
        text = self._without_history(_DOCUMENT_MARK.sub("", text))
        try:
            events = yaml.parse(text, yaml.CSafeLoader)
            start = next(event for event in events if isinstance(event, yaml.NodeEvent))
            return next(iter(self._value(start, events).values()))
        except (yaml.YAMLError, RecursionError, AttributeError) as error:
            raise ValueError(getattr(error, "problem", None) or "it is not valid YAML") from None

    def _without_history(self, text: str) -> str:
        """It is most of the file, and matters only if something else refers to it."""
        found = _HISTORY.search(text)
        if not found:
            return text
        after = re.compile(f"\n{found[1]}:").search(text, found.end())
        end = after.start() if after else len(text)
        rest = text[: found.start()] + text[end:]
        anchors = set(_ANCHOR.findall(text, found.start(), end))
        return text if anchors & self._shared or anchors & {*_ALIAS.findall(rest)} else rest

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
