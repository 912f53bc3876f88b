"""Making submissions, running the command line, and reading results."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from grader.files import unpacked
from grader.release.start import built_in_files

ROOT = Path(__file__).resolve().parents[1]
# One cache for the whole run, and for the next, so that a bank is drawn once.
os.environ["XDG_CACHE_HOME"] = str(ROOT / ".pytest_cache" / "banks")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each subprocess compiles the grader again
# The built-in homework with a fixed seed, so that hidden cases are the same on every machine.
HOMEWORK = unpacked({**built_in_files(), ".secret-seed": b"not secret\n"})
CORE = ["regularizers", "logistic", "optimizers", "features", "linear", "bayes"]


def solution(module):
    """A reference file as a student would have it, with plain imports."""
    return (ROOT / "reference" / f"{module}.py").read_text().replace("from .", "from ")


def submission(folder, modules=CORE, **additions):
    """Writes a correct submission, then appends source to some files or adds new ones."""
    folder.mkdir(parents=True, exist_ok=True)
    for module in {*modules, *additions}:
        start = solution(module) if module in modules else ""
        (folder / f"{module}.py").write_text(
            f"{start}\n{textwrap.dedent(additions.get(module, ''))}\n"
        )
    return folder


def write_files(folder, files):
    """Writes text or bytes by relative path, and gives the folder back."""
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder


def notebook(*cells, text="# Title"):
    """A notebook of one Markdown cell and then these code cells."""
    code = [{"cell_type": "code", "source": cell.splitlines(True), "outputs": []} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": [text]}, *code]})


def cli(*arguments, cwd=HOMEWORK, env=None, **options):
    command = [sys.executable, "-m", "grader", *map(str, arguments)]
    environment = {**os.environ, **(env or {})}
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900, **options
    )


def losers(result):
    """The functions that lost points."""
    return {row.function for row in result.rows if row.score < row.max_score}


def lead(result, function):
    """The row that carries a function's message."""
    return next(row for row in result.rows if row.function == function and row.leading)


def run_autograder(root, wrapper=()):
    command = [*wrapper, "bash", str(root / "run_autograder")]
    environment = {**os.environ, "AUTOGRADER_DIR": str(root)}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    return json.loads((root / "results" / "results.json").read_text())


def functions_with(results, *outcomes):
    """Of a results.json, the functions that have a row with one of these outcomes."""
    rows = (test["extra_data"] for test in results["tests"])
    return {row["function"] for row in rows if row["outcome"] in outcomes}


def copy_of_homework(folder, **edits):
    """The built-in homework as an instructor's own, with some of assignment.toml replaced."""
    for part in ("reference", "grader/checks"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    settings = (ROOT / "assignment.toml").read_text()
    for key, value in edits.items():
        settings = re.sub(rf"(?m)^{key} = .*", f"{key} = {value}", settings)
    (folder / "assignment.toml").write_text(settings)
    return folder
