"""The self-check as pytest tests, one for each check."""

from __future__ import annotations

import atexit
import gc
import os
import re

import pytest

from ..sandbox.interpreter import ONE_THREAD, Process

os.environ.update(ONE_THREAD)
_worker = Process()  # it imports NumPy while this process does
atexit.register(_worker.close)

from ..report.summary import fraction  # noqa: E402
from ..result import Row  # noqa: E402
from .handout import load  # noqa: E402
from .self_check import SelfCheck  # noqa: E402

_handout = load()
gc.freeze()  # modules hold no garbage, and looking through them again and again is slow


@pytest.fixture(scope="session")
def selected(request: pytest.FixtureRequest) -> set[str]:
    """The checks that pytest was asked for."""
    specs = (getattr(item, "callspec", None) for item in request.session.items)
    return {spec.params["check"] for spec in specs if spec and "check" in spec.params}


@pytest.fixture(scope="session")
def graded(selected: set[str]) -> SelfCheck:
    """Grades once, and only the functions of those checks."""
    only = [row.function for row in _handout.rows if row.name in selected and row.function]
    return SelfCheck(_handout, _handout.read(), only, _worker)


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(row.name, id=f"{row.unit}-{re.sub(r'[^A-Za-z0-9_]+', '-', row.name)}")
        for row in _handout.rows
    ],
)
def test_homework(check: str, graded: SelfCheck, selected: set[str]) -> None:
    rows = graded.result.rows
    row = next(row for row in rows if row.name == check)
    if row.outcome == "passed":
        return
    own = [other for other in rows if other.function == row.function and other.outcome != "passed"]
    lead = next((other for other in own if other.leading), own[0])
    if row.is_skipped and lead is not row and lead.name in selected:
        pytest.skip(f"not run while another check of {row.function} fails")
    # A check that was selected alone must still say what is wrong.
    shown = row if row.headline or lead.name in selected else lead
    pytest.fail(_message(shown, graded), pytrace=False)


def test_python_version(graded: SelfCheck) -> None:
    if graded.too_new:
        pytest.fail("\n".join(graded.too_new), pytrace=False)


def _message(row: Row, graded: SelfCheck) -> str:
    paragraphs = [row.output]
    if row.score:
        paragraphs.append(f"This check earns {fraction([row])} points.")
    module = _handout.bank.functions[row.function or ""].module
    file = graded.upload.modules.get(module, module)
    paragraphs += [notice for notice in graded.result.notices if file in notice]
    return "\n\n".join(paragraphs)
