"""The self-check from a notebook cell."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator

import msgspec

from ..report.terminal import Terminal
from ..upload.matching import LIVE_NOTEBOOK
from .handout import load
from .self_check import SelfCheck


class Report:
    """What `check` returns. A notebook shows it as HTML with plots, and anything else as text."""

    def __init__(self, run: SelfCheck) -> None:
        self.result, self._run = run.result, run

    def _repr_html_(self) -> str:
        from ..report.html import fragment

        return fragment(self.result, self._run.figures())

    def __repr__(self) -> str:
        text = io.StringIO()
        Terminal(text).show_self_check(self.result)
        return text.getvalue()


def check(*names: object, debug: bool = False) -> Report | None:
    """Checks everything, or some files or functions: as in the cells run so far, or in your files.

    With `debug=True` it prints the result, and opens the debugger on the first failing call.
    """
    handout = load()
    only = handout.named([str(getattr(n, "__name__", n)) for n in names if n is not None])
    run = SelfCheck(handout, handout.read(_cells_run()), only)
    run.result.notices += _about_the_cells(run)
    if not debug:
        return Report(run)
    print(Report(run))
    run.debug()
    return None


def _about_the_cells(run: SelfCheck) -> Iterator[str]:
    bank, upload = run.handout.bank, run.upload
    files = {
        name: upload.modules.get(function.module)
        for name, function in bank.functions.items()
        if run.covers(name)
    }
    if LIVE_NOTEBOOK in files.values() and bank.notebooks:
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
