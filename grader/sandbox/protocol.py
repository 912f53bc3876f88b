"""The messages between judge and worker, and their framing."""

from __future__ import annotations

import os
from typing import Literal

from msgspec import Struct, msgpack

FaultKind = Literal[
    "exception",
    "unwritten",  # still raises NotImplementedError, or is not there at all
    "syntax",
    "policy",  # an import that the assignment does not allow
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
# No UTF-8 text holds this byte, so what a dying interpreter prints is told apart from a frame.
MARK = 0xFE
HEADER_BYTES = 5
WALL_FACTOR = 2  # where only a wall clock is to be had, it leaves room for a busy machine


class Record(Struct, array_like=True, gc=False):
    pass


class Message(Record, tag=True):
    pass


class Frame(Record):
    file: str
    line: int
    function: str = ""


class Fault(Record):
    kind: FaultKind
    message: str = ""
    frames: list[Frame] = []  # the student's own, outermost first
    types: list[str] = []  # the exception's class and its bases


class Call(Record):
    function: str
    arguments: bytes
    watched: bool = False  # report arguments that the call changed
    keywords: list[str] = []  # the names by which the last arguments are passed
    changes: list[int] = []  # the arguments that are meant to be changed in place
    seconds: float = 0.0  # if not 0, its own time limit, on top of what the check may use in all


class Reply(Record):
    data: bytes = b""
    fault: Fault | None = None
    printed: str = ""
    changed: list[int] = []
    after: bytes = b""  # the list of the call's `changes` arguments, as it left them


class Graded(Record):
    """What a worker must know of a graded function or class to find it and to stand in for it."""

    module: str  # empty for a script, which is not imported
    ranks: list[int] = []  # how many axes each argument has
    private: list[int] = []  # the parts of the result that are the student's own affair
    changes: list[int] = []  # the arguments that it is meant to change in place
    is_class: bool = False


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
    reference: dict[str, bytes] = {}  # answers stubs in place, for trusted code only


class Begin(Message):
    """Starts a check."""

    function: str
    seconds: float
    stand_ins: list[str] = []  # the reference answers for these, where it can
    halted: list[str] = []  # these are known to hang or crash, so calling one is a fault at once


class Answer(Message):
    """Turns a worker on the reference, for good, into one that only answers these stubs."""

    functions: list[str]


class Run(Message):
    calls: list[Call]
    promptly: bool = False  # reply call by call, so that a crash is traced to its case


class Reached(Message):
    file: str
    line: int
    is_import: bool


class Loaded(Message):
    problems: list[Fault]


class Called(Message):
    function: str
    stood_in: bool = False


class Replies(Message):
    replies: list[Reply]
    more: bool = False


to_worker = msgpack.Decoder(Load | Begin | Answer | Run)
from_worker = msgpack.Decoder(Reached | Loaded | Called | Replies)


def frame(message: Message) -> bytes:
    body = msgpack.encode(message)
    return bytes([MARK]) + len(body).to_bytes(HEADER_BYTES - 1, "big") + body


def body_length(header: bytes | bytearray) -> int:
    return int.from_bytes(header[1:HEADER_BYTES], "big")


class Channel:
    """The worker's blocking end of a connection."""

    def __init__(self, reading: int, writing: int) -> None:
        self._reader = open(reading, "rb", closefd=False)  # noqa: SIM115 - lasts as long as we do
        self.writing = writing

    def send(self, *messages: Message) -> None:
        data = b"".join(map(frame, messages))
        while data:
            data = data[os.write(self.writing, data) :]

    def receive(self, decoder: msgpack.Decoder = to_worker) -> Message | None:
        header = self._reader.read(HEADER_BYTES)
        return decoder.decode(self._reader.read(body_length(header))) if header else None
