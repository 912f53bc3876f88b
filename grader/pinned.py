"""Running a command with the engine, the packages and the Python that an autograder.zip names.

A zip then gives one grade on any machine, and no later release has to read its formats. The only
thing asked of its engine is the command line.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from .config import DEFAULT_PYTHON
from .errors import Refusal
from .files import cache_folder

PYTHON_FILE = "python_version"
_UNLISTED = ["jinja2", "pyyaml"]  # `batch` needs them, and zips without that file omit them
_START = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); "
    "from grader.__main__ import main; sys.exit(main())"
)


def run_pinned(folder: Path, arguments: list[str], with_dask: bool) -> int:
    """Hands this process over to the engine of the zip that is unpacked in `folder`."""
    python, variables = _interpreter(folder, with_dask), dict(os.environ)
    if python != sys.executable:
        variables.pop("PYTHONPATH", None)  # which could bring other versions back
    command = [python, "-c", _START, str(folder), *arguments, "--assignment", str(folder)]
    if os.name == "posix":
        os.execve(python, command, variables)
    return subprocess.call(command, env=variables)


def _interpreter(folder: Path, with_dask: bool) -> str:
    pins = (folder / "requirements.txt").read_text(encoding="utf-8-sig")
    extras = [] if (folder / PYTHON_FILE).exists() else list(_UNLISTED)
    if with_dask:  # a client must match the cluster, not the zip
        extras.append(f"distributed=={metadata.version('distributed')}")
    python, version = _base_python(folder)
    if python == sys.executable and all(map(_is_met, pins.splitlines())):
        return python
    key = hashlib.sha256(repr([pins, extras, python, version]).encode()).hexdigest()[:24]
    # Not in the cache's own folder, which workers may not read.
    environment = cache_folder().with_name("numgrade_environments") / key
    if not os.path.exists(_python_in(environment)):  # also once its Python has been removed
        _install(environment, python, ["--requirement", str(folder / "requirements.txt"), *extras])
    return _python_in(environment)


def _base_python(folder: Path) -> tuple[str, str]:
    """The zip's Python and its version, or else the running one."""
    named = folder / PYTHON_FILE
    wanted = named.read_text().strip() if named.exists() else DEFAULT_PYTHON
    running = "{}.{}".format(*sys.version_info)
    if wanted == running:
        return sys.executable, running
    found = shutil.which(f"python{wanted}")
    if found and not _run([found, "-I", "-c", "import ensurepip"]).returncode:
        return found, wanted
    print(
        f"This zip is for Python {wanted}. There is no python{wanted} with venv on the PATH, so "
        f"Python {running} grades, and code that only one of them accepts can score differently.",
        file=sys.stderr,
    )
    return sys.executable, running


def _is_met(line: str) -> bool:
    text = line.partition("#")[0].strip()
    if not text or text.startswith("--"):  # an option such as --extra-index-url
        return True
    try:
        pin = Requirement(text)
        if pin.marker and not pin.marker.evaluate():
            return True
        return pin.specifier.contains(metadata.version(pin.name), prereleases=True)
    except (InvalidRequirement, metadata.PackageNotFoundError):
        return False


def _install(environment: Path, python: str, packages: list[str]) -> None:
    """The environment appears whole or not at all, even if two commands make it at once."""
    print(f"Installing the zip's packages, once, in {environment}", file=sys.stderr)
    mask = os.umask(0o022)  # workers run as other users, and must be able to read the libraries
    try:
        environment.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=environment.parent) as scratch:
            draft = Path(scratch, "environment")
            pip = [_python_in(draft), "-I", "-m", "pip", "install", "--quiet", *packages]
            for command in ([python, "-I", "-m", "venv", str(draft)], pip):
                done = _run(command)
                if done.returncode:
                    said = "\n".join((done.stdout + done.stderr).strip().splitlines()[-8:])
                    raise Refusal(f"The zip's packages could not be installed:\n{said}")
            if not os.path.exists(_python_in(environment)):
                shutil.rmtree(environment, ignore_errors=True)
                draft.rename(environment)
    finally:
        os.umask(mask)


def _python_in(environment: Path) -> str:
    return str(environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace")
