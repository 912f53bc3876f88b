"""A colleague's copy never draws other hidden cases without saying so."""

import shutil
import subprocess

import pytest

from grader.assignment import Assignment
from grader.errors import AuthorError
from grader.locating import BUILT_IN
from grader.release.start import start
from grader.seeds import FINGERPRINT_FILE, secret_seed
from tests.support import ROOT, cli


def git(folder, *arguments):
    command = ["git", "-c", "user.name=TA", "-c", "user.email=ta@example.edu", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def course(tmp_path):
    start(tmp_path / "course", from_built_in=False)
    return tmp_path / "course"


def test_a_clone_is_refused_until_it_has_the_same_seed(course, tmp_path):
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"], ["clone", ".", "../clone"]):
        git(course, *command)
    clone, seed = tmp_path / "clone", Assignment(course).secret_seed
    assert seed not in (clone / FINGERPRINT_FILE).read_text()

    run = cli("grade", "reference", cwd=clone)
    assert (run.returncode, (clone / ".secret-seed").exists()) == (2, False)
    assert "is missing; git does not carry it. Copy the seed there" in run.stderr

    (clone / ".secret-seed").write_text("another")
    with pytest.raises(AuthorError, match="would draw other hidden cases"):
        Assignment(clone).bank  # noqa: B018

    (clone / ".secret-seed").write_text(seed + "\r\n", encoding="utf-8-sig")
    assert Assignment(clone).secret_seed == seed


def test_an_assignment_without_a_fingerprint_keeps_its_seed_and_gets_one(course):
    recorded, seed = (course / FINGERPRINT_FILE).read_text(), Assignment(course).secret_seed
    (course / FINGERPRINT_FILE).unlink()
    assert Assignment(course).secret_seed == seed
    assert (course / FINGERPRINT_FILE).read_text() == recorded


def test_trying_the_built_in_homework_records_nothing(tmp_path):
    if (BUILT_IN / FINGERPRINT_FILE).exists():
        pytest.skip("this checkout has built a zip")
    assert secret_seed(BUILT_IN, tmp_path / "seed")
    assert not (BUILT_IN / FINGERPRINT_FILE).exists()


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="needs a clone")
def test_a_fresh_clone_of_this_repository_needs_no_seed():
    assert FINGERPRINT_FILE not in git(ROOT, "ls-files")
