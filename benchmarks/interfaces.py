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

from grader.course.assignment import Assignment
from grader.course.locating import BUILT_IN
from grader.course.subjects import alternatives
from tests.support import copy_of_homework, submission

from .timing import BASELINE, GRADER, ROOT, Command, heading, measure, run_sections, seconds

SUMMED = "def nll_gradient(theta, X, y): return X.T @ (sigmoid(X @ theta) - y)"


def submissions(scratch: Path) -> dict[str, Path]:
    return {
        "correct": submission(scratch / "correct"),
        "correct, in Python loops": ROOT / "examples" / "submissions" / "in_loops",
        "a bug that six functions inherit": submission(scratch / "buggy", logistic=SUMMED),
        "empty template": ROOT / "student_template",
    }


def grade(scratch: Path) -> None:
    heading("`grader grade`")
    larger = copy_of_homework(scratch / "larger", public_seed="0\nscale = 10")
    for size, assignment in [("", ROOT), (", ten times the cases", larger)]:
        for name, path in submissions(scratch).items():
            command = [*GRADER, "grade", path, "--assignment", assignment]
            measure(name + size, command, runs=5 if size else 21)
    correct = [*GRADER, "grade", scratch / "correct"]
    measure("correct, pinned to one core", correct, prefix=["taskset", "-c", "0"], runs=21)
    measure("correct, all units", [*GRADER, "grade", "reference", "--units", "all"])
    migrated = ROOT / "examples" / "migrated"
    measure("a migrated suite", [*GRADER, "grade", "reference"], migrated)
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
    seconds([*GRADER, "build", "--out", scratch])
    root, handout = scratch / "autograder", scratch / "handout"
    shutil.unpack_archive(scratch / "autograder.zip", root / "source")
    shutil.unpack_archive(scratch / "handout.zip", handout)
    os.environ["AUTOGRADER_DIR"] = str(root)
    seconds(["bash", root / "source" / "setup.sh"])
    heading("`run_autograder`")
    for name, path in submissions(scratch).items():
        shutil.rmtree(root / "submission", ignore_errors=True)
        shutil.copytree(path, root / "submission")
        measure(name, ["bash", root / "source" / "run_autograder"], runs=21)
    heading("In the handout")
    seconds([sys.executable, "-m", "venv", scratch / "venv"])
    python = scratch / "venv" / "bin" / "python"
    seconds([python, "-m", "pip", "install", "-r", "requirements.txt"], handout)
    for name, path in submissions(scratch).items():
        folder = shutil.copytree(handout, scratch / f"handout {name}")
        shutil.copytree(path, folder, dirs_exist_ok=True)
        measure(f"`check`, {name}", [python, "-m", "grader", "check"], folder, exits=(0, 1))
        if name == "correct":
            measure("`check nll`", [python, "-m", "grader", "check", "nll"], folder)
            measure("`pytest`", [python, "-m", "pytest"], folder)


def staff(scratch: Path) -> None:
    heading("Staff commands")
    build = [*GRADER, "build", "--out", scratch / "out"]
    cold = ["env", f"XDG_CACHE_HOME={scratch / 'cache'}", *build]
    measure("`build`, cold", cold, runs=3, before=lambda: shutil.rmtree(scratch / "cache", True))
    measure("`build`, warm", build, runs=3)
    measure("`validate`", [*GRADER, "validate"], runs=1)


def catalogue(scratch: Path) -> None:
    assignment, ratios = Assignment(BUILT_IN), {}
    for subject in alternatives(assignment):
        if subject.role == "mistake":
            folder = scratch / subject.label
            for name, data in {**assignment.reference_files, **subject.changes}.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
            ratios[subject.label] = seconds([*GRADER, "grade", folder]), seconds(BASELINE)
    baseline = statistics.median(pair[1] for pair in ratios.values())
    worst = max(ratios, key=lambda label: ratios[label])
    median = statistics.median(pair[0] for pair in ratios.values())
    print(
        f"\nOne bug, over {len(ratios)} mistakes: median ratio {median / baseline:.1f}, worst {ratios[worst][0] / baseline:.1f} ({worst})"
    )


if __name__ == "__main__":
    run_sections(grade, zips, staff, catalogue)
