"""Keeping chosen files equal in a migrated suite's folder and in its worker's."""

from __future__ import annotations

import contextlib
import operator
import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from msgspec import Struct

if TYPE_CHECKING:
    from .commands import Command

# By path within the folder. None is a file that is gone, and a path that ends in "/" is a folder.
Changes = dict[str, bytes | None]
Exchange = Callable[[Changes, list[str]], Changes]  # the worker's `SharedFiles.exchange`
TEMPORARY = ".tmp"  # the suite's TMPDIR, within its folder so that a worker can be given its paths
_DEEPEST_NAME, _LONGEST_NAME = 5, 1000
_SETTLED_SECONDS = 0.1  # a younger file can change again and keep its time stamp


class SharedFiles:
    """One side's folder, and what both sides last knew of the files in it.

    Student code may not open the suite's folder, so the files that they share are copied.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._agreed: dict[str, bytes] = {}
        self._stamps: dict[str, tuple[int, int]] = {}

    def exchange(self, incoming: Changes, wanted: list[str]) -> Changes:
        self.apply(incoming)
        return self.changes(wanted)

    def changes(self, names: Iterable[str]) -> Changes:
        """What is new to the other side among these files and folders. "" is the whole folder."""
        changes: Changes = {}
        for name in names:
            present = set(self.files_at(name))
            for file in present:
                contents = self._read(file)
                if self._agreed.get(file) != contents:
                    changes[file] = self._agreed[file] = contents
            for file in [file for file in self._agreed if is_within(file, name)]:
                if file not in present:
                    changes[file] = None
                    del self._agreed[file]
        return changes

    def apply(self, changes: Changes) -> None:
        for name, contents in changes.items():
            path = Path(self.folder, name)
            if name.endswith("/"):
                path.mkdir(parents=True, exist_ok=True)
                continue
            path.unlink(missing_ok=True)  # never written through a link
            self._agreed.pop(name, None)
            if contents is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(contents)
                self._agreed[name] = contents

    def files_at(self, name: str) -> Iterator[str]:
        path = os.path.join(self.folder, name)
        if os.path.isfile(path):
            yield name
        for parent, _, files in os.walk(path):
            for file in files:
                if os.path.isfile(os.path.join(parent, file)):
                    yield os.path.relpath(os.path.join(parent, file), self.folder)

    def _read(self, name: str) -> bytes:
        path = Path(self.folder, name)
        status = path.stat()
        stamp = status.st_mtime_ns, status.st_size
        if name in self._agreed and self._stamps.get(name) == stamp:
            return self._agreed[name]
        if time.time() - status.st_mtime > _SETTLED_SECONDS:
            self._stamps[name] = stamp
        return path.read_bytes()


def is_within(name: str, place: str) -> bool:
    """Whether the file is `place` itself, or lies under that folder."""
    return not place or f"{name}/".startswith(f"{place}/")


class FileHabits(Struct):
    """Which files were shared with the reference. A submission gets and gives no others."""

    lent: set[str] = set()
    written: set[str] = set()
    literals: set[str] = set()  # the reference's strings, any of which may name a file


class Lender:
    """The suite's side: lends the files that a call needs, and takes back those that it writes."""

    def __init__(self, folder: str, habits: FileHabits, learning: bool, exchange: Exchange) -> None:
        self.folder, self.habits, self.learning = folder, habits, learning
        self.is_copying = False
        self.received: set[str] = set()  # full paths
        self._exchange = exchange
        self._uploaded = f"{os.path.dirname(folder)}/submission"
        self._files = SharedFiles(folder)
        self._originals = set(self._files.files_at(""))

    @contextlib.contextmanager
    def lending(self, arguments: list[Any]) -> Iterator[list[Any]]:
        """Surrounds a call, and gives its arguments with the worker's paths for the suite's."""
        named: list[str] = []
        if self.learning or self.habits.lent or self.habits.written:
            arguments = self._translated(arguments, named, depth=0)
            self._lend(named)
        try:
            yield arguments
        finally:
            self._take_back(named)

    @contextlib.contextmanager
    def lending_to(self, command: Command) -> Iterator[None]:
        """The same for a script, whose arguments are relative to the folder in which it runs."""
        folder = self._name_of(command.folder, may_be_folder=True) or "."
        words = [word.rpartition("=") for word in command.argv[1:]]  # as in --out=result.txt
        paths = [os.path.join(command.folder, value) for _, _, value in words]
        with self.lending([command.folder, *paths]) as (_, *names):
            for index, ((option, sign, value), name) in enumerate(zip(words, names), 1):
                if os.path.isabs(value) and name != value:
                    command.argv[index] = option + sign + os.path.relpath(name, folder)
            command.folder, command.argv[0] = folder, os.path.basename(command.argv[0])
            yield

    def _lend(self, named: list[str]) -> None:
        # A test may write "input.txt" for code that opens it by that name.
        for name in self.habits.literals - self._originals:
            if name in self.habits.lent or (self.learning and self._is_made_by_test(name)):
                self.habits.lent.add(name)
                named.append(name)
        # The test may have removed what student code wrote earlier.
        named += [name for name in self.habits.written if not Path(self.folder, name).exists()]
        self.is_copying = True
        changes = self._files.changes(named)
        self.is_copying = False
        for name in named:
            path = os.path.join(self.folder, name)
            changes[f"{name if os.path.isdir(path) else os.path.dirname(name) or '.'}/"] = None
        if changes:
            self._exchange(changes, [])

    def _take_back(self, named: list[str]) -> None:
        """A temporary file has a new name in each run, so it is known by being named."""
        temporary = [name for name in named if is_within(name, TEMPORARY)]
        wanted = [""] if self.learning else [*self.habits.written, *temporary]
        if not wanted:
            return
        for name, contents in self._exchange({}, wanted).items():
            is_plain = name == os.path.normpath(f"/{name}").lstrip("/")
            if self.learning and not is_within(name, TEMPORARY):
                self.habits.written.add(name)
            if is_plain and (
                name in self.habits.written or any(is_within(name, t) for t in temporary)
            ):
                self.is_copying = True
                with contextlib.suppress(OSError, ValueError):  # no file can have that name here
                    self._files.apply({name: contents})
                self.is_copying = False
                self.received.add(os.path.join(self.folder, name))

    def _is_made_by_test(self, name: str) -> bool:
        path = os.path.join(self.folder, name)
        return name[0] not in "./" and os.path.isfile(path) and path not in self.received

    def _translated(self, value: Any, named: list[str], depth: int) -> Any:
        """A container is copied only if a path in it must change."""
        if type(value) is str or issubclass(type(value), PurePath):
            if str(value).startswith(self._uploaded):  # the worker has these already
                return type(value)(str(value).removeprefix(self._uploaded).lstrip("/") or ".")
            name = self._name_of(str(value), may_be_folder=depth == 1)
            if name is None:
                return value
            named.append(name)
            is_same_there = os.path.normpath(value) == name
            return value if is_same_there else type(value)(name)
        if type(value) not in (list, tuple, dict) or depth > _DEEPEST_NAME:
            return value
        before = list(value.values() if type(value) is dict else value)
        after = [self._translated(item, named, depth + 1) for item in before]
        if all(map(operator.is_, before, after)):
            return value
        return dict(zip(value, after)) if type(value) is dict else type(value)(after)

    def _name_of(self, text: str, may_be_folder: bool) -> str | None:
        """The path within the folder that a string names, if it is one that may be lent.

        Outside the temporary folder that is settled by the reference, since a suite may pass on a
        name that the student made up.
        """
        if not text or len(text) > _LONGEST_NAME or "\0" in text:
            return None
        path = os.path.abspath(text)
        if not path.startswith(f"{self.folder}/"):
            return None
        name = path.removeprefix(f"{self.folder}/")
        is_temporary = text.startswith(f"{self.folder}/{TEMPORARY}") and is_within(name, TEMPORARY)
        if self.learning:
            is_folder = may_be_folder and os.path.isdir(path) and not any(Path(path).rglob("*.py"))
            is_new = os.path.isdir(os.path.dirname(path)) and not os.path.exists(path)
            if is_temporary:
                self.habits.lent.add(TEMPORARY)
            elif is_folder or (is_new and os.sep in text) or os.path.isfile(path):
                self.habits.lent.add(name)
        return name if is_temporary or (name in self.habits.lent and name != TEMPORARY) else None
