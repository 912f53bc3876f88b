"""Code that hangs, crashes or floods costs its own function, and gets a plain message."""

import contextlib
import json
import textwrap

import pytest
from msgspec.structs import replace

from grader.assignment import Assignment
from grader.grading import Grader
from grader.report.gradescope import results_json
from grader.sandbox.forkserver import ForkServer
from tests.support import HOMEWORK, lead, losers, submission

HANGS = "while True:\n    try:\n        while True: pass\n    except BaseException: pass"
# What the body of reducible_error does, what the message says, and whether it has a line.
BODIES = {
    "endless loop": ("while True: pass", "ran out of time", True),
    "loop that catches everything": (HANGS, "ran out of time", True),
    "loop inside C": ("sum(range(10**15))", "ran out of time", True),
    "loop that ignores signals": (
        "signal.signal(signal.SIGXCPU, signal.SIG_IGN)\nwhile True: pass",
        "ran out of time",
        False,
    ),
    "endless output": ("while True: print('x' * 10**6)", "ran out of time", True),
    "sleep": ("time.sleep(1000)", "sleeping", True),
    "sys.exit": ("sys.exit(0)", "sys.exit", True),
    "os._exit": ("os._exit(0)", "ended the Python process", False),
    "forking without end": (
        "for _ in range(60):\n    if not os.fork(): time.sleep(60); os._exit(0)\ntime.sleep(60)",
        "It ",
        False,
    ),
    "segfault": ("ctypes.string_at(0)", "segmentation fault", True),
    "recursion": ("return reducible_error(y_hat, p, loss)", "recursed", True),
    "input": ("return input('?')", "input()", True),
    "allocation": ("return np.ones(10**9).sum()", "memory", True),
    "keyboard interrupt": ("raise KeyboardInterrupt", "KeyboardInterrupt", True),
    "huge result": ("return np.zeros(10**7)", "too large", False),
    "huge list": ("return [[0] * 1000] * 10**6", "too large", False),
    "result that holds itself": ("a = []; a.append(a); return a", "nested too deeply", False),
    "NaN": ("return np.nan", "NaN", False),
    "huge integer": ("return 10**5000", "huge integer", False),
    "undecodable bytes": (
        "sys.stdout.buffer.write(b'\\xff\\xfe'); raise ValueError('\\udcff')",
        "ValueError",
        True,
    ),
    "bytes on every descriptor": (
        "for fd in range(1, 64):\n    with contextlib.suppress(OSError): os.write(fd, b'\\xff junk')",
        "connection",
        False,
    ),
}


@pytest.fixture(scope="module")
def impatient():
    assignment = Assignment(HOMEWORK, "bayes")
    assignment.settings.limits = replace(assignment.settings.limits, call_seconds=0.3)
    with contextlib.closing(ForkServer()) as server:
        yield Grader(assignment, server)


def graded(grader, folder, code):
    imports = "import contextlib, ctypes, os, signal, sys, time\n"
    return grader.grade(grader.read(submission(folder, ["bayes"], bayes=imports + code)))


@pytest.mark.parametrize("name", BODIES)
def test_only_the_function_at_fault_pays(impatient, tmp_path, name):
    body, message, has_line = BODIES[name]
    code = "def reducible_error(y_hat, p, loss):\n" + textwrap.indent(body, "    ")
    result = graded(impatient, tmp_path, code)
    assert losers(result) == {"reducible_error"}
    assert message in lead(result, "reducible_error").output
    assert not has_line or "bayes.py, line" in lead(result, "reducible_error").output
    assert sum(test["max_score"] for test in json.loads(results_json(result))["tests"]) == 100
    assert result.staff_notes == []


def test_a_crash_on_one_input_shows_that_input(impatient, tmp_path):
    code = "_r = reducible_error\ndef reducible_error(y, p, loss): return os._exit(1) if len(p) == 7 else _r(y, p, loss)"
    output = lead(graded(impatient, tmp_path, code), "reducible_error").output
    assert next(line for line in output.splitlines() if "# y_hat" in line).count(",") == 7


@pytest.mark.parametrize(
    "stray",
    [
        "raise ValueError",
        "path = sys.argv[1]",
        "name = input()",
        "sys.exit(1)",
        "os._exit(1)",
        "ctypes.string_at(0)",
        "time.sleep(1000)",
        "import argparse\np = argparse.ArgumentParser(); p.add_argument('x'); p.parse_args()",
        "while True: pass\n" * 8,
    ],
)
def test_stray_top_level_code_loses_nothing(impatient, tmp_path, stray):
    code = f"_r = reducible_error\ndel reducible_error\n{stray}\ndef reducible_error(*a): return _r(*a)"
    result = graded(impatient, tmp_path, code)
    assert result.score == 100
    assert "bayes.py, line" in result.notices[0]


def test_the_deadline_leaves_a_whole_result(impatient, tmp_path, monkeypatch):
    limits = replace(impatient.assignment.settings.limits, call_seconds=100, total_seconds=2)
    monkeypatch.setattr(impatient.assignment.settings, "limits", limits)
    result = graded(impatient, tmp_path, "def reducible_error(*a):\n    while True: pass")
    assert not result.has_error
    assert "whole submission" in lead(result, "reducible_error").output
