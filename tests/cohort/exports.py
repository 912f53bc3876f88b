"""Writing small Gradescope exports, and reading what a batch made of them."""

import csv
import json
import shutil
from pathlib import Path

import yaml

from tests.support import HOMEWORK, solution

RIGHT = solution("bayes")
NAMED = f"""{RIGHT}
_right = reducible_error
def reducible_error(y_hat, p, loss):
    return -_right(y_hat, p, loss)
"""
UNNAMED = RIGHT + "\ndef reducible_error(y_hat, p, loss):\n    return float({})\n"
MARKUP = '<img src=x onerror="document.title=1"></template><script>document.title=2</script>'
NOISY = f"{RIGHT}\ndef reducible_error(y_hat, p, loss):\n    raise ValueError({MARKUP!r})\n"


def person(name, sid=None):
    return {":name": name, ":sid": sid, ":email": f"{name.lower()[:12]}@example.edu"}


def listing(*people, created="2027-02-03 04:05:06.123456000 Z", results=None):
    score = results["score"] if results else None
    return {
        ":submitters": list(people),
        ":created_at": created,
        ":score": score,
        ":results": results,
    }


def write_class(folder, sources):
    for name, source in sources.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "bayes.py").write_text(source)
    return folder


def write_export(folder, sources, listings):
    root = write_class(folder / "assignment_1_export", sources)
    (root / "submission_metadata.yml").write_text(yaml.safe_dump(listings, sort_keys=False))
    return root


def zip_of(folder):
    return Path(shutil.make_archive(str(folder), "zip", folder.parent, folder.name))


def course(folder, assignment, extra=""):
    """A frozen copy of the assignment, with more settings."""
    for name, data in assignment.frozen_files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    (folder / "assignment.toml").write_text((HOMEWORK / "assignment.toml").read_text() + extra)
    return folder


def table(out, name="grades.csv"):
    with (out / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def scores(out):
    return {row["submission"]: float(row["score"]) if row["score"] else None for row in table(out)}


def manifest(out):
    return json.loads((out / "batch.json").read_text())


def results(out, name):
    return json.loads((out / "submissions" / name / "results.json").read_text())


def everything(out):
    return {
        path.relative_to(out).as_posix(): path.is_file() and path.read_bytes()
        for path in out.rglob("*")
    }
