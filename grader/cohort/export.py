"""The submissions of a class, in a folder or a zip. Links are never followed."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from ..errors import Refusal
from ..upload.reading import Damaged, Entry, Listing, is_clutter, zip_entries

METADATA = "submission_metadata.yml"


class Export(NamedTuple):
    """Gradescope's export, or any folder or zip that has one entry for each student."""

    submissions: dict[str, Callable[[], Listing]]  # by name; each lists its files when called
    open_metadata: Callable[[], IO[bytes]] | None


def read_export(path: Path, out: Path) -> Export:
    """`out` may lie among the submissions, and is not one of them."""
    export = _from_folder(path, out) if path.is_dir() else _from_zip(path)
    if not export.submissions:
        raise Refusal(f"{path} holds no submissions.")
    return export


def _from_folder(root: Path, out: Path) -> Export:
    paths = [path for path in sorted(root.iterdir()) if not is_clutter(path.name)]
    paths = [path for path in paths if path.is_symlink() or not out.is_relative_to(path.resolve())]
    folders = [path for path in paths if path.is_dir() and not path.is_symlink()]
    if len(folders) == 1 and (
        (folders[0] / METADATA).is_file() or re.fullmatch(r"assignment_\d+_export", folders[0].name)
    ):
        return _from_folder(folders[0], out)
    metadata = root / METADATA
    has_metadata = metadata.is_file() and not metadata.is_symlink()
    return Export(
        {_name(path): partial(_list_files, path) for path in paths if path != metadata},
        (lambda: metadata.open("rb")) if has_metadata else None,
    )


def _name(path: Path) -> str:
    return path.name.encode(errors="backslashreplace").decode()  # its bytes need not be UTF-8


def _list_files(path: Path) -> Listing:
    if path.is_symlink() or not (path.is_dir() or path.is_file()):
        raise OSError("it is a link or a special file, and links are not followed")
    return Listing.of(path)


def _from_zip(path: Path) -> Export:
    try:
        entries = zip_entries(path, path.name)
    except Damaged:
        raise Refusal(
            f"{path} is neither a folder nor a whole zip. Give Gradescope's export, or a folder "
            "with one entry for each student."
        ) from None
    top = _by_first_part(entries)
    if len(top) == 1:
        top = _by_first_part(*top.values())  # everything lies in one folder, or is one file
    metadata = top.pop(METADATA, None)
    submissions = {name: partial(Listing, files) for name, files in sorted(top.items())}
    return Export(dict(submissions), metadata[0].open if metadata else None)


def _by_first_part(entries: list[Entry]) -> dict[str, list[Entry]]:
    """The files of each top folder, by their paths inside it. A top file is its own group."""
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        first, _, rest = entry.path.partition("/")
        if not is_clutter(first):
            groups.setdefault(first, []).append(entry._replace(path=rest or first))
    return groups
