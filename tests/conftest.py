"""Fixtures shared by the tests. Helpers that are not fixtures are in `support`."""

import compileall
import contextlib
import shutil
import sys

import pytest
from hypothesis import settings

from grader.assignment import Assignment
from grader.grading import Grader
from grader.sandbox.forkserver import ForkServer
from tests.assorted import write_assorted, write_submission
from tests.support import HOMEWORK, cli, submission

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_xdist_setupnodes():
    """Draws the built-in bank once, before the processes that share it start."""
    assert Assignment(HOMEWORK).bank.checks


@pytest.fixture(scope="session")
def assignment():
    """The built-in homework's core units."""
    return Assignment(HOMEWORK)


@pytest.fixture(scope="session")
def grader(assignment):
    with contextlib.closing(ForkServer()) as server:
        yield Grader(assignment, server, width=2)


@pytest.fixture
def grade(grader, tmp_path_factory):
    """Grades the reference with some source appended to its files, as in `grade(logistic="...")`."""

    def graded(only=None, find_repairs=True, **additions):
        folder = submission(tmp_path_factory.mktemp("submission"), **additions)
        return grader.grade(grader.read(folder), only=only, find_repairs=find_repairs)

    return graded


@pytest.fixture(scope="session")
def built(assignment, tmp_path_factory):
    """The folder with autograder.zip and handout.zip."""
    out = tmp_path_factory.mktemp("built")
    run = cli("build", "--out", out)
    assert run.returncode == 0, run.stdout + run.stderr
    return out


@pytest.fixture(scope="session")
def compiled_zips(built, tmp_path_factory):
    """Both zips unpacked, with bytecode, so that no test spends its time compiling the engine."""
    folder = tmp_path_factory.mktemp("unpacked")
    for name in ("autograder", "handout"):
        shutil.unpack_archive(built / f"{name}.zip", folder / name)
        compileall.compile_dir(folder / name / "grader", quiet=1)
    return folder


@pytest.fixture
def autograder(compiled_zips, tmp_path):
    """The zip laid out as on Gradescope, with this environment in place of what setup.sh installs."""
    root = tmp_path / "autograder"
    shutil.copytree(compiled_zips / "autograder", root / "source")
    shutil.copy(root / "source" / "run_autograder", root)
    (root / "run_autograder").chmod(0o755)
    (root / "venv").symlink_to(sys.prefix)
    (root / "submission_metadata.json").write_text('{"users": [{"email": "private@example.edu"}]}')
    return root


@pytest.fixture
def handout(compiled_zips, tmp_path):
    return shutil.copytree(compiled_zips / "handout", tmp_path / "handout")


@pytest.fixture(scope="session")
def assorted(tmp_path_factory):
    """Grades the reference of `tests/assorted.py` with some source appended to it."""
    course = Assignment(write_assorted(tmp_path_factory.mktemp("assorted")))
    with contextlib.closing(ForkServer()) as server:
        grader = Grader(course, server)

        def graded(code=""):
            result = grader.grade(grader.read(write_submission(tmp_path_factory.mktemp("s"), code)))
            assert not result.has_error, result.staff_notes
            assert not any("Traceback" in note for note in result.staff_notes), result.staff_notes
            return result

        yield graded
