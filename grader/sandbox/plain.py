"""A host for trusted code on any system: one ordinary subprocess, with no confinement."""

from __future__ import annotations

import contextlib
import os
import queue
import subprocess
import threading
import time
from typing import IO

from ..errors import MachineFault
from . import machine, protocol
from .faults import dumped_frames
from .host import CRASHED, KILLED, Host, Link, RemoteSession, Session
from .interpreter import Process
from .protocol import WALL_FACTOR, Begin, Fault, Lost, Message

_GRACE_SECONDS = 0.5
_WATCHDOG_STATUS, _SIGKILL_STATUS = 1, -9


class _PipeLink(Link):
    """A link over the standard input and output of a process, timed by the wall clock."""

    def __init__(self, process: Process, memory_bytes: int) -> None:
        super().__init__(os.path.join(process.folder, "submission"))
        self.process, self._memory_bytes = process, memory_bytes
        self._chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._until = 0.0
        # Windows cannot wait on a pipe with a time limit.
        threading.Thread(target=self._pump, args=[process.popen.stdout], daemon=True).start()

    def _pump(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                self._chunks.put(chunk)
        self._chunks.put(b"")

    def send(self, message: Message) -> None:
        assert self.process.popen.stdin is not None
        with contextlib.suppress(OSError):  # a worker that is gone shows at the next read
            self.process.popen.stdin.write(protocol.frame(message))
            self.process.popen.stdin.flush()

    def allow(self, seconds: float) -> None:
        # The worker's own watchdog fires first, and says where it was.
        self._until = time.monotonic() + WALL_FACTOR * seconds + _GRACE_SECONDS

    def read(self) -> bytes:
        try:
            return self._chunks.get(timeout=max(self._until - time.monotonic(), 0))
        except queue.Empty:
            raise Lost("timeout") from None

    def end(self, fault: Fault) -> Fault:
        popen = self.process.popen
        if fault.kind == "crash":
            with contextlib.suppress(subprocess.TimeoutExpired):
                popen.wait(_GRACE_SECONDS)
        status = popen.poll()
        popen.kill()
        popen.wait()
        if status == _SIGKILL_STATUS:
            raise MachineFault(KILLED)
        dump = self.process.errors()
        if fault.kind == "crash" and dump:
            fault = Fault("timeout") if status == _WATCHDOG_STATUS else Fault("crash", CRASHED)
        fault.frames = dumped_frames(dump, self.root)
        return fault

    def examine(self, fault: Fault) -> None:
        if fault.short_of:
            disk = os.path.dirname(self.process.folder)
            machine.require(fault.short_of, disk, self._memory_bytes)


class PlainHost(Host):
    """Runs every check in one process, which imports the submission again where it must."""

    started: Process | None = None  # may be set beforehand, to a process that was made early

    @property
    def has_stand_ins(self) -> bool:
        return bool(self.order.reference)

    def launch(self) -> Link:
        with machine.needing("a scratch folder or a process for the submission"):
            self.started = self.started or Process()
        link = _PipeLink(self.started, self.order.memory_bytes)
        link.send(self.order)
        return link

    def loaded(self) -> Link | None:
        if self._link and self.started and self.started.popen.poll() is not None:
            self.close()  # the last check took the worker with it
        return super().loaded()

    def converse(self, link: Link, check: Begin, reuse: bool) -> Session:
        return RemoteSession(link, check, self.order, reused=reuse)

    def close(self) -> None:
        super().close()
        if self.started:
            self.started.close()
            self.started = None
