"""Keeping a catalogue's hints true when the reference changes.

A hint describes how a mistake differs from the reference that it was written against. So a record
beside the checks says which reference that was, and an entry is set aside once the reference
behaves differently, until its author edits or confirms it.
"""

from __future__ import annotations

import contextlib
from pathlib import Path

import msgspec
from msgspec import Raw, msgpack

from ..bank import Bank, Function, Mistake
from ..errors import AuthorError
from ..files import write_atomically

FILE = "hints.json"
# By function and mistake, three digests: of the entry, of the reference's code and of its results.
Digests = dict[str, dict[str, str]]


def set_aside_outdated(bank: Bank, folder: Path) -> dict[str, list[str]]:
    """Takes the outdated mistakes out of the bank, and returns their ids by function."""
    outdated = {}
    for name, entries in _read(folder).items():
        function = bank.functions.get(name)
        if function is None:
            continue
        changed = {key: entry for key, entry in entries.items() if _has_changed(function, entry)}
        if not changed:
            continue
        mistakes = function.mistakes()
        old = [m for m in mistakes if m.catalogued and _is_unedited(m, changed.get(m.id))]
        if old:
            outdated[name] = [mistake.id for mistake in old]
            function.packed_mistakes = Raw(msgpack.encode([m for m in mistakes if m not in old]))
    return outdated


def record(bank: Bank, folder: Path, outdated: dict[str, list[str]]) -> None:
    """Notes that each mistake in the bank is written against the reference as it is now."""
    before = _read(folder)
    after = dict(before)
    for name, function in bank.functions.items():
        entries = {key: before[name][key] for key in outdated.get(name, [])}
        for mistake in function.mistakes():
            if mistake.catalogued:
                entries[mistake.id] = " ".join([mistake.digest, *function.digests])
        after[name] = entries
    after = {name: entries for name, entries in after.items() if entries}
    if after != before:
        text = msgspec.json.format(msgspec.json.encode(after, order="sorted")) + b"\n"
        with contextlib.suppress(PermissionError):  # an installed homework is not edited either
            write_atomically(folder / FILE, text)


def _has_changed(function: Function, entry: str) -> bool:
    """New code may behave as the old did, and new cases give other results under the same code."""
    return all(now != then for now, then in zip(function.digests, entry.split()[1:]))


def _is_unedited(mistake: Mistake, entry: str | None) -> bool:
    return entry is not None and entry.split()[:1] == [mistake.digest]


def _read(folder: Path) -> Digests:
    try:
        return msgspec.json.decode((folder / FILE).read_text("utf-8-sig"), type=Digests)
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise AuthorError(
            f"{folder / FILE} is damaged ({error}). Restore it from version control, or delete it "
            "if every hint is true of the reference as it is now."
        ) from None
