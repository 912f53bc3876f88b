"""Writing small Gradescope exports, and reading what a batch made of them."""

import csv
import json
import shutil
from pathlib import Path

import yaml

from tests.support import write_files

MARKUP = '<img src=x onerror="document.title=1"></template><script>document.title=2</script>'


def person(name, sid=None):
    return {":name": name, ":sid": sid, ":email": f"{name.lower()[:12]}@example.edu"}


def listing(*people, created="2027-02-03 04:05:06.123456000 Z", results=None, score=None):
    return {
        ":submitters": list(people),
        ":created_at": created,
        ":score": results["score"] if results else score,
        ":results": results,
    }


def write_class(folder, submissions):
    folder.mkdir(parents=True, exist_ok=True)
    for name, files in submissions.items():
        write_files(folder / name, files)
    return folder


def write_export(folder, submissions, listings):
    root = write_class(folder / "assignment_1_export", submissions)
    (root / "submission_metadata.yml").write_text(yaml.safe_dump(listings, sort_keys=False))
    return root


def zip_of(folder):
    return Path(shutil.make_archive(str(folder), "zip", folder.parent, folder.name))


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
    """All files but the private ones."""
    files = [path for path in out.rglob("[!.]*") if path.is_file()]
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in files}
