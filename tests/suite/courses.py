"""Writing small assignments, and grading them with plain gradescope-utils."""

import json
import shutil
import subprocess
import sys
import textwrap

from tests.support import ROOT

EXAMPLE = ROOT / "examples" / "migrated"
HEADER = """\
import contextlib, functools, inspect, io, os, random, subprocess, sys, tempfile, unittest
from unittest import mock
import numpy as np
from gradescope_utils.autograder_utils.decorators import *
from gradescope_utils.autograder_utils.files import check_submitted_files
"""
_NATIVE = """
import unittest
from gradescope_utils.autograder_utils import files
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner
files.check_submitted_files.__defaults__ = (".",)
with open("results.json", "w") as stream:
    JSONTestRunner(stream).run(unittest.defaultTestLoader.discover("tests"))
"""


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


def course(folder, reference, tests, others=None, settings=""):
    files = {
        "assignment.toml": f'suite = "tests"\n{settings}',
        "reference/hw.py": reference,
        "tests/test_hw.py": HEADER + textwrap.dedent(tests),
    }
    return write(folder, files | (others or {}))


def graded(grader, folder, files):
    return grader.grade(grader.read(write(folder, files)))


def natively(assignment, submission, scratch):
    shutil.copytree(submission, scratch)
    shutil.copytree(assignment / "tests", scratch / "tests")
    subprocess.run([sys.executable, "-c", _NATIVE], cwd=scratch, check=True, timeout=120)
    return json.loads((scratch / "results.json").read_text())


def by_name(result):
    """For tests without a docstring."""
    return {row.name.split()[0].removeprefix("test_"): row for row in result.rows}


def lost(result):
    return {name for name, row in by_name(result).items() if row.outcome != "passed"}


def outputs(result):
    """To show when an assertion about the rows fails."""
    return "\n".join(f"{row.name}: {row.output}" for row in result.rows if row.outcome != "passed")
