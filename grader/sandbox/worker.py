"""The process in which a submission runs. Nothing it says is trusted."""

from __future__ import annotations

import contextlib
import errno
import faulthandler
import importlib
import marshal
import os
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import MachineFault
from . import libraries, machine
from .answerer import Answered, Answerer, CallBack, Question, answers, questions
from .calling import LiveCodec, Printed, perform
from .commands import SuiteService
from .faults import Stop
from .generators import SharedGenerators, reseed
from .loader import Loader
from .protocol import (
    WALL_FACTOR,
    Answer,
    Barred,
    Begin,
    Call,
    Callback,
    Called,
    Channel,
    Fault,
    Load,
    Loaded,
    Reached,
    Refused,
    Replies,
    Reply,
    Returned,
    Run,
    Spent,
)
from .rules import counting_lines, refusing
from .scripts import run_script
from .serving import ObjectServer
from .state import Snapshot
from .tracer import Tracer

if TYPE_CHECKING:
    from .editing import Editor

REPORT_EVERY_SECONDS = 0.02
CHEAP_RELOAD_SECONDS = 0.05
_BAD_NAME_ERRORS = (
    *(errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ, errno.ENOENT, errno.EACCES),
    *(errno.EEXIST, errno.EISDIR, errno.ENOTDIR),  # a file and a folder of one name
)
# After one of these, further cases would only waste time.
_CONCLUSIVE = {"unwritten", "syntax", "policy", "rule", "memory", "recursion", "huge", "halted"}


class Worker:
    """Holds the submission, and makes the calls that the judge asks for."""

    def __init__(self, order: Load, scratch: str, channel: Channel) -> None:
        self.order, self.scratch, self.channel = order, scratch, channel
        self.reference: Channel | None = None  # to the process that answers its stand-ins
        self._turn = threading.RLock()  # the student's threads may ask it all at once
        self.root = os.path.join(scratch, "submission")
        unpack(order.files, self.root)
        self.codec = LiveCodec(self.order.result_bytes)
        self.printed = Printed()
        self.loader = Loader(order, self.root, self.announce)
        self.tracer = Tracer(order.functions, self.announce, self.ask_reference)
        self.server = ObjectServer(self.root, self._graded, self.loader.describe, self.call_back)
        self.operations: dict[str, Callable[..., Any]] = {
            ".script": partial(run_script, self.loader),
            ".object": self.server.serve,
            ".suite": SuiteService(self.loader).serve,
            ".start-editing": self._start_editing,
        }
        self.editor: Editor | None = None
        self.used = False
        self._barred: list[Barred] = []  # for the function that is being checked

    def start(self) -> None:
        """Imports the submission, and reports what went wrong at its top level."""
        home = os.path.join(self.root, self.order.home)
        os.chdir(home)
        # Each check has a working folder of its own, in which the upload's data must be found.
        names = [n for n in os.listdir() if not n.endswith(".py") or n in self.order.given_files]
        self._data = {name: os.path.join(home, name) for name in names}
        sys.dont_write_bytecode = True
        sys.argv = ["submission"]
        sys.stdout = sys.stderr = self.printed.as_text()
        warnings.simplefilter("ignore")
        libraries.forbid(self.order.forbidden, self.root)
        self.announce(Reached("", 0, True))
        self.load()
        self.channel.send(Loaded(self.loader.problems))

    def load(self) -> None:
        self.tracer.lift_all()
        np.seterr(all="ignore")
        reseed()
        self.loader.load()
        graded = {
            name: getattr(sys.modules.get(graded.module), name, None)
            for name, graded in self.order.functions.items()
            if graded.module and not graded.is_answer
        }
        self.tracer.install(graded, list(self.loader.modules.values()))
        for name, item in self.order.functions.items():
            if item.is_answer:
                self.tracer.functions[name] = partial(self._variable, item.module, name)
        for name, module in self.order.given.items():
            self.tracer.functions[name] = self.loader.given(module, name)
        self.printed.take()
        self.snapshot = Snapshot(list(self.loader.modules.values()))

    def _variable(self, module: str, name: str) -> Any:
        """An answer was worked out on import, so the functions that it rests on are told now."""
        check, holder = self.tracer.check, sys.modules[module]
        for other in self.loader.names_behind(holder, name) & self.order.functions.keys() - {name}:
            self.tracer.note(other)
        return self.loader.variable(holder, name, afresh=bool(check.stand_ins))

    def announce(self, news: Reached | Called) -> None:
        self.channel.send(news)

    def serve(self) -> None:
        while (message := self.channel.receive()) is not None:
            if isinstance(message, Answer):
                self.answer(message.functions)
            elif isinstance(message, Begin):
                self.begin(message)
            elif isinstance(message, Run):
                self.run(message)

    def begin(self, check: Begin) -> None:
        self.tracer.stand_ins.reset()
        if self.used and self.left_behind():
            self.start_afresh()
        self.used = True
        reseed()
        self.tracer.begin(check)
        graded = self.order.functions.get(check.function)
        self._barred = graded.barred if graded else []

    def left_behind(self) -> bool:
        return self.snapshot.changed() or self._files_now() != self._files

    def start_afresh(self) -> None:
        self.channel.send(Spent())
        os._exit(0)

    def _files_now(self) -> list[int]:
        return [os.stat(folder).st_mtime_ns for folder in (".", self.root)] + [len(os.listdir())]

    def enter_own_folder(self, name: str) -> None:
        folder = os.path.join(self.scratch, name)
        os.mkdir(folder)
        os.chdir(folder)
        for entry, path in self._data.items():
            os.symlink(path, entry)
        self._files = self._files_now()

    def run(self, batch: Run) -> None:
        """Makes the calls. Quick ones with the same time limit are reported together."""
        pending: list[Reply] = []
        room, seconds, report_at = self.order.result_bytes, 0.0, 0.0
        functions, describe = self.tracer.functions, self.loader.describe
        for call in batch.calls:
            if pending and (
                batch.promptly or call.seconds != seconds or time.monotonic() > report_at
            ):
                self.channel.send(Replies(pending, more=True))
                pending = []
            if not pending:
                seconds, report_at = call.seconds, time.monotonic() + REPORT_EVERY_SECONDS
                self.start_clock(call)
            function = self.operations.get(call.function) or functions.get(
                call.function, _not_graded
            )
            if self.editor:
                function = self.editor.counted(function)
            elif call.counts_lines:
                function = counting_lines(function, self._is_own, self.root)
            elif self._barred and call.function == self.tracer.check.function:
                function = refusing(self._barred, function, self._is_own, self.root)
            elif self._barred and call.function == ".object":
                function = refusing(self._barred, function, self._serves_graded, self.root)
            reply = perform(function, call, self.codec, describe)
            room -= len(reply.data)
            if room < 0:
                reply = Reply(fault=Fault("huge", "it is far too large"))
            if self.printed.kept:
                reply.printed = self.printed.take()
            pending.append(reply)
            if reply.fault and reply.fault.kind in _CONCLUSIVE:
                break
        self.channel.send(Replies(pending))

    def _serves_graded(self, frame: FrameType) -> bool:
        """A check's body may also call other functions directly, and those have their own rules."""
        if not self._is_own(frame):
            return False
        graded = self.tracer.functions[self.tracer.check.function]
        names = dir(graded) if isinstance(graded, type) else [graded.__name__]
        stack = (caller for caller, _ in traceback.walk_stack(frame))
        return any(self._is_own(caller) and caller.f_code.co_name in names for caller in stack)

    def _is_own(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename.startswith(self.root + os.sep)

    def _start_editing(self, code: bytes) -> None:
        """Takes `editing.py` from the judge: few gradings need it, and it cannot be read here."""
        module = sys.modules["numgrade_editing"] = ModuleType("numgrade_editing")
        exec(marshal.loads(code), vars(module))
        self.tracer.stop_watching()
        self.editor = editor = module.Editor(self.loader)
        self.operations.update({".edit": editor.edit, ".observe": editor.observe})

    def start_clock(self, call: Call) -> None:
        """Nothing to do where the judge times this process from outside."""

    def call_back(self, request: bytes) -> bytes:
        """Has the staff's code answer, and serves the calls that it makes meanwhile."""
        self.channel.send(Callback(request))
        while isinstance(message := self.channel.receive(), Run):
            self.run(message)
        if not isinstance(message, Returned):
            os._exit(0)
        return message.response

    def _graded(self, name: str) -> Any:
        return self.tracer.functions.get(name, _not_graded)

    def answer(self, names: list[str]) -> None:
        """Stands in for these names in another worker, for the rest of this process's life."""
        targets = {name: self.tracer.functions[name] for name in names}
        answerer = Answerer(self.order.functions, targets)

        def serve() -> Question:
            """Until a callback returns, which may first ask questions of its own."""
            while question := self.channel.receive(questions):
                if question.is_returned:
                    return question
                self.channel.send(answerer.answer(question, call_back))
            os._exit(0)

        def call_back(callback: Answered) -> Question:
            self.channel.send(callback)
            return serve()

        serve()

    def ask_reference(self, question: Question, call_back: CallBack) -> Answered:
        assert self.reference is not None
        with self._turn, contextlib.suppress(OSError):  # the judge notices if it is gone
            self.reference.send(question)
            while (answered := self.reference.receive(answers) or Answered()).is_callback:
                self.reference.send(call_back(answered))
            return answered
        return Answered()


class PlainWorker(Worker):
    """A worker for trusted code, which runs every check itself, without fork or signals."""

    stack = 2  # the descriptor for the stack of a hang or crash
    reload_seconds = 0.0
    _answerer: tuple[list[str], Answerer] | None = None  # with the names that it answers for
    _timed: Call

    def left_behind(self) -> bool:
        return self.snapshot.changed()

    def start_afresh(self) -> None:
        """Importing again stands in for a new process, unless the top level is slow."""
        if self.reload_seconds < CHEAP_RELOAD_SECONDS:
            started = time.monotonic()
            self.snapshot.restore()
            self.load()
            self.reload_seconds = time.monotonic() - started

    def ask_reference(self, question: Question, call_back: CallBack) -> Answered:
        names = self.tracer.check.stand_ins
        if self._answerer is None or self._answerer[0] != names:
            targets = {name: self._from_reference(name) for name in names}
            self._answerer = names, Answerer(self.order.functions, targets)
        question.generators = SharedGenerators().moved()  # both sides draw from the same ones
        return self._answerer[1].answer(question, call_back)

    def _from_reference(self, name: str) -> Any:
        folder = os.path.join(self.scratch, "reference")
        if not os.path.isdir(folder):
            from .trusted import ReferenceImporter

            unpack(self.order.reference, folder)
            ReferenceImporter("_reference", [Path(folder)], self.order.functions)
        module = importlib.import_module(f"_reference.{self.order.functions[name].module}")
        return getattr(module, name)

    def run(self, batch: Run) -> None:
        super().run(batch)
        faulthandler.cancel_dump_traceback_later()

    def call_back(self, request: bytes) -> bytes:
        faulthandler.cancel_dump_traceback_later()  # the staff's time is not the student's
        call = self._timed
        response = super().call_back(request)
        self.start_clock(call)
        return response

    def start_clock(self, call: Call) -> None:
        self._timed = call
        seconds = WALL_FACTOR * (call.seconds or self.tracer.check.seconds)
        faulthandler.dump_traceback_later(seconds, exit=True, file=self.stack)


def serve_plainly() -> None:
    """The main function of a plain host's process."""
    channel, stack = Channel(os.dup(0), os.dup(1)), os.dup(2)
    null = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(null, standard)
    os.ftruncate(stack, 0)  # of warnings from the start of Python
    sys.stdin = open(os.devnull)  # noqa: SIM115
    faulthandler.enable(stack)
    try:
        order = channel.receive()
        libraries.preload(order.available)
        libraries.import_early(libraries.late_imports(order.files, order.available))
        try:
            with machine.needing(f"room for the submission's files in {os.getcwd()}"):
                worker = PlainWorker(order, os.getcwd(), channel)
        except MachineFault as fault:
            channel.send(Refused(str(fault)))
        else:
            worker.stack = stack
            worker.start()
            worker.serve()
    finally:
        os._exit(0)  # threads that the submission left must not keep the process alive


def unpack(files: dict[str, bytes], root: str) -> None:
    os.mkdir(root)
    for file, data in files.items():
        path = os.path.join(root, file)
        try:
            if "/" in file:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as copy:
                copy.write(data)
        except OSError as error:  # a zip can hold names that no file system takes
            if error.errno not in _BAD_NAME_ERRORS:
                raise


def _not_graded(*arguments: Any) -> None:
    raise Stop(Fault("unwritten", "it needs a unit that is not part of this assignment"))
