"""The portable worker's own side: it runs every check in one process, without fork or signals."""

from __future__ import annotations

import faulthandler
import importlib
import os
import sys
import time
from types import ModuleType
from typing import Any

from ..files import import_folder
from .protocol import WALL_FACTOR, Call, Channel, Load, Run
from .stand_in import Unanswered
from .worker import Worker, unpack

CHEAP_RELOAD_SECONDS = 0.05


class _Standalone(Worker):
    reload_seconds = 0.0
    reference: ModuleType | None = None

    def left_behind(self) -> bool:
        return self.snapshot.changed()

    def start_afresh(self) -> None:
        """Importing again stands in for a new process, unless the top level is slow."""
        if self.reload_seconds < CHEAP_RELOAD_SECONDS:
            started = time.monotonic()
            self.snapshot.restore()
            self.load()
            self.reload_seconds = time.monotonic() - started

    def ask_reference(self, name: str, arguments: list[Any]) -> Any:
        if self.reference is None:
            folder = os.path.join(self.scratch, "reference")
            unpack(self.order.reference, folder)
            self.reference = import_folder("_reference", folder)
        module = importlib.import_module(f"_reference.{self.order.functions[name].module}")
        try:
            return getattr(module, name)(*self.codec.decode(self.codec.encode(arguments)))
        except Exception:
            raise Unanswered from None

    def run(self, batch: Run) -> None:
        super().run(batch)
        faulthandler.cancel_dump_traceback_later()

    def start_clock(self, call: Call) -> None:
        seconds = WALL_FACTOR * (call.seconds or self.tracer.check.seconds)
        faulthandler.dump_traceback_later(seconds, exit=True, file=self.channel.writing)


def main() -> None:
    channel = Channel(os.dup(0), os.dup(1))
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    sys.stdin = open(os.devnull)  # noqa: SIM115
    faulthandler.enable(channel.writing)
    order = channel.receive()
    if isinstance(order, Load):
        worker = _Standalone(order, os.getcwd(), channel)
        worker.start()
        worker.serve()
    os._exit(0)  # threads that the submission left must not keep the process alive
