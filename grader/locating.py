"""Finding the assignment: in a folder, in a built zip, or built in."""

from __future__ import annotations

import sys
from pathlib import Path

from .config import FILE_NAME
from .errors import Refusal
from .files import unpacked

PACKAGE = Path(__file__).resolve().parent
# The built-in homework's checks are always PACKAGE / "checks". Its settings, reference and
# scripts lie beside the package in a checkout, and inside it in a wheel, which has only one folder.
BUILT_IN = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
FROZEN = "frozen"  # the folder of a built zip that holds its bank
_ENTRY_POINT = "grader/__main__.py"


def locate(given: Path | None, untrusted: Path | None = None) -> Path:
    """The current folder counts as an assignment only if it is not part of what is being graded."""
    if given and not given.exists():
        raise Refusal(f"--assignment: {given} does not exist.")
    if given and given.is_file():
        return given.parent.resolve() if given.name == FILE_NAME else _unzipped(given)
    if given:
        return given.resolve()
    here = Path.cwd().resolve()
    if here == BUILT_IN or not (here / FILE_NAME).is_file():
        return BUILT_IN
    if untrusted:
        loose = untrusted.is_file() and untrusted.suffix != ".zip"
        if here.is_relative_to((untrusted.parent if loose else untrusted).resolve()):
            print(
                f"Ignoring the {FILE_NAME} that lies with the submission; grading the built-in "
                "homework. If that file is yours, pass --assignment .",
                file=sys.stderr,
            )
            return BUILT_IN
    return here


def has_own_engine(folder: Path) -> bool:
    """Whether this is an unpacked autograder.zip, other than the one that is running."""
    is_zip = (folder / FROZEN).is_dir() and (folder / _ENTRY_POINT).is_file()
    return is_zip and folder != PACKAGE.parent


def _unzipped(archive: Path) -> Path:
    from .upload.reading import Unreadable, zip_entries

    try:
        entries = zip_entries(archive, archive.name)
        files = {entry.path: entry.read() for entry in entries}
    except Unreadable:
        raise Refusal(f"{archive} is neither a folder nor a whole autograder.zip.") from None
    if FILE_NAME not in files or not has_own_engine(folder := unpacked(files).resolve()):
        raise Refusal(f"{archive} is not an autograder.zip. `grader build` writes one.")
    return folder
