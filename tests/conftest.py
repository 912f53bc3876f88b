"""Fixtures shared by the tests. Helpers that are not fixtures are in `support`."""

import contextlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

from grader.course.assignment import BUILT_IN, Assignment
from grader.course.marker import Marker
from grader.sandbox.spawner import Spawner
from tests.support import submission

# One cache for the whole run, and for the next, so that a bank is drawn once.
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / ".pytest_cache" / "banks")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def assignment():
    """The built-in homework's core units."""
    return Assignment(BUILT_IN)


@pytest.fixture(scope="session")
def marker(assignment):
    with contextlib.closing(Spawner()) as spawner:
        yield Marker(assignment, spawner, width=2)


@pytest.fixture
def grade(marker, tmp_path_factory):
    """Grades the reference with some source appended to its files, as in `grade(logistic="...")`."""

    def graded(shrink=False, **additions):
        folder = submission(tmp_path_factory.mktemp("submission"), **additions)
        return marker.grade(marker.read(folder), shrink=shrink)

    return graded
