"""Getting each submission's result: from the last run if nothing changed, or else by grading it."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace

from ..assignment import Assignment
from ..upload.matching import read_upload
from .crew import Crew, graded
from .sources import Source, readable
from .station import fault
from .store import Record, Store


def grading_key(assignment: Assignment, engine: str, trusted: bool) -> str:
    """Changes with whatever could change a result, other than the submission."""
    ingredients = [
        assignment.bank.digest,
        assignment.sources,
        replace(assignment.settings, late=None, attempts=None),  # these apply afterwards
        engine,
        trusted,
        sys.version_info[:2],
        np.__version__,
    ]
    return hashlib.sha256(msgpack.encode(ingredients)).hexdigest()


def mark_all(
    assignment: Assignment,
    source: Source,
    store: Store,
    key: str,
    new_crew: Callable[[], Crew],
    accept: Callable[[str, Record], None],
) -> int:
    """Hands over each record as it is ready, and says how many were kept from the last run."""
    bank, keys, kept = assignment.bank, {}, 0

    def uploads() -> Iterator[tuple[str, bytes]]:
        nonlocal kept
        for name in source.names:
            record, upload = store.record(name), None
            try:
                keys[name] = key + source.digest(name)
                if record.key != keys[name]:
                    with readable(source, name, store.scratch) as path:
                        upload = msgpack.encode(read_upload(path, bank.wanted(), bank.modules))
            except Exception as error:  # a damaged zip alone has a dozen ways to fail
                reason = getattr(error, "strerror", None) or error
                accept(name, Record(result=fault(assignment, f"It could not be read: {reason}.")))
                continue
            if upload:
                yield name, upload
            else:
                kept += 1
                accept(name, record)

    pending = uploads()
    if first := next(pending, None):  # an unchanged rerun starts no process
        with closing(new_crew()) as crew:
            for name, result in graded(crew, chain([first], pending)):
                accept(name, Record(key="" if result.has_error else keys[name], result=result))
    return kept
