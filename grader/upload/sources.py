"""Python files and notebooks as UTF-8 source with plain line ends."""

from __future__ import annotations

import hashlib
import json
import re
import textwrap

import msgspec

from .reading import Unreadable

MAX_SOURCE_BYTES = 1 << 20
CELL_MARK = "# --- notebook cell "
_NOTEBOOK_NAMES = (".ipynb", ".ipynb.json")  # a browser can add .json, or .txt, to a download
_JSON_OBJECT = re.compile(r'\s*\{\s*"')  # a notebook that was renamed to .py


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def is_code(path: str) -> bool:
    return path.lower().removesuffix(".txt").endswith((".py", *_NOTEBOOK_NAMES))


def is_notebook(path: str) -> bool:
    return path.lower().removesuffix(".txt").endswith(_NOTEBOOK_NAMES)


def source_of(path: str, data: bytes) -> str:
    # Bytes that are not UTF-8 are in comments or printed text, where nothing depends on them.
    text = data.decode(json.detect_encoding(data), errors="replace")
    if text.startswith("{\\rtf"):
        raise Unreadable(f"{path} is rich text (RTF), which cannot be run. Save it as plain text.")
    is_json = is_notebook(path) or _JSON_OBJECT.match(text)
    text = _notebook_source(path, text) if is_json else _plain(text)
    if len(text) > MAX_SOURCE_BYTES:
        raise Unreadable(f"{path} has more than the limit of {MAX_SOURCE_BYTES >> 20} MB of code.")
    return text


def fingerprint(source: str) -> str:
    """Recognizes an untouched template, however an editor spaced it."""
    return hashlib.sha256("".join(source.split()).encode()).hexdigest()[:16]


def place(path: str, source: str, line: int) -> str:
    """Where a line is, as the student's editor would say it."""
    if source.startswith(CELL_MARK):
        for back, text in enumerate(reversed(source.split("\n")[:line])):
            if text.startswith(CELL_MARK):
                return f"{path}, cell {text[len(CELL_MARK) :]}, line {back}"
    return f"{path}, line {line}"


def _plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("\xa0", " ")


def _notebook_source(path: str, text: str) -> str:
    try:
        cells = msgspec.json.decode(text, type=_Notebook).cells
    except (msgspec.DecodeError, RecursionError) as error:
        raise Unreadable(
            f"{path} is not a readable notebook ({error}). Clear its outputs and save it again "
            "from Jupyter."
        ) from None
    # Jupyter runs a cell that is indented as a whole.
    return "".join(
        f"{CELL_MARK}{number}\n{textwrap.dedent(_plain(''.join(cell.source)))}\n"
        for number, cell in enumerate(cells, 1)
        if cell.cell_type == "code"
    )
