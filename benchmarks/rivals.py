"""Other graders beside numgrade, on the same work: python -m benchmarks.rivals [SECTION ...]

Otter, nbgrader and check50 are installed into a scratch environment. Each grades the same four
functions on the same twenty fixed inputs, and must give full marks.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from grader.assignment import Assignment
from grader.locating import BUILT_IN
from tests.support import submission

from .timing import GRADER, ROOT, heading, measure, run_sections, seconds

SOLUTION = """import numpy as np
def sigmoid(z): return 1 / (1 + np.exp(-z))
def l1(z): return np.abs(z).sum()
def l2(z): return z @ z
def shrink(z): return np.sign(z) * np.maximum(np.abs(z) - 0.5, 0)
"""
NAMES = ["sigmoid", "l1", "l2", "shrink"]
INPUTS = np.random.default_rng(0).normal(size=(5, 4)).round(3).tolist()


def assertions(name: str, prefix: str = "") -> list[str]:
    solution: dict = {}
    exec(SOLUTION, solution)
    return [
        f"np.testing.assert_allclose({prefix}{name}(np.array({z})), {solution[name](np.array(z)).tolist()})"
        for z in INPUTS
    ]


def write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def block(header: str, lines: list[str], indent: int = 4) -> str:
    return "\n".join([header, *(" " * indent + line for line in lines), ""])


def require(expected: str, command: list[str | Path], folder: Path) -> None:
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if expected not in run.stdout + run.stderr:
        sys.exit(f"{command} did not give full marks:\n{run.stdout}{run.stderr}")


def numgrade(folder: Path, tools: Path) -> float:
    checks = (
        "import numpy as np\nfrom grader import compare\nfrom reference import small\n"
        f"examples = [{{'z': np.array(z)}} for z in {INPUTS}]\n"
        f"checks = [compare(getattr(small, name), examples=examples) for name in {NAMES}]\n"
    )
    files = {"assignment.toml": 'units = ["small"]', "checks/small.py": checks}
    write(folder, {**files, "reference/small.py": SOLUTION, "submission/small.py": SOLUTION})
    command = [
        *GRADER,
        "grade",
        folder / "submission",
        "--assignment",
        folder,
        "--json",
        folder / "r.json",
    ]
    require("100 / 100", command, ROOT)
    return measure("numgrade (confined)", command)


def gradescope_utils(folder: Path, tools: Path) -> float:
    tests = "".join(
        block(f"    @weight(1)\n    def test_{name}(self):", assertions(name, "small."), 8)
        for name in NAMES
    )
    runner = (
        "import unittest, numpy as np, small\n"
        "from gradescope_utils.autograder_utils.decorators import weight\n"
        "from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner\n"
        f"class Tests(unittest.TestCase):\n{tests}"
        "JSONTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(Tests))\n"
    )
    write(folder, {"small.py": SOLUTION, "run.py": runner})
    require('"score": 4', [sys.executable, "run.py"], folder)
    return measure(
        "plain gradescope-utils (one process, unconfined)", [sys.executable, "run.py"], folder
    )


def check50(folder: Path, tools: Path) -> float:
    checks = "import check50, check50.py, numpy as np\n" + "".join(
        block(
            f"@check50.check()\ndef {name}():",
            [f'"{name}"', 'small = check50.py.import_("small.py")', *assertions(name, "small.")],
        )
        for name in NAMES
    )
    write(
        folder,
        {
            "checks/.cs50.yaml": "check50: true",
            "checks/__init__.py": checks,
            "work/small.py": SOLUTION,
        },
    )
    command = [tools / "check50", "--dev", folder / "checks", "-o", "ansi"]
    require(":) shrink", command, folder / "work")
    return measure("check50", command, folder / "work")


def otter(folder: Path, tools: Path) -> float:
    header = 'from otter.test_files import test_case\nOK_FORMAT = False\nname = "{}"\n'
    tests = {
        f"tests/{name}.py": header.format(name)
        + block(f"@test_case(points=1)\ndef test(np, {name}):", assertions(name))
        for name in NAMES
    }
    write(folder, {**tests, "small.py": SOLUTION})
    seconds([tools / "otter", "generate"], folder)
    command = [tools / "otter", "run", "--no-logo", "-a", "autograder.zip", "small.py"]
    require("4.000 / 4.000", command, folder)
    return measure("Otter", command, folder, runs=3)


def nbgrader(folder: Path, tools: Path) -> float:
    def cell(name: str, source: str, **role: object) -> dict[str, object]:
        marks = {"grade": False, "locked": False, "solution": False, "task": False, **role}
        metadata = {"nbgrader": {"schema_version": 3, "grade_id": name, **marks}}
        return {
            "cell_type": "code",
            "id": name,
            "metadata": metadata,
            "source": source,
            "outputs": [],
            "execution_count": None,
        }

    cells = [cell("answer", SOLUTION, solution=True)]
    cells += [cell(n, "\n".join(assertions(n)), grade=True, locked=True, points=1) for n in NAMES]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = json.dumps({"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 5})
    write(folder, {"source/hw/small.ipynb": notebook, "submitted/a/hw/small.ipynb": notebook})
    program = [tools / "nbgrader"]
    course = "--CourseDirectory.course_id=course"
    seconds([*program, "generate_assignment", "hw", course], folder)
    ratio = measure("nbgrader", [*program, "autograde", "hw", "--force", course], folder, runs=3)
    seconds([*program, "export", course], folder)
    require(",4.0,4.0", ["cat", "grades.csv"], folder)
    return ratio


def live_hypothesis(scratch: Path) -> None:
    cases = sum(check.cases for check in Assignment(BUILT_IN).bank.checks)
    folder = submission(scratch / "correct")
    heading(f"The core homework, {cases:,} cases")
    ours = measure("numgrade", [*GRADER, "grade", folder, "--json", scratch / "r.json"])
    recipe = [sys.executable, "-m", "benchmarks.recipe", folder, str(cases)]
    theirs = measure("gradescope-utils with live Hypothesis", recipe, runs=3)
    print(f"\nThe usual recipe takes {theirs / ours:.1f} times as long.")


def other_graders(scratch: Path) -> None:
    tools = scratch / "tools" / "bin"
    seconds([sys.executable, "-m", "venv", tools.parent])
    packages = ["otter-grader", "nbgrader", "check50", "ipykernel", f"numpy=={np.__version__}"]
    seconds([tools / "pip", "install", *packages])
    os.environ["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"  # nbgrader runs other programs
    heading("Twenty fixed checks")
    graders = (numgrade, gradescope_utils, check50, otter, nbgrader)
    ratios = {grader.__name__: grader(scratch / grader.__name__, tools) for grader in graders}
    print()
    for name, ratio in ratios.items():
        print(f"{name}: {ratio / ratios['numgrade']:.1f} times numgrade's time")


if __name__ == "__main__":
    run_sections(live_hypothesis, other_graders)
