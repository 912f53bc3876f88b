"""Timing whole commands as ratios to `python -c "import numpy"`, taken turn and turn about."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GRADER = [sys.executable, "-m", "grader"]
BASELINE = [sys.executable, "-c", "import numpy"]
Command = Sequence[str | Path]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an install has its bytecode


def seconds(command: Command, cwd: Path = ROOT, exits: Sequence[int] = (0,)) -> float:
    started = time.perf_counter()
    run = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    elapsed = time.perf_counter() - started
    if run.returncode not in exits:
        sys.exit(f"{command} failed:\n{run.stdout}{run.stderr}")
    return elapsed


def measure(
    label: str,
    command: Command,
    cwd: Path = ROOT,
    *,
    runs: int = 9,
    exits: Sequence[int] = (0,),
    prefix: Command = (),
    against: Command = BASELINE,
) -> float:
    """Prints and returns the ratio of medians. `prefix` applies to the baseline too."""
    if runs > 1:
        seconds(command, cwd, exits)
    ours, baseline = [], []
    for _ in range(runs):
        baseline += [seconds([*prefix, *against]) for _ in range(max(1, 9 // runs))]
        ours.append(seconds([*prefix, *command], cwd, exits))
    elapsed = statistics.median(ours)
    ratio = elapsed / statistics.median(baseline)
    print(f"| {label} | {elapsed:.2f} s | {ratio:.1f} |", flush=True)
    return ratio


def heading(title: str) -> None:
    print(f"\n| {title} | Time | Ratio |\n|---|---|---|", flush=True)


def run_sections(*sections: Callable[[Path], None]) -> None:
    """Runs those named on the command line, or all, each in a scratch folder."""
    by_name = {section.__name__: section for section in sections}
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as folder:
            by_name[name](Path(folder))
