"""Parsing a file so that a syntax error loses only the top-level statement that holds it."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from ..upload.sources import without_magics

_CONTINUES = re.compile(r"[\s#)\]}]|$|(else|elif|except|finally)\b")
_DEFINES = re.compile(r"^(?:def|class)\s+(\w+)", re.MULTILINE)
_INDENTED_DEF = re.compile(r"^(?:[ \t]+@.*\n)*([ \t]+)def\s+(\w+)(\s*\(\s*(?:self|cls)\b)?", re.M)
_STILL_OPEN = ("unterminated triple-quoted", "was never closed", "unexpected EOF")
# A docstring or literal may run on at the left margin for this many lines. The bound keeps the
# work linear in the length of the file.
MAX_JOINED = 60


class Damage(NamedTuple):
    """A top-level statement that could not be parsed."""

    line: int
    message: str
    name: str | None  # the function or class that was being defined


def parse(source: str) -> list[ast.stmt | Damage]:
    whole = _parsed(source, 0)
    if isinstance(whole, list):
        return [*whole]
    pieces = _pieces(source)
    statements: list[ast.stmt | Damage] = []
    index = 0
    while index < len(pieces):
        offset, text = pieces[index]
        first = outcome = _parsed(text, offset)
        if isinstance(first, Damage):
            text = without_magics(text)
            first = outcome = _parsed(text, offset)
        end = index + 1
        while _is_open(outcome) and end < min(len(pieces), index + MAX_JOINED):
            text += pieces[end][1]
            outcome = _parsed(text, offset)
            end += 1
        if isinstance(outcome, list):
            statements += outcome
            index = end
        else:
            statements += (
                _around_stray_def(first, *pieces[index]) if isinstance(first, Damage) else first
            )
            index += 1
    return statements


def _around_stray_def(damage: Damage, offset: int, text: str) -> list[ast.stmt | Damage]:
    """A `def` that is indented by mistake takes with it only itself, not the statement above."""
    found = list(_INDENTED_DEF.finditer(text))
    lines = [offset + 1 + text.count("\n", 0, match.start()) for match in found[:MAX_JOINED]]
    candidates = [match for match, line in zip(found, lines) if line <= damage.line]
    if not candidates or candidates[-1][3]:  # a method belongs to its class
        return [damage]
    stray = candidates[-1]
    above = _parsed(text[: stray.start()], offset)
    if isinstance(above, Damage) or (above and _could_hold(above[-1], len(stray[1]))):
        return [damage]
    later = (
        Damage(line, "unexpected indent", match[2])
        for match, line in zip(found, lines)
        if line > damage.line and len(match[1]) <= len(stray[1])
    )
    return [*above, damage._replace(name=stray[2]), *later]


def _could_hold(statement: ast.stmt, indent: int) -> bool:
    """Whether a `def` that is indented this far may be meant as a part of the statement."""
    body = getattr(statement, "body", [])
    if not body or indent < body[0].col_offset:
        return False
    return not isinstance(body[-1], (ast.Return, ast.Raise))


def _is_open(outcome: list[ast.stmt] | Damage) -> bool:
    return isinstance(outcome, Damage) and any(hint in outcome.message for hint in _STILL_OPEN)


def _pieces(source: str) -> list[tuple[int, str]]:
    """Cuts before each line that could start a top-level statement."""
    pieces: list[tuple[int, list[str]]] = [(0, [])]
    decorated = False
    for number, line in enumerate(source.split("\n")):
        if not _CONTINUES.match(line):
            if not decorated:
                pieces.append((number, []))
            decorated = line.startswith("@")
        pieces[-1][1].append(line + "\n")
    return [(offset, "".join(lines)) for offset, lines in pieces]


def _parsed(text: str, offset: int) -> list[ast.stmt] | Damage:
    try:
        tree = ast.parse(text)
        return (ast.increment_lineno(tree, offset) if offset else tree).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        defined = _DEFINES.search(text)
        message = getattr(error, "msg", None) or str(error) or "the code is nested too deeply"
        message = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + offset), message)
        line = (getattr(error, "lineno", None) or 1) + offset
        return Damage(line, message, defined[1] if defined else None)
