"""Plain facts that can explain a failure: about the inputs that fail, and about the code."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..bank import Function
from ..text import listed
from ..values.types import plain
from .index import SourceIndex

MIN_EVIDENCE = 3  # this many cases on each side, or a coincidence is too likely
COINCIDENCE = 1e-4  # a trait that would fit by chance more often than this is not named
Arguments = dict[str, Any]


def common_trait(cases: list[Arguments], fails: list[bool]) -> str | None:
    """What sets the failing inputs apart from the passing ones, if chance would hardly do so."""
    failing = np.array(fails)
    failures, passes = int(failing.sum()), int((~failing).sum())
    if min(failures, passes) < MIN_EVIDENCE:
        return None
    ways = math.comb(len(cases), failures)  # in which the failures could have fallen
    if ways < 1 / COINCIDENCE:
        return None
    sizes = list(_sizes(cases))
    for name, values in sizes:
        size = values[~failing][0]
        if size > 1 and ((values == size) == ~failing).all():
            return f"In the cases tried, it works only when {name} is {size}."
    best, least_chance = None, COINCIDENCE
    for trait, has in _traits(cases, sizes):
        chance = math.comb(int(has.sum()), failures) / ways
        exceptions = (has & ~failing).sum()
        if has[failing].all() and exceptions <= passes // 10 and chance < least_chance:
            best, least_chance = f"In the cases tried, it fails only when {trait}.", chance
    for name, values in sizes:
        largest, smallest = values[~failing].max(), values[failing].min()
        if largest < smallest and least_chance > 1 / ways:
            return f"It passes where {name} is at most {largest}, and fails where it is {smallest}."
    return best


def _sizes(cases: list[Arguments]) -> Iterator[tuple[str, np.ndarray]]:
    """Each count and each length of an axis, by name, with its value in every case."""
    for name in sorted(cases[0], key=lambda name: -getattr(cases[0][name], "ndim", 0)):
        values = [plain(case[name]) for case in cases]
        if all(type(value) is int and abs(value) < 2**63 for value in values):
            yield name, np.array(values)
        elif all(isinstance(v, str) for v in values) and 2 * len(set(values)) < len(values):
            continue  # a few words that recur are modes, whose lengths mean nothing
        elif all(getattr(value, "ndim", 0) == 2 for value in values):
            for axis, noun in enumerate(["rows", "columns"]):
                yield f"the number of {noun} of {name}", np.array([v.shape[axis] for v in values])
        elif all(isinstance(v, (list, tuple, str)) or getattr(v, "ndim", 0) for v in values):
            yield f"the length of {name}", np.array([len(value) for value in values])


def _traits(
    cases: list[Arguments], sizes: list[tuple[str, np.ndarray]]
) -> Iterator[tuple[str, np.ndarray]]:
    """Each thing that an input can have, with whether each case has it. The plainest come first."""
    found: dict[str, np.ndarray] = {}
    for index, case in enumerate(cases):
        for name, value in case.items():
            for trait in _traits_of(plain(value)):
                found.setdefault(f"{name} {trait}", np.zeros(len(cases), dtype=bool))[index] = True
    yield from found.items()
    for name, values in sizes:
        yield f"{name} is even", values % 2 == 0
        yield f"{name} is odd", values % 2 == 1


def _traits_of(value: Any) -> Iterator[str]:
    if value is None or isinstance(value, (str, bool)):
        yield f"is {value!r:.40}"
    elif isinstance(value, (int, float)):
        yield "is 0" if value == 0 else "is not 0"
        yield "is negative" if value < 0 else "is not negative"
        if value != 1:
            yield "is not 1"
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        if value.ndim == 2:
            yield "is square" if value.shape[0] == value.shape[1] else "is not square"
        if value.ndim > 2:
            lengths = "the same length" if value.shape[-2] == value.shape[-1] else "unequal lengths"
            yield f"has {lengths} along its last two axes"
        if value.ndim > 1:
            yield f"has {value.ndim} axes"
        yield from _traits_of_entries(value.ravel().tolist()[:200])
    elif isinstance(value, (list, tuple)) and all(isinstance(v, (int, float, str)) for v in value):
        yield from _traits_of_entries(list(value))


def _traits_of_entries(entries: list[Any]) -> Iterator[str]:
    numbers = [entry for entry in entries if not isinstance(entry, str)]
    if any(number < 0 for number in numbers):
        yield "has a negative entry"
    if numbers and all(number < 0 for number in numbers):
        yield "has only negative entries"
    if 0 in numbers:
        yield "has an entry that is 0"
    if len(set(entries)) < len(entries):
        yield "has repeated values"


def other_parameters(function: Function, index: SourceIndex) -> str | None:
    """A signature that does not fit the call. Only names from the template can be out of place."""
    source = index.source_of(function)
    own = _parameters(source[1]) if source and function.parameters else None
    if source is None or own is None:
        return None
    arguments, right = source[1].args, function.parameters
    positional = own[: len(own) - len(arguments.kwonlyargs)]
    contrast = (
        f"It is called as {function.name}({', '.join(right)}), "
        f"but yours is {function.name}({', '.join(own)})."
    )
    if len(own) < len(right) or len(positional) - len(arguments.defaults) > len(right):
        return contrast
    if any(name in right and right.index(name) != at for at, name in enumerate(positional)):
        return f"Its parameters are in another order. {contrast}"
    return None


def unused_parameters(function: Function, index: SourceIndex) -> str | None:
    """Those that the right result depends on, and that the code never reads."""
    source = index.source_of(function)
    own = _parameters(source[1]) if source else None
    if source is None or own is None:
        return None
    file, definition = source
    read = _names(definition, ast.Load)
    unused = [own[at] for at in function.reads if at < len(own) and own[at] not in read]
    if not unused or len(unused) == len(own):
        return None
    assignments = [item for item in file.statements if isinstance(item, ast.Assign | ast.AnnAssign)]
    top_level = {name for item in assignments for name in _names(item, ast.Store)}
    instead = sorted((read & top_level) - _names(definition, ast.Store) - set(own))
    fact = f"It never uses its {'parameters' if unused[1:] else 'parameter'} {listed(unused)}"
    if instead:
        return f"{fact}, and reads the global {listed(instead)} from outside the function."
    return f"{fact}."


def _parameters(definition: ast.FunctionDef) -> list[str] | None:
    """None unless the signature says all."""
    arguments = definition.args
    if definition.decorator_list or arguments.vararg or arguments.kwarg:
        return None
    return [item.arg for item in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]


def _names(code: ast.AST, use: type[ast.expr_context]) -> set[str]:
    """The names that the code reads or assigns. `x += 1` does both."""
    nodes = list(ast.walk(code))
    names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}
    targets = (node.target for node in nodes if isinstance(node, ast.AugAssign))
    return names | {target.id for target in targets if isinstance(target, ast.Name)}
