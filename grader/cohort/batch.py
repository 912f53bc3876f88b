"""`grader batch`: from a class's submissions to its grades, their changes and the report."""

from __future__ import annotations

import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace
from tqdm import tqdm

from ..assignment import Assignment
from ..bank import Bank
from ..config import FILE_NAME, Settings
from ..errors import Refusal
from ..pool import GraderPool, GradingRequest, fault_result
from ..report.terminal import Terminal
from ..result import Result
from ..text import listed, points, printable
from ..upload.matching import Upload, read_upload
from .excerpts import code_of, has_message
from .export import METADATA, Export, read_export
from .policies import Student, canonical_id, carry, charge_lateness, read_time
from .report import ClassReport
from .roster import RosterEntry
from .store import (
    FORMAT,
    MANIFEST,
    Manifest,
    Store,
    SubmissionRecord,
    digest,
    engine_digest,
    open_store,
    read_manifest,
    unpack,
)
from .tables import ClassTables, EarlierGrades, identities

FLAGS_PRINTED = 8


def run_batch(
    assignment: Assignment,
    path: Path,
    out: Path,
    *,
    trusted: bool = False,
    against: Path | None = None,
    due: str | None = None,
    scheduler: str | None = None,
) -> None:
    path, out = path.resolve(), out.resolve()
    if path == out or path.is_relative_to(out / "submissions"):
        raise Refusal(f"--out would write among the submissions. Try --out {out / 'graded'}.")
    if against and against.resolve() == out:
        raise Refusal("--out would overwrite the batch given as --against. Use a new folder.")
    due_time = _due_time(due, assignment.settings)
    earlier, notes = _earlier_batch(against, assignment) if against else (None, [])
    export = read_export(path, out)
    own_files = [item.file for item in assignment.bank.wanted() if item.file in export.submissions]
    if 2 * len(own_files) > len(export.submissions):
        raise Refusal(
            f"{path} looks like one student's work, since it holds {listed(own_files)}. Give the "
            "folder that it lies in, or use `grader grade`."
        )

    def new_pool() -> GraderPool:
        if not scheduler:
            return GraderPool(assignment, trusted, list(filter(None, [path, out, against])))
        try:
            from .dask import DaskPool
        except ModuleNotFoundError:
            raise Refusal("--scheduler needs Dask: pip install 'numgrade[dask]'") from None
        return DaskPool(assignment, trusted, scheduler)

    with open_store(out) as store:
        batch = _Batch(assignment, export, store, due_time)
        batch.grade(new_pool, _grading_key(assignment, trusted))
        closing_words = batch.finish(earlier, notes)
    # The terminal's stream escapes what its encoding lacks, such as the letters of a name.
    for line in [*closing_words, f"See grades.csv and report.html in {out}."]:
        print(printable(line), file=Terminal().stream)


class _Batch:
    """One run. Each result goes to the store at once, so that a kill loses none of them."""

    def __init__(
        self, assignment: Assignment, export: Export, store: Store, due: datetime | None
    ) -> None:
        self._assignment, self._export, self._store, self._due = assignment, export, store, due
        self._roster = _roster(export, store)
        self._left = {record.submission for record in store.records_besides(export.submissions)}
        self._graded = self._unchanged = 0
        # For each student, the times of their submissions that have a score in this run.
        self._scored: dict[tuple[str, str], list[datetime | None]] = {}

    def grade(self, new_pool: Callable[[], GraderPool], grading_key: str) -> None:
        pending = self._requests(grading_key)
        if first := next(pending, None):  # an unchanged rerun starts no process
            with closing(new_pool()) as pool:
                for (record, upload), result in pool.grade_all(chain([first], pending)):
                    self._graded += 1
                    _describe(record, result, upload, self._assignment.bank)
                    self._publish(record, result, None)

    def finish(self, earlier: EarlierGrades | None, notes: list[str]) -> list[str]:
        """Writes the tables and the report, and returns what to say in the terminal."""
        bank, settings = self._assignment.bank.digest, self._assignment.settings
        tables, report = ClassTables(earlier), ClassReport(settings.title)
        flagged, kept = {}, {}
        for record in self._records(notes):
            name = record.submission
            tables.add(name, record.entry.students, record.grade, record.entry.exported)
            report.add(record)
            if record.flags:
                flagged[printable(name)] = record.flags
            if record.final and name not in self._export.submissions:
                kept[printable(name)] = record.final.bank

        notes += _policy_notes(settings, self._due, [line.student for line in tables.lines])
        if earlier and (gone := earlier.never_asked_for()):
            notes.append(f"Only the earlier batch has {listed(gone, 50)}.")
        if on_other_bank := [name for name in kept if kept[name] != bank]:
            notes.append(
                f"The results of {listed(on_other_bank)} were kept from an earlier run, which "
                "used other cases. To grade them on today's cases, run the batch on their files."
            )
        manifest = Manifest(FORMAT, settings.title, bank, notes, flagged, list(kept))
        self._store.finish({**tables.files(), "report.html": report.html(notes, tables)}, manifest)
        counts = f"Graded {self._graded}; {self._unchanged} unchanged since the last run."
        return [counts, *_closing_words(manifest, tables)]

    def _requests(
        self, grading_key: str
    ) -> Iterator[tuple[tuple[SubmissionRecord, Upload], GradingRequest]]:
        """Those submissions that need grading. The others are published on the way."""
        bank, submissions = self._assignment.bank, self._export.submissions
        for name in tqdm(submissions, "Grading", leave=False, disable=None):
            earlier = self._store.record(name)
            record = SubmissionRecord(name, self._entry(name, earlier))
            try:
                upload = read_upload(submissions[name](), bank.wanted(), bank.modules)
            except OSError as error:
                upload = Upload(notices=[f"{error.strerror or error}."], unreadable=True)
            record.key = grading_key + digest(msgpack.encode(upload))
            if upload.unreadable:
                note = " ".join(["It could not be read, so it has no score.", *upload.notices[:1]])
                result = fault_result(self._assignment, note)
                for row in result.rows:
                    row.output = "The upload could not be read."
                self._publish(replace(record, key="", notes=[note]), result, earlier)
            elif earlier and earlier.final and earlier.key == record.key:
                self._unchanged += 1
                record = replace(earlier, entry=record.entry, is_replaced=False)
                self._publish(record, earlier.before_policies or earlier.final, earlier)
            else:
                yield (record, upload), GradingRequest(upload)

    def _entry(self, name: str, earlier: SubmissionRecord | None) -> RosterEntry:
        if name in self._roster:
            return unpack(self._roster[name], RosterEntry)
        if earlier and any(map(identities, earlier.entry.students)):
            return earlier.entry
        if self._roster:
            return RosterEntry(notes=["It has files but no metadata, so its student is unknown."])
        return RosterEntry([Student(re.sub(r"\.(zip|py|ipynb)$", "", name))])

    def _publish(
        self, record: SubmissionRecord, graded: Result, earlier: SubmissionRecord | None
    ) -> None:
        record.final = _with_policies(graded, record.entry, self._assignment.settings, self._due)
        record.before_policies = None if graded == record.final else graded
        self._store.publish(record, earlier)
        if not record.final.has_error:
            for key in chain(*map(identities, record.entry.students)):
                self._scored.setdefault(key, []).append(record.entry.created)

    def _records(self, notes: list[str]) -> Iterator[SubmissionRecord]:
        """Of this run and of earlier ones, by name. One at a time, as a class may be large."""
        seen: dict[tuple[str, str], str] = {}
        replaced = []
        for name in sorted({*self._export.submissions, *self._roster, *self._left}):
            record = self._store.record(name)
            if name not in self._export.submissions:
                record = self._without_files(name, record)
            if record is None:
                raise Refusal(f"The result of {name} was removed during the batch. Run it again.")
            if record.is_replaced:
                replaced.append(name)
                continue
            keys = chain(*map(identities, record.entry.students))
            others = {seen.setdefault(key, name) for key in keys} - {name}
            record.notes += [f"One of its students is also in {other}." for other in sorted(others)]
            yield record
        if replaced:
            notes.append(
                f"The tables leave out {listed(replaced)}, whose students have submitted again. "
                "The results are still under submissions/."
            )

    def _without_files(self, name: str, record: SubmissionRecord | None) -> SubmissionRecord | None:
        """A submission that is not among this run's stays, unless its students now have another."""
        if name in self._roster and not (record and record.final):
            note = "It has metadata but no files, so it has no score."
            record = SubmissionRecord(name, self._entry(name, None), notes=[note])
            self._store.save(record)
        elif record and not record.is_replaced:
            entry = record.entry
            staying = [who for who in entry.students if not self._has_moved(who, entry.created)]
            if staying != entry.students:
                entry.students, record.is_replaced = staying or entry.students, not staying
                self._store.save(record)
        return record

    def _has_moved(self, student: Student, created: datetime | None) -> bool:
        times = [time for key in identities(student) for time in self._scored.get(key, [])]
        return any(time is None or created is None or time >= created for time in times)


def _due_time(due: str | None, settings: Settings) -> datetime | None:
    if due is not None and not read_time(due):
        raise Refusal(f"--due: `{due}` is not a time with an offset, like 2027-02-26T23:59-05:00.")
    if due is not None and not settings.late:
        raise Refusal(f"--due needs a [late] table in {FILE_NAME}. Add one, or leave --due out.")
    return read_time(due)


def _earlier_batch(folder: Path, assignment: Assignment) -> tuple[EarlierGrades, list[str]]:
    manifest, notes = read_manifest(folder), []
    if manifest is None:
        raise Refusal(f"--against: {folder} has no {MANIFEST}, so it is not a finished batch.")
    if manifest.bank != assignment.bank.digest:
        notes.append(
            f"The two batches were graded on different cases: the earlier bank is {manifest.bank} "
            f"and this one is {assignment.bank.digest}. So a score can change although the code "
            "did not. The checks, the units, the secret seed or a version must differ."
        )
    return EarlierGrades(folder), notes


def _roster(export: Export, store: Store) -> dict[str, bytes]:
    if export.open_metadata is None:
        return {}
    try:
        roster = store.roster(export.open_metadata)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise Refusal(f"{METADATA} is damaged ({error}). Download the export again.") from None
    if not roster:
        raise Refusal(
            f"{METADATA} lists no submissions. Use it as exported, in UTF-8, or remove it."
        )
    return roster


def _grading_key(assignment: Assignment, trusted: bool) -> str:
    """Changes with whatever could change a result, other than the submission."""
    ingredients = [
        assignment.bank.digest,
        assignment.sources,
        replace(assignment.settings, late=None, attempts=None),  # these apply afterwards
        engine_digest(),
        trusted,
        sys.version_info[:2],
        np.__version__,
    ]
    return digest(msgpack.encode(ingredients))


def _describe(record: SubmissionRecord, result: Result, upload: Upload, bank: Bank) -> None:
    """Adds what the report shows of the upload, which a later run may no longer have."""
    if result.has_error:
        record.key = ""
        record.notes = ["It has no score, because the grader failed. A rerun tries it again."]
    absent = [item for item in bank.wanted() if item.module in upload.absent]
    record.missing = {item.file: item.functions or [item.file] for item in absent}
    record.code = {row.name: code_of(row, upload, bank) for row in result.rows if has_message(row)}


def _with_policies(
    graded: Result, entry: RosterEntry, settings: Settings, due: datetime | None
) -> Result:
    """A batch knows less than Gradescope did: it has no due dates and no earlier uploads."""
    if settings.attempts and entry.carried:
        note = (
            "It was over the attempt limit, so its earlier results stand and were not regraded. "
            "To regrade them, activate that submission and export again."
        )
        notice = "This upload was over the attempt limit, so the earlier results stand."
        return carry(entry.carried, notice, [note])
    result = replace(graded, notices=[*graded.notices], staff_notes=[*graded.staff_notes])
    if settings.attempts and entry.over_limit:
        result.staff_notes.append("It was over the attempt limit, but was graded as it is.")
    if settings.late and due:
        charge_lateness(result, settings.late, entry.created, due, entry.students, [])
        charged = entry.exported.penalty_percent if entry.exported else None
        if charged is not None and charged < result.penalty_percent:
            result.staff_notes.append(
                f"Its late penalty was {points(charged)}% on Gradescope, and is higher here. "
                "Exports lack extensions given there: add any to `late.extension_hours`."
            )
    return result


def _policy_notes(settings: Settings, due: datetime | None, students: list[Student]) -> list[str]:
    if not settings.late:
        return []
    if not due:
        return ["The late policy was not applied: exports have no due dates. Pass --due."]
    known = {canonical_id(key) for who in students for key in (who.sid, who.email)}
    strays = [key for key in settings.late.extension_hours if canonical_id(key) not in known]
    return [f"`late.extension_hours` matches no student for {listed(strays)}."] if strays else []


def _closing_words(manifest: Manifest, tables: ClassTables) -> list[str]:
    lines, flagged = list(manifest.notes), manifest.flagged
    if manifest.kept:
        lines.insert(0, f"Kept from earlier runs into this folder: {len(manifest.kept)}.")
    lines += [f"{name}: {flagged[name][0].splitlines()[0]}" for name in [*flagged][:FLAGS_PRINTED]]
    if len(flagged) > FLAGS_PRINTED:
        lines.append(f"{len(flagged) - FLAGS_PRINTED} more are flagged in the report.")
    if tables.baseline:
        lines.append(f"Against {tables.baseline}: {tables.tally()}. See changes.csv.")
    return lines
