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
from typing import NamedTuple

from ..config import Limits
from ..errors import MachineFault
from . import machine, protocol
from .faults import dumped_frames
from .forkserver import ForkServer, Released, Start
from .host import CRASHED, KILLED, Host, Link, RemoteSession, Session, T, Task
from .libraries import late_imports
from .protocol import Begin, Fault, Load, Lost, Message, Reply, Resource

TICK_SECONDS = 0.05
SLEEP_FACTOR = 2  # waiting may last this many times as long as computing
QUICK_IMPORT_SECONDS = 0.1  # two slower imports at once could strain the memory
_DYING_SECONDS = 1.0
_ORDINARY_PROCESSES = 4  # a host and its workers
_STALLS = ("timeout", "sleep", "deadline")
_MAX_DUMP = 1 << 15
_CREDENTIALS = struct.Struct("3i")


class _Usage(NamedTuple):
    """What the kernel says of a process that has not ended."""

    seconds: float  # of CPU time
    is_running: bool  # or waiting for a processor or a disk
    mapped_bytes: int


def _usage(pid: int) -> _Usage | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    if not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1):  # with no thread left
        return None
    ticks = sum(map(int, fields[11:15]))
    return _Usage(ticks / os.sysconf("SC_CLK_TCK"), fields[0] in b"RD", int(fields[20]))


def _await_end(pid: int) -> bool:
    """Gives a dying process a moment, and says whether it has ended."""
    give_up = time.monotonic() + _DYING_SECONDS
    while _usage(pid):
        if time.monotonic() > give_up:
            return False
        time.sleep(0.002)
    return True


class SocketLink(Link):
    """A link to a confined process, whose CPU time and sleep are read from the kernel."""

    def __init__(self, host: ConfinedHost) -> None:
        super().__init__("")
        self.host = host
        self.group = self.pid = 0  # of the host's process, and of this one once it has greeted
        self.cores: list[int] = []  # where it is to run
        self.partner: SocketLink | None = None  # answers its stand-ins, on its time
        # The CPU time at which its first step began, which may be before the judge turns to it.
        self.started_at: float | None = None
        with machine.needing("a connection to a worker (socketpair, pipe)"):
            self.socket, theirs = socket.socketpair()
            self._stack, their_stack = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.their_ends = [theirs.detach(), their_stack]
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self.socket.setblocking(False)
        self._outbox = memoryview(b"")
        self._poll = select.poll()
        self._used = 0.0
        self.begin(math.inf)

    def begin(self, seconds_in_all: float) -> None:
        super().begin(seconds_in_all)
        self._seconds = self._slept = self._slept_in_all = self._next_look = 0.0
        self._step_started: float | None = None
        self._check_started: float | None = None

    def allow(self, seconds: float) -> None:
        self._seconds = seconds
        self._step_started, self.started_at, self._slept = self.started_at, None, 0.0
        self._next_look = self._next_look or time.monotonic() + TICK_SECONDS

    @property
    def has_unsent(self) -> bool:
        return bool(self._outbox)

    def send(self, message: Message) -> None:
        self._outbox = memoryview(bytes(self._outbox) + protocol.frame(message))
        self._flush()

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

    def end(self, fault: Fault) -> Fault:
        if fault.kind in _STALLS and self._signal(signal.SIGXCPU):  # it answers with its stack
            self._signal(signal.SIGTERM)
            _await_end(self.pid)
        dump = ""
        with contextlib.suppress(BlockingIOError):
            dump = os.read(self._stack, _MAX_DUMP).decode(errors="replace")
        if fault.kind == "crash" and dump:
            fault.message = CRASHED
        elif fault.kind == "crash":
            self.interrupted = True
            fault.message = self.host.explain_silence(self) or fault.message
        self._kill()
        fault.frames = dumped_frames(dump, self.root)
        return fault

    def examine(self, fault: Fault) -> None:
        if fault.short_of:
            self.host.require(fault.short_of, self)

    def close_their_ends(self) -> None:
        while self.their_ends:
            os.close(self.their_ends.pop())

    def close(self) -> None:
        if self.socket.fileno() >= 0:
            self._kill()
            self.close_their_ends()
            self.socket.close()
            os.close(self._stack)
        if self.partner:
            self.partner.close()

    def _kill(self) -> None:
        if self._signal(signal.SIGKILL):
            self.host.killed.add(self.pid)

    def _signal(self, number: int) -> bool:
        with contextlib.suppress(OSError):
            if self.pid and os.getpgid(self.pid) == self.group:  # never a reused id
                os.kill(self.pid, number)
                return True
        return False

    def _flush(self) -> None:
        try:
            self._outbox = self._outbox[self.socket.send(self._outbox) :]
        except BlockingIOError:
            pass
        except ConnectionError:
            self._outbox = memoryview(b"")

    def _receive(self, size: int) -> tuple[bytes, list[tuple[int, int, bytes]]]:
        while True:
            events = select.POLLIN | select.POLLOUT if self._outbox else select.POLLIN
            self._poll.register(self.socket, events)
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
        if self._next_look > self.host.deadline:
            raise Lost("deadline")
        usage = _usage(self.pid or self.group)
        if usage is None:
            return False
        used, running = usage.seconds, usage.is_running
        if self.partner and (helping := _usage(self.partner.pid)):
            used += helping.seconds
            # The two take turns, so neither need be running at the moment of looking.
            running = running or helping.is_running or used > self._used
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
        # Unless the judge had to wait, the step may be over and its replies unread.
        if self.pid and waited and used - self._step_started > self._seconds:
            raise Lost("timeout", f"{self._seconds:g} s of CPU time on one call")
        if self.pid and used - self._check_started > in_all:
            raise Lost("timeout", f"{in_all:g} s of CPU time on one check")
        if self._slept > SLEEP_FACTOR * self._seconds or self._slept_in_all > in_all:
            raise Lost("sleep")
        return True


class _ForkedSession(RemoteSession):
    """A session whose process, if nothing went wrong, may wait for another check."""

    link: SocketLink
    idle: list[SocketLink] | None = None  # where its process may wait

    @property
    def is_working(self) -> bool:
        return bool(self._awaited) and not self.link.has_unsent

    def _gather(self) -> list[Reply]:
        replies, partner = super()._gather(), self.link.partner
        # Without its reference, the worker has run the student's own faulty functions.
        if partner and not self.lost and not _usage(partner.pid):
            self.link.interrupted = True
            partner.host.explain_silence(partner)
        return replies

    def close(self) -> None:
        spoilt = self.lost or self._awaited or self.link.interrupted
        # The host starts another list whenever the processes in the old one are of no more use.
        if self.idle is self.link.host.idle and not spoilt:
            self.link.host.idle.append(self.link)
        else:
            self.link.close()


class ConfinedHost(Host):
    """A confined process that has imported the submission, and forks a worker for each check.

    Stand-ins are answered by a second such host, which has imported the reference.
    """

    def __init__(
        self,
        order: Load,
        limits: Limits,
        deadline: float,
        server: ForkServer,
        reference: ConfinedHost | None = None,
        width: int = 1,
    ) -> None:
        super().__init__(order, limits, deadline)
        self._server, self._reference, self.width = server, reference, width
        self.killed: set[int] = set()  # the processes that the judge itself has ended
        self._control: SocketLink | None = None  # to the host's own process
        self._spare: SocketLink | None = None  # the import that `restart` will need
        self._wants_spare = width > 1
        self._turns = itertools.count()
        self.idle: list[SocketLink] = []
        self._stand_ins: list[str] = []  # of the processes that are idle

    @property
    def has_stand_ins(self) -> bool:
        return self._reference is not None

    def run(self, tasks: Iterable[Task[T]], failed: Callable[[T], bool]) -> list[T]:
        outcomes = super().run(tasks, failed)
        if self._wants_spare and self.import_seconds < QUICK_IMPORT_SECONDS:
            self._wants_spare = False
            with contextlib.suppress(MachineFault):  # there may be room once this host is gone
                self._spare = self._start_import()
        return outcomes

    def restart(self) -> None:
        spare, self._spare = self._spare, None
        try:
            self.close()
        finally:
            self._spare = spare

    def close(self) -> None:
        spare, self._spare = self._spare, None
        self._release()
        if spare:
            self._server.release(spare.group)
            spare.close()
        if self._reference:
            self._reference.close()

    def launch(self) -> Link:
        self._control, self._spare = self._spare or self._start_import(), None
        return self._control

    def converse(self, link: Link, check: Begin, reuse: bool) -> Session:
        if check.stand_ins != self._stand_ins:  # a process keeps the stand-ins it started with
            self._end_idle()
            self._stand_ins = check.stand_ins
        reused = reuse and bool(self.idle)
        worker = self.idle.pop() if reused else self._new_worker()
        worker.started_at = None if reused else 0.0
        session = _ForkedSession(worker, check, self.order, reused)
        session.idle = self.idle if reuse else None
        return session

    def first_ready(self, sessions: list[Session]) -> int:
        """A long check must not keep the other process idle. A slow one is watched instead."""
        sockets = []
        for index, session in enumerate(sessions):
            if not (isinstance(session, _ForkedSession) and session.is_working):
                return index
            sockets.append(session.link.socket)
        ready = select.select(sockets, [], [], TICK_SECONDS)[0] if sockets[1:] else []
        return sockets.index(ready[0]) if ready else 0

    def explain_silence(self, link: SocketLink) -> str:
        """Finds out why a process ended without a word, which takes ending its whole host.

        Only the fork server can be trusted with an exit status, and a worker becomes its child
        when the host is gone. No confined process can send SIGKILL, so that signal came from the
        machine. Returns what the submission did to deserve it, if anything.
        """
        if not self._control or link.group != self._control.group:
            return ""  # it was ended with an earlier host
        wanted_bytes = self._wanted_bytes(link)
        ended = {link.pid} if link.pid and _await_end(link.pid) else set()
        if not _usage(link.group):
            ended.add(link.group)
        ended -= self.killed
        needs: list[Resource] = ["memory"] if link.pid else ["memory", "processes", "disk"]
        needs = [need for need in needs if self._depends_on(need, link)]
        report = self._release()
        assert report is not None
        if report.overfull:
            megabytes, files = machine.DISK_BYTES >> 20, machine.DISK_FILES
            return f"it wrote more than the limit of {megabytes} MB or {files} files"
        if ended.intersection(report.killed):
            if (
                report.count > _ORDINARY_PROCESSES
                or report.peak_bytes > 2 * self.order.memory_bytes
            ):
                return f"it used far more memory than the limit of {self.limits.memory_mb} MB"
            raise MachineFault(KILLED)
        for need in needs:
            _require(need, link, wanted_bytes)
        return ""

    def require(self, resource: Resource, link: SocketLink) -> None:
        """Raises `MachineFault` if the resource is short even with the submission gone."""
        wanted_bytes = self._wanted_bytes(link)
        try:
            if self._depends_on(resource, link):
                _require(resource, link, wanted_bytes)
        except MachineFault:
            self._release()
            _require(resource, link, wanted_bytes)

    def _depends_on(self, resource: Resource, link: SocketLink) -> bool:
        """A scratch folder that cannot be seen from here is a file system of the host's own."""
        return resource != "disk" or os.path.exists(link.root)

    def _wanted_bytes(self, link: SocketLink) -> int:
        """What this process must be able to map, to have as much as a worker is promised."""
        if link is self._control:
            return machine.IMPORT_BYTES + self.order.memory_bytes
        host, own = _usage(link.group), _usage(os.getpid())
        imported = max(host.mapped_bytes - own.mapped_bytes, 0) if host and own else 0
        return imported + self.order.memory_bytes

    def answering(self, functions: list[str], cores: list[int]) -> SocketLink:
        """A connection on which these functions, and only these, can be called."""
        if self.loaded() is None:
            raise RuntimeError(f"the reference could not be imported: {self._failure}")
        link = self._fork(cores)
        link.send(protocol.Answer(functions))
        link.allow(self.limits.total_seconds)
        try:
            link.await_greeting()
        except Lost as lost:
            with contextlib.closing(link):
                link.end(lost.fault)
            raise MachineFault("A process for the reference's stand-ins did not start.") from None
        link.socket.setblocking(True)
        return link

    def _start_import(self) -> SocketLink:
        order, link = self.order, SocketLink(self)
        # Each file may stand in a folder of its own, and take a block more than its size.
        sent_bytes = sum(len(data) + 8192 for data in order.files.values())
        disk = machine.DISK_BYTES + sent_bytes, machine.DISK_FILES + 3 * len(order.files)
        try:
            request = Start(order.forbidden, order.memory_bytes, *disk)
            request.imports = late_imports(order.files, order.available)
            started = self._server.start(request, link.their_ends)
        except BaseException:
            link.close()
            raise
        link.close_their_ends()
        link.group, link.root = started.pid, os.path.join(started.scratch, "submission")
        link.send(order)
        return link

    def _new_worker(self) -> SocketLink:
        # Left alone, the kernel often wakes two workers on one core while another is idle.
        cores = sorted(os.sched_getaffinity(0))[next(self._turns) % self.width :: self.width]
        if not self._stand_ins:
            return self._fork(cores)
        assert self._reference is not None
        return self._fork(cores, self._reference.answering(self._stand_ins, cores))

    def _fork(self, cores: list[int], partner: SocketLink | None = None) -> SocketLink:
        assert self._control is not None
        link = SocketLink(self)
        link.group, link.root = self._control.group, self._control.root
        link.partner, link.cores = partner, cores
        descriptors = [*link.their_ends, partner.socket.fileno()] if partner else link.their_ends
        with contextlib.suppress(OSError):  # a host that is gone shows as a lost check
            socket.send_fds(self._control.socket, [b"+"], descriptors)
        link.close_their_ends()
        return link

    def _end_idle(self) -> None:
        idle, self.idle = self.idle, []
        for link in idle:
            link.close()

    def _release(self) -> Released | None:
        control, self._control, self._link = self._control, None, None
        try:
            return self._server.release(control.group) if control else None
        finally:
            self._end_idle()
            if control:
                control.close()
            self.killed.clear()


def _require(resource: Resource, link: SocketLink, memory_bytes: int) -> None:
    import resource as rlimits

    # Root is not bound by this limit, so trying it here would not show it. Workers are.
    processes = rlimits.getrlimit(rlimits.RLIMIT_NPROC)[1]
    if resource == "processes" and 0 <= processes < 2 * machine.PROCESSES:
        raise MachineFault(
            f"The grading machine allows only {processes} processes (fork; see `ulimit -u`)."
        )
    machine.require(resource, os.path.dirname(os.path.dirname(link.root)), memory_bytes)
