"""The worker's side of a migrated suite's `subprocess`: a student's script in a process of its own.

A worker may not start programs, so the process is a fork, and as confined as the worker is.
"""

from __future__ import annotations

import atexit
import io
import os
import random
import signal
import sys
import tempfile
import threading
import traceback
from types import ModuleType
from typing import IO, Any

import numpy as np
from msgspec import Struct, msgpack

from .loader import Loader
from .scripts import flush_open_files
from .shared_files import Changes, SharedFiles

WANTS_INPUT = 199  # the status of a run that was stopped because `more_may_follow`


class FileRequest(Struct, tag=True):
    """Files for the worker, and the files and folders whose changes it is to send back."""

    incoming: Changes
    wanted: list[str]


class Command(Struct, tag=True):
    """One run of `python script arguments`."""

    module: str
    argv: list[str]
    folder: str  # where it runs, within the worker's own folder
    environment: dict[str, str]  # beside the worker's own
    typed: bytes
    more_may_follow: bool  # if so, it is stopped when it wants more input, and never sees the end
    merges_errors: bool  # its stderr is its stdout
    seconds: float  # of CPU time
    seed: int


class Ending(Struct):
    """How a command ended. The status is that of `subprocess`, negative for a signal."""

    status: int
    out: bytes
    err: bytes


class SuiteService:
    """What a worker does for a migrated suite with files and scripts. Each request is bytes."""

    def __init__(self, loader: Loader) -> None:
        self.loader = loader
        self._files: SharedFiles | None = None

    def serve(self, data: bytes) -> bytes:
        if self._files is None:
            # As in /autograder/source, code runs in the folder that holds it.
            os.chdir(os.path.join(self.loader.root, self.loader.order.home))
            self._files = SharedFiles(os.getcwd())
            self._files.changes([""])
        request = msgpack.decode(data, type=Command | FileRequest)
        if isinstance(request, FileRequest):
            return msgpack.encode(self._files.exchange(request.incoming, request.wanted))
        request.folder = os.path.join(self._files.folder, request.folder)
        return msgpack.encode(_run_command(self.loader, request))


def _run_command(loader: Loader, command: Command) -> Ending:
    with (
        tempfile.TemporaryFile() as typed,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        typed.write(command.typed)
        typed.seek(0)
        child = os.fork()
        if not child:
            status = 1
            try:
                _become_process(command, [typed, out, out if command.merges_errors else err])
                status = _run_script(loader, command.module)
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        out.seek(0)
        err.seek(0)
        limit = loader.order.result_bytes // 3  # what is cut off here fails its test anyway
        return Ending(status, out.read(limit), err.read(limit))


def _become_process(command: Command, streams: list[IO[bytes]]) -> None:
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, command.seconds)
    for descriptor, stream in enumerate(streams):
        os.dup2(stream.fileno(), descriptor)
    typed = _UnfinishedInput() if command.more_may_follow else io.FileIO(0)
    sys.stdin = sys.__stdin__ = io.TextIOWrapper(io.BufferedReader(typed), "utf-8")  # type: ignore[misc]
    sys.stdout = sys.__stdout__ = _unbuffered(1)  # type: ignore[misc]
    sys.stderr = sys.__stderr__ = _unbuffered(2)  # type: ignore[misc]
    sys.argv = command.argv
    os.environ.update(command.environment)
    os.chdir(command.folder)
    atexit._clear()
    random.seed(command.seed)
    np.random.seed(command.seed)


def _unbuffered(descriptor: int) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.FileIO(descriptor, "w"), "utf-8", write_through=True)


class _UnfinishedInput(io.RawIOBase):
    """Input that the test is still writing. At its end the run stops, to be repeated with more."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = os.readv(0, [buffer])
        if not count:
            os._exit(WANTS_INPUT)
        return count


def _run_script(loader: Loader, module: str) -> int:
    """Runs it and winds up as Python does, and returns the exit status."""
    file = loader.order.modules[module]
    path = os.path.join(loader.root, file)
    loader.forget()
    main = sys.modules["__main__"] = ModuleType("__main__")
    package = module.rpartition(".")[0]
    vars(main).update(__file__=path, __package__=package, __builtins__=loader.builtins)
    status: Any = 0
    try:
        exec(
            compile(loader.order.files[file].decode(), path, "exec", dont_inherit=True), vars(main)
        )
    except SystemExit as ending:
        status = ending.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except BaseException as error:
        assert error.__traceback__ is not None
        lines = traceback.format_exception(type(error), error, error.__traceback__.tb_next)
        sys.stderr.write("".join(lines).replace(loader.root + os.sep, ""))
        status = 1
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    atexit._run_exitfuncs()
    flush_open_files()
    return status & 0xFF
