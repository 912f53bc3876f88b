"""The self-check as pytest tests, one for each check."""

from __future__ import annotations

import re

import pytest

from ..result import Result
from .handout import load

_handout = load()


@pytest.fixture(scope="session")
def result(request: pytest.FixtureRequest) -> Result:
    """Grades once, and only the functions of the tests that were selected."""
    parameters = (getattr(item, "callspec", None) for item in request.session.items)
    names = {spec.params.get("check") for spec in parameters if spec}
    only = [row.function for row in _handout.rows if row.name in names and row.function]
    return _handout.grade(_handout.read(), only)


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(row.name, id=f"{row.unit}-{re.sub(r'[^A-Za-z0-9_]+', '-', row.name)}")
        for row in _handout.rows
    ],
)
def test_homework(check: str, result: Result) -> None:
    row = next(row for row in result.rows if row.name == check)
    if row.outcome != "passed":
        about = [notice for notice in result.notices if row.unit in notice]
        pytest.fail("\n\n".join([row.output, *about]), pytrace=False)


def test_python_version() -> None:
    if notices := _handout.too_new(_handout.read()):
        pytest.fail("\n".join(notices), pytrace=False)
