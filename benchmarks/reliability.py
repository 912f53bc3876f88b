"""Slow trials of reliability: python -m benchmarks.reliability [SECTION ...]

`throttled` needs root and version 1 control groups.
"""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from grader.assignment import Assignment
from grader.authoring.build import try_locally
from grader.judge.grade import Job, deadline, grade, load_order
from grader.locating import BUILT_IN
from grader.release.subjects import alternatives, templates
from grader.sandbox.plain import PlainHost
from grader.upload.matching import Upload
from tests.support import copy_of_homework, submission

from .timing import GRADER, ROOT, run_sections, seconds

SEEDS = 10
IN_LOOPS = ROOT / "examples" / "submissions" / "in_loops"


@contextlib.contextmanager
def busy() -> Iterator[None]:
    spin = [sys.executable, "-c", "import time\nwhile time.process_time() < 1800: pass"]
    spinners = [subprocess.Popen(spin) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


@contextlib.contextmanager
def gradescope_defaults() -> Iterator[list[str]]:
    """A command prefix that allows half a CPU and 768 MB."""
    entries = (line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines())
    current = {name: path for _, names, path in entries for name in names.split(",")}
    limits = {"cpu": ("cpu.cfs_quota_us", 50_000), "memory": ("memory.limit_in_bytes", 768 << 20)}
    with contextlib.ExitStack() as stack:
        joins = []
        for name, (file, value) in limits.items():
            group = Path(f"/sys/fs/cgroup/{name}{current[name]}", f"numgrade-{os.getpid()}")
            group.mkdir()
            stack.callback(group.rmdir)
            (group / file).write_text(str(value))
            joins.append(f"echo $$ > {group}/cgroup.procs")
        yield ["sh", "-c", " && ".join([*joins, 'exec "$@"']), "sh"]


def graded(path: Path, results: Path, prefix: list[str]) -> tuple[dict, float]:
    elapsed = seconds([*prefix, *GRADER, "grade", path, "--json", results])
    return json.loads(results.read_text()), elapsed


def throttled(scratch: Path) -> None:
    assignment = Assignment(BUILT_IN)
    hanging = scratch / "hanging"
    hanging.mkdir()
    for name, source in templates(assignment).items():
        (hanging / name).write_bytes(
            source.replace(b"raise NotImplementedError", b"while True: pass")
        )
    trials = {
        "in loops": IN_LOOPS,
        "sigmoid hangs": submission(scratch / "one", logistic="def sigmoid(z):\n while True: pass"),
        "every function hangs": hanging,
    }
    print(f"Bank {assignment.bank.digest}")
    with busy(), gradescope_defaults() as prefix:
        for name, path in trials.items():
            results, elapsed = graded(path, scratch / "r.json", prefix)
            print(
                f"Half a CPU, 768 MB, busy machine, {name}: {results['score']} in {elapsed:.0f} s"
            )


def repeated(scratch: Path) -> None:
    buggy = submission(scratch / "buggy", regularizers="def l2_gradient(w): return w")
    seen = Counter[tuple[str, float, int]]()
    with busy():
        for path in [IN_LOOPS, buggy] * 20:
            results, _ = graded(path, scratch / "r.json", [])
            seen[path.name, results["score"], hash(json.dumps(results))] += 1
    for (name, score, _), count in seen.items():
        print(f"Under load, {name}: the same results.json, scoring {score}, {count} times")


def seeds(scratch: Path) -> None:
    """Each variant and mistake meets its own function's checks, in this process for speed."""
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    problems, tried = [], Counter[bool]()
    for seed in range(1, SEEDS + 1):
        assignment = Assignment(copy_of_homework(scratch / str(seed), public_seed=seed))
        trials = [(check, check.trial) for check in assignment.bank.checks]
        for unit in assignment.unit_sources():
            for item in unit.variants + unit.mistakes:
                own = [
                    trial
                    for check, trial in trials
                    if check.function == unit.owner(item).name
                    and not (item.approximate and check.kind == "stability")
                    and not (item.is_mistake and check.hidden)
                ]
                with unit.reference.using(item):
                    failed = any(try_locally(trial, unit.reference).wrong for trial in own)
                tried[item.is_mistake] += 1
                if failed != item.is_mistake:
                    problems.append(f"seed {seed}: {item.id} {'failed' if failed else 'escaped'}")
                    print(problems[-1], flush=True)
    print(
        f"{SEEDS} banks, {tried[False]} variants and {tried[True]} mistakes: {len(problems)} misjudged"
    )


def agreement(scratch: Path) -> None:
    assignment = Assignment(BUILT_IN)
    public, settings = assignment.bank.public(), assignment.settings
    modules = {item.module: f"{item.module}.py" for item in public.wanted()}
    agreed = Counter[bool]()
    for subject in alternatives(assignment):
        if subject.role == "mistake":
            upload = Upload({**assignment.reference_files, **subject.changes}, modules)
            host = PlainHost(
                load_order(upload, public, settings), settings.limits, deadline(settings)
            )
            rows = grade(Job(upload, public, settings, finds_repairs=False), host).rows
            blamed = {(row.function, row.mistake) for row in rows if row.leading}
            agreed[blamed == {(subject.functions[0], subject.label)}] += 1
    print(f"The self-check blames and names as validation does: {agreed[True]} of {agreed.total()}")


if __name__ == "__main__":
    run_sections(throttled, repeated, agreement, seeds)
