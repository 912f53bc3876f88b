"""What a suite gets from `subprocess` for a student's script, which really runs in the worker."""

from __future__ import annotations

import io
import itertools
import os
import re
import shlex
import signal
import subprocess
import sys
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from typing import IO, Any, ClassVar, Protocol

from .commands import WANTS_INPUT, Command, Ending

_PYTHON = re.compile(r"(.*/)?python[\d.]*")


class Scripts(Protocol):
    """Where the student's scripts are, and how one is run."""

    def module_at(self, path: str) -> str | None: ...

    def run_command(self, command: Command) -> Ending: ...


class ScriptProcess:
    """A `Popen` whose script runs once the test asks for its output or its end.

    A test may read a prompt before it writes the answer. The script is then run again from the
    start, with all the input so far and the same random seed.
    """

    scripts: ClassVar[Scripts]
    _seeds = itertools.count()
    pid = 1 << 30  # no process has it, so that the suite's own `os.kill` hits nobody

    @classmethod
    def install(cls, scripts: Scripts) -> None:
        def system(command: str) -> int:
            return subprocess.call(command, shell=True) << 8

        cls.scripts = scripts
        subprocess.Popen, os.system = cls, system  # type: ignore[misc, assignment]

    def __new__(cls, args: Any, *others: Any, **options: Any) -> Any:
        if _script_in(cls.scripts, args, options):
            return super().__new__(cls)
        return Popen(args, *others, **options)

    def __class_getitem__(cls, item: object) -> type:
        return cls

    def __init__(self, args: Any, bufsize: int = -1, **options: Any) -> None:
        self.args, self.returncode = args, None
        self._options = options
        self._module, self._argv = _script_in(self.scripts, args, options) or ("", [])
        for sign, stream, mode in ("<", "stdin", "rb"), (">", "stdout", "wb"):
            if options.get("shell") and sign in self._argv[:-1]:
                at = self._argv.index(sign)
                path = os.path.join(options.get("cwd") or "", self._argv[at + 1])
                options[stream] = open(path, mode)  # noqa: SIM115 - lasts as long as we do
                del self._argv[at : at + 2]
        self._seed, self._typed, self._ending = next(self._seeds), _Input(), Ending(0, b"", b"")
        self.stdin = self._pipe("stdin", self._typed)
        self.stdout = self._pipe("stdout", io.BufferedReader(_Output(self, "out")))
        self.stderr = self._pipe("stderr", io.BufferedReader(_Output(self, "err")))
        if self.stdin is None:
            if options.get("stdin") not in (None, DEVNULL):
                with _descriptor(options["stdin"], "rb") as source:
                    self._typed.write(source.read())
            self._typed.close()

    def _pipe(self, name: str, stream: Any) -> Any:
        options = self._options
        if options.get(name) != PIPE:
            return None
        if not any(map(options.get, ("text", "universal_newlines", "encoding", "errors"))):
            return stream
        encoding = options.get("encoding") or "utf-8"
        return io.TextIOWrapper(stream, encoding, options.get("errors"), write_through=True)

    def run(self, timeout: float | None = None) -> Ending:
        """Runs the script as far as its input allows, unless it has ended."""
        if self.returncode is not None:
            return self._ending
        options = self._options
        command = Command(
            module=self._module,
            argv=self._argv,
            folder=os.path.abspath(options.get("cwd") or "."),
            environment=_additions(options.get("env") or {}),
            typed=bytes(self._typed.written),
            more_may_follow=not self._typed.closed,
            merges_errors=options.get("stderr") == STDOUT,
            seconds=timeout or 0,
            seed=self._seed,
        )
        ending = self._ending = self.scripts.run_command(command)
        if ending.status == WANTS_INPUT and command.more_may_follow:
            return ending
        self.returncode = ending.status  # type: ignore[assignment]
        if timeout and ending.status == -signal.SIGPROF:
            raise subprocess.TimeoutExpired(self.args, timeout, ending.out, ending.err)
        for name, data in ("stdout", ending.out), ("stderr", ending.err):
            if options.get(name) is None:
                getattr(sys, name).write(data.decode(errors="replace"))
            elif options[name] not in (PIPE, STDOUT, DEVNULL):
                with _descriptor(options[name], "wb") as target:
                    target.write(data)
        return ending

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        if input and self.stdin:
            self.stdin.write(input)
        self.wait(timeout)
        return self.stdout and self.stdout.read(), self.stderr and self.stderr.read()

    def wait(self, timeout: float | None = None) -> int | None:
        self._typed.close()
        self.run(timeout)
        return self.returncode

    def poll(self) -> int | None:
        self.run()
        return self.returncode

    def send_signal(self, number: int = signal.SIGTERM) -> None:
        if self.poll() is None:
            self.returncode = -number  # type: ignore[assignment]

    terminate = send_signal

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def __enter__(self) -> ScriptProcess:
        return self

    def __exit__(self, kind: type | None, *details: object) -> None:
        if kind is None:
            self.wait()


class _Input(io.RawIOBase):
    """A script's stdin, which keeps all that was written."""

    def __init__(self) -> None:
        self.written = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.written += data
        return len(data)


class _Output(io.RawIOBase):
    """A script's stdout or stderr, which runs the script when there is nothing left to read."""

    def __init__(self, process: ScriptProcess, stream: str) -> None:
        self._process, self._stream = process, stream
        self._unread, self._count = io.BytesIO(), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._unread.readinto(buffer)
        if not count:
            self._unread = io.BytesIO(getattr(self._process.run(), self._stream)[self._count :])
            count = self._unread.readinto(buffer)
        self._count += count
        return count


def _script_in(
    scripts: Scripts, args: Any, options: dict[str, Any]
) -> tuple[str, list[str]] | None:
    """The student's module that a command runs, and its sys.argv."""
    words = list(map(os.fsdecode, [args] if isinstance(args, (str, os.PathLike)) else args))
    if options.get("shell"):
        if re.search(r"[|&;$`*]|>>|\d>", words[0]):
            return None
        words = shlex.split(re.sub(r"([<>])", r" \1 ", words[0]))
    if words and _PYTHON.fullmatch(words[0]):
        words = list(itertools.dropwhile(lambda word: word in ("-u", "-B", "-E", "-s"), words[1:]))
    if len(words) > 1 and words[0] == "-m":
        path = words[1].replace(".", "/")
        words[:2] = [f"{path}/__main__.py" if os.path.isdir(path) else f"{path}.py"]
    module = words and scripts.module_at(os.path.join(options.get("cwd") or "", words[0]))
    return (module, words) if module else None


def _additions(environment: dict[str, str]) -> dict[str, str]:
    """What the test itself set. The rest is the grader's own, and stays here."""
    return {name: value for name, value in environment.items() if os.environ.get(name) != value}


def _descriptor(file: Any, mode: str) -> IO[bytes]:
    return open(file if isinstance(file, int) else file.fileno(), mode, closefd=False)
