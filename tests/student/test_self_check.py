"""The handout, used as a student would."""

import json
import os
import re
import subprocess
import sys
import zipfile

import pytest
from msgspec import msgpack

from grader.assignment import Assignment
from grader.config import Imports
from grader.errors import AuthorError
from grader.files import read_tree
from grader.judge.grade import Job, deadline, grade, load_order
from grader.release.handout import handout_files, require_no_secret, requirements
from grader.release.subjects import alternatives
from grader.sandbox.plain import PlainHost
from grader.student.handout import FILE, Handout
from grader.text import points
from tests.support import (
    CORE,
    HOMEWORK,
    cli,
    copy_of_homework,
    functions_with,
    notebook,
    solution,
    submission,
    write_files,
)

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


def words(run):
    return " ".join(run.stdout.split())


def python(handout, code, **options):
    environment = {**os.environ, "PYTHONPATH": str(handout), "MPLBACKEND": "agg"}
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, cwd=handout, env=environment, capture_output=True, text=True, **options
    )


def in_notebook(handout, cells, code, **options):
    """Runs `code` as if these cells had been run before it."""
    shell = f"NS(history_manager=NS(input_hist_raw={['', *cells]!r}))"
    start = (
        "import sys\nfrom types import SimpleNamespace as NS\nfrom grader import check\n"
        f"sys.modules['IPython'] = NS(get_ipython=lambda: {shell}, version_info=(9, 0))\n"
    )
    run = python(handout, start + code, **options)
    assert run.stderr == ""
    return run


def pack(handout):
    run = cli("pack", cwd=handout, env={"PYTHONPATH": str(handout)})
    with zipfile.ZipFile(handout / "submission.zip") as archive:
        return words(run), {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.fixture(scope="module")
def files(assignment):
    return handout_files(assignment)


@pytest.fixture
def handout(files, tmp_path):
    return write_files(tmp_path / "handout", files)


def test_the_template_fails_and_a_solution_passes(handout):
    run, results = check(handout)
    assert (run.returncode, results["score"]) == (1, 0)
    assert "Start here: l0_penalty" in run.stdout
    run, results = check(submission(handout))
    assert (run.returncode, functions_with(results, "failed", "blocked", "error")) == (0, set())
    assert "rest on hidden checks" in " ".join(run.stdout.split())


def test_callers_of_a_failed_function_are_blocked_and_name_it(handout):
    submission(handout, logistic=WRONG_SIGMOID)
    _, results = check(handout)
    assert functions_with(results, "failed") == {"sigmoid"}
    run, results = check(handout, "newton")
    assert (run.returncode, functions_with(results, "blocked")) == (1, {"newton"})
    assert "Blocked until you fix sigmoid: newton." in run.stdout


def test_blocked_points_are_counted_apart_and_bound_what_gradescope_gives(handout, grader):
    run, results = check(submission(handout, logistic=WRONG_SIGMOID))
    blocked = [t for t in results["tests"] if t["extra_data"]["outcome"] == "blocked"]
    at_stake = sum(test["max_score"] for test in blocked)
    rows = grader.grade(grader.read(handout), find_repairs=False).rows
    there = sum(row.score for row in rows if not row.hidden)
    assert there == results["score"] + at_stake
    assert f"{points(at_stake)} are only blocked" in words(run)
    assert f"up to {points(there)} visible points" in words(run)


def test_several_names_are_checked_and_have_the_points_of_the_statement(handout):
    run, results = check(submission(handout, logistic=WRONG_SIGMOID), "sigmoid", "bayes.py")
    assert {test["extra_data"]["unit"] for test in results["tests"]} == {"logistic", "bayes"}
    statement = (handout / "README.md").read_text(encoding="utf-8")
    worth, hidden = re.search(r"`sigmoid\(z\)` \((\S+) points, (\S+) hidden\)", statement).groups()
    assert f"sigmoid 0 / {worth} ({hidden} hidden)" in words(run)


def test_an_old_python_is_named(handout):
    code = "import runpy, sys; sys.version_info = (3, 9, 18); runpy.run_module('grader')"
    run = python(handout, code)
    assert run.stderr.startswith("grader needs Python 3.10 or newer")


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


def test_the_self_check_and_gradescope_blame_the_same_function(assignment, grader):
    """A sample of the catalogue; `benchmarks/reliability.py` tries all of it."""
    public, settings = assignment.bank.public(), assignment.settings
    for subject in [item for item in alternatives(assignment) if item.role == "mistake"][::32]:
        upload = grader.reference()
        upload.files.update(subject.changes)
        host = PlainHost(load_order(upload, public, settings), settings.limits, deadline(settings))
        rows = grade(Job(upload, public, settings, finds_repairs=False), host).rows
        assert {(r.function, r.mistake) for r in rows if r.leading} == {
            (subject.functions[0], subject.label)
        }


def test_pytest_runs_one_test_for_each_check_and_says_what_is_wrong(handout):
    submission(handout, regularizers="def l0_penalty(w): return len(w)")
    for chosen, counts in [
        ("l0_penalty or l1_penalty", "1 failed, 3 passed, 1 skipped"),
        ("l0_penalty and documented", "1 failed, "),  # it is not run, and its cause is not chosen
    ]:
        run = python(handout, f"import pytest; pytest.main(['-q', '-k', {chosen!r}])")
        assert counts in run.stdout
        assert "l0_penalty(np.array(" in run.stdout


def test_one_call_checks_a_notebooks_cells(handout):
    cells = [
        "import numpy as np",
        "def l1_penalty(w): return np.abs(w).sum()",
        "def l2_penalty(w): print('<b>')",
    ]
    code = """report = check("regularizers")
print(sorted({row.function for row in report.result.rows if row.score}), report._repr_html_())"""
    run = in_notebook(handout, cells, code)
    assert run.stdout.startswith("['l1_penalty']")
    assert "&lt;b&gt;" in run.stdout


def test_a_notebook_is_told_only_about_what_it_checked(handout):
    (handout / "logistic.py").write_text(solution("logistic"))
    cells = ["def l1_penalty(w): return 0", "def sigmoid(z): return z"]
    code = "for name in ('l1_penalty', 'sigmoid'): print(*check(name).result.notices)"
    in_cells, in_file = in_notebook(handout, cells, code).stdout.splitlines()
    assert in_cells.startswith("This graded the cells") and "sigmoid" not in in_cells
    assert in_file.startswith("The sigmoid in logistic.py was graded")


def test_a_notebook_shows_the_plots_that_use_what_it_checked(handout):
    code = """for names in (["l0_penalty"], ["sgd"], ["sgd", "predict_proba"]):
    print(check(*names)._repr_html_().count("data:image/png"))"""
    assert python(submission(handout), f"from grader import check\n{code}").stdout == "0\n1\n2\n"


def test_a_notebook_debugs_its_cells_and_keeps_its_own_imports(handout):
    cells = [
        "import numpy as np\nimport matplotlib.pyplot as plt\nTWO = np.sqrt(4)",
        "def l1_penalty(w):\n    plt.plot(w)\n    return TWO * np.abs(w).sum()",
    ]
    code = """import logistic
finders = list(sys.meta_path)
check("l1_penalty", debug=True)
print(sys.modules["logistic"] is logistic, sys.meta_path == finders, "matplotlib" in sys.modules)"""
    run = in_notebook(handout, cells, code, input="n\np float(TWO) + 40\nc\n")
    assert "-> return TWO * np.abs(w).sum()" in run.stdout
    assert "42.0" in run.stdout
    assert run.stdout.endswith("True True False\n")


def test_the_notebook_on_real_data_waits_for_the_template_and_learns_with_a_solution(handout):
    cells = json.loads((handout / "explore.ipynb").read_text(encoding="utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    run = python(handout, code)
    assert (run.returncode, run.stdout.count("first, and then run this cell again")) == (0, 6)
    claims = """
assert len(plt.get_fignums()) == 3
assert all(curve[-1] < 0.2 * curve[0] for curve in curves.values()) and len(curves) == 4
assert on_train[-1] == 1 and on_test[0] < on_test[-1] < on_test.max() > 0.95
assert np.count_nonzero(with_l1) < 10 and np.count_nonzero(with_l2) == 30
assert "sklearn" not in __import__("sys").modules"""
    run = python(submission(handout), code + claims)
    assert run.returncode == 0, run.stderr


def test_a_units_extra_files_come_only_with_that_unit():
    assert "explore.ipynb" not in handout_files(Assignment(HOMEWORK, "bayes"))


def test_the_debugger_stops_in_the_failing_call(handout):
    run, _ = check(
        submission(handout, logistic=WRONG_SIGMOID), "sigmoid", "--debug", input="p z.dtype\nc\n"
    )
    assert f"> {handout / 'logistic.py'}(" in run.stdout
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


def test_live_advice_does_not_hold_a_derivative_against_a_wrong_function(handout):
    submission(handout, logistic="def nll_gradient(theta, X, y): return theta")
    run, _ = check(handout, "nll_hessian", "--live")
    assert "nll_hessian was not tried, because nll_gradient is not right yet." in run.stdout
    assert "not the derivative" not in run.stdout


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


def test_pack_takes_the_homework_and_what_it_uses(handout, grader):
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
    assert grader.grade(grader.read(handout / "submission.zip")).score == 100


def test_pack_says_why_it_leaves_a_file_out(handout):
    work = notebook("def sigmoid(z): return z", "def l0_penalty(w): return 0")
    said, packed = pack(write_files(submission(handout, ["regularizers"]), {"work.ipynb": work}))
    assert "logistic.py" not in packed and packed["work.ipynb"] == work
    assert "logistic.py was left out, because it is still as it was handed out. work.ipynb" in said
    said, packed = pack(submission(handout))
    assert "work.ipynb" not in packed
    assert "work.ipynb was left out, although it defines sigmoid. Only what is in logistic" in said


def test_pack_takes_a_writefile_cell_over_the_template_that_it_has_yet_to_replace(handout):
    work = notebook(f"%%writefile bayes.py\n{solution('bayes')}")
    said, packed = pack(write_files(handout, {"work.ipynb": work}))
    assert packed["bayes.py"] == solution("bayes")
    assert "left out" not in said


def test_a_function_in_a_markdown_cell_is_named_as_such(handout):
    work = notebook("def predict(theta, X): return 0", text="def sigmoid(z):\n    return z")
    run, _ = check(write_files(handout, {"work.ipynb": work}), "sigmoid")
    assert "sigmoid stands in work.ipynb, cell 1, a Markdown cell" in words(run)


def test_the_self_check_tells_as_much_of_a_repair_as_the_course_allows(tmp_path):
    course = copy_of_homework(tmp_path / "course", units='["bayes"]')
    with (course / "assignment.toml").open("a") as settings:
        settings.write('[hints]\nrepair = "nothing"\n')
    stored = handout_files(Assignment(course))[f"grader/student/{FILE}"]
    assert msgpack.decode(stored, type=Handout).settings.hints.repair == "nothing"


def test_the_handout_holds_no_secret(handout, assignment):
    for name, data in read_tree(handout).items():
        secrets = [assignment.secret_seed, "@mistake"]
        if not name.startswith("grader/diagnosis/"):  # the search for a repair knows NumPy's idioms
            secrets += ["logaddexp", "np.sign("]
        assert not [secret for secret in secrets if secret.encode() in data], name


@pytest.mark.parametrize("leak", ["solution", "seed", "spot", "hidden", "bytecode"])
def test_the_build_refuses_a_handout_that_leaks(assignment, files, leak):
    planted = {
        "solution": {"notes.py": solution("logistic").encode()},
        "seed": {"notes.txt": assignment.secret_seed.encode()},
        **{c.audience: {"x.bank": bytes(c.packed_trial)} for c in assignment.bank.checks},
        "bytecode": {"logistic.pyc": b""},
    }[leak]
    with pytest.raises(AuthorError, match="would give away"):
        require_no_secret({**files, **planted}, assignment)


def test_the_handout_asks_pip_for_packages_by_their_own_names():
    assert requirements(Imports()).split()[-3:] == ["pandas", "scipy", "tqdm"]
    asked = requirements(Imports(["numpy", "yaml", "PIL", "decimal", "scipy.stats", "scipy"]))
    assert asked.lower().split()[-4:] == ["matplotlib", "pyyaml", "pillow", "scipy"]


def test_prints_of_a_passing_function_are_shown_and_capped(handout):
    code = "def l0_penalty(w):\n    print('counting ' * 10_000)\n    return np.count_nonzero(w)"
    run, _ = check(submission(handout, regularizers=code), "l0_penalty")
    assert run.returncode == 0
    assert 0 < run.stdout.count("counting") < 100
