"""Finding the faulty line, on a small assignment with every kind of graded code."""

import contextlib
import itertools
import json
import subprocess
import sys

import numpy as np
import pytest

from grader.assignment import Assignment
from grader.diagnosis.repair import RepairFinder
from grader.grading import Grader
from grader.report.gradescope import results_json
from grader.result import Location
from grader.sandbox.editing import digest, floats_in
from grader.sandbox.forkserver import ForkServer
from tests.support import cli, lead, notebook, solution, write_files

HOMEWORK = '''\
import numpy as np


def residuals(w, X, y):
    return X @ w - y


def loss(w, X, y):
    """Return half the mean squared residual."""
    return np.mean(residuals(w, X, y) ** 2) / 2


def descend(w, X, y, lr, steps):
    """Return the weights after some steps, and the sum of their residuals."""
    taken = 0
    while taken < steps:
        gradient = X.T @ residuals(w, X, y) / len(y)
        w = w - lr * gradient
        taken += 1
    total = np.sum(residuals(w, X, y))
    return w, total


def sgd(w, X, y, lr, steps):
    """Take each step on one random example."""
    for _ in range(steps):
        i = np.random.randint(len(y))
        w = w - lr * residuals(w, X[i], y[i]) * X[i]
    return w


def softplus(z):
    """Return log(1 + e^z) / 2, for any z."""
    return np.logaddexp(0, z) / 2


def distinct(items):
    """Return the items without repeats, in order."""
    kept = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept


def favourite():
    """Return the answer to question 1."""
    return 1 + 2


class Scaler:
    """Divides by the spread of each column."""

    def __init__(self, X):
        """Measure the spread."""
        self.spread = X.std(axis=0) + 1

    def apply(self, X):
        """Return X, scaled."""
        return X / self.spread
'''
SCRIPT = '''\
"""Write the sum of each row."""
import sys

import numpy as np

def main():
    table = np.loadtxt(sys.argv[1], ndmin=2)
    np.savetxt(sys.argv[2], table.sum(axis=1), fmt="%.6f")

if __name__ == "__main__":
    main()
'''
CHECKS = '''\
import numpy as np
from hypothesis import strategies as st

from grader import arguments, compare, every_schedule, legal_schedules, matches, program, reals, regression_problems
from reference.hw import Scaler, descend, distinct, favourite, loss, sgd, softplus

names = ("w", "X", "y")
problems = regression_problems(rows=(2, 4), names=names)
runs = arguments(problems, lr=reals(0.1, 0.02), steps=st.sampled_from([2, 1, 3, 2, 0]))
three_rows = regression_problems(rows=(3, 3), names=names, grid=False)
tables = [f"{k} 2 3\\n4 5 {k * k}\\n" for k in range(4)]
checks = [
    compare(loss, problems, count=10),
    compare(descend, runs, count=15),
    legal_schedules(sgd, runs, count=6),
    every_schedule(sgd, arguments(three_rows, steps=2, lr=0.1), count=1),
    compare(softplus, examples=[{"z": np.array([k, -0.5, k / 3])} for k in range(6)]),
    compare(softplus, title="softplus at 800", kind="stability", examples=[{"z": np.array([800.0, 900.0])}]),
    compare(distinct, examples=[{"items": items} for items in ([3, 1, 3, 2], [5, 5, 4], [2, 1], [7, 8, 7, 8], [])]),
    compare(favourite),
    program("sums.py", None, decimals=6, examples=[{"arguments": ["a", "b"], "inputs": {"a": t}, "outputs": ["b"]} for t in tables]),
]


@matches(Scaler, problems, count=5)
def scales(student, X):
    """Scaler scales."""
    return student.Scaler(X).apply(X + 1)
'''


def make_assignment(folder, settings=""):
    files = {"reference/hw.py": HOMEWORK, "reference/sums.py": SCRIPT, "checks/hw.py": CHECKS}
    files |= {
        "assignment.toml": f'units = ["hw"]\n{settings}',
        ".secret-seed": "ab" * 16,
    }
    return write_files(folder, files)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_assignment(tmp_path_factory.mktemp("assignment"))


@pytest.fixture(scope="module")
def server():
    with contextlib.closing(ForkServer()) as started:
        yield started


def edited(*replacements, source=HOMEWORK):
    for old, new in zip(replacements[::2], replacements[1::2]):
        assert old in source
        source = source.replace(old, new, 1)
    return source


@pytest.fixture
def grade(folder, server, tmp_path_factory):
    def graded(files, only=None, assignment=folder, confined=True):
        grader = Grader(Assignment(assignment), server if confined else None)
        files = files if isinstance(files, dict) else {"hw.py": files}
        upload = write_files(tmp_path_factory.mktemp("upload"), {"sums.py": SCRIPT, **files})
        result = grader.grade(grader.read(upload), only=only)
        assert not any("Traceback" in note for note in result.staff_notes), result.staff_notes
        return result

    return graded


@pytest.fixture
def repairs(monkeypatch):
    """What each search found, by function."""
    found, find = {}, RepairFinder.find
    monkeypatch.setattr(
        RepairFinder, "find", lambda self, f: found.setdefault(f.name, find(self, f))
    )
    return found


def words(row):
    return " ".join(row.output.split())


def underlined(row):
    lines = row.output.split("\n")
    return [
        above[marks.index("^") : len(marks)]
        for above, marks in itertools.pairwise(lines)
        if set(marks.strip()) == {"^"}
    ]


LOOP = "    for item in items:\n"
BUGS = {  # function, right code, wrong code, line, what is underlined
    "sum for mean": ("loss", "np.mean(", "np.sum(", 10, "np.sum(residuals(w, X, y) ** 2)"),
    "parentheses": ("loss", "** 2) / 2", ") ** 2 / 2", 10, "np.mean(residuals(w, X, y) ) ** 2"),
    "parameters": ("loss", "loss(w, X, y)", "loss(w, y, X)", 8, "y, X"),
    "moved and renamed parameter": ("descend", 'w, X, y, lr, steps):\n    """Return the weights after some steps, and the sum of their residuals."""', "X, y, lr, w, count):\n    steps = count", 13, "X, y, lr, w"),
    "missing return": ("loss", "return np.mean", "value = np.mean", 10, None),
    "sign": ("descend", "w - lr * gradient", "w + lr * gradient", 18, "w + lr * gradient"),
    "missing mean": ("descend", " / len(y)", "", 17, "X.T @ residuals(w, X, y)"),
    "hard-coded size": ("descend", "/ len(y)", "/ 7", 17, "7"),
    "unused parameter": ("descend", "lr * gradient", "gradient", 18, "gradient"),
    "exception": ("descend", "X.T @", "X @", 17, "X @ residuals(w, X, y)"),
    "indentation": ("descend", "    total =", "        total =", 20, None),
    "changed argument": ("descend", "w = w - lr", "w -= lr", 18, "w -= lr * gradient"),
    "endless loop": ("descend", "        taken += 1", "    taken += 1", 19, "taken += 1"),
    "twins": ("sgd", "residuals(w, X[i], y[i])", "residuals(w, X[0], y[0])", 28, "0"),
    "constant seed": ("sgd", "    for _", "    np.random.seed(3)\n    for _", 26, None),
    "overflow": ("softplus", "np.logaddexp(0, z)", "np.log(1 + np.exp(z))", 34, "np.log(1 + np.exp(z))"),
    "early return": ("distinct", "    return kept", "        return kept", 43, "return kept"),
    "misplaced start": ("distinct", f"    kept = []\n{LOOP}", f"{LOOP}        kept = []\n", 40, "kept = []"),
    "empty input": ("distinct", "kept = []", "kept = [items[0]]", 39, None),
    "shared default": ("distinct", 'items):\n    """Return the items without repeats, in order."""\n    kept = []', "items, kept=[]):", 37, "[]"),
    "empty slice": ("descend", "np.sum(residuals(w, X, y))", "np.sum(np.pad(residuals(w, X, y), steps)[steps:-steps])", 20, "steps:-steps"),
    "overwritten": ("distinct", "kept.append(item)", "kept = [item]", 42, "kept ="),
    "method": ("Scaler", "std(axis=0)", "std()", 56, "X.std()"),
}  # fmt: skip


@pytest.mark.parametrize("bug", BUGS)
def test_the_faulty_line_is_found(grade, bug):
    function, right, wrong, line, marked = BUGS[bug]
    row = lead(grade(edited(right, wrong), only=[function]), function)
    assert row.repair
    assert row.location == Location("hw.py", line)
    assert marked is None or underlined(row) == [marked]


def test_the_repair_applied_to_the_upload_earns_full_marks(grade, repairs):
    assert grade(edited("w - lr * gradient", "w - gradient")).score < 100
    assert repairs["descend"].is_own_work
    assert grade(repairs["descend"].files).score == 100


def test_a_helper_in_another_file_is_preferred_to_making_up_for_it_in_each_caller(grade):
    helper = "def residuals(w, X, y):\n    return X @ w - y\n"
    source = edited(helper, "from tools.shared import *\n")
    result = grade({"hw.py": source, "tools/shared.py": helper.replace("- y", "+ y")})
    failed = {row.location for row in result.rows if row.leading}
    assert failed == {Location("tools/shared.py", 2)}


def test_a_helper_is_not_blamed_if_the_edit_would_break_its_other_users(grade):
    source = edited("X.T @ residuals(w, X, y) /", "X.T @ -residuals(w, X, y) /")
    row = lead(grade(source), "descend")
    assert row.location.line == 17
    assert "line 5" not in row.output


def test_other_lines_that_would_do_are_named(grade):
    source = edited("X.T @ residuals(w, X, y) /", "X.T @ (y - X @ w) /")
    row = lead(grade(source, ["descend"]), "descend")
    assert row.location.line == 17
    assert "A change would also do it in hw.py, line 18" in words(row)


def test_no_change_is_proposed_that_spoils_a_right_value(grade):
    row = lead(grade(edited("w - lr * gradient", "w + lr * gradient"), ["descend"]), "descend")
    assert "line 17" not in row.output


def test_a_slip_made_in_two_lines_is_not_called_one_change(grade):
    body = "two = np.int(2.0)\n    return np.logaddexp(0, z) / np.int(two)"
    row = lead(grade(edited("return np.logaddexp(0, z) / 2", body), ["softplus"]), "softplus")
    assert underlined(row) == ["np.int", "np.int"]
    assert "Small changes in these lines make softplus right" in words(row)


def test_a_repair_that_rests_on_a_stand_in_says_so(grade):
    source = edited("np.mean(residuals(w, X, y) ** 2) / 2", "np.cos(w @ w) + X.max() * y.min()")
    source += "def descend(w, X, y, lr, steps):\n"
    source += "    for _ in range(steps): w = w + lr * X.T @ (X @ w - y) / len(y)\n"
    source += "    return w, np.sum(X @ w - y) + 0 * loss(w, X, y)\n"
    row = lead(grade(source, ["loss", "descend"]), "descend")
    assert "right on every public case, given a correct loss." in words(row)


def test_a_repair_that_leaves_a_broken_convention_says_so(grade):
    source = edited("w = w - lr * gradient", "w -= 2 * lr * gradient")
    row = lead(grade(source, ["descend"]), "descend")
    assert "would still return another shape, or change one of its arguments" in words(row)


def test_a_formula_that_needs_rewriting_is_singled_out(grade):
    source = edited("w - lr * gradient", "np.tanh(w) ** 3 - np.cos(gradient)")
    source = edited("    total = np.sum(residuals(w, X, y))\n", "", source=source)
    source = edited("w, total", "w, np.sum(X @ w - y)", source=source)
    row = lead(grade(source, ["descend"]), "descend")
    assert (row.repair, row.location) == (None, None)
    assert underlined(row) == ["np.tanh(w) ** 3 - np.cos(gradient)", "np.sum(X @ w - y)"]
    assert "your gradient holds numbers that the reference solution computes too" in words(row)


def test_what_goes_into_a_right_part_is_cleared(grade):
    source = edited("np.sum(residuals(w, X, y))", "np.cos(w).max() + np.sin(y).min()")
    row = lead(grade(source, ["descend"]), "descend")
    assert (row.repair, row.location) == (None, Location("hw.py", 20))
    assert "A fault is most likely in this line" in words(row)


def test_a_stale_variable_is_shown_where_it_is_read(grade):
    source = edited(
        "    taken = 0\n", "    taken, start = 0, w\n", "@ residuals(w,", "@ residuals(start,"
    )
    row = lead(grade(source, ["descend"]), "descend")
    assert (row.location.line, underlined(row)) == (17, ["start"])


def test_a_part_that_is_not_written_yet_gets_no_line(grade):
    source = edited("np.sum(residuals(w, X, y))", "None", "w - lr * gradient", "np.cos(gradient)")
    assert "Look at" not in lead(grade(source, ["descend"]), "descend").output


def test_an_overflow_without_a_repair_is_shown_where_it_arises(grade):
    body = "p = 1 / (1 + np.exp(-z))\n    return -np.log(1 - p) / 2"
    row = lead(grade(edited("return np.logaddexp(0, z) / 2", body), ["softplus"]), "softplus")
    assert (row.location.line, underlined(row)) == (35, ["np.log(1 - p)"])
    assert "turns finite numbers into NaN or infinity" in words(row)


def test_only_public_cases_have_landmarks(folder):
    checks = [check for check in Assignment(folder).bank.checks if check.function == "loss"]
    assert {check.audience for check in checks if check.landmarks()} == {"public"}


def test_a_digest_ignores_rounding_and_shape_and_nothing_else():
    values = np.array([[0.5, -1.25], [1e-3, 7.0]])

    def of(value):
        return digest(floats_in(value))

    assert of(values) == of(values.ravel() * (1 + 1e-15))
    assert len({of(values), of(-values), of(2 * values), of(values.T), of(values + 1e-6), 0}) == 6
    assert of(np.ones(3)) == of(2.0) == of(np.array([np.nan, 1])) == of([1, 2]) == 0


def test_a_script_is_repaired(grade):
    files = {"hw.py": HOMEWORK, "sums.py": edited("axis=1", "axis=0", source=SCRIPT)}
    assert lead(grade(files, ["sums.py"]), "sums.py").location == Location("sums.py", 8)


def test_a_top_level_constant_is_repaired(grade):
    source = edited("import numpy as np\n", "import numpy as np\nHALF = 3\n", "2) / 2", "2) / HALF")
    row = lead(grade(source, ["loss"]), "loss")
    assert (row.location.line, row.repair.new) == (2, "HALF = 2")


def test_a_notebook_is_told_its_cell_and_non_ascii_text_does_not_shift_the_marks(grade):
    wrong = "def loss(θ, X, y):\n    return np.mean((X @ θ + y) ** 2) / 2\n"
    row = lead(grade({"hw.ipynb": notebook(HOMEWORK, wrong)}, ["loss"]), "loss")
    assert row.location == Location("hw.ipynb", 2, cell=3)
    assert underlined(row) == ["X @ θ + y"]


def test_two_bugs_are_found_when_one_edit_makes_a_part_right(grade):
    source = edited("/ len(y)", "/ len(w)", "np.sum(res", "np.mean(res")
    row = lead(grade(source, ["descend"]), "descend")
    assert sorted(underlined(row)) == ["len(w)", "np.mean(residuals(w, X, y))"]


def test_a_line_is_found_in_code_that_also_overflows_and_the_claim_says_so(grade):
    source = edited("np.logaddexp(0, z) / 2", "np.log(np.exp(z) + 1) / 3")
    row = lead(grade(source, ["softplus"]), "softplus")
    assert underlined(row) == ["3"]
    assert 'apart from those of "softplus at 800"' in words(row)


def test_equal_repairs_have_equal_keys_whatever_the_spelling(grade):
    bodies = ["np.sum((X @ w - y) ** 2) / 2", "0.5 * np.square(y - X.dot(w)).sum()"]
    bodies.append("np.mean((X @ w + y) ** 2) / 2")
    sources = [edited("np.mean(residuals(w, X, y) ** 2) / 2", body) for body in bodies]
    one, same, other = (lead(grade(source, ["loss"]), "loss").repair.key for source in sources)
    assert one == same != other


@pytest.mark.parametrize(
    "function, source",
    [
        (
            "softplus",
            "def softplus(z):\n    right = np.logaddexp(0, z) / 2\n    raise NotImplementedError",
        ),
        (
            "softplus",
            "def spare(z):\n    return np.logaddexp(0, z) / 2\ndef softplus(z):\n    return z",
        ),
        ("favourite", "def favourite():\n    return 1 + 1"),
    ],
    ids=["unwritten", "identity", "answer"],
)
def test_no_repair_does_the_work_or_gives_an_answer_away(grade, function, source):
    assert lead(grade(HOMEWORK + source, [function]), function).repair is None


def test_bringing_in_a_graded_function_is_located_but_is_not_the_students_work(grade, repairs):
    wrong = "def softplus(z):\n    return np.logaddexp(0, z) / (favourite_of_mine() - 1)\n"
    grade(f"{HOMEWORK}def favourite_of_mine():\n    return np.pi\n{wrong}")
    assert "(favourite() - 1)" in repairs["softplus"].fix.new
    assert not repairs["softplus"].is_own_work


def test_an_exception_without_a_repair_has_its_own_line(grade):
    result = grade(edited("np.logaddexp(0, z) / 2", "{}['missing']"), ["softplus"])
    tests = json.loads(results_json(result))["tests"]
    assert lead(result, "softplus").repair is None
    assert tests[0]["extra_data"]["location"] == {"file": "hw.py", "line": 34}


@pytest.mark.parametrize("shown", ["nothing", "place", "fix"])
def test_students_see_as_much_as_the_setting_says_and_staff_see_the_fix(grade, tmp_path, shown):
    assignment = make_assignment(tmp_path, f'[hints]\nrepair = "{shown}"\n')
    result = grade(edited("** 2) / 2", "** 2) / 3"), ["loss"], assignment)
    written = json.loads(results_json(result))
    fix = "return np.mean(residuals(w, X, y) ** 2) / 2"
    assert written.pop("extra_data")["repairs"]["loss"]["new"] == fix
    assert (fix in json.dumps(written)) == (shown == "fix")
    assert ("line 10" in json.dumps(written)) == (shown != "nothing")
    assert (written["tests"][0]["extra_data"]["location"] is None) == (shown == "nothing")


def test_the_fix_is_in_the_staffs_terminal_but_not_in_a_preview(folder, tmp_path):
    upload = write_files(tmp_path, {"hw.py": edited("** 2) / 2", "** 2) / 3"), "sums.py": SCRIPT})
    assert "** 2) / 2" in cli("grade", upload, cwd=folder).stdout
    preview = cli("grade", upload, "--preview", "published", cwd=folder).stdout
    assert "hw.py, line 10" in preview
    assert "** 2) / 2" not in preview


def test_the_handout_shows_the_place_and_keeps_the_fix_to_itself(handout):
    source = edited("risk_of_1 <= risk_of_0", "risk_of_1 < risk_of_0", source=solution("bayes"))
    write_files(handout, {"bayes.py": source})
    run = cli("check", "bayes", "--json", "out.json", cwd=handout, env={"PYTHONPATH": ""})
    assert "and check the comparison" in run.stdout
    assert "risk_of_1 <=" not in run.stdout + (handout / "out.json").read_text()


def test_edits_that_run_away_cost_no_process(grade, monkeypatch):
    """Here many edits loop for ever, double a list without end or square an integer."""
    source = HOMEWORK + (
        "def distinct(items):\n"
        "    count, big, pile = 0, 3, [0]\n"
        "    while count < 3:\n"
        "        big, pile = big * big, pile + pile\n"
        "        count += 1\n"
        "    return [big, len(pile)]\n"
    )
    opened, find = [], RepairFinder.find

    def counting(self, function):
        open_session = self.graded.open_session
        self.graded.open_session = lambda check: opened.append(check) or open_session(check)
        return find(self, function)

    monkeypatch.setattr(RepairFinder, "find", counting)
    assert lead(grade(source, ["distinct"], confined=False), "distinct").repair is None
    assert len(opened) == 1


def test_unconfined_edits_leave_the_students_files_alone(grade, tmp_path):
    diary = write_files(tmp_path, {"diary": "kept"}) / "diary"
    source = edited(
        "    return np.logaddexp(0, z) / 2",
        f"    open({str(diary)!r}, 'a').close()\n    return z @ z",
    )
    assert lead(grade(source, ["softplus"], confined=False), "softplus").repair is None
    assert diary.read_text() == "kept"


def test_an_unconfined_search_leaves_no_edit_behind_for_the_next_one(grade, repairs):
    source = edited("X @ w - y", "X @ w + y")
    grade(source, ["loss", "descend"], confined=False)
    assert [repair.fix.new for repair in repairs.values()] == ["return X @ w - y"] * 2


def test_a_passing_submission_loads_nothing_of_the_search(folder, tmp_path):
    assert Assignment(folder).bank.checks  # drawn beforehand
    upload = write_files(tmp_path, {"hw.py": HOMEWORK, "sums.py": SCRIPT})
    command = [sys.executable, "-X", "importtime", "-m", "grader", "grade", upload]
    run = subprocess.run([*command, "--assignment", folder], capture_output=True, text=True)
    assert "Score: 100 / 100" in run.stdout
    assert "grader.judge.grade" in run.stderr
    assert not any(name in run.stderr for name in ("diagnosis.repair", "sandbox.editing"))


def test_a_wrong_cache_is_found_in_the_function_that_made_it(assorted):
    result = assorted("def forward(x):\n    kept = x * x\n    return np.tanh(x), (kept,)")
    assert "kept" in lead(result, "backward").output
    assert lead(result, "backward").repair is not None
