"""What a suite finds around it: its own files, and the names of the student's."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..config import Settings
from ..upload.matching import Upload


@contextlib.contextmanager
def working_folder(suite: Path, settings: Settings) -> Iterator[str]:
    """A private copy of what /autograder/source would hold, without the student's files."""
    inside = Path(settings.suite or "")
    assignment = suite.parents[len(inside.parts) - 1]
    with tempfile.TemporaryDirectory(prefix="numgrade-", ignore_cleanup_errors=True) as made:
        folder = Path(made).resolve()
        shutil.copytree(suite, folder / inside, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        (folder / inside / "__init__.py").touch()  # or an installed `tests` would come first
        for name in settings.data.values():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(assignment / name, folder / name)
        for entry in (folder / inside).iterdir():  # for suites that are run from their own folder
            if entry.suffix != ".py" and not (folder / entry.name).exists():
                (folder / entry.name).symlink_to(entry)
        yield str(folder)


def submitted_files(upload: Upload) -> list[str]:
    """The upload's files by their own paths, and by those that the assignment gives them."""
    names, homes = set(upload.files), set()
    for module, file in upload.modules.items():
        names.add(module.replace(".", "/") + ".py")
        homes.add("".join(f"{part}/" for part in file.split("/")[: -1 - module.count(".")]))
    names.update(file.removeprefix(home) for home in homes for file in upload.files)
    return sorted(names)
