"""Grading many uploads on all cores, for `validate` and `batch`."""

from __future__ import annotations

import contextlib
import gc
import traceback
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from .assignment import Assignment
from .errors import Refusal
from .grading import Grader
from .judge.grade import unfinished_rows
from .parallel import pool
from .result import Result
from .sandbox.forkserver import ForkServer
from .sandbox.interpreter import cores
from .upload.matching import Upload

Label = TypeVar("Label")
_grader: PoolGrader  # in each process of a pool


class GradingRequest(NamedTuple):
    """An upload to grade, and the functions to grade if not all of them."""

    upload: Upload
    only: Collection[str] | None = None
    find_repairs: bool = True
    public_only: bool = False


def fault_result(assignment: Assignment, note: str) -> Result:
    """Every row is marked as the grader's fault, and the note tells staff why."""
    bank, settings = assignment.bank, assignment.settings
    return Result(settings.title, bank.digest, unfinished_rows(bank, settings), staff_notes=[note])


class PoolGrader:
    """Grades one upload after another, so that the bank is loaded once and not for each."""

    def __init__(self, folder: Path, units: str, trusted: bool, secrets: Collection[Path]) -> None:
        self._assignment = Assignment(folder, units)
        self._trusted, self._secrets = trusted, secrets
        self._server: ForkServer | None = None

    def grade(self, request: GradingRequest) -> Result:
        try:
            if not (self._trusted or self._server):
                self._server = ForkServer()
            grader = Grader(self._assignment, self._server, self._secrets)
            result = grader.grade(**request._asdict())
        except Refusal:
            raise
        except Exception:
            result = fault_result(self._assignment, traceback.format_exc())
        if result.has_error:  # the fork server may be what broke, so the next upload gets a new one
            self.close()
        for row in result.rows:
            row.failing_arguments = None
        return result

    def close(self) -> None:
        if self._server:
            with contextlib.suppress(OSError):
                self._server.close()
        self._server = None


class GraderPool:
    """Keeps every core busy, with only a few uploads in memory. Processes start on first use."""

    def __init__(
        self, assignment: Assignment, trusted: bool, secrets: Collection[Path] = ()
    ) -> None:
        self.assignment = assignment
        units = ",".join(assignment.units)
        self._start = partial(_start, assignment.folder, units, trusted, secrets)
        self._processes: ProcessPoolExecutor | None = None

    def grade_all(
        self, requests: Iterable[tuple[Label, GradingRequest]]
    ) -> Iterator[tuple[Label, Result]]:
        """In the order in which they finish, so that one that hangs holds up no other."""
        running: dict[Future[Result], tuple[Label, GradingRequest]] = {}

        def finished() -> Iterator[tuple[Label, Result]]:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                label, request = running.pop(future)
                yield label, self._result(future, request)

        for label, request in requests:
            running[self._submit(request)] = label, request
            if len(running) >= 2 * self._width():
                yield from finished()
        while running:
            yield from finished()

    def close(self) -> None:
        if self._processes:
            self._processes.shutdown(cancel_futures=True)

    def _width(self) -> int:
        return cores() + 1  # a judge and its worker take turns, which leaves gaps for one more

    def _submit(self, request: GradingRequest) -> Future[Result]:
        if self._processes:
            with contextlib.suppress(BrokenProcessPool):
                return self._processes.submit(_grade, request)
        self._processes = pool(self._width(), self._start)
        return self._processes.submit(_grade, request)

    def _result(self, future: Future[Result], request: GradingRequest) -> Result:
        if isinstance(future.exception(), BrokenProcessPool):
            # One death fails all that the pool holds. Alone, only its cause fails again.
            with pool(1, self._start) as alone:
                future = alone.submit(_grade, request)
        if isinstance(future.exception(), BrokenProcessPool):
            note = "The process that graded it died twice. Did the machine run out of memory?"
            return fault_result(self.assignment, note)
        return future.result()


def _start(folder: Path, units: str, trusted: bool, secrets: Collection[Path]) -> None:
    global _grader
    _grader = PoolGrader(folder, units, trusted, secrets)
    gc.freeze()  # what was imported stays, and need not be searched again and again


def _grade(request: GradingRequest) -> Result:
    return _grader.grade(request)
