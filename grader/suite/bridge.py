"""The suite's connection to the worker, by way of the judge."""

from __future__ import annotations

import io
import os
import sys
import threading
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from msgspec import msgpack

from ..sandbox.caller import Caller
from ..sandbox.exceptions import Raised, rebuilt
from ..sandbox.generators import SharedGenerators
from ..sandbox.host import Lost, Session
from ..sandbox.protocol import Call, Callback, Channel, Fault, Reply, Returned
from ..sandbox.proxy import Proxy, Request, Response
from ..values.codec import Unsendable
from .messages import Abandoned, Answered, Ask, AtStake, Failure, Order, to_runner

# Run natively, these are exceptions that a test may expect.
_CATCHABLE = ("exception", "unwritten", "exit", "input", "recursion")


class Fatal(Exception):
    """Ends a test, which has failed whether or not it catches this."""


class RelayedSession(Session):
    """The judge's session with the worker, as the process that runs the tests sees it."""

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def submit(self, calls: list[Call]) -> None:
        [call] = calls
        self._channel.send(Ask(call.arguments))

    def collect(self) -> list[Reply]:
        try:
            while isinstance(message := self._channel.receive(to_runner), Callback):
                self._channel.send(Returned(self.on_callback(message.request)))
        except Lost as lost:
            self.abandon(Failure(fault=lost.fault))
        except BaseException as error:  # the suite's own alarm, which leaves a reply unread
            self.abandon(Failure(f"{type(error).__name__}: {error}"))
        if not isinstance(message, Answered):
            os._exit(0)
        return [message.reply]

    def abandon(self, failure: Failure) -> NoReturn:
        self._channel.send(Abandoned(failure))
        os._exit(0)


class Bridge(Caller):
    """Calls student code for a suite, which shares its streams, files and generators with it."""

    session: RelayedSession

    def __init__(self, order: Order, channel: Channel) -> None:
        self.order, self.channel, self.habits = order, channel, order.plan.habits
        super().__init__(RelayedSession(channel), self.habits.routes, order.mode == "learning")
        self.generators = SharedGenerators()
        self.doomed: dict[str, Failure] = {}  # tests that have failed, whatever they go on to do
        self.before_call: Callable[[], None] = lambda: None
        self._stake: list[str] = []
        self._files: dict[str, bytes] = {}  # for the next request
        self._lock, self._pid = threading.RLock(), os.getpid()

    def stake(self, keys: list[str]) -> None:
        if keys != self._stake:
            self._stake = keys
            self.channel.send(AtStake(keys))

    def fail(self, failure: Failure) -> NoReturn:
        for key in self._stake:
            self.doomed.setdefault(key, failure)
        raise Fatal(failure.text or (failure.fault and failure.fault.message))

    def refuse(self, what: str) -> NoReturn:
        self.fail(Failure(f"the test {what}, which cannot be done to code in another process"))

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
        if self.learning and operation == "getattr" and operands[1] in ("__code__", "__globals__"):
            self.refuse(f"inspects the {operands[1]} of student code")
        return super().operate(proxy, operation, operands, keywords)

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
            self.before_call()
            if operation == "call":
                operands = [self._lend(operand) for operand in operands]
            try:
                return super().invoke(operation, operands, routes, keywords)
            except Raised as error:  # of a kind that no test may expect
                self.fail(Failure(fault=error.fault))
            except Unsendable as error:
                self.fail(Failure(str(error)))

    def exchange(self, request: Request) -> Response:
        stdin = sys.stdin if isinstance(sys.stdin, io.StringIO) else io.StringIO()
        request.typed, request.files, self._files = (
            stdin.getvalue()[stdin.tell() :],
            self._files,
            {},
        )
        response = super().exchange(request)
        stdin.read(min(max(response.read, 0), len(request.typed)))
        for stream, text in (sys.stdout, response.out), (sys.stderr, response.err):
            if text:
                stream.write(text)
        return response

    def referred(self, value: Any) -> msgpack.Ext:
        return super().referred(behind(value))

    def _lend(self, argument: Any) -> Any:
        """A data file that the suite names in a call is copied to the worker."""
        if not isinstance(argument, (str, Path)) or not (self.learning or self.habits.files):
            return argument
        if not os.path.isfile(argument):
            return argument
        name = os.path.relpath(argument, self.order.folder)
        if self.learning:
            if name.startswith(".."):
                self.refuse(f"names a file outside its own folder ({argument})")
            self.habits.files.add(name)
        if name not in self.habits.files:  # the name may be one that the student made up
            return argument
        self._files[name] = Path(argument).read_bytes()
        return name if isinstance(argument, str) else Path(name)


def behind(value: Any) -> Any:
    """For a student's module, the proxy or the `Missing` that it stands for. Otherwise `value`."""
    return vars(value).get("__remote__", value) if isinstance(value, ModuleType) else value
