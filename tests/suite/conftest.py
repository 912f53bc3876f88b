import contextlib
import shutil

import pytest

from grader.assignment import Assignment
from grader.grading import Grader
from grader.sandbox.forkserver import ForkServer
from tests.suite.courses import EXAMPLE


@pytest.fixture(scope="package")
def grader_for():
    with contextlib.closing(ForkServer()) as server:
        yield lambda folder: Grader(Assignment(folder), server)


@pytest.fixture(scope="package")
def example(tmp_path_factory):
    """A copy, because grading leaves a secret seed in the assignment's folder."""
    return shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("example") / "assignment")
