"""Running the staff's own code in this process, through the interface of a worker."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .calling import OBJECT_OPERATIONS, LiveCodec, perform
from .faults import describe
from .host import Session
from .protocol import Call, Reply


class LocalSession(Session):
    def __init__(self, functions: Mapping[str, Callable[..., Any]], root: str = "") -> None:
        super().__init__()
        self._functions = functions
        self._operations = {**OBJECT_OPERATIONS, ".function": functions.__getitem__}
        self._root, self._codec = root, LiveCodec()
        self._calls: list[Call] = []

    def submit(self, calls: list[Call]) -> None:
        self._calls = calls

    def collect(self) -> list[Reply]:
        with np.errstate(all="ignore"), contextlib.redirect_stdout(io.StringIO()):
            return [
                perform(
                    self._operations.get(call.function) or self._functions[call.function],
                    call,
                    self._codec,
                    lambda error: describe(error, self._root),
                )
                for call in self._calls
            ]
