"""The messages between judge and worker, and their framing."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import Any, Literal

from msgspec import DecodeError, Struct, msgpack

FaultKind = Literal[
    "exception",
    "unwritten",  # still raises NotImplementedError, or is not there at all
    "syntax",
    "policy",  # an import that the assignment does not allow
    "rule",  # a barred function, or a loop where the code must be vectorized
    "exit",
    "input",
    "memory",
    "recursion",
    "huge",
    "timeout",
    "sleep",
    "crash",
    "garbled",
    "opaque",  # an object where the reference gives plain data
    "halted",  # reached a function already known to hang or crash
    "deadline",
]
Resource = Literal["memory", "disk", "processes", "open files"]
# No UTF-8 text holds this byte, so text written to the connection is told apart from a frame.
MARK = 0xFE
HEADER_BYTES = 5
WALL_FACTOR = 2  # where only a wall clock is to be had, it leaves room for a busy machine


class Record(Struct, array_like=True, gc=False):
    """Plain data that is sent without its field names."""


class Message(Record, tag=True):
    """A record that fills a frame, and so says which kind it is."""


class Frame(Record):
    """A line of the submission on the way to a fault."""

    file: str
    line: int
    function: str = ""


class Fault(Record):
    """Why a call or a top-level statement gave no result."""

    kind: FaultKind
    message: str = ""
    frames: list[Frame] = []  # the student's own, outermost first
    types: list[str] = []  # the exception's class and its bases
    short_of: Resource | None = None  # the machine may be to blame, which the judge then finds out


class Lost(Exception):
    """The process at the other end is gone, broke the protocol, or is out of time."""

    def __init__(self, kind: FaultKind, message: str = "") -> None:
        self.fault = Fault(kind, message)


class Call(Record):
    """One call of a graded function, or of an operation, whose name starts with a dot."""

    function: str
    arguments: bytes
    watched: bool = False  # report arguments that the call changed
    keywords: list[str] = []  # the names by which the last arguments are passed
    changes: list[int] = []  # the arguments that are meant to be changed in place
    seconds: float = 0.0  # if not 0, its own time limit, on top of what the check may use in all
    counts_lines: bool = False  # reply with the number of lines that ran, in place of the result


class Reply(Record):
    """What came of one call: an encoded result, or a fault."""

    data: bytes = b""
    fault: Fault | None = None
    printed: str = ""
    changed: list[int] = []
    after: bytes = b""  # the list of the call's `changes` arguments, as it left them


class Barred(Record):
    """A function that an exercise may not use."""

    written: str  # as the author named it, such as "np.linalg.lstsq"
    module: str
    attributes: list[str]
    is_method: bool


class Graded(Record):
    """What a worker must know of a graded function or class to find it and to stand in for it."""

    module: str  # empty for a script, which is not imported
    ranks: list[int] = []  # how many axes each argument has
    private: list[int] = []  # the parts of the result that are the student's own affair
    changes: list[int] = []  # the arguments that it is meant to change in place
    is_class: bool = False
    is_answer: bool = False  # a variable, which is read by calling its name
    barred: list[Barred] = []


class Load(Message):
    """A submission, and how to import it."""

    files: dict[str, bytes]
    modules: dict[str, str]  # the homework's module names, and the file that serves as each
    absent: dict[str, str]  # the other module names, and why no file does
    functions: dict[str, Graded]
    available: list[str]
    forbidden: list[str]
    result_bytes: int
    memory_bytes: int
    skipped: list[tuple[str, int]] = []  # top-level statements that hung or crashed before
    definitions_only: bool = False
    reference: dict[str, bytes] = {}  # answers stand-ins in place, for trusted code only
    home: str = ""  # the upload's folder that corresponds to the top of the handout
    given: dict[str, str] = {}  # the module of each handed-out function that checks call
    given_files: list[str] = []  # relative to `home`
    answer_seconds: float = 0.0  # for a top-level statement, where one may work out an answer
    imported: list[str] = []  # modules to import although no function of theirs is listed
    folders: list[str] = []  # where else a suite looks for modules, such as `src`


class Begin(Message):
    """Starts a check."""

    function: str
    seconds: float
    stand_ins: list[str] = []  # the reference answers for these, where it can
    halted: list[str] = []  # these are known to hang or crash, so calling one is a fault at once


class Answer(Message):
    """Turns a worker on the reference, for good, into one that only answers for these."""

    functions: list[str]


class Run(Message):
    """Calls to be made in order."""

    calls: list[Call]
    promptly: bool = False  # reply call by call, so that a crash is traced to its case


class Refused(Message):
    """The machine did not let a worker start. It is believed only before any student code runs."""

    problem: str


class Reached(Message):
    """A top-level statement is about to run, so a hang or crash that follows is its doing."""

    file: str
    line: int
    is_import: bool


class Loaded(Message):
    """The import is over, with these statements left out."""

    problems: list[Fault]


class Called(Message):
    """The check has reached another graded function, or the reference has answered for it."""

    function: str
    stood_in: bool = False


class Spent(Message):
    """An earlier check has left something behind, so this check needs a new process."""


class Replies(Message):
    """The replies to the next calls of a `Run`."""

    replies: list[Reply]
    more: bool = False


class Callback(Message):
    """In the middle of a call, student code uses a function or object of the staff's."""

    request: bytes


class Returned(Message):
    """Answers a callback. Before it does, the staff's code may run further calls."""

    response: bytes


to_worker = msgpack.Decoder(Returned | Load | Begin | Answer | Run)
from_worker = msgpack.Decoder(Callback | Refused | Reached | Loaded | Called | Spent | Replies)


def frame(message: Message) -> bytes:
    body = msgpack.encode(message)
    return bytes([MARK]) + len(body).to_bytes(HEADER_BYTES - 1, "big") + body


class FrameReader:
    """Cuts messages out of a stream that may hold anything."""

    def __init__(self, read: Callable[[], bytes]) -> None:
        self._read, self._buffer = read, bytearray()
        self.room = math.inf  # how many more bytes of frames are acceptable

    def receive(self, decoder: msgpack.Decoder = to_worker) -> Any:
        """The next message, or None at the end of the stream. Raises `Lost` at anything else."""
        buffer = self._buffer
        while True:
            if buffer and buffer[0] != MARK:
                raise Lost("garbled")
            if len(buffer) >= HEADER_BYTES:
                end = HEADER_BYTES + int.from_bytes(buffer[1:HEADER_BYTES], "big")
                if end > self.room:
                    raise Lost("huge", "it is far too large")
                if len(buffer) >= end:
                    break
            data = self._read()
            if not data:
                return None
            buffer += data
        body = buffer[HEADER_BYTES:end]
        del buffer[:end]
        self.room -= end
        try:
            return decoder.decode(body)
        except (DecodeError, UnicodeError, RecursionError):
            raise Lost("garbled") from None


class Channel(FrameReader):
    """A blocking end of a connection."""

    def __init__(self, reading: int, writing: int) -> None:
        super().__init__(lambda: os.read(reading, 1 << 16))
        self.writing = writing

    def send(self, message: Message) -> None:
        data = memoryview(frame(message))
        while data:
            data = data[os.write(self.writing, data) :]
