"""Small automatic changes to the reference, each of which the checks should notice."""

from __future__ import annotations

import ast
import copy
import difflib
from collections.abc import Iterator
from typing import Any, NamedTuple

_SWAPS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult],
    ast.FloorDiv: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
_OPPOSITES = {"sum": "mean", "maximum": "minimum", "argmax": "argmin", "zeros": "ones"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_DROPPABLE = {"abs", "sqrt", "exp", "log", "sign"}
_TOO_SMALL_TO_SHOW = (ast.Slice, ast.Tuple, ast.UnaryOp, ast.keyword, ast.List)


class Mutant(NamedTuple):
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


def _changes(node: ast.AST) -> Iterator[ast.AST]:
    def edited(**fields: Any) -> ast.AST:
        twin = copy.copy(node)
        vars(twin).update(fields)
        return twin

    if isinstance(node, (ast.BinOp, ast.BoolOp, ast.AugAssign)):
        yield from (edited(op=other()) for other in _SWAPS.get(type(node.op), []))
    if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.MatMult):
        yield node.left
        if isinstance(node.op, (ast.Add, ast.Mult)):
            yield node.right
    elif isinstance(node, ast.Compare):
        for other in _SWAPS.get(type(node.ops[0]), []):
            yield edited(ops=[other(), *node.ops[1:]])
    elif isinstance(node, ast.UnaryOp):
        yield node.operand
    elif isinstance(node, ast.Constant) and isinstance(node.value, bool):
        yield ast.Constant(not node.value)
    elif isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        yield ast.Constant(node.value + 1)
        if node.value == 1:
            yield ast.Constant(0)
    elif isinstance(node, ast.Slice):
        yield from (edited(**{end: None}) for end in ("lower", "upper") if getattr(node, end))
    elif isinstance(node, ast.Attribute) and node.attr == "T":
        yield node.value
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr in _OPPOSITES:
            opposite = _OPPOSITES[node.func.attr]
            yield edited(func=ast.Attribute(node.func.value, opposite, ast.Load()))
        if node.func.attr in _DROPPABLE and node.args:
            yield node.args[0]
    elif isinstance(node, (ast.Break, ast.AugAssign)) or (
        isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript)
    ):
        yield ast.Pass()


def _diff(before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
    return "\n".join(list(lines)[3:])  # without the file names and the position


def _one_line(node: ast.AST) -> str:
    return ast.unparse(ast.fix_missing_locations(node)).partition("\n")[0]
