import contextlib
import json
import shutil
from types import SimpleNamespace

import pytest

from grader.assignment import Assignment
from grader.cohort.batch import run_batch
from grader.grading import Marker
from grader.report.gradescope import results_json
from grader.sandbox.forkserver import ForkServer
from tests.cohort.exports import (
    MARKUP,
    NAMED,
    NOISY,
    RIGHT,
    UNNAMED,
    listing,
    person,
    write_export,
)
from tests.support import HOMEWORK

ODD = "np.sin(p.sum()) + 7"
SOURCES = {
    "submission_1": RIGHT,
    "submission_2": NAMED,
    "submission_3": UNNAMED.format(ODD),
    "submission_4": UNNAMED.format("7 + np.sin(sum(p))"),
    "submission_5": UNNAMED.format("np.cos(p.sum()) + 9"),
    "submission_6": NOISY,
    "submission_7": f"{RIGHT}\ndef reducible_error(*arguments):\n    import os\n    os._exit(1)\n",
    "submission_8": RIGHT,
}


@pytest.fixture(scope="session")
def bayes():
    return Assignment(HOMEWORK, "bayes")


@pytest.fixture(scope="session")
def graded(bayes, tmp_path_factory):
    """An export in which everyone had full marks, each submission graded alone, and its batch."""
    folder = tmp_path_factory.mktemp("cohort")
    export = write_export(folder, SOURCES, {})
    with contextlib.closing(ForkServer()) as spawner:
        marker = Marker(bayes, spawner)
        alone = {name: marker.grade(marker.read(export / name)) for name in SOURCES}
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
    run_batch(bayes, export, folder / "out")
    return SimpleNamespace(export=export, out=folder / "out", alone=alone)


@pytest.fixture
def copy(graded, tmp_path):
    """Of the export and its batch, to change."""
    return SimpleNamespace(
        export=shutil.copytree(graded.export, tmp_path / graded.export.name),
        out=shutil.copytree(graded.out, tmp_path / "out"),
    )
