import contextlib

import pytest

from grader.assignment import Assignment
from grader.grading import Grader
from grader.sandbox.forkserver import ForkServer
from tests.support import HOMEWORK, submission

# The reference's selection.py leans on three files of the core.
FILES = {
    "text": ["text"],
    "vision": ["vision"],
    "selection": ["selection", "linear", "logistic", "regularizers"],
    "concepts": ["concepts"],
    "program": ["feature", "lr", "classifier"],
}


@pytest.fixture(scope="package")
def grade_unit(tmp_path_factory):
    """Grades one unit's reference, with source appended to files or put in their place."""
    with contextlib.closing(ForkServer()) as server:

        def graded(unit, folder=HOMEWORK, instead=None, **additions):
            grader = Grader(Assignment(folder, unit), server, width=2)
            files = submission(tmp_path_factory.mktemp("submission"), FILES[unit], **additions)
            for module, source in (instead or {}).items():
                (files / f"{module}.py").write_text(source, encoding="utf-8")
            return grader.grade(grader.read(files))

        yield graded
