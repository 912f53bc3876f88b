"""The changes that draw on the variables at hand, and on the values that they had."""

from __future__ import annotations

import ast
import difflib
import itertools
import re
from collections.abc import Iterator
from typing import Any

from ..definitions import NUMBERS, UNKNOWN, Definition, is_size, is_variable
from . import kinds
from .change import Change, arguments_of, call_text, called_name, operand, text_of, unlikeness
from .syntax import regroupings, related_names


def substitutions(node: ast.expr, definition: Definition) -> Iterator[Change]:
    parent = definition.parents[node]
    if isinstance(node, ast.Attribute) and not isinstance(parent, ast.Call):
        owner = operand(node.value)
        for name, _ in related_names(node.attr):
            yield Change(f"{owner}.{name}", kinds.FUNCTION, 2)
    is_called = getattr(parent, "func", None) is node
    is_member = is_variable(node) and isinstance(node, ast.Attribute)
    if is_member and (is_called or definition.value(node).kind == "function"):
        methods_and_layers = dict.fromkeys(re.findall(r"self\.\w+", definition.file.text))
        yield from (Change(name, kinds.FUNCTION, 3) for name in list(methods_and_layers)[:20])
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
        yield from regroupings(node, parent)
        # One integer to the power of another can take for ever, within a single line.
        is_bounded = definition.value(node).kind != "int" or isinstance(node.right, ast.Constant)
        if isinstance(node.op, ast.Mult) and is_bounded:
            yield Change(f"{operand(node.left)} ** {operand(node.right)}", kinds.OPERATOR, 2)
    if isinstance(parent, (ast.If, ast.While, ast.IfExp)) and parent.test is node:
        yield Change(f"not {operand(node)}", kinds.CONDITION, 3)
        yield from (Change(constant, kinds.CONDITION, 5) for constant in ("True", "False"))
    if definition.is_used_value(node):
        yield from _in_place_of_value(node, definition)


def _other_variables(node: ast.expr, definition: Definition) -> Iterator[Change]:
    own, variables = text_of(node), definition.variables(node)
    is_target = isinstance(getattr(node, "ctx", None), ast.Store)
    value = variables.get(own, definition.value(node)) if is_target else definition.value(node)
    if value.kind == "module" or own == "self":
        return
    if value.kind == "function":  # such as `list`, where `lst` was meant
        value = UNKNOWN
        yield from (Change(name, kinds.FUNCTION, 3) for name in definition.callable_names)
    for name, other in variables.items():
        cost = (4 if is_target else 2.6) + unlikeness(value, other)
        yield Change(name, kinds.VARIABLE, cost - 1.2 * definition.neglect(name))
    if is_target and any(name.startswith("self.") for name in definition.mentioned_variables):
        yield Change(f"self.{own}", kinds.VARIABLE, 2)
    if is_target and value.kind == "array":
        yield from (Change(f"{own}[{part}]", kinds.INDEX, 4.4) for part in ("1:", ":"))
    if not is_target:
        yield from (Change(other, kinds.FUNCTION, cost) for other, cost in related_names(own))
    if value.kind == "unknown":  # a slip of the pen, such as `true`
        meant = difflib.get_close_matches(own, ["True", "False", "None", *variables], 1)
        yield from (Change(name, kinds.VARIABLE, 1) for name in meant)


def _other_functions(node: ast.expr, definition: Definition) -> Iterator[Change]:
    call: Any = definition.parents[node]
    name, numpy = called_name(call), definition.file.alias_of("numpy")
    if isinstance(node, ast.Name):
        for other, function in definition.callable_names.items():
            if len(function.args.args) == len(call.args) + len(call.keywords):
                yield Change(other, kinds.FUNCTION, 3 if name in definition.callable_names else 5)
    if numpy and text_of(node) in (name, f"math.{name}"):
        yield Change(f"{numpy}.{name}", kinds.FUNCTION, 3)
        for other, cost in related_names(name):
            yield Change(f"{numpy}.{other}", kinds.FUNCTION, cost + 1)


def _in_place_of_constant(node: ast.Constant, definition: Definition) -> Iterator[Change]:
    """A size or a setting that was written out, or one key for another."""
    if isinstance(node.value, str):
        others = [n.value for n in definition.expressions if isinstance(n, ast.Constant)]
        texts = dict.fromkeys(other for other in others if isinstance(other, str))
        yield from (Change(repr(text), kinds.TEXT, 2.4) for text in list(texts)[:10])
    cost = 4.2 if node.value in (0, 1, 2, None) else 2
    for name, value in definition.variables(node).items():
        own, price = definition.value(node), cost - 1.5 * definition.neglect(name)
        yield Change(name, kinds.CONSTANT, price + unlikeness(own, value))
        if value.kind == "text" and own.kind in ("int", "float"):  # from the command line
            yield Change(f"{own.kind}({name})", kinds.CONSTANT, price + 1)
    if type(node.value) in (int, float):
        for size in definition.sizes(node):
            yield Change(size, kinds.CONSTANT, cost)
            yield from (Change(f"{size} {sign} 1", kinds.CONSTANT, cost + 1.5) for sign in "+-")


def _informed_calls(node: ast.Call, definition: Definition) -> Iterator[Change]:
    name, arguments, count = called_name(node), arguments_of(node), len(node.args)
    variables, numpy = definition.variables(node), definition.file.alias_of("numpy")
    if isinstance(node.func, ast.Attribute) and definition.value(node.func.value).kind != "module":
        yield Change(text_of(node.func.value), kinds.EXTRA_STEP, 2.4)
    # An argument that was not handed on, or that the callee lacks.
    callee = definition.callable_names.get(name)
    takes_more = callee is not None and len(callee.args.args) > len(arguments)
    raised = definition.value(node).kind == "unknown"
    for variable in variables:
        unread = variable in definition.unread
        if takes_more or raised or unread:
            for index in range(count + 1) if raised else [count]:
                more = [*arguments[:index], variable, *arguments[index:]]
                yield Change(call_text(node, more), kinds.ARGUMENT, 2.8 if takes_more else 4.5)
        if unread or (callee and variable in [item.arg for item in callee.args.args[count:]]):
            more = [*arguments, f"{variable}={variable}"]
            yield Change(call_text(node, more), kinds.ARGUMENT, 2.6)
    if name in ("randint", "integers", "choice") and numpy:
        for size in definition.sizes(node):
            yield Change(f"{numpy}.random.permutation({size})", kinds.FUNCTION, 5)


def _in_place_of_value(node: ast.expr, definition: Definition) -> Iterator[Change]:
    """A variable or a count in place of something computed."""
    own = definition.value(node)
    if own.kind == "int" and (is_size(node) or is_variable(node)):
        yield from (Change(size, kinds.COUNT, 2.9) for size in definition.sizes(node))
    if own.kind in NUMBERS:
        yield from (Change(constant, kinds.VALUE, 6) for constant in ("0", "1"))
    # One of its own parts, where more than one operation is too many.
    for part in itertools.islice(ast.walk(node), 1, 40):
        if isinstance(part, ast.expr) and definition.value(part) == own and own.kind != "unknown":
            yield Change(text_of(part), kinds.EXTRA_STEP, 4.5)
    if not is_variable(node):
        for name, value in definition.variables(node).items():
            if own.kind != "unknown" and not unlikeness(own, value):
                cost = 3.5 if name in definition.unread else 5.5
                yield Change(name, kinds.VALUE, cost)
