"""Writing autograder.zip and handout.zip."""

from __future__ import annotations

import sys
from pathlib import Path

from ..assignment import Assignment
from ..files import write_atomically, zipped
from ..judge.grade import unfinished_rows
from ..locating import BUILT_IN
from ..pinned import PYTHON_FILE
from ..report.gradescope import results_json
from ..result import Result
from ..seeds import FINGERPRINT_FILE, record_fingerprint
from ..upload.sources import source_of
from .handout import STUDENT_PARTS, engine_files, handout_files
from .validate import validate

# What autograder.zip holds of the package, beyond the handout's part.
STAFF_PARTS = (
    *("assignment.py", "cli.py", "grading.py", "illustrate.py", "locating.py", "parallel.py"),
    *("pinned.py", "pool.py", "seeds.py", "authoring", "cohort", "release", "suite"),
)
_SCRIPTS = ("setup.sh", "run_autograder")


def build(assignment: Assignment, out: Path, trusted: bool) -> bool:
    if not validate(assignment, trusted, quick=True):
        print("\nNothing was written: the assignment is not fit to release.", file=sys.stderr)
        return False
    archives = {"autograder.zip": autograder_files(assignment)}
    if not assignment.settings.suite:  # a suite is all formulas and answers, so it stays with staff
        archives["handout.zip"] = handout_files(assignment)
    print()
    for name, files in archives.items():
        write_atomically(out / name, zipped(files, executable=_SCRIPTS))
        print(f"Wrote {out / name}")
    if not assignment.is_frozen and record_fingerprint(assignment.folder, assignment.secret_seed):
        print(f"Wrote {assignment.folder / FINGERPRINT_FILE}. Commit it for your colleagues.")
    return True


def autograder_files(assignment: Assignment) -> dict[str, bytes]:
    """The assignment's folder, frozen, with the engine beside it."""
    scripts = {name: (BUILT_IN / name).read_bytes().replace(b"\r\n", b"\n") for name in _SCRIPTS}
    lists = [folder / "requirements.txt" for folder in dict.fromkeys([BUILT_IN, assignment.folder])]
    texts = [source_of(path.name, path.read_bytes()) for path in lists if path.exists()]
    bank, settings = assignment.bank, assignment.settings
    unfinished = Result(settings.title, bank.digest, unfinished_rows(bank, settings))
    return {
        **scripts,
        "requirements.txt": "\n".join(texts).encode(),
        "unfinished.json": results_json(unfinished),
        PYTHON_FILE: f"{settings.python}\n".encode(),
        **engine_files(STUDENT_PARTS + STAFF_PARTS),
        **assignment.frozen_files(),
    }
