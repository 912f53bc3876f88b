"""Making one call and reporting it as plain data."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from ..values.codec import Codec, Handle, Rng, Unsendable, decode
from ..values.types import adapter_name, plain
from .protocol import Call, Fault, Reply

MAX_PRINTED = 600


class LiveCodec(Codec):
    """Names what is not plain data, and makes real generators."""

    def handle_for(self, value: Any) -> Handle:
        return Handle(type(value).__name__)

    def generator_for(self, token: Rng) -> Any:
        return np.random.default_rng(token.seed)


class Printed(io.RawIOBase):
    """Keeps the start of what is written and drops the rest."""

    def __init__(self, limit: int = MAX_PRINTED) -> None:
        self.kept, self._limit = bytearray(), limit

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        pass

    def write(self, data: Any) -> int:
        if len(self.kept) <= self._limit:
            self.kept += data[: self._limit + 1]
        return len(data)

    def as_text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self, "utf-8", "replace", write_through=True)  # type: ignore[arg-type]

    def take(self) -> str:
        kept, self.kept = self.kept, bytearray()
        text = kept[: self._limit].decode(errors="replace")
        return text + "..." if len(kept) > self._limit else text


def is_autograd_function(value: Any) -> bool:
    """Such a class of PyTorch's is called through its `apply`."""
    return isinstance(
        value, getattr(sys.modules.get("torch.autograd.function"), "FunctionMeta", ())
    )


def applied(function: Callable[..., Any], arguments: list[Any], keywords: list[str]) -> Any:
    """Calls the function, and passes the last arguments by these names."""
    if type(function) is not FunctionType and is_autograd_function(function):
        function = function.apply  # type: ignore[attr-defined]
    if not keywords:
        return function(*arguments)
    first = len(arguments) - len(keywords)
    return function(*arguments[:first], **dict(zip(keywords, arguments[first:])))


def changed_arguments(call: Call, arguments: Sequence[Any], codec: Codec) -> list[int]:
    """Those that the call has changed though it was not meant to."""
    if codec.encode(list(arguments)) == call.arguments:
        return []
    return [
        index
        for index, (was, now) in enumerate(zip(decode(call.arguments), arguments))
        if index not in call.changes
        and not isinstance(was, (Rng, Handle))
        and adapter_name(was) not in ("Generator", "RandomState", "Random", "torch Generator")
        and codec.encode(_contents(was)) != codec.encode(_contents(now))
    ]


def _contents(argument: Any) -> Any:
    """Filling in a tensor's gradient does not change the tensor."""
    return plain(argument) if adapter_name(argument) == "tensor" else argument


def perform(
    function: Callable[..., Any],
    call: Call,
    codec: Codec,
    describe: Callable[[BaseException], Fault],
) -> Reply:
    try:
        arguments = codec.decode(call.arguments)
        reply = Reply(codec.encode(applied(function, arguments, call.keywords)))
        if call.changes:
            reply.after = codec.encode([arguments[index] for index in call.changes])
        if call.watched:
            reply.changed = changed_arguments(call, arguments, codec)
        return reply
    except Unsendable as error:
        return Reply(fault=Fault("huge", str(error)))
    except BaseException as error:
        return Reply(fault=describe(error))
