"""Python files and notebooks as UTF-8 source with plain line ends."""

from __future__ import annotations

import hashlib
import itertools
import json
import re
import textwrap
from collections.abc import Iterable
from typing import Any

import msgspec

from ..result import Location
from .reading import Unreadable, is_clutter, safe_path

MAX_SOURCE_BYTES = 1 << 20
MAX_CELLS = 20_000
CELL_MARK = "# --- notebook cell "
_NOTEBOOK_NAMES = (".ipynb", ".ipynb.json")  # a browser can add .json, or .txt, to a download
_JSON_OBJECT = re.compile(r'\s*\{\s*"')  # a notebook that was renamed to .py
_CELL_MAGIC = re.compile(r"\s*%%(\w+)(.*)\n?")
_LINE_MAGIC = re.compile(r"^([ \t]*)(?:%time(?:it)?[ \t]+(?!-)|([%!]%?[A-Za-z].*))", re.MULTILINE)
_MAGICS_THAT_RUN_PYTHON = {"time", "timeit", "capture", "prun", "debug"}
_DEFINITION_IN_TEXT = re.compile(r"^[ \t]*(?:def|class)[ \t]+(\w+)[ \t]*[(:]", re.MULTILINE)


class Code(msgspec.Struct):
    """What a Python file or a notebook holds."""

    source: str  # of a notebook: its code cells, each under a line that gives its number
    written: dict[str, str] = {}  # the files that its %%writefile cells write
    in_text: dict[str, str] = {}  # definitions that are never run, and the cell that holds each


def is_code(path: str) -> bool:
    return path.lower().removesuffix(".txt").endswith((".py", *_NOTEBOOK_NAMES))


def is_notebook(path: str) -> bool:
    return path.lower().removesuffix(".txt").endswith(_NOTEBOOK_NAMES)


def code_of(path: str, data: bytes) -> Code:
    # Bytes that are not UTF-8 are in comments or printed text, where nothing depends on them.
    encoding = json.detect_encoding(data)
    opening = data[:1000].decode(encoding, errors="replace")
    if opening.startswith("{\\rtf"):
        raise Unreadable(f"{path} is rich text (RTF), which cannot be run. Save it as plain text.")
    if is_notebook(path) or _JSON_OBJECT.match(opening):
        cells = _cells(path, data, encoding)
        _require_small(path, sum(len(text) for kind, text in cells if kind == "code"))
        return _notebook_code(cells)
    text = data[: 4 * MAX_SOURCE_BYTES + 8].decode(encoding, errors="replace")
    _require_small(path, len(text))
    return Code(_plain(text))


def source_of(path: str, data: bytes) -> str:
    return code_of(path, data).source


def module_files(files: Iterable[str]) -> dict[str, str]:
    """The Python files and notebooks among a reference's files, by the name of their module."""
    modules = {}
    for file in sorted(files):  # of a notebook and a .py file of one name, the latter
        stem, _, suffix = file.rpartition(".")
        if suffix in ("py", "ipynb"):
            modules[stem.removesuffix("/__init__").replace("/", ".")] = file
    return modules


def home_of(module: str, file: str) -> str:
    """The folder that a module's file is imported from: "", or a path that ends in /."""
    folder = "/" + file[: file.rfind("/") + 1]
    packages = "".join(f"{package}/" for package in module.split(".")[:-1])
    return (folder.removesuffix(packages) if folder.endswith(f"/{packages}") else folder)[1:]


def python_of(path: str, data: bytes) -> str:
    """A trusted file as plain Python, in which every line keeps its number."""
    source = source_of(path, data)
    if not is_notebook(path):
        return source
    return "".join(map(without_magics, re.split(f"(?m)^(?={CELL_MARK})", source)))


def without_magics(cell: str) -> str:
    """Lines such as `%matplotlib inline` become `pass`, unless the code is Python as it is."""
    import ast

    try:
        ast.parse(cell)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return _LINE_MAGIC.sub(lambda magic: magic[1] + ("pass" if magic[2] else ""), cell)
    return cell


def fingerprint(source: str) -> str:
    """Recognizes an untouched template, however an editor spaced it."""
    if source.startswith(CELL_MARK):  # and whichever cells call the self-check
        source = re.sub(rf"(?m)^({CELL_MARK}|check\().*", "", source)
    return hashlib.sha256("".join(source.split()).encode()).hexdigest()[:16]


def place(path: str, source: str, line: int) -> str:
    """Where a line is, as the student's editor would say it."""
    return str(location(path, source, line))


def location(path: str, source: str, line: int) -> Location:
    if source.startswith(CELL_MARK):
        for back, text in enumerate(reversed(source.split("\n")[:line])):
            if cell := re.fullmatch(rf"{CELL_MARK}([0-9]{{1,9}})", text):
                return Location(path, back, int(cell[1]))
    return Location(path, line)


def _plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("\xa0", " ")


def _require_small(path: str, length: int) -> None:
    if length > MAX_SOURCE_BYTES:
        raise Unreadable(f"{path} has more than the limit of {MAX_SOURCE_BYTES >> 20} MB of code.")


def _cells(path: str, data: bytes, encoding: str) -> list[tuple[str, str]]:
    """Each cell's type and text."""
    # Outputs can be huge, and as text they would take up to four times the memory.
    document = data if data.isascii() and encoding == "utf-8" else _as_utf8(data, encoding)
    numbers = itertools.count()

    def count(cell: object) -> None:
        if next(numbers) == MAX_CELLS:  # while decoding, before they can fill the memory
            raise Unreadable(f"{path} has more than the limit of {MAX_CELLS:,} cells.")

    fields: Any = [("cell_type", str), ("source", msgspec.Raw, msgspec.Raw(b'""'))]
    cell: Any = msgspec.defstruct("Cell", fields, namespace={"__post_init__": count})
    notebook: Any = msgspec.defstruct("Notebook", [("cells", list[cell])])
    cells = []
    try:
        for item in msgspec.json.decode(document, type=notebook).cells:
            if len(item.source) <= 8 * MAX_SOURCE_BYTES:
                lines = msgspec.json.decode(item.source, type=str | list[str])
                cells.append((item.cell_type, _plain("".join(lines))))
            elif item.cell_type == "code":
                _require_small(path, len(item.source))
            else:  # text with pictures pasted into it
                cells.append((item.cell_type, ""))
    except (msgspec.DecodeError, RecursionError) as error:
        raise Unreadable(
            f"{path} is not a readable notebook ({error}). Clear its outputs and save it again "
            "from Jupyter."
        ) from None
    return cells


def _as_utf8(data: bytes, encoding: str) -> bytes:
    import codecs

    blocks = (data[start : start + (1 << 20)] for start in range(0, len(data), 1 << 20))
    return b"".join(text.encode() for text in codecs.iterdecode(blocks, encoding, "replace"))


def _notebook_code(cells: list[tuple[str, str]]) -> Code:
    code, parts = Code(""), []
    for number, (kind, text) in enumerate(cells, 1):
        magic = _CELL_MAGIC.match(text)
        if kind != "code":
            where = f"cell {number}, a {'Markdown' if kind == 'markdown' else 'raw'} cell"
            code.in_text.update(dict.fromkeys(_DEFINITION_IN_TEXT.findall(text), where))
        elif magic and magic[1] in ("writefile", "file"):
            _write(code.written, magic[2].split(), text[magic.end() :])
        elif not magic or magic[1] in _MAGICS_THAT_RUN_PYTHON:
            # Jupyter runs a cell that is indented as a whole.
            parts.append(f"{CELL_MARK}{number}\n{textwrap.dedent(text)}\n")
    code.source = "".join(parts)
    return code


def _write(files: dict[str, str], arguments: list[str], text: str) -> None:
    options = [word for word in arguments if word in ("-a", "--append")]
    path = safe_path(" ".join(word for word in arguments if word not in options).strip("'\""))
    if path and not any(map(is_clutter, path.split("/"))):
        before = files.get(path, "") if options else ""
        files[path] = before + text.removesuffix("\n") + "\n"
