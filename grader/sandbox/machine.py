"""Asking the machine whether it can give a submission what a submission is promised.

What a worker says about a refused resource is only a reason to ask: the answer comes from the
judge's own process, where no submission can change it.
"""

from __future__ import annotations

import contextlib
import errno
import mmap
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator

from ..errors import MachineFault
from .protocol import Resource

# What one submission may use. The disk's share is on top of the files that it was sent.
PROCESSES = 24
OPEN_FILES = 256
DISK_BYTES = 128 << 20
DISK_FILES = 4096
IMPORT_BYTES = 512 << 20  # on top of `memory_mb`, since SciPy and pandas map more than they touch
_FILES_TRIED = 64


@contextlib.contextmanager
def needing(what: str) -> Iterator[None]:
    """Turns a refused system call into a fault that says what the call was for."""
    try:
        yield
    except (OSError, MemoryError) as error:
        reason = str(error) or "out of memory"
        raise MachineFault(f"The grading machine refused {what}: {reason}.") from None


def require(resource: Resource, folder: str, memory_bytes: int) -> None:
    """Raises `MachineFault` unless the resource is to be had now. `folder` is on the disk meant."""
    with contextlib.ExitStack() as taken:
        if resource == "memory":
            with needing(f"{memory_bytes >> 20} MB of memory (mmap; see `ulimit -v`)"):
                taken.enter_context(mmap.mmap(-1, memory_bytes, access=mmap.ACCESS_COPY))
        elif resource == "open files":
            with needing("more open files (open; see `ulimit -n`)"):
                for _ in range(OPEN_FILES // 2):
                    taken.enter_context(open(os.devnull))
        elif resource == "processes":
            with needing("more processes (fork; see `ulimit -u` and the container's limit)"):
                _start_threads(taken)
        else:
            with needing(f"space or inodes on the disk of {folder}"):
                _write_files(taken.enter_context(tempfile.TemporaryDirectory(dir=folder)))


def _start_threads(taken: contextlib.ExitStack) -> None:
    """Threads count against the same limits as processes do, and cost far less."""
    done = threading.Event()
    for _ in range(PROCESSES):
        thread = threading.Thread(target=done.wait)
        try:
            thread.start()
        except RuntimeError:
            raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN)) from None
        taken.callback(thread.join)
        taken.callback(done.set)


def _write_files(folder: str) -> None:
    for number in range(_FILES_TRIED):
        with open(os.path.join(folder, str(number)), "wb") as file:
            file.write(b"numgrade")
    if shutil.disk_usage(folder).free < DISK_BYTES:
        raise OSError(errno.ENOSPC, f"less than {DISK_BYTES >> 20} MB are free")
