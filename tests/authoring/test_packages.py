"""A homework that is a package, with solution markers, given code and a data file."""

import contextlib
import shutil
import zipfile

import pytest

from grader.assignment import Assignment
from grader.grading import Grader
from grader.sandbox.forkserver import ForkServer
from tests.support import cli, losers, write_files

DENSE = '''
import numpy as np

from nets.core import squash
from ..losses.base import penalty


def twice(x, w):
    return dense(dense(x, w), w)


def dense(x, w):
    """A layer."""
    scale = float(open("data/scale.txt").read())
    # BEGIN SOLUTION
    out = squash(scale * x * w) + penalty(w)
    # END SOLUTION
    return out
'''
LOSSES = """
def penalty(w):
    return 3 * w


def longest(path, n):
    with open(path) as file:
        return max(file.read().split(), key=len)[:n]
"""
CHECKS = '''
from pathlib import Path

from hypothesis import strategies as st

from grader import arguments, compare, matches, reals
from reference.nets.layers.dense import dense
from reference.nets.losses.base import longest, penalty

cases = arguments(x=reals(-2, 2), w=reals(-2, 2))
paths = arguments(path=st.sampled_from(["words.txt", Path("words.txt")]), n=st.integers(1, 20))
checks = [compare(dense, cases, count=8), compare(penalty, cases, count=8), compare(longest, paths, count=8)]


@matches(dense, cases, count=4)
def stacks(student, x, w):
    """Two layers can be stacked."""
    return student.squash(student.twice(x, w))
'''
FILES = {
    "assignment.toml": 'units = ["nets"]\ngiven = ["data", "nets/core.py", "words.txt"]',
    "data/scale.txt": "0.5",
    "reference/words.txt": "a bb antidisestablishmentarianism",
    "reference/nets/__init__.py": "from .layers.dense import dense",
    "reference/nets/core.py": "def squash(z):\n    return z / (1 + abs(z))",
    "reference/nets/layers/dense.py": DENSE,
    "reference/nets/losses/base.py": LOSSES,
    "checks/nets.py": CHECKS,
    ".secret-seed": "not secret",
}
WORK = {"nets/layers/dense.py": DENSE, "nets/losses/base.py": LOSSES}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("course"), FILES)
    run = cli("build", "--out", "dist", cwd=folder)
    assert run.returncode == 0, run.stdout + run.stderr
    return folder


@pytest.fixture
def graded(course, tmp_path):
    with contextlib.closing(ForkServer()) as server:
        grader = Grader(Assignment(course), server)
        yield lambda files: grader.grade(grader.read(write_files(tmp_path, files)))


@pytest.mark.parametrize(
    "files",
    [
        WORK,
        {f"hw 2/{name}": text for name, text in WORK.items()},
        {"dense.py": DENSE, "base.py": LOSSES},
        {**WORK, "data/scale.txt": "7", "nets/core.py": "broken"},
    ],
    ids=["at its paths", "in a folder", "flattened", "with given files edited"],
)
def test_the_work_alone_earns_everything(graded, files):
    result = graded(files)
    assert (result.score, result.notices) == (100, [])


def test_one_bug_costs_once_across_packages(graded):
    assert losers(graded({**WORK, "nets/losses/base.py": LOSSES.replace("3 *", "4 *")})) == {
        "penalty"
    }


def test_a_helper_that_is_added_to_a_given_file_is_packed_and_graded(course, graded, tmp_path):
    home = tmp_path / "handout"
    shutil.unpack_archive(course / "dist" / "handout.zip", home)
    losses = "from nets.core import thrice\n" + LOSSES.replace("3 * w", "thrice(w)")
    core = "def squash(z): return 'edited'\ndef thrice(w): return 3 * w"
    write_files(home, {**WORK, "nets/losses/base.py": losses, "nets/core.py": core})
    cli("pack", cwd=home, env={"PYTHONPATH": ""})
    with zipfile.ZipFile(home / "submission.zip") as packed:
        files = {name: packed.read(name) for name in packed.namelist()}
    shutil.rmtree(home)
    assert graded(files).score == 100


def test_the_handout_is_checked_and_packed_at_its_paths(course, tmp_path):
    shutil.unpack_archive(course / "dist" / "handout.zip", tmp_path)
    template = (tmp_path / "nets/layers/dense.py").read_text()
    assert "return dense(dense(x, w), w)" in template
    assert "squash(scale" not in template
    assert not list(tmp_path.glob("grader/cli.py"))
    student = {"cwd": tmp_path, "env": {"PYTHONPATH": ""}}
    assert cli("check", **student).returncode == 1
    write_files(tmp_path, WORK)
    run = cli("check", "dense.py", **student)
    assert run.returncode == 0, run.stdout + run.stderr
    assert cli("pack", **student).returncode == 0
    assert zipfile.ZipFile(tmp_path / "submission.zip").namelist() == ["nets/__init__.py", *WORK]
    zipped = ["--assignment", course / "dist" / "autograder.zip"]
    run = cli("grade", tmp_path / "submission.zip", *zipped, env={"PATH": ""})
    assert "Score: 100 / 100" in run.stdout, run.stderr


def without(given):
    return {"assignment.toml": FILES["assignment.toml"].replace(f'"{given}", ', "")}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (without("data"), 'add `given = ["data/scale.txt"]`'),
        (
            {
                **without("data"),
                "reference/nets/layers/scale.txt": "0.5",
                "reference/nets/layers/dense.py": DENSE.replace(
                    '"data/scale.txt"', '__file__[:-8] + "scale.txt"'
                ),
            },
            'add `given = ["nets/layers/scale.txt"]`',
        ),
        (without("nets/core.py"), 'checks/nets.py: "Two layers can be stacked" calls squash'),
        (
            {**without("nets/core.py"), "checks/nets.py": CHECKS.replace("student.squash", "")},
            "imports nets/core.py, which students would not have",
        ),
        (
            {
                "reference/nets/core.py": FILES["reference/nets/core.py"]
                + "\n# out=squash(scale*x*w)+penalty(w)"
            },
            "dense.py, line 15: a line of this solution also stands in the handout's nets/core.py",
        ),
        (
            {"reference/words.txt": f"{FILES['reference/words.txt']}{LOSSES}"},
            "give away the code of longest",
        ),
        ({"assignment.toml": 'units = ["nets"]\ngiven = ["nets"]'}, "hands out whole"),
        ({"assignment.toml": 'units = ["nets"]\ngiven = ["checks"]'}, "Those stay secret"),
        (
            {"assignment.toml": 'units = ["nets"]\ngiven = ["reference"]'},
            "no file or folder inside",
        ),
        ({"assignment.toml": 'units = ["nets"]\ngiven = [".."]'}, "no file or folder inside"),
    ],
)
def test_what_would_cost_a_student_or_leak_stops_the_build(tmp_path, changes, message):
    run = cli("build", "--out", "dist", cwd=write_files(tmp_path, FILES | changes))
    assert message in run.stdout + run.stderr
    assert "Traceback" not in run.stderr
    assert not (tmp_path / "dist").exists()


def test_a_script_named_q_1_finds_given_files(tmp_path):
    script = """
import sys
def main():
    scale = float(open("data/scale.txt").read())
    open(sys.argv[2], "w").write(str(scale * float(open(sys.argv[1]).read())))
if __name__ == "__main__":
    main()
"""
    checks = """
from hypothesis import strategies as st
from grader import program
cases = st.integers(1, 90).map(lambda n: {"arguments": ["i", "o"], "inputs": {"i": str(n)}, "outputs": ["o"]})
check = program("q_1.py", cases, decimals=6)
"""
    files = {
        "assignment.toml": 'units = ["q_1"]\ngiven = ["data/scale.txt"]',
        "data/scale.txt": "2",
        "reference/q_1.py": script,
        "checks/q_1.py": checks,
        "work/q_1.py": script,
    }
    assert "Score: 100 / 100" in cli("grade", "work", cwd=write_files(tmp_path, files)).stdout
