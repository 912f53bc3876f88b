"""The worker's half of the search for a repair: running the submission with parts rewritten.

The judge sends new text and ordinary calls, and compares the results itself. A worker is
sent this module's code when a search starts, so it may import nothing else of the grader's.
"""

from __future__ import annotations
import __future__

import contextlib
import gc
import math
import os
import sys
import tempfile
import zlib
from collections.abc import Callable
from functools import partial
from types import FrameType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np

if TYPE_CHECKING:
    from .loader import Loader

PROBE = "__probe__"  # `__probe__(definition, expression)(value)` reports a value and returns it
NUDGE = "__nudge__"  # `__nudge__(value)` is another value of the same form
MAX_VARIABLES = 60
MAX_DIGESTS = 4  # of one expression's values, the first few
_MAX_DIGESTED_NUMBERS = 2_000
_MAX_SETTINGS = 12  # a dictionary with more entries holds data
_STEPS_BETWEEN_WEIGHINGS = 8
_BYTES_PER_STEP = 2_000  # a line that handles large arrays counts for several
_LEAST_ROOM, _MOST_ROOM = 1 << 18, 1 << 26
_NO_FLOATS = np.empty(0)
_FILE_EVENTS = ("os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.truncate", "os.chmod")
_OUTWARD_EVENTS = ("os.system", "os.exec", "os.fork", "os.kill", "subprocess.", "socket.")
_KINDS: list[tuple[Any, str]] = [
    ((bool, np.bool_), "bool"),
    ((int, np.integer), "int"),
    ((float, complex, np.number), "float"),
    (str, "text"),
    ((list, tuple, range), "list"),
    ((dict, set), "collection"),
    (ModuleType, "module"),
    (np.random.Generator, "generator"),
]


class Rewrite(NamedTuple):
    """New text for a function, a method or some top-level lines."""

    file: str
    name: str  # such as "f" or "Model.fit", a top-level variable, or "" for lines of a script
    code_line: int  # where the function's code object starts, decorators included; else 0
    first_line: int
    last_line: int
    text: str


_rewrites = msgspec.msgpack.Decoder(list[Rewrite])


class Value(NamedTuple):
    """What the judge is told of a value, so that it tries only edits that can fit."""

    kind: str
    shape: tuple[int, ...] = ()  # for an int, the int itself


class Observed(msgspec.Struct):
    """What the probes saw, by definition. An expression that raised has the kind "unknown"."""

    expressions: dict[int, dict[int, Value]] = {}
    variables: dict[int, dict[str, Value]] = {}
    digests: dict[int, dict[int, list[int]]] = {}
    not_finite: list[tuple[int, int]] = []  # the expressions that gave NaN or infinity, in turn


class CutOff(BaseException):
    """Ends a call that has taken too many steps, or has built too large a value."""


class Editor:
    """Puts rewritten code in the place of the submission's own, and counts the steps that it takes.

    An edit can make a loop endless. Counting lines ends it at the same point on every machine, and
    costs no new process.
    """

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._steps = self._allowed = self._largest = 0
        self._other_calls = 0  # of Python functions in libraries and in the grader
        self._room = _MOST_ROOM
        self._is_edited = self._running = False
        self._observed = Observed()
        self._frames: dict[tuple[int, object], FrameType] = {}
        self._undo: list[Callable[[], object]] = []
        namespaces = [vars(module) for module in loader.modules.values()]
        self._globals = [(names, dict(names)) for names in namespaces]
        self._containers = [
            (value, value.copy())
            for names in namespaces
            for name, value in names.items()
            if type(value) in (list, dict, set) and len(value) < 100 and name != "__builtins__"
        ]
        gc.unfreeze()  # or the collector would not see what was imported before the fork
        self._functions = [f for f in gc.get_referrers(*namespaces) if type(f) is FunctionType]
        gc.freeze()
        self._caches = [
            value
            for names in namespaces
            for value in names.values()
            if type(value).__name__ == "_lru_cache_wrapper"
        ]
        loader.builtins.update({PROBE: self._probe, NUDGE: _nudged})
        # Finding the temporary folder writes a file, so it cannot be done within the hook.
        temporary = os.path.join(os.path.realpath(tempfile.gettempdir()), "numgrade-")
        self._writable = os.path.dirname(loader.root) + os.sep, temporary
        sys.addaudithook(self._forbid_harm)

    def edit(self, rewrites: bytes, steps: int) -> list[int]:
        """Replaces the last edit by this one, and returns the last one's steps and other calls.

        The calls that follow may take `steps` in all, or any number if that is 0.
        """
        taken = [self._steps, self._other_calls]
        self._steps, self._other_calls, self._allowed = 0, 0, steps
        self._restore()
        decoded = _rewrites.decode(rewrites)
        self._is_edited = bool(decoded or steps)
        try:
            # From the end of the file, so that the lines of the others stay where they are.
            for rewrite in sorted(decoded, key=lambda rewrite: -rewrite.first_line):
                self._apply(rewrite)
        except Exception:
            self._allowed = -1  # the calls that follow must not pass for this edit's
        return taken

    def observe(self) -> str:
        """What the probes have seen since this was last asked."""
        for (definition, _), frame in self._frames.items():
            variables = list(_variables(frame).items())[:MAX_VARIABLES]
            self._observed.variables.setdefault(definition, {}).update(
                (name, _described(value)) for name, value in variables
            )
        observed, self._observed, self._frames = self._observed, Observed(), {}
        self._room = min(max(_LEAST_ROOM, 8 * self._largest), _MOST_ROOM)
        return msgspec.json.encode(observed).decode()

    def counted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function, as it is to be called while an edit is in place."""
        if not self._is_edited or function in (self.edit, self.observe):
            return function

        def call(*arguments: Any, **keywords: Any) -> Any:
            if self._allowed and self._steps > self._allowed:
                raise CutOff
            self._running = True
            sys.settrace(self._enter if self._allowed else None)
            try:
                return function(*arguments, **keywords)
            finally:
                sys.settrace(None)
                self._running = False

        return call

    def _restore(self) -> None:
        """Undoes the last edit, and forgets what the code has remembered under it."""
        while self._undo:
            self._undo.pop()()
        for names, saved in self._globals:
            names.update(saved)
        for container, contents in self._containers:
            container.clear()
            (container.extend if type(container) is list else container.update)(contents)
        for cache in self._caches:
            cache.cache_clear()

    def _apply(self, rewrite: Rewrite) -> None:
        loader = self._loader
        path = os.path.join(loader.root, *rewrite.file.split("/"))
        if path not in loader.modules or not rewrite.name:
            # A script, and a file that only a script imports, are read anew for each run.
            source = loader.source(rewrite.file)
            lines = source.split("\n")
            lines[rewrite.first_line - 1 : rewrite.last_line] = [rewrite.text.removesuffix("\n")]
            loader.replace(rewrite.file, "\n".join(lines))
            self._undo.append(partial(loader.replace, rewrite.file, source))
            return
        names = vars(loader.modules[path])
        owner, _, name = rewrite.name.rpartition(".")
        text = f"class {owner}:\n{rewrite.text}" if owner else rewrite.text
        made: dict[str, Any] = {} if rewrite.code_line else names
        exec(compile(text, path, "exec", __future__.annotations.compiler_flag, True), names, made)
        if rewrite.code_line:
            new = vars(made[owner])[name] if owner else made[name]
            self._swap(new, path, rewrite.code_line)

    def _swap(self, new: FunctionType, path: str, line: int) -> None:
        """Changes functions in place, which covers every name that they were imported under."""
        for function in self._functions:
            code = function.__code__
            if (code.co_filename, code.co_firstlineno, code.co_name) != (path, line, new.__name__):
                continue
            changes: dict[str, Any] = {"__code__": new.__code__.replace(co_firstlineno=line)}
            changes.update(__defaults__=new.__defaults__, __kwdefaults__=new.__kwdefaults__)
            for attribute, value in changes.items():
                old = getattr(function, attribute)
                self._undo.append(partial(setattr, function, attribute, old))
                setattr(function, attribute, value)

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        if frame.f_code.co_filename.startswith(self._loader.root):
            return self._step
        self._other_calls += 1
        return None

    def _step(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._steps += 1
        if self._steps % _STEPS_BETWEEN_WEIGHINGS == 0:
            # A value that doubles in a loop would fill the memory long before the steps run out.
            largest = max(map(_weight, frame.f_locals.values()), default=0)
            self._largest = max(self._largest, largest)
            self._steps += largest // _BYTES_PER_STEP
            if self._steps > self._allowed or largest > self._room:
                self._steps = self._allowed + 1
                raise CutOff
        return self._step

    def _probe(self, definition: int, expression: int) -> Callable[[Any], Any]:
        frame = sys._getframe(1)
        self._frames[definition, frame.f_code] = frame
        seen = self._observed.expressions.setdefault(definition, {})
        seen.setdefault(expression, Value("unknown"))
        digests = self._observed.digests.setdefault(definition, {}).setdefault(expression, [])
        if len(digests) >= MAX_DIGESTS:
            return _unchanged

        def note(value: Any) -> Any:
            if not digests:
                seen[expression] = _described(value)
            numbers = floats_in(value)
            digests.append(digest(numbers))
            if not (digests[-1] or np.isfinite(numbers).all()):
                self._observed.not_finite.append((definition, expression))
            return value

        return note

    def _forbid_harm(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Nobody wrote the edited code, and in the handout it runs among the student's files."""
        if not self._running:
            return
        if event.startswith(_OUTWARD_EVENTS):
            raise PermissionError(event)
        if event in _FILE_EVENTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            for path in arguments[: 2 if event == "os.rename" else 1]:
                if isinstance(path, int) or path == os.devnull:
                    continue
                if not os.path.realpath(os.fsdecode(path)).startswith(self._writable):
                    raise PermissionError(path)


def floats_in(value: Any) -> np.ndarray:
    """The entries of a float, or of a small array or tensor of floats. Anything else has none."""
    if type(value).__module__.startswith("torch") and hasattr(value, "detach"):
        with contextlib.suppress(TypeError, RuntimeError):  # NumPy lacks some of its types
            value = value.detach().numpy()
    if isinstance(value, float | np.floating | np.ndarray):
        array = np.asarray(value)
        if array.dtype.kind == "f" and array.size <= _MAX_DIGESTED_NUMBERS:
            return array.ravel()
    return _NO_FLOATS


def digest(numbers: np.ndarray) -> int:
    """Equal for numbers that agree but for rounding, and 0 if they could agree by chance."""
    if not numbers.size:
        return 0
    least, most = float(numbers.min()), float(numbers.max())
    is_plain = least == most and (numbers.size > 1 or (most * 64).is_integer())
    if is_plain or not math.isfinite(most - least):
        return 0
    # Multiplying by pi keeps round numbers away from the points where rounding could tip.
    exponent = math.frexp(max(most, -least) * math.pi)[1]
    steps = 1e9 if numbers.itemsize >= 8 else 1e3
    rounded = np.rint(np.ldexp(numbers.astype(float), -exponent) * (math.pi * steps)) + 0.0
    return zlib.crc32(rounded.tobytes(), exponent & 0xFFFF)


def _nudged(value: Any) -> Any:
    """Floats change their order too, or a choice of the largest would not notice."""
    kind = _described(value).kind
    if type(value) is tuple:
        return tuple(map(_nudged, value))
    if kind == "int":
        return value - 1 if value > 1 else value + 1
    if kind == "bool" or (type(value) is np.ndarray and value.dtype.kind == "b"):
        return np.logical_not(value)
    if type(value) is np.ndarray and value.dtype.kind in "iu":  # positions must stay in range
        return np.roll(value, 1)
    return 0.125 - 0.75 * value if kind in ("float", "array") else value


def _variables(frame: FrameType) -> dict[str, Any]:
    """The locals, the attributes of self, settings in dictionaries, and the file's constants."""
    variables = dict(frame.f_locals)
    for name, value in frame.f_locals.items():
        if name == "self":
            attributes = getattr(value, "__dict__", {})
            variables.update((f"self.{key}", item) for key, item in attributes.items())
        elif type(value) is dict and len(value) <= _MAX_SETTINGS:
            variables.update((f"{name}[{key!r}]", item) for key, item in value.items())
    for name, value in frame.f_globals.items():
        if type(value) is float:
            variables.setdefault(name, value)
    return variables


def _unchanged(value: Any) -> Any:
    return value


def _weight(value: Any) -> int:
    """A value's bytes, with a long integer counting for more: it is slow to multiply."""
    if type(value) is int:
        return 8 * value.bit_length()
    return sys.getsizeof(value) if type(value) in (np.ndarray, list, tuple, str, dict, set) else 0


def _described(value: Any) -> Value:
    kind = next((kind for types, kind in _KINDS if isinstance(value, types)), "other")
    with contextlib.suppress(Exception):  # the value's class may be the student's
        if kind == "int":
            return Value(kind, (max(min(int(value), 1 << 30), -1 << 30),))
        if kind in ("text", "list", "collection"):
            return Value(kind, (len(value),))
        if kind == "other" and callable(value):
            return Value("function")
        if kind == "other" and hasattr(value, "shape"):
            return Value("array" if value.shape else "float", tuple(map(int, value.shape)))
    return Value(kind)
