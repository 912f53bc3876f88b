"""Small automatic changes to the reference, each of which the checks should notice."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Iterator
from typing import Any, NamedTuple

from .edits.syntax import plain_changes

_TOO_SMALL_TO_SHOW = (ast.Slice, ast.Tuple, ast.UnaryOp, ast.keyword, ast.List)


class Mutant(NamedTuple):
    """The reference with one edit made."""

    definition: str  # the top-level function or class that was changed
    change: str  # such as "a + b -> a - b"; how `equivalent.toml` names it
    source: str  # of the whole file
    diff: str


def mutants(source: str) -> Iterator[Mutant]:
    tree = ast.parse(source)
    for definition in tree.body:
        if not isinstance(definition, (ast.FunctionDef, ast.ClassDef)):
            continue
        original = ast.unparse(definition)
        seen = {original}
        for holder, key, context in _slots(definition, definition):
            node = holder[key]
            before = _one_line(context or node)
            for changed in _changes(node):
                holder[key] = changed
                text = ast.unparse(ast.fix_missing_locations(definition))
                if text not in seen:
                    seen.add(text)
                    change = f"{before} -> {_one_line(context or changed)}"
                    yield Mutant(definition.name, change, ast.unparse(tree), _diff(original, text))
                holder[key] = node


def _slots(node: ast.AST, parent: ast.AST) -> Iterator[tuple[Any, Any, ast.AST | None]]:
    """Each place that holds a node, and for a bare constant or slice the code around it."""
    for field, value in ast.iter_fields(node):
        if field in ("annotation", "returns", "decorator_list") or isinstance(node, ast.Raise):
            continue
        places: list[tuple[Any, Any]] = (
            [(value, index) for index in range(len(value))]
            if isinstance(value, list)
            else [(vars(node), field)]
        )
        for holder, key in places:
            child = holder[key]
            if isinstance(child, ast.AST):
                around = parent if isinstance(node, _TOO_SMALL_TO_SHOW) else node
                yield holder, key, around if isinstance(child, (ast.Constant, ast.Slice)) else None
                yield from _slots(child, around)


def _changes(node: ast.AST) -> list[ast.AST]:
    texts = [change.text for change in plain_changes(node) if change.is_mutant]
    if isinstance(node, ast.stmt):
        return [ast.parse(text).body[0] for text in texts]
    # Between brackets, a slice parses as well as any other expression.
    subscripts: list[Any] = [ast.parse(f"_[{text}]", mode="eval").body for text in texts]
    return [subscript.slice for subscript in subscripts]


def _diff(before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
    return "\n".join(list(lines)[3:])  # without the file names and the position


def _one_line(node: ast.AST) -> str:
    return ast.unparse(ast.fix_missing_locations(node)).partition("\n")[0]
