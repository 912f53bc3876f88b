"""What an edit is, and the helpers that write its text."""

from __future__ import annotations

import ast
import bisect
import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ...sandbox.editing import Value
from ..definitions import NUMBERS, Definition, Patch, stands_alone
from . import kinds

_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.Tuple, ast.Slice)
SYMBOLS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Pow: "**", ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"},
    **{ast.LShift: "<<", ast.RShift: ">>", ast.And: "and", ast.Or: "or"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.In: "in", ast.NotIn: "not in", ast.Is: "is", ast.IsNot: "is not"},
}


class Change(NamedTuple):
    """New text for one node of the syntax tree."""

    text: str
    kind: str
    cost: float
    is_mutant: bool = False  # users' `equivalent.toml` files name these, so the set is fixed


class Edit(NamedTuple):
    """One change to a definition's text, with the code to point at."""

    definition: Definition
    node: ast.AST  # what must have run, for the edit to matter
    spans: tuple[tuple[int, int], ...]  # what is underlined
    kind: str
    cost: float
    patches: tuple[Patch, ...]

    @property
    def line(self) -> tuple[str, int]:
        """The file and the line that it points at."""
        file = self.definition.file
        return file.name, bisect.bisect_right(file.starts, self.spans[0][0])

    @property
    def is_within_a_line(self) -> bool:
        return all(patch.text and "\n" not in patch.text for patch in self.patches)


def edit_of(definition: Definition, changes: list[tuple[Any, Change]], extra: float = 0) -> Edit:
    """One edit that makes all of these changes. It has the kind and the cost of the first."""
    file, patches, spans = definition.file, [], []
    for node, change in changes:
        start, end = file.span(node)
        patches.append(Patch(start, end, f"({change.text})" if stands_alone(node) else change.text))
        if target_of(node) and change.kind in (kinds.OPERATOR, kinds.SIGN):
            end = file.text.index("=", file.span(target_of(node))[1]) + 1
        spans.append((start, end))
    node, change = changes[0]
    return Edit(definition, node, tuple(spans), change.kind, change.cost + extra, tuple(patches))


def target_of(node: ast.AST) -> Any:
    """What a statement assigns to, or None."""
    return node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)


@lru_cache(maxsize=4096)
def text_of(node: ast.AST) -> str:
    return ast.unparse(node)


def operand(node: ast.AST) -> str:
    """The node's text, safe to put beside any operator."""
    return text_of(node) if isinstance(node, _ATOMS) else f"({text_of(node)})"


def called_name(node: ast.AST) -> str:
    """`mean` for both `np.mean(x)` and `x.mean()`; empty for what is not a call."""
    function = getattr(node, "func", None)
    return getattr(function, "attr", None) or getattr(function, "id", "")


def arguments_of(call: ast.Call) -> list[str]:
    return [text_of(item) for item in [*call.args, *call.keywords]]


def call_text(call: ast.Call, arguments: list[str] | None = None, function: str = "") -> str:
    listed = arguments_of(call) if arguments is None else arguments
    return f"{function or operand(call.func)}({', '.join(listed)})"


def swaps(items: list[str]) -> Iterator[list[str]]:
    """The list with any two of its items exchanged."""
    for first, second in itertools.combinations(range(len(items)), 2):
        swapped = list(items)
        swapped[first], swapped[second] = items[second], items[first]
        yield swapped


def unlikeness(own: Value, other: Value) -> float:
    """What it costs, beyond the least, to put a value of one form in the place of another."""
    if "unknown" in (own.kind, other.kind):
        return 0.5
    if own.kind in NUMBERS and other.kind in NUMBERS:
        return 0 if own.kind == other.kind else 1
    if own.kind != other.kind:
        return 3.5
    if own.shape == other.shape or own.kind != "array":
        return 0
    return 0.7 if len(own.shape) == len(other.shape) else 2
