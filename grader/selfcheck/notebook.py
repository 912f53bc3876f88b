"""The self-check from a notebook cell."""

from __future__ import annotations

import io
import sys

import msgspec

from ..report.terminal import Terminal
from ..results import Result
from .handout import load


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


def check(name: str | None = None) -> Report:
    """Checks everything, or one file or function: as in the cells run so far, or in your files."""
    handout = load()
    only = handout.named(name)
    result = handout.grade(handout.read(_cells_run()), only)
    return Report(result, 0 if only else handout.withheld)


def _cells_run() -> bytes | None:
    """The session so far as a notebook, in which a cell's number is the one beside it."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    if not shell:
        return None
    history = shell.history_manager.input_hist_raw[1:]
    return msgspec.json.encode({"cells": [{"cell_type": "code", "source": s} for s in history]})
