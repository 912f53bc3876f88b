"""One bug costs once."""

import textwrap

import pytest

from grader.judge.runs import Runner
from tests.support import ROOT, lead, losers

WRONG_SIGMOID = "def sigmoid(z): return 1 / (1 + np.exp(z))\n"


@pytest.mark.parametrize(
    "sigmoid",
    [
        WRONG_SIGMOID,
        "def sigmoid(z): raise NotImplementedError",
        "def sigmoid(z): return z.nonsense",
        "import os\ndef sigmoid(z): os._exit(0)",
        "import ctypes\ndef sigmoid(z): ctypes.string_at(0)",
        "def sigmoid(z):\n    while True: pass",
        "def sigmoid(z): return (1 +",
        "del sigmoid",
        "sigmoid = np.tanh",
        "sigmoid = np.vectorize(lambda z: 0.25 * z)",
        "def _made(k):\n    def f(z): return k * z\n    return f\nsigmoid = _made(2)",
        "def sigmoid(z): return np.exp(z) / (1 + np.exp(z))",
    ],
)
def test_a_bad_sigmoid_costs_only_sigmoid(grade, sigmoid):
    some = ["sigmoid", "predict_proba", "nll_gradient", "newton", "sigmoid_features"]
    assert losers(grade(some, find_repairs=False, logistic=sigmoid)) == {"sigmoid"}


@pytest.mark.parametrize(
    "caller",
    [
        "import logistic\ndef sigmoid_features(x, o): return logistic.sigmoid(np.outer(x, o))",
        "from logistic import sigmoid as s\ndef sigmoid_features(x, o): return s(np.outer(x, o))",
        "from logistic import *\ndef sigmoid_features(x, o): return sigmoid(z=np.outer(x, o))",
        "from . import logistic as m\ndef sigmoid_features(x, o): return m.sigmoid(np.outer(x, o))",
        "def sigmoid_features(x, o):\n    from logistic import sigmoid\n    return sigmoid(np.outer(x, o))",
        "def sigmoid_features(x, o, link=sigmoid): return link(np.outer(x, o))",
        "LINKS = {'s': sigmoid}\ndef sigmoid_features(x, o): return LINKS['s'](np.outer(x, o))",
        "def sigmoid_features(x, o): return [[sigmoid(a * b).item() for b in o] for a in x]",
    ],
)
def test_any_way_of_reaching_the_function_is_followed(grade, caller):
    result = grade(["sigmoid", "sigmoid_features"], logistic=WRONG_SIGMOID, features=caller)
    assert losers(result) == {"sigmoid"}
    note = next(row.output for row in result.rows if row.function == "sigmoid_features")
    assert "given a correct sigmoid" in note


def test_a_solution_in_loops_keeps_its_points_under_a_bad_sigmoid(grader, tmp_path):
    """Its functions ask the stand-in for one number at a time."""
    source = (ROOT / "examples" / "submissions" / "in_loops" / "homework.py").read_text()
    (tmp_path / "homework.py").write_text(f"{source}\n{WRONG_SIGMOID}")
    assert losers(grader.grade(grader.read(tmp_path))) == {"sigmoid"}


def test_two_bugs_cost_two_functions_and_both_are_named(grade):
    result = grade(
        logistic=WRONG_SIGMOID + "def nll_gradient(t, X, y): return X.T @ (sigmoid(X @ t) - y)"
    )
    assert losers(result) == {"sigmoid", "nll_gradient"}
    assert "N times too large" in lead(result, "nll_gradient").output


def test_a_caller_that_hides_a_hanging_callees_error_is_run_again(grade):
    result = grade(
        regularizers="def soft_threshold(w, t): return w - t",
        logistic="""
            def predict_proba(theta, X):
                while True: pass
        """,
        optimizers="""
            def proximal_gradient(theta, X, y, lr, steps, lam):
                for _ in range(steps):
                    try: theta = theta - lr * nll_gradient(theta, X, y)
                    except Exception: print("no gradient")
                    theta = np.append(theta[0], soft_threshold(theta[1:], lr * lam))
                return theta
        """,
    )
    assert losers(result) == {"soft_threshold", "predict_proba"}


def test_a_caller_is_run_again_once_however_long_the_chain_of_bugs(grade, monkeypatch):
    runs, start = [], Runner._judge

    def counted(self, check, begin, session):
        if check.key == ("newton matches the reference", "public"):
            runs.append(begin.stand_ins)
        return start(self, check, begin, session)

    monkeypatch.setattr(Runner, "_judge", counted)
    result = grade(
        logistic=WRONG_SIGMOID
        + "def nll_gradient(t, X, y): return X.T @ (sigmoid(X @ t) - y)\n"
        + "def regularized_gradient(t, X, y, lam, p): return nll_gradient(t, X, y) + 2 * lam * t"
    )
    assert losers(result) == {"sigmoid", "nll_gradient", "regularized_gradient"}
    assert list(filter(None, runs)) == [["nll_gradient", "regularized_gradient", "sigmoid"]]


def test_an_excused_caller_meets_its_hidden_cases_only_with_the_stand_in(grade, monkeypatch):
    compared, judge = [], Runner._judge

    def counted(self, check, begin, session):
        run = judge(self, check, begin, session)
        if check.key == ("predict_proba matches the reference", "hidden"):
            compared.append(bool(run.verdict.compared))
        return run

    monkeypatch.setattr(Runner, "_judge", counted)
    assert losers(grade(["sigmoid", "predict_proba"], logistic=WRONG_SIGMOID)) == {"sigmoid"}
    assert compared == [False, True]


def test_stand_ins_take_the_students_own_parameter_names(grade):
    result = grade(
        regularizers="def soft_threshold(v, by=0.0, verbose=False): return v - by",
        optimizers="""
            def proximal_gradient(theta, X, y, lr, steps, lam):
                for _ in range(steps):
                    theta = theta - lr * nll_gradient(theta, X, y)
                    theta[1:] = soft_threshold(by=lr * lam, v=theta[1:])
                return theta
        """,
    )
    assert losers(result) == {"soft_threshold"}


def test_a_cleared_function_keeps_its_extra_parameter(grade):
    result = grade(
        logistic=WRONG_SIGMOID
        + """
def nll_gradient(theta, X, y, lam=0.0):
    return X.T @ (sigmoid(X @ theta) - y) / len(y) + 2 * lam * np.append(0, theta[1:])
_general = regularized_gradient
def regularized_gradient(theta, X, y, lam, penalty):
    return nll_gradient(theta, X, y, lam) if penalty == "l2" else _general(theta, X, y, lam, penalty)
"""
    )
    assert losers(result) == {"sigmoid"}


def test_wrapping_a_later_or_more_general_function_earns_nothing(grader, tmp_path):
    (tmp_path / "homework.py").write_text(
        textwrap.dedent("""
            import numpy as np
            def q_norm(w, q): raise NotImplementedError
            def l1_penalty(w): return q_norm(w, 1)
            def sigmoid(z): return sigmoid_features(z.ravel(), np.ones(1)).reshape(z.shape)
            def predict_proba(theta, X): return sigmoid(X @ theta)
            def regularized_nll(theta, X, y, lam, penalty): return 0.0
            def nll(theta, X, y): return regularized_nll(theta, X, y, 0, "l2")
            def proximal_gradient(theta, X, y, lr, steps, lam): raise NotImplementedError
            def logistic_step(t, x, y, lr): return proximal_gradient(t, x[None], [y], lr, 1, 0)
            def sigmoid_features(x, omegas): raise NotImplementedError
        """)
    )
    result = grader.grade(grader.read(tmp_path))
    assert {row.function for row in result.rows if row.score} == {"predict_proba"}


def test_the_graded_function_is_never_replaced_under_another_name(grade):
    result = grade(
        linear="def lms_step(theta, x, y, lr): return theta + x\nlogistic_step = lms_step"
    )
    assert losers(result) == {"lms_step", "logistic_step"}


def test_a_stand_in_given_endless_work_costs_only_its_caller(grade):
    result = grade(
        optimizers="""
            def gradient_descent(*arguments): raise NotImplementedError
            def newton(theta, X, y, max_steps, lam, tol):
                return gradient_descent(theta, X, y, 0.1, 10**12, lam, -1.0)
        """,
    )
    assert losers(result) == {"gradient_descent", "newton"}
    assert "ran out of time" in lead(result, "newton").output


def test_a_stand_in_takes_one_row_where_the_students_function_does(grade):
    result = grade(
        logistic="def nll_gradient(t, X, y): return np.atleast_2d(X).T @ np.atleast_1d(y - sigmoid(X @ t))",
        linear="from logistic import nll_gradient\ndef logistic_step(t, x, y, lr): return t - lr * nll_gradient(t, x, y)",
    )
    assert losers(result) == {"nll_gradient"}
