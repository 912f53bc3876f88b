"""`grader batch`: from a class's submissions to its grades, their changes and the report."""

from __future__ import annotations

import zipfile
import zlib
from functools import partial
from pathlib import Path

from tqdm import tqdm

from ..assignment import Assignment
from ..errors import Refusal
from ..report.terminal import Terminal
from ..text import listed, printable
from .changes import Changes, against_batch, against_export, read_batch
from .crew import Crew, LocalCrew
from .lateness import Student, identity
from .marking import grading_key, mark_all
from .marks import Condenser, Mark
from .report import report_html
from .roster import Listing, Roster, read_roster
from .rules import Rules
from .sources import METADATA, Source, metadata_text, open_source, stream_digest
from .station import engine_digest
from .store import Record, Store
from .tables import csv, grades_table

NOTES_PRINTED = 8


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
    rules, engine = Rules(assignment.settings, due), engine_digest()
    earlier = read_batch(against) if against else None
    secrets = [folder for folder in (path, out, against) if folder]

    with open_source(path, out) as source:
        if not source.names:
            raise Refusal(f"{path} holds no submissions.")
        key, store = grading_key(assignment, engine, trusted), Store(out, engine)
        roster = _roster(source, store)
        marks, condenser = _blank_marks(source, roster), Condenser()
        with tqdm(desc="Grading", total=len(source.names), leave=False, disable=None) as progress:

            def accept(name: str, record: Record) -> None:
                assert record.result is not None
                final = rules.applied(record.result, roster.listings.get(name, Listing()))
                store.publish(name, record, final)
                condenser.fill(marks[name], final)
                progress.update()

            new_crew = partial(_crew, assignment, trusted, secrets, scheduler)
            kept = mark_all(assignment, source, store, key, new_crew, accept)

    ordered = list(marks.values())
    grades = grades_table(ordered)
    if earlier is None:
        changes = against_export(grades, ordered, roster)
    else:
        changes = against_batch(grades, earlier)
    notes = rules.notes(roster)
    if changes.gone:
        notes.append(f"Only the earlier batch has {listed(changes.gone, 50)}.")
    if own := [f"{name}.py" for name in assignment.bank.modules if f"{name}.py" in source.names]:
        notes.append(f"Each of {listed(own)} was taken for a student. For one, use `grader grade`.")
    title = assignment.settings.title
    files = {
        "grades.csv": csv(grades),
        "changes.csv": csv(changes.table),
        "report.html": report_html(title, ordered, notes, changes),
    }
    flagged = {printable(mark.submission): mark.notes for mark in ordered if mark.notes}
    facts = {"title": title, "bank": assignment.bank.digest, "notes": notes, "flagged": flagged}
    store.finish(source.names, files, facts)
    print(f"Graded {len(source.names) - kept}; {kept} unchanged since the last run.")
    # The terminal's stream escapes what its encoding lacks, such as the letters of a name.
    print(_closing_words(changes, notes, flagged, out), file=Terminal().stream)


def _crew(assignment: Assignment, trusted: bool, secrets: list[Path], address: str | None) -> Crew:
    if not address:
        return LocalCrew(assignment, trusted, secrets)
    try:
        from .cluster import ClusterCrew
    except ModuleNotFoundError:
        raise Refusal("--scheduler needs Dask: pip install 'numgrade[dask]'") from None
    return ClusterCrew(assignment, trusted, address)


def _roster(source: Source, store: Store) -> Roster:
    if not source.has_metadata:
        return Roster()
    try:
        digest = stream_digest(source.metadata())
    except (zipfile.BadZipFile, zlib.error) as error:
        raise Refusal(f"{METADATA} is damaged ({error}). Download the export again.") from None
    roster = store.roster(digest, lambda: read_roster(lambda: metadata_text(source)))
    if not roster.listings:
        raise Refusal(
            f"{METADATA} lists no submissions. Use it as exported, in UTF-8, or remove it."
        )
    return roster


def _blank_marks(source: Source, roster: Roster) -> dict[str, Mark]:
    """One for each submission that has files, metadata or both."""
    marks, present = {}, set(source.names)
    seen: dict[str, Mark] = {}
    for name in sorted(present | roster.listings.keys()):
        listing = roster.listings.get(name, Listing())
        mark = marks[name] = Mark(name, listing.students, list(listing.notes))
        if not source.has_metadata:
            stem = name.removesuffix(".zip").removesuffix(".py").removesuffix(".ipynb")
            mark.students = [Student(stem)]
        elif name not in roster.listings:
            mark.notes.append("It has files but no metadata, so its student is unknown.")
        elif name not in present:
            mark.notes.append("It has metadata but no files, so it has no score.")
        for key in filter(None, (identity(who.email or who.sid) for who in listing.students)):
            if (other := seen.setdefault(key, mark)) is not mark:
                mark.notes.append(f"One of its students is also in {other.submission}.")
    return marks


def _closing_words(
    changes: Changes, notes: list[str], flagged: dict[str, list[str]], out: Path
) -> str:
    lines = list(notes)
    lines += [f"{name}: {flagged[name][0].splitlines()[0]}" for name in [*flagged][:NOTES_PRINTED]]
    if len(flagged) > NOTES_PRINTED:
        lines.append(f"{len(flagged) - NOTES_PRINTED} more are flagged in the report.")
    if changes.baseline:
        change = changes.table["change"]
        lines.append(
            f"Against {changes.baseline}: {(change > 0).sum()} up, {(change < 0).sum()} down, "
            f"{len(change)} listed in changes.csv."
        )
    return printable("\n".join([*lines, f"See grades.csv and report.html in {out}."]))
