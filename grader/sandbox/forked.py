"""The two processes behind confined checks.

The spawner is started before any secret is loaded and never runs a submission. It forks a host
for each phase of each grading. The host confines itself, imports the submission once, and forks
a child for each check.
"""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import NoReturn

import numpy.random  # noqa: F401 - loaded once here, not by every check
from msgspec import msgpack

from ..errors import Refusal
from .forkserver import MAX_REQUEST, Configure, Release, Request, Started
from .protocol import Channel, Load
from .worker import Worker

try:
    from . import linux as confinement
except (ImportError, OSError, RuntimeError) as error:  # the last: pyseccomp lacks its library
    _UNAVAILABLE = f"{error}; install libseccomp2"
else:
    _UNAVAILABLE = ""


def serve(connection: socket.socket) -> None:
    """Starts and ends hosts for the judge, and ends them all when the judge is gone."""
    os.setsid()  # outlives a kill of the judge's process group for long enough to clean up
    os.chdir("/")
    null = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(null, standard)
    os.closerange(3, connection.fileno())
    os.closerange(connection.fileno() + 1, 4096)
    spawning = _Spawning()
    try:
        while True:
            data, descriptors, _, _ = socket.recv_fds(connection, MAX_REQUEST, 1)
            if not data:
                return
            request = msgpack.decode(data, type=Request)
            if isinstance(request, Release):
                spawning.release(request.pid)
                connection.send(b"!")
            elif isinstance(request, Configure):
                spawning.configure(request)
            else:
                connection.send(msgpack.encode(spawning.start(descriptors[0], connection)))
    finally:
        for pid in list(spawning.scratches):
            spawning.release(pid)


class _Spawning:
    def __init__(self) -> None:
        self.scratches: dict[int, str] = {}
        self.confinement: confinement.Confinement | None = None
        self.problem = "the spawner was not told what to protect"

    def configure(self, request: Configure) -> None:
        self.confinement, self.problem = None, _UNAVAILABLE
        if not self.problem:
            confinement.adopt_orphans()
            try:
                self.confinement = confinement.Confinement(request.secrets)
            except (Refusal, OSError) as error:
                self.problem = str(error)
        gc.freeze()  # a collection would touch, and so copy, every page that a fork shares
        gc.enable()

    def start(self, descriptor: int, connection: socket.socket) -> Started:
        try:
            if self.confinement is None:
                return Started(problem=self.problem)
            scratch = os.path.realpath(
                tempfile.mkdtemp("", "numgrade-", self.confinement.scratch_home)
            )
            pid = _fork(partial(_host, descriptor, connection, scratch, self.confinement))
            self.scratches[pid] = scratch
            return Started(pid, scratch)
        except OSError as error:
            return Started(problem=str(error))
        finally:
            os.close(descriptor)

    def release(self, pid: int) -> None:
        os.kill(pid, signal.SIGKILL)  # it may not lead its group yet
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        with contextlib.suppress(ChildProcessError):
            while True:
                os.waitpid(-pid, 0)
        scratch = self.scratches.pop(pid)
        try:
            shutil.rmtree(scratch)
        except (OSError, RecursionError):  # unreadable or very deep folders
            subprocess.run(["chmod", "-R", "u+rwx", scratch], check=False)
            subprocess.run(["rm", "-rf", scratch], check=False)


def _fork(work: Callable[[], None]) -> int:
    return os.fork() or _finish(work)


def _finish(work: Callable[[], None]) -> NoReturn:
    try:
        work()
    finally:
        os._exit(0)


def _host(
    descriptor: int, spawner: socket.socket, scratch: str, rules: confinement.Confinement
) -> None:
    spawner.close()
    os.setpgid(0, 0)
    connection = socket.socket(fileno=descriptor)
    threads = {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
    os.environ.clear()
    os.environ.update(threads, HOME=scratch, TMPDIR=scratch)
    tempfile.tempdir = scratch
    sys.stdin = open(os.devnull)  # noqa: SIM115
    statm = os.open("/proc/self/statm", os.O_RDONLY)
    confinement.limit_memory(statm, confinement.IMPORT_HEADROOM_BYTES)
    rules.enter(scratch)
    channel = _greet(descriptor)
    order = channel.receive()
    assert isinstance(order, Load)
    worker = Worker(order, scratch, channel)
    worker.start()
    confinement.limit_memory(statm, order.memory_bytes)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.freeze()
    count = 0
    while descriptors := socket.recv_fds(connection, 1, 2)[1]:
        count += 1
        _fork(partial(_check, worker, connection, descriptors, f"check{count}"))
        for passed in descriptors:
            os.close(passed)


def _check(worker: Worker, host: socket.socket, descriptors: list[int], folder: str) -> None:
    host.close()
    confinement.die_with_parent()
    confinement.leave_room_for_host()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    worker.channel = _greet(descriptors[0])
    worker.oracle = Channel(descriptors[1], descriptors[1]) if descriptors[1:] else None
    worker.enter_own_folder(folder)
    worker.serve()


def _greet(descriptor: int) -> Channel:
    """The kernel attaches this process's id to the greeting, so the judge can time and end it."""
    os.write(descriptor, b"!")
    faulthandler.enable(descriptor, all_threads=False)
    faulthandler.register(signal.SIGXCPU, descriptor, all_threads=False)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1))  # runs only once the stack is written
    return Channel(descriptor, descriptor)
