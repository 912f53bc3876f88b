"""A homework whose reference is a notebook, with variables as answers."""

import contextlib
import json
import shutil
import sys

import pytest

from grader.assignment import Assignment
from grader.grading import Grader
from grader.sandbox.forkserver import ForkServer
from tests.support import cli, lead, losers, notebook, write_files

LOAD = "%matplotlib inline\nimport numpy as np\nheights = np.loadtxt('data/heights.txt')"
SPREAD = """
def spread(x):
    # BEGIN SOLUTION
    return np.max(x) - np.min(x)
    # END SOLUTION
"""
ENDLESS = "history = []\nwhile True:\n    history = [spread(heights)]"
ANSWERS = (
    "# BEGIN SOLUTION\nwidth = spread(heights) / heights.sum()\nbest_rate = 0.0371\n# END SOLUTION"
)
CHECKS = """
from grader import answer, arguments, compare, vectors
from reference.hw import spread

checks = [compare(spread, arguments(x=vectors()), count=10), answer("hw.width", seconds=1)]
rate = answer("hw.best_rate", points=10, decimals=3, seconds=1)
"""
FILES = {
    "assignment.toml": 'units = ["hw"]\ngiven = ["data"]\n[limits]\ncall_seconds = 0.3',
    "data/heights.txt": "1\n4\n9",
    "reference/hw.ipynb": notebook(LOAD, SPREAD, ANSWERS, ENDLESS),
    "checks/hw.py": CHECKS,
    ".secret-seed": "not secret",
}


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
        yield lambda *cells, name="hw.ipynb": grader.grade(
            grader.read(write_files(tmp_path, {name: notebook(*cells)}))
        )


def test_an_answer_that_handed_out_code_computes_is_refused_with_the_reason(tmp_path):
    answers = "width = spread(heights)\n# BEGIN SOLUTION\nbest_rate = 0.0371\n# END SOLUTION"
    files = FILES | {"reference/hw.ipynb": notebook(LOAD, SPREAD, answers)}
    run = cli("validate", "--quick", cwd=write_files(tmp_path, files))
    assert run.returncode == 1
    assert "computes width by itself, given a correct spread" in run.stdout


def test_slow_and_failing_cells_cost_nothing(graded):
    result = graded(LOAD, SPREAD, *[ENDLESS] * 12, "1 / 0", ANSWERS, *[ENDLESS] * 12)
    assert (result.score, result.notices) == (100, [])


def test_a_cell_that_cannot_be_interrupted_costs_nothing(graded):
    assert graded(LOAD, SPREAD, *["sum(range(10**12))"] * 12, ANSWERS).score == 100


def test_an_answer_may_take_longer_than_a_call(graded):
    slow = "import time\ndef search():\n    end = time.process_time() + 0.6\n    while time.process_time() < end: pass\n    return 0.0371"
    assert graded(LOAD, SPREAD, ANSWERS, slow, "best_rate = 1", "best_rate = search()").score == 100


def test_a_notebook_is_found_under_another_name(graded):
    result = graded(LOAD, SPREAD, ANSWERS, ENDLESS, name="Copy of hw (1).ipynb")
    assert (result.score, result.notices) == (100, [])


def test_an_answer_is_judged_in_secret_and_to_its_decimals(graded):
    assert graded(LOAD, SPREAD, ANSWERS, "best_rate = 0.037").score == 100
    result = graded(LOAD, SPREAD, ANSWERS, "best_rate = 0.05")
    assert (result.score, result.staff_notes) == (90, [])
    assert all(row.outcome == "passed" for row in result.rows if not row.hidden)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("width = ...", "width has no value yet"),
        ("", "hw.ipynb does not define width"),
        ("width = ...\nwidth = heights[9]", "hw.ipynb, cell 4, line 2"),
    ],
)
def test_an_answer_without_a_value_says_why(graded, cell, message):
    result = graded(LOAD, SPREAD, cell, "best_rate = 0.0371")
    assert losers(result) == {"width"}
    assert message in lead(result, "width").output


def test_an_answer_worked_out_with_a_wrong_function_is_not_charged_again(graded):
    assert losers(graded(LOAD, SPREAD.replace(") - ", ") + "), ANSWERS)) == {"spread"}


def test_a_missing_notebook_is_asked_for_by_its_name(graded):
    assert "hw.ipynb" in graded(name="notes.pdf").notices[0]


def test_the_handout_holds_no_answer_and_checks_the_saved_notebook(course, tmp_path):
    shutil.unpack_archive(course / "dist" / "handout.zip", tmp_path)
    cells = json.loads((tmp_path / "hw.ipynb").read_text())["cells"]
    checks = ["".join(cell["source"]) for cell in cells if cell["source"][0].startswith("check")]
    assert checks == ['check("spread")', 'check("width")', 'check("best_rate")']
    bank = (tmp_path / "grader" / "student" / "public.bank").read_bytes()
    hidden = [check for check in Assignment(course).bank.checks if check.function == "best_rate"]
    assert hidden[-1].trial.cases[0].expected.value == 0.0371
    assert bytes(hidden[-1].packed_trial) not in bank
    student = {"cwd": tmp_path, "env": {"PYTHONPATH": ""}}
    assert cli("check", **student).returncode == 1
    write_files(tmp_path, {"hw (1).ipynb": FILES["reference/hw.ipynb"]})
    run = cli("check", **student)
    assert (run.returncode, "candidate" in run.stdout) == (0, False), run.stdout + run.stderr
    assert "only that there is a value for width and best_rate" in run.stdout


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"reference/hw.ipynb": notebook(LOAD, SPREAD, "width = heights[9]")},
            "reference/hw.ipynb, cell 4, line 1: IndexError",
        ),
        (
            {"reference/hw.ipynb": notebook(LOAD, SPREAD, "width = (")},
            "reference/hw.ipynb, cell 4, line 1: SyntaxError",
        ),
        ({"reference/hw.ipynb": "{}"}, "hw.ipynb is not a readable notebook"),
        (
            {"checks/hw.py": CHECKS.replace("hw.width", "hw.wdith")},
            "checks/hw.py, line 5: The reference's hw gives no value to `wdith`",
        ),
        (
            {
                "reference/hw.ipynb": notebook(
                    LOAD, SPREAD, ANSWERS, text="`width=spread(heights)/heights.sum()`"
                )
            },
            "cell 4, line 1: a line of this solution also stands in the handout's hw.ipynb, cell 2",
        ),
    ],
)
def test_an_authors_error_is_placed_by_cell(tmp_path, changes, message):
    run = cli("build", "--out", "dist", cwd=write_files(tmp_path, FILES | changes))
    assert message in run.stderr
    assert "Traceback" not in run.stderr


def test_the_build_names_every_copied_line_of_a_solution_at_once(tmp_path):
    text = "`return np.max(x) - np.min(x)`, then `width = spread(heights) / heights.sum()`"
    changes = {"reference/hw.ipynb": notebook(LOAD, SPREAD, ANSWERS, text=text)}
    run = cli("build", "--out", "dist", cwd=write_files(tmp_path, FILES | changes))
    assert run.stderr.count("also stands in the handout's") == 2


@pytest.mark.parametrize(
    ("line", "need"),
    [
        ('print(f"{"x"}")', "quotation marks inside its braces needs Python 3.12"),
        ("list(itertools.batched(x, 2))", "`itertools.batched` needs Python 3.12"),
    ],
)
def test_code_for_a_newer_python_is_explained(course, graded, tmp_path, line, need):
    cells = [LOAD, "import itertools", SPREAD.replace("# BEGIN SOLUTION", line), ANSWERS]
    if sys.version_info < (3, 12):
        explanation = f"{need}, and this was graded with Python 3.{sys.version_info.minor}."
        assert explanation in lead(graded(*cells), "spread").output
    shutil.unpack_archive(course / "dist" / "handout.zip", tmp_path)
    write_files(tmp_path, {"hw.ipynb": notebook(*cells)})
    for command in ("check", "pack"):
        run = cli(command, cwd=tmp_path, env={"PYTHONPATH": ""})
        assert f"{need}, and Gradescope grades with Python 3.10" in " ".join(run.stdout.split())
        assert run.returncode == 1
