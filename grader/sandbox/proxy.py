"""How the body of a check or a figure uses a worker's functions and objects.

Every value is copied, so a call can be printed and replayed from its bytes alone. A migrated
suite expects exact types and shared state, and has proxies of its own in `grader.suite`.
"""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from typing import Any

from ..values.codec import Codec, Handle, Rng
from .host import Session
from .protocol import Call, Fault, Reply


class Raised(BaseException):
    """The code under test failed. Only an ordinary exception of its own is also an Exception."""

    fault: Fault


def as_exception(fault: Fault) -> Raised:
    """Made so that `except ValueError` catches the student's ValueError or its subclass."""
    bases: tuple[type, ...] = (Raised,)
    if fault.kind == "exception":
        known = [getattr(builtins, name, None) for name in fault.types]
        catchable = (
            base
            for base in known
            if isinstance(base, type)
            and issubclass(base, Exception)
            and not base.__name__.startswith(("Unicode", "ExceptionGroup"))  # they need arguments
        )
        bases = (next(catchable, Exception), Raised)
    name = next((name for name in fault.types if name.isidentifier()), "Raised")
    error = type(name, bases, {"__str__": lambda _: fault.message})(fault.message)
    error.fault = fault
    return error


class Caller(Codec):
    """Makes calls in one session.

    A route says how a value was reached, as in "Net()" or "fit()". An object is accepted only by a
    route on which the reference gave one too. Elsewhere, one that claims to equal everything could
    take part in a comparison.
    """

    def __init__(self, session: Session, routes: set[str], learning: bool = False) -> None:
        super().__init__()
        self.session, self.routes, self._learning = session, routes, learning
        self._route = ""
        self._proxies: dict[int, CheckProxy] = {}

    def send(self, call: Call) -> Reply:
        return self.session.call(call)

    def invoke(self, function: str, arguments: list[Any], route: str) -> Any:
        reply = self.send(Call(function, self.encode(arguments)))
        if reply.fault:
            raise as_exception(reply.fault)
        self._route = route
        try:
            value = self.decode(reply.data)
        except Exception:
            raise as_exception(Fault("garbled")) from None
        if self._learning and value is None:  # nothing is compared there, and `fit` may return self
            self.routes.add(route)
        return value

    def handle_for(self, value: Any) -> Handle:
        if isinstance(value, CheckProxy):
            return value._handle
        return super().handle_for(value)

    def object_for(self, token: Handle | Rng) -> Any:
        if isinstance(token, Rng):
            return token
        if self._learning:
            self.routes.add(self._route)
        elif self._route not in self.routes:
            raise as_exception(Fault("opaque", f"{self._route} gave a {token.type_name}"))
        proxy = self._proxies.setdefault(token.number, CheckProxy(self, token))
        vars(proxy)["_route"] = self._route
        return proxy


class CheckProxy:
    """An object in the worker, with the few operations that the body of a check needs."""

    _caller: Caller
    _handle: Handle
    _route: str

    def __init__(self, caller: Caller, handle: Handle) -> None:
        vars(self).update(_caller=caller, _handle=handle)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__name__", "__doc__"):
            raise AttributeError(name)
        return self._caller.invoke(".get", [self, name], name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._caller.invoke(".set", [self, name, value], name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._caller.invoke(".call", [self, list(args), kwargs], f"{self._route}()")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CheckProxy) and self._operate("eq", other) is True

    def __hash__(self) -> int:
        return self._handle.number

    def __iter__(self) -> Iterator[Any]:
        return iter(self._operate("list"))

    def _operate(self, name: str, *operands: Any) -> Any:
        return self._caller.invoke(".operate", [name, self, *operands], f"{self._route}.{name}")


def _forwarding(name: str) -> Callable[..., Any]:
    return lambda self, *operands: self._operate(name, *operands)


for _name in (
    *("len", "bool", "str", "repr", "getitem", "setitem", "delitem", "contains", "neg", "abs"),
    *("add", "sub", "mul", "truediv", "matmul", "pow", "lt", "le", "gt", "ge"),
):
    setattr(CheckProxy, f"__{_name}__", _forwarding(_name))
