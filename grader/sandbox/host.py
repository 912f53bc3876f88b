"""The judge's view of a worker, whichever way it was started."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import Generic, TypeVar

import msgspec

from ..config import Limits
from ..errors import MachineFault
from . import protocol
from .caller import FUNCTION_MARK, holds_functions, replies_with_callbacks
from .faults import MAX_FRAMES
from .protocol import Begin, Call, Fault, Frame, Load, Lost, Message, Reply

T = TypeVar("T")
IMPORT_SECONDS = 30.0
CALLS_PER_CHECK = 12  # a whole check may take as long as this many calls
STAND_IN_FACTOR = 4  # each call of a stand-in is a round trip to another process
_OWN_DOING = ("unwritten", "syntax", "halted")  # no earlier check can have caused these
MAX_RESTARTS = 3  # stray statements skipped one by one before all of them are
MAX_STATEMENTS = 100_000
_BYTES_PER_REPLY = 4096  # beside the value: what was printed, or an exception
CRASHED = "it crashed the interpreter (a segmentation fault or abort)"
KILLED = (
    "The grading machine killed a worker (SIGKILL) that was within its limits, most likely for "
    "lack of memory."
)


class Link(ABC):
    """Frames to and from one worker process, within limits on time and size."""

    def __init__(self, root: str) -> None:
        self.root = root  # the folder that holds the submission's files
        self.frames = protocol.FrameReader(self.read)
        self.seconds_in_all = math.inf
        self.interrupted = False  # something happened that may not be this check's doing

    def begin(self, seconds_in_all: float) -> None:
        """Starts the clocks for a check."""
        self.seconds_in_all, self.interrupted = seconds_in_all, False

    @abstractmethod
    def allow(self, seconds: float) -> None:
        """Gives the worker this long for its next step."""

    @abstractmethod
    def send(self, message: Message) -> None:
        """Queues a message without waiting for the worker."""

    @abstractmethod
    def read(self) -> bytes:
        """More bytes, or none at the end. Raises `Lost` when the worker's time is up."""

    def receive(self) -> Message:
        message = self.frames.receive(protocol.from_worker)
        if message is None:
            raise Lost("crash", "it ended the Python process (os._exit, or a kill)")
        return message

    @abstractmethod
    def end(self, fault: Fault) -> Fault:
        """Ends a lost worker, and adds the cause and the line. May raise `MachineFault`."""

    @abstractmethod
    def examine(self, fault: Fault) -> None:
        """Raises `MachineFault` if the machine really lacks what the fault was short of."""


def _unexpected_callback(request: bytes) -> bytes:
    raise Lost("garbled")


class Session(ABC):
    """One check's conversation with the code under test."""

    def __init__(self) -> None:
        self.called: set[str] = set()  # the other graded functions that the check reached
        self.stood_in: set[str] = set()  # those of them for which the reference really answered
        self.on_callback: Callable[[bytes], bytes] = _unexpected_callback  # may raise `Lost`

    @abstractmethod
    def submit(self, calls: list[Call]) -> None: ...

    @abstractmethod
    def collect(self) -> list[Reply]:
        """A reply for each call submitted. A fault may cut the list short, and is then its last."""

    def call(self, call: Call) -> Reply:
        self.submit([call])
        return self.collect()[0]

    def note(self, fault: Fault) -> None:  # noqa: B027 - only a worker's faults are looked into
        """Tells of a fault that came inside a reply's data. It may prove to be the machine's."""

    def restart_clock(self, seconds_in_all: float) -> None:  # noqa: B027 - not all are timed
        """Gives the calls from here on this long in all, as if a new check began."""

    def close(self) -> None:  # noqa: B027 - not every session holds anything
        pass


class RemoteSession(Session):
    """A session with a worker process, which believes nothing that breaks the protocol."""

    def __init__(self, link: Link, check: Begin, order: Load, reused: bool = False) -> None:
        super().__init__()
        self.link, self.check, self.order = link, check, order
        self.reused = reused  # its process ran another check before
        self.lost: Fault | None = None  # why its process is gone
        self.last_fault: Fault | None = None
        self.machine_fault: MachineFault | None = None
        self._awaited: list[Call] = []
        self._held_back: list[Call] = []
        self._slack = STAND_IN_FACTOR if check.stand_ins else 1
        link.begin(CALLS_PER_CHECK * self._slack * check.seconds)
        link.send(check)

    def restart_clock(self, seconds_in_all: float) -> None:
        self.link.begin(seconds_in_all)

    def submit(self, calls: list[Call]) -> None:
        if holds_functions(calls):  # their source must not reach the worker
            self._held_back = calls
            return
        self._awaited = calls
        self.link.seconds_in_all += self._slack * sum(call.seconds for call in calls)
        if not self.lost:
            # A failure in a reused process is repeated, so only a new one must trace a crash.
            self.link.send(protocol.Run(calls, promptly=not self.reused))

    def collect(self) -> list[Reply]:
        if self.machine_fault:
            raise self.machine_fault
        if calls := self._held_back:
            self._held_back = []
            return replies_with_callbacks(self, calls)
        if self.lost:
            return [Reply(fault=self.lost)]
        try:
            return self._gather() if self._awaited else []
        except MachineFault as fault:
            self.machine_fault, self.link.interrupted = fault, True
            raise

    def _gather(self) -> list[Reply]:
        replies: list[Reply] = []
        count = len(self._awaited)
        self._make_room()
        try:
            while self._take(replies):
                pass
        except Lost as lost:
            self.lost = self.link.end(lost.fault)
            replies = [*replies[: count - 1], Reply(fault=self.lost)]
        faults = (reply.fault for reply in replies if reply.fault and reply.fault.short_of)
        if shortage := next(faults, None):
            self.note(shortage)
        self._awaited, self.last_fault = [], replies[-1].fault
        return replies

    def note(self, fault: Fault) -> None:
        self.last_fault = fault
        if fault.short_of:
            self.link.interrupted = True
            self.link.examine(fault)

    def _make_room(self) -> None:
        replies = len(self._awaited) + 16
        self.link.frames.room = self.order.result_bytes + _BYTES_PER_REPLY * replies

    def _answer(self, callback: protocol.Callback) -> None:
        if FUNCTION_MARK in callback.request:
            raise Lost("garbled")
        awaited = self._awaited
        try:
            response = self.on_callback(callback.request)
        finally:
            self._awaited = awaited  # the staff's code may have made calls of its own
        if self.lost:
            raise Lost(self.lost.kind, self.lost.message)
        self._make_room()
        self.link.send(protocol.Returned(response))

    def _take(self, replies: list[Reply]) -> bool:
        """Adds the worker's next replies, and says whether more are to come."""
        seconds = self._slack * (self._awaited[len(replies)].seconds or self.check.seconds)
        self.link.allow(seconds)
        message = self.link.receive()
        while not isinstance(message, protocol.Replies):
            if isinstance(message, protocol.Called) and message.function in self.order.functions:
                self.called.add(message.function)
                if message.stood_in and message.function in self.check.stand_ins:
                    self.stood_in.add(message.function)
            elif isinstance(message, protocol.Callback):
                self._answer(message)
                self.link.allow(seconds)
            elif not isinstance(message, protocol.Reached):  # as by an import inside a function
                raise Lost("garbled")  # or `Spent`, and then the check is repeated
            message = self.link.receive()
        if any(FUNCTION_MARK in reply.data + reply.after for reply in message.replies):
            raise Lost("garbled")  # only the bank's source may ever become code
        replies += message.replies
        missing = len(self._awaited) - len(replies)
        if not message.replies or missing < 0 or (message.more and not missing):
            raise Lost("garbled")
        if missing and not message.more and not replies[-1].fault:
            raise Lost("garbled")
        return message.more


class Task(msgspec.Struct, Generic[T]):
    """One check for `Host.run`: `calls` are submitted, and then `judge` gets the session.

    A task that fails may be run and judged a second time, and only that outcome is returned.
    """

    begin: Begin
    calls: list[Call]
    judge: Callable[[Session], T]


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
        self._fatal: set[str] = set()  # functions whose checks have cost a process

    @property
    @abstractmethod
    def has_stand_ins(self) -> bool:
        """Whether the reference is at hand to stand in for functions at fault."""

    @abstractmethod
    def launch(self) -> Link:
        """Starts a new worker, and sends it the submission."""

    @abstractmethod
    def converse(self, link: Link, check: Begin, reuse: bool) -> Session: ...

    @abstractmethod
    def close(self) -> None:
        """Ends every process and removes the scratch folder. The host can be used again."""
        self._link = None

    def restart(self) -> None:
        """From here on, checks share no process and no file with those that ran before."""
        self.close()

    def first_ready(self, sessions: list[Session]) -> int:
        """Which of the running sessions to attend to next."""
        return 0

    def prepare(self) -> None:
        """Starts the import without waiting for it."""
        if self._link is None:
            self._link, self._ready = self.launch(), False
            self._launched_at = time.monotonic()

    def open(self, check: Begin) -> Session:
        """A session in a new process. The caller closes it."""
        return self._open(check, reuse=False)

    def run(self, tasks: Iterable[Task[T]], failed: Callable[[T], bool]) -> list[T]:
        """Each task's outcome, in order, as a new process would have given it.

        A task is taken from `tasks` only when there is room to start it.
        """
        outcomes: dict[int, T] = {}
        running: list[tuple[int, Task[T], Session]] = []

        def finish_one() -> None:
            index, task, session = running.pop(self.first_ready([job[2] for job in running]))
            outcomes[index] = self._finish(task, session, failed)

        try:
            for index, task in enumerate(tasks):
                # A hang in a reused process is sat out twice.
                reuse = task.begin.function not in self._fatal
                running.append((index, task, self._start(task, reuse)))
                if len(running) == self.width:
                    finish_one()
            while running:
                finish_one()
        finally:
            for _, _, session in running:
                session.close()
        return [outcomes[index] for index in sorted(outcomes)]

    def _start(self, task: Task[T], reuse: bool) -> Session:
        session = self._open(task.begin, reuse)
        if task.calls:
            session.submit(task.calls)
        return session

    def _finish(self, task: Task[T], session: Session, failed: Callable[[T], bool]) -> T:
        """Runs the task again, alone and in a new process, if its outcome is in doubt."""
        with suppress(MachineFault):  # it may have passed by now
            outcome = self._judge(task, session)
            if not isinstance(session, RemoteSession):
                return outcome
            fault = session.last_fault
            if not session.link.interrupted:
                is_own_doing = fault and fault.kind in _OWN_DOING
                if session.reused and (session.lost or failed(outcome)) and not is_own_doing:
                    return self._finish(task, self._start(task, reuse=False), failed)
                return outcome
            if fault and fault.short_of in ("disk", "processes"):
                self.close()  # an earlier check may have used them up
        return self._judge(task, self._start(task, reuse=False))

    def _judge(self, task: Task[T], session: Session) -> T:
        with closing(session):
            outcome = task.judge(session)
        if isinstance(session, RemoteSession):
            if session.machine_fault:  # the body of a check may have caught it
                raise session.machine_fault
            if session.lost and not session.reused:
                self._fatal.add(task.begin.function)
        return outcome

    def _open(self, check: Begin, reuse: bool) -> Session:
        if time.monotonic() > self.deadline:
            return _FailedSession(Fault("deadline"))
        link = self.loaded()
        return self.converse(link, check, reuse) if link else _FailedSession(self._failure)

    def loaded(self) -> Link | None:
        while not self._failure:
            self.prepare()
            link = self._link
            assert link is not None
            try:
                self._ready = self._ready or self._await_import(link)
            finally:
                if not self._ready:
                    self.close()
            if self._ready:
                return link
        return None

    def _await_import(self, link: Link) -> bool:
        """A top-level statement that hangs or crashes is left out of the next try."""
        reached = None
        statement_seconds = max(self.limits.call_seconds, self.order.answer_seconds)
        link.frames.room = 100 * MAX_STATEMENTS
        link.begin(CALLS_PER_CHECK * IMPORT_SECONDS)
        try:
            while True:
                stray = reached and not reached.is_import
                link.allow(statement_seconds if stray else IMPORT_SECONDS)
                message = link.receive()
                if isinstance(message, protocol.Loaded):
                    break
                if isinstance(message, protocol.Refused) and reached is None:
                    raise MachineFault(message.problem)
                if not isinstance(message, protocol.Reached):
                    raise Lost("garbled")
                reached = message
        except Lost as lost:
            fault = link.end(lost.fault)
            if reached is None and fault.kind != "deadline":
                raise MachineFault(
                    "A worker ended before it had read any of the submission. The grading machine "
                    "may be short of memory or disk space."
                ) from None
            self._skip(Frame(reached.file, reached.line) if reached else Frame("", 0), fault)
            return False
        problems = message.problems[:MAX_FRAMES]
        for problem in problems:
            link.examine(problem)
            if self._link is not link:  # the statement had used up the machine, and was ended
                self._skip(problem.frames[0] if problem.frames else Frame("", 0), problem)
                return False
        self.problems = self._stalls + problems
        self.import_seconds = time.monotonic() - self._launched_at
        return True

    def _skip(self, statement: Frame, fault: Fault) -> None:
        fault = Fault(fault.kind, fault.message, [statement], fault.types)
        skipped = [*self.order.skipped, (statement.file, statement.line)]
        if len(skipped) > 2 * MAX_RESTARTS or not statement.line or fault.kind == "deadline":
            self._failure = fault
        self._stalls.append(fault)
        self.order = msgspec.structs.replace(
            self.order, skipped=skipped, definitions_only=len(skipped) >= MAX_RESTARTS
        )


class _FailedSession(Session):
    """Answers every call with the reason why there is no worker."""

    def __init__(self, fault: Fault | None) -> None:
        super().__init__()
        self._fault = fault

    def submit(self, calls: list[Call]) -> None:
        pass

    def collect(self) -> list[Reply]:
        return [Reply(fault=self._fault)]
