"""The process that starts and ends confined hosts, and the judge's handle on it.

The fork server starts before any secret is loaded and never runs a submission. It forks a host for
each phase of each grading; `forked` has what happens in there.
"""

from __future__ import annotations

import contextlib
import gc
import os
import select
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import msgpack

from ..errors import MachineFault, Refusal
from .interpreter import ONE_THREAD, clean_python
from .machine import needing
from .protocol import Message, Record

if TYPE_CHECKING:
    from subprocess import Popen

    from .linux import Confinement

_MAX_MESSAGE = 1 << 16
_WATCH_SECONDS = 0.02


class Configure(Message):
    """Says what no host may read, and which libraries the assignment offers."""

    secrets: list[str]
    available: list[str]


class Start(Message):
    """Asks for a host with these limits. Its socket and the pipe for its stack come along."""

    forbidden: list[str]
    memory_bytes: int
    disk_bytes: int
    disk_files: int
    imports: tuple[str, ...] = ()  # parts of a preloaded library that the submission will need


class Started(Record):
    """The new host, or why there is none."""

    pid: int = 0
    scratch: str = ""
    unconfinable: str = ""
    machine_fault: str = ""


class Release(Message):
    """Asks for the end of a host, of all that it started, and of its scratch folder."""

    pid: int


class Released(Record):
    """What the kernel knew of a host's processes when they had all ended."""

    killed: list[int]  # those that SIGKILL ended, whoever sent it
    count: int
    peak_bytes: int  # the most memory that each had beyond the fork server's, added up
    overfull: bool  # it was ended early, for filling its scratch folder


def _unconfinable(reason: str) -> Refusal:
    return Refusal(
        f"Submissions cannot be confined here: {reason}. Grade on Linux 5.13 or newer, or pass "
        "--trusted if you would run this code yourself."
    )


class ForkServer:
    """The judge's handle on a fork server. Hosts made from it hold none of the judge's memory."""

    def __init__(self, *, by_fork: bool = False) -> None:
        """`by_fork` saves importing NumPy again. It is safe only before any secret is loaded."""
        if sys.platform != "linux":
            raise _unconfinable("this is not Linux")
        self._configured: Configure | None = None
        self._process: Popen[bytes] | None = None
        self._turn = threading.Lock()  # or one thread could get the host that another asked for
        self._fault = ""  # raised only when a host is wanted, so that it lands in a result
        try:
            with needing("a process to start workers from (fork)"):
                self._launch(by_fork)
        except MachineFault as fault:
            self._fault = str(fault)

    def _launch(self, by_fork: bool) -> None:
        self._connection, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            if by_fork:
                self._pid = os.fork() or serve(theirs.fileno())
            else:
                import subprocess

                code = f"from grader.sandbox.forkserver import serve; serve({theirs.fileno()})"
                self._process = subprocess.Popen(
                    clean_python(code), pass_fds=[theirs.fileno()], env=os.environ | ONE_THREAD
                )

    def protect(self, secrets: Iterable[Path], available: Iterable[str] = ()) -> None:
        """Sets what later hosts cannot read, and has heavy libraries imported ahead of them."""
        request = Configure([str(path.absolute()) for path in secrets], list(available))
        if request != self._configured and not self._fault:
            self._configured = request
            with contextlib.suppress(OSError):  # a server that is gone shows at the next request
                self._connection.send(msgpack.encode(request))

    def start(self, request: Start, descriptors: list[int]) -> Started:
        started = msgpack.decode(self._ask(request, descriptors), type=Started)
        if started.unconfinable:
            raise _unconfinable(started.unconfinable)
        if started.machine_fault:
            raise MachineFault(started.machine_fault)
        return started

    def release(self, pid: int) -> Released:
        """Returns once a host, all that it started and its scratch folder are gone."""
        return msgpack.decode(self._ask(Release(pid), []), type=Released)

    def _ask(self, request: Message, descriptors: list[int]) -> bytes:
        if not self._fault:
            with self._turn, contextlib.suppress(OSError):
                socket.send_fds(self._connection, [msgpack.encode(request)], descriptors)
                if answer := self._connection.recv(_MAX_MESSAGE):
                    return answer
        raise MachineFault(
            self._fault
            or "The process that starts workers has ended. The grading machine may have killed it "
            "for lack of memory."
        )

    def close(self) -> None:
        if self._fault:
            return
        self._connection.shutdown(socket.SHUT_RDWR)  # forks of the judge may hold copies
        self._connection.close()
        if self._process:
            self._process.wait()
        else:
            os.waitpid(self._pid, 0)


def serve(descriptor: int) -> int:
    """Is the fork server until the judge is gone, and never returns."""
    try:
        os.setsid()  # outlives a kill of the judge's process group for long enough to clean up
        os.chdir("/")
        null = os.open(os.devnull, os.O_RDWR)
        for standard in (0, 1, 2):
            os.dup2(null, standard)
        os.closerange(3, descriptor)
        os.closerange(descriptor + 1, 4096)
        _HostStarter(socket.socket(fileno=descriptor)).run()
    finally:
        os._exit(0)


class _HostStarter:
    """The fork server's own side: the hosts that are running, and how to confine the next."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.hosts: dict[int, tuple[str, Start]] = {}  # each one's scratch folder and limits
        self.overfull: set[int] = set()
        self.confinement: Confinement | None = None
        self.failure = Started(unconfinable="the fork server was not told what to protect")
        # Imported now, while the judge is still reading the assignment.
        with contextlib.suppress(Exception):  # `configure` meets the error again, and reports it
            from . import forked  # noqa: F401

    def run(self) -> None:
        try:
            while self._answer_next():
                pass
        finally:
            for pid in list(self.hosts):
                self.release(pid)

    def _answer_next(self) -> bool:
        pause = _WATCH_SECONDS
        while self.hosts and not select.select([self.connection], [], [], pause)[0]:
            started = time.process_time()
            self._end_overfull()
            pause = max(_WATCH_SECONDS, 4 * (time.process_time() - started))  # for a large upload
        data, descriptors, _, _ = socket.recv_fds(self.connection, _MAX_MESSAGE, 2)
        if not data:
            return False
        request = msgpack.decode(data, type=Configure | Start | Release)
        if isinstance(request, Configure):
            self.configure(request)
        elif isinstance(request, Start):
            self.connection.send(msgpack.encode(self.start(request, descriptors)))
        else:
            self.connection.send(msgpack.encode(self.release(request.pid)))
        for descriptor in descriptors:
            os.close(descriptor)
        return True

    def configure(self, request: Configure) -> None:
        self.confinement = None
        try:
            with needing("what it takes to set up workers"):
                from . import forked

                self.confinement = forked.prepare(request.secrets, request.available)
        except (Refusal, ImportError) as refusal:
            self.failure = Started(unconfinable=str(refusal))
        except MachineFault as fault:
            self.failure = Started(machine_fault=str(fault))
        except Exception as error:  # as from a library that is installed but broken
            self.failure = Started(machine_fault=f"Workers could not be set up: {error!r:.500}")
        gc.freeze()  # a collection would touch, and so copy, every page that a fork shares
        gc.enable()

    def start(self, request: Start, descriptors: list[int]) -> Started:
        if self.confinement is None:
            return self.failure
        from . import forked, libraries

        libraries.import_early(request.imports)
        home, scratch = self.confinement.scratch_home, ""
        try:
            with needing(f"a scratch folder in {home} (mkdir)"):
                scratch = os.path.realpath(tempfile.mkdtemp("", "numgrade-", home))
            with needing("a process for the submission (fork)"):
                pid = forked.fork_host(
                    self.confinement, request, scratch, self.connection, descriptors
                )
        except MachineFault as fault:
            shutil.rmtree(scratch, ignore_errors=True)
            return Started(machine_fault=str(fault))
        self.hosts[pid] = scratch, request
        return Started(pid, scratch)

    def release(self, pid: int) -> Released:
        import resource
        import subprocess

        _kill_group(pid)
        endings = [os.wait4(pid, 0)]
        with contextlib.suppress(ChildProcessError):
            while True:
                endings.append(os.wait4(-pid, 0))
        scratch, _ = self.hosts.pop(pid)
        try:
            shutil.rmtree(scratch)
        except (OSError, RecursionError):  # unreadable or very deep folders
            subprocess.run(["chmod", "-R", "u+rwx", scratch], check=False)
            subprocess.run(["rm", "-rf", scratch], check=False)
        overfull = pid in self.overfull
        self.overfull.discard(pid)
        own_kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return Released(
            [ended for ended, status, _ in endings if os.WTERMSIG(status) == signal.SIGKILL],
            len(endings),
            sum(max(usage.ru_maxrss - own_kilobytes, 0) << 10 for _, _, usage in endings),
            overfull,
        )

    def _end_overfull(self) -> None:
        """A scratch folder that is a file system of its own looks empty from here."""
        for pid, (scratch, limits) in self.hosts.items():
            if pid not in self.overfull and not _fits(scratch, limits):
                self.overfull.add(pid)
                _kill_group(pid)


def _kill_group(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)  # it may not lead its group yet
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def _fits(scratch: str, limits: Start) -> bool:
    """Whether a folder is within its limits. One that cannot be listed could hide anything."""
    files, size, folders = 0, 0, [scratch]
    try:
        while folders:
            with contextlib.suppress(FileNotFoundError), os.scandir(folders.pop()) as entries:
                for entry in entries:
                    files += 1
                    size += entry.stat(follow_symlinks=False).st_size
                    if files > limits.disk_files or size > limits.disk_bytes:
                        return False
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
    except OSError:
        return False
    return True
