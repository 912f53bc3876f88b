"""Keeping every core busy, with only a few submissions in memory at a time."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from typing import Protocol

from ..assignment import Assignment
from ..parallel import pool
from ..result import Result
from ..sandbox.interpreter import cores
from .station import Station, fault

_station: Station | None = None


class Crew(Protocol):
    def width(self) -> int: ...

    def submit(self, upload: bytes) -> Future[Result]: ...

    def result(self, future: Future[Result], upload: bytes) -> Result:
        """Deals with a process that was lost while it held this upload."""

    def close(self) -> None: ...


def graded(crew: Crew, uploads: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, Result]]:
    """In the order in which they finish, so that one that hangs holds up no other."""
    running: dict[Future[Result], tuple[str, bytes]] = {}

    def finished() -> Iterator[tuple[str, Result]]:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            name, upload = running.pop(future)
            yield name, crew.result(future, upload)

    for name, upload in uploads:
        running[crew.submit(upload)] = name, upload
        if len(running) >= 2 * crew.width():
            yield from finished()
    while running:
        yield from finished()


class LocalCrew:
    def __init__(self, assignment: Assignment, trusted: bool, secrets: list[Path]) -> None:
        self._assignment = assignment
        self._start = partial(
            _start, assignment.folder, ",".join(assignment.units), trusted, secrets
        )
        self._pool = pool(self.width(), self._start)

    def width(self) -> int:
        return cores() + 1  # a judge and its worker take turns, which leaves gaps for one more

    def submit(self, upload: bytes) -> Future[Result]:
        try:
            return self._pool.submit(_grade, upload)
        except BrokenProcessPool:
            self._pool = pool(self.width(), self._start)
            return self._pool.submit(_grade, upload)

    def result(self, future: Future[Result], upload: bytes) -> Result:
        if isinstance(future.exception(), BrokenProcessPool):
            # One death fails all that the pool holds. Alone, only its cause fails again.
            with pool(1, self._start) as alone:
                future = alone.submit(_grade, upload)
        if isinstance(future.exception(), BrokenProcessPool):
            return fault(self._assignment, "The process grading it died twice. Out of memory?")
        return future.result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _start(folder: Path, units: str, trusted: bool, secrets: list[Path]) -> None:
    global _station
    _station = Station(folder, units, trusted, secrets)
    gc.freeze()  # what was imported stays, and need not be searched again and again


def _grade(upload: bytes) -> Result:
    assert _station is not None
    return _station.grade(upload)
