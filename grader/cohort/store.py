"""The output folder of a batch, which is also what a later run resumes from and adds to."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import IO, TypeVar

import filelock
import msgspec
from msgspec import Struct, field, msgpack
from tqdm import tqdm

from ..errors import Refusal
from ..files import write_atomically
from ..locating import PACKAGE
from ..report.earlier import read_results
from ..report.gradescope import results_json
from ..result import Result
from ..text import printable
from .excerpts import Excerpt
from .roster import RosterEntry, read_roster
from .tables import Grade, read_tables

FORMAT = 1
MANIFEST = "batch.json"  # written last: without it, a batch is unfinished
_RECORD, _RESULTS = ".record", "results.json"
T = TypeVar("T")


class SubmissionRecord(Struct):
    """All that the tables and the report need of a submission, even once its files are gone."""

    submission: str
    entry: RosterEntry = field(default_factory=RosterEntry)
    key: str = ""  # of what was graded; empty if the result must not be used again
    final: Result | None = None
    before_policies: Result | None = None  # if they changed anything
    notes: list[str] = []  # for staff, beside those of the entry and the result
    code: dict[str, list[Excerpt]] = {}  # by the name of a failed row
    missing: dict[str, list[str]] = {}  # the functions of each file that the upload lacks
    is_replaced: bool = False  # its students all have a newer submission
    results_digest: str = ""

    @property
    def grade(self) -> Grade:
        if self.final is None:
            return Grade()
        score = None if self.final.has_error else self.final.score
        return Grade.of(self.final.rows, score, self.final.penalty_percent)

    @property
    def flags(self) -> list[str]:
        staff_notes = self.final.staff_notes if self.final else []
        return list(dict.fromkeys(self.notes + self.entry.notes + staff_notes))


class Manifest(Struct):
    """The contents of batch.json."""

    format: int
    title: str = ""
    bank: str = ""
    notes: list[str] = []
    flagged: dict[str, list[str]] = {}
    kept: list[str] | None = None  # from earlier runs; the first release did not write this key


def read_manifest(folder: Path) -> Manifest | None:
    """None if the batch is unfinished. Refuses one that this version would misread."""
    try:
        data = msgspec.json.decode((folder / MANIFEST).read_bytes())
        if (found := data["format"]) != FORMAT:
            raise Refusal(f"{folder} has format {found}; this numgrade reads only {FORMAT}.")
        return msgspec.convert(data, Manifest)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def engine_digest() -> str:
    """Of numgrade's own code, without the built-in homework."""
    paths = [*PACKAGE.glob("*.py"), *PACKAGE.glob("*/*.py")]
    code = {
        path.relative_to(PACKAGE).as_posix(): path.read_text(encoding="utf-8")
        for path in paths
        if path.parent != PACKAGE / "checks"
    }
    return digest(msgpack.encode(code, order="sorted"))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@contextlib.contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """The system drops the lock when this process ends, so a killed batch leaves none behind."""
    folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds feedback on hidden cases
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise Refusal(
            f"Another batch is writing to {folder}. Wait until it ends, or give another --out."
        ) from None
    with lock:
        yield Store(folder)


class Store:
    """Reads and writes the output folder. It never removes a result."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._manifest = folder, read_manifest(folder)
        self._is_from_first_release = self._manifest is not None and self._manifest.kept is None
        for pattern in (".*.partial", "submissions/*/.*.partial"):  # left by a kill
            for partial in folder.glob(pattern):
                partial.unlink()

    def roster(self, open_metadata: Callable[[], IO[bytes]]) -> dict[str, bytes]:
        """Packed entries. Parsing them takes longer than all the rest of an unchanged rerun."""
        key, path = hashlib.sha256(engine_digest().encode()), self._folder / ".roster"
        with open_metadata() as file:
            while block := file.read(1 << 20):
                key.update(block)
        kept = _load(path, tuple[bytes, dict[str, bytes]])
        if kept and kept[0] == key.digest():
            return kept[1]
        entries = tqdm(read_roster(open_metadata), "Reading metadata", leave=False, disable=None)
        roster = {name: _pack(entry) for name, entry in entries}
        write_atomically(path, _pack((key.digest(), roster)))
        return roster

    def record(self, name: str) -> SubmissionRecord | None:
        return _load(self._folder_of(name) / _RECORD, SubmissionRecord) or self._rebuild(name)

    def records_besides(self, names: Collection[str]) -> Iterator[SubmissionRecord]:
        """Those that earlier runs left, other than the named ones."""
        seen, unrecorded = set(map(self._folder_of, names)), {}
        for folder in sorted(set(self._folder.glob("submissions/*/")) - seen):
            if record := _load(folder / _RECORD, SubmissionRecord):
                seen.add(folder)
                yield record
            elif (folder / _RESULTS).is_file():
                unrecorded[folder] = folder.name
        if unrecorded or self._is_from_first_release:
            unrecorded |= {self._folder_of(name): name for name in self._tabled}
        for folder, name in unrecorded.items():
            if folder not in seen and (record := self._rebuild(name)):
                yield record

    def save(self, record: SubmissionRecord) -> None:
        self._write(self._folder_of(record.submission) / _RECORD, _pack(record))

    def publish(self, record: SubmissionRecord, earlier: SubmissionRecord | None) -> None:
        """Saves a record with its results.json, unless both are already as they should be."""
        path = self._folder_of(record.submission) / _RESULTS
        record.results_digest = digest(path.read_bytes()) if path.is_file() else ""
        if record == earlier:
            return
        if record.final and record.final.has_error:
            self._set_aside(record.submission)
        if record.final:
            document = results_json(record.final)
            record.results_digest = digest(document)
            self._write(path, document)
        self.save(record)

    def finish(self, files: dict[str, bytes], manifest: Manifest) -> None:
        for name, data in files.items():
            self._write(self._folder / name, data)
        text = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
        self._write(self._folder / MANIFEST, text)

    def _set_aside(self, name: str) -> None:
        """Keeps a real result from being overwritten by one without a score."""
        record = self.record(name)
        if record and record.final and not record.final.has_error:
            self._write(self._folder_of(name) / "last-graded.json", results_json(record.final))

    def _rebuild(self, name: str) -> SubmissionRecord | None:
        """From the documented files, for a record that is damaged or is another version's."""
        path = self._folder_of(name) / _RESULTS
        flags = self._manifest.flagged.get(printable(name), []) if self._manifest else []
        # The first release made no folder for a submission without files.
        if not (path.is_file() or (self._is_from_first_release and flags)):
            return None
        unknown = RosterEntry(notes=["grades.csv does not say whose it is."])
        record = SubmissionRecord(name, self._tabled.get(name, unknown), notes=flags)
        with contextlib.suppress(OSError, ValueError):
            results = read_results(json.loads(path.read_bytes()))
            record.final = results.carried() if results else None
        if not (record.final or flags):
            record.notes = [f"Its {_RESULTS} is unreadable, so it has no score. Grade it again."]
        write_atomically(path.with_name(_RECORD), _pack(record))
        return record

    @cached_property
    def _tabled(self) -> dict[str, RosterEntry]:
        """What the tables of the last finished run say of each submission."""
        entries: dict[str, RosterEntry] = {}
        with contextlib.suppress(OSError, Refusal):
            for line, before in read_tables(self._folder):
                name = line.submission
                if not self._folder_of(name).is_dir():
                    name = name.removeprefix("'")  # which the table puts before a formula
                entry = entries.setdefault(name, RosterEntry(exported=before))
                entry.students.append(line.student)
        return entries

    def _folder_of(self, name: str) -> Path:
        if not re.fullmatch(r"[\w ,.()@+'-]{1,60}", name):
            short = digest(name.encode())[:12]
            name = re.sub(r"[^\w.-]", "_", name[:40]) + f"~{short}"
        return self._folder / "submissions" / name

    def _write(self, path: Path, data: bytes) -> None:
        if not (path.is_file() and path.read_bytes() == data):
            (self._folder / MANIFEST).unlink(missing_ok=True)
            write_atomically(path, data)


def _pack(value: object) -> bytes:
    return zlib.compress(msgpack.encode(value), 1)


def unpack(data: bytes, kind: type[T]) -> T:
    return msgpack.decode(zlib.decompress(data), type=kind)


def _load(path: Path, kind: type[T]) -> T | None:
    try:
        return unpack(path.read_bytes(), kind)
    except (OSError, ValueError, zlib.error):
        return None
