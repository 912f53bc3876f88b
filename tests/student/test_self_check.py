"""The handout, used as a student would."""

import json
import os
import re
import subprocess
import sys
import zipfile

import pytest

from grader.config import Imports
from grader.errors import AuthorError
from grader.files import read_tree
from grader.judge.grade import Job, deadline, grade, load_order
from grader.release.handout import handout_files, require_no_secret, requirements
from grader.release.subjects import alternatives
from grader.sandbox.plain import PlainHost
from tests.support import CORE, cli, functions_with, solution, submission

WRONG_SIGMOID = "def sigmoid(z): return 1 / (1 + np.exp(z))"
# What Windows lacks, taken away from the self-check and from the worker that it starts.
NOT_POSIX = """
import os, signal, socket, subprocess, sys, faulthandler, tempfile
for name in ("fork", "forkpty", "killpg", "setsid", "getpgid", "getuid", "geteuid", "sched_getaffinity", "symlink"):
    delattr(os, name)
for name in ("SIGALRM", "SIGXCPU", "SIGCHLD", "SIGUSR1", "alarm", "setitimer"):
    delattr(signal, name)
del faulthandler.register, socket.AF_UNIX
sys.modules.update(dict.fromkeys(["resource", "fcntl", "landlock", "pyseccomp"]))
"""


def check(handout, *arguments, **options):
    run = cli(
        "check",
        *arguments,
        "--json",
        "r.json",
        cwd=handout,
        env={"PYTHONPATH": str(handout), **options.pop("env", {})},
        **options,
    )
    assert run.stderr == ""
    return run, json.loads((handout / "r.json").read_text())


def test_the_template_fails_and_a_solution_passes(handout):
    run, results = check(handout)
    assert (run.returncode, results["score"]) == (1, 0)
    assert "Start here: l0_penalty" in run.stdout
    run, results = check(submission(handout))
    assert (run.returncode, functions_with(results, "failed", "blocked", "error")) == (0, set())
    assert "rest on hidden checks" in run.stdout


def test_callers_of_a_failed_function_are_blocked_and_name_it(handout):
    submission(handout, logistic=WRONG_SIGMOID)
    _, results = check(handout)
    assert functions_with(results, "failed") == {"sigmoid"}
    run, results = check(handout, "newton")
    assert (run.returncode, functions_with(results, "blocked")) == (1, {"newton"})
    assert "Blocked until you fix sigmoid: newton." in run.stdout


def test_a_misspelt_name_gets_a_suggestion(handout):
    run = cli("check", "sigmod", cwd=handout, env={"PYTHONPATH": str(handout)})
    assert (run.returncode, "Did you mean `sigmoid`?" in run.stderr) == (2, True)


def test_without_posix_on_a_cp1252_console(handout, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NOT_POSIX)
    submission(
        handout,
        logistic="def predict(theta, X):\n    print('θ ≥ 0')\n    return theta",
        bayes="def reducible_error(*a):\n    while True: pass",
        linear="import os\ndef rms_error(*a): os._exit(1)",
    )
    environment = {
        "PYTHONPATH": f"{tmp_path}{os.pathsep}{handout}",
        "PYTHONIOENCODING": "cp1252",
        "NO_COLOR": "1",
    }
    run, results = check(handout, env=environment)
    assert functions_with(results, "failed") == {"predict", "reducible_error", "rms_error"}
    assert run.stdout.isascii()
    assert "\x1b" not in run.stdout
    assert "printed   \\u03b8" in run.stdout
    assert re.search(r"ran out of time.*bayes.py, line", run.stdout, re.S)


def test_the_self_check_and_gradescope_blame_the_same_function(assignment, marker):
    """A sample of the catalogue; `benchmarks/reliability.py` tries all of it."""
    public, settings = assignment.bank.public(), assignment.settings
    for subject in [item for item in alternatives(assignment) if item.role == "mistake"][::16]:
        upload = marker.reference()
        upload.files.update(subject.changes)
        host = PlainHost(load_order(upload, public, settings), settings.limits, deadline(settings))
        rows = grade(Job(upload, public, settings), host).rows
        assert {(r.function, r.mistake) for r in rows if r.leading} == {
            (subject.functions[0], subject.label)
        }


def test_pytest_runs_one_test_for_each_check(handout):
    submission(handout, regularizers="def l0_penalty(w): return len(w)")
    command = [sys.executable, "-m", "pytest", "-q", "-k", "l0_penalty or l1_penalty"]
    run = subprocess.run(command, cwd=handout, capture_output=True, text=True)
    assert "2 failed, 3 passed" in run.stdout
    assert "l0_penalty(np.array(" in run.stdout


def test_one_call_checks_a_notebooks_cells(handout):
    session = """
import sys, types
shell = types.SimpleNamespace(history_manager=types.SimpleNamespace(input_hist_raw=[
    "", "import numpy as np", "def l1_penalty(w): return np.abs(w).sum()", "def l2_penalty(w): print('<b>')"]))
sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell)
from grader import check
report = check("regularizers")
print(sorted({row.function for row in report.result.rows if row.score}), report._repr_html_())
"""
    run = subprocess.run(
        [sys.executable, "-c", session], cwd=handout, capture_output=True, text=True
    )
    assert run.stdout.startswith("['l1_penalty']")
    assert "&lt;b&gt;" in run.stdout


def test_a_notebook_is_told_only_about_what_it_checked(handout):
    session = """
import sys, types
shell = types.SimpleNamespace(history_manager=types.SimpleNamespace(input_hist_raw=[
    "", "def l1_penalty(w): return 0", "def sigmoid(z): return z"]))
sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell)
from grader import check
for name in ("l1_penalty", "sigmoid"):
    print(*check(name).result.notices)
"""
    (handout / "logistic.py").write_text(solution("logistic"))
    run = subprocess.run(
        [sys.executable, "-c", session], cwd=handout, capture_output=True, text=True
    )
    in_cells, in_file = run.stdout.splitlines()
    assert in_cells.startswith("This graded the cells") and "sigmoid" not in in_cells
    assert in_file.startswith("The sigmoid in logistic.py was graded")


def test_the_debugger_stops_in_the_failing_call(handout):
    run, _ = check(
        submission(handout, logistic=WRONG_SIGMOID), "sigmoid", "--debug", input="p z.dtype\nc\n"
    )
    assert "sigmoid()" in run.stdout
    assert "dtype('float64')" in run.stdout


def test_the_debugger_starts_where_the_report_says_to(handout):
    code = (
        "def nll(theta, X, y): return np.mean(np.log(1 + np.exp(X @ theta)) - y * (X @ theta))\n"
        "def nll_hessian(theta, X, y): return X.T @ X"
    )
    run, _ = check(submission(handout, logistic=code), "logistic", "--debug", input="q\n")
    assert "Start here: nll_hessian. Also failing: nll." in run.stdout
    assert "Debugging nll_hessian " in run.stdout


def test_live_advice_tries_fresh_cases(handout):
    submission(handout, regularizers="def l2_gradient(w): return 2 * np.abs(w)")
    run, _ = check(handout, "regularizers", "--live")
    assert "l1_subgradient agrees with l1_penalty on 100 cases" in run.stdout
    assert "l2_gradient: It is not the derivative of your own l2_penalty" in run.stdout


def test_the_page_has_its_figures_or_says_why_not(handout):
    check(
        submission(handout, linear="def fit_least_squares(X, y): raise NotImplementedError"),
        "--html",
        "r.html",
    )
    page = (handout / "r.html").read_text()
    assert page.count("data:image/png") == 2
    assert "Not drawn (in fit_least_squares)" in page
    assert "http" not in re.sub(r'base64,[^"]*', "", page)


def test_watching_checks_again_after_a_save(handout):
    command = [sys.executable, "-m", "grader", "check", "l1_penalty", "--watch"]
    environment = {**os.environ, "PYTHONPATH": str(handout)}
    with subprocess.Popen(
        command, cwd=handout, env=environment, stdout=subprocess.PIPE, text=True
    ) as watcher:
        try:
            first = "".join(iter(watcher.stdout.readline, "Watching for changes. Ctrl-C stops.\n"))
            submission(handout, ["regularizers"])
            second = "".join(iter(watcher.stdout.readline, "Watching for changes. Ctrl-C stops.\n"))
        finally:
            watcher.kill()
    assert ("Not written yet" in first, "Not written yet" in second) == (True, False)


def test_pack_takes_the_homework_and_what_it_uses(handout, marker):
    submission(
        handout, logistic="from helpers import *", helpers="import lib.deep", scratch="x = 1"
    )
    (handout / "lib").mkdir()
    (handout / "lib" / "deep.py").write_text("# reads 'table.csv'")
    (handout / "table.csv").write_text("1")
    (handout / "notes.pdf").write_text("1")
    assert cli("pack", cwd=handout, env={"PYTHONPATH": str(handout)}).returncode == 0
    names = set(zipfile.ZipFile(handout / "submission.zip").namelist())
    assert names == {
        *(f"{module}.py" for module in CORE),
        "helpers.py",
        "lib/deep.py",
        "table.csv",
    }
    assert marker.grade(marker.read(handout / "submission.zip")).score == 100


def test_the_handout_holds_no_secret(handout, assignment):
    everything = b"".join(read_tree(handout).values())
    for secret in ("logaddexp", "np.sign(", assignment.secret_seed, "@mistake"):
        assert secret.encode() not in everything


@pytest.mark.parametrize("leak", ["solution", "seed", "hidden", "bytecode"])
def test_the_build_refuses_a_handout_that_leaks(assignment, leak):
    planted = {
        "solution": {"notes.py": solution("logistic").encode()},
        "seed": {"notes.txt": assignment.secret_seed.encode()},
        "hidden": {
            "x.bank": next(bytes(c.packed_trial) for c in assignment.bank.checks if c.hidden)
        },
        "bytecode": {"logistic.pyc": b""},
    }[leak]
    with pytest.raises(AuthorError, match="would give away"):
        require_no_secret({**handout_files(assignment), **planted}, assignment)


def test_the_handout_asks_pip_for_packages_by_their_own_names():
    assert requirements(Imports()).split()[-3:] == ["pandas", "scipy", "tqdm"]
    asked = requirements(Imports(["numpy", "yaml", "PIL", "decimal", "scipy.stats", "scipy"]))
    assert asked.lower().split()[-4:] == ["matplotlib", "pyyaml", "pillow", "scipy"]


def test_prints_of_a_passing_function_are_shown_and_capped(handout):
    code = "def l0_penalty(w):\n    print('counting ' * 10_000)\n    return np.count_nonzero(w)"
    run, _ = check(submission(handout, regularizers=code), "l0_penalty")
    assert run.returncode == 0
    assert 0 < run.stdout.count("counting") < 100
