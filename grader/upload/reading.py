"""Listing the files of a folder or a zip without reading them, and without following links."""

from __future__ import annotations

import contextlib
import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

MAX_DEPTH = 16
MAX_LISTED = 200_000  # files and folders, counting those that are passed over
MAX_FILE_BYTES = 256 << 20  # a notebook with its outputs, or a zip inside a zip
_CLUTTER = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "Thumbs.db", "desktop.ini"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_ZIP_ENTRY_MARK = b"PK\x01\x02"


class Unreadable(Exception):
    """A file cannot be used. The message is for the student."""


class Damaged(Unreadable):
    """A file's bytes cannot be had, so nobody knows what it would have earned."""


class Entry(NamedTuple):
    """A file that has been listed. It is read only if it turns out to be needed."""

    path: str
    size: int
    open: Callable[[], IO[bytes]]
    is_link: bool = False
    on_disk: str | None = None  # where it lies, unless it is in a zip

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise Unreadable(f"{self.path} is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
        with _damage_reported(self.path, self.on_disk is None), self.open() as file:
            return file.read(self.size)


class Listing:
    """The files of one upload by relative path, without clutter such as virtual environments."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries: dict[str, Entry] = {}
        self.links: list[str] = []
        self.passed_over: list[str] = []  # for lying too deep, or among too many
        self._listed = 0
        self._add(list(entries), "")

    @classmethod
    def of(cls, path: Path) -> Listing:
        """Of a folder, or of a single file."""
        listing = cls()
        if path.is_dir():
            listing._add_folder(str(path))
        else:
            listing._add([_file_entry(str(path), path.name)], "")
        return listing

    def unzip(self, name: str) -> None:
        """Replaces an archive by its contents, in a folder of its name."""
        entry = self.entries.pop(name)
        archive = entry.on_disk or io.BytesIO(entry.read())
        members = zip_entries(archive, name, MAX_LISTED - self._listed)
        self._listed += len(members)
        self._add(members, f"{name[:-4] or 'zip'}/")

    def _add(self, entries: list[Entry], prefix: str) -> None:
        paths = [entry.path.split("/") for entry in entries]
        foreign = {
            tuple(parts[:depth])
            for parts in paths
            for depth in range(1, min(len(parts), MAX_DEPTH))
            if _marks_foreign_folder(parts[depth - 1], parts[depth])
        }
        for parts, entry in zip(paths, entries):
            path = prefix + entry.path
            folders = (tuple(parts[:depth]) for depth in range(1, min(len(parts), MAX_DEPTH)))
            if any(map(is_clutter, parts)) or not foreign.isdisjoint(folders):
                continue
            if entry.is_link:
                self.links.append(path)
            elif path.count("/") > MAX_DEPTH:
                self.passed_over.append(path)
            else:
                self.entries[path] = entry._replace(path=path)

    def _add_folder(self, root: str) -> None:
        """Outer folders come first, so that it is the inner ones that a limit cuts off."""
        folders = [(root, "")]
        for folder, prefix in folders:  # which grows as it is read
            children = self._children(folder, prefix)
            name = os.path.basename(folder)
            if prefix and any(_marks_foreign_folder(name, child.name) for child in children):
                continue
            for child in children:
                path = prefix + child.name.encode(errors="replace").decode()
                if is_clutter(child.name):
                    continue
                if child.is_symlink():
                    self.links.append(path)
                elif child.is_dir() and not os.path.ismount(child.path):  # such as a cloud drive
                    folders.append((child.path, f"{path}/"))
                elif child.is_file():
                    self.entries[path] = _file_entry(child.path, path)

    def _children(self, folder: str, prefix: str) -> list[os.DirEntry[str]]:
        if prefix.count("/") > MAX_DEPTH or self._listed > MAX_LISTED:
            self.passed_over.append(prefix)
            return []
        with os.scandir(folder) as listing:
            children = sorted(listing, key=lambda child: child.name)
        self._listed += len(children)
        return children


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that tools leave behind. This covers "..", too."""
    return name.startswith(".") or name in _CLUTTER


def safe_path(written: str) -> str:
    """A path from a zip or a notebook, made relative. Parts such as ".." count as clutter."""
    parts = written.replace("\\", "/").replace(":", "_").split("/")  # "C:" would escape on Windows
    return "/".join(part for part in parts if part not in ("", "."))


def zip_entries(file: str | Path | io.BytesIO, name: str, limit: int | None = None) -> list[Entry]:
    """The files of a zip, which messages call `name`. Raises Damaged if it is no whole zip."""
    import zipfile

    if limit is not None and _entries_at_most(file) > limit:  # before zipfile lists them all
        raise Damaged(
            f"{name} holds more than the limit of {MAX_LISTED:,} files. Upload only your code."
        )
    with _damage_reported(name, True):
        archive = zipfile.ZipFile(file)
    return [
        Entry(
            path,
            member.file_size,
            partial(_open_member, archive, member),
            is_link=stat.S_ISLNK(member.external_attr >> 16),
        )
        for member in archive.infolist()
        if (path := safe_path(member.filename)) and member.filename[-1] not in "/\\"
    ]


def _marks_foreign_folder(folder: str, child: str) -> bool:
    """A virtual environment, or the handout's copy of this package."""
    return child in _ENVIRONMENT_MARKS or (folder, child) == ("grader", "__main__.py")


def _file_entry(file: str, path: str) -> Entry:
    return Entry(path, os.path.getsize(file), lambda: open(file, "rb"), on_disk=file)


def _entries_at_most(file: str | Path | io.BytesIO) -> int:
    if isinstance(file, io.BytesIO):
        return file.getvalue().count(_ZIP_ENTRY_MARK)
    with open(file, "rb") as opened:
        blocks = iter(partial(opened.read, 1 << 22), b"")
        return sum(block.count(_ZIP_ENTRY_MARK) for block in blocks)


@contextlib.contextmanager
def _damage_reported(name: str, is_zipped: bool) -> Iterator[None]:
    """zipfile has a dozen ways to say that an archive is damaged; a plain file has one."""
    try:
        yield
    except MemoryError:
        raise
    except Exception if is_zipped else PermissionError as error:  # noqa: B030
        action = "unzipped" if is_zipped else "read"
        reason = getattr(error, "strerror", None) or error
        raise Damaged(
            f"{name} could not be {action} ({reason}). Upload the .py files themselves."
        ) from None


def _open_member(archive: ZipFile, member: ZipInfo) -> IO[bytes]:
    """zipfile holds only deflate to the size that an entry declares; here, all are."""
    import bz2
    import copy
    import lzma
    import zipfile
    import zlib

    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return archive.open(member)
    if max(member.file_size, member.compress_size) > MAX_FILE_BYTES:
        raise ValueError("it is too large")
    as_stored = copy.copy(member)
    as_stored.compress_type, as_stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del as_stored.CRC  # which is that of the unpacked bytes
    with archive.open(as_stored) as file:
        packed = file.read()
    if member.compress_type == zipfile.ZIP_BZIP2:
        data = bz2.BZ2Decompressor().decompress(packed, member.file_size)
    elif member.compress_type == zipfile.ZIP_LZMA:
        # A zip has 4 bytes and then 5 of properties; an .lzma file has those 5 and then a size.
        stream = packed[4:9] + b"\xff" * 8 + packed[9:]
        decompressor = lzma.LZMADecompressor(lzma.FORMAT_ALONE, MAX_FILE_BYTES)
        data = decompressor.decompress(stream, member.file_size)
    else:
        raise ValueError("it is packed with an unusual method")
    if zlib.crc32(data) != member.CRC:
        raise ValueError("its checksum is wrong")
    return io.BytesIO(data)
