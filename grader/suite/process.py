"""The judge's end of a runner: starting it, talking to it and ending it."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import warnings

from ..sandbox import protocol
from ..sandbox.interpreter import ONE_THREAD, clean_python
from ..sandbox.protocol import Message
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
                    runner.main(end)
            else:
                command = clean_python(f"from grader.suite.runner import main; main({end})")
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
