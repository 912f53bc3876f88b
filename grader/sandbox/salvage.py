"""Parsing a file so that a syntax error loses only the top-level statement that holds it."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

_CONTINUES = re.compile(r"[\s#)\]}]|$|(else|elif|except|finally)\b")
_DEFINES = re.compile(r"^(?:def|class)\s+(\w+)", re.MULTILINE)
_MAGIC = re.compile(r"^([ \t]*)(?:%time(?:it)?[ \t]+(?!-)|([%!]%?[A-Za-z].*))", re.MULTILINE)
_STILL_OPEN = ("unterminated triple-quoted", "was never closed", "unexpected EOF")
# A docstring or literal may run on at the left margin for this many lines. The bound keeps the
# work linear in the length of the file.
MAX_JOINED = 60


class Damage(NamedTuple):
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
            text = _MAGIC.sub(lambda magic: magic[1] + ("pass" if magic[2] else ""), text)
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
            statements += [first] if isinstance(first, Damage) else first
            index += 1
    return statements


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
