"""The suite's connection to the worker, and the rules on what may come back over it."""

from __future__ import annotations

import io
import os
import sys
import threading
import weakref
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NoReturn

from msgspec import msgpack

from ..sandbox.mirror import Mirror
from ..sandbox.protocol import Channel, Fault
from ..sandbox.serving import Request, Response
from ..values.codec import Unsendable
from . import exceptions
from .messages import Abandoned, Answered, Ask, AtStake, Failure, Order, to_runner
from .remote import Missing, SuiteProxy, behind, proxy_class

# Run natively, these are exceptions that a test may expect.
_CATCHABLE = ("exception", "unwritten", "exit", "input", "recursion")


class Fatal(Exception):
    """Ends a test, which has failed whether or not it catches this."""


class Bridge(Mirror):
    """A route names how the suite reached a value, as in "fit()". While the reference is surveyed,
    the bridge learns which routes give objects; a submission may give them by those alone.
    """

    def __init__(self, order: Order, channel: Channel) -> None:
        super().__init__(side=0)
        self.order, self.channel, self.habits = order, channel, order.plan.habits
        self.learning = order.mode == "learning"
        self.doomed: dict[str, Failure] = {}  # tests that have failed, whatever they go on to do
        self.before_call: Callable[[], None] = lambda: None
        self._stake: list[str] = []
        self._routes: Collection[str] = ()  # of the result that is being unpacked
        self._objects = weakref.WeakValueDictionary[int, Any]()
        self._pinned: dict[int, list[Any]] = {}  # never given up, and so kept by the worker too
        self._dropped: list[int] = []
        self._handles: dict[int, int] = {}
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

    def allows(self, routes: Collection[str]) -> bool:
        if self.learning:
            self.habits.routes.update(routes)
        return not self.habits.routes.isdisjoint(routes)

    def invoke(self, operation: str, operands: tuple[Any, ...], routes: Collection[str]) -> Any:
        """`routes` names the result. It may hold objects only if the reference's did."""
        if os.getpid() != self._pid:
            os._exit(1)  # a fork shares the connection, and none of the state
        with self._lock:
            self.before_call()
            stdin = sys.stdin if isinstance(sys.stdin, io.StringIO) else io.StringIO()
            typed = stdin.getvalue()[stdin.tell() :]
            response = self._exchange(self._request(operation, operands, typed))
            self._routes = routes
            try:
                value = self.unpack(response.value)
                raised = exceptions.rebuilt(response.fault, *value) if response.fault else None
                stdin.read(response.read)
            except Exception:
                self._abandon(Failure(fault=Fault("garbled")))
        for stream, text in (sys.stdout, response.out), (sys.stderr, response.err):
            if text:
                stream.write(text)
        if response.fault is None:
            return value
        if raised is None or response.fault.kind not in _CATCHABLE or not response.fault.types:
            self.fail(Failure(fault=response.fault))
        raise raised

    def refer(self, value: Any) -> tuple[Any, ...]:
        value = behind(value)
        if id(value) in self._handles:
            return (self._handles[id(value)],)
        if isinstance(value, Missing):
            raise Unsendable(value._reason)
        if type(value).__module__ == "unittest.mock":
            raise Unsendable("the test hands student code a mock, as mock.patch on it does")
        what = "callback" if callable(value) else type(value).__name__
        raise Unsendable(f"the test hands student code a {what}, which is not plain data")

    def resolve(self, *description: Any) -> Any:
        number, kind, name, *details = description
        name = name[:60] if name.isidentifier() else "object"
        if kind == "object" and not self.allows(self._routes):
            # Harmless until it is used, as when `fit` returns self where the reference's does not.
            route = min(self._routes, key=len)
            stray = Missing(self, f"{route} gave a {name}, where plain data is expected")
            self._pinned.setdefault(number, []).append(stray)
            self._handles[id(stray)] = number
            return stray
        found = self._objects.get(number)
        if found is None:
            if kind == "exception":
                found = exceptions.class_for(name, *details)
                self._pinned[number] = [found]
            elif kind == "iterator":
                found = self._items(number, [f"{route}[]" for route in self._routes])
            else:
                is_callable, _ = details
                found = proxy_class(name, bool(is_callable))(self)
            self._objects[number], self._handles[id(found)] = found, number
            weakref.finalize(found, self._let_go, id(found))
        if isinstance(found, SuiteProxy):
            found._routes.update(self._routes)
            _, has_equality = details
            if self.learning and has_equality:
                self.habits.routes.update(f"{route} eq" for route in self._routes)
        return found

    def _let_go(self, identity: int) -> None:
        self._dropped.append(self._handles.pop(identity))

    def _items(self, number: int, routes: list[str]) -> Iterator[Any]:
        # A reference that returns a list of objects has learnt the route without the brackets.
        routes += [route.removesuffix("[]") for route in routes]
        while True:
            try:
                yield self.invoke("next", (self._objects[number],), routes)
            except StopIteration:
                return

    def _request(self, operation: str, operands: tuple[Any, ...], typed: str) -> Request:
        files: dict[str, bytes] = {}
        if operation == "call":
            target, args, keywords = operands
            args = tuple(self._lend(item, files) for item in args)
            operands = target, args, tuple((k, self._lend(v, files)) for k, v in keywords)
        try:
            packed = self.pack([operands])
        except Unsendable as error:
            self._abandon(Failure(str(error)))
        dropped, self._dropped = self._dropped, []
        unused = [n for n in dropped if n not in self._objects and n not in self._pinned]
        return Request(operation, packed, typed, files, unused)

    def _exchange(self, request: Request) -> Response:
        try:
            self.channel.send(Ask(msgpack.encode(request)))
            answer = self.channel.receive(to_runner)
        except BaseException as error:  # the suite's own alarm, which leaves a reply unread
            self._abandon(Failure(f"{type(error).__name__}: {error}"))
        if not isinstance(answer, Answered):
            os._exit(0)
        try:
            response = msgpack.decode(msgpack.decode(answer.reply.data), type=Response)
        except Exception:
            self._abandon(Failure(fault=Fault("garbled")))
        response.out += answer.reply.printed
        return response

    def _lend(self, argument: Any, files: dict[str, bytes]) -> Any:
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
        files[name] = Path(argument).read_bytes()
        return name if isinstance(argument, str) else Path(name)

    def _abandon(self, failure: Failure) -> NoReturn:
        self.channel.send(Abandoned(failure))
        os._exit(0)
