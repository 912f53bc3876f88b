"""One place where submissions are graded in turn: a pool's process, or a Dask worker's thread."""

from __future__ import annotations

import contextlib
import hashlib
import traceback
from pathlib import Path

from msgspec import msgpack

from ..assignment import Assignment
from ..errors import Refusal
from ..grading import Marker
from ..judge.grade import unfinished_rows
from ..locating import PACKAGE
from ..result import Result
from ..sandbox.forkserver import ForkServer
from ..upload.matching import Upload


def engine_digest() -> str:
    """Of numgrade's own code, without the built-in homework."""
    paths = [*PACKAGE.glob("*.py"), *PACKAGE.glob("*/*.py")]
    code = {
        path.relative_to(PACKAGE).as_posix(): path.read_text(encoding="utf-8")
        for path in paths
        if path.parent != PACKAGE / "checks"
    }
    return hashlib.sha256(msgpack.encode(code, order="sorted")).hexdigest()[:24]


def fault(assignment: Assignment, note: str) -> Result:
    bank, settings = assignment.bank, assignment.settings
    return Result(settings.title, bank.digest, unfinished_rows(bank, settings), staff_notes=[note])


class Station:
    def __init__(self, folder: Path, units: str, trusted: bool, secrets: list[Path]) -> None:
        self._assignment = Assignment(folder, units)
        self._trusted, self._secrets = trusted, secrets
        self._spawner: ForkServer | None = None

    def grade(self, upload: bytes) -> Result:
        if not (self._trusted or self._spawner):
            self._spawner = ForkServer()
        try:
            marker = Marker(self._assignment, self._spawner, self._secrets)
            result = marker.grade(msgpack.decode(upload, type=Upload))
        except Refusal:
            raise
        except Exception:
            result = fault(self._assignment, traceback.format_exc())
        if result.has_error:  # the spawner may be what broke, and the next submission needs one
            self.close()
        for row in result.rows:
            row.failing_arguments = None
        return result

    def close(self) -> None:
        if self._spawner:
            with contextlib.suppress(OSError):
                self._spawner.close()
        self._spawner = None
