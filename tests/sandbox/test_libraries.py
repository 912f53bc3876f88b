"""Getting round the import hook earns nothing, and allowed libraries go on working."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

from grader.sandbox.libraries import evasion_notes
from tests.sandbox.conftest import outcome
from tests.support import ROOT, write_files

UNHOOKED = """
import importlib, importlib.util, os, runpy, sys, scipy
folder = os.path.join(scipy.__path__[0], "optimize")
sys.meta_path[:] = [finder for finder in sys.meta_path if type(finder).__name__ != "Loader"]
sys.modules.pop("scipy.optimize", None)
def f(): return bool({})
"""


@pytest.mark.parametrize(
    "attempt",
    [
        "importlib.import_module('scipy.optimize').minimize",
        "runpy.run_path(os.path.join(folder, '..', 'optimize', '_nnls.py'))",
        "os.symlink(folder, 'alias') or open('alias/_nnls.py').read()",
    ],
)
def test_a_forbidden_package_stays_closed_without_the_import_hook(any_host, attempt):
    fault = outcome(any_host(UNHOOKED.format(attempt), forbidden=["scipy.optimize"]), "f")
    assert fault.kind == "policy"
    assert "scipy.optimize" in fault.message


@pytest.mark.parametrize(("forbidden", "opens"), [([], True), (["scipy.optimize"], False)])
def test_the_kernel_refuses_a_forbidden_packages_files(confined, forbidden, opens):
    pytest.importorskip("landlock").landlock_abi_version()
    attempt = (
        "importlib.import_module('ctypes').CDLL(None).open(f'{folder}/_nnls.py'.encode(), 0) > 0"
    )
    assert outcome(confined(UNHOOKED.format(attempt), forbidden=forbidden), "f") is opens


@pytest.mark.parametrize(
    "use",
    [
        "solve = np.linalg.solve",
        "from numpy.linalg import solve",
        "from numpy import linalg; solve = linalg.solve",
        "import numpy.linalg as la; solve = la.solve",
    ],
)
def test_a_part_of_a_loaded_library_is_forbidden_to_the_submission_only(confined, use):
    source = (
        f"{use}\ndef f(): return solve([[2]], [2])\ndef g(): return np.polyfit([0, 1], [0, 2], 1)"
    )
    host = confined(source, "f g", forbidden=["numpy.linalg"])
    assert outcome(host, "f").kind == "policy"
    np.testing.assert_allclose(outcome(host, "g"), [2, 0], atol=1e-9)


def test_staff_are_told_of_code_that_handles_the_import_machinery():
    files = {
        "cheat.py": b"optim = sys.modules['torch.' + 'optim']",
        "honest.py": b"import importlib; importlib.reload(optimizers)  # no optim here",
        "notes.md": b"sys.modules optim",
    }
    [note] = evasion_notes(files, ["torch.optim", "jax"])
    assert note.startswith("cheat.py uses sys.modules and mentions torch.optim")


def test_libraries_behind_a_pth_file_work_and_the_rest_of_a_checkout_stays_closed(
    tmp_path, starter
):
    environment, checkout = tmp_path / "environment", tmp_path / "checkout"
    venv.create(environment, symlinks=True)
    write_files(checkout, {"toolbox/__init__.py": "ONE = 1", "answers.py": "SECRET = 1"})
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "others.pth").write_text(f"{Path(np.__file__).parents[1]}\n{ROOT}\n{checkout}\n")
    solution = (starter / "reference" / "regression.py").read_text()
    probe = f"""
import scipy.special, toolbox, numpy.polynomial
def loss(w, X, y):
    read = []
    for path in [{str(checkout / "answers.py")!r}, {str(ROOT / "reference" / "bayes.py")!r}]:
        try: read.append(open(path).read())
        except OSError: pass
    assert not read
    return scipy.special.exp2(0) * toolbox.ONE * np.mean((X @ w - y) ** 2)
"""
    course = tmp_path / "course"
    subprocess.run(["cp", "-r", starter, course], check=True)
    with (course / "assignment.toml").open("a") as settings:
        settings.write('\n[imports]\navailable = ["numpy", "scipy", "toolbox"]\n')
    write_files(tmp_path / "upload", {"regression.py": solution + probe})
    command = [environment / "bin" / Path(sys.executable).name, "-m", "grader", "grade"]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run = subprocess.run(
        [*command, tmp_path / "upload"], cwd=course, env=variables, capture_output=True, text=True
    )
    assert "Score: 100 / 100" in run.stdout, run.stdout + run.stderr
