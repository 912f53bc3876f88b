"""The confinement alone, as kernels with older versions of Landlock apply it."""

import subprocess
import sys

import pytest

from tests.support import ROOT

landlock = pytest.importorskip("landlock")

# A right that a ruleset does not name is not checked, just as on a kernel that lacks it.
TRUNCATING = """
import contextlib, os, sys, landlock.plumbing
from grader.sandbox.linux import Confinement
folder, version = sys.argv[1], min(int(sys.argv[2]), landlock.landlock_abi_version())
landlock.plumbing.landlock_abi_version = lambda: version
os.chdir(folder)
confinement = Confinement([])

confinement.enter("scratch", [*confinement.readable(), "readable"])
for name in ("readable", "unreadable"):
    for mode in range(4):
        with contextlib.suppress(PermissionError):
            os.open(name, mode | os.O_TRUNC)
for mode in ("w", "w+", "w", "a"):
    with open("scratch/own", mode) as own:
        own.write(mode)
print(open("readable").read(), open("scratch/own").read())
"""


@pytest.mark.parametrize("version", [1, 2, 3, 5])
def test_a_worker_can_empty_only_its_own_files(tmp_path, version):
    try:
        landlock.landlock_abi_version()
    except landlock.LandlockError:
        pytest.skip("needs Landlock")
    tmp_path.chmod(0o755)
    (tmp_path / "scratch").mkdir()
    files = [tmp_path / "readable", tmp_path / "unreadable"]
    for file in files:
        file.write_text("kept")
        file.chmod(0o666)  # as an ordinary user's worker finds that user's files
    command = [sys.executable, "-c", TRUNCATING, tmp_path, str(version)]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert [file.read_text() for file in files] == ["kept", "kept"]
    assert run.stdout == "kept wa\n", run.stderr
