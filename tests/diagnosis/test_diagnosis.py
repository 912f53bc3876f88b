"""What a failure says."""

import base64
import json
import re

import numpy as np
import pytest

from grader.diagnosis.patterns import Seen, recognize
from grader.report.gradescope import results_json
from reference import logistic
from tests.support import cli, lead, submission

pytestmark = pytest.mark.usefixtures("no_search")
SUMMED = "def nll_gradient(theta, X, y): return X.T @ (sigmoid(X @ theta) - y)\n"


def seen(wrongly, matrix=False):
    rng, cases = np.random.default_rng(0), []
    for n, m in [(3, 4), (5, 3), (2, 5), (6, 4), (4, 6)]:
        X, lam = rng.normal(size=(n, m)), float(rng.uniform(0.1, 0.9))
        right = X**2 if matrix else X.mean(axis=0)
        cases.append(Seen({"X": X, "lam": lam}, right, wrongly(right, X, lam), 1e-10, True))
    return cases


@pytest.mark.parametrize(
    ("name", "wrongly"),
    [
        ("factor-2", lambda r, X, lam: 2 * r),
        ("factor-half", lambda r, X, lam: r / 2),
        ("wrong-sign", lambda r, X, lam: -r),
        ("factor-ln2", lambda r, X, lam: r / np.log(2)),
        ("factor-rows", lambda r, X, lam: r * len(X)),
        ("factor-over-rows", lambda r, X, lam: r / len(X)),
        ("factor-columns", lambda r, X, lam: r * X.shape[1]),
        ("factor-aspect", lambda r, X, lam: r * len(X) / X.shape[1]),
        ("factor-argument", lambda r, X, lam: r * lam),
        ("constant-factor", lambda r, X, lam: r * 1.7),
        ("constant-offset", lambda r, X, lam: r + 0.3),
        ("first-entry-only", lambda r, X, lam: np.append(r[0] + lam, r[1:])),
        ("combined-factor", lambda r, X, lam: -r * len(X)),
        ("combined-factor", lambda r, X, lam: 2 * r / len(X)),
        ("factor-bessel", lambda r, X, lam: r * len(X) / (len(X) - 1)),
        ("squared", lambda r, X, lam: r**2),
        ("complement", lambda r, X, lam: 1 - r),
        ("last-entry-only", lambda r, X, lam: np.append(r[:-1], r[-1] + lam)),
        ("constant", lambda r, X, lam: 0 * r),
        ("constant", lambda r, X, lam: 1e-14 * r),
        ("collapsed", lambda r, X, lam: r.mean()),
        ("returns-none", lambda r, X, lam: None),
        (None, lambda r, X, lam: r * (2 if len(X) < 6 else 3)),
        (None, lambda r, X, lam: np.sin(r) + lam),
    ],
)
def test_vector_mistakes_are_named_only_if_they_explain_every_case(name, wrongly):
    finding = recognize(seen(wrongly))
    assert (finding and finding.id) == name


@pytest.mark.parametrize(
    ("name", "wrongly"),
    [
        ("transposed", lambda r, X, lam: r.T),
        ("reversed-columns", lambda r, X, lam: r[:, ::-1]),
        ("shifted-columns", lambda r, X, lam: np.column_stack([np.ones(len(r)), r[:, :-1]])),
        ("permuted-columns", lambda r, X, lam: r[:, [1, 0, *range(2, r.shape[1])]]),
        ("extra-column", lambda r, X, lam: np.column_stack([np.ones(len(r)), r])),
        ("missing-column", lambda r, X, lam: r[:, :-1]),
        ("returns-argument", lambda r, X, lam: X),
        ("truncated", lambda r, X, lam: r.astype(int)),
    ],
)
def test_rearranged_matrices_are_named(name, wrongly):
    assert recognize(seen(wrongly, matrix=True)).id == name


def test_a_step_too_few_is_named_without_a_catalogue_entry(grade):
    code = "_p = proximal_gradient\ndef proximal_gradient(t, X, y, lr, n, lam): return _p(t, X, y, lr, n - 1, lam)"
    assert lead(grade(optimizers=code), "proximal_gradient").mistake == "one-too-few"


def test_seeding_inside_the_function_is_named(grade):
    code = "_s = sgd\ndef sgd(*a): return _s(*a[:-1], np.random.default_rng(42))"
    assert lead(grade(optimizers=code), "sgd").mistake == "not-random"


def test_a_gradient_that_follows_the_students_wrong_loss_says_so(grade):
    result = grade(
        linear="""
            def squared_error(theta, X, y): return np.mean((X @ theta - y) ** 4)
            def squared_error_gradient(theta, X, y): return 4 * X.T @ (X @ theta - y) ** 3 / len(y)
        """
    )
    assert lead(result, "squared_error_gradient").mistake == "follows-own-mistake"


def test_the_counterexample_is_small_and_can_be_pasted(grade):
    result = grade(logistic=SUMMED)
    output = lead(result, "nll_gradient").output
    call, expected = re.search(
        r"\n\n +(nll_gradient\(.*\))\n +expected +(\[.*?\])", output, re.S
    ).groups()
    assert np.allclose(eval(call, vars(logistic)), json.loads(expected), rtol=1e-5)
    assert eval(call, {"np": np, "nll_gradient": lambda theta, X, y: X.shape}) in ((3, 2), (2, 3))
    assert "worst" in output
    assert [row.function for row in result.rows if row.leading] == ["nll_gradient"]
    assert json.loads(results_json(result))["output"].startswith("Start here: nll_gradient.")


def test_a_minimal_case_is_shown_without_importing_hypothesis(assignment, tmp_path):
    assert assignment.bank.checks  # drawn beforehand
    folder = submission(tmp_path, logistic=SUMMED)
    run = cli("grade", folder, "--json", tmp_path / "r.json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "nll_gradient(" in run.stdout
    assert "numpy" in run.stderr
    assert "hypothesis" not in run.stderr


def test_an_exception_shows_only_the_students_frames(grade):
    result = grade(linear="def rms_error(t, X, y): return np.linalg.inv(np.zeros((2, 2)))")
    output = lead(result, "rms_error").output
    assert re.findall(r"(\S+\.py), line \d+", output) == ["linear.py"]
    assert "LinAlgError" in output
    assert "return np.linalg.inv" in output


def test_a_failed_optimizer_gets_a_picture_with_its_text_escaped(grader, tmp_path):
    code = """
        _g = gradient_descent
        def gradient_descent(theta, X, y, lr, *rest):
            print("<script>\\x1b[2J")
            return _g(theta, X, y, -lr, *rest)
    """
    result = grader.grade(grader.read(submission(tmp_path, optimizers=code)), draw=True)
    (test,) = [
        t for t in json.loads(results_json(result))["tests"] if t.get("output_format") == "html"
    ]
    assert base64.b64decode(re.search('base64,(.*)"', test["output"])[1]).startswith(b"\x89PNG")
    assert len(test["output"]) < 100_000
    assert "&lt;script&gt;\\x1b[2J" in test["output"]


def test_a_mistake_made_in_one_branch_is_named_as_such(grade):
    code = """
        _right = regularized_nll
        def regularized_nll(theta, X, y, lam, penalty):
            return _right(theta, X, y, lam, penalty) + lam * abs(theta[0]) * (penalty == "l1")
    """
    row = lead(grade(logistic=code), "regularized_nll")
    assert "intercept" in row.mistake
    assert row.output.startswith("This holds on some inputs")


def test_a_rescaled_argument_is_named_without_a_catalogue_entry(grade):
    code = "_s = lms_step\ndef lms_step(theta, x, y, lr): return _s(theta, x, y, lr / 2)"
    assert "half" in lead(grade(linear=code), "lms_step").output


def test_a_threshold_that_is_misapplied_is_not_called_a_rescaled_argument(grade):
    code = """
        def gradient_descent(theta, X, y, lr, max_steps, lam, tol):
            for _ in range(max_steps):
                gradient = regularized_gradient(theta, X, y, lam, "l2")
                if np.linalg.norm(lr * gradient) <= tol:
                    break
                theta = theta - lr * gradient
            return theta
    """
    assert "number of rows" not in lead(grade(optimizers=code), "gradient_descent").output


def test_a_mistake_is_named_under_any_legal_way_of_sampling(grade):
    code = """
        def minibatch_sgd(theta, X, y, lr, steps, size, lam, rng):
            for _ in range(steps):
                rows = rng.choice(len(y), size, replace=False)
                theta = theta - lr * regularized_gradient(theta, X[rows], y[rows], lam, "l2") / size
            return theta
    """
    assert lead(grade(optimizers=code), "minibatch_sgd").mistake == "minibatch-averages-twice"


def test_a_mistake_that_diverges_is_named_despite_its_rounding(grade):
    code = """
        def newton(theta, X, y, max_steps, lam, tol):
            for _ in range(max_steps):
                gradient = regularized_gradient(theta, X, y, lam, "l2")
                if np.linalg.norm(gradient) <= tol:
                    break
                hessian = nll_hessian(theta, X, y)
                hessian[1:, 1:] += 2 * lam
                theta = theta - np.linalg.inv(hessian) @ gradient
            return theta
    """
    assert lead(grade(optimizers=code), "newton").mistake == "newton-penalty-fills-block"
