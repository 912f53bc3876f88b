"""Turning what went wrong in a submission into plain data."""

from __future__ import annotations

import errno
import os
import re
import traceback

from .protocol import Fault, FaultKind, Frame, Resource

MAX_FRAMES = 6
MAX_MESSAGE = 400
_DUMPED_FRAME = re.compile(r'^  File "(.+)", line (\d{1,9}) in (\S+)$', re.MULTILINE)


class Stop(Exception):
    """Raised in place of code that cannot or may not run."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


class Disallowed(Stop, ImportError):
    """An ImportError, so that code with a fallback of its own can use it."""


_KINDS: list[tuple[type[BaseException], FaultKind]] = [
    (NotImplementedError, "unwritten"),
    (SystemExit, "exit"),
    (MemoryError, "memory"),
    (RecursionError, "recursion"),
]
_SHORTAGES: dict[int, Resource] = {
    errno.ENOMEM: "memory",
    errno.EAGAIN: "processes",
    errno.EMFILE: "open files",
    errno.ENFILE: "open files",
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO], "disk"),
}


def describe(error: BaseException, root: str) -> Fault:
    """The error, with only those frames that lie in the submission under `root`."""
    walked = traceback.walk_tb(error.__traceback__)
    frames = own_frames(
        [(f.f_code.co_filename, line, f.f_code.co_name) for f, line in walked], root
    )
    if isinstance(error, Stop):
        return Fault(error.fault.kind, error.fault.message, frames + error.fault.frames)
    kind: FaultKind = next((kind for base, kind in _KINDS if isinstance(error, base)), "exception")
    try:
        message = str(error)[:MAX_MESSAGE].replace(root + os.sep, "")
    except BaseException:  # __str__ is the student's code too
        message = ""
    if isinstance(error, EOFError) and "reading a line" in message:
        kind = "input"
    # Addresses and scratch folders differ from run to run, and feedback must not.
    message = re.sub(r" at 0x[0-9a-f]+|\S*numgrade-[^/\s]*/", "", message)
    types = [base.__name__ for base in type(error).__mro__[:-1]]
    return Fault(kind, message.encode(errors="replace").decode(), frames, types, _short_of(error))


def _short_of(error: BaseException | None) -> Resource | None:
    """The resource whose lack would explain the error. Libraries often wrap the first error."""
    for _ in range(MAX_FRAMES):
        if isinstance(error, OSError) and type(error.errno) is int and error.errno in _SHORTAGES:
            return _SHORTAGES[error.errno]
        # Neither the dynamic linker nor `threading` passes on the number of its error.
        said = error.args[0] if error is not None and error.args else ""
        said = said if type(said) is str else ""
        if isinstance(error, MemoryError) or "failed to map segment" in said:
            return "memory"
        if said == "can't start new thread":
            return "processes"
        error = error.__context__ if error is not None else None
    return None


def dumped_frames(dump: str, root: str) -> list[Frame]:
    """The student's frames in a stack that `faulthandler` printed."""
    found = [(file, int(line), name) for file, line, name in _DUMPED_FRAME.findall(dump)]
    return own_frames(found[::-1], root)


def own_frames(stack: list[tuple[str, int, str]], root: str) -> list[Frame]:
    frames: list[Frame] = []
    for file, line, function in stack:
        if file.startswith(root + os.sep):
            frame = Frame(file[len(root) + 1 :].replace(os.sep, "/"), line or 0, function)
            if frame not in frames[-MAX_FRAMES:]:  # recursion repeats itself
                frames.append(frame)
    return frames[-MAX_FRAMES:]
