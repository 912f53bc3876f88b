"""Pools of fresh processes."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from tqdm import tqdm

from .sandbox.interpreter import cores

T = TypeVar("T")
R = TypeVar("R")
Start = Callable[[], object] | None  # run once in each process


def pool(size: int, start: Start = None) -> ProcessPoolExecutor:
    context = multiprocessing.get_context("spawn")
    processes = ProcessPoolExecutor(size, context, _begin, (start,))
    # Before Python 3.11.5, a broken pool waits for ever to hand work to its dead processes.
    processes._call_queue.cancel_join_thread()  # type: ignore[attr-defined]
    return processes


def mapped(
    work: Callable[[T], R], items: Sequence[T], title: str, start: Start = None
) -> Iterator[R]:
    """The results in order, behind a progress bar."""
    processes = pool(min(len(items), cores()), start)
    try:
        yield from tqdm(processes.map(work, items), title, len(items), leave=False, disable=None)
    finally:
        processes.shutdown(cancel_futures=True)


def _begin(start: Start) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C should not print a traceback per core
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if start:
        start()


def _end_with_parent() -> None:
    """Otherwise a killed parent leaves its pool waiting for ever."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
