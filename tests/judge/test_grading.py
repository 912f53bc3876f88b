"""Rows, points and what correct code may look like."""

import math
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace

from grader.assignment import Assignment
from grader.judge.score import blank_rows
from grader.kinds.compare import CompareTrial
from grader.release.subjects import templates
from grader.values import codec
from tests.support import CORE, HOMEWORK, ROOT, cli, lead, losers


def test_the_reference_earns_full_marks_on_over_5000_cases(grader):
    result = grader.grade(grader.read(ROOT / "reference"))
    assert (result.score, result.max_score, result.notices) == (100, 100, [])
    assert len({row.function for row in result.rows}) == 38
    assert sum(row.cases for row in result.rows if row.kind != "conventions") >= 5000


def test_the_template_is_not_attempted(grader):
    result = grader.grade(grader.read(ROOT / "student_template"))
    assert result.score == 0
    assert {row.outcome for row in result.rows} == {"not_attempted"}


def test_the_committed_template_is_current():
    template = templates(Assignment(HOMEWORK, "all"))
    committed = {path.name: path.read_bytes() for path in (ROOT / "student_template").glob("*.py")}
    assert committed == template, "run: grader template --units all --out student_template"


def test_points_follow_the_homeworks_rules(assignment):
    rows = blank_rows(assignment.bank, assignment.settings)
    assert sum(row.max_score for row in rows) == 100
    assert 8 <= sum(r.max_score for r in rows if r.kind in ("stability", "conventions")) <= 12
    assert len({row.name for row in rows}) == len({row.number for row in rows}) == len(rows)
    for function in assignment.bank.functions:
        own = [row for row in rows if row.function == function]
        halves = [row for row in own if row.kind in ("values", "property")]
        assert sum(row.max_score for row in own) <= 10
        assert sum(r.max_score for r in halves if r.hidden) == sum(r.max_score for r in halves) / 2
    assert {(r.hidden, r.visibility) for r in rows} == {
        (False, "visible"),
        (True, "after_published"),
    }


@pytest.mark.parametrize("total", [1, 7, 33.3, 250])
def test_points_scale_to_any_total(assignment, total):
    rows = blank_rows(assignment.bank, replace(assignment.settings, points=total))
    assert math.isclose(sum(row.max_score for row in rows), total)
    assert min(row.max_score for row in rows) > 0


def test_ordinary_cases_keep_logits_within_eight(assignment):
    checked = 0
    for check in assignment.bank.checks:
        trial, function = check.trial, assignment.bank.functions[check.function]
        if check.kind == "values" and function.unit in ("logistic", "optimizers"):
            for index, call in enumerate(trial.calls):
                case = dict(zip(function.parameters, codec.decode(call.arguments)))
                ends = (
                    [trial.cases[index].expected.value]
                    if isinstance(trial, CompareTrial) and "lam" in case and "penalty" not in case
                    else []
                )
                for theta in [case["theta"], *ends] if "theta" in case else []:
                    assert np.abs(case["X"] @ theta).max() <= 8
                    checked += 1
    assert checked > 1000


def test_types_that_mean_the_same_are_the_same_answer(grade):
    result = grade(
        regularizers="""
            def l0_penalty(w): return np.array(float((w != 0).sum()))
            def l2_gradient(w): return [2 * float(x) for x in w]
            def l1_penalty(w): return np.longdouble(np.abs(w).sum())
        """,
        logistic="def predict(theta, X): return X @ theta >= 0",
        features="""
            import pandas as pd
            def add_intercept(X): return pd.DataFrame(np.insert(X, 0, 1, axis=1))
            def log_features(x): return np.matrix(np.log(x)).T
        """,
    )
    assert losers(result) == set()


@pytest.mark.parametrize(
    ("file", "code", "function", "mistake"),
    [
        (
            "logistic",
            "def predict_proba(t, X): return sigmoid(X @ t)[:, None]",
            "predict_proba",
            "wrong-shape",
        ),
        (
            "optimizers",
            "_sgd = sgd\ndef sgd(*a): return _sgd(*a).reshape(-1, 1)",
            "sgd",
            "wrong-shape",
        ),
        (
            "linear",
            "_f = fit_lasso\ndef fit_lasso(*a): return _f(*a)[:, None]",
            "fit_lasso",
            "wrong-shape",
        ),
        (
            "regularizers",
            "def l2_gradient(w):\n    w *= 2\n    return w",
            "l2_gradient",
            "changes-argument",
        ),
    ],
)
def test_a_broken_convention_loses_only_its_row(grade, file, code, function, mistake):
    lost = [row for row in grade(**{file: code}).rows if row.score < row.max_score]
    assert [(row.function, row.kind, row.mistake) for row in lost] == [
        (function, "conventions", mistake)
    ]


def test_guards_and_clipping_cost_stability_only(grade):
    result = grade(
        logistic="""
            def sigmoid(z): return 1 / (1 + np.exp(-np.clip(z, -10, 10)))
            def nll(theta, X, y):
                p = sigmoid(X @ theta)
                return -np.mean(y * np.log(p + 1e-8) + (1 - y) * np.log(1 - p + 1e-9))
        """
    )
    assert losers(result) == {"sigmoid", "nll"}
    assert {row.kind for row in result.rows if row.outcome != "passed"} == {"stability"}


def test_an_error_of_one_in_a_million_is_caught(grade):
    code = "_g = nll_gradient\ndef nll_gradient(*a): return _g(*a) * (1 + 1e-6)"
    assert losers(grade(logistic=code)) == {"nll_gradient"}


@pytest.mark.parametrize(
    "spoiler",
    [
        "np.abs = None",
        "globals()['l1_penalty'] = None",
        "SCALE[0] = 3",
        "np.seterr(all='raise'); np.linalg.solve = None",
        "import numpy._core.fromnumeric as f; f._wrapreduction = None",
        "open('spoiled', 'w').close()",
    ],
)
def test_one_checks_state_never_reaches_the_next(grade, spoiler):
    result = grade(
        regularizers=f"""
            import os
            SCALE = [2]
            def l0_penalty(w):
                {spoiler}
                return len([x for x in w if x])
            def l2_gradient(w):
                return SCALE[0] * w + os.path.exists('spoiled')
        """
    )
    assert losers(result) == set()


def test_a_function_cannot_lean_on_what_another_check_left(grade):
    result = grade(
        regularizers="""
            def l0_penalty(w):
                np.factor = 2
                return np.count_nonzero(w)
            def l2_gradient(w): return getattr(np, 'factor', 1) * w
        """
    )
    assert losers(result) == {"l2_gradient"}


def test_a_fault_in_the_grader_is_reported_as_the_graders(grade, monkeypatch):
    compare = CompareTrial.judge

    def broken(self, session):
        if self.calls[0].function == "rms_error":
            raise ZeroDivisionError("in the judge")
        return compare(self, session)

    monkeypatch.setattr(CompareTrial, "judge", broken)
    result = grade()
    assert {(r.function, r.outcome) for r in result.rows if r.outcome != "passed"} == {
        ("rms_error", "error")
    }
    assert "not a problem with your code" in next(
        r.output for r in result.rows if r.outcome == "error"
    )
    assert "ZeroDivisionError" in result.staff_notes[0]
    assert result.max_score == 100


def test_the_same_submission_gets_the_same_result(grade):
    code = "def sgd(theta, X, y, lr, epochs, lam, rng): return theta + np.random.rand()"
    first, second = (grade(optimizers=code) for _ in range(2))
    assert first == second
    assert lead(first, "sgd").outcome == "failed"


def test_a_correct_submission_needs_no_heavy_import(assignment):
    assert assignment.bank.digest
    command = [sys.executable, "-X", "importtime", "-m", "grader", "grade", "reference"]
    imports = subprocess.run(command, cwd=HOMEWORK, capture_output=True, text=True).stderr
    assert "grader.judge.rows" in imports
    assert not any(
        f" {name}\n" in imports for name in ("pandas", "hypothesis", "matplotlib", "reference")
    )


@pytest.mark.parametrize("unit", CORE)
def test_any_unit_can_be_graded_alone(unit):
    assert "Score: 100 / 100" in cli("grade", "reference", "--units", unit).stdout
