"""Finding code that only newer Pythons accept.

It works on text, not on a syntax tree: an old Python cannot parse such code, and a new one parses
it without remark. So the grader and the self-check find the same lines, whichever Python runs them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_LIBRARY_NAMES = {
    11: "tomllib math.cbrt math.exp2 operator.call contextlib.chdir datetime.UTC enum.StrEnum "
    "enum.EnumType enum.member enum.nonmember enum.verify re.NOFLAG sys.exception typing.Self "
    "typing.Never typing.LiteralString typing.Required typing.NotRequired typing.TypeVarTuple "
    "typing.Unpack typing.assert_never typing.assert_type typing.reveal_type",
    12: "itertools.batched math.sumprod random.binomialvariate typing.override "
    "typing.TypeAliasType csv.QUOTE_STRINGS csv.QUOTE_NOTNULL",
    13: "math.fma statistics.kde statistics.kde_random copy.replace warnings.deprecated "
    "typing.ReadOnly typing.TypeIs re.PatternError",
}
_ADDED_IN = {name: minor for minor, names in _LIBRARY_NAMES.items() for name in names.split()}
_SYNTAX = [
    (11, "`except*`", r"^[ \t]*except[ \t]*\*"),
    (11, "A * in an index", r"[\w\])](?<!\breturn)(?<!\bin)\[(?:[^][(){}\n]{0,200},)? *\*"),
    (12, "The `type` statement", r"^[ \t]*type[ \t]+\w+[ \t]*[=[]"),
    (12, "A type parameter in brackets", r"^[ \t]*(?:def|class)[ \t]+\w+[ \t]*\["),
]
_FIELD = r"\{(?:[^{}]|\{[^{}]{0,200}\}){1,400}\}"
_QUOTES = "\"\"\"|'''|\"|'"
_COMMENT_OR_STRING = re.compile(
    rf"#[^\n]*"
    rf"|\b(?i:r?fr?)(?P<f>{_QUOTES})"
    # An f-string as Python 3.12 reads it. The bound keeps the work linear where none is closed.
    rf"(?P<parts>(?:(?!(?P=f))(?:\\[^{{]|\{{\{{|(?!\{{\{{){_FIELD}|\\(?=\{{)|[^\\{{])){{0,1000}})"
    r"(?P=f)"
    r"|(?P<long>\"\"\"|''')(?:\\.|[^\\])*?(?:(?P=long)|\\?\Z)"
    r"|(?P<short>[\"'])(?:\\.|(?!(?P=short))[^\\\n])*(?P=short)?",
    re.DOTALL,
)
_IMPORT = re.compile(r"^[ \t]*(?:from +(\w+) +)?import +(\([^)]{0,2000}\)|.*)", re.MULTILINE)
_GUARD = re.compile(r"try\b|(el)?if\b.*(version_info|hasattr)")


class Newer(NamedTuple):
    """A line that needs Python 3.`minor`, and what on it does."""

    line: int
    minor: int
    what: str

    @property
    def need(self) -> str:
        return f"{self.what} needs Python 3.{self.minor}"


@lru_cache(maxsize=16)
def newer_than(python: str, source: str, limit: int = 20) -> list[Newer]:
    """The first lines of `source` that this version of Python, such as "3.10", does not accept."""
    oldest = int(python.partition(".")[2])
    found: list[tuple[int, int, str]] = []  # each one's offset, version and description

    def without_text(match: re.Match[str]) -> str:
        if quote := match["f"]:
            fields = re.findall(_FIELD, match["parts"].replace("{{", ""))
            if what := _newer_in_fields("".join(fields), quote):
                found.append((match.start(), 12, what))
        return re.sub(r"[^\n]", " ", match[0])

    code = _COMMENT_OR_STRING.sub(without_text, source)
    for minor, what, pattern in _SYNTAX:
        found += [(match.end(), minor, what) for match in re.finditer(pattern, code, re.MULTILINE)]
    names = [(at, _ADDED_IN[name], f"`{name}`") for at, name in _library_names(code)]
    names = [item for item in names if item[1] > oldest][: 10 * limit]
    found += [item for item in names if not _is_guarded(code, item[0])]
    needed = sorted(item for item in found if item[1] > oldest)[:limit]
    return [Newer(code.count("\n", 0, at) + 1, minor, what) for at, minor, what in needed]


def _newer_in_fields(fields: str, quote: str) -> str:
    if quote in fields:
        return "An f-string with its own quotation marks inside its braces"
    if "\\" in fields:
        return "An f-string with a backslash inside its braces"
    if "\n" in fields and len(quote) == 1:
        return "An f-string with a line break inside its braces"
    return ""


def _library_names(code: str) -> Iterator[tuple[int, str]]:
    modules: dict[str, str] = {}  # by the name that the code calls each
    starred: set[str] = set()
    for statement in _IMPORT.finditer(code):
        for name, alias in re.findall(r"([\w*]+)(?: +as +(\w+))?", statement[2]):
            full = f"{statement[1]}.{name}" if statement[1] else name
            if full in _ADDED_IN:
                yield statement.start(2), full
            elif name == "*":
                starred.add(statement[1])
            elif not statement[1]:
                modules[alias or name] = name
    own = set(re.findall(r"def +(\w+)", code))
    bare = {name.partition(".")[2]: name for name in _ADDED_IN if name.split(".")[0] in starred}
    for use in re.finditer(r"(?<![\w.])(\w+)(?:\.(\w+)|\()", code):
        if use[2] and (full := f"{modules.get(use[1])}.{use[2]}") in _ADDED_IN:
            yield use.start(), full
        elif not use[2] and use[1] in bare and use[1] not in own:
            yield use.start(), bare[use[1]]


def _is_guarded(code: str, offset: int) -> bool:
    """Whether it stands in a block that can fall back on something else."""
    *above, line = code[max(offset - 2000, 0) : offset].split("\n")
    indent = len(line) - len(line.lstrip())
    for text in reversed(above):
        if text.strip() and len(text) - len(text.lstrip()) < indent:
            return bool(_GUARD.match(text.lstrip()))
    return False
