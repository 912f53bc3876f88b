"""Making one call and reporting it as plain data."""

from __future__ import annotations

import io
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..values.codec import Codec, Handle, Rng, Unsendable, decode
from ..values.types import adapter_name
from .protocol import Call, Fault, Reply

MAX_PRINTED = 600
_BUILT_IN: dict[str, Any] = {
    "len": len,
    "str": str,
    "repr": repr,
    "bool": bool,
    "list": list,
}
# How the judge reaches objects that stay in the worker. No graded name starts with a dot.
OBJECT_OPERATIONS: dict[str, Callable[..., Any]] = {
    ".get": getattr,
    ".set": setattr,
    ".call": lambda target, args, kwargs: target(*args, **kwargs),
    ".operate": lambda name, *operands: (_BUILT_IN.get(name) or getattr(operator, name))(*operands),
}


class LiveCodec(Codec):
    """Keeps what is not plain data under a handle, and makes real generators."""

    def __init__(self, *limit: int) -> None:
        super().__init__(*limit)
        self._kept: dict[int, Any] = {}
        self._numbers: dict[int, int] = {}

    def handle_for(self, value: Any) -> Handle:
        number = self._numbers.setdefault(id(value), len(self._numbers))
        self._kept[number] = value
        return Handle(number, type(value).__name__, callable(value))

    def object_for(self, token: Handle | Rng) -> Any:
        if isinstance(token, Rng):
            return np.random.default_rng(token.seed)
        return self._kept[token.number]


class Printed(io.RawIOBase):
    """Keeps the start of what is written and drops the rest."""

    def __init__(self) -> None:
        self.kept = b""

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        pass

    def write(self, data: Any) -> int:
        if len(self.kept) <= MAX_PRINTED:
            self.kept += bytes(data[: MAX_PRINTED + 1])
        return len(data)

    def as_text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self, "utf-8", "replace", write_through=True)  # type: ignore[arg-type]

    def take(self) -> str:
        kept, self.kept = self.kept, b""
        return kept[:MAX_PRINTED].decode(errors="replace") + "..." * (len(kept) > MAX_PRINTED)


def perform(
    function: Callable[..., Any],
    call: Call,
    codec: Codec,
    describe: Callable[[BaseException], Fault],
) -> Reply:
    try:
        arguments = codec.decode(call.arguments)
        if call.keywords:
            first = len(arguments) - len(call.keywords)
            result = function(*arguments[:first], **dict(zip(call.keywords, arguments[first:])))
        else:
            result = function(*arguments)
        reply = Reply(codec.encode(result))
        if call.changes:
            reply.after = codec.encode([arguments[index] for index in call.changes])
        if call.watched and codec.encode(arguments) != call.arguments:
            reply.changed = [
                index
                for index, (was, now) in enumerate(zip(decode(call.arguments), arguments))
                if index not in call.changes
                and not isinstance(was, (Rng, Handle))
                and not adapter_name(was).startswith(("Generator", "Random"))  # drawn from
                and codec.encode(was) != codec.encode(now)
            ]
        return reply
    except Unsendable as error:
        return Reply(fault=Fault("huge", str(error)))
    except BaseException as error:
        return Reply(fault=describe(error))
