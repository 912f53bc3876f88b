"""The output folder, which is also what a later run resumes from."""

from __future__ import annotations

import contextlib
import hashlib
import re
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, msgpack

from ..errors import Refusal
from ..files import write_atomically
from ..report.gradescope import results_json
from ..result import Result
from .roster import Roster

FORMAT = 1
MANIFEST = "batch.json"  # written last: without it, a batch is unfinished
_RECORD, _RESULTS = ".record", "results.json"
T = TypeVar("T")


class Record(Struct):
    format: int = FORMAT
    key: str = ""  # of what was graded; empty if the result must not be used again
    result: Result | None = None  # before any policy
    published: str = ""  # a digest of the result under the policies, and of its results.json


class _Manifest(Struct):
    format: int


def is_finished(folder: Path) -> bool:
    """Refuses a batch that this version would misread."""
    try:
        found = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_Manifest).format
    except (OSError, ValueError):
        return False
    if found != FORMAT:
        raise Refusal(f"{folder} has format {found}; this numgrade reads {FORMAT}. Use another.")
    return True


def folder_name(name: str) -> str:
    if re.fullmatch(r"[\w ,.()@+'-]{1,60}", name):
        return name
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
    return re.sub(r"[^\w.-]", "_", name[:40]) + f"~{digest}"


class Store:
    def __init__(self, folder: Path, engine: str) -> None:
        self.folder, self._engine = folder, engine
        self._submissions, self.scratch = folder / "submissions", folder / ".unpacking"
        self._claims_finished = is_finished(folder)
        folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds feedback on hidden cases
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(0o700)
        for pattern in (".*.partial", "submissions/*/.*.partial"):  # left by a kill
            for partial in folder.glob(pattern):
                partial.unlink()

    def roster(self, digest: str, read: Callable[[], Roster]) -> Roster:
        """Parsing a large export takes longer than all the rest of an unchanged rerun."""
        key, path = digest + self._engine, self.folder / ".roster"
        kept = _load(path, tuple[str, Roster])
        if kept and kept[0] == key:
            return kept[1]
        roster = read()
        write_atomically(path, _packed((key, roster)))
        return roster

    def record(self, name: str) -> Record:
        record = _load(self._submissions / folder_name(name) / _RECORD, Record)
        return record if record and record.format == FORMAT else Record()

    def publish(self, name: str, record: Record, final: Result) -> None:
        folder = self._submissions / folder_name(name)
        with contextlib.suppress(OSError):
            if record.published == self._seal(final, (folder / _RESULTS).read_bytes()):
                return
        document = results_json(final)
        record.published = self._seal(final, document)
        # The record comes first and goes last, since it marks the folder as ours to remove.
        self._write(folder / _RECORD, _packed(record))
        self._write(folder / _RESULTS, document)

    def finish(self, names: list[str], files: dict[str, bytes], facts: dict[str, Any]) -> None:
        self._forget_all_but(names)
        self.scratch.rmdir()
        for name, data in files.items():
            self._write(self.folder / name, data)
        manifest = msgspec.json.format(msgspec.json.encode({"format": FORMAT, **facts})) + b"\n"
        self._write(self.folder / MANIFEST, manifest)

    def _forget_all_but(self, names: list[str]) -> None:
        current = set(map(folder_name, names))
        for folder in self._submissions.glob("*"):
            if folder.name not in current:
                if (folder / _RECORD).is_file():
                    (folder / _RESULTS).unlink(missing_ok=True)
                    (folder / _RECORD).unlink()
                with contextlib.suppress(OSError):  # someone's own files stay
                    folder.rmdir()

    def _seal(self, final: Result, document: bytes) -> str:
        return hashlib.sha256(msgpack.encode([self._engine, final, document])).hexdigest()

    def _write(self, path: Path, data: bytes) -> None:
        if path.is_file() and path.read_bytes() == data:
            return
        if self._claims_finished:
            (self.folder / MANIFEST).unlink()
            self._claims_finished = False
        write_atomically(path, data)


def _packed(value: object) -> bytes:
    return zlib.compress(msgpack.encode(value), 1)


def _load(path: Path, kind: type[T]) -> T | None:
    try:
        return msgpack.decode(zlib.decompress(path.read_bytes()), type=kind)
    except (OSError, ValueError, zlib.error):
        return None
