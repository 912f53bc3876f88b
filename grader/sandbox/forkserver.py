"""The judge's side of the process that starts confined workers (see `forking`)."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

from msgspec import Struct, msgpack

from ..errors import Refusal
from .interpreter import ONE_THREAD, clean_python

MAX_REQUEST = 1 << 16


class Configure(Struct, tag=True):
    secrets: list[str]


class Start(Struct, tag=True):
    pass


class Release(Struct, tag=True):
    pid: int


class Started(Struct):
    pid: int = 0
    scratch: str = ""
    problem: str = ""


Request = Configure | Start | Release


def unconfinable(reason: str) -> Refusal:
    return Refusal(
        f"Submissions cannot be confined here: {reason}. Grade on Linux 5.13 or newer, or pass "
        "--trusted if you would run this code yourself."
    )


class ForkServer:
    def __init__(self, *, by_fork: bool = False) -> None:
        """`by_fork` saves importing NumPy again. It is safe only before any secret is loaded."""
        if sys.platform != "linux":
            raise unconfinable("this is not Linux")
        self._connection, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._secrets: list[str] | None = None
        self._process = None
        self._turn = threading.Lock()
        if by_fork:
            self._pid = os.fork()
            if not self._pid:
                try:
                    from .forked import serve

                    serve(theirs)
                finally:
                    os._exit(0)
        else:
            code = (
                "import os, socket; from grader.sandbox.forked import serve; "
                f"serve(socket.socket(fileno={theirs.fileno()})); os._exit(0)"
            )
            self._process = subprocess.Popen(
                clean_python(code), pass_fds=[theirs.fileno()], env=os.environ | ONE_THREAD
            )
        theirs.close()

    def protect(self, secrets: list[Path]) -> None:
        paths = [str(path.absolute()) for path in secrets]
        if paths != self._secrets:
            self._secrets = paths
            self._connection.send(msgpack.encode(Configure(paths)))

    def start(self, end: socket.socket) -> Started:
        with self._turn:  # or one thread could get the host that another asked for
            socket.send_fds(self._connection, [msgpack.encode(Start())], [end.fileno()])
            started = msgpack.decode(self._connection.recv(MAX_REQUEST), type=Started)
        if started.problem:
            raise unconfinable(started.problem)
        return started

    def release(self, pid: int) -> None:
        """Returns once a host, all that it started and its scratch folder are gone."""
        with self._turn:
            self._connection.send(msgpack.encode(Release(pid)))
            self._connection.recv(1)

    def close(self) -> None:
        self._connection.shutdown(socket.SHUT_RDWR)  # forks of the judge may hold copies
        self._connection.close()
        if self._process:
            self._process.wait()
        else:
            os.waitpid(self._pid, 0)
