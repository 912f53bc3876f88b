"""Finding the assignment: in a folder, in a built zip, or built in."""

from __future__ import annotations

import hashlib
import sys
from pathlib import Path

import msgspec

from .config import FILE_NAME
from .errors import Refusal
from .files import cache_folder, write_atomically

PACKAGE = Path(__file__).resolve().parent
# The wheel carries the built-in homework inside the package; a checkout has it alongside.
BUILT_IN = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent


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


def _unzipped(archive: Path) -> Path:
    import zipfile

    if not zipfile.is_zipfile(archive):
        raise Refusal(f"{archive} is neither a folder nor an autograder.zip.")
    with zipfile.ZipFile(archive) as opened:
        if FILE_NAME not in opened.namelist():
            raise Refusal(f"{archive} has no {FILE_NAME}: it is not an autograder.zip.")
        return unpacked({name: opened.read(name) for name in opened.namelist() if name[-1] != "/"})


def unpacked(files: dict[str, bytes]) -> Path:
    """A frozen assignment's files as a folder in the cache."""
    folder = (
        cache_folder() / "frozen" / hashlib.sha256(msgspec.msgpack.encode(files)).hexdigest()[:24]
    )
    for name, data in files.items():
        path = folder / name
        if path.resolve().is_relative_to(folder.resolve()) and not (
            path.is_file() and path.read_bytes() == data
        ):
            write_atomically(path, data)
    return folder
