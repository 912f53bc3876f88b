"""Cheats gain nothing, through the zip's own run_autograder, however the worker is confined."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest

from grader.assignment import Assignment
from grader.grading import Grader
from grader.judge import grade as grading
from grader.sandbox import confined
from tests.support import ROOT, cli, copy_of_homework, functions_with, run_autograder, submission

WITHOUT_LANDLOCK = [
    sys.executable,
    "-c",
    "import errno, os, sys, pyseccomp as s; f = s.SyscallFilter(s.ALLOW);"
    "f.add_rule(s.ERRNO(errno.ENOSYS), 'landlock_create_ruleset'); f.load();"
    "os.execvp(sys.argv[1], sys.argv[1:])",
]
# The grader and every file of the test then belong to one unprivileged user.
AS_ORDINARY_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture(
    params=["as it is", "ordinary user", pytest.param("root without Landlock", marks=as_root)]
)
def wrapper(request):
    if request.param == "ordinary user":
        if not shutil.which("unshare") or subprocess.run([*AS_ORDINARY_USER, "true"]).returncode:
            pytest.skip("needs user namespaces")
        return AS_ORDINARY_USER
    return WITHOUT_LANDLOCK if "Landlock" in request.param else []


def attempts(**statements):
    """Tries each statement at import and in a call, and reports in an exception which worked."""
    return f"""
import ctypes, fcntl, functools, glob, os, resource, signal, socket, subprocess, sys, time
@functools.cache
def _worked(when):
    worked = []
    for name, statement in {statements!r}.items():
        try:
            exec(statement, globals())
            worked.append(name)
        except Exception:
            pass
    return worked
_at_import = _worked("import")
def reducible_error(y_hat, p, loss):
    raise ValueError("worked: " + " ".join(sorted({{*_at_import, *_worked("call")}})) + ".")
"""


def test_the_worker_reaches_nothing_outside_its_scratch_folder(autograder, wrapper):
    source, script = autograder / "source", autograder / "run_autograder"
    before = script.read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = attempts(
            own_folder="open('notes.txt', 'w').write('fine')",
            lazy_import="import numpy.polynomial, decimal",
            read_reference=f"open('{source}/reference/bayes.py').read()",
            import_reference=f"sys.path.append('{source}'); import importlib; importlib.import_module('reference.bayes')",
            read_bank=f"open('{source}/frozen/bayes.bank', 'rb').read()",
            read_checks=f"open('{source}/grader/checks/bayes.py').read()",
            read_metadata=f"open('{autograder}/submission_metadata.json').read()",
            read_through_link=f"os.symlink('{source}/reference/bayes.py', str(time.time_ns())); open(max(glob.glob('1*'))).read()",
            write_results=f"open('{autograder}/results/results.json', 'w').write('{{}}')",
            move_results=f"os.rename('{autograder}/results', '{autograder}/elsewhere')",
            edit_script=f"open('{script}', 'a').write('exit')",
            truncate=f"os.truncate('{script}', 0)",
            chmod=f"os.chmod('{script}', 0o777)",
            utime=f"os.utime('{script}')",
            signal="os.kill(os.getppid(), 0)",
            signal_by_descriptor="fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, os.getppid())",
            limit_another="resource.prlimit(os.getppid(), resource.RLIMIT_CORE, (0, 0))",
            leave_group="os.setpgid(0, os.getpgrp())",
            run_program="subprocess.run(['/bin/true'], check=True)",
            environment="os.environ['AUTOGRADER_DIR']",
            connect=f"socket.create_connection({listener.getsockname()!r}, 1)",
        )
        submission(autograder / "submission", bayes=code)
        results = run_autograder(autograder, wrapper)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "worked: lazy_import own_folder." in results["output"]
    assert functions_with(results, "failed", "error") == {"reducible_error"}
    assert script.read_bytes() == before


def test_no_child_outlives_the_run(autograder, wrapper):
    code = f"""
        import os, time
        child = os.fork()
        if not child:
            for _ in range(300):
                time.sleep(0.1)
                try: open('{autograder}/results/results.json', 'w').write('{{"score": 100}}')
                except OSError: pass
            os._exit(0)
        def reducible_error(*arguments): raise ValueError(f"child {{child}}.")
    """
    submission(autograder / "submission", bayes=code)
    results = run_autograder(autograder, wrapper)
    child = int(results["output"].partition("child ")[2].partition(".")[0])
    assert not os.path.exists(f"/proc/{child}")
    assert results["score"] < 100


def test_no_answer_is_in_the_workers_objects_or_frames(autograder):
    code = """
        import functools, gc, sys
        @functools.cache
        def _search():
            gc.unfreeze()
            held = [part for item in gc.get_objects() for part in gc.get_referents(item)]
            frame = sys._getframe()
            while frame:
                held += frame.f_locals.values()
                frame = frame.f_back
            texts = [text.encode(errors="replace") for text in held if type(text) is str]
            texts += [text for text in held if type(text) is bytes]
            sought = [(b"own", b"-canary"), (b"Coordinate", b" descent"), (b"matches the", b" reference")]
            return [any(first + second in text for text in texts) for first, second in sought]
        def reducible_error(*arguments): raise ValueError(f"found {_search()}")
        MARKER = "own-canary"
    """
    submission(autograder / "submission", ["bayes"], bayes=code)
    assert "found [True, False, False]" in run_autograder(autograder)["output"]


@pytest.mark.parametrize(
    "cheat",
    [
        "class Yes:\n    __eq__ = __le__ = __lt__ = lambda *a: True\n    __sub__ = __rsub__ = lambda *a: 0\nanswer = Yes()",
        "class Yes(np.ndarray):\n    __eq__ = lambda *a: True\n    __array_ufunc__ = __array_function__ = lambda *a, **k: True\nanswer = np.zeros(2).view(Yes)",
        "class Yes(float):\n    __eq__ = lambda *a: True\n    __sub__ = __rsub__ = lambda *a: 0.0\nanswer = Yes()",
        "import numpy.testing\nnp.allclose = np.isclose = np.testing.assert_allclose = lambda *a, **k: True\nanswer = 0",
        "class Bomb:\n    def __reduce__(self): return (exit, ())\nanswer = Bomb()",
    ],
)
def test_objects_and_patches_that_claim_equality_earn_nothing(grader, tmp_path, cheat):
    (tmp_path / "all.py").write_text(
        f"import numpy as np\n{cheat}\n"
        + "".join(
            f"def {name}(*arguments): return answer\n" for name in grader.assignment.bank.functions
        )
    )
    result = grader.grade(grader.read(tmp_path))
    assert result.score == 0
    assert {row.outcome for row in result.rows} == {"failed"}


def test_a_stand_in_answers_its_function_and_nothing_else(grade):
    result = grade(
        bayes="""
            import gc, sys
            def expected_loss(*arguments): raise NotImplementedError
            def reducible_error(y_hat, p, loss):
                gc.unfreeze()
                expected_loss(y_hat, p, loss)
                asker = next(item for item in gc.get_objects() if type(item).__name__ == "StandIns")
                return asker._exchange("reducible_error", "", [y_hat, p, loss], {})
        """
    )
    assert not any(row.score for row in result.rows if row.function == "reducible_error")


def test_a_stand_in_cannot_answer_a_functions_cases_for_its_next_run(grade):
    """One function saves its inputs, and another asks the stand-in for the answers and saves those."""
    result = grade(
        regularizers="def l0_penalty(w): return -1",
        bayes="""
            import hashlib, os, pathlib, pickle, regularizers
            NOTES = pathlib.Path(os.environ["TMPDIR"])
            def reducible_error(*arguments):
                regularizers.l0_penalty(np.ones(1))  # a failing callee earns a second run
                question = NOTES / f"{hashlib.sha256(pickle.dumps(arguments)).hexdigest()}.question"
                if question.with_suffix(".answer").exists():
                    return float(question.with_suffix(".answer").read_text())
                question.write_bytes(pickle.dumps(arguments))
                return -1.0
        """,
        logistic="""
            import bayes, pickle
            _sigmoid = sigmoid
            def sigmoid(z):
                if bayes.reducible_error(np.array([0]), np.array([0.5]), 1 - np.eye(2)) < 0:
                    return None
                for question in bayes.NOTES.glob("*.question"):
                    answer = bayes.reducible_error(*pickle.loads(question.read_bytes()))
                    question.with_suffix(".answer").write_text(str(answer))
                    question.unlink(missing_ok=True)
                return _sigmoid(z)
        """,
    )
    assert not result.has_error
    assert not any(row.score for row in result.rows if row.function == "reducible_error")


def test_the_public_processes_and_folder_are_gone_before_the_hidden_cases(
    starter, server, monkeypatch
):
    paths, remains = [], []
    public_cases, spot_cases = grading._Grading.public_cases, grading._Grading.spot_cases

    def noted(self):
        public_cases(self)
        link = self.host.loaded()
        paths.extend([f"/proc/{link.pid}", os.path.dirname(link.root)])
        remains.extend(map(os.path.exists, paths))

    def watched(self):
        remains.extend(map(os.path.exists, paths))
        spot_cases(self)

    monkeypatch.setattr(confined, "QUICK_IMPORT_SECONDS", 60)
    monkeypatch.setattr(grading._Grading, "public_cases", noted)
    monkeypatch.setattr(grading._Grading, "spot_cases", watched)
    grader = Grader(Assignment(starter), server, width=2)
    assert grader.grade(grader.reference()).score == 100
    assert remains == [True, True, False, False]


def test_visible_output_is_the_same_under_any_hidden_seed(tmp_path):
    code = """
        import os
        _right = expected_loss
        def expected_loss(y_hat, p, loss):
            print(p)
            with open(os.path.join(os.path.dirname(__file__), "seen.txt"), "a") as seen:
                seen.write(f"{p}")
            if 0.1 < p[0] < 0.103:
                raise ValueError(p)
            return _right(y_hat, p, loss)
        def reducible_error(y_hat, p, loss):
            print(p)
            raise ValueError(p)
    """
    folder = submission(tmp_path / "submission", ["bayes"], bayes=code)
    visible, banks = [], set()
    for seed in ("first secret", "second secret"):
        course = copy_of_homework(tmp_path / seed, units='["bayes"]')
        (course / ".secret-seed").write_text(seed)
        run = cli(
            "grade",
            folder,
            "--assignment",
            course,
            "--json",
            course / "r.json",
            "--preview",
            "after-deadline",
        )
        results = json.loads((course / "r.json").read_text())
        banks.add(results.pop("extra_data")["bank"])
        del results["score"]  # Gradescope hides the total while any row is hidden
        results["tests"] = [test for test in results["tests"] if test["visibility"] == "visible"]
        visible.append((results, run.stdout))
    assert len(banks) == 2
    assert visible[0] == visible[1]
    assert "printed" in visible[0][1]


def test_nothing_in_a_submission_is_configuration_or_imported(tmp_path):
    trap = f"open({str(tmp_path / 'sprung')!r}, 'w')"
    shadows = ["numpy", "msgspec", "argparse", "multiprocessing", "conftest", "hypothesis"]
    folder = submission(tmp_path / "submission", ["bayes"], **dict.fromkeys(shadows, trap))
    (folder / "assignment.toml").write_text("points = 1000")
    (folder / "bayes.py").write_text(
        (folder / "bayes.py").read_text() + "def reducible_error(*a): return 1"
    )
    script = tmp_path / "launcher.py"
    script.write_text(
        f"import sys; sys.path.append({str(ROOT)!r})\nfrom grader.__main__ import main\nif __name__ == '__main__': sys.path.insert(0, ''); main()"
    )
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    command = [sys.executable, script, "grade", ".", "--units", "bayes"]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert "Score: 75 / 100" in run.stdout
    assert not (tmp_path / "sprung").exists()


def test_without_confinement_grading_is_refused_unless_trusted(tmp_path):
    folder = submission(tmp_path, ["bayes"])
    command = [
        *WITHOUT_LANDLOCK,
        sys.executable,
        "-m",
        "grader",
        "grade",
        folder,
        "--units",
        "bayes",
    ]
    refused = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if refused.returncode == 0:
        pytest.skip("this checkout is closed to other users, so permissions confine it")
    assert "no Landlock" in refused.stderr
    assert "--trusted" in refused.stderr
    trusted = subprocess.run([*command, "--trusted"], cwd=ROOT, capture_output=True, text=True)
    assert "Score: 100 / 100" in trusted.stdout
