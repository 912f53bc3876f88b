"""What a handout knows of the homework, and which of the student's files make up the upload."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from msgspec import Struct, msgpack

from ..bank import Bank
from ..config import Settings, choices
from ..errors import Refusal
from ..result import Row
from ..text import listed
from ..upload.matching import Upload, read_upload
from ..upload.sources import fingerprint, is_code, place, source_of
from ..upload.versions import newer_than

FILE = "public.bank"
FOLDER = Path(__file__).resolve().parents[2]
ARCHIVE = "submission.zip"
_IMPORTS = re.compile(r"^[ \t]*(?:from[ \t]+\S+[ \t]+)?import[ \t]*(?:\([^)]*|.*)", re.MULTILINE)
_HANDED_OUT = {ARCHIVE, "README.md", "requirements.txt", "test_homework.py", "pytest.ini"}


class Handout(Struct):
    """The public part of an assignment, as it is stored in handout.zip."""

    settings: Settings
    bank: Bank
    rows: list[Row]
    withheld: dict[str, float]  # each function's points that rest on hidden cases
    given: list[str] = []  # files that are there at grading, and are not uploaded
    given_code: dict[str, str] = {}  # the fingerprints of the .py files among them

    def named(self, names: list[str]) -> list[str] | None:
        """The functions that these names of units, files or functions mean; None for no names."""
        if not names:
            return None
        return [function for name in names for function in self._functions_of(name)]

    def _functions_of(self, name: str) -> list[str]:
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
        """A given module that the student has edited counts as their own, and is uploaded."""
        for name in self.given:
            if not (FOLDER / name).is_file():
                raise Refusal(f"{name} came with the handout and is gone. Unzip it again.")
        given = {name: (FOLDER / name).read_bytes() for name in self.given}
        for name, pristine in self.given_code.items():
            if fingerprint(given[name].decode(errors="replace")) != pristine:
                del given[name]
        upload = read_upload(FOLDER, self.bank.wanted(), self.bank.modules, notebook, given)
        return upload.with_given(given)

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

    def hidden_answers(self) -> list[str]:
        """The answer variables of which the self-check sees only whether they have a value."""
        with_points = {row.function for row in self.rows if row.max_score}
        return [n for n, f in self.bank.functions.items() if f.is_answer and n not in with_points]

    def left_out(self, upload: Upload, packed: Collection[str]) -> Iterator[str]:
        """Why each file is not packed that has a homework file's name or defines its functions."""
        for wanted in self.bank.wanted():
            chosen = upload.modules.get(wanted.module)
            for file in filter(is_code, upload.files):
                if chosen is None or file in packed:
                    continue
                source = upload.files[file].decode()
                defined = [f for f in wanted.functions if re.search(rf"(?m)^def {f}\(", source)]
                if file == wanted.file and fingerprint(source) == wanted.template:
                    yield (
                        f"{file} was left out, because it is still as it was handed out. "
                        f"{chosen} is graded in its place."
                    )
                elif defined and fingerprint(source) != wanted.template:
                    yield (
                        f"{file} was left out, although it defines {listed(defined)}. "
                        f"Only what is in {chosen} is graded."
                    )


def load() -> Handout:
    path = Path(__file__).with_name(FILE)
    if not path.exists():
        raise Refusal("The self-check runs in an unpacked handout; `grader build` makes one.")
    return msgpack.decode(path.read_bytes(), type=Handout)


def files_to_upload(upload: Upload) -> dict[str, bytes]:
    """Each file as it was saved, unless what is graded under its name comes from a cell."""
    files = {name: upload.files[name] for name in sorted(needed(upload))}
    for name, graded in files.items():
        if is_code(name) and (FOLDER / name).is_file():
            saved = (FOLDER / name).read_bytes()
            if source_of(name, saved).encode() == graded:
                files[name] = saved
    return files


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
