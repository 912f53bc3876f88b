"""Small changes to one expression: what the search for a repair tries, and `validate`'s mutants.

Each has a cost, which says how rarely students make the mistake that it undoes: about 1 for the
commonest, and 9 for a long shot. The search tries the cheapest first, so the costs also decide
between the faulty line and one that could make up for it. For that reason, taking something away
or exchanging it costs less than adding something, and adding to a value where it is computed costs
less than adding to it where it is used.
"""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ..sandbox.editing import Value
from .definitions import LOOPS, UNKNOWN, Definition, is_variable, stands_alone

# The kinds of change. Each follows "check", and says what to look at without giving the fix away.
OPERATOR = "the operator"
COMPARISON = "the comparison"
CONDITION = "the condition"
CONSTANT = "this constant"
VARIABLE = "which variable is used"
FUNCTION = "which function is used"
VALUE = "whether this is the value that is wanted here"
COUNT = "this size or count"
SIGN = "the sign"
FACTOR = "whether a factor is missing or does not belong"
TERM = "whether a term is missing or does not belong"
ORDER = "the order"
PARENTHESES = "where the parentheses stand"
INDEX = "which entries are taken"
ARGUMENT = "the arguments of this call"
SHAPE = "the shape of this value"
TYPE = "the type of this value"
MISSING_STEP = "whether an operation on this value is missing"
EXTRA_STEP = "whether every operation here belongs"
COPY = "whether the original or a copy is changed"
STABILITY = "what this gives for very large or very small numbers"
ZERO = "what happens when this is 0 or empty"
TEXT = "the text or its format"
LOOP = "how the loop goes on from here"
NEEDED = "what this statement does to the result"


class Change(NamedTuple):
    """New text for one node of the syntax tree."""

    text: str
    kind: str
    cost: float
    is_mutant: bool = False  # users' `equivalent.toml` files name these, so the set is fixed


SYMBOLS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Pow: "**", ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"},
    **{ast.LShift: "<<", ast.RShift: ">>", ast.And: "and", ast.Or: "or"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.In: "in", ast.NotIn: "not in", ast.Is: "is", ast.IsNot: "is not"},
}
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
    "kind='stable'": "argsort",
    "replace=False": "choice",
    "dtype=float": _MAKERS,
    "dtype=int": _MAKERS,
    "ndmin=2": "loadtxt genfromtxt",
    "ndmin=1": "loadtxt",
    "header=None": "read_csv",
    "ord=1": "norm",
    "start=1": "enumerate",
    "mode='edge'": "pad",
    "mode='reflect'": "pad",
    "increasing=True": "vander",
    "side='right'": "searchsorted",
    "k=1": "triu",
}
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "//": 2, "%": 2, "@": 2, "**": 3}
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.Tuple, ast.ListComp)
NUMBERS = ("int", "float", "bool")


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


def plain_changes(node: ast.AST) -> Iterator[Change]:
    """The changes that need nothing but the node. All mutants are among them."""
    if isinstance(node, ast.BinOp):
        yield from _arithmetic(node)
    elif isinstance(node, (ast.BoolOp, ast.Compare)):
        yield from _logic(node)
    elif isinstance(node, ast.UnaryOp):
        kind = SIGN if isinstance(node.op, ast.USub) else CONDITION
        yield Change(text_of(node.operand), kind, 1.5, True)
    elif isinstance(node, ast.Constant):
        yield from _constants(node.value)
    elif isinstance(node, ast.Slice):
        yield from _slices(node)
    elif isinstance(node, ast.Subscript):
        yield from _subscripts(node)
    elif isinstance(node, ast.Attribute):
        yield from _attributes(node)
    elif isinstance(node, ast.Call):
        yield from _calls(node)
    elif isinstance(node, ast.IfExp):
        body, test, other = operand(node.body), operand(node.test), operand(node.orelse)
        yield Change(f"{other} if {test} else {body}", ORDER, 2)
        yield from (Change(branch, CONDITION, 5) for branch in (body, other))
    elif isinstance(node, (ast.Tuple, ast.List)) and len(node.elts) <= 5:
        brackets = "[{}]" if isinstance(node, ast.List) else "{},"
        for items in swaps([text_of(item) for item in node.elts]):
            yield Change(brackets.format(", ".join(items)), ORDER, 2)
    elif isinstance(node, ast.JoinedStr):
        yield from (Change(text, TEXT, 2.5) for text in _formats(text_of(node)))
    else:
        yield from _simple_statements(node)


def swaps(items: list[str]) -> Iterator[list[str]]:
    """The list with any two of its items exchanged."""
    for first, second in itertools.combinations(range(len(items)), 2):
        swapped = list(items)
        swapped[first], swapped[second] = items[second], items[first]
        yield swapped


def _operators(operator: ast.AST) -> Iterator[tuple[str, float, bool]]:
    mutants, others = _MEANT.get(SYMBOLS[type(operator)], ({}, {}))
    for symbol, cost in (mutants | others).items():
        yield symbol, cost, symbol in mutants


def _arithmetic(node: ast.BinOp) -> Iterator[Change]:
    left, own, right = operand(node.left), SYMBOLS[type(node.op)], operand(node.right)
    for symbol, cost, is_mutant in _operators(node.op):
        kind = SIGN if {symbol, own} == {"+", "-"} else OPERATOR
        yield Change(f"{left} {symbol} {right}", kind, cost, is_mutant)
    kind = {"+": TERM, "-": TERM, "*": FACTOR, "/": FACTOR}.get(own, EXTRA_STEP)
    yield Change(left, kind, 5 if own == "@" else 1.8, own != "@")
    yield Change(right, kind, 1.8 if own in ("+", "*") else 4, own in ("+", "*"))
    if own not in ("*", "**"):
        yield Change(f"{right} {own} {left}", ORDER, 4 if own == "+" else 2)
    if own == "@":
        yield Change(f"{right}.T @ {left}", ORDER, 4)
        yield Change(f"{left}.T @ {right}.T", SHAPE, 5)
    if own == "@" and getattr(node.right, "attr", "") == "T":
        yield Change(f"{left}.T @ {right.removesuffix('.T')}", ORDER, 2)
    if own == "@" and getattr(node.left, "attr", "") == "T":
        yield Change(f"{left.removesuffix('.T')} @ {right}.T", ORDER, 2)
    if own in ("*", "@"):
        yield Change(f"{left}[:, None] * {right}", SHAPE, 5)
    if isinstance(node.left, ast.UnaryOp) and own in ("+", "-"):
        yield Change(f"-({operand(node.left.operand)} {own} {right})", PARENTHESES, 2.5)
    yield from _shared_factors(node)
    # An operation that belongs inside the call next to it: sum(r) ** 2 for sum(r ** 2).
    for call, template in ((node.left, f"{{}} {own} {right}"), (node.right, f"{left} {own} {{}}")):
        if isinstance(call, ast.Call) and call.args:
            inner = template.replace("{}", operand(call.args[0]), 1)
            yield Change(_call(call, [inner, *_arguments(call)[1:]]), PARENTHESES, 3)
        elif isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
            inner = template.replace("{}", operand(call.func.value), 1)
            yield Change(_call(call, function=f"({inner}).{call.func.attr}"), PARENTHESES, 3)


def _shared_factors(node: ast.BinOp) -> Iterator[Change]:
    """A factor that belongs to one term of a sum and not to both, or the other way round."""
    own = SYMBOLS[type(node.op)]
    for side, other in ((node.left, node.right), (node.right, node.left)):
        inner = SYMBOLS[type(side.op)] if isinstance(side, ast.BinOp) else ""
        if not isinstance(side, ast.BinOp) or (own == "/" and side is node.right):
            continue
        first, second, rest = operand(side.left), operand(side.right), operand(other)
        if own in ("*", "/") and inner in ("+", "-"):
            yield Change(f"{first} {own} {rest} {inner} {second}", PARENTHESES, 2.9)
            yield Change(f"{first} {inner} {second} {own} {rest}", PARENTHESES, 2.9)
        elif own in ("+", "-") and inner in ("*", "/"):
            for term, factor in [(first, second), (second, first)][: 2 if inner == "*" else 1]:
                terms = (term, rest) if side is node.left else (rest, term)
                yield Change(f"({f' {own} '.join(terms)}) {inner} {factor}", PARENTHESES, 3.2)


def _logic(node: ast.BoolOp | ast.Compare) -> Iterator[Change]:
    if isinstance(node, ast.BoolOp):
        parts, own = [operand(value) for value in node.values], SYMBOLS[type(node.op)]
        for symbol, cost, is_mutant in _operators(node.op):
            yield Change(f" {symbol} ".join(parts), OPERATOR, cost, is_mutant)
        for index in range(len(parts)):
            yield Change(f" {own} ".join(parts[:index] + parts[index + 1 :]), CONDITION, 3)
        yield Change(f" {own} ".join(reversed(parts)), ORDER, 4)
        if isinstance(first := node.values[0], ast.Compare):  # x == 1 or 2
            subject = f"{operand(first.left)} {SYMBOLS[type(first.ops[0])]}"
            yield Change(f" {own} {subject} ".join(parts), CONDITION, 2)
        return
    words = [operand(node.left)]
    for operator, value in zip(node.ops, node.comparators):
        words += [SYMBOLS[type(operator)], operand(value)]
    yield Change(words[0], EXTRA_STEP, 4)
    if isinstance(last := node.comparators[-1], ast.BinOp):
        compared = " ".join([*words[:-1], operand(last.left)])
        yield Change(f"({compared}) {SYMBOLS[type(last.op)]} {operand(last.right)}", PARENTHESES, 3)
    if words[-1] in ("()", "[]", "('')"):  # an empty list is not equal to an empty tuple
        yield Change(f"len({words[0]}) {words[1]} 0", CONDITION, 2.5)
    for index, operator in enumerate(node.ops):
        for symbol, cost, is_mutant in _operators(operator):
            changed = [*words[: 2 * index + 1], symbol, *words[2 * index + 2 :]]
            yield Change(" ".join(changed), COMPARISON, cost, is_mutant and index == 0)


def _constants(value: Any) -> Iterator[Change]:
    if isinstance(value, bool):
        yield Change(repr(not value), CONSTANT, 1.5, True)
    elif isinstance(value, (int, float)):
        yield Change(text_of(ast.Constant(value + 1)), CONSTANT, 2.2, True)
        yield Change("0", CONSTANT, 2 if value == 1 or abs(value) < 0.01 else 3, value == 1)
        others = {value - 1: 2.2, 1: 2.6, 2: 3, 0.5: 3.2, -1: 3.5, value * 2: 4, value / 2: 4}
        if 0 < abs(value) < 0.01:
            others |= {1e-12: 3, 1e-15: 4, value * 10: 4, value / 10: 4, value / 1000: 4}
        elif value > 4:
            others |= {value * 10: 4, value * 100: 4, value / 10: 5}
        yield from (Change(repr(other), CONSTANT, cost) for other, cost in others.items())
        yield Change(f"{value}.0" if isinstance(value, int) else f"int({value})", TYPE, 5)
        if value in (0, 1):
            yield from (Change(f"float('{end}')", CONSTANT, 4) for end in ("inf", "-inf"))
            yield Change("None", CONSTANT, 6)
    elif isinstance(value, str) and len(value) < 80:
        yield from (Change(text, TEXT, 2.5) for text in _formats(repr(value)))
        yield from (Change(repr(text), TEXT, 2.5) for text in (value.lower(), value.upper()))
        usual = [["", " ", "\t", ",", "\n"], ["w", "a"], ["same", "valid", "full"]]
        usual += [["constant", "edge", "reflect", "symmetric", "wrap"], ["left", "right"]]
        for group in usual:
            if value in group:
                yield from (Change(repr(other), TEXT, 3) for other in group)
    elif value is None:
        yield from (Change(other, CONSTANT, 4) for other in ("0", "False", "[]", "-1"))


def _formats(literal: str) -> Iterator[str]:
    """A string's literal with another precision or separator, or with its fields exchanged."""
    yield re.sub(r"\.\d+f", ".6f", literal)
    yield re.sub(r"\.\d+f", ".12f", literal)
    yield literal.replace("%d", "%.6f")
    yield literal.replace(",", r"\t")
    if re.search("[{%]", literal):
        yield f"{literal} + '\\n'"
    pieces = re.split(r"(?<=\{)([\w.]+)", literal)
    for fields in swaps(pieces[1::2][:4]):
        pieces[1 : 2 * len(fields) : 2] = fields
        yield "".join(pieces)


def _slices(node: ast.Slice) -> Iterator[Change]:
    lower, upper, step = (
        text_of(end) if end else "" for end in (node.lower, node.upper, node.step)
    )
    stride = f":{step}" if step else ""
    if lower:
        yield Change(f":{upper}{stride}", INDEX, 2, True)
    if upper:
        yield Change(f"{lower}:{stride}", INDEX, 2, True)
    if upper.startswith("-"):
        yield Change(f"{lower}:{upper} or None{stride}", ZERO, 2.5)
    others = [f"{upper}:{lower}", f"{lower or 1}:{upper}", f"{lower}:{upper or -1}", "1:", ":-1"]
    others += [f"{lower}:{upper}", f"{lower}:{upper}:-1"]
    if bool(lower) != bool(upper):
        others += [lower + upper, f"-({upper}):" if upper else f":-({lower})", "0", "-1"]
    if lower and upper:
        others.append(f"{lower}:({lower}) + ({upper})")
    yield from (Change(other, INDEX, 3) for other in others)


def _subscripts(node: ast.Subscript) -> Iterator[Change]:
    whole, index = operand(node.value), node.slice
    yield Change(whole, INDEX, 2.4)
    if isinstance(node.value, ast.Subscript) and stands_alone(index):
        outer, first = operand(node.value.value), text_of(node.value.slice)
        yield Change(f"{outer}[{text_of(index)}][{first}]", ORDER, 2.5)
        yield Change(f"{outer}[{first}, {text_of(index)}]", INDEX, 4)
    if isinstance(index, ast.Tuple):
        yield from (Change(f"{whole}[{text_of(item)}]", INDEX, 3.5) for item in index.elts)
    else:
        yield Change(f"{whole}[:, {text_of(index)}]", INDEX, 3)
    if stands_alone(index) and not isinstance(index, ast.Tuple):
        at = operand(index)
        others = [f"[{at}]", f"{at}:", f":{at}", f":{at} + 1"]
        yield from (Change(f"{whole}[{other}]", INDEX, 4.5) for other in others)
        yield Change(f"{whole}.get({at}, 0)", FUNCTION, 5)


def _related(name: str) -> Iterator[tuple[str, float]]:
    for group in map(str.split, _RELATED):
        if name in group:
            yield from ((other, 0.6 + 0.4 * len(group)) for other in group if other != name)


def _attributes(node: ast.Attribute) -> Iterator[Change]:
    owner = operand(node.value)
    if node.attr == "T":
        yield Change(owner, SHAPE, 1.5, True)
    elif node.attr in ("int", "float", "bool"):  # NumPy no longer has these
        yield Change(node.attr, TYPE, 2)
    elif node.attr in ("size", "shape"):
        others = (f"len({owner})", f"{owner}.shape[1]", f"{owner}.shape", f"{owner}.size")
        yield from (Change(other, SHAPE, 2) for other in others)


def _arguments(call: ast.Call) -> list[str]:
    return [text_of(item) for item in [*call.args, *call.keywords]]


def _call(call: ast.Call, arguments: list[str] | None = None, function: str = "") -> str:
    listed = _arguments(call) if arguments is None else arguments
    return f"{function or operand(call.func)}({', '.join(listed)})"


def _calls(node: ast.Call) -> Iterator[Change]:
    name, arguments, count = called_name(node), _arguments(node), len(node.args)
    owner = operand(node.func.value) + "." if isinstance(node.func, ast.Attribute) else ""
    for other, cost in _related(name):
        is_mutant = bool(owner) and {name, other} in _MUTANT_PAIRS
        home = owner.removesuffix("linalg.") if name == "norm" else owner
        home += "linalg." if other == "norm" else ""
        yield Change(_call(node, function=home + other), FUNCTION, cost, is_mutant)
    for index, argument in enumerate(arguments[: min(count, 3)]):
        is_mutant = bool(owner) and name in _MUTANT_DROPS and index == 0
        yield Change(argument, EXTRA_STEP, 2.2 if count == 1 else 3.5, is_mutant)
    for index in range(len(arguments)):
        fewer = arguments[:index] + arguments[index + 1 :]
        cost = 2.3 if index >= count else 3
        yield Change(_call(node, fewer), ARGUMENT, 1 if name in _SEEDED else cost)
    for swapped in swaps(arguments[: min(count, 7)]):
        yield Change(_call(node, swapped + arguments[len(swapped) :]), ORDER, 2.2 + 0.1 * count)
    for options, cost in _options(name):
        given = {option.partition("=")[0] for option in options}
        if not given.intersection(keyword.arg for keyword in node.keywords):
            yield Change(_call(node, [*arguments, *options]), ARGUMENT, cost)
    if name == "range" and count == 1:
        stop = operand(node.args[0])
        yield from (Change(f"range(1, {end})", INDEX, 2.8) for end in (stop, f"{stop} + 1"))
        yield Change(f"reversed(range({stop}))", ORDER, 4)
    if name == "range" and count == 2:
        start, stop = map(operand, node.args)
        yield from (Change(f"range({start} + {s}, {stop} + {s})", INDEX, 4) for s in ("1", "-1"))
    if name in ("ones", "zeros") and count and isinstance(node.args[0], ast.Tuple):
        yield Change(_call(node, [text_of(node.args[0].elts[0])], f"{owner}eye"), FUNCTION, 3)
    if name == "len" and count == 1:
        others = [f"{operand(node.args[0])}.{size}" for size in ("shape[1]", "size")]
        yield from (Change(other, SHAPE, 2.5) for other in others)
        yield Change(f"sum({operand(node.args[0])}.values())", COUNT, 4)
    if name in ("sort", "reverse") and owner and not count:
        remade = "sorted({})" if name == "sort" else "{}[::-1]"
        yield Change(remade.format(", ".join([owner[:-1], *arguments])), FUNCTION, 2.5)
    if name in ("dot", "matmul", "outer") and count == 2:
        first, second = map(operand, node.args)
        yield from (Change(f"{first} {symbol} {second}", OPERATOR, 3) for symbol in "*@")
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
    inner, rest = next(iter(node.args), None), _arguments(node)[1:]
    if isinstance(inner, ast.BinOp):
        left, symbol, right = operand(inner.left), SYMBOLS[type(inner.op)], operand(inner.right)
        yield Change(f"{_call(node, [left, *rest])} {symbol} {right}", PARENTHESES, 3)
        yield Change(f"{left} {symbol} {_call(node, [right, *rest])}", PARENTHESES, 3)
    elif isinstance(inner, ast.UnaryOp):
        yield Change("-" + _call(node, [text_of(inner.operand), *rest]), PARENTHESES, 3)
    elif isinstance(inner, ast.Call) and inner.args:
        outer = _call(node, [text_of(inner.args[0]), *rest])
        yield Change(_call(inner, [outer, *_arguments(inner)[1:]]), ORDER, 3)


def _simple_statements(node: ast.AST) -> Iterator[Change]:
    if isinstance(node, ast.AugAssign):
        target, own, value = text_of(node.target), SYMBOLS[type(node.op)], operand(node.value)
        for symbol, cost, is_mutant in _operators(node.op):
            kind = SIGN if {symbol, own} == {"+", "-"} else OPERATOR
            yield Change(f"{target} {symbol}= {value}", kind, cost, is_mutant)
        yield Change(f"{target} = {target} {own} {value}", COPY, 1.5)
        yield Change(f"{target} = {value}", OPERATOR, 2.5)
        yield Change("pass", NEEDED, 2.4, True)
    elif isinstance(node, ast.Assign):
        target, value = text_of(node.targets[0]), operand(node.value)
        if isinstance(node.targets[0], (ast.Name, ast.Attribute, ast.Subscript)):
            for symbol, cost in {"+": 2, "-": 3.5, "*": 3.5}.items():
                yield Change(f"{target} {symbol}= {value}", OPERATOR, cost)
        yield Change("pass", NEEDED, 2.8, isinstance(node.targets[0], ast.Subscript))
    elif isinstance(node, (ast.Break, ast.Continue, ast.Pass)):
        for other in ("pass", "continue", "break"):
            is_mutant = isinstance(node, ast.Break) and other == "pass"
            yield Change(other, LOOP, 2.5, is_mutant)
    elif isinstance(node, (ast.Expr, ast.Assert, ast.Return, ast.Delete, ast.Raise)):
        yield Change(
            "pass", NEEDED, 0.8 if called_name(getattr(node, "value", node)) == "seed" else 3
        )


def informed_changes(node: ast.expr, definition: Definition) -> Iterator[Change]:
    """The changes that draw on the variables at hand, and on the values that they had."""
    parent = definition.parents[node]
    if isinstance(node, ast.Attribute) and not isinstance(parent, ast.Call):
        owner = operand(node.value)
        yield from (Change(f"{owner}.{name}", FUNCTION, 2) for name, _ in _related(node.attr))
    is_called = getattr(parent, "func", None) is node
    is_member = is_variable(node) and isinstance(node, ast.Attribute)
    if is_member and (is_called or definition.value(node).kind == "function"):
        methods_and_layers = dict.fromkeys(re.findall(r"self\.\w+", definition.file.text))
        yield from (Change(name, FUNCTION, 3) for name in list(methods_and_layers)[:20])
    if is_called:
        yield from _other_functions(node, definition)
    elif is_variable(node):
        yield from _other_variables(node, definition)
    if isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del)):
        return
    if isinstance(node, ast.Constant):
        yield from _in_place_of_constant(node, definition)
    elif isinstance(node, ast.Call):
        yield from _informed_calls(node, definition)
    elif isinstance(node, ast.BinOp):
        if not (isinstance(parent, ast.BinOp) and _is_bare(node, parent)):
            yield from _parentheses(node)
        yield from _products(node, definition)
    if isinstance(parent, (ast.If, ast.While, ast.IfExp)) and parent.test is node:
        yield Change(f"not {operand(node)}", CONDITION, 3)
        yield from (Change(constant, CONDITION, 5) for constant in ("True", "False"))
    if _is_used_value(node, definition):
        yield from _in_place_of_value(node, definition)


def additions(node: ast.expr, definition: Definition) -> Iterator[Change]:
    """The value with one more operation. These are most of all changes, and the least likely."""
    if _is_used_value(node, definition):
        extra = _cost_of_adding(node, definition)
        for text, kind, cost, _ in _operations_on(node, definition):
            yield Change(text, kind, cost + extra)


def _is_used_value(node: ast.expr, definition: Definition) -> bool:
    parent = definition.parents[node]
    if isinstance(parent, ast.Expr) or getattr(parent, "func", None) is node:
        return False
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    return is_read and stands_alone(node) and not isinstance(node, (ast.Constant, ast.Tuple))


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


def _other_variables(node: ast.expr, definition: Definition) -> Iterator[Change]:
    own, variables = text_of(node), definition.variables(node)
    is_target = isinstance(getattr(node, "ctx", None), ast.Store)
    value = variables.get(own, definition.value(node)) if is_target else definition.value(node)
    if value.kind == "module" or own == "self":
        return
    if value.kind == "function":  # such as `list`, where `lst` was meant
        value = UNKNOWN
        yield from (Change(name, FUNCTION, 3) for name in definition.callable_names)
    for name, other in variables.items():
        cost = (4 if is_target else 2.6) + unlikeness(value, other)
        yield Change(name, VARIABLE, cost - 1.2 if name in definition.unread else cost)
    if is_target and any(name.startswith("self.") for name in definition.mentioned_variables):
        yield Change(f"self.{own}", VARIABLE, 2)
    if is_target and value.kind == "array":
        yield from (Change(f"{own}[{part}]", INDEX, 4.4) for part in ("1:", ":"))
    if not is_target:
        yield from (Change(other, FUNCTION, cost) for other, cost in _related(own))
        if value.kind == "unknown":  # a slip of the pen, such as `true`
            yield Change(own.capitalize(), VARIABLE, 2)


def _other_functions(node: ast.expr, definition: Definition) -> Iterator[Change]:
    call: Any = definition.parents[node]
    name, numpy = called_name(call), definition.file.alias_of("numpy")
    if isinstance(node, ast.Name):
        for other, function in definition.callable_names.items():
            if len(function.args.args) == len(call.args) + len(call.keywords):
                yield Change(other, FUNCTION, 3 if name in definition.callable_names else 5)
    if numpy and text_of(node) in (name, f"math.{name}"):
        yield Change(f"{numpy}.{name}", FUNCTION, 3)
        yield from (Change(f"{numpy}.{o}", FUNCTION, cost + 1) for o, cost in _related(name))


def _in_place_of_constant(node: ast.Constant, definition: Definition) -> Iterator[Change]:
    """A size or a setting that was written out, or one key for another."""
    if isinstance(node.value, str):
        others = [n.value for n in definition.expressions if isinstance(n, ast.Constant)]
        others += re.findall(r"""["'](\w{1,12})["']""", definition.file.text)  # as in a docstring
        texts = dict.fromkeys(other for other in others if isinstance(other, str))
        yield from (Change(repr(text), TEXT, 2.4) for text in list(texts)[:10])
    cost = 4.2 if node.value in (0, 1, 2, None) else 2
    for name, value in definition.variables(node).items():
        own, price = definition.value(node), cost - 1.5 * definition.neglect(name)
        yield Change(name, CONSTANT, price + unlikeness(own, value))
        if value.kind == "text" and own.kind in ("int", "float"):  # from the command line
            yield Change(f"{own.kind}({name})", CONSTANT, price + 1)
        if value.kind in ("list", "collection") and own.kind == "bool":
            yield Change(f"len({name}) > 0", CONSTANT, 5.5)
    if type(node.value) in (int, float):
        for size in definition.sizes(node):
            yield Change(size, CONSTANT, cost)
            yield from (Change(f"{size} {sign} 1", CONSTANT, cost + 1.5) for sign in "+-")
    if type(node.value) is float:
        for part, whole in itertools.permutations(["1", *definition.sizes(node)], 2):
            yield Change(f"{part} / {whole}", CONSTANT, 5)


def _informed_calls(node: ast.Call, definition: Definition) -> Iterator[Change]:
    name, arguments, count = called_name(node), _arguments(node), len(node.args)
    variables, numpy = definition.variables(node), definition.file.alias_of("numpy")
    if isinstance(node.func, ast.Attribute) and definition.value(node.func.value).kind != "module":
        yield Change(text_of(node.func.value), EXTRA_STEP, 2.4)
    # An argument that was not handed on, or that the callee lacks.
    callee = definition.callable_names.get(name)
    takes_more = callee is not None and len(callee.args.args) > len(arguments)
    raised = definition.value(node).kind == "unknown"
    for variable in variables:
        unread = variable in definition.unread
        if takes_more or raised or unread:
            for index in range(count + 1) if raised else [count]:
                more = [*arguments[:index], variable, *arguments[index:]]
                yield Change(_call(node, more), ARGUMENT, 2.8 if takes_more else 4.5)
        if unread or (callee and variable in [item.arg for item in callee.args.args[count:]]):
            yield Change(_call(node, [*arguments, f"{variable}={variable}"]), ARGUMENT, 2.6)
    if name in ("range", "arange") and count == 1 and numpy:
        yield Change(f"{numpy}.random.permutation({arguments[0]})", FUNCTION, 4.5)
    if name in ("randint", "integers", "choice") and numpy:
        for size in definition.sizes(node):
            yield Change(f"{numpy}.random.permutation({size})", FUNCTION, 5)
    if name == "log" and numpy and count == 1:
        yield from _stable_logarithms(node.args[0], numpy)


def _stable_logarithms(argument: ast.expr, numpy: str) -> Iterator[Change]:
    if isinstance(argument, ast.BinOp) and isinstance(argument.op, ast.Add):
        powers = [
            text_of(side.args[0])
            if isinstance(side, ast.Call) and called_name(side) == "exp" and side.args
            else f"{numpy}.log({text_of(side)})"
            for side in (argument.left, argument.right)
        ]
        yield Change(f"{numpy}.logaddexp({', '.join(powers)})", STABILITY, 3)


def _products(node: ast.BinOp, definition: Definition) -> Iterator[Change]:
    left, right, numpy = operand(node.left), operand(node.right), definition.file.alias_of("numpy")
    if isinstance(node.op, (ast.Mult, ast.MatMult)) and numpy:
        yield Change(f"{numpy}.outer({left}, {right})", OPERATOR, 4)
    # One integer to the power of another can take for ever, within a single line.
    sides = (node.left, node.right)
    are_counts = all(
        definition.value(s).kind == "int" and type(s) is not ast.Constant for s in sides
    )
    if isinstance(node.op, ast.Mult) and not are_counts:
        yield Change(f"{left} ** {right}", OPERATOR, 2)
    if isinstance(node.op, ast.Div) and called_name(node.left) == "exp":
        yield Change(f"1 / (1 + 1 / {left})", STABILITY, 4)


def _is_bare(node: ast.BinOp, parent: ast.BinOp) -> bool:
    """Whether an operand needs no parentheses where it stands."""
    own, outer = (_BINDING.get(SYMBOLS[type(item.op)], 0) for item in (node, parent))
    return own > outer or (own == outer and parent.left is node and own in (1, 2))


def _parentheses(node: ast.BinOp) -> Iterator[Change]:
    """A formula with one pair of parentheses more, or one pair fewer."""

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
            yield Change(" ".join(grouped), PARENTHESES, 2.4)
    for place in places:
        if words[place].startswith("(") and words[place].endswith(")") and " " in words[place]:
            opened = [*words[:place], words[place][1:-1], *words[place + 1 :]]
            yield Change(" ".join(opened), PARENTHESES, 2.8)


def _is_size(node: ast.expr) -> bool:
    is_axis = isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") == "shape"
    return is_axis or called_name(node) == "len" or getattr(node, "attr", "") == "size"


def _in_place_of_value(node: ast.expr, definition: Definition) -> Iterator[Change]:
    """A variable or a count in place of something computed."""
    own = definition.value(node)
    is_count = _is_size(node) or is_variable(node)
    if own.kind == "int" and is_count:
        for size in definition.sizes(node):
            yield Change(size, COUNT, 2.9)
    if own.kind in NUMBERS:
        yield from (Change(constant, VALUE, 6) for constant in ("0", "1"))
    # One of its own parts, where more than one operation is too many.
    for part in itertools.islice(ast.walk(node), 1, 40):
        if isinstance(part, ast.expr) and definition.value(part) == own and own.kind != "unknown":
            yield Change(text_of(part), EXTRA_STEP, 4.5)
    if not is_variable(node):
        for name, value in definition.variables(node).items():
            if own.kind != "unknown" and not unlikeness(own, value):
                cost = 3.5 if name in definition.unread else 5.5
                yield Change(name, VALUE, cost)


def _cost_of_adding(node: ast.expr, definition: Definition) -> float:
    """Puts a missing factor or step where its value is computed, and not where that is used."""
    parent, cost = definition.parents[node], 0.0
    if not isinstance(parent, (ast.Assign, ast.Return, ast.AugAssign)):
        cost += 0.5
    if called_name(node) in definition.callable_names:
        cost += 1.5
    elif isinstance(parent, ast.Assign) and is_variable(node):
        cost -= 0.3  # a second name for a value was meant to be more than that
    elif isinstance(parent, ast.Assign) and _is_size(node):
        cost += 1.2  # such a line is rarely wrong, whatever is done with it later
    elif is_variable(node) and text_of(node) in definition.computed:
        cost += 0.4
    statement = definition.statement_of(node)
    if isinstance(statement, ast.AugAssign) and isinstance(definition.parents[statement], LOOPS):
        cost += 0.3  # a total is scaled once, after its loop
    return cost


def _operations_on(node: ast.expr, definition: Definition) -> Iterator[Change]:
    """Those that fit what the value was seen to be."""
    own, value = operand(node), definition.value(node)
    if value.kind in ("module", "function", "generator") or own == "self":
        return
    if value.kind == "unknown":  # it raised, and nothing done afterwards can help
        return
    templates = dict(_ADDITIONS.get("number" if value.kind in NUMBERS else value.kind, {}))
    if value.kind in ("array", "int", "float"):
        templates |= _ADDITIONS["numeric"]
        yield from _scalings(node, definition)
    parent = definition.parents[node]
    is_divisor = (
        isinstance(getattr(parent, "op", None), ast.Div) and getattr(parent, "right", node) is node
    )
    if is_divisor or called_name(parent).startswith("log"):
        templates |= _ADDITIONS["divisor or logarithm's argument"]
    if value.kind == "array":
        templates |= _ADDITIONS["matrix" if len(value.shape) > 1 else "vector"]
    numpy = definition.file.alias_of("numpy")
    for template, (kind, cost) in templates.items():
        # What the student uses elsewhere, such as an activation, is what they left out here.
        if (call := re.match(r"np(\.\w+\()_", template)) and call[1] in definition.file.text:
            cost = min(cost, 4.2)
        if template.count("_") > 1 and not is_variable(node):  # nobody writes a formula twice
            cost += 1
        if numpy or "np." not in template:
            yield Change(template.replace("np.", f"{numpy}.").replace("_", own), kind, cost)
    if value.kind == "int":
        yield from (Change(f"{own} {sign} 1", COUNT, 2.7) for sign in "+-")
    if value.kind == "int" and called_name(parent) == "range":  # the places where a window fits
        yield from (Change(f"{own} - {size} + 1", COUNT, 4) for size in definition.sizes(node))
    if value.kind in ("array", "list", "collection", "text"):
        for name, other in definition.variables(node).items():
            if other.kind == "int" or (other.kind == "array" and len(other.shape) == 1):
                cost = (4.5 if other.kind == "int" else 5.5) - 1.5 * definition.neglect(name)
                yield Change(f"{own}[{name}]", INDEX, cost)
            if other.kind == "int":
                yield Change(f"{own}[:{name}]", INDEX, 5.5 - 2.5 * definition.neglect(name))
    if value.kind in ("int", "text") or (value.kind == "array" and len(value.shape) == 1):
        for name, other in definition.variables(node).items():  # a position for what stands there
            if other.kind in ("array", "list", "collection"):
                saving = (3.7 if is_variable(node) else 2.5) * definition.neglect(name)
                yield Change(f"{name}[{own}]", INDEX, 5.6 - saving)
    for helper, function in definition.callable_names.items():
        if len(function.args.args) - len(function.args.defaults) == 1:
            yield Change(f"{helper}({own})", MISSING_STEP, 4.4)


def _scalings(node: ast.expr, definition: Definition) -> Iterator[Change]:
    own, value = operand(node), definition.value(node)
    has_sum = bool(re.search(r"@|\b(dot|sum|matmul)\(", own)) or own in definition.accumulated
    is_setting = value.kind == "float" and isinstance(
        definition.parents[node], (ast.BinOp, ast.Assign)
    )
    numpy, variables = definition.file.alias_of("numpy"), definition.variables(node)
    for size, count in definition.sizes(node).items():
        # What wants dividing by a count is a sum over it, which has lost that axis.
        is_sum = has_sum and not (value.kind == "array" and count in value.shape)
        cost = 3.6 if has_sum else 4.6
        yield Change(f"{own} / {size}", FACTOR, 3.0 if is_sum else cost)
        yield Change(f"{own} * {size}", FACTOR, 4.8)
        yield Change(f"{own} + {size}", TERM, 6)
        if has_sum:
            yield Change(f"{own} / {size} ** 0.5", FACTOR, 5.2)
        yield Change(f"{own} / (2 * {size})", FACTOR, 4.4 if is_sum else 7)
        yield Change(f"2 * {own} / {size}", FACTOR, 4.6 if is_sum else 7)
        yield Change(f"2 * {size} * {own}", FACTOR, 5.2 if is_setting else 7)
        if is_setting and numpy:
            yield Change(f"{own} * {numpy}.eye({size})", FACTOR, 5)
    for name, other in variables.items():
        unread = 2.5 * definition.neglect(name)
        is_alike = other.kind == "array" and other.shape == value.shape
        if is_alike and len(value.shape) > 1:  # the slope of an activation, in the chain rule
            slopes = (f"(1 - {name} ** 2)", f"({name} > 0)", f"{name} * (1 - {name})")
            yield from (Change(f"{own} * {slope}", FACTOR, 5.4) for slope in slopes)
        if is_alike and isinstance(definition.parents[node], ast.stmt):  # a penalty's gradient
            for strength in sorted(definition.unread.intersection(variables)):
                terms = (f"{strength} * {name}", f"2 * {strength} * {name}")
                yield from (Change(f"{own} + {term}", TERM, 4.5) for term in terms)
        if other.kind == "float" or is_alike or (other.kind == "array" and is_setting):
            cost = (5.2 if other.kind == "float" or is_setting else 6.2) - unread
            # Unlike a count, a rate or a weight is applied where the value is used last.
            is_use = unread and isinstance(node, ast.Name) and own in definition.computed
            saving = 1.2 + node.lineno / 1e6 if is_use else 0
            yield Change(f"{own} * {name}", FACTOR, cost - saving)
            yield Change(f"{own} / {name}", FACTOR, cost + 0.6)
        if other.kind == "int" and value.kind == "float":
            cost = 4.6 if is_variable(node) else 6.4
            yield Change(f"{own} ** {name}", MISSING_STEP, cost - unread)
        if other.kind == "float" and is_variable(node):
            yield Change(f"(1 - {name}) * {own}", FACTOR, 5.2)
        if other.kind in ("float", "int", "array"):
            cost = 3.6 if "eps" in name and other.kind == "float" else 6.6 - unread
            yield from (Change(f"{own} {sign} {name}", TERM, cost) for sign in "+-")


# What may be missing from a value, by its form. The underscore stands for the value.
_ADDITIONS: dict[str, dict[str, tuple[str, float]]] = {
    "numeric": {
        "-_": (SIGN, 3.2),
        "2 * _": (FACTOR, 3.4),
        "_ / 2": (FACTOR, 3.4),
        "_ ** 2": (MISSING_STEP, 3.8),
        "_ ** 0.5": (MISSING_STEP, 3.8),
        "abs(_)": (MISSING_STEP, 3.8),
        "1 - _": (MISSING_STEP, 4.4),
        "_ + 1": (TERM, 4.8),
        "_ - 1": (TERM, 4.8),
        "_ + 2": (TERM, 6.4),
        "np.log(_)": (MISSING_STEP, 5),
        "np.exp(_)": (MISSING_STEP, 5.2),
        "np.sign(_)": (MISSING_STEP, 5.4),
        "1 / _": (MISSING_STEP, 5.6),
        "np.maximum(_, 0)": (MISSING_STEP, 5.4),
    },
    "divisor or logarithm's argument": {
        "np.where(_ == 0, 1, _)": (ZERO, 6.5),
        "_ or 1": (ZERO, 6.5),
    },
    "number": {
        "int(_)": (TYPE, 5),
        "float(_)": (TYPE, 5.5),
        "max(_, 1)": (MISSING_STEP, 5.5),
        "str(_)": (TYPE, 7),
        "[_]": (SHAPE, 6),
        "range(_)": (MISSING_STEP, 6),
    },
    "array": {
        "_.copy()": (COPY, 3.6),
        "_.astype(float)": (TYPE, 4),
        "_.astype(int)": (TYPE, 5),
        "_.sum()": (MISSING_STEP, 4.2),
        "_.mean()": (MISSING_STEP, 4.2),
        "_[1:]": (INDEX, 3.8),
        "_[:-1]": (INDEX, 5.5),
        "_[::-1]": (ORDER, 4.6),
        "_[0]": (INDEX, 5.2),
        "_[-1]": (INDEX, 5.2),
        "_ - _.max()": (STABILITY, 5),
        "_ - _.mean(axis=0)": (TERM, 5.5),
        "np.diag(_)": (MISSING_STEP, 5.5),
        "_ * (1 - _)": (FACTOR, 6),
        "np.tanh(_)": (MISSING_STEP, 6.5),
        "1 / (1 + np.exp(-_))": (MISSING_STEP, 6.5),
    },
    "vector": {
        "_[:, None]": (SHAPE, 3.6),
        "np.append(0, _[1:])": (INDEX, 4),
        "np.linalg.norm(_)": (MISSING_STEP, 5.5),
        "_ / _.sum()": (FACTOR, 5),
        "_[_ > 0]": (ZERO, 6.8),
        "np.sort(_)": (ORDER, 6),
        "np.random.permutation(_)": (ORDER, 6),
        "np.unique(_)": (MISSING_STEP, 7),
    },
    "matrix": {
        "_.T": (SHAPE, 2.6),
        "_.ravel()": (SHAPE, 4),
        "_[:, 1:]": (INDEX, 4.2),
        "_[:, :-1]": (INDEX, 5.5),
        "_[:, ::-1]": (ORDER, 5.5),
        "_[::-1, ::-1]": (ORDER, 6),
        "_.sum(axis=0)": (MISSING_STEP, 5),
        "_.sum(axis=1)": (MISSING_STEP, 5),
        "_.mean(axis=0)": (MISSING_STEP, 5),
        "_.min(axis=1)": (MISSING_STEP, 5.3),
        "_.max(axis=1)": (MISSING_STEP, 5.3),
        "_.argmax(axis=1)": (MISSING_STEP, 5.3),
        "_ / _.sum()": (FACTOR, 5),
        "_ - _.max(axis=1, keepdims=True)": (STABILITY, 4.5),
        "np.linalg.inv(_)": (MISSING_STEP, 5.5),
    },
    "list": {
        "list(_)": (COPY, 3.6),
        "tuple(_)": (TYPE, 4.5),
        "set(_)": (TYPE, 4.5),
        "np.array(_)": (TYPE, 4.5),
        "sorted(_)": (ORDER, 4.2),
        "_[::-1]": (ORDER, 4),
        "_[1:]": (INDEX, 4.2),
        "_[:-1]": (INDEX, 4.6),
        "_[0]": (INDEX, 4.2),
        "_[1]": (INDEX, 4.6),
        "_[-1]": (INDEX, 4),
        "len(_)": (MISSING_STEP, 4.5),
        "sum(_)": (MISSING_STEP, 5.5),
        "range(len(_))": (MISSING_STEP, 4.5),
        "enumerate(_)": (MISSING_STEP, 5.5),
        "[_]": (SHAPE, 6),
        "(_,)": (SHAPE, 6),
    },
    "collection": {
        "_.copy()": (COPY, 3.6),
        "sorted(_)": (ORDER, 4),
        "list(_)": (TYPE, 4.5),
        "len(_)": (MISSING_STEP, 4.5),
        "_.items()": (MISSING_STEP, 4),
        "_.values()": (MISSING_STEP, 4),
    },
    "text": {
        "_.lower()": (MISSING_STEP, 3.6),
        "_.strip()": (MISSING_STEP, 3.8),
        "_.split()": (MISSING_STEP, 4),
        "int(_)": (TYPE, 3.8),
        "float(_)": (TYPE, 3.8),
        "len(_)": (MISSING_STEP, 5),
        "_[::-1]": (ORDER, 5.5),
        "_[1:]": (INDEX, 5.5),
        "_[:-1]": (INDEX, 5.5),
        "_ + '\\n'": (TEXT, 5),
        "[_]": (SHAPE, 5.5),
    },
    "other": {"list(_)": (TYPE, 5), "_()": (MISSING_STEP, 5)},
}
