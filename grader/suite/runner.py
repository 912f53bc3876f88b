"""The trusted process in which a suite runs, once. Nothing that a suite changes outlives it."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
from pathlib import Path
from typing import NoReturn

from gradescope_utils.autograder_utils.files import check_submitted_files

from ..sandbox import protocol
from ..sandbox.generators import reseed
from ..sandbox.interpreter import ONE_THREAD, clean_python
from ..sandbox.popen import ScriptProcess
from ..sandbox.protocol import Channel, Fault, FrameReader, Lost, Message
from ..sandbox.shared_files import TEMPORARY
from .bridge import Bridge
from .importer import Importer
from .messages import Abandoned, Failure, Finished, Order, from_runner, to_runner
from .recorder import Recorder

MAX_DATA_BYTES = 4 << 30
_PLAIN_TEST = re.compile(r"^(def test|class Test\w*(\((object)?\))?:|import pytest)", re.MULTILINE)


class SuiteProcess:
    """The judge's end of that process: it starts it, talks to it and ends it."""

    def __init__(self, order: Order) -> None:
        self._socket, theirs = socket.socketpair()
        self._process, end = None, theirs.fileno()
        with theirs:
            if _can_fork() and not order.plan.reads_sys_modules:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", DeprecationWarning)
                    self._pid = os.fork()
                if not self._pid:
                    self._socket.close()
                    main(end)
            else:
                command = clean_python(f"from grader.suite.runner import main; main({end})")
                self._process = subprocess.Popen(
                    command, pass_fds=[end], env=os.environ | ONE_THREAD
                )
        self._frames = FrameReader(lambda: self._socket.recv(1 << 16))
        self._status: int | None = None
        self.send(order)

    def send(self, message: Message) -> None:
        with contextlib.suppress(OSError):  # a runner that is gone shows at the next read
            self._socket.sendall(protocol.frame(message))

    def receive(self, deadline: float) -> Message:
        with contextlib.suppress(OSError, Lost):
            self._socket.settimeout(max(deadline - time.monotonic(), 0.001))
            if (message := self._frames.receive(from_runner)) and time.monotonic() < deadline:
                return message
        if time.monotonic() >= deadline:
            return Abandoned(Failure(fault=Fault("deadline")))
        if self.close() == -signal.SIGPROF:
            return Abandoned(Failure(fault=Fault("timeout", "the test itself went on too long")))
        return Abandoned(Failure("the process that runs the tests ended"))

    def close(self) -> int:
        """Returns the process's exit status."""
        if self._process:
            self._process.kill()
            self._status = self._process.wait()
        elif self._status is None:
            os.kill(self._pid, signal.SIGKILL)
            self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        self._socket.close()
        return self._status


def _can_fork() -> bool:
    """A fork saves importing NumPy again, but would inherit the locks of a thread at work."""
    main = threading.main_thread()
    alone = all(thread is main or thread.daemon for thread in threading.enumerate())
    return sys.platform == "linux" and alone and threading.current_thread() is main


def main(descriptor: int) -> NoReturn:
    channel = Channel(descriptor, descriptor)
    try:
        order = channel.receive(to_runner)
        assert isinstance(order, Order)
        _limit_memory()
        _settle_in(order)
        _run(order, channel)
    except BaseException as error:
        channel.send(Abandoned(Failure("".join(traceback.format_exception_only(error)).strip())))
    finally:
        os._exit(0)


def _limit_memory() -> None:
    """A small result, such as a range, can be expensive for the test that looks at it."""
    with contextlib.suppress(ValueError, OSError):  # it is lower already
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_DATA_BYTES, MAX_DATA_BYTES))
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as preference:
        preference.write("1000")  # if memory runs out, the judge must be the one to survive


def _settle_in(order: Order) -> None:
    """Makes the process look like `python run_tests.py` in /autograder/source."""
    null = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(null, standard)
    sys.stdin = open(os.devnull)  # noqa: SIM115
    source = os.path.join(order.root, "source")
    os.chdir(source)
    tempfile.tempdir = os.path.join(source, TEMPORARY)
    programs = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    os.environ.update(TMPDIR=tempfile.tempdir, PATH=programs, MPLBACKEND="Agg")
    check_submitted_files.__defaults__ = (os.path.join(order.root, "submission"),)
    sys.path[:0] = [os.path.join(source, order.suite), source]
    sys.argv, sys.dont_write_bytecode = ["run_tests.py"], True
    # A fork inherits the judge's modules, which may have the same names as the suite's.
    own = {path.stem for path in Path(order.suite).glob("*.py")}
    own |= {order.suite.partition("/")[0], *order.plan.modules}
    for name in [name for name in sys.modules if name.partition(".")[0] in own]:
        del sys.modules[name]
    warnings.resetwarnings()
    warnings.showwarning = lambda *details, **more: None  # a test can still record them
    reseed()


def _run(order: Order, channel: Channel) -> None:
    code = (path for path in Path.cwd().rglob("*.py") if str(path) not in order.student_files)
    text = "\n".join(path.read_text(errors="replace") for path in code)
    # Importing pytest takes longer than most suites do, and it orders and names tests its own way.
    is_gradescope = "gradescope_utils" in text and "TestCase" in text
    uses_pytest = _PLAIN_TEST.search(text) and not is_gradescope
    framework = importlib.import_module(".pytests" if uses_pytest else ".unittests", __package__)
    bridge = Bridge(order, channel, words=set(re.findall(r"\w+", text)))
    recorder = Recorder(bridge)
    if order.mode == "native":
        framework.run_suite(recorder, None)
        order.plan.imported = [name for name in order.plan.modules if name in sys.modules]
        folders = dict.fromkeys(map(bridge.path_in_upload, sys.path))
        order.plan.folders = [f for f in folders if f.replace("/", ".") in order.plan.modules]
        channel.send(recorder.found)
    else:
        bridge.guard.install(bridge.words)
        ScriptProcess.install(bridge)
        framework.run_suite(recorder, Importer(bridge))
        order.plan.habits.scripts.update(filter(None, map(bridge.module_at, bridge.guard.opened)))
    bridge.stake([])
    channel.send(Finished(None if order.mode == "grading" else order.plan))
