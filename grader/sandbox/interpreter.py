"""Starting new interpreters. This module is light, so that one can start before NumPy loads."""

import contextlib
import os
import sys
from pathlib import Path

ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def clean_python(code: str) -> list[str]:
    """A command for a new interpreter that imports this package, and nothing from its folder."""
    package = Path(__file__).parents[1]
    start = (
        "import sys; del sys.path[:not getattr(sys.flags, 'safe_path', 0)]; "
        f"sys.path.append({str(package.parent)!r}); "
        "import importlib.machinery as m, importlib.util as u; "
        "s = m.PathFinder.find_spec('grader', [sys.path.pop()]); "
        "sys.modules['grader'] = g = u.module_from_spec(s); s.loader.exec_module(g); "
    )
    return [sys.executable, "-c", start + code]


class Process:
    """A worker that is starting up. It can be made early, to overlap with the caller's imports."""

    def __init__(self) -> None:
        import subprocess
        import tempfile

        self.scratch = tempfile.TemporaryDirectory(prefix="numgrade-", ignore_cleanup_errors=True)
        self.folder = os.path.realpath(self.scratch.name)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - `close` does it
        self.popen = subprocess.Popen(
            clean_python("from grader.sandbox.worker import serve_plainly; serve_plainly()"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            cwd=self.folder,
            env=os.environ | ONE_THREAD,
        )

    def errors(self) -> str:
        """The stack that the process wrote as it hung or crashed."""
        self._errors.seek(0)
        return self._errors.read(1 << 15).decode(errors="replace")

    def close(self) -> None:
        self.popen.kill()
        self.popen.wait()
        assert self.popen.stdin is not None
        with contextlib.suppress(OSError):
            self.popen.stdin.close()
        self._errors.close()
        self.scratch.cleanup()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
