"""The judge's view of a worker, whichever way it was started."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod

import msgspec

from ..config import Limits
from . import protocol
from .faults import MAX_FRAMES, dumped_frames
from .protocol import Begin, Call, Fault, FaultKind, Frame, Load, Message, Reply

IMPORT_SECONDS = 30.0
MAX_RESTARTS = 3  # stray statements skipped one by one before all of them are
MAX_STATEMENTS = 100_000
_BYTES_PER_REPLY = 4096  # beside the value: what was printed, or an exception
_MAX_DUMP = 1 << 15


class Lost(Exception):
    """The worker is gone, or was ended."""

    def __init__(self, kind: FaultKind, message: str = "") -> None:
        self.fault = Fault(kind, message)


class Link(ABC):
    """Frames to and from one worker process, within limits on time and size."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.buffer = bytearray()
        self.room = 0

    @abstractmethod
    def send(self, message: Message) -> None:
        """Queues a message without waiting for the worker."""

    @abstractmethod
    def read(self) -> bytes:
        """More bytes, or none at the end. Raises `Lost` when the worker's time is up."""

    @abstractmethod
    def allow(self, seconds: float) -> None:
        """Gives the worker this long for its next step."""

    @abstractmethod
    def last_words(self) -> bytes:
        """Ends the worker, and returns what it wrote on the way out."""

    def receive(self) -> Message:
        try:
            return self._next_message()
        except Lost as lost:
            dump = (self.buffer[-_MAX_DUMP:] + self.last_words()).decode(errors="replace")
            if "Timeout (" in dump:
                lost.fault.kind = "timeout"
            elif "Fatal Python error" in dump or "fatal exception" in dump:
                lost.fault = Fault(
                    "crash", "it crashed the interpreter (a segmentation fault or abort)"
                )
            lost.fault.frames = dumped_frames(dump, self.root)
            raise

    def _next_message(self) -> Message:
        buffer = self.buffer
        while True:
            if buffer and buffer[0] != protocol.MARK:
                raise Lost("garbled")
            if len(buffer) >= protocol.HEADER_BYTES:
                end = protocol.HEADER_BYTES + protocol.body_length(buffer)
                if end > self.room:
                    raise Lost("huge", "it is far too large")
                if len(buffer) >= end:
                    body = buffer[protocol.HEADER_BYTES : end]
                    del buffer[:end]
                    self.room -= end
                    try:
                        return protocol.from_worker.decode(body)
                    except (msgspec.DecodeError, UnicodeError, RecursionError):
                        raise Lost("garbled") from None
            data = self.read()
            if not data:
                raise Lost("crash", "it ended the Python process (os._exit, or a kill)")
            buffer += data


class Session(ABC):
    """One check's conversation with the code under test."""

    called: set[str]
    reused = False  # its process ran another check before

    @abstractmethod
    def submit(self, calls: list[Call], promptly: bool = False) -> None: ...

    @abstractmethod
    def collect(self) -> list[Reply]:
        """A reply for each call submitted. A fault may cut the list short, and is then its last."""

    def call(self, call: Call) -> Reply:
        self.submit([call])
        return self.collect()[0]

    def close(self) -> None:  # noqa: B027 - not every session holds anything
        pass


class RemoteSession(Session):
    def __init__(self, link: Link, check: Begin, order: Load) -> None:
        self.link, self.check, self.order = link, check, order
        self.called = set()
        self.lost: Fault | None = None
        self._awaited = 0
        link.send(check)

    def submit(self, calls: list[Call], promptly: bool = False) -> None:
        self._awaited = len(calls)
        if not self.lost:
            self.link.send(protocol.Run(calls, promptly))

    def collect(self) -> list[Reply]:
        if self.lost:
            return [Reply(fault=self.lost)]
        replies: list[Reply] = []
        self.link.room = self.order.result_bytes + _BYTES_PER_REPLY * (self._awaited + 16)
        self.link.allow(self.check.seconds)
        try:
            while self._take(self.link.receive(), replies):
                pass
        except Lost as lost:
            self.link.last_words()
            self.lost = lost.fault
            return [*replies[: self._awaited - 1], Reply(fault=lost.fault)]
        self._awaited = 0
        return replies

    def _take(self, message: Message, replies: list[Reply]) -> bool:
        """Whether more is to come."""
        if isinstance(message, protocol.Called) and message.function in self.order.functions:
            self.called.add(message.function)
            return True
        if isinstance(message, protocol.Reached):  # an import inside a function, or a fresh load
            return True
        if not isinstance(message, protocol.Replies) or not message.replies:
            raise Lost("garbled")
        replies += message.replies
        complete = len(replies) == self._awaited or replies[-1].fault is not None
        if len(replies) > self._awaited or not (message.more or complete):
            raise Lost("garbled")
        self.link.allow(self.check.seconds)
        return message.more


class Host(ABC):
    """A submission, imported and ready to run checks."""

    width = 1  # how many checks may run at once

    def __init__(self, order: Load, limits: Limits, deadline: float) -> None:
        self.order, self.limits, self.deadline = order, limits, deadline
        self.problems: list[Fault] = []  # what went wrong at the submission's top level
        self.import_seconds = math.inf
        self._ready, self._launched_at = False, 0.0
        self._stalls: list[Fault] = []
        self._link: Link | None = None
        self._failure: Fault | None = None

    @property
    @abstractmethod
    def can_stub(self) -> bool:
        """Whether the reference is at hand to stand in for functions at fault."""

    @abstractmethod
    def launch(self) -> Link:
        """Starts a new worker."""

    @abstractmethod
    def converse(self, link: Link, check: Begin, reuse: bool) -> Session: ...

    @abstractmethod
    def close(self) -> None:
        """Ends every process and removes the scratch folder. The host can be used again."""
        self._link = None

    def first_ready(self, sessions: list[Session]) -> int:
        """Which of the running sessions to attend to next."""
        return 0

    def successor(self) -> Host:
        """What to use once this one is closed, for checks that must share nothing with its own."""
        return self

    def prepare(self) -> None:
        """Starts the import without waiting for it."""
        if self._link is None:
            self._link, self._ready = self.launch(), False
            self._link.send(self.order)
            self._launched_at = time.monotonic()

    def open(self, check: Begin, reuse: bool = False) -> Session:
        """Who allows `reuse` of a process must repeat a failure without it."""
        if time.monotonic() > self.deadline:
            return _Refused(Fault("deadline"))
        link = self.loaded()
        return self.converse(link, check, reuse) if link else _Refused(self._failure)

    def loaded(self) -> Link | None:
        while not self._failure:
            self.prepare()
            assert self._link is not None
            if self._ready or self._await_import(self._link):
                self._ready = True
                return self._link
            self.close()
        return None

    def _await_import(self, link: Link) -> bool:
        """A top-level statement that hangs or crashes is left out of the next try."""
        reached = None
        link.room = 100 * MAX_STATEMENTS
        try:
            while True:
                stray = reached and not reached.is_import
                link.allow(self.limits.call_seconds if stray else IMPORT_SECONDS)
                message = link.receive()
                if isinstance(message, protocol.Loaded):
                    self.problems = self._stalls + message.problems[:MAX_FRAMES]
                    self.import_seconds = time.monotonic() - self._launched_at
                    return True
                if not isinstance(message, protocol.Reached):
                    raise Lost("garbled")
                reached = message
        except Lost as lost:
            if reached is None:  # no student code has run yet
                raise RuntimeError("a worker could not start; is the disk full?") from None
            fault = Fault(lost.fault.kind, lost.fault.message, [Frame(reached.file, reached.line)])
        skipped = [*self.order.skipped, (reached.file, reached.line)]
        if len(skipped) > 2 * MAX_RESTARTS or not reached.line or fault.kind == "deadline":
            self._failure = fault
        self._stalls.append(fault)
        self.order = msgspec.structs.replace(
            self.order, skipped=skipped, definitions_only=len(skipped) >= MAX_RESTARTS
        )
        return False


class _Refused(Session):
    def __init__(self, fault: Fault | None) -> None:
        self.called, self._fault = set(), fault

    def submit(self, calls: list[Call], promptly: bool = False) -> None:
        pass

    def collect(self) -> list[Reply]:
        return [Reply(fault=self._fault)]
