"""Running the staff's own code in this process, through the interface of a worker."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .calling import LiveCodec, perform
from .faults import describe
from .host import Session
from .protocol import Call, Fault, Reply
from .serving import Server


class LocalSession(Session):
    def __init__(self, functions: Mapping[str, Callable[..., Any]], root: str = "") -> None:
        super().__init__()
        self._functions = functions
        self._server = Server(
            root, functions.__getitem__, self._describe, lambda data: self.on_callback(data)
        )
        self._root, self._codec = root, LiveCodec()
        self._calls: list[Call] = []

    def submit(self, calls: list[Call]) -> None:
        self._calls = calls

    def collect(self) -> list[Reply]:
        with np.errstate(all="ignore"), contextlib.redirect_stdout(io.StringIO()):
            return [
                perform(self._function(call.function), call, self._codec, self._describe)
                for call in self._calls
            ]

    def _function(self, name: str) -> Callable[..., Any]:
        return self._server.serve if name == ".object" else self._functions[name]

    def _describe(self, error: BaseException) -> Fault:
        return describe(error, self._root)
