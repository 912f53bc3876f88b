"""What a handout knows of the homework, and grading the student's folder with it."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath

from msgspec import Struct, msgpack
from msgspec.structs import replace

from ..bank import Bank
from ..config import Settings, choices
from ..errors import Refusal
from ..judge.grade import Job, deadline, grade, load_order
from ..result import Result, Row
from ..sandbox.interpreter import Process
from ..sandbox.plain import PlainHost
from ..text import listed
from ..upload.matching import Upload, read_upload
from ..upload.sources import is_code, place
from ..upload.versions import newer_than

FILE = "public.bank"
FOLDER = Path(__file__).resolve().parents[2]
ARCHIVE = "submission.zip"
_IMPORTS = re.compile(r"^[ \t]*(?:from[ \t]+\S+[ \t]+)?import[ \t]*(?:\([^)]*|.*)", re.MULTILINE)
_HANDED_OUT = {ARCHIVE, "README.md", "requirements.txt", "test_homework.py"}


class Handout(Struct):
    settings: Settings
    bank: Bank
    rows: list[Row]
    withheld: float  # points that rest on hidden cases
    given: list[str] = []  # files that are there at grading, and are not uploaded

    def named(self, name: str | None) -> list[str] | None:
        """The functions of a unit or file, or one function; None for everything."""
        if name is None:
            return None
        stem = re.sub(r"\.(py|ipynb)$", "", Path(name).name)
        functions = self.bank.functions.values()
        found = [
            f.name
            for f in functions
            if name == f.name or stem in (f.unit, f.module, *f.module.split("."))
        ]
        if not found:
            known = [*(unit.name for unit in self.bank.units), *self.bank.functions]
            raise Refusal(f"This homework has nothing called `{name}`. {choices(name, known)}")
        if not any(row.function in found for row in self.rows):
            raise Refusal(
                f"`{name}` is graded only on Gradescope, so there is nothing to check here."
            )
        return found

    def read(self, notebook: bytes | None = None) -> Upload:
        upload = read_upload(FOLDER, self.bank.wanted(), self.bank.modules, notebook, self.given)
        for name in self.given:
            if not (FOLDER / name).is_file():
                raise Refusal(f"{name} came with the handout and is gone. Unzip it again.")
        return upload.with_given({name: (FOLDER / name).read_bytes() for name in self.given})

    def too_new(self, upload: Upload) -> list[str]:
        """A notice for each line that may run here, and that the grader's Python rejects."""
        notices, python = [], self.settings.python
        for file in sorted(filter(is_code, needed(upload))):
            source = upload.files[file].decode()
            notices += [
                f"{place(file, source, newer.line)}: {newer.need}, and Gradescope grades with "
                f"Python {python}. Write it another way."
                for newer in newer_than(python, source)
            ]
        return notices

    def host(self, upload: Upload, started: Process | None = None) -> PlainHost:
        order = load_order(upload, self.bank, self.settings)
        host = PlainHost(order, self.settings.limits, deadline(self.settings))
        host.started = started
        return host

    def grade(
        self, upload: Upload, only: list[str] | None, started: Process | None = None
    ) -> Result:
        rows = [replace(row) for row in self.rows]
        job = Job(upload, self.bank, self.settings, only, rows=rows, keep_prints=True)
        job.new_host = self.host
        job.finds_repairs = self.settings.hints.repair != "nothing"
        result = grade(job, self.host(upload, started))
        for row in result.rows:
            row.repair = None  # the message holds as much of it as students are to see
        result.notices[:0] = self.too_new(upload)
        passed = [row.function for row in result.rows if row.outcome == "passed"]
        if unjudged := [name for name in self._hidden_answers() if name in passed]:
            result.notices.append(
                f"This shows only that there is a value for {listed(unjudged)}. Whether it is the "
                "right one is checked after you upload."
            )
        return result

    def _hidden_answers(self) -> list[str]:
        with_points = {row.function for row in self.rows if row.max_score}
        return [n for n, f in self.bank.functions.items() if f.is_answer and n not in with_points]


def load() -> Handout:
    path = Path(__file__).with_name(FILE)
    if not path.exists():
        raise Refusal("The self-check runs in an unpacked handout; `grader build` makes one.")
    return msgpack.decode(path.read_bytes(), type=Handout)


def needed(upload: Upload) -> set[str]:
    """The homework's files, and whatever of the student's they use."""
    chosen = set(upload.modules.values())
    unread = list(chosen)
    while unread:
        source = upload.files[unread.pop()].decode()
        imported = set(re.findall(r"\w+", " ".join(_IMPORTS.findall(source))))
        for name in upload.files.keys() - chosen - _HANDED_OUT:
            path = PurePosixPath(name)
            module = path.parent.name if path.stem == "__init__" else path.stem
            # A file in a folder is reached only if something names the folder, too.
            reachable = (
                not path.parent.name
                or path.parent.name in source
                or any(PurePosixPath(c).parent == path.parent for c in chosen)
            )
            if path.suffix == ".py" and module in imported and reachable:
                chosen.add(name)
                unread.append(name)
            elif not is_code(name) and re.search(rf"""['"/]{re.escape(path.name)}['"]""", source):
                chosen.add(name)
    for name in list(chosen):  # without these, a package's folders would not be what they were
        chosen |= upload.files.keys() & {f"{up}/__init__.py" for up in PurePosixPath(name).parents}
    return chosen - {upload.home + name for name in upload.given}
