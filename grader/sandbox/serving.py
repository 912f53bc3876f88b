"""The worker's end of a conversation with the body of a check or with a migrated test."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import io
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from msgspec import msgpack

from ..values.codec import Rng
from ..values.types import is_own_subclass
from .calling import Printed, applied
from .exceptions import portrait, rebuilt
from .generators import SharedGenerators
from .patches import apply_patches
from .protocol import Fault
from .proxy import OPERATIONS, Peer, Proxy, Request, Response

MAX_ECHOED = 1 << 17  # bytes printed by one call; a suite may compare all of them
MAX_WARNINGS = 20
_CODE_FACTS = ("co_name", "co_flags", "co_argcount", "co_kwonlyargcount", "co_varnames", "co_names")
_requests, _responses = msgpack.Decoder(Request), msgpack.Decoder(Response)


class ObjectServer:
    """Performs what a `Caller` asks for. Each caller has a conversation of its own."""

    def __init__(
        self,
        root: str,
        find: Callable[[str], Any],
        describe: Callable[[BaseException], Fault],
        call_back: Callable[[bytes], bytes],
    ) -> None:
        """`find` gives a graded function, and `call_back` the answer to a request of ours."""
        self.root, self.find, self.describe, self.call_back = root, find, describe, call_back
        self.operations: dict[str, Callable[..., Any]] = {
            **OPERATIONS,
            "import": importlib.import_module,
            "given": lambda constants, classes: self.given_classes.extend(classes),
            "names": self._names,
            "source": inspect.getsourcelines,
            "parameters": _parameters,
            "code": lambda function: {n: getattr(function.__code__, n) for n in _CODE_FACTS},
            "shares_memory": np.shares_memory,
            "loaded": lambda: tuple(sys.modules),
            "patch": apply_patches,
        }
        self.given_classes: list[tuple[str, str]] = []  # by module and name
        self.conversation: _Conversation | None = None

    def serve(self, data: bytes) -> bytes:
        request = _requests.decode(data)
        if request.opens or self.conversation is None:
            self.conversation = _Conversation(self)
        if request.typed is None:
            return msgpack.encode(self.conversation.perform(request))
        before = sys.stdin, sys.stdout, sys.stderr
        typed, out, err = io.StringIO(request.typed), Printed(MAX_ECHOED), Printed(MAX_ECHOED)
        sys.stdin, sys.stdout, sys.stderr = typed, out.as_text(), err.as_text()
        try:
            with _warnings_under(request.errstate) as warned:
                response = self.conversation.perform(request)
        finally:
            sys.stdin, sys.stdout, sys.stderr = before
        response.warned = warned
        response.out, response.err = out.take(), err.take()
        response.read = len(request.typed) if typed.closed else typed.tell()
        return msgpack.encode(response)

    def is_own(self, module: str) -> bool:
        return str(getattr(sys.modules.get(module), "__file__", "")).startswith(self.root)

    def _names(self, module: ModuleType) -> dict[str, str]:
        """For each name: "own", "borrowed" from a library, or "module" and that library's name."""
        names = {}
        for name, value in list(vars(module).items()):
            if not name.isidentifier() or name.startswith("__"):
                continue
            if isinstance(value, ModuleType) and not self.is_own(value.__name__):
                names[name] = f"module {value.__name__}"
            else:
                own = self.is_own(getattr(value, "__module__", module.__name__))
                names[name] = "own" if own and not isinstance(value, np.ufunc) else "borrowed"
        return names


@contextlib.contextmanager
def _warnings_under(errstate: dict[str, Any] | None) -> Iterator[list[tuple[str, str]]]:
    """Gives a list that holds the warnings afterwards, if the caller wants them."""
    warned: list[tuple[str, str]] = []
    if errstate is None:
        yield warned
        return
    with np.errstate(**errstate), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        yield warned
    for each in caught[:MAX_WARNINGS]:
        category = next(kind for kind in each.category.__mro__ if kind.__module__ == "builtins")
        warned.append((category.__name__, str(each.message)))


def _parameters(function: Any) -> tuple[list[Any], dict[str, Any]]:
    """What `inspect.Parameter` and `inspect.Signature` are made from."""
    signature = inspect.signature(function)
    with contextlib.suppress(Exception):  # annotations are kept as text, and may be wrong
        signature = inspect.signature(function, eval_str=True)

    def present(holder: Any, *names: str) -> dict[str, Any]:
        return {n: getattr(holder, n) for n in names if getattr(holder, n) is not signature.empty}

    parameters = [
        (each.name, int(each.kind), present(each, "default", "annotation"))
        for each in signature.parameters.values()
    ]
    return parameters, present(signature, "return_annotation")


class _Conversation(Peer):
    """The student's objects that one caller holds, and the proxies for the caller's own."""

    def __init__(self, server: ObjectServer) -> None:
        super().__init__(leads=False)
        self._server = server
        self._keeps_subclasses = False
        self._generators: SharedGenerators | None = None  # until the caller sends a state
        self._turn = threading.RLock()  # the student's threads may call back all at once
        # By the id of a proxy and a name. Each entry holds the proxy too, to keep its id in use.
        self._attributes: dict[tuple[int, str], tuple[Proxy, Any]] = {}

    def perform(self, request: Request) -> Response:
        self._attributes.clear()  # the staff's code has run, if only in a callback
        for number in filter(self.lent.__contains__, request.unused):
            self.descriptions.pop(id(self.lent.pop(number)), None)
        self._follow(request.generators)
        fault = None
        try:
            operands = self.unpack(request.operands)
            operation = self._server.operations[request.operation]
            values = [applied(operation, operands, request.keywords)]
        except BaseException as error:
            fault, values = self._server.describe(error), portrait(error)
        self._keeps_subclasses = request.keeps_subclasses
        self._attributes.clear()  # the staff's code runs next
        return Response(self.pack(values), fault, self._moved())

    def operate(
        self, proxy: Proxy, operation: str, operands: Sequence[Any], keywords: Sequence[str] = ()
    ) -> Any:
        """A loop may read `model.size` a million times, and must not run out of time for it."""
        if operation == "getattr" and (known := self._attributes.get((id(proxy), operands[1]))):
            return known[1]
        return self._ask(operation, operands, keywords)

    def backward(self, result: Any, upstream: Any, inputs: Sequence[Any]) -> Sequence[Any]:
        return self._ask("backward", (result, upstream, *inputs), ())

    def _ask(self, operation: str, operands: Sequence[Any], keywords: Sequence[str]) -> Any:
        if self._server.conversation is not self:
            raise RuntimeError("This object was passed to an earlier call, and is gone.")
        with self._turn:
            request = Request(operation, self.pack(operands), list(keywords), self._moved())
            response = _responses.decode(self._server.call_back(msgpack.encode(request)))
            assert response.result is not None
            values = self.unpack_result(response.result, operands)
            self._follow(response.generators)
            if response.result.faded or not response.is_stored:
                self._attributes.clear()
            if response.is_stored:
                self._attributes[id(operands[0]), operands[1]] = operands[0], values[0]
        if response.fault:
            raise rebuilt(response.fault, values, as_raised=False)
        return values[0]

    def is_copied(self, value: Any) -> bool:
        if id(value) in self.descriptions:
            return False
        return not (self._keeps_subclasses and is_own_subclass(value))

    def describe(self, value: Any) -> tuple[Any, ...]:
        kind = type(value)
        if kind.__module__ in ("builtins", "itertools") and issubclass(kind, Iterator):
            return "iterator", kind.__name__
        return super().describe(value)

    def class_of(self, proxy: Proxy) -> type:
        """The suite's instance of a given class is one of this side's copy of that class."""
        for module, name in self._server.given_classes:
            if name == type(proxy).__name__:
                return getattr(sys.modules.get(module), name, type(proxy))
        return type(proxy)

    def generator_for(self, token: Rng) -> Any:
        return np.random.default_rng(token.seed)

    def resolve(self, number: int, sort: str, *details: Any) -> Any:
        if sort == "graded":
            return self._server.find(*details)
        if sort in ("library", "constant"):
            module, name = details
            found = functools.reduce(getattr, name.split("."), importlib.import_module(module))
            if sort == "constant":
                self.descriptions[id(found)] = number, "yours"
            return found
        return super().resolve(number, sort, *details)

    def _follow(self, states: dict[str, bytes]) -> None:
        if states:
            self._generators = self._generators or SharedGenerators()
            self._generators.follow(states)

    def _moved(self) -> dict[str, bytes]:
        return self._generators.moved() if self._generators else {}
