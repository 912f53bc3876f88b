"""An author's error is one message with its file and line."""

import pytest

from grader.assignment import Assignment
from grader.errors import AuthorError
from grader.release.validate import validate
from tests.support import write_files

DOUBLE = "def f(w):\n    return 2 * w"
OPENING = "from grader import *\nfrom reference.unit import f\ncases = arguments(w=vectors())\n"
GOOD = "check = compare(f, cases, count=4)\n"  # on line 4


@pytest.mark.parametrize(
    ("reference", "checks", "message"),
    [
        (DOUBLE, "check = compare(f,", "checks/unit.py, line 4: SyntaxError"),
        ("def f(w:", GOOD, "reference/unit.py, line 1: SyntaxError"),
        ("\nraise SystemExit(3)", GOOD, "reference/unit.py, line 2: SystemExit: 3"),
        ("import os\ndef f(w): os._exit(1)", GOOD, "checks/unit.py, line 4: Python itself ended"),
        (
            f"{DOUBLE}\nclass Layer:\n    @staticmethod\n    def forward(w): return w",
            "from reference.unit import Layer\nc = compare(Layer.forward, cases)",
            "checks/unit.py, line 5: Layer.forward is a method",
        ),
        (DOUBLE, "c = compare(f(1), cases)", "checks/unit.py, line 4: A check starts with"),
        (DOUBLE, "c = compare(f, cases, points='3')", "checks/unit.py, line 4: `points=` must be"),
        (DOUBLE, "c = program('x.py', cases, decimals=3)", "checks/unit.py, line 4: that name is"),
        (DOUBLE, f"{GOOD}compare(f, cases)", "checks/unit.py, line 5: This check is never used"),
        (DOUBLE, f"{GOOD}@mistake\ndef m(w): 'Hint'", "checks/unit.py, line 5: `@mistake` needs"),
        (DOUBLE, f"{GOOD}@mistake(len)\ndef m(w): 'Hint'", "checks/unit.py, line 5: m replaces"),
        (
            DOUBLE,
            "def room(w):\n    return w[99]\nc = compare(f, cases, count=4, freedom=room)",
            "checks/unit.py, line 5: IndexError",
        ),
        (
            DOUBLE,
            "def make(numbers):\n    return 1 / 0\nc = compare(f, seeded(make))",
            'checks/unit.py, line 5: "f matches the reference": its strategy raised ZeroDivision',
        ),
    ],
)
def test_the_message_opens_with_the_place(tmp_path, reference, checks, message):
    files = {
        "assignment.toml": 'units = ["unit"]',
        "reference/unit.py": reference,
        "checks/unit.py": OPENING + checks,
    }
    with pytest.raises(AuthorError) as refusal:
        validate(Assignment(write_files(tmp_path, files)), trusted=True, quick=True)
    assert str(refusal.value).startswith(message)


def test_an_error_in_a_given_file_is_placed_in_that_file(tmp_path):
    files = {
        "assignment.toml": 'units = ["unit"]\ngiven = ["helpers.py"]',
        "helpers.py": "\nimport absent\ndef plot(): pass",
        "reference/unit.py": DOUBLE,
        "checks/unit.py": OPENING + GOOD,
    }
    with pytest.raises(AuthorError, match=r"^helpers\.py, line 2: ModuleNotFoundError"):
        validate(Assignment(write_files(tmp_path, files)), trusted=True, quick=True)
