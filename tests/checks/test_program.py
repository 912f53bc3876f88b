import json
import re

import pytest

from grader.report.gradescope import results_json
from tests.support import lead, losers, solution

# No main guard, no function of its own but one, and no file closed.
BARE_LR = """
import math, sys

def score(w, row):
    return w[0] + sum(a * b for a, b in zip(w[1:], row[1:]))

train, test = ([[float(v) for v in line.split()] for line in open(sys.argv[at])] for at in (1, 3))
w = [0.0] * len(train[0])
for row in train * int(sys.argv[7]):
    step = float(sys.argv[8]) * (row[0] - 1 / (1 + math.exp(-score(w, row))))
    w = [a + step * b for a, b in zip(w, [1] + row[1:])]
files = [open(name, "w") for name in sys.argv[4:7]]
for name, rows, file in zip(("train", "test"), (train, test), files):
    labels = [float(score(w, row) >= 0) for row in rows]
    file.write("\\r\\n".join(map(str, labels)))
    wrong = sum(label != row[0] for label, row in zip(labels, rows))
    files[2].write(f"error({name}): {wrong / len(rows)}\\n")
"""


def test_a_bare_script_passes(grade_unit):
    assert grade_unit("program", instead={"lr": BARE_LR}).score == 100


def test_a_helper_module_sees_each_command_line(grade_unit):
    assert grade_unit("program", instead={"lr": "import work", "work": BARE_LR}).score == 100


@pytest.mark.parametrize(
    ("right", "wrong", "mistake"),
    [
        ("float(sys.argv[8])", "0.01", "lr-rate-fixed-small"),
        ("float(sys.argv[8])", "0.001", None),
        ("float(sys.argv[8])", "0.05", None),
        ("[1] + row[1:]", "[0] + row[1:]", "lr-without-intercept"),
        ("wrong / len(rows)", "1 - wrong / len(rows)", "lr-reports-accuracy"),
    ],
)
def test_a_wrong_script_gets_the_true_hint_or_none(grade_unit, right, wrong, mistake):
    result = grade_unit("program", instead={"lr": BARE_LR.replace(right, wrong)})
    assert losers(result) == {"lr.py"}
    row = lead(result, "lr.py")
    assert row.mistake == mistake
    assert re.search(r"\.txt, line \d+, column \d: expected \S+, yours is \S+", row.output)


def test_each_right_file_keeps_its_share(grade_unit):
    wrong = BARE_LR.replace("wrong / len(rows)", "1 - wrong / len(rows)")
    row = lead(grade_unit("program", instead={"lr": wrong}), "lr.py")
    assert row.score == pytest.approx(2 / 3 * row.max_score, abs=0.01)


def test_failing_only_on_files_of_one_line_costs_a_quarter(grade_unit):
    fragile = BARE_LR.replace("w = [0.0]", "train[1]\nw = [0.0]")
    row = lead(grade_unit("program", instead={"lr": fragile}), "lr.py")
    assert row.score == pytest.approx(0.75 * row.max_score, abs=0.01)
    assert "only one line" in row.output


def test_a_difference_in_the_last_decimal_can_be_seen(grade_unit):
    result = grade_unit("program", instead={"feature": solution("feature").replace(".6f", ".5f")})
    pair = re.search(r"expected (\S+), yours is (\S+)", lead(result, "feature.py").output)
    assert 0 < abs(float(pair[1]) - float(pair[2])) < 1e-5


def test_a_failing_exit_is_reported_with_its_line(grade_unit):
    result = grade_unit("program", instead={"lr": "import sys\nsys.exit('usage: lr.py FILE')\n"})
    output = lead(result, "lr.py").output
    assert "usage: lr.py FILE" in output
    assert "line 2" in output


@pytest.mark.parametrize("guess", ["np.zeros(len(X))", "np.ones(len(X))", "np.full(len(X), 0.5)"])
def test_a_constant_guess_earns_nothing(grade_unit, guess):
    result = grade_unit("program", classifier=f"def classify(_, y, X):\n    return {guess}")
    assert sum(row.score for row in result.rows if row.function == "classify") == 0
    assert result.leaderboard == []


def test_a_plain_classifier_passes_and_ranks_below_the_reference(grade_unit):
    source = """
    def classify(X, y, X_test):
        away = [np.linalg.norm(X_test - X[y == label].mean(axis=0), axis=1) for label in (0, 1)]
        return list(away[1] < away[0])
    """
    results = grade_unit("program", classifier=source), grade_unit("program")
    assert results[0].score == 100
    (plain,), (best,) = (json.loads(results_json(result))["leaderboard"] for result in results)
    assert plain["name"] == "Accuracy"
    assert 0.6 < plain["value"] < best["value"] < 1
