"""What runs in the fork server's children.

A host confines itself, imports the submission once, and forks a worker whenever the judge sends it
a socket for one.
"""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy.random  # noqa: F401 - loaded once here, not by every check

from ..errors import MachineFault
from . import libraries, linux, machine
from .interpreter import ONE_THREAD
from .protocol import Channel, Load, Refused
from .worker import Worker

if TYPE_CHECKING:
    from .forkserver import Start


def prepare(secrets: list[str], available: list[str]) -> linux.Confinement:
    """Does once, in the fork server, what every host would otherwise do again."""
    linux.adopt_orphans()
    confinement = linux.Confinement(secrets, available)
    libraries.preload(available)
    return confinement


def fork_host(
    rules: linux.Confinement, limits: Start, scratch: str, server: socket.socket, ends: list[int]
) -> int:
    """`ends` are the host's socket and the pipe for its stack."""
    rules.readable(limits.forbidden)  # worked out here, so that the next host has it too
    return _fork(_host, rules, limits, scratch, server, *ends)


def _fork(work: Callable[..., None], *arguments: Any) -> int:
    if pid := os.fork():
        return pid
    try:
        work(*arguments)
    finally:
        os._exit(0)


def _host(
    rules: linux.Confinement,
    limits: Start,
    scratch: str,
    server: socket.socket,
    own: int,
    stack: int,
) -> None:
    server.close()
    os.setpgid(0, 0)
    os.environ.clear()
    os.environ.update(ONE_THREAD, HOME=scratch, TMPDIR=scratch)
    tempfile.tempdir = scratch
    channel = _greet(own, stack)
    try:
        with machine.needing("a step of confining a worker"):
            sys.stdin = open(os.devnull)  # noqa: SIM115
            statm = os.open("/proc/self/statm", os.O_RDONLY)
            linux.limit_memory(statm, machine.IMPORT_BYTES + limits.memory_bytes)
            linux.limit_disk(scratch, limits.disk_bytes, limits.disk_files)
            rules.enter(scratch, rules.readable(limits.forbidden))
        with machine.needing(f"room for the submission's files in {os.path.dirname(scratch)}"):
            order = channel.receive()
            assert isinstance(order, Load)
            worker = Worker(order, scratch, channel)
    except MachineFault as fault:
        channel.send(Refused(str(fault)))
        return
    worker.start()
    linux.limit_memory(statm, limits.memory_bytes)
    gc.freeze()
    _fork_workers(worker, socket.socket(fileno=own))


def _fork_workers(worker: Worker, connection: socket.socket) -> None:
    count = 0
    while descriptors := socket.recv_fds(connection, 1, 3)[1]:
        # Until now the last worker's status was kept, in case the fork server had to read it.
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        count += 1
        with contextlib.suppress(OSError):  # the judge sees no greeting, and finds out why
            _fork(_work, worker, connection, f"check{count}", *descriptors)
        for passed in descriptors:
            os.close(passed)


def _work(
    worker: Worker, host: socket.socket, folder: str, own: int, stack: int, reference: int = -1
) -> None:
    host.close()
    linux.enter_worker()
    worker.enter_own_folder(folder)
    worker.channel = _greet(own, stack)
    worker.reference = Channel(reference, reference) if reference >= 0 else None
    worker.serve()


def _greet(own: int, stack: int) -> Channel:
    """The kernel attaches this process's id to the greeting, so the judge can time and end it."""
    faulthandler.enable(stack, all_threads=False)
    faulthandler.register(signal.SIGXCPU, stack, all_threads=False)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1))  # runs only once the stack is written
    os.write(own, b"!")
    return Channel(own, own)
