"""The submissions of a class, in a folder or a zip. Links are never followed."""

from __future__ import annotations

import hashlib
import io
import re
import stat
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Protocol, TextIO

from msgspec import msgpack

from ..errors import Refusal
from ..upload.reading import MAX_FILE_BYTES, MAX_LISTED, Listing

METADATA = "submission_metadata.yml"
MAX_UNPACKED_BYTES = 2 * MAX_FILE_BYTES  # leaves room for clutter, which reading passes over


class Source(Protocol):
    names: list[str]
    has_metadata: bool

    def metadata(self) -> IO[bytes]: ...

    def digest(self, name: str) -> str: ...

    def path(self, name: str, scratch: Path) -> Path:
        """Where the submission can be read, unpacked under `scratch` if need be."""


@contextmanager
def open_source(path: Path, out: Path) -> Iterator[Source]:
    if path.is_dir():
        yield _Folder(path, out)
        return
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise Refusal(
            f"{path} is neither a folder nor a whole zip. Give Gradescope's export, or a folder "
            "with one entry for each student."
        ) from None
    with archive:
        yield _Archive(archive)


def metadata_text(source: Source) -> TextIO:
    return io.TextIOWrapper(source.metadata(), "utf-8-sig", "replace")


def stream_digest(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    with file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def readable(source: Source, name: str, parent: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        yield source.path(name, Path(scratch))


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}


class _Folder:
    def __init__(self, root: Path, out: Path) -> None:
        def listing(folder: Path) -> list[Path]:
            paths = [path for path in folder.iterdir() if not _is_clutter(path.name)]
            return [p for p in paths if p.is_symlink() or not out.is_relative_to(p.resolve())]

        paths = listing(root)
        folders = [path for path in paths if path.is_dir() and not path.is_symlink()]
        if len(folders) == 1 and (
            (folders[0] / METADATA).is_file()
            or re.fullmatch(r"assignment_\d+_export", folders[0].name)
        ):
            root, paths = folders[0], listing(folders[0])
        self._root = root
        self.names = sorted(path.name for path in paths if path.name != METADATA)
        self.has_metadata = (root / METADATA).is_file() and not (root / METADATA).is_symlink()

    def metadata(self) -> IO[bytes]:
        return (self._root / METADATA).open("rb")

    def digest(self, name: str) -> str:
        listing = Listing.of(self.path(name, self._root))
        files = {path: stream_digest(entry.open()) for path, entry in listing.entries.items()}
        return hashlib.sha256(msgpack.encode([files, listing.links])).hexdigest()

    def path(self, name: str, scratch: Path) -> Path:
        path = self._root / name
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise OSError("it is a link or a special file, and links are not followed")
        return path


class _Archive:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        members = [(entry.filename.replace("\\", "/"), entry) for entry in archive.infolist()]
        paths = [([part for part in name.split("/") if part], entry) for name, entry in members]
        paths = [(parts, entry) for parts, entry in paths if parts and not _is_clutter(parts[0])]
        has_root = len({parts[0] for parts, _ in paths}) == 1 and any(p[1:] for p, _ in paths)
        self._members: dict[str, list[tuple[list[str], zipfile.ZipInfo]]] = {}
        for parts, entry in paths:
            if (own := parts[has_root:]) and not _is_clutter(own[0]):
                files = self._members.setdefault(own[0], [])
                is_link = stat.S_ISLNK(entry.external_attr >> 16)
                if not (entry.is_dir() or is_link or any(map(_is_clutter, own))):
                    files.append((own, entry))
        self._metadata = self._members.pop(METADATA, [])
        self.names, self.has_metadata = sorted(self._members), bool(self._metadata)

    def metadata(self) -> IO[bytes]:
        return self._archive.open(self._metadata[0][1])

    def digest(self, name: str) -> str:
        files = [(parts, stream_digest(self._archive.open(e))) for parts, e in self._files(name)]
        return hashlib.sha256(msgpack.encode(files)).hexdigest()

    def path(self, name: str, scratch: Path) -> Path:
        for parts, entry in self._files(name):
            # "C:" would escape on Windows.
            path = scratch.joinpath(*(part.replace(":", "_") for part in parts))
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._archive.open(entry) as member, path.open("wb") as file:
                while block := member.read(1 << 20):
                    file.write(block)
        path = scratch / name.replace(":", "_")
        with suppress(FileExistsError):  # an empty upload has not made its folder
            path.mkdir()
        return path

    def _files(self, name: str) -> list[tuple[list[str], zipfile.ZipInfo]]:
        files = self._members[name]
        size = sum(entry.file_size for _, entry in files)
        if size > MAX_UNPACKED_BYTES or len(files) > MAX_LISTED:
            raise OSError(f"it is too large to unpack, at {size >> 20} MB in {len(files):,} files")
        return files
