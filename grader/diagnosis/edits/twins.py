"""One slip that shows in several places, of which no single one can be put right alone."""

from __future__ import annotations

import ast
import itertools
from collections import defaultdict
from collections.abc import Iterator

from ..definitions import NUMBERS, Definition, is_variable
from . import kinds
from .change import Change, Edit, called_name, edit_of, operand, text_of, unlikeness

MAX_COST = 5  # of a change that may have been needed more than once


def twins(definition: Definition, changes: dict[ast.AST, list[Change]]) -> Iterator[Edit]:
    """`changes` are those of each single node."""
    alike: dict[tuple[object, ...], dict[ast.AST, Change]] = defaultdict(dict)
    uses: dict[ast.stmt, dict[str, list[ast.AST]]] = defaultdict(lambda: defaultdict(list))
    for node, own in changes.items():
        statement = definition.statement_of(node)
        if is_variable(node) and definition.value(node).kind in ("array", "list", "int", "float"):
            uses[statement][text_of(node)].append(node)
        parent = definition.parents[node]
        if definition.raised(parent if getattr(parent, "func", None) is node else node):
            yield from _everywhere(definition, node, own)
        for change in own:
            if change.cost <= MAX_COST:
                difference = _difference(node, parent, change.text)
                alike[statement, type(node), difference][node] = change
                alike[None, type(node), difference][node] = change
    for (scope, *_), group in alike.items():
        members = list(group.items())
        spans = sorted(map(definition.file.span, group))
        if len(spans) > 1 and all(one[1] <= two[0] for one, two in itertools.pairwise(spans)):
            yield edit_of(definition, members, 0.7 if scope else 2.4)
            if not scope and 2 < len(members) < 7 and members[0][1].cost < 3:
                yield from (edit_of(definition, [*pair], 3) for pair in itertools.pairwise(members))
    for statement, own_uses in uses.items():
        yield from _paired_variables(definition, statement, own_uses)
        yield from _exchanged_parts(definition, statement)


def _everywhere(definition: Definition, node: ast.AST, changes: list[Change]) -> Iterator[Edit]:
    """What raised is changed wherever it stands, since the case never got to the later places."""
    places = [other for other in definition.expressions if text_of(other) == text_of(node)]
    for change in changes if len(places) > 1 else ():
        yield edit_of(definition, [(place, change) for place in places], 0.5)


def _difference(node: ast.AST, parent: ast.AST, new: str) -> tuple[str, ...]:
    """What a change does, in a form that is equal for `X[i] -> X` and `y[i] -> y`."""
    if isinstance(node, ast.Subscript):
        whole = operand(node.value)
        return text_of(node).replace(whole, "_", 1), new.replace(whole, "_", 1)
    if isinstance(node, ast.Slice) and new.endswith(" or None"):
        return ("or None",)
    if isinstance(node, ast.BinOp) and new == f"{operand(node.left)} // {operand(node.right)}":
        return ("//",)
    if isinstance(node, ast.Call) and new.endswith(text_of(node).partition("(")[2]):
        return called_name(node), new.partition("(")[0]
    if called_name(parent) and new.startswith(f"{operand(node)} "):
        return called_name(parent), new.removeprefix(operand(node))
    return text_of(node), new


def _paired_variables(
    definition: Definition, statement: ast.stmt, uses: dict[str, list[ast.AST]]
) -> Iterator[Edit]:
    """Two are exchanged, or examples and their labels are both indexed or both from a batch."""
    variables = definition.variables(statement)
    for first, second in itertools.combinations(list(uses)[:6], 2):
        one, two = definition.value(uses[first][0]), definition.value(uses[second][0])
        replacements = [(second, first, kinds.ORDER, 3.8 + unlikeness(one, two))]
        if one.shape[:1] == two.shape[:1] and one.kind not in NUMBERS:
            for name, value in variables.items():
                if value.kind in ("int", "list") or len(value.shape) == 1:
                    for index in [name, f"[{name}]"] if value.kind == "int" else [name]:
                        cost = 3 if name in definition.unread else 5.2
                        pair = f"{first}[{index}]", f"{second}[{index}]"
                        replacements.append((*pair, kinds.INDEX, cost))
            for (a, like_one), (b, like_two) in itertools.permutations(variables.items(), 2):
                fits = max(unlikeness(one, like_one), unlikeness(two, like_two)) < 1
                if fits and like_one.shape[:1] == like_two.shape[:1] and first != a and second != b:
                    cost = 2.5 if a in definition.unread else 4.4
                    replacements.append((a, b, kinds.VARIABLE, cost))
        for *texts, kind, cost in replacements:
            pairs = zip((first, second), texts)
            changed = [
                (node, Change(text, kind, cost)) for old, text in pairs for node in uses[old]
            ]
            yield edit_of(definition, changed)


def _exchanged_parts(definition: Definition, statement: ast.stmt) -> Iterator[Edit]:
    """Two values of one form stand in each other's place in a formula."""
    parts = [
        node
        for node in definition.expressions
        if definition.statement_of(node) is statement and not isinstance(node, ast.BinOp)
        if definition.value(node).kind in ("int", "float", "array")
    ]
    for one, two in itertools.combinations(parts[:12], 2):
        are_apart = definition.file.span(one)[1] <= definition.file.span(two)[0]
        if are_apart and not unlikeness(definition.value(one), definition.value(two)):
            first, second = (Change(text_of(node), kinds.ORDER, 4.6) for node in (two, one))
            yield edit_of(definition, [(one, first), (two, second)])
