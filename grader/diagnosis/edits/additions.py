"""A value with one more operation. These are most of all changes, and the least likely."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ..definitions import LOOPS, Definition, is_size, is_variable
from . import kinds
from .change import Change, called_name, operand, text_of

# What may be missing from a value, by its form, with the cost. The underscore stands for the value.
_Templates = dict[str, dict[str, float]]
_FOR_ARITHMETIC: _Templates = {
    kinds.SIGN: {"-_": 3.2},
    kinds.FACTOR: {"2 * _": 3.4, "_ / 2": 3.4},
    kinds.TERM: {"_ + 1": 4.8, "_ - 1": 4.8},
    kinds.MISSING_STEP: {
        "_ ** 2": 3.8,
        "_ ** 0.5": 3.8,
        "abs(_)": 3.8,
        "1 - _": 4.4,
        "np.log(_)": 5,
        "np.exp(_)": 5.2,
        "np.sign(_)": 5.4,
        "np.maximum(_, 0)": 5.4,
    },
}
_FOR_DIVISORS: _Templates = {kinds.ZERO: {"np.where(_ == 0, 1, _)": 6.5}}
_FOR_VECTORS: _Templates = {
    kinds.SHAPE: {"_[:, None]": 3.6},
    kinds.INDEX: {"np.append(0, _[1:])": 4},
    kinds.ORDER: {"np.sort(_)": 6, "np.random.permutation(_)": 6},
    kinds.MISSING_STEP: {"np.linalg.norm(_)": 5.5},
}
_FOR_MATRICES: _Templates = {
    kinds.SHAPE: {"_.T": 2.6, "_.ravel()": 4},
    kinds.INDEX: {"_[:, 1:]": 4.2, "_[:, :-1]": 5.5},
    kinds.ORDER: {"_[:, ::-1]": 5.5, "_[::-1, ::-1]": 6},
    kinds.STABILITY: {"_ - _.max(axis=1, keepdims=True)": 4.5},
    kinds.MISSING_STEP: {"_.sum(axis=0)": 5, "_.sum(axis=1)": 5, "np.linalg.inv(_)": 5.5},
}
_BY_KIND: dict[str, _Templates] = {
    "int": {
        kinds.COUNT: {"_ + 1": 2.7, "_ - 1": 2.7},
        kinds.SHAPE: {"[_]": 6},
        kinds.MISSING_STEP: {"range(_)": 6},
    },
    "array": {
        kinds.COPY: {"_.copy()": 3.6},
        kinds.TYPE: {"_.astype(float)": 4, "_.astype(int)": 5},
        kinds.INDEX: {"_[1:]": 3.8, "_[0]": 5.2, "_[-1]": 5.2, "_[:-1]": 5.5},
        kinds.ORDER: {"_[::-1]": 4.6},
        kinds.STABILITY: {"_ - _.max()": 5},
        kinds.TERM: {"_ - _.mean(axis=0)": 5.5},
        kinds.FACTOR: {"_ / _.sum()": 5, "_ * (1 - _)": 6},
        kinds.MISSING_STEP: {"_.sum()": 4.2, "_.mean()": 4.2, "np.diag(_)": 5.5},
    },
    "list": {
        kinds.COPY: {"list(_)": 3.6},
        kinds.TYPE: {"tuple(_)": 4.5, "set(_)": 4.5, "np.array(_)": 4.5},
        kinds.ORDER: {"_[::-1]": 4, "sorted(_)": 4.2},
        kinds.INDEX: {"_[-1]": 4, "_[0]": 4.2, "_[1:]": 4.2, "_[1]": 4.6, "_[:-1]": 4.6},
        kinds.SHAPE: {"[_]": 6, "(_,)": 6},
        kinds.MISSING_STEP: {
            "len(_)": 4.5,
            "range(len(_))": 4.5,
            "sum(_)": 5.5,
            "enumerate(_)": 5.5,
        },
    },
    "collection": {
        kinds.COPY: {"_.copy()": 3.6},
        kinds.ORDER: {"sorted(_)": 4},
        kinds.TYPE: {"list(_)": 4.5},
        kinds.MISSING_STEP: {"_.items()": 4, "_.values()": 4, "len(_)": 4.5},
    },
    "text": {
        kinds.TYPE: {"int(_)": 3.8, "float(_)": 3.8},
        kinds.TEXT: {"_ + '\\n'": 5},
        kinds.SHAPE: {"[_]": 5.5},
        kinds.MISSING_STEP: {"_.lower()": 3.6, "_.strip()": 3.8, "_.split()": 4, "len(_)": 5},
    },
    "function": {kinds.MISSING_STEP: {"_()": 3}},
    "other": {kinds.TYPE: {"list(_)": 5}},
}


def additions(node: ast.expr, definition: Definition) -> Iterator[Change]:
    """Those that fit what the value was seen to be. None can help a value that raised."""
    kind = definition.value(node).kind
    if not definition.is_used_value(node) or kind in ("module", "generator", "unknown"):
        return
    changes = [*_operations(node, definition), *_selections(node, definition)]
    if kind in ("array", "int", "float"):
        changes += [*_with_sizes(node, definition), *_with_variables(node, definition)]
    extra = _cost_of_adding(node, definition)
    yield from (change._replace(cost=change.cost + extra) for change in changes)


def _cost_of_adding(node: ast.expr, definition: Definition) -> float:
    """Puts a missing factor or step where its value is computed, and not where that is used."""
    parent, cost = definition.parents[node], 0.0
    if not isinstance(parent, (ast.Assign, ast.Return, ast.AugAssign)):
        cost += 0.5
    if called_name(node) in definition.callable_names:
        cost += 1.5
    elif isinstance(parent, ast.Assign) and is_variable(node):
        cost -= 0.3  # a second name for a value was meant to be more than that
    elif isinstance(parent, ast.Assign) and is_size(node):
        cost += 1.2  # such a line is rarely wrong, whatever is done with it later
    elif is_variable(node) and text_of(node) in definition.computed:
        cost += 0.4
    statement = definition.statement_of(node)
    if isinstance(statement, ast.AugAssign) and isinstance(definition.parents[statement], LOOPS):
        cost += 0.3  # a total is scaled once, after its loop
    return cost


def _operations(node: ast.expr, definition: Definition) -> Iterator[Change]:
    own, value, parent = operand(node), definition.value(node), definition.parents[node]
    tables = [_BY_KIND.get(value.kind, {})]
    if value.kind in ("array", "int", "float"):
        tables.append(_FOR_ARITHMETIC)
    if value.kind == "array":
        tables.append(_FOR_MATRICES if len(value.shape) > 1 else _FOR_VECTORS)
    is_divisor = isinstance(getattr(parent, "op", None), ast.Div) and isinstance(node, ast.Name)
    if is_divisor or called_name(parent).startswith("log"):
        tables.append(_FOR_DIVISORS)
    numpy = definition.file.alias_of("numpy")
    for kind, templates in (entry for table in tables for entry in table.items()):
        for template, cost in templates.items():
            if template.count("_") > 1 and not is_variable(node):  # nobody writes a formula twice
                cost += 1
            if template == "_[::-1]" and "sort" in own:
                cost -= 2
            if numpy or "np." not in template:
                yield Change(template.replace("np.", f"{numpy}.").replace("_", own), kind, cost)
    # Where nothing raised, int() would only be a roundabout way to make a small number 0.
    if value.kind == "float" and any(map(definition.raised, definition.expressions)):
        yield Change(f"int({own})", kinds.TYPE, 4)
    for helper, function in definition.callable_names.items():
        if len(function.args.args) - len(function.args.defaults) == 1:
            yield Change(f"{helper}({own})", kinds.MISSING_STEP, 4.4)


def _selections(node: ast.expr, definition: Definition) -> Iterator[Change]:
    """Some of the value's entries, or the entry of a variable for which the value is a position."""
    own, value = operand(node), definition.value(node)
    containers = ("array", "list", "collection")
    is_position = value.kind in ("int", "text") or (value.kind == "array" and len(value.shape) == 1)
    for name, other in definition.variables(node).items():
        neglect = definition.neglect(name)
        if value.kind in containers and other.kind == "int":
            yield Change(f"{own}[{name}]", kinds.INDEX, 4.5 - 1.5 * neglect)
            yield Change(f"{own}[:{name}]", kinds.INDEX, 5.5 - 2.5 * neglect)
        elif value.kind in containers and other.kind == "array" and len(other.shape) == 1:
            yield Change(f"{own}[{name}]", kinds.INDEX, 5.5 - 1.5 * neglect)
        if is_position and other.kind in containers:
            yield Change(f"{name}[{own}]", kinds.INDEX, 5.6 - 3 * neglect)


def _with_sizes(node: ast.expr, definition: Definition) -> Iterator[Change]:
    own, value, parent = operand(node), definition.value(node), definition.parents[node]
    has_sum = bool(re.search(r"@|\b(dot|sum|matmul)\(", own)) or own in definition.accumulated
    is_setting = value.kind == "float" and isinstance(parent, ast.BinOp | ast.Assign)
    numpy = definition.file.alias_of("numpy")
    for size, count in definition.sizes(node).items():
        # What wants dividing by a count is a sum over it, which has lost that axis.
        if has_sum and not (value.kind == "array" and count in value.shape):
            yield Change(f"{own} / {size}", kinds.FACTOR, 3)
            yield Change(f"{own} / (2 * {size})", kinds.FACTOR, 4.4)
            yield Change(f"2 * {own} / {size}", kinds.FACTOR, 4.6)
        else:
            yield Change(f"{own} / {size}", kinds.FACTOR, 3.6 if has_sum else 4.6)
        yield Change(f"{own} * {size}", kinds.FACTOR, 4.8)
        yield Change(f"{own} + {size}", kinds.TERM, 6)
        if has_sum:
            yield Change(f"{own} / {size} ** 0.5", kinds.FACTOR, 5.2)
        if is_setting:
            yield Change(f"2 * {size} * {own}", kinds.FACTOR, 5.2)
        if is_setting and numpy:
            yield Change(f"{own} * {numpy}.eye({size})", kinds.FACTOR, 5)
        if called_name(parent) == "range":  # the places where a window fits
            yield Change(f"{own} - {size} + 1", kinds.COUNT, 4)


def _with_variables(node: ast.expr, definition: Definition) -> Iterator[Change]:
    own, value, variables = operand(node), definition.value(node), definition.variables(node)
    for name, other in variables.items():
        if other.kind not in ("array", "int", "float"):
            continue
        saving = 2.5 * definition.neglect(name)
        cost = 6.6 - saving
        if "eps" in name.lower():
            cost = 2.5 if called_name(definition.parents[node]) in ("sqrt", "log") else 3.6
        yield from (Change(f"{own} {sign} {name}", kinds.TERM, cost) for sign in "+-")
        if other.kind == "int":
            cost = 4.6 if is_variable(node) and value.kind == "float" else 6.6
            if value.kind != "int":  # a power of integers can take for ever, within a single line
                yield Change(f"{own} ** {name}", kinds.MISSING_STEP, cost - saving)
            continue
        cost = (5.2 if "float" in (value.kind, other.kind) else 6.2) - saving
        yield Change(f"{own} / {name}", kinds.FACTOR, cost + 0.6)
        if saving and isinstance(node, ast.Name) and own in definition.computed:
            cost -= 1.2 + node.lineno / 1e6  # a rate or a weight is applied at the last use
        yield Change(f"{own} * {name}", kinds.FACTOR, cost)
        if other.kind == "float" and is_variable(node):
            yield Change(f"(1 - {name}) * {own}", kinds.FACTOR, 5.2)
        if other == value and isinstance(definition.parents[node], ast.stmt):  # a whole term
            for weight in sorted(definition.unread.intersection(variables)):
                yield Change(f"{own} + {weight} * {name}", kinds.TERM, 4.5)
                yield Change(f"{own} + 2 * {weight} * {name}", kinds.TERM, 4.5)
