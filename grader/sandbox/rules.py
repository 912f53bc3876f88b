"""Watching a call line by line, for the rules of an exercise: barred functions, and no loops.

Only the submission's own lines are watched, so what a library does inside is never held against it.
"""

from __future__ import annotations

import contextlib
import dis
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .faults import Stop, own_frames
from .protocol import Barred, Fault, Frame

MAX_LINES = 100_000  # counting stops here, so that a slow loop is told of the rule and not of time
IsOwn = Callable[[FrameType], bool]
_UNKNOWN = object()


class _Counted(BaseException):
    """Ends a call that has run too many lines. It is not an Exception, so nothing catches it."""


class _Mention(NamedTuple):
    """A dotted name in the code, such as `np.linalg.solve`."""

    name: str  # empty for the attributes of a computed value, as in `rows[0].sort`
    is_local: bool
    attributes: list[str]


def counting_lines(function: Callable[..., Any], is_own: IsOwn, root: str) -> Callable[..., Any]:
    """Gives, in place of the result, how many lines ran, and the one that ran most often."""

    def counted(*arguments: Any, **keywords: Any) -> tuple[int, str, int]:
        runs, total = Counter[tuple[str, int, str]](), 0

        def note(frame: FrameType) -> None:
            nonlocal total
            runs[_place(frame)] += 1
            total += 1
            if total >= MAX_LINES:
                raise _Counted

        with contextlib.suppress(_Counted), _each_line(note, is_own):
            function(*arguments, **keywords)
        busiest = own_frames([place for place, _ in runs.most_common(1)], root)
        return (total, busiest[0].file, busiest[0].line) if busiest else (total, "", 0)

    return counted


def refusing(
    barred: list[Barred], function: Callable[..., Any], is_own: IsOwn, root: str
) -> Callable[..., Any]:
    """Fails the call if a line that runs names a barred function, by whatever name.

    Names are resolved, and not matched as text, so an alias is found and a namesake is not.
    """

    def watched(*arguments: Any, **keywords: Any) -> Any:
        seen: set[tuple[CodeType, int]] = set()
        faults = [_fault(item, []) for item in barred if _is_alias(function, _barred_object(item))]

        def note(frame: FrameType) -> None:
            line = frame.f_code, frame.f_lineno
            if line not in seen:
                seen.add(line)
                for mention in _mentions(frame.f_code).get(frame.f_lineno, []):
                    for item in barred:
                        if _reaches(mention, frame, item):
                            faults.append(_fault(item, own_frames([_place(frame)], root)))

        with _each_line(note, is_own):
            result = function(*arguments, **keywords)
        if faults:  # only now, or the submission could catch it
            raise Stop(faults[0])
        return result

    return watched


@contextlib.contextmanager
def _each_line(note: Callable[[FrameType], None], is_own: IsOwn) -> Iterator[None]:
    def in_own_code(frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line":
            note(frame)
        return in_own_code

    earlier = sys.gettrace()
    sys.settrace(lambda frame, event, argument: in_own_code if is_own(frame) else None)
    try:
        yield
    finally:
        sys.settrace(earlier)


def _place(frame: FrameType) -> tuple[str, int, str]:
    return frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name


def _fault(item: Barred, frames: list[Frame]) -> Fault:
    return Fault("rule", f"it may not use {item.written}", frames)


def _barred_object(item: Barred) -> Any:
    """Nothing is imported: code cannot have used a module that nobody has loaded."""
    found: Any = sys.modules.get(item.module, _UNKNOWN)
    for attribute in item.attributes:
        found = getattr(found, attribute, _UNKNOWN)
    return found


def _is_alias(function: Any, barred: Any) -> bool:
    """After `my_sort = sorted`, no line of the submission runs: a wrapper holds the original."""
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # an empty cell
            held = cell.cell_contents
            if (held.func if isinstance(held, partial) else held) is barred:
                return True
    return False


def _reaches(mention: _Mention, frame: FrameType, item: Barred) -> bool:
    barred = _barred_object(item)
    scopes = [frame.f_locals] if mention.is_local else [frame.f_globals, frame.f_builtins]
    value = next((scope[mention.name] for scope in scopes if mention.name in scope), _UNKNOWN)
    for attribute in mention.attributes:
        if value is _UNKNOWN and item.is_method and attribute == item.attributes[-1]:
            return True  # whose method it is cannot be known without running the line
        if value is not _UNKNOWN:
            if value is barred:
                return True
            value = inspect.getattr_static(value, attribute, _UNKNOWN)
    return value is barred and value is not _UNKNOWN


@cache
def _mentions(code: CodeType) -> dict[int, list[_Mention]]:
    """The dotted names that each line loads."""
    starts = dict(dis.findlinestarts(code))
    by_line: dict[int, list[_Mention]] = {}
    line, current = code.co_firstlineno, None
    for instruction in dis.get_instructions(code):
        line, operation = starts.get(instruction.offset) or line, instruction.opname
        if operation in ("LOAD_ATTR", "LOAD_METHOD"):
            if current is None:
                current = _Mention("", True, [])
                by_line.setdefault(line, []).append(current)
            current.attributes.append(instruction.argval)
        elif "LOAD_FAST" in operation or operation in ("LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME"):
            names = instruction.argval  # Python 3.13 may load two with one instruction
            for name in [names] if isinstance(names, str) else names:
                current = _Mention(name, operation not in ("LOAD_GLOBAL", "LOAD_NAME"), [])
                by_line.setdefault(line, []).append(current)
        elif operation != "EXTENDED_ARG":
            current = None
    return by_line
