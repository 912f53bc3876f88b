"""Deciding which uploaded file stands for each file of the homework."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec import Struct

from ..text import listed
from .reading import Files, Unreadable
from .sources import fingerprint, is_code, is_notebook, source_of

MAX_ZIP_NESTING = 3
LIVE_NOTEBOOK = "notebook.ipynb"
_DEFINITION = re.compile(r"^(?:(?:def|class)[ \t]+(\w+)|(\w+)[ \t]*=)", re.MULTILINE)
_DECORATIONS = re.compile(r"(\.py|\.ipynb|\.json|\.txt| ?\(\d+\)|[ _-]\d+|[ _-]+copy)$")


class Wanted(Struct):
    """One of the homework's files."""

    module: str
    functions: list[str]  # none for a script
    template: str  # the fingerprint of the file as handed out

    @property
    def file(self) -> str:
        return self.module.replace(".", "/") + ".py"


class Upload(Struct):
    files: dict[str, bytes] = {}
    modules: dict[str, str] = {}  # the file that stands for each module
    absent: dict[str, str] = {}  # why there is none
    notices: list[str] = []


def read_upload(
    path: Path, wanted: list[Wanted], reserved: list[str], notebook: bytes | None = None
) -> Upload:
    """`reserved` names every module of the homework, graded now or not.

    A running `notebook` takes the place of the saved ones.
    """
    files = Files()
    try:
        files.read(path)
        if notebook:
            others = {name: data for name, data in files.contents.items() if not is_notebook(name)}
            files.contents = {**others, LIVE_NOTEBOOK: notebook}
        for depth in range(MAX_ZIP_NESTING + 1):
            matcher = _Matcher(files, wanted, reserved)
            archives = [name for name in files.contents if name.lower().endswith(".zip")]
            if matcher.found_work or not archives:  # beside real work, a zip is data or a backup
                break
            if depth == MAX_ZIP_NESTING:
                raise Unreadable(
                    f"The upload nests zips more than {MAX_ZIP_NESTING} deep. Upload the .py files."
                )
            for name in archives:
                files.unzip(name)
    except Unreadable as refusal:
        reasons = {item.module: "the upload was refused" for item in wanted}
        return Upload(absent=reasons, notices=[str(refusal)])
    return matcher.finished()


def _module_name(path: str) -> str:
    name = path.rpartition("/")[2].lower()
    for _ in range(5):
        name = _DECORATIONS.sub("", name.strip())
    return name


class _Matcher:
    def __init__(self, files: Files, wanted: list[Wanted], reserved: list[str]) -> None:
        self.files, self.wanted = files, wanted
        self.reserved = {name.lower() for name in reserved}
        self.upload = Upload(dict(files.contents))
        self.sources: dict[str, str] = {}
        for path in filter(is_code, files.contents):
            try:
                self.sources[path] = source_of(path, files.contents[path])
                self.upload.files[path] = self.sources[path].encode()
            except Unreadable as damage:
                self.upload.notices.append(str(damage))
                del self.upload.files[path]
        self.names = {path: _module_name(path) for path in self.sources}
        self.prints = {path: fingerprint(source) for path, source in self.sources.items()}
        templates = {item.template for item in wanted}
        self.defined = {
            path: {"".join(groups) for groups in _DEFINITION.findall(source)}
            for path, source in self.sources.items()
            if self.prints[path] not in templates
        }
        self.found_work = False
        for item in wanted:
            self._match(item)

    def _match(self, item: Wanted) -> None:
        file, stem = item.file, item.module.rpartition(".")[2].lower()
        named = [path for path, name in self.names.items() if name == stem]
        ranks: dict[str, tuple[int, ...]] = {
            path: (not f"/{path}".endswith(f"/{file}"), is_notebook(path), path.count("/"))
            for path in named
            if path in self.defined
        } or {path: (-count,) for path, count in self._by_content(item).items()}
        self.found_work |= bool(ranks)
        if not ranks:
            if named:  # only the untouched template
                self.upload.modules[item.module] = min(named, key=len)
            else:
                self.upload.absent[item.module] = f"{file} is missing from the upload"
            return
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
        if passed_over := [path for path in rivals if path in named]:
            self.upload.notices.append(
                f"There is more than one candidate for {file}: {best} was graded, and not "
                f"{listed(passed_over)}. {fix}"
            )

    def _by_content(self, item: Wanted) -> dict[str, int]:
        """Files that hold this module's functions under another name, and how many of them."""
        with_functions = {other.module.lower() for other in self.wanted if other.functions}
        counts = {}
        for path, defined in self.defined.items():
            count, name = len(defined.intersection(item.functions)), self.names[path]
            if name not in self.reserved:
                enough = True
            else:  # another of the homework's files: a pasted helper or two is not a merger
                most = 2 * count > len(item.functions) or len(self.sources) == 1
                enough = most and name in with_functions
            if count and enough:
                counts[path] = count
        return counts

    def finished(self) -> Upload:
        upload = self.upload
        missing = [
            item.file for item in self.wanted if "missing" in upload.absent.get(item.module, "")
        ]
        if len(missing) == len(self.wanted):
            held = listed(list(self.files.contents)) or "no files"
            is_pdf = any(name.lower().endswith(".pdf") for name in self.files.contents)
            upload.notices.append(
                f"Nothing gradable was found: the upload holds {held}. "
                + "A PDF cannot be run. " * is_pdf
                + f"Upload your Python files: {listed(missing, 20)}."
            )
        elif missing:
            upload.notices.append(
                f"Missing from the upload: {listed(missing, 20)}. Use exactly these file names."
            )
        if missing and self.files.links:
            upload.notices.append(
                f"Links are not followed ({listed(self.files.links)}). Upload the files themselves."
            )
        return upload
