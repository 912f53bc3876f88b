"""The changes that need nothing but the syntax of one node. All mutants are among them."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator
from typing import Any

from . import kinds
from .change import SYMBOLS, Change, arguments_of, call_text, called_name, operand, swaps, text_of

# For each operator, what may have been meant and at what cost. The first entries are mutants.
_MEANT: dict[str, tuple[dict[str, float], dict[str, float]]] = {
    "+": ({"-": 1}, {"*": 4}),
    "-": ({"+": 2.5}, {"*": 5, "/": 5}),
    "*": ({"/": 2}, {"@": 1.5, "+": 4, "-": 5}),
    "/": ({"*": 2}, {"//": 2, "-": 5, "%": 5}),
    "//": ({"*": 5}, {"/": 1, "%": 3}),
    "%": ({}, {"//": 2, "/": 4}),
    "**": ({"*": 3}, {}),
    "@": ({}, {"*": 2}),
    "^": ({}, {"**": 1}),
    "&": ({"|": 1.5}, {}),
    "|": ({"&": 1.5}, {}),
    "and": ({"or": 1.5}, {}),
    "or": ({"and": 1.5}, {}),
    "<": ({"<=": 1, ">=": 2.5}, {">": 1.5, "==": 4, "!=": 4}),
    "<=": ({"<": 1, ">": 2.5}, {">=": 1.5, "==": 4}),
    ">": ({">=": 1, "<=": 2.5}, {"<": 1.5, "==": 4, "!=": 4}),
    ">=": ({">": 1, "<": 2.5}, {"<=": 1.5, "==": 4}),
    "==": ({"!=": 1.5}, {"<=": 3, ">=": 3, "<": 4, ">": 4, "in": 4, "is": 5}),
    "!=": ({"==": 1.5}, {"<": 3, ">": 3, "not in": 4}),
    "in": ({"not in": 1.5}, {"==": 4}),
    "not in": ({"in": 1.5}, {"!=": 4}),
    "is": ({}, {"==": 1.5, "is not": 2}),
    "is not": ({}, {"!=": 1.5, "is": 2}),
}
_MUTANT_PAIRS = [{"sum", "mean"}, {"maximum", "minimum"}, {"argmax", "argmin"}, {"zeros", "ones"}]
_MUTANT_DROPS = {"abs", "sqrt", "exp", "log", "sign"}
# Functions, methods and attributes that are taken for one another.
_RELATED = [
    "sum mean", "mean median", "sum prod cumsum max", "mean max min std", "std var",
    "max min argmax argmin", "maximum minimum", "max maximum", "min minimum", "amax amin",
    "zeros ones empty", "zeros_like ones_like empty_like", "zeros zeros_like", "eye ones",
    "log log2 log10 log1p exp", "exp expm1", "sqrt square abs", "abs sign", "sin cos tanh tan",
    "floor ceil round trunc", "int round float", "dot outer multiply", "inv pinv transpose",
    "hstack vstack column_stack stack concatenate", "c_ r_", "triu tril", "diag trace",
    "sort argsort", "any all", "tile repeat", "rand randn", "shuffle permutation", "size ndim",
    "norm sum abs", "len sum", "cov corrcoef", "convolve correlate", "convolve2d correlate2d",
    "logical_and logical_or", "append extend", "append add", "pop remove", "sort reverse",
    "keys values items", "list set tuple sorted", "sorted reversed", "lower upper", "index count",
    "strip lstrip rstrip", "find rfind", "startswith endswith", "isalpha isalnum isdigit",
    "readline readlines read", "union intersection difference", "loc iloc", "copy deepcopy",
    "float32 float64", "int64 float64", "arctan arctan2", "percentile quantile",
    "relu sigmoid tanh", "softmax log_softmax", "identity ones",
]  # fmt: skip
_RELATED_TEXTS = [["", " ", "\t", ",", "\n"], ["w", "a"], ["same", "valid", "full"]]
_REDUCTIONS = {"sum", "mean", "max", "min", "std", "var", "argmax", "argmin", "norm", "prod"}
_REDUCTIONS |= {"median", "any", "all", "amax", "amin", "average", "logsumexp", "count_nonzero"}
_TAKE_AXIS = {"concatenate", "stack", "cumsum", "sort", "argsort", "append", "diff", "flip", "roll"}
_TAKE_AXIS |= {"delete", "insert", "repeat", "unique", "percentile", "quantile"}
_SEEDED = {"default_rng", "RandomState", "Random"}
_MAKERS = "array asarray zeros_like ones_like empty_like full_like full zeros"
# Optional arguments that are forgotten, and the functions that take them.
_OPTIONS = {
    "ddof=1": "std var",
    "ddof=0": "std var cov",
    "rowvar=False": "cov corrcoef",
    "reverse=True": "sort sorted",
    "replace=False": "choice",
    "dtype=float": _MAKERS,
    "dtype=int": _MAKERS,
    "ndmin=2": "loadtxt genfromtxt",
    "ndmin=1": "loadtxt",
    "header=None": "read_csv",
    "ord=1": "norm",
    "mode='edge'": "pad",
    "k=1": "triu",
}
_DROPPED = {"+": kinds.TERM, "-": kinds.TERM, "*": kinds.FACTOR, "/": kinds.FACTOR}
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "//": 2, "%": 2, "@": 2, "**": 3}


def plain_changes(node: ast.AST) -> Iterator[Change]:
    if isinstance(node, ast.BinOp):
        yield from _arithmetic(node)
    elif isinstance(node, (ast.BoolOp, ast.Compare)):
        yield from _logic(node)
    elif isinstance(node, ast.UnaryOp):
        kind = kinds.SIGN if isinstance(node.op, ast.USub) else kinds.CONDITION
        yield Change(text_of(node.operand), kind, 1.5, True)
    elif isinstance(node, ast.Constant):
        yield from _constants(node.value)
    elif isinstance(node, ast.Slice):
        yield from _slices(node)
    elif isinstance(node, ast.Attribute) and node.attr == "T":
        yield Change(operand(node.value), kinds.SHAPE, 1.5, True)
    elif isinstance(node, ast.Call):
        yield from _calls(node)
    elif isinstance(node, (ast.Tuple, ast.List)) and len(node.elts) <= 5:
        brackets = "[{}]" if isinstance(node, ast.List) else "{},"
        for items in swaps([text_of(item) for item in node.elts]):
            yield Change(brackets.format(", ".join(items)), kinds.ORDER, 2)
    elif isinstance(node, ast.JoinedStr):
        yield from (Change(text, kinds.TEXT, 2.5) for text in _formats(text_of(node)))
    else:
        yield from _simple_statements(node)


def _operators(operator: ast.AST) -> Iterator[tuple[str, float, bool]]:
    mutants, others = _MEANT.get(SYMBOLS[type(operator)], ({}, {}))
    for symbol, cost in (mutants | others).items():
        yield symbol, cost, symbol in mutants


def _arithmetic(node: ast.BinOp) -> Iterator[Change]:
    left, own, right = operand(node.left), SYMBOLS[type(node.op)], operand(node.right)
    for symbol, cost, is_mutant in _operators(node.op):
        kind = kinds.SIGN if {symbol, own} == {"+", "-"} else kinds.OPERATOR
        yield Change(f"{left} {symbol} {right}", kind, cost, is_mutant)
    kind = _DROPPED.get(own, kinds.EXTRA_STEP)
    yield Change(left, kind, 5 if own == "@" else 1.8, own != "@")
    yield Change(right, kind, 1.8 if own in ("+", "*") else 4, own in ("+", "*"))
    if own not in ("*", "**"):
        yield Change(f"{right} {own} {left}", kinds.ORDER, 4 if own == "+" else 2)
    # An operation that belongs inside the call next to it: sum(r) ** 2 for sum(r ** 2).
    for call, template in ((node.left, f"{{}} {own} {right}"), (node.right, f"{left} {own} {{}}")):
        if isinstance(call, ast.Call) and call.args:
            inner = template.replace("{}", operand(call.args[0]), 1)
            yield Change(call_text(call, [inner, *arguments_of(call)[1:]]), kinds.PARENTHESES, 3)
        elif isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
            inner = template.replace("{}", operand(call.func.value), 1)
            method = f"({inner}).{call.func.attr}"
            yield Change(call_text(call, function=method), kinds.PARENTHESES, 3)


def _is_bare(node: ast.BinOp, parent: ast.BinOp) -> bool:
    """Whether an operand needs no parentheses where it stands."""
    own, outer = (_BINDING.get(SYMBOLS[type(item.op)], 0) for item in (node, parent))
    return own > outer or (own == outer and parent.left is node and own in (1, 2))


def regroupings(node: ast.BinOp, parent: ast.AST) -> Iterator[Change]:
    """A whole formula with one pair of parentheses more, or one pair fewer."""
    if isinstance(parent, ast.BinOp) and _is_bare(node, parent) and type(node.op) is not ast.Pow:
        return

    def flattened(part: ast.BinOp) -> Iterator[str]:
        for side in (part.left, part.right):
            if isinstance(side, ast.BinOp) and _is_bare(side, part):
                yield from flattened(side)
            else:
                yield operand(side)
            if side is part.left:
                yield SYMBOLS[type(part.op)]

    words = list(flattened(node))
    places = range(0, len(words), 2) if len(words) < 20 else range(0)
    for first, last in itertools.combinations(places, 2):
        if (first, last) != (0, len(words) - 1):
            grouped = [*words[:first], "(", *words[first : last + 1], ")", *words[last + 1 :]]
            yield Change(" ".join(grouped), kinds.PARENTHESES, 2.4)
    for place in places:
        if words[place].startswith("(") and words[place].endswith(")") and " " in words[place]:
            opened = [*words[:place], words[place][1:-1], *words[place + 1 :]]
            yield Change(" ".join(opened), kinds.PARENTHESES, 2.8)


def _logic(node: ast.BoolOp | ast.Compare) -> Iterator[Change]:
    if isinstance(node, ast.BoolOp):
        parts, own = [operand(value) for value in node.values], SYMBOLS[type(node.op)]
        for symbol, cost, is_mutant in _operators(node.op):
            yield Change(f" {symbol} ".join(parts), kinds.OPERATOR, cost, is_mutant)
        for index in range(len(parts)):
            yield Change(f" {own} ".join(parts[:index] + parts[index + 1 :]), kinds.CONDITION, 3)
        yield Change(f" {own} ".join(reversed(parts)), kinds.ORDER, 4)
        return
    words = [operand(node.left)]
    for operator, value in zip(node.ops, node.comparators):
        words += [SYMBOLS[type(operator)], operand(value)]
    yield Change(words[0], kinds.EXTRA_STEP, 4)
    for index, operator in enumerate(node.ops):
        for symbol, cost, is_mutant in _operators(operator):
            changed = [*words[: 2 * index + 1], symbol, *words[2 * index + 2 :]]
            yield Change(" ".join(changed), kinds.COMPARISON, cost, is_mutant and index == 0)


def _constants(value: Any) -> Iterator[Change]:
    if isinstance(value, bool):
        yield Change(repr(not value), kinds.CONSTANT, 1.5, True)
    elif isinstance(value, (int, float)):
        yield Change(text_of(ast.Constant(value + 1)), kinds.CONSTANT, 2.2, True)
        yield Change("0", kinds.CONSTANT, 2 if value == 1 or abs(value) < 0.01 else 3, value == 1)
        others = {value - 1: 2.2, 1: 2.6, 2: 3, 0.5: 3.2, -1: 3.5, value * 2: 4, value / 2: 4}
        if 0 < abs(value) < 0.01:
            others |= {1e-12: 3, 1e-15: 4, value * 10: 4, value / 10: 4, value / 1000: 4}
        yield from (Change(repr(other), kinds.CONSTANT, cost) for other, cost in others.items())
        if value in (0, 1):
            yield from (Change(f"float('{end}')", kinds.CONSTANT, 4) for end in ("inf", "-inf"))
    elif isinstance(value, str) and len(value) < 80:
        yield from (Change(text, kinds.TEXT, 2.5) for text in _formats(repr(value)))
        for group in _RELATED_TEXTS:
            yield from (Change(repr(other), kinds.TEXT, 3) for other in group if value in group)
    elif value is None:
        yield from (Change(other, kinds.CONSTANT, 4) for other in ("0", "False", "[]", "-1"))


def _formats(literal: str) -> Iterator[str]:
    """A string's literal with another precision or separator."""
    yield re.sub(r"\.\d+f", ".6f", literal)
    yield literal.replace("%d", "%.6f")
    yield literal.replace(",", r"\t")
    if re.search("[{%]", literal):
        yield f"{literal} + '\\n'"


def _slices(node: ast.Slice) -> Iterator[Change]:
    lower, upper, step = (
        text_of(end) if end else "" for end in (node.lower, node.upper, node.step)
    )
    stride = f":{step}" if step else ""
    if lower:
        yield Change(f":{upper}{stride}", kinds.INDEX, 2, True)
    if upper:
        yield Change(f"{lower}:{stride}", kinds.INDEX, 2, True)
    if upper.startswith("-"):
        yield Change(f"{lower}:{upper} or None{stride}", kinds.ZERO, 2.5)
    others = [f"{upper}:{lower}", f"{lower or 1}:{upper}", f"{lower}:{upper or -1}", "1:", ":-1"]
    others += [f"{lower}:{upper}", f"{lower}:{upper}:-1"]
    if bool(lower) != bool(upper):
        others += [lower + upper, f"-({upper}):" if upper else f":-({lower})", "0", "-1"]
    if lower and upper:
        others.append(f"{lower}:({lower}) + ({upper})")
    yield from (Change(other, kinds.INDEX, 3) for other in others)


def related_names(name: str) -> Iterator[tuple[str, float]]:
    for group in map(str.split, _RELATED):
        if name in group:
            yield from ((other, 0.6 + 0.4 * len(group)) for other in group if other != name)


def _calls(node: ast.Call) -> Iterator[Change]:
    name, arguments, count = called_name(node), arguments_of(node), len(node.args)
    owner = operand(node.func.value) + "." if isinstance(node.func, ast.Attribute) else ""
    for other, cost in related_names(name):
        is_mutant = bool(owner) and {name, other} in _MUTANT_PAIRS
        home = owner.removesuffix("linalg.") if name == "norm" else owner
        home += "linalg." if other == "norm" else ""
        yield Change(call_text(node, function=home + other), kinds.FUNCTION, cost, is_mutant)
    for index, argument in enumerate(arguments[: min(count, 3)]):
        is_mutant = bool(owner) and name in _MUTANT_DROPS and index == 0
        yield Change(argument, kinds.EXTRA_STEP, 2.2 if count == 1 else 3.5, is_mutant)
    for index in range(len(arguments)):
        fewer = arguments[:index] + arguments[index + 1 :]
        cost = 2.3 if index >= count else 3
        yield Change(call_text(node, fewer), kinds.ARGUMENT, 1 if name in _SEEDED else cost)
    for swapped in swaps(arguments[: min(count, 7)]):
        reordered = swapped + arguments[len(swapped) :]
        yield Change(call_text(node, reordered), kinds.ORDER, 2.2 + 0.1 * count)
    for options, cost in _options(name):
        given = {option.partition("=")[0] for option in options}
        if not given.intersection(keyword.arg for keyword in node.keywords):
            yield Change(call_text(node, [*arguments, *options]), kinds.ARGUMENT, cost)
    if name == "sort" and owner and not count:
        yield Change(f"sorted({', '.join([owner[:-1], *arguments])})", kinds.FUNCTION, 2.5)
    yield from _regrouped_calls(node)


def _options(name: str) -> Iterator[tuple[list[str], float]]:
    if name in _REDUCTIONS or name in _TAKE_AXIS:
        yield from (([f"axis={axis}"], 2) for axis in (0, 1, -1))
    if name in _REDUCTIONS:
        yield ["keepdims=True"], 2
        yield from (([f"axis={axis}", "keepdims=True"], 2.8) for axis in (1, 0))
    yield from (([option], 2.5) for option, takers in _OPTIONS.items() if name in takers.split())


def _regrouped_calls(node: ast.Call) -> Iterator[Change]:
    """An operation that belongs outside the call: sqrt(s / n) for sqrt(s) / n."""
    inner, rest = next(iter(node.args), None), arguments_of(node)[1:]
    if isinstance(inner, ast.BinOp):
        left, symbol, right = operand(inner.left), SYMBOLS[type(inner.op)], operand(inner.right)
        yield Change(f"{call_text(node, [left, *rest])} {symbol} {right}", kinds.PARENTHESES, 3)
        yield Change(f"{left} {symbol} {call_text(node, [right, *rest])}", kinds.PARENTHESES, 3)
    elif isinstance(inner, ast.Call) and inner.args:
        outer = call_text(node, [text_of(inner.args[0]), *rest])
        yield Change(call_text(inner, [outer, *arguments_of(inner)[1:]]), kinds.ORDER, 3)


def _simple_statements(node: ast.AST) -> Iterator[Change]:
    if isinstance(node, ast.AugAssign):
        target, own, value = text_of(node.target), SYMBOLS[type(node.op)], operand(node.value)
        for symbol, cost, is_mutant in _operators(node.op):
            kind = kinds.SIGN if {symbol, own} == {"+", "-"} else kinds.OPERATOR
            yield Change(f"{target} {symbol}= {value}", kind, cost, is_mutant)
        yield Change(f"{target} = {target} {own} {value}", kinds.COPY, 1.5)
        yield Change(f"{target} = {value}", kinds.OPERATOR, 2.5)
        yield Change("pass", kinds.NEEDED, 2.4, True)
    elif isinstance(node, ast.Assign):
        target, value = text_of(node.targets[0]), operand(node.value)
        if isinstance(node.targets[0], (ast.Name, ast.Attribute, ast.Subscript)):
            for symbol, cost in {"+": 2, "-": 3.5, "*": 3.5}.items():
                yield Change(f"{target} {symbol}= {value}", kinds.OPERATOR, cost)
        yield Change("pass", kinds.NEEDED, 2.8, isinstance(node.targets[0], ast.Subscript))
    elif isinstance(node, (ast.Break, ast.Continue, ast.Pass)):
        for other in ("pass", "continue", "break"):
            is_mutant = isinstance(node, ast.Break) and other == "pass"
            yield Change(other, kinds.LOOP, 2.5, is_mutant)
    elif isinstance(node, (ast.Expr, ast.Assert, ast.Return, ast.Delete, ast.Raise)):
        is_seeding = called_name(getattr(node, "value", node)) == "seed"
        yield Change("pass", kinds.NEEDED, 0.8 if is_seeding else 3)
