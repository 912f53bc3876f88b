"""Deciding which uploaded file stands for each file of the homework, and which others to read."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..text import listed
from .reading import MAX_FILE_BYTES, Damaged, Entry, Listing, Unreadable
from .sources import Code, code_of, fingerprint, home_of, is_code, is_notebook

MAX_BYTES = 64 << 20  # of what is kept: code without outputs, and data
MAX_FILES = 2_000
MAX_UNNAMED_BYTES = 4 << 20  # of files that no code names, and that it may still open
MAX_UNNAMED_FILES = 200
MAX_ZIP_NESTING = 3
LIVE_NOTEBOOK = "notebook.ipynb"
_DEFINITION = re.compile(r"^(?:(?:def|class)[ \t]+(\w+)|(\w+)[ \t]*=)", re.MULTILINE)
_DECORATIONS = re.compile(r"(\.py|\.ipynb|\.json|\.txt| ?\(\d+\)|[ _-]\d+|[ _-]+copy)$")


class Wanted(Struct):
    """One of the homework's files."""

    module: str  # with dots, if it is in a package
    functions: list[str]  # none for a script
    template: str  # the fingerprint of the file as handed out
    suffix: str = ".py"

    @property
    def file(self) -> str:
        return self.module.replace(".", "/") + self.suffix


class Upload(Struct):
    """What is graded of a submission, and what to tell the student about the rest."""

    files: dict[str, bytes] = {}
    modules: dict[str, str] = {}  # the file that stands for each module
    absent: dict[str, str] = {}  # why there is none
    notices: list[str] = []
    misplaced: dict[str, str] = {}  # why a function that the student wrote is not there
    passed_over: list[str] = []  # files that were handed in, and left unread
    given: list[str] = []  # the files that staff provide, relative to `home`
    unreadable: bool = False  # something is absent that a damaged file may have held

    @property
    def home(self) -> str:
        """The folder that corresponds to the top of the handout."""
        return next((home_of(module, file) for module, file in self.modules.items()), "")

    def with_given(self, given: dict[str, bytes]) -> Upload:
        """With the files that staff provide, in place of any copies of them.

        Students add helpers to a given module. Such a copy runs first, so that what it adds
        survives and what it changes does not.
        """
        files = {self.home + name: data for name, data in given.items()}
        for name, data in files.items():
            own = self.files.get(name)
            if own and name.endswith(".py") and _defined_in(own) - _defined_in(data):
                files[name] = own + b"\n\n" + data
        return replace(self, files={**self.files, **files}, given=list(given))


def _defined_in(source: bytes) -> set[str]:
    return {name or variable for name, variable in _DEFINITION.findall(source.decode("latin-1"))}


def read_upload(
    upload: Path | Listing,
    wanted: list[Wanted],
    reserved: list[str],
    notebook: bytes | None = None,
    given: Collection[str] = (),
) -> Upload:
    """`reserved` names every module of the homework, graded now or not.

    A running `notebook` takes the place of the saved ones. Copies of `given` files are not read.
    """
    listing = Listing.of(upload) if isinstance(upload, Path) else upload
    for name in given:
        listing.entries.pop(name, None)
    reader = _Reader(listing, wanted, reserved)
    if notebook:
        listing.entries = {n: entry for n, entry in listing.entries.items() if not is_notebook(n)}
        reader.keep_code(LIVE_NOTEBOOK, code_of(LIVE_NOTEBOOK, notebook))
    for depth in range(MAX_ZIP_NESTING + 1):
        reader.read_code()
        matcher = _Matcher(reader, wanted)
        archives = [name for name in listing.entries if name.lower().endswith(".zip")]
        if matcher.found_work or not archives:  # beside real work, a zip is data or a backup
            break
        if depth == MAX_ZIP_NESTING:
            reader.notices.append(
                f"The upload nests zips more than {MAX_ZIP_NESTING} deep. Upload the .py files."
            )
        else:
            reader.unzip(archives)
    reader.read_data()
    if notebook:  # a hosted notebook's folder is full of files that nobody will upload
        listing.passed_over.clear()
    return matcher.finished()


class _Reader:
    """Reads an upload's code and then its data, for as long as they fit the limits.

    What does not fit is passed over, so that code is graded whatever lies beside it.
    """

    def __init__(self, listing: Listing, wanted: list[Wanted], reserved: list[str]) -> None:
        self.listing = listing
        modules = [*reserved, *(item.module for item in wanted)]
        self.reserved = {_stem(module) for module in modules}
        self.templates = {item.template for item in wanted}
        self.files: dict[str, bytes] = {}
        self.code: dict[str, Code] = {}
        self.notices: list[str] = []
        self.met_damage = False
        self._tried: set[str] = set()
        self._bytes_read = self._bytes_kept = 0

    def name_of(self, path: str) -> str:
        """The module that a file's name points to: `Q_1 (2).py` is q_1 if the homework has one."""
        name = path.rpartition("/")[2].lower()
        for _ in range(5):
            if name not in self.reserved:
                name = _DECORATIONS.sub("", name.strip())
        return name

    def unzip(self, archives: list[str]) -> None:
        for name in archives:
            entry = self.listing.entries[name]
            if entry.on_disk or self._may_read(entry):
                try:
                    self.listing.unzip(name)
                except Unreadable as problem:
                    self._note(problem)

    def read_code(self) -> None:
        def urgency(entry: Entry) -> tuple[bool, int, int]:
            return self.name_of(entry.path) not in self.reserved, entry.path.count("/"), entry.size

        unread = [entry for entry in self._untried() if is_code(entry.path)]
        for entry in sorted(unread, key=urgency):
            try:
                if self._may_read(entry):
                    self.keep_code(entry.path, code_of(entry.path, entry.read()))
            except Unreadable as problem:
                self._note(problem)
        for path, code in list(self.code.items()):
            while code.written:
                self._keep_written(path, *code.written.popitem())

    def read_data(self) -> None:
        unread = self._untried()
        if not unread:
            return
        words = set(re.findall(r"\w+", "\n".join(code.source for code in self.code.values())))

        def is_named(name: str) -> bool:
            return bool(name) and words.issuperset(re.findall(r"\w+", name))

        def urgency(entry: Entry) -> tuple[bool, bool, int, str]:
            *folders, name = entry.path.split("/")
            may_be_listed = is_named("".join(folders[-1:])) or is_named(name.partition(".")[0])
            return not is_named(name), not may_be_listed, entry.size, entry.path

        unnamed = unnamed_bytes = 0
        for entry in sorted(unread, key=urgency):
            if urgency(entry)[:2] == (True, True):
                unnamed, unnamed_bytes = unnamed + 1, unnamed_bytes + entry.size
            too_much = unnamed > MAX_UNNAMED_FILES or unnamed_bytes > MAX_UNNAMED_BYTES
            try:
                if too_much or self._bytes_kept + entry.size > MAX_BYTES:
                    self.listing.passed_over.append(entry.path)
                elif self._may_read(entry):
                    self._keep(entry.path, entry.read())
            except Unreadable as problem:
                self._note(problem)

    def keep_code(self, path: str, code: Code) -> None:
        self.code[path] = code
        self._keep(path, code.source.encode())

    def _keep(self, path: str, data: bytes) -> None:
        self.files[path] = data
        self._bytes_kept += len(data)

    def _keep_written(self, notebook: str, name: str, text: str) -> None:
        """A file that is there and holds work may have been edited since the cell was run."""
        path = posixpath.join(posixpath.dirname(notebook), name)
        if len(self.files) >= MAX_FILES:
            self.listing.passed_over.append(path)
        elif not is_code(path):
            self._keep(path, text.encode())
        elif path not in self.code or fingerprint(self.code[path].source) in self.templates:
            self.keep_code(path, Code(text))
        elif fingerprint(self.code[path].source) != fingerprint(text):
            self.notices.append(
                f"{path} differs from the %%writefile cell of {notebook} that writes it. The file "
                "was graded. If the cell is newer, run it again."
            )

    def _untried(self) -> list[Entry]:
        return [entry for path, entry in self.listing.entries.items() if path not in self._tried]

    def _may_read(self, entry: Entry) -> bool:
        self._tried.add(entry.path)
        is_full = len(self.files) >= MAX_FILES or self._bytes_kept > MAX_BYTES
        size = entry.size if entry.size <= MAX_FILE_BYTES else 0  # a larger one is refused unread
        if is_full or self._bytes_read + size > 2 * MAX_FILE_BYTES:
            self.listing.passed_over.append(entry.path)
            return False
        self._bytes_read += size
        return True

    def _note(self, problem: Unreadable) -> None:
        self.met_damage |= isinstance(problem, Damaged)
        if len(self.notices) < 10:
            self.notices.append(str(problem))


class _Matcher:
    """Chooses a file for each of the homework's: by its name, or else by what it defines."""

    def __init__(self, reader: _Reader, wanted: list[Wanted]) -> None:
        self.reader, self.wanted = reader, wanted
        self.upload = Upload()
        self.missing: list[str] = []
        self.names = {path: reader.name_of(path) for path in sorted(reader.code)}
        self.prints = {path: fingerprint(reader.code[path].source) for path in self.names}
        self.defined = {
            path: {"".join(groups) for groups in _DEFINITION.findall(reader.code[path].source)}
            for path in self.names
            if self.prints[path] not in reader.templates
        }
        self.found_work = False
        for item in wanted:
            self._match(item)
            self._find_misplaced(item)

    def _match(self, item: Wanted) -> None:
        file = item.file
        named = [
            path
            for path, name in self.names.items()
            if name == _stem(item.module) and not self._belongs_elsewhere(path, item)
        ]
        ranks: dict[str, tuple[int, ...]] = {
            path: (
                -_shared_ending(path, file),
                is_notebook(path) != is_notebook(file),
                path.count("/"),
            )
            for path in named
            if path in self.defined
        }
        if not ranks:
            ranks = {path: (-count,) for path, count in self._by_content(item).items()}
        if not ranks:
            if named:  # only the untouched template
                self.upload.modules[item.module] = min(named, key=len)
            else:
                self.upload.absent[item.module] = f"{file} is missing from the upload"
                self.missing.append(file)
            return
        self.found_work = True
        best = min(ranks, key=lambda path: ranks[path])
        rivals = [path for path in ranks if self.prints[path] != self.prints[best]]
        tied = [path for path in rivals if ranks[path] == ranks[best]]
        fix = f"Keep one, name it {file}, and upload again."
        if tied:
            self.upload.absent[item.module] = f"there is more than one candidate for {file}"
            candidates = listed([best, *tied])
            self.upload.notices.append(f"{candidates} could each be {file}: none was graded. {fix}")
            return
        self.upload.modules[item.module] = best
        # A notebook that only writes or tries out the file of its name is no candidate.
        passed_over = [
            path
            for path in rivals
            if path in named and (not is_notebook(path) or self.defined[path] & {*item.functions})
        ]
        if passed_over:
            self.upload.notices.append(
                f"There is more than one candidate for {file}: {best} was graded, and not "
                f"{listed(passed_over)}. {fix}"
            )

    def _belongs_elsewhere(self, path: str, item: Wanted) -> bool:
        """Two packages of a homework may each have a file of one name."""
        ending = _shared_ending(path, item.file)
        return any(_shared_ending(path, other.file) > ending for other in self.wanted)

    def _by_content(self, item: Wanted) -> dict[str, int]:
        """Files that hold this module's functions under another name, and how many of them."""
        with_functions = {_stem(other.module) for other in self.wanted if other.functions}
        counts = {}
        for path, defined in self.defined.items():
            count, name = len(defined.intersection(item.functions)), self.names[path]
            if name not in self.reader.reserved:
                enough = True
            else:  # another of the homework's files: a pasted helper or two is not a merger
                most = 2 * count > len(item.functions) or len(self.names) == 1
                enough = most and name in with_functions
            if count and enough:
                counts[path] = count
        return counts

    def _find_misplaced(self, item: Wanted) -> None:
        """Functions that stand only in a notebook's text."""
        graded = self.defined.get(self.upload.modules.get(item.module, ""), set())
        for path, code in self.reader.code.items():
            is_template = self.prints[path] in self.reader.templates
            for name in item.functions:
                if name in code.in_text and name not in graded and not is_template:
                    reason = f"{name} stands in {path}, {code.in_text[name]}, which is never run"
                    self.upload.misplaced[name] = reason
                    self.upload.notices.append(f"{reason}. Make it a code cell.")
                    if item.file in self.missing:
                        self.missing.remove(item.file)
                        del self.upload.absent[item.module]
                        self.upload.modules[item.module] = path

    def finished(self) -> Upload:
        upload, reader, listing = self.upload, self.reader, self.reader.listing
        upload.files = dict(sorted(reader.files.items()))
        upload.unreadable = reader.met_damage and bool(self.missing or not self.found_work)
        upload.passed_over = list(dict.fromkeys(listing.passed_over))[:MAX_FILES]
        upload.notices[:0] = reader.notices
        files = listed(self.missing, 20)
        if len(self.missing) < len(self.wanted):
            if self.missing:
                upload.notices.append(
                    f"Missing from the upload: {files}. Use exactly these file names."
                )
        elif not reader.met_damage:
            held = listed(list(listing.entries)) or "no files"
            has_pdf = any(name.lower().endswith(".pdf") for name in listing.entries)
            about_pdf = " A PDF cannot be run." if has_pdf else ""
            upload.notices.append(
                f"Nothing gradable was found: the upload holds {held}.{about_pdf} "
                f"Upload your Python files: {files}."
            )
        if listing.passed_over:
            upload.notices.append(
                f"Left unread, for being too large, too many or nested too deeply: "
                f"{listed(list(dict.fromkeys(listing.passed_over)), 4)}. "
                "The code was graded without that."
            )
        if self.missing and listing.links:
            upload.notices.append(
                f"Links are not followed ({listed(listing.links)}). Upload the files themselves."
            )
        return upload


def _stem(module: str) -> str:
    return module.rpartition(".")[2].lower()


def _shared_ending(path: str, file: str) -> int:
    """How many of their last parts two paths have in common."""
    backwards = [path.split("/")[::-1], file.split("/")[::-1]]
    return len(posixpath.commonprefix(backwards))
