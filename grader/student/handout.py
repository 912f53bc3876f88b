"""What a handout knows of the homework, and grading the student's folder with it."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct, msgpack
from msgspec.structs import replace

from ..bank import Bank
from ..config import Settings, choices
from ..errors import Refusal
from ..judge.grade import Job, deadline, grade, load_order
from ..result import Result, Row
from ..sandbox.interpreter import Process
from ..sandbox.plain import PlainHost
from ..upload.matching import Upload, read_upload

FILE = "public.bank"
FOLDER = Path(__file__).resolve().parents[2]


class Handout(Struct):
    settings: Settings
    bank: Bank
    rows: list[Row]
    withheld: float  # points that rest on hidden cases

    def named(self, name: str | None) -> list[str] | None:
        """The functions of a unit or file, or one function; None for everything."""
        if name is None:
            return None
        stem = Path(name).name.removesuffix(".py")
        functions = self.bank.functions.values()
        found = [f.name for f in functions if name == f.name or stem in (f.unit, f.module)]
        if not found:
            known = [*(unit.name for unit in self.bank.units), *self.bank.functions]
            raise Refusal(f"This homework has nothing called `{name}`. {choices(name, known)}")
        if not any(row.function in found for row in self.rows):
            raise Refusal(
                f"`{name}` is graded only on Gradescope, so there is nothing to check here."
            )
        return found

    def read(self, notebook: bytes | None = None) -> Upload:
        return read_upload(FOLDER, self.bank.wanted(), self.bank.modules, notebook)

    def host(self, upload: Upload, started: Process | None = None) -> PlainHost:
        order = load_order(upload, self.bank, self.settings)
        host = PlainHost(order, self.settings.limits, deadline(self.settings))
        host.started = started
        return host

    def grade(
        self, upload: Upload, only: list[str] | None, started: Process | None = None
    ) -> Result:
        rows = [replace(row) for row in self.rows]
        return grade(
            Job(upload, self.bank, self.settings, only, rows=rows, keep_prints=True),
            self.host(upload, started),
        )


def load() -> Handout:
    path = Path(__file__).with_name(FILE)
    if not path.exists():
        raise Refusal("The self-check runs in an unpacked handout; `grader build` makes one.")
    return msgpack.decode(path.read_bytes(), type=Handout)
