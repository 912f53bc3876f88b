"""The self-check from a notebook cell."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator

import msgspec

from ..report.terminal import Terminal
from ..result import Result
from ..upload.matching import LIVE_NOTEBOOK, Upload
from .handout import Handout, load


class Report:
    """Shown as HTML by a notebook, and as text anywhere else."""

    def __init__(self, result: Result, withheld: float) -> None:
        self.result, self._withheld = result, withheld

    def _repr_html_(self) -> str:
        from ..report.html import fragment

        return fragment(self.result, self._withheld)

    def __repr__(self) -> str:
        text = io.StringIO()
        Terminal(text).show(self.result, self._withheld, total=False)
        return text.getvalue()


def check(name: object = None) -> Report:
    """Checks everything, or one file or function: as in the cells run so far, or in your files."""
    handout = load()
    only = handout.named(None if name is None else str(getattr(name, "__name__", name)))
    upload = handout.read(_cells_run())
    result = handout.grade(upload, only)
    result.notices += _about_the_cells(handout, upload, only)
    return Report(result, 0 if only else handout.withheld)


def _about_the_cells(handout: Handout, upload: Upload, only: list[str] | None) -> Iterator[str]:
    files = {
        name: upload.modules.get(function.module)
        for name, function in handout.bank.functions.items()
        if only is None or name in only
    }
    if LIVE_NOTEBOOK in files.values() and handout.bank.notebooks:
        yield "This graded the cells run so far. When you are done, upload the saved notebook."
    elif LIVE_NOTEBOOK in files.values():
        yield (
            "This graded the cells run so far. For them to count, save the notebook in the "
            "handout's folder before `python -m grader pack`."
        )
    cells = upload.files.get(LIVE_NOTEBOOK, b"").decode()
    for name, file in files.items():
        if file not in (None, LIVE_NOTEBOOK) and f"\ndef {name}(" in cells:
            yield f"The {name} in {file} was graded, not the one in this notebook. Copy it there."


def _cells_run() -> bytes | None:
    """The session so far as a notebook, in which a cell's number is the one beside it."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    if not shell:
        return None
    history = shell.history_manager.input_hist_raw[1:]
    return msgspec.json.encode({"cells": [{"cell_type": "code", "source": s} for s in history]})
