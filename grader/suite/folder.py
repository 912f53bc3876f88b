"""A private copy of /autograder for one run: the suite's files, and the student's as plain text."""

from __future__ import annotations

import contextlib
import errno
import linecache
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType

from msgspec.structs import replace

from ..sandbox.shared_files import TEMPORARY
from ..upload.matching import Upload
from .messages import Order

AUTOGRADER = "/autograder"
_WRITTEN_OUT = re.compile(rb"(?<![\w.}/-])/autograder(?![\w.-])")


@contextlib.contextmanager
def staged(order: Order, staff_files: dict[str, bytes], upload: Upload) -> Iterator[Order]:
    """Makes the folder, and gives the order that names it.

    Paths that the suite writes out are changed in its text, so that C libraries follow them too.
    """
    with tempfile.TemporaryDirectory(prefix="numgrade-", ignore_cleanup_errors=True) as made:
        root = Path(made).resolve()
        source, suite = root / "source", root / "source" / order.suite
        for folder in (suite, source / TEMPORARY, root / "submission", root / "results"):
            folder.mkdir(parents=True)
        for name, data in staff_files.items():
            if name.endswith(".py"):
                data = _WRITTEN_OUT.sub(bytes(root), data)
            _write_new(source / name, data)
        (suite / "__init__.py").touch()  # or an installed `tests` would come first
        for entry in suite.iterdir():  # for suites that are run from their own folder
            if entry.suffix != ".py" and not (source / entry.name).exists():
                (source / entry.name).symlink_to(entry)
        placed = []
        for name, data in _as_laid_out(upload).items():
            if name in staff_files:
                continue
            paths = [root / "submission" / name]
            is_extra_code = name.endswith(".py") and not (source / name).is_relative_to(suite)
            if name in order.plan.files or is_extra_code:  # other files could be taken for settings
                paths.append(source / name)
            placed += [str(path) for path in paths if _write_new(path, data)]
        yield replace(order, root=str(root), student_files=frozenset(placed))


def _as_laid_out(upload: Upload) -> dict[str, bytes]:
    """The upload without the folder around it, and its modules under the reference's names."""
    uploaded = dict.fromkeys(upload.passed_over, b"too large to read") | upload.files
    files = {name.removeprefix(upload.home): data for name, data in uploaded.items()}
    for module, file in upload.modules.items():
        files[module.replace(".", "/") + ".py"] = upload.files[file]
    return files


def _write_new(path: Path, data: bytes) -> bool:
    """False if the name is taken, or is one that only a zip can hold."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)
    except (FileExistsError, NotADirectoryError):
        return False
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        return False
    return True


def is_staff_code(order: Order, path: str) -> bool:
    return path.startswith(order.root) and path not in order.student_files


def place_of(order: Order, frames: Iterable[tuple[FrameType, int]]) -> str:
    """The innermost of these frames that lies in the suite, as its file, line and code."""
    places = [(frame.f_code.co_filename, line) for frame, line in frames]
    own = [(file, line) for file, line in places if is_staff_code(order, file)]
    return quoted_line(order, *own[-1]) if own else ""


def quoted_line(order: Order, file: str, line: int) -> str:
    name = file.removeprefix(f"{order.root}/source/")
    return as_on_gradescope(order, f"{name}, line {line}: {linecache.getline(file, line).strip()}")


def as_on_gradescope(order: Order, text: str) -> str:
    """Without the addresses and folders that differ from run to run, as feedback must not."""
    text = re.sub(r" at 0x[0-9a-f]+", "", text.replace(order.root, AUTOGRADER))
    return text.encode(errors="replace").decode()
