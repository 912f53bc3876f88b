"""Times `grader batch` on a generated class, against `python -c "import numpy"`.

python benchmarks/cohort.py 500 --verify
"""

from __future__ import annotations

import argparse
import csv
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from grader.assignment import Assignment
from grader.locating import BUILT_IN
from grader.release.subjects import alternatives

HANG = "\ndef {}(*arguments):\n    while True:\n        pass\n"
CRASH = "\ndef {}(*arguments):\n    import ctypes\n    ctypes.string_at(0)\n"
# VmHWM starts afresh at exec; ru_maxrss would inherit this process's peak.
BATCH = """
import re, sys
from grader.__main__ import main
status = main()
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


def submissions(
    assignment: Assignment, count: int, all_correct: bool
) -> Iterator[tuple[bool, dict[str, bytes]]]:
    """Whether each hangs, and its files. One in a hundred hangs, and as many crash."""
    chance, bank = random.Random(0), assignment.bank
    mistakes = [
        subject
        for subject in alternatives(assignment)
        if subject.role == "mistake" and not bank.functions[subject.functions[0]].is_script
    ]
    names = [f"{item.module}.py" for item in bank.wanted()]
    functions = [function for function in bank.functions.values() if function.parameters]
    correct = assignment.reference_files
    for number in range(count):
        files = {name: correct[name] for name in names}
        hangs, crashes = number % 100 == 7, number % 100 == 13
        if all_correct:
            hangs = False
        elif hangs or crashes:
            victim = chance.choice(functions)
            files[f"{victim.module}.py"] += (HANG if hangs else CRASH).format(victim.name).encode()
        elif number % 2:
            for place, bug in enumerate(chance.sample(mistakes, chance.randint(1, 3))):
                file, module = f"{bank.functions[bug.functions[0]].module}.py", f"_bug{place}"
                addition = bug.changes[file].removeprefix(correct[file])
                files[file] += addition.replace(b"_alternative", module.encode())
                files[f"{module}.py"] = _apart(bug.changes["_alternative.py"])
            files |= {f"_right_{name}": _apart(correct[name]) for name in names}
        for name in names:
            files[name] += f"\nAUTHOR = {number}\n".encode()
        yield hangs, files


def _apart(source: bytes) -> bytes:
    """Catalogue entries call the right version of what they replace, which needs its own files."""
    return re.sub(rb"from (?:reference)?\.(?=\w)", b"from _right_", source)


def write_export(folder: Path, cohort: dict[int, dict[str, bytes]], results: str) -> None:
    """Each entry has full results and one more in its history, as after a resubmission."""
    folder.mkdir(exist_ok=True)
    with (folder / "submission_metadata.yml").open("a", encoding="utf-8") as metadata:
        for number, files in cohort.items():
            for name, data in files.items():
                path = folder / f"submission_{number}" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            metadata.write(
                f"submission_{number}:\n  :submitters:\n  - :name: Student {number}\n"
                f"    :sid: '{number:08}'\n    :email: s{number}@example.edu\n"
                f"  :created_at: 2027-02-03 04:05:06.123456000 Z\n  :score: 100.0\n"
                f"  :results:\n{results}  :history:\n  - :results:\n"
                + "".join(f"  {line}" for line in results.splitlines(keepends=True))
            )


def timed(*arguments: object) -> tuple[float, str]:
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.perf_counter() - start, output


def imports() -> list[float]:
    return [timed("-c", "import numpy")[0] for _ in range(50)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=500)
    parser.add_argument("--assignment", type=Path, default=BUILT_IN, metavar="DIR")
    parser.add_argument("--units")
    parser.add_argument("--correct", action="store_true", help="make every submission correct")
    parser.add_argument("--verify", action="store_true", help="also grade each submission alone")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder")
    options = parser.parse_args()
    assignment = Assignment(options.assignment.resolve(), options.units)
    common = ["--assignment", assignment.folder, "--units", ",".join(assignment.units)]

    with tempfile.TemporaryDirectory() as scratch:
        work = options.keep or Path(scratch)
        work.mkdir(exist_ok=not options.keep)
        export, out, single = work / "export", work / "out", work / "results.json"

        def alone(path: Path) -> dict[str, object]:
            timed("-m", "grader", "grade", path, "--json", single, *common)
            return json.loads(single.read_bytes())

        def batch() -> tuple[float, float]:
            seconds, output = timed("-c", BATCH, "batch", export, "--out", out, *common)
            return seconds, int(output.split()[-1]) / 1024

        full = yaml.safe_dump(json.loads(json.dumps(alone(assignment.reference))))
        results = "".join(f"    {line}" for line in full.splitlines(keepends=True))
        hanging = {}
        for number, (hangs, files) in enumerate(
            submissions(assignment, options.count, options.correct)
        ):
            if hangs:
                hanging[number] = files
            else:
                write_export(export, {number: files}, results)

        before = imports()
        first, first_peak = batch()
        unit = statistics.median(before + imports())
        rerun, _ = batch()
        write_export(export, hanging, results)
        rest, peak = batch()
        steady = options.count - len(hanging)
        print(f"import numpy           {unit:8.3f} s")
        print(f"first run of {steady:<9} {first:8.3f} s  {first / steady / unit:.2f} imports each")
        print(f"unchanged rerun        {rerun:8.3f} s  1/{first / rerun:.1f} of the first")
        print(f"adding {len(hanging):<3} that hang   {rest:8.3f} s")
        print(f"coordinator's peak     {max(first_peak, peak):8.0f} MB")
        if not options.verify:
            return 0
        with (out / "grades.csv").open(encoding="utf-8") as file:
            scores = {
                row["submission"]: float(row["score"] or "nan") for row in csv.DictReader(file)
            }
        wrong = [name for name, score in scores.items() if alone(export / name)["score"] != score]
        print(f"equal to grading alone {len(scores) - len(wrong)} of {len(scores)}", *wrong)
        return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
