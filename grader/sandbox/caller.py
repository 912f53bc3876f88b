"""The staff's end of a conversation with student code, and the rules on what may come back.

A route says how the staff's code reached a value, as in "Net()" or "fit()". While the reference is
run, the caller learns which routes give objects, what is done with them, and which arguments
change. A submission is allowed no more, so that an object which claims to equal everything never
takes part in a comparison.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from msgspec import msgpack

from ..errors import MachineFault
from ..values.codec import Codec, Handle, Unsendable, decode
from ..values.functions import revived, stored_form
from ..values.types import STORED_FUNCTION, adapter_name
from . import access, tensors
from .calling import applied, changed_arguments
from .exceptions import Raised, portrait, rebuilt
from .faults import describe
from .generators import SharedGenerators
from .mirror import Shared
from .protocol import Call, Fault, Lost, Reply
from .proxy import ARITHMETIC, OPERATORS, Peer, Proxy, Request, Response, proxy_class

if TYPE_CHECKING:
    from .host import Session

MAX_NESTING = 30  # of callbacks that call student code again
_ATTRIBUTES = ("getattr", "setattr", "delattr")
_CHANGES = ("setattr", "delattr", "setitem", "delitem")
_CALLBACK = "a callback's argument"  # the route of whatever student code passes to staff code
FUNCTION_MARK = STORED_FUNCTION.encode()
_requests, _responses = msgpack.Decoder(Request), msgpack.Decoder(Response)


class Missing:
    """A name that the submission lacks, or an object where data belongs. Only its users fail."""

    def __init__(self, caller: Caller, reason: str, type_name: str = "") -> None:
        """`type_name` is that of the object, if there is one."""
        self._caller, self._reason, self._type_name = caller, reason, type_name

    def __repr__(self) -> str:
        return f"<{self._reason}>"

    def _used(self, *args: Any, **keywords: Any) -> NoReturn:
        self._caller.reject(Fault("opaque" if self._type_name else "unwritten", self._reason))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") and not name.startswith("__array"):  # tools probe for these
            raise AttributeError(name)
        self._used()

    __call__ = __getitem__ = __bool__ = __eq__ = __instancecheck__ = _used
    __iter__ = __len__ = __float__ = __contains__ = __lt__ = __le__ = __gt__ = __ge__ = _used
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __abs__ = _used
    __hash__ = object.__hash__


class Caller(Peer):
    """Calls student code in one session, and answers when that code calls back.

    `observe` is told of each operation as a plain call and its reply. When student code changes
    an argument that the reference leaves alone, `overstepped` is set. Whatever passed must then
    pass again with `shielded`, which hides such changes, lest they were what made it pass.
    """

    max_callbacks: float = 50_000  # in one call of student code

    def __init__(
        self,
        session: Session,
        routes: set[str],
        learning: bool = False,
        observe: Callable[[Call, Reply], None] | None = None,
        shielded: bool = False,
    ) -> None:
        super().__init__(leads=True)
        self.session, self.routes, self.learning = session, routes, learning
        self.observe, self.shielded, self.overstepped = observe, shielded, False
        self.seconds = 0.0  # if not 0, the time limit of each operation
        self.generators: SharedGenerators | None = None
        self._opens, self._callbacks = True, 0
        self._arriving: Collection[str] = ()  # the routes of what is being unpacked
        self._graded: dict[str, Proxy] = {}
        self._strays: dict[int, Missing] = {}
        self._lost: Fault | None = None  # why the two sides no longer agree on their state
        self._interrupted: BaseException | None = None  # what a callback must not let be caught
        self._plain = _PlainCodec()

    def graded(self, name: str) -> Any:
        """The student's function or class of this name."""
        if name not in self._graded:
            proxy = self._graded[name] = proxy_class(name, "call")(self)
            proxy._routes.add(name)
            self.descriptions[id(proxy)] = -1, "graded", name
        return self._graded[name]

    def call(self, name: str, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        return self.graded(name)(*args, **keywords)

    def adjust(self, value: Any, route: str) -> Any:
        """A result as the staff's code should get it."""
        return value

    def reject(self, fault: Fault) -> NoReturn:
        """Fails the staff's code, in a way that no `except Exception` stops."""
        raise Raised.of(fault)

    def exception_for(self, fault: Fault, sent: list[Any]) -> BaseException:
        if fault.kind != "exception":
            return Raised.of(fault)
        return rebuilt(fault, sent, as_raised=True)

    def allows(self, routes: Collection[str]) -> bool:
        if self.learning:
            self.routes.update(routes)
        return not self.routes.isdisjoint(routes)

    # From the staff's code to the student's

    def operate(
        self, proxy: Proxy, operation: str, operands: Sequence[Any], keywords: Sequence[str] = ()
    ) -> Any:
        routes: Collection[str] = [f"__{operation}__"]
        if operation == "call":
            # A call that returns its own target must not lengthen the routes without end.
            routes = {route.removesuffix("()()") + "()" for route in proxy._routes}
        elif operation in _ATTRIBUTES:
            if operands[1] in ("__code__", "__globals__"):
                raise AttributeError(operands[1])
            routes = [operands[1]]
        elif operation == "deepcopy":
            routes = set(proxy._routes)
        elif operation in OPERATORS:
            self._require(proxy, operation)
        elif operation in ("iter", "next", "getitem"):  # an object may do for a list of objects
            routes = [*routes, *proxy._routes]
        return self.invoke(operation, operands, routes, keywords)

    def backward(self, result: Any, upstream: Any, inputs: Sequence[Any]) -> Sequence[Any]:
        found = self.invoke("backward", (result, upstream, *inputs), ["backward()"])
        if type(found) is not list or len(found) != len(inputs):
            self.lose(Fault("garbled"))
        return found

    def are_equal(self, proxy: Proxy, other: object) -> Any:
        if self.is_unpacking:
            return proxy is other
        if not isinstance(other, Proxy) and other is not None:
            self._require(proxy, "eq with data")
        if not any(f"{route} eq" in self.routes for route in proxy._routes):
            return proxy is other  # as the reference's object in this place does
        agrees = False
        with contextlib.suppress(Exception):  # many an honest `__eq__` takes only its own kind
            agrees = self.operate(proxy, "eq", (proxy, "\0 equals nothing")) is True
        if agrees:
            what = f"{type(proxy).__name__} that claims to equal anything"
            self.reject(Fault("opaque", f"{min(proxy._routes, key=len)} gave a {what}"))
        return self.operate(proxy, "eq", (proxy, other))

    def invoke(
        self,
        operation: str,
        operands: Sequence[Any],
        routes: Collection[str],
        keywords: Sequence[str] = (),
    ) -> Any:
        """`routes` names the result. It may hold objects only if the reference's did."""
        if self._lost:
            self.reject(self._lost)
        route = min(routes, default=operation)
        call, given = self._as_call(operation, operands, keywords)
        is_lasting = operation in _ATTRIBUTES or route[:1].isupper()  # as a class's name is
        origins = (f"{route} {index}" for index in range(len(operands)))
        request = Request(operation, self.pack(operands, origins, is_lasting), list(keywords))
        request.generators, request.unused = self._moved(), self._unused()
        request.keeps_subclasses = self.learning or not self.routes.isdisjoint(routes)
        request.opens, self._opens = self._opens, False
        callbacks = self._callbacks = self._callbacks if self.in_use else 0
        self.in_use.append(operands)
        try:
            response = self.exchange(request)
        finally:
            self.in_use.pop()
        reply, value, error = Reply(printed=response.out), None, None
        try:
            value, error = self._outcome(response, operands, routes, operation in _ATTRIBUTES)
            reply.fault = response.fault
            if call:
                self._fill(reply, call, given, value, self.has_news or self._callbacks > callbacks)
        except Lost as lost:
            reply.fault = self._lost = self._lost or lost.fault
        if call and self.observe:
            self.observe(call, reply)
        if interrupted := self._interrupted:
            self._interrupted = None
            raise interrupted
        if self._lost:
            self.lose(self._lost)
        if error:
            raise error
        return self.adjust(value, route)

    def exchange(self, request: Request) -> Response:
        self.session.on_callback = self._answer
        arguments = msgpack.encode([msgpack.encode(request)])
        reply = self.session.call(Call(".object", arguments, seconds=self.seconds))
        response = Response(None, reply.fault or Fault("garbled"))
        if not reply.fault:
            with contextlib.suppress(Exception):  # the bytes are the worker's, and may be anything
                response = _responses.decode(msgpack.decode(reply.data, type=bytes))
            if response.fault:
                self.session.note(response.fault)
        response.out += reply.printed
        return response

    def lose(self, fault: Fault) -> NoReturn:
        """The conversation cannot go on."""
        self.reject(fault)

    def _outcome(
        self, response: Response, operands: Sequence[Any], routes: Collection[str], lasting: bool
    ) -> tuple[Any, BaseException | None]:
        if self._lost or response.result is None:
            self._lost = self._lost or response.fault or Fault("garbled")
            raise Lost(self._lost.kind)
        self._arriving = routes
        try:
            values = self.unpack_result(response.result, operands, lasting)
            if self.generators:
                self.generators.follow(response.generators)
            if response.fault:
                return None, self.exception_for(response.fault, values)
            [value] = values
            return value, None
        except Unsendable as error:
            raise Lost("huge", str(error)) from None
        except Exception:
            raise Lost("garbled") from None

    def _as_call(
        self, operation: str, operands: Sequence[Any], keywords: Sequence[str]
    ) -> tuple[Call | None, Sequence[Any]]:
        """The operation as `observe` is told of it, and that call's arguments."""
        if not self.observe:
            return None, operands
        name, description = f".{operation}", self.descriptions.get(id(operands[0]), ())
        if operation == "call" and description[1:2] == ("graded",):
            name, operands = description[2], operands[1:]
        elif operation == "getattr" and description[1:2] == ("graded",):
            name, operands = ".member", [description[2], operands[1]]
        return Call(name, self._plain.encode(list(operands)), keywords=list(keywords)), operands

    def _fill(
        self, reply: Reply, call: Call, given: Sequence[Any], value: Any, may_differ: bool
    ) -> None:
        try:
            if not reply.fault:
                reply.data = self._plain.encode(value)
            if may_differ:
                # A few lists that hold each other many times would stall whoever looks at them.
                self._plain.encode(self.containers())
                reply.changed = changed_arguments(call, given, self._plain)
        except Unsendable as error:
            raise Lost("huge", str(error)) from None

    def _require(self, proxy: Proxy, operation: str) -> None:
        if operation[1:] in ARITHMETIC:  # `+=` counts as `+`
            operation = operation[1:]
        if not self.allows([f"{route} {operation}" for route in proxy._routes]):
            source = f"{min(proxy._routes, key=len)} gave a {type(proxy).__name__}"
            self.reject(Fault("opaque", source))

    def _unused(self) -> list[int]:
        dropped = [self.dropped.pop() for _ in range(len(self.dropped))]
        return [n for n in dropped if n not in self.borrowed and n not in self._strays]

    def _moved(self) -> dict[str, bytes]:
        return self.generators.moved() if self.generators else {}

    # What crosses

    def is_copied(self, value: Any) -> bool:
        """A mapping that is not a dict may stand for a whole file."""
        is_view = adapter_name(value) == "dict" and not isinstance(value, dict)
        return not (is_view or access.is_sealed(value))

    def describe(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, Missing):
            raise Unsendable(value._reason)
        if callable(value) and (found := access.library_name(value)):
            return "library", *found
        return super().describe(value)

    def resolve(self, number: int, sort: str, *details: Any) -> Any:
        if sort == "graded":
            return self._graded[details[0]]
        if sort == "object" and number not in self.lent and not self.allows(self._arriving):
            return self._stray(number, *details)
        found = super().resolve(number, sort, *details)
        if sort != "yours" and isinstance(found, Proxy):
            found._routes.update(self._arriving)
            if self.learning and found._has_equality:
                self.routes.update(f"{route} eq" for route in self._arriving)
        return found

    def made_for(self, number: int, sort: str, name: str, *details: Any) -> Any:
        if sort == "iterator":
            # A reference that returns a list of objects has learnt the route without brackets.
            return self._items(number, [*self._arriving, *(f"{r}[]" for r in self._arriving)])
        if sort not in ("object", "exception"):
            raise ValueError("not an object")
        return super().made_for(number, sort, name, *details)

    def before_change(self, shared: Shared) -> None:
        if shared.origin and not self._may_change(shared.origin):
            self.detach(shared.origin)

    def _may_change(self, origin: str) -> bool:
        if self.allows([f"{origin} changed"]):
            return True
        self.overstepped = True
        return not self.shielded

    def _stray(self, number: int, name: str, *details: Any) -> Missing:
        """Harmless until it is used: it may be a cache that is only handed back."""
        if number not in self._strays:
            route = min(self._arriving, key=len, default="a call")
            name = name[:60] if name.isidentifier() else "object"
            self._strays[number] = Missing(self, f"{route} gave a {name}", name)
            self.descriptions[id(self._strays[number])] = number, "yours"
        return self._strays[number]

    def _items(self, number: int, routes: list[str]) -> Iterator[Any]:
        while True:
            try:
                yield self.invoke("next", (self.borrowed[number],), routes)
            except StopIteration:
                return

    # From the student's code back to the staff's

    def _answer(self, data: bytes) -> bytes:
        try:
            request, operands = self._received(data)
        except Lost as lost:
            self._lost = lost.fault
            raise
        fault = None
        self.in_use.append(operands)
        try:
            values = [self._performed(request, operands)]
        except BaseException as error:
            if isinstance(error, MachineFault) or not isinstance(error, Exception):
                self._interrupted = self._interrupted or error
            fault, values = describe(error, root="no frames"), portrait(error)
        finally:
            self.in_use.pop()
        try:
            result = self.pack(values, [f"callback {request.operation}"])
        except Unsendable as error:
            self._lost = Fault("huge", str(error))
            raise Lost("huge", str(error)) from None
        is_stored = not fault and request.operation == "getattr" and access.is_stored(*operands)
        return msgpack.encode(Response(result, fault, self._moved(), is_stored=is_stored))

    def _received(self, data: bytes) -> tuple[Request, list[Any]]:
        self._callbacks += 1
        if self._callbacks > self.max_callbacks:
            raise Lost("timeout", f"{self.max_callbacks:,} calls of what it was passed")
        if len(self.in_use) > 2 * MAX_NESTING:
            raise Lost("recursion")
        self._arriving = [_CALLBACK]
        try:
            request = _requests.decode(data)
            operands = list(self.unpack(request.operands))
            if self.generators:
                self.generators.follow(request.generators)
            if self.observe:
                self._plain.encode(operands)  # refuses what would stall the callback
        except Exception:
            raise Lost("garbled") from None
        return request, operands

    def _performed(self, request: Request, operands: list[Any]) -> Any:
        """Only an object that was lent is operated on, never data such as a format string."""
        name = request.operation
        if name == "backward" and all(adapter_name(each) == "tensor" for each in operands):
            return tensors.gradients(*operands)
        either_side = name in ARITHMETIC or name in ("isinstance", "issubclass")
        targets = [each for each in operands[: 2 if either_side else 1] if self._is_lent(each)]
        if not targets or (request.keywords and name != "call"):
            raise TypeError("This is not an object that was passed.")
        for target in targets:
            operation = access.checked_operation(name, target, lambda step: self.allows([step]))
        if name in _CHANGES and not self._may_change(f"{type(targets[0]).__name__} {name}"):
            return None
        return applied(operation, operands, request.keywords)

    def _is_lent(self, value: Any) -> bool:
        return self.descriptions.get(id(value), ())[1:2] == ("object",)


def holds_functions(calls: Sequence[Call]) -> bool:
    return any(FUNCTION_MARK in call.arguments for call in calls if call.function[0] != ".")


def replies_with_callbacks(session: Session, calls: list[Call]) -> list[Reply]:
    """Makes calls of which some hold stored functions. Those stay here, and are called back."""
    replies: list[Reply] = []
    for call in calls:
        reply = _with_callbacks(session, call) if holds_functions([call]) else session.call(call)
        replies.append(reply)
        if reply.fault and reply.fault.kind != "exception":
            break
    return replies


def _with_callbacks(session: Session, call: Call) -> Reply:
    replies: list[Reply] = []
    caller = Caller(session, set(), observe=lambda _, reply: replies.append(reply))
    caller.seconds = call.seconds
    arguments = revived(decode(call.arguments))
    try:
        with np.errstate(all="ignore"):
            applied(caller.graded(call.function), arguments, call.keywords)
    except Raised as error:
        return Reply(fault=error.fault, printed=replies[-1].printed)
    reply = replies[-1]
    reply.changed = [index for index in reply.changed if call.watched and index not in call.changes]
    if call.changes:
        reply.after = _PlainCodec().encode([arguments[index] for index in call.changes])
    return reply


class _PlainCodec(Codec):
    """Encodes what crossed for the record. An object becomes a handle that only names it."""

    def __init__(self) -> None:
        super().__init__(limit=32 << 20)

    def referred(self, value: Any) -> msgpack.Ext:
        function = stored_form(value)
        return self.tree(function, 0) if function else super().referred(value)

    def handle_for(self, value: Any) -> Handle:
        if isinstance(value, Missing):
            return Handle(value._type_name)
        has_name = isinstance(value, (FunctionType, np.ufunc))
        return Handle(value.__name__ if has_name else type(value).__name__)


class _DataCodec(Codec):
    """Fails a check that meets an object where the reference gave data."""

    def handle_for(self, value: Any) -> Handle:
        if isinstance(value, Missing):
            value._used()
        return super().handle_for(value)


def as_data(value: Any) -> Any:
    """A copy that holds no proxy, and so may take part in a comparison."""
    return decode(_DataCodec().encode(value))
