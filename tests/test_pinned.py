"""One zip, one grade; and what the first release made still opens."""

import io
import json
import shutil
import subprocess
import sys
import tarfile

import pytest

from grader.files import zipped
from tests.support import ROOT, cli, write_files

RELEASE = "8dfc7c2"
RUNNING = "{}.{}".format(*sys.version_info)
ENGINE = b"""
def main():
    import sys, beacon
    print(beacon.VERSION, sys.prefix, sys.argv[1:3])
"""


def beacon_wheel(folder, version):
    """A package that only says which version it is."""
    info = f"beacon-{version}.dist-info"
    files = {
        "beacon.py": f"VERSION = {version}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: beacon\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    wheel = folder / f"beacon-{version}-py3-none-any.whl"
    wheel.write_bytes(zipped({name: text.encode() for name, text in files.items()}))
    return wheel


def zip_that_pins(folder, pin):
    files = {
        "assignment.toml": b"",
        "frozen/unit.bank": b"",
        "grader/__init__.py": b"",
        "grader/__main__.py": ENGINE,
        "python_version": RUNNING.encode(),
        "requirements.txt": f'--no-index\n--find-links "{folder}"\n{pin}  # why\n'.encode(),
    }
    (folder / "autograder.zip").write_bytes(zipped(files))
    return folder / "autograder.zip"


def test_a_zip_runs_its_own_engine_on_its_own_pins(tmp_path):
    shutil.unpack_archive(beacon_wheel(tmp_path, 1), tmp_path / "site", "zip")
    newer = beacon_wheel(tmp_path, 2)
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": f"{ROOT}:{tmp_path / 'site'}"}

    def run(pin, *command):
        return cli(*command, "--assignment", zip_that_pins(tmp_path, pin), cwd=tmp_path, env=env)

    assert run("beacon==1", "grade", "site").stdout == f"1 {sys.prefix} ['grade', 'site']\n"
    first = run("beacon==2", "grade", "site")
    assert first.stdout.startswith(f"2 {tmp_path / 'cache'}")
    assert "Installing the zip's packages" in first.stderr
    newer.unlink()
    again = run("beacon==2", "batch", "site", "--out", "out")
    assert (again.stdout, again.stderr) == (first.stdout.replace("'grade'", "'batch'"), "")


def test_a_handout_is_not_taken_for_an_autograder(tmp_path):
    (tmp_path / "handout.zip").write_bytes(zipped({"grader/__main__.py": ENGINE}))
    run = cli("grade", tmp_path, "--assignment", tmp_path / "handout.zip")
    assert (run.returncode, "is not an autograder.zip" in run.stderr) == (2, True)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The source of the first release."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        contents = {item.name: files.extractfile(item).read() for item in files if item.isfile()}
    return write_files(tmp_path_factory.mktemp("release"), contents)


def rows(path):
    return json.loads(path.read_text())["tests"]


def test_a_zip_of_the_release_gives_identical_rows(release, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))  # it would clear out ours
    course, work, archive = tmp_path / "course", tmp_path / "class/ada", tmp_path / "autograder.zip"
    cli("new", course, cwd=release)
    source = (course / "reference" / "regression.py").read_text()
    write_files(work, {"regression.py": f"{source}\ndef loss_gradient(w, X, y): return w"})
    built = cli("build", "--assignment", course, "--out", tmp_path, cwd=release)
    assert built.returncode == 0, built.stdout + built.stderr
    cli("grade", work, "--assignment", archive, "--json", tmp_path / "then.json", cwd=release)

    here = {"cwd": tmp_path, "env": {"PATH": ""}}  # so that no other Python is set up
    cli("grade", "class/ada", "--assignment", archive.name, "--json", "now.json", **here)
    assert rows(tmp_path / "now.json") == rows(tmp_path / "then.json")
    assert {row["status"] for row in rows(tmp_path / "now.json")} == {"passed", "failed"}
    batch = cli("batch", "class", "--assignment", archive.name, "--out", "out", **here)
    assert batch.returncode == 0, batch.stderr
    (results,) = (tmp_path / "out").rglob("results.json")
    scores = [[row["score"] for row in rows(path)] for path in (results, tmp_path / "then.json")]
    assert scores[0] == scores[1]


@pytest.mark.parametrize("example", ["implementations", "migrated", "network"])
def test_the_releases_example_assignments_keep_their_rows(release, example, tmp_path):
    course = release / "examples" / example
    with (course / "assignment.toml").open("a") as settings:
        settings.write("\n[cases]\nscale = 0.25\n")
    (course / ".secret-seed").write_text("not secret")
    run = cli("grade", course / "reference", "--json", tmp_path / "r.json", cwd=course)
    assert run.returncode == 0, run.stderr
    recorded = json.loads((ROOT / "tests" / "released_rows.json").read_text())
    assert {row["name"]: row["score"] for row in rows(tmp_path / "r.json")} == recorded[example]
