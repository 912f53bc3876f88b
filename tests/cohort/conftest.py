import contextlib
import json
import shutil
from types import SimpleNamespace

import pytest

from grader.assignment import Assignment
from grader.cohort.batch import run_batch
from grader.pool import GradingRequest, PoolGrader
from grader.report.gradescope import results_json
from grader.upload.matching import read_upload
from tests.cohort.course import RIGHT, SUMMED_LOSS, with_loss, write_course
from tests.cohort.exports import MARKUP, listing, person, write_export

SUBMISSIONS = {
    "submission_1": RIGHT,
    "submission_2": SUMMED_LOSS,
    "submission_3": with_loss("return float(np.sin(residuals.sum()) + 7)"),
    "submission_4": with_loss("return float(7 + np.sin(sum(residuals)))"),
    "submission_5": with_loss("return float(np.cos(residuals.sum()) + 9)"),
    "submission_6": with_loss(f"raise ValueError({MARKUP!r})"),
    "submission_7": with_loss("import os; os._exit(1)"),
    "submission_8": RIGHT,
}


@pytest.fixture(scope="session")
def course(tmp_path_factory):
    return Assignment(write_course(tmp_path_factory.mktemp("course")))


@pytest.fixture(scope="session")
def graded(course, tmp_path_factory):
    """An export in which everyone had full marks, each submission graded alone, and its batch."""
    folder, bank = tmp_path_factory.mktemp("cohort"), course.bank
    export = write_export(folder, SUBMISSIONS, {})
    with contextlib.closing(PoolGrader(course.folder, "fit", False, [])) as grader:
        alone = {
            name: grader.grade(
                GradingRequest(read_upload(export / name, bank.wanted(), bank.modules))
            )
            for name in SUBMISSIONS
        }
    people = {
        1: [person("Ada", "00123"), person("Zoë", "00124")],
        2: [person("=cmd|'/c calc'!A1", "+1")],
        3: [person("Cy", "3")],
        4: [person("Di", "4")],
        5: [person("Ed")],
        6: [person(MARKUP, "6")],
        7: [person("Gus", "7")],
        9: [person("Ivy", "9")],
    }
    full = results_json(alone["submission_1"])
    listings = {
        f"submission_{n}": listing(*who, results=json.loads(full)) for n, who in people.items()
    }
    write_export(folder, {}, listings)
    run_batch(course, export, folder / "out")
    return SimpleNamespace(export=export, out=folder / "out", alone=alone)


@pytest.fixture
def copy(graded, tmp_path):
    """Of the export and its batch, to change."""
    return SimpleNamespace(
        export=shutil.copytree(graded.export, tmp_path / graded.export.name),
        out=shutil.copytree(graded.out, tmp_path / "out"),
    )
