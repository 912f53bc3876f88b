"""Writing files to start from: an assignment of one's own, and the students' templates."""

from __future__ import annotations

import itertools
import re
import shlex
from pathlib import Path

from ..assignment import Assignment
from ..config import FILE_NAME
from ..errors import Refusal
from ..files import read_tree, write_atomically
from ..locating import BUILT_IN
from ..seeds import secret_seed
from .subjects import templates


def start(folder: Path, from_built_in: bool) -> None:
    if folder.exists() and (folder.is_file() or any(p.name != ".git" for p in folder.iterdir())):
        raise Refusal(f"{folder} is not empty. Name a new folder.")
    files = built_in_files() if from_built_in else read_tree(Path(__file__).with_name("starter"))
    files[".gitignore"] = b".secret-seed\n__pycache__/\n*.zip\n"
    for name, data in files.items():
        write_atomically(folder / name, data)
    secret_seed(folder, folder / ".secret-seed")
    print(
        f"Started an assignment in {folder}. Edit reference/ and checks/, then:\n\n"
        f"    cd {shlex.quote(str(folder))}\n    grader validate\n    grader build --out dist\n\n"
        "Commit everything but .secret-seed, and pass that file to your colleagues privately."
    )


def write_templates(assignment: Assignment, folder: Path) -> None:
    """A file that would be lost is kept under another name, since it may hold someone's work."""
    files = templates(assignment)
    for name in files:
        if assignment.reference.resolve() in (folder / name).resolve().parents:
            raise Refusal(f"The templates would replace your solution in {folder}. Name another.")
    for name, source in files.items():
        path = folder / name
        if path.is_file() and path.read_bytes() != source:
            copies = (path.with_name(f"{path.name}.old{number}") for number in itertools.count(1))
            kept = path.rename(next(copy for copy in copies if not copy.exists()))
            print(f"{path} was there already, and is kept as {kept.name}.")
        write_atomically(path, source)


def built_in_files() -> dict[str, bytes]:
    """The built-in homework, laid out as an instructor's own."""
    homework = Assignment(BUILT_IN)
    settings = (BUILT_IN / FILE_NAME).read_bytes()
    files = {FILE_NAME: re.sub(rb'(?m)^checks = ".*"', b'checks = "checks"', settings)}
    for part, folder in [("reference", homework.reference), ("checks", homework.checks)]:
        files.update((f"{part}/{name}", data) for name, data in read_tree(folder).items())
    return files
