"""A worker for trusted code on any system: one ordinary subprocess, with no confinement."""

from __future__ import annotations

import contextlib
import os
import queue
import subprocess
import threading
import time
from typing import IO

from . import protocol
from .host import Host, Link, Lost, RemoteSession, Session
from .interpreter import Process
from .protocol import WALL_FACTOR, Begin, Message

_GRACE_SECONDS = 5


class _PipeLink(Link):
    def __init__(self, process: Process) -> None:
        super().__init__(os.path.join(process.folder, "submission"))
        self.process = process
        self._chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._until = 0.0
        self._reader = threading.Thread(target=self._pump, args=[process.popen.stdout], daemon=True)
        self._reader.start()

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
        self._until = time.monotonic() + WALL_FACTOR * seconds + 0.5

    def read(self) -> bytes:
        try:
            return self._chunks.get(timeout=max(self._until - time.monotonic(), 0))
        except queue.Empty:
            raise Lost("timeout") from None

    def last_words(self) -> bytes:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.popen.wait(0.2)
        self.process.popen.kill()
        self.process.popen.wait()
        self._reader.join(_GRACE_SECONDS)
        return b"".join(self._chunks.get() for _ in range(min(self._chunks.qsize(), 1000)))


class PlainHost(Host):
    started: Process | None = None

    @property
    def has_stand_ins(self) -> bool:
        return bool(self.order.reference)

    def launch(self) -> Link:
        self.started = self.started or Process()
        link = _PipeLink(self.started)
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
