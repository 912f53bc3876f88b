"""Running the staff's own code in this process, through the interface of a worker."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

import numpy as np

from .caller import holds_functions, replies_with_callbacks
from .calling import LiveCodec, perform
from .faults import describe
from .host import Session
from .protocol import Call, Fault, Reply
from .rules import counting_lines
from .serving import ObjectServer


class LocalSession(Session):
    """Calls trusted functions, such as the reference's, in this very process."""

    def __init__(self, functions: Mapping[str, Callable[..., Any]], root: str = "") -> None:
        super().__init__()
        self._functions = functions
        self._server = ObjectServer(
            root, functions.__getitem__, self._describe, lambda data: self.on_callback(data)
        )
        self._root, self._codec = root, LiveCodec()
        self._calls: list[Call] = []

    def submit(self, calls: list[Call]) -> None:
        self._calls = calls

    def collect(self) -> list[Reply]:
        with np.errstate(all="ignore"), contextlib.redirect_stdout(io.StringIO()):
            if holds_functions(self._calls):
                return replies_with_callbacks(self, self._calls)
            return [
                perform(self._function(call), call, self._codec, self._describe)
                for call in self._calls
            ]

    def _function(self, call: Call) -> Callable[..., Any]:
        if call.function == ".object":
            return self._server.serve
        function = self._functions[call.function]
        return counting_lines(function, _is_staffs, self._root) if call.counts_lines else function

    def _describe(self, error: BaseException) -> Fault:
        return describe(error, self._root)


def _is_staffs(frame: FrameType) -> bool:
    """A catalogued mistake runs in the place of the reference, and lives among the checks."""
    return frame.f_globals.get("__name__", "").partition(".")[0] in ("reference", "_checks")
