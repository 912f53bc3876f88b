"""Every interface that users call: python -m benchmarks.interfaces [SECTION ...]"""

from __future__ import annotations

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from grader.assignment import Assignment
from grader.locating import BUILT_IN
from grader.release.subjects import alternatives
from tests.support import copy_of_homework, submission, write_files

from .timing import BASELINE, GRADER, ROOT, Command, heading, measure, run_sections, seconds

SUMMED = "def nll_gradient(theta, X, y): return X.T @ (sigmoid(X @ theta) - y)"


def submissions(scratch: Path) -> dict[str, Path]:
    return {
        "correct": submission(scratch / "correct"),
        "correct, in Python loops": ROOT / "examples" / "submissions" / "in_loops",
        "a bug that six functions inherit": submission(scratch / "buggy", logistic=SUMMED),
        "empty template": ROOT / "student_template",
    }


def sizes(scratch: Path) -> list[tuple[str, Path]]:
    larger = copy_of_homework(scratch / "larger", public_seed="0\nscale = 10")
    (larger / ".secret-seed").write_text("not secret")  # so that every section finds its bank
    return [("", ROOT), (", ten times the cases", larger)]


def grade(scratch: Path) -> None:
    heading("`grader grade`")
    for size, assignment in sizes(scratch):
        for name, path in submissions(scratch).items():
            command = [*GRADER, "grade", path, "--assignment", assignment]
            measure(name + size, command, runs=3 if size else 11)
    correct = [*GRADER, "grade", scratch / "correct"]
    measure("correct, pinned to one core", correct, prefix=["taskset", "-c", "0"], runs=11)
    measure("correct, all units", [*GRADER, "grade", "reference", "--units", "all"])
    migrated = ROOT / "examples" / "migrated"
    measure("a migrated suite", [*GRADER, "grade", "reference"], migrated)
    (scratch / "knn.py").touch()
    measure("a migrated suite, empty", [*GRADER, "grade", scratch / "knn.py"], migrated)
    measure("`--help`", [*GRADER, "--help"])
    for name, command in [
        ("core", correct),
        ("all units", [*GRADER, "grade", "reference", "--units", "all"]),
    ]:
        proportional, resident = peak_megabytes(command)
        print(
            f"\nPeak over all processes, {name}: {proportional:.0f} MB PSS, {resident:.0f} MB summed RSS"
        )


def peak_megabytes(command: Command) -> tuple[float, float]:
    peaks = [(0, 0)]
    for _ in range(5):
        with psutil.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    sizes = [p.memory_full_info() for p in [process, *process.children(True)]]
                    peaks.append((sum(s.pss for s in sizes), sum(s.rss for s in sizes)))
                time.sleep(0.002)
    return max(p for p, _ in peaks) / 2**20, max(r for _, r in peaks) / 2**20


def zips(scratch: Path) -> None:
    root, python = scratch / "autograder", scratch / "venv" / "bin" / "python"
    os.environ["AUTOGRADER_DIR"] = str(root)
    seconds([sys.executable, "-m", "venv", scratch / "venv"])
    for size, assignment in sizes(scratch):
        seconds([*GRADER, "build", "--assignment", assignment, "--out", scratch])
        shutil.unpack_archive(scratch / "autograder.zip", root / "source")
        seconds(["bash", root / "source" / "setup.sh"])
        heading(f"The zips{size}")
        for name, path in submissions(scratch).items():
            shutil.rmtree(root / "submission", ignore_errors=True)
            shutil.copytree(path, root / "submission")
            launch = ["bash", root / "source" / "run_autograder"]
            measure(f"`run_autograder`, {name}", launch, runs=3 if size else 11)

            handout = scratch / f"handout {name}{size}"
            shutil.unpack_archive(scratch / "handout.zip", handout)
            shutil.copytree(path, handout, dirs_exist_ok=True)
            seconds([python, "-m", "pip", "install", "-r", "requirements.txt"], handout)
            for label in ("grader check", "pytest", *["grader check nll"] * (name == "correct")):
                command = [python, "-m", *label.split()]
                measure(f"`{label}`, {name}", command, handout, exits=(0, 1), runs=3 if size else 7)


def examples(scratch: Path) -> None:
    heading("The examples, correct")
    for name in ("implementations", "layers", "clustering", "attention"):
        folder = shutil.copytree(ROOT / "examples" / name, scratch / name)
        command = [*GRADER, "grade", "reference"]
        if name == "attention":
            torch = [sys.executable, "-c", "import torch"]
            measure(f"{name}, against `import torch`", command, folder, against=torch)
        else:
            measure(name, command, folder)
    measure(
        "`validate`, implementations", [*GRADER, "validate"], scratch / "implementations", runs=1
    )


def staff(scratch: Path) -> None:
    cache = scratch / "cache"
    os.environ["XDG_CACHE_HOME"] = str(cache)
    heading("Staff commands")
    build = [*GRADER, "build", "--out", scratch / "out"]
    measure("`build`, cold", build, runs=1)
    measure("`build`, warm", build, runs=3)
    measure("`validate`", [*GRADER, "validate"], runs=1)
    del os.environ["XDG_CACHE_HOME"]


def catalogue(scratch: Path) -> None:
    assignment, ratios = Assignment(BUILT_IN), {}
    mistakes = [subject for subject in alternatives(assignment) if subject.role == "mistake"]
    for subject in mistakes[::4]:
        folder = write_files(scratch / subject.label, assignment.reference_files | subject.changes)
        ratios[subject.label] = (
            seconds([*GRADER, "grade", folder, "--json", scratch / "r.json"]),
            seconds(BASELINE),
        )
    baseline = statistics.median(pair[1] for pair in ratios.values())
    worst = max(ratios, key=lambda label: ratios[label])
    median = statistics.median(pair[0] for pair in ratios.values())
    print(
        f"\nOne bug, over {len(ratios)} mistakes: median ratio {median / baseline:.1f}, worst {ratios[worst][0] / baseline:.1f} ({worst})"
    )


if __name__ == "__main__":
    run_sections(grade, zips, examples, staff, catalogue)
