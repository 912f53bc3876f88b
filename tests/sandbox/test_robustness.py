"""Trouble on the grader's own side: its cache, its disk, and being killed."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.support import ROOT, cli


@pytest.fixture
def course(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert cli("new", tmp_path / "course").returncode == 0
    with (tmp_path / "course" / "assignment.toml").open("a") as settings:
        settings.write("\n[cases]\nscale = 0.1\n")  # each test draws the bank anew
    return tmp_path / "course"


def score(course, path="reference"):
    run = cli("grade", path, cwd=course)
    assert run.returncode == 0, run.stderr
    return run.stdout.splitlines()[-1]


def banks(course):
    return list((course.parent / "cache").rglob("*.bank"))


def test_two_graders_share_a_cold_cache(course):
    (course / ".secret-seed").unlink()
    (course / "seed.fingerprint").unlink()
    with ThreadPoolExecutor() as threads:
        assert set(threads.map(score, [course] * 2)) == {"Score: 100 / 100"}
    assert len(banks(course)) == 1


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:-9] + bytes(9)])
def test_a_damaged_bank_is_drawn_again_the_same(course, damage):
    score(course)
    (bank,) = banks(course)
    whole = bank.read_bytes()
    bank.write_bytes(damage(whole))
    assert score(course) == "Score: 100 / 100"
    assert bank.read_bytes() == whole


def test_an_edit_to_the_reference_is_never_graded_with_the_old_bank(course):
    path, old = course / "reference" / "regression.py", course / "old" / "regression.py"
    old.parent.mkdir()
    old.write_text(path.read_text())
    assert score(course, old.parent) == "Score: 100 / 100"
    path.write_text(
        old.read_text().replace("** 2))", "** 2) * 2)").replace("return 2 *", "return 4 *")
    )
    assert score(course, old.parent) == "Score: 0 / 100"


def on_a_full_disk(course, mounted, variable, *arguments):
    mounted.mkdir()
    fill = f"mount -t tmpfs -o size=8k none {mounted} && head -c 8k /dev/zero > {mounted}/filler"
    script = (
        f'{fill} || exit 77; "$@"; status=$?; ls -A {mounted} | grep -v numgrade$; exit $status'
    )
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    command += [
        "unshare",
        "--user",
        "--map-user=1000",
        sys.executable,
        "-m",
        "grader",
        "grade",
        "reference",
    ]
    environment = {**os.environ, variable: str(mounted)}
    run = subprocess.run(
        [*command, *arguments], cwd=course, env=environment, capture_output=True, text=True
    )
    if run.returncode == 77 or "unshare:" in run.stderr:
        pytest.skip("needs user namespaces")
    return run


def test_a_full_cache_disk_does_not_stop_grading(course, tmp_path):
    assert "Score: 100 / 100" in on_a_full_disk(course, tmp_path / "full", "XDG_CACHE_HOME").stdout


def test_a_full_results_disk_is_reported_and_leaves_no_half_file(course, tmp_path):
    run = on_a_full_disk(
        course, tmp_path / "full", "UNUSED", "--json", tmp_path / "full" / "r.json"
    )
    assert (run.returncode, run.stdout) == (2, "filler\n")
    assert "No space left" in run.stderr


@pytest.fixture
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def test_a_pool_whose_processes_die_fails_and_does_not_hang():
    code = (
        "import os, functools; from grader.parallel import mapped;"
        "list(mapped(len, [bytes(1 << 20)] * 20, '', functools.partial(os._exit, 1)))"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, timeout=60)
    assert b"BrokenProcessPool" in run.stderr


def test_a_checkout_is_not_mixed_with_an_installed_copy(course, tmp_path):
    (tmp_path / "installed" / "grader").mkdir(parents=True)
    (tmp_path / "installed" / "grader" / "__init__.py").write_text("raise SystemExit('other copy')")
    other = {"PYTHONPATH": str(tmp_path / "installed")}
    run = cli("grade", course / "reference", "--assignment", course, env=other, cwd=ROOT)
    assert "Score: 100 / 100" in run.stdout, run.stderr


def test_a_private_tmpdir_does_not_stop_grading(tmp_path):
    run = cli("grade", "reference", "--units", "bayes", env={"TMPDIR": str(tmp_path)})
    assert "Score: 100 / 100" in run.stdout


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_grader_leaves_no_process_or_scratch_folder(starter, tmp_path, scratch, number):
    (tmp_path / "regression.py").write_text("def loss(w, X, y):\n    while True: pass")
    command = [sys.executable, "-m", "grader", "grade", tmp_path, "--assignment", starter]
    environment = {**os.environ, "TMPDIR": str(scratch)}
    with psutil.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, start_new_session=True
    ) as grader:
        family = []  # the fork server, a host and a worker
        while len(family) < 3 and grader.poll() is None:
            time.sleep(0.05)
            family = grader.children(recursive=True)
        folders = list(scratch.iterdir())
        os.killpg(grader.pid, number)
    _, alive = psutil.wait_procs(family, timeout=20)
    assert folders
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert list(scratch.iterdir()) == []
