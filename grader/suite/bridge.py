"""The suite's connection to the worker, by way of the judge."""

from __future__ import annotations

import io
import math
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Collection, Sequence
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from msgspec import msgpack

from ..sandbox.caller import Caller
from ..sandbox.commands import Command, Ending, FileRequest
from ..sandbox.exceptions import Raised, rebuilt
from ..sandbox.generators import SharedGenerators
from ..sandbox.given import GivenNames
from ..sandbox.guard import Guard
from ..sandbox.host import Lost, Session
from ..sandbox.modules import ANY_OBJECT, behind
from ..sandbox.patches import PatchFinder, Place
from ..sandbox.protocol import Call, Callback, Channel, Fault, Reply, Returned
from ..sandbox.proxy import Proxy, Request, Response
from ..sandbox.shared_files import Changes, Lender
from ..values.codec import Unsendable
from .folder import is_staff_code, place_of
from .messages import Abandoned, Ask, AtStake, Failure, Order, Relayed, Shortage, to_runner

CALLS_PER_TEST = 24  # each side may use the CPU time of this many calls on one test
SLOWER_THAN_REFERENCE = 5  # one call may take this many times the reference's whole test
CALLS_PER_SCRIPT = 5  # unless the test gives a timeout of its own
# Run natively, these are exceptions that a test may expect.
_CATCHABLE = ("exception", "unwritten", "exit", "input", "recursion")
_INSPECTED = {"type": type, "ABCMeta": type, "function": FunctionType, "method": MethodType}
_WARNINGS = {kind.__name__: kind for kind in Warning.__subclasses__()}
# Watching for warnings slows every call, so it is done only for a suite that has one of these.
_ABOUT_WARNINGS = {"warnings", "filterwarnings", "warns", "recwarn", "errstate", "seterr"}
_ABOUT_WARNINGS |= {"assertWarns", "assertWarnsRegex", "assert_warns", "assert_no_warnings"}


class Fatal(Exception):
    """Ends a test, which has failed whether or not it catches this."""


class RelayedSession(Session):
    """The judge's session with the worker, as the process that runs the tests sees it."""

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def submit(self, calls: list[Call]) -> None:
        self._channel.send(Ask(*calls))

    def collect(self) -> list[Reply]:
        try:
            while isinstance(message := self._channel.receive(to_runner), Callback):
                self._channel.send(Returned(self.on_callback(message.request)))
        except Lost as lost:
            self.abandon(Failure(fault=lost.fault))
        except BaseException as error:  # the suite's own alarm, which leaves a reply unread
            self.abandon(Failure(f"{type(error).__name__}: {error}"))
        if not isinstance(message, Relayed):
            os._exit(0)
        return [message.reply]

    def note(self, fault: Fault) -> None:
        if fault.short_of:
            self._channel.send(Shortage(fault))

    def abandon(self, failure: Failure) -> NoReturn:
        self._channel.send(Abandoned(failure))
        os._exit(0)


class Bridge(Caller):
    """Calls student code for a suite, which shares its streams, files and patches with it."""

    session: RelayedSession
    max_callbacks = math.inf  # the test's own clock bounds them

    def __init__(self, order: Order, channel: Channel, words: set[str]) -> None:
        """`words` are all those in the suite's text."""
        self.order, self.channel, self.habits, self.words = order, channel, order.plan.habits, words
        learning = order.mode == "learning"
        super().__init__(
            RelayedSession(channel), self.habits.routes, learning, None, order.shielded
        )
        self.routes.add(ANY_OBJECT)
        self.generators = SharedGenerators()
        self.lender = Lender(f"{order.root}/source", self.habits.files, learning, self._copy_files)
        self.doomed: dict[str, Failure] = {}  # tests that have failed, whatever they go on to do
        self.guard = Guard(self.lender, order.student_files, self.habits.evaluated, self.refuse)
        self._finder = PatchFinder(words, lambda file: is_staff_code(order, file))
        self._given = GivenNames(order.plan.given)
        self._patches: dict[Place, Any] = {}
        self._warned: list[tuple[str, str]] = []
        self._stake: list[str] = []
        self._timed: list[str] = []
        self._started = 0.0  # the CPU time at which those were put at stake
        self._lock, self._pid = threading.RLock(), os.getpid()
        if order.mode != "native":
            self._copy_files({}, [])  # the worker moves to the folder that they share

    def stake(self, keys: list[str], is_import: bool = False) -> None:
        """Starts the clocks, which count CPU time so that a busy machine costs nothing.

        The reference has no limit of its own, and is timed to give a slow test a longer one.
        """
        self.channel.send(AtStake(keys))
        limits, allowed = self.order.settings.limits, self.habits.seconds
        if self.order.mode == "grading":
            self.seconds = max((allowed.get(key, 0) for key in keys), default=0)
            seconds = CALLS_PER_TEST * max(self.seconds, limits.call_seconds)
            signal.setitimer(signal.ITIMER_PROF, seconds)
        else:
            started, self._started = self._started, sum(os.times()[:4])
            needed = SLOWER_THAN_REFERENCE * (self._started - started)
            for key in self._timed if needed > limits.call_seconds else ():
                # A power of two, so that building again gives the same bank.
                allowed[key] = max(allowed.get(key, 0), 2.0 ** math.ceil(math.log2(needed)))
            self._timed, self.seconds = [] if is_import else keys, limits.total_seconds
        self._stake = keys

    def fail(self, failure: Failure) -> NoReturn:
        stack = list(traceback.walk_stack(sys._getframe()))
        failure.place = place_of(self.order, reversed(stack))
        for key in self._stake:
            self.doomed.setdefault(key, failure)
        raise Fatal(failure.text or (failure.fault and failure.fault.message))

    def refuse(self, what: str, edit: str = "Set the method on an instance instead.") -> NoReturn:
        self.fail(Failure(f"the test {what}, which numgrade cannot allow.", edit=edit))

    def reject(self, fault: Fault) -> NoReturn:
        self.fail(Failure(fault.message) if fault.kind == "unwritten" else Failure(fault=fault))

    def lose(self, fault: Fault) -> NoReturn:
        self.session.abandon(Failure(fault=fault))

    def exception_for(self, fault: Fault, sent: list[Any]) -> BaseException:
        if fault.kind not in _CATCHABLE or not fault.types:
            return Raised.of(fault)
        return rebuilt(fault, sent, as_raised=False)

    def operate(
        self, proxy: Proxy, operation: str, operands: Sequence[Any], keywords: Sequence[str] = ()
    ) -> Any:
        if operation == "getattr" and operands[1] == "__code__":  # facts, and nothing that can run
            return SimpleNamespace(**self.invoke("code", (proxy,), ()))
        if operation == "getattr" and operands[1] == "__globals__" and "__globals__" in self.words:
            self.refuse("looks at a function's __globals__", "Use vars(module) instead.")
        return super().operate(proxy, operation, operands, keywords)

    def class_of(self, proxy: Proxy) -> type:
        return _INSPECTED.get(type(proxy).__name__, type(proxy))

    def describe(self, value: Any) -> tuple[Any, ...]:
        name = self._given.constants.get(id(value))
        return ("constant", *name) if name else super().describe(value)

    def invoke(
        self,
        operation: str,
        operands: Sequence[Any],
        routes: Collection[str],
        keywords: Sequence[str] = (),
    ) -> Any:
        if os.getpid() != self._pid:
            os._exit(1)  # a fork shares the connection, and none of the state
        with self._lock:
            try:
                if any(names := self._given.newly_imported()):
                    super().invoke("given", names, ())
                if operation != "call":
                    return super().invoke(operation, operands, routes, keywords)
                self._send_patches()
                self._warned = []
                with self.lender.lending(list(operands)) as operands:
                    value = super().invoke(operation, operands, routes, keywords)
                for category, message in self._warned:
                    warnings.warn(message, _WARNINGS.get(category, Warning), stacklevel=4)
                return value
            except Raised as error:  # of a kind that no test may expect
                self.fail(Failure(fault=error.fault))
            except Unsendable as error:
                self.fail(Failure(str(error)))

    def exchange(self, request: Request) -> Response:
        stdin = sys.stdin if isinstance(sys.stdin, io.StringIO) else io.StringIO()
        request.typed = stdin.getvalue()[stdin.tell() :]
        if self.words & _ABOUT_WARNINGS:
            request.errstate = dict(np.geterr())
        response = super().exchange(request)
        self._warned += response.warned
        stdin.read(min(max(response.read, 0), len(request.typed)))
        for stream, text in (sys.stdout, response.out), (sys.stderr, response.err):
            if text:
                stream.write(text)
        return response

    def referred(self, value: Any) -> msgpack.Ext:
        return super().referred(behind(value))

    def path_in_upload(self, path: str) -> str:
        top, _, inside = os.path.relpath(path or ".", self.order.root).partition(os.sep)
        return inside if top in ("source", "submission") else ""

    def module_at(self, path: str) -> str | None:
        """The student's module that a path leads to, whether or not it was uploaded."""
        file = self.path_in_upload(path)
        if file in self.order.plan.files and file.endswith(".py"):
            return file.removesuffix(".py").replace("/", ".")
        return None

    def run_command(self, command: Command) -> Ending:
        self.habits.scripts.add(command.module)
        if command.module in self.order.absent:
            self.fail(Failure(self.order.absent[command.module]))
        timeout, limits = command.seconds, self.order.settings.limits
        command.seconds = timeout or max(CALLS_PER_SCRIPT * limits.call_seconds, self.seconds)
        with self._lock, self.lender.lending_to(command):
            ending = self._ask(command, Ending, seconds=2 * command.seconds + limits.call_seconds)
        if ending.status == -signal.SIGPROF and not timeout:
            self.reject(Fault("timeout", f"{command.seconds:g} s of CPU time on one run"))
        return ending

    def _send_patches(self) -> None:
        patches = self._finder.active(None if self.learning else self.habits.patched)
        self.habits.patched.update(patches)
        before, self._patches = self._patches, patches
        if patches.keys() != before.keys() or any(patches[at] is not before[at] for at in before):
            super().invoke("patch", (tuple(patches.items()),), ())

    def _copy_files(self, incoming: Changes, wanted: list[str]) -> Changes:
        return self._ask(FileRequest(incoming, wanted), Changes)

    def _ask(self, request: Command | FileRequest, answer: Any, seconds: float = 0) -> Any:
        call = Call(".suite", msgpack.encode([msgpack.encode(request)]), seconds=seconds)
        try:
            return msgpack.decode(msgpack.decode(self.session.call(call).data), type=answer)
        except (ValueError, TypeError):
            self.lose(Fault("garbled"))
