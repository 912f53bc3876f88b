"""The judge's end of a runner, and the folder that it works in."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from ..sandbox import protocol
from ..sandbox.interpreter import ONE_THREAD, clean_python
from ..sandbox.protocol import Message
from ..settings import Settings
from . import runner
from .messages import Abandoned, Failure, Order, from_runner


class Runner:
    def __init__(self, order: Order) -> None:
        self._socket, theirs = socket.socketpair()
        self._process, end = None, theirs.fileno()
        with theirs:
            if _can_fork():
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", DeprecationWarning)
                    self._pid = os.fork()
                if not self._pid:
                    self._socket.close()
                    runner.main(end, end)
            else:
                command = clean_python(f"from grader.suite.runner import main; main({end}, {end})")
                self._process = subprocess.Popen(
                    command, pass_fds=[end], env=os.environ | ONE_THREAD
                )
        self._reader = self._socket.makefile("rb")
        self.send(order)

    def send(self, message: Message) -> None:
        with contextlib.suppress(OSError):  # a runner that is gone shows at the next read
            self._socket.sendall(protocol.frame(message))

    def receive(self, until: float) -> Message:
        """Raises TimeoutError at `until`."""
        if (left := until - time.monotonic()) <= 0:
            raise TimeoutError
        self._socket.settimeout(left)
        with contextlib.suppress(ConnectionError, ValueError):
            header = self._reader.read(protocol.HEADER_BYTES)
            return from_runner.decode(self._reader.read(protocol.body_length(header)))
        return Abandoned(Failure("the process that runs the tests ended"))

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        else:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        self._reader.close()
        self._socket.close()


def _can_fork() -> bool:
    """A fork saves importing NumPy again, but would inherit the locks of a thread at work."""
    main = threading.main_thread()
    alone = all(thread is main or thread.daemon for thread in threading.enumerate())
    return sys.platform == "linux" and alone and threading.current_thread() is main


@contextlib.contextmanager
def working_folder(suite: Path, settings: Settings) -> Iterator[str]:
    """A private copy of what /autograder/source would hold, without the student's files."""
    inside = Path(settings.suite or "")
    assignment = suite.parents[len(inside.parts) - 1]
    with tempfile.TemporaryDirectory(prefix="numgrade-", ignore_cleanup_errors=True) as made:
        folder = Path(made).resolve()
        shutil.copytree(suite, folder / inside, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        (folder / inside / "__init__.py").touch()  # or an installed `tests` would come first
        for name in settings.data.values():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(assignment / name, folder / name)
        for entry in (folder / inside).iterdir():  # for suites that are run from their own folder
            if entry.suffix != ".py" and not (folder / entry.name).exists():
                (folder / entry.name).symlink_to(entry)
        yield str(folder)
