"""Reading an upload into memory, within limits and without following links."""

from __future__ import annotations

import io
import os
import stat
from pathlib import Path, PurePosixPath

MAX_BYTES = 64 << 20  # after unzipping
MAX_FILES = 2_000
MAX_DEPTH = 16
MAX_ZIP_ENTRIES = 50_000  # counting those passed over, such as a virtual environment's
_CLUTTER = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "grader"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_FIX = "Upload only your code; `python -m grader pack` zips the right files."


class Unreadable(Exception):
    """The upload as a whole is refused. The message is for the student."""


class Files:
    """The contents of an upload by relative path."""

    def __init__(self) -> None:
        self.contents: dict[str, bytes] = {}
        self.links: list[str] = []
        self._bytes = self._entries = 0

    def read(self, path: Path) -> None:
        if path.is_dir():
            self._read_folder(str(path), "")
        else:
            self._read_file(str(path), path.name)

    def unzip(self, name: str) -> None:
        """Replaces an archive by its contents, in a folder of its name."""
        import zipfile

        data = self.contents.pop(name)
        self._bytes -= len(data)
        try:
            if data.count(b"PK\x01\x02") > MAX_ZIP_ENTRIES:  # before zipfile lists them all
                raise Unreadable(f"{name} holds more than {MAX_ZIP_ENTRIES:,} entries. {_FIX}")
            archive = zipfile.ZipFile(io.BytesIO(data))
            entries = [(_parts(entry.filename), entry) for entry in archive.infolist()]
            environments = {
                parts[: parts.index(mark)]
                for parts, _ in entries
                for mark in _ENVIRONMENT_MARKS.intersection(parts[1:])
            }
            for parts, entry in entries:
                inside = any(parts[:end] in environments for end in range(1, MAX_DEPTH))
                if inside or not parts or entry.is_dir() or any(map(_is_clutter, parts)):
                    continue
                path = "/".join([name[:-4] or "zip", *parts])
                if stat.S_ISLNK(entry.external_attr >> 16):
                    self.links.append(path)
                    continue
                # Only deflate can be held to the size that an entry declares.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("unusual compression")
                self._admit(path, entry.file_size)
                with archive.open(entry) as member:
                    self.contents[path] = member.read(entry.file_size)
        except Unreadable:
            raise
        except Exception as error:  # zipfile has many ways to say that an archive is damaged
            raise Unreadable(
                f"{name} could not be unzipped ({error}). Upload the .py files themselves."
            ) from None

    def _read_folder(self, folder: str, prefix: str) -> None:
        entries = []
        with os.scandir(folder) as listing:
            for entry in listing:
                entries.append(entry)
                if len(entries) > MAX_ZIP_ENTRIES:
                    break
        if prefix and any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
            return
        for entry in sorted(entries, key=lambda entry: entry.name):
            name = prefix + entry.name.encode(errors="replace").decode()
            if _is_clutter(entry.name):
                continue
            if entry.is_symlink():
                self.links.append(name)
            elif entry.is_dir():
                self._admit(name, 0)
                self._read_folder(entry.path, f"{name}/")
            elif entry.is_file():
                self._read_file(entry.path, name)

    def _read_file(self, path: str, name: str) -> None:
        self._admit(name, os.path.getsize(path))
        with open(path, "rb") as file:
            self.contents[name] = file.read(MAX_BYTES)

    def _admit(self, name: str, size: int) -> None:
        self._bytes += size
        self._entries += 1
        if self._bytes > MAX_BYTES:
            raise Unreadable(
                f"The upload is larger than the limit of {MAX_BYTES >> 20} MB, counted unzipped "
                f"(reached at {name}). {_FIX}"
            )
        if self._entries > MAX_FILES:
            raise Unreadable(f"The upload has more than the limit of {MAX_FILES:,} files. {_FIX}")
        if name.count("/") > MAX_DEPTH:
            raise Unreadable(f"The upload nests folders more than {MAX_DEPTH} deep. {_FIX}")


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER  # this covers "..", too


def _parts(entry_name: str) -> tuple[str, ...]:
    parts = PurePosixPath(entry_name.replace("\\", "/").lstrip("/")).parts
    return tuple(part.replace(":", "_") for part in parts)  # "C:" would escape on Windows
