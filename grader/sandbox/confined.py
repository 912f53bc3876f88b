"""The judge's side of confined workers: forked for checks, and timed and ended from outside."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import select
import signal
import socket
import struct
import time
from collections.abc import Callable, Iterable

from ..config import Limits
from ..errors import Refusal
from . import protocol
from .forkserver import ForkServer
from .host import Host, Link, Lost, RemoteSession, Session, T, Task
from .protocol import Begin, Load, Message

TICK_SECONDS = 0.05
SLEEP_FACTOR = 2  # waiting may last this many times as long as computing
QUICK_IMPORT_SECONDS = 0.1
_CREDENTIALS = struct.Struct("3i")


class SocketLink(Link):
    def __init__(self, group: int, root: str, end: socket.socket, deadline: float) -> None:
        super().__init__(root)
        self.socket, self.group, self._deadline = end, group, deadline
        self.pid = 0
        self.cores: list[int] = []  # where it is to run
        self.partner: SocketLink | None = None  # answers its stubs, on its time
        self._outbox = memoryview(b"")
        self._used = 0.0
        # The CPU time at which its first step began, which may be before the judge turns to it.
        self.started_at: float | None = None
        self.begin(math.inf)
        self._poll = select.poll()
        end.setblocking(False)

    def begin(self, seconds_in_all: float) -> None:
        super().begin(seconds_in_all)
        self._seconds = self._slept = self._slept_in_all = self._next_look = 0.0
        self._step_started: float | None = None
        self._check_started: float | None = None

    @property
    def has_unsent(self) -> bool:
        return bool(self._outbox)

    def send(self, message: Message) -> None:
        self._outbox = memoryview(bytes(self._outbox) + protocol.frame(message))
        self._flush()

    def allow(self, seconds: float) -> None:
        self._seconds = seconds
        self._step_started, self.started_at, self._slept = self.started_at, None, 0.0
        self._next_look = self._next_look or time.monotonic() + TICK_SECONDS

    def read(self) -> bytes:
        self.await_greeting()
        return self._receive(1 << 16)[0]

    def await_greeting(self) -> None:
        if not self.pid:
            data, ancillary = self._receive(1)
            if not data or not ancillary:
                raise Lost("crash", "its top-level code stopped the worker")
            self.pid = _CREDENTIALS.unpack(ancillary[0][2])[0]
            with contextlib.suppress(OSError):  # with no cores listed, or no right to choose
                os.sched_setaffinity(self.pid, self.cores)

    def last_words(self) -> bytes:
        words = b""
        if self.signal(signal.SIGXCPU):  # it answers with its stack
            self.signal(signal.SIGTERM)
            give_up = time.monotonic() + 20 * TICK_SECONDS
            while time.monotonic() < give_up and _usage(self.pid):
                time.sleep(0.002)
            self.signal(signal.SIGKILL)
        with contextlib.suppress(OSError):
            words = self.socket.recv(1 << 15)
        return words

    def signal(self, number: int) -> bool:
        with contextlib.suppress(OSError):
            if self.pid and os.getpgid(self.pid) == self.group:  # never a reused id
                os.kill(self.pid, number)
                return True
        return False

    def close(self) -> None:
        self.signal(signal.SIGKILL)
        self.socket.close()
        if self.partner:
            self.partner.close()

    def _flush(self) -> None:
        try:
            self._outbox = self._outbox[self.socket.send(self._outbox) :]
        except BlockingIOError:
            pass
        except ConnectionError:
            self._outbox = memoryview(b"")

    def _receive(self, size: int) -> tuple[bytes, list[tuple[int, int, bytes]]]:
        while True:
            self._poll.register(self.socket, select.POLLIN | select.POLLOUT * bool(self._outbox))
            ready = self._poll.poll(1000 * TICK_SECONDS)
            if self._outbox:
                self._flush()
            if ready:
                try:
                    received = self.socket.recvmsg(size, socket.CMSG_SPACE(_CREDENTIALS.size))
                except BlockingIOError:
                    pass
                except ConnectionError:
                    return b"", []
                else:
                    if time.monotonic() > self._next_look:  # a steady trickle buys no time
                        self._enforce_limits(waited=False)
                    return received[0], received[1]
            elif not self._enforce_limits(waited=True):
                with contextlib.suppress(OSError):
                    return self.socket.recv(size), []
                return b"", []

    def _enforce_limits(self, waited: bool) -> bool:
        """Raises `Lost` when time is up, and says whether the process is still there."""
        self._next_look = time.monotonic() + TICK_SECONDS
        if self._next_look > self._deadline:
            raise Lost("deadline")
        usage = _usage(self.pid or self.group)
        if usage is None:
            return False
        used, running = usage
        if self.partner and (helping := _usage(self.partner.pid)):
            # The two take turns, so neither need be running at the moment of looking.
            running, used = (
                running or helping[1] or used + helping[0] > self._used,
                used + helping[0],
            )
        self._used = used
        if self._step_started is None:
            self._step_started = used
        if self._check_started is None:
            self._check_started = used
        # Waiting for a processor on a busy machine is not sleeping, and costs nothing.
        if waited and not running:
            self._slept += TICK_SECONDS
            self._slept_in_all += TICK_SECONDS
        in_all = self.seconds_in_all
        if waited and used - self._step_started > self._seconds:  # else replies may be unread
            raise Lost("timeout", f"{self._seconds:g} s of CPU time on one call")
        if self.pid and used - self._check_started > in_all:
            raise Lost("timeout", f"{in_all:g} s of CPU time on one check")
        if self._slept > SLEEP_FACTOR * self._seconds or self._slept_in_all > in_all:
            raise Lost("sleep")
        return True


def _usage(pid: int) -> tuple[float, bool] | None:
    """CPU seconds so far and whether the process wants more, or None once it has ended."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
    except OSError:
        return None
    if not fields or fields[0] in b"ZX":
        return None
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK"), fields[0] in b"RD"


def _pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    return ours, theirs


class _ForkedSession(RemoteSession):
    link: SocketLink
    idle: list[SocketLink] | None = None  # where its process may wait for another check

    @property
    def is_working(self) -> bool:
        return bool(self._awaited) and not self.link.has_unsent

    def close(self) -> None:
        if self.idle is None or self.lost or self._awaited:
            self.link.close()
        else:
            self.idle.append(self.link)


class ConfinedHost(Host):
    def __init__(
        self,
        order: Load,
        limits: Limits,
        deadline: float,
        spawner: ForkServer,
        oracle: ConfinedHost | None = None,
        width: int = 1,
    ) -> None:
        super().__init__(order, limits, deadline)
        self._spawner, self._oracle, self.width = spawner, oracle, width
        self._pid = 0
        self._spare: SocketLink | None = None  # the import that `restart` will need
        self._wants_spare = width > 1
        self._turns = itertools.count()
        self._idle: list[SocketLink] = []
        self._stubbed: list[str] = []  # in the processes that are idle

    @property
    def has_stand_ins(self) -> bool:
        return self._oracle is not None

    def run(self, tasks: Iterable[Task[T]], failed: Callable[[T], bool]) -> list[T]:
        outcomes = super().run(tasks, failed)
        # Two slow imports at once could strain the memory.
        if self._wants_spare and self.import_seconds < QUICK_IMPORT_SECONDS:
            self._wants_spare, self._spare = False, self._start_import()
        return outcomes

    def restart(self) -> None:
        spare, self._spare = self._spare, None
        self.close()
        self._spare = spare

    def launch(self) -> Link:
        self._control, self._spare = self._spare or self._start_import(), None
        self._pid = self._control.group
        self._control.allow(self.limits.total_seconds)
        try:
            self._control.await_greeting()
        except Lost as lost:  # no student code has run yet
            if lost.fault.kind != "deadline":
                raise Refusal("A worker could not confine itself on this machine.") from None
        return self._control

    def _start_import(self) -> SocketLink:
        ours, theirs = _pair()
        with theirs:
            started = self._spawner.start(theirs)
        root = os.path.join(started.scratch, "submission")
        link = SocketLink(started.pid, root, ours, self.deadline)
        link.send(self.order)
        return link

    def converse(self, link: Link, check: Begin, reuse: bool) -> Session:
        if check.stand_ins != self._stubbed:  # a process keeps the stubs that it started with
            self._end_idle()
            self._stubbed, self._idle = check.stand_ins, []
        reused = reuse and bool(self._idle)
        process = self._idle.pop() if reused else self._new_worker()
        process.started_at = None if reused else 0.0
        session = _ForkedSession(process, check, self.order, reused)
        session.idle = self._idle if reuse else None
        return session

    def first_ready(self, sessions: list[Session]) -> int:
        """A long check must not keep the other process idle. A slow one is watched instead."""
        waiting = [s for s in sessions if isinstance(s, _ForkedSession) and s.is_working]
        if len(waiting) < len(sessions):
            return next(index for index, session in enumerate(sessions) if session not in waiting)
        sockets = [session.link.socket for session in waiting]
        ready = select.select(sockets, [], [], TICK_SECONDS)[0]
        return sockets.index(ready[0]) if ready else 0

    def answering(self, functions: list[str], cores: list[int]) -> SocketLink:
        """A connection on which these functions, and only these, can be called."""
        if self.loaded() is None:
            raise RuntimeError("the reference could not be loaded to answer stubs")
        link = self._fork(cores)
        link.send(protocol.Answer(functions))
        link.allow(self.limits.total_seconds)
        link.await_greeting()
        link.socket.setblocking(True)
        return link

    def _new_worker(self) -> SocketLink:
        # Left alone, the kernel often wakes two workers on one core while another is idle.
        cores = sorted(os.sched_getaffinity(0))[next(self._turns) % self.width :: self.width]
        if not self._stubbed:
            return self._fork(cores)
        assert self._oracle is not None
        return self._fork(cores, self._oracle.answering(self._stubbed, cores))

    def _fork(self, cores: list[int], partner: SocketLink | None = None) -> SocketLink:
        ours, theirs = _pair()
        descriptors = [theirs.fileno(), *([partner.socket.fileno()] if partner else [])]
        with theirs, contextlib.suppress(OSError):  # a host that is gone shows as a lost check
            socket.send_fds(self._control.socket, [b"+"], descriptors)
        link = SocketLink(self._pid, self._control.root, ours, self.deadline)
        link.partner, link.cores = partner, cores
        return link

    def _end_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def close(self) -> None:
        super().close()
        self._end_idle()
        if self._pid:
            self._control.socket.close()
            self._spawner.release(self._pid)
            self._pid = 0
        if self._spare:
            self._spare.socket.close()
            self._spawner.release(self._spare.group)
            self._spare = None
        if self._oracle:
            self._oracle.close()
