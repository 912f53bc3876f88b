"""Plain facts that can explain a failure: about the inputs that fail, and about the code."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..bank import Bank, Function
from ..sandbox import salvage
from ..text import listed
from ..upload.matching import Upload
from ..upload.sources import place
from ..values.types import plain

MIN_EVIDENCE = 3  # this many cases on each side, or a coincidence is too likely
Arguments = dict[str, Any]
Definition = ast.FunctionDef | ast.ClassDef


def common_trait(cases: list[Arguments], fails: list[bool]) -> str | None:
    """What the failing inputs have and nearly all of the passing ones lack, if anything."""
    failing = np.array(fails)
    if not failing.any() or (~failing).sum() < MIN_EVIDENCE:
        return None
    sizes = list(_sizes(cases))
    best, fewest = None, (~failing).sum() // 10 + 1
    if failing.sum() >= MIN_EVIDENCE:
        for trait, has in _traits(cases, sizes):
            exceptions = (has & ~failing).sum()
            if has[failing].all() and exceptions < min(fewest, failing.sum()):
                best, fewest = f"In the cases tried, it fails only when {trait}.", exceptions
    if best and not fewest:
        return best
    for name, values in sizes:
        largest, smallest = values[~failing].max(), values[failing].min()
        if largest < smallest:
            return f"It passes where {name} is at most {largest}, and fails where it is {smallest}."
    return best


def only_size(cases: list[Arguments], fails: list[bool]) -> tuple[str, int] | None:
    """A size that has the same value in every passing case, and another in every failing one."""
    failing = np.array(fails)
    if min(failing.sum(), (~failing).sum()) >= MIN_EVIDENCE:
        for name, values in _sizes(cases):
            size = int(values[~failing][0])
            if size > 1 and ((values == size) == ~failing).all():
                return name, size
    return None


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


class Code:
    """The definitions of an upload, read as text. Nothing in it is ever run here."""

    def __init__(self, upload: Upload, bank: Bank) -> None:
        self._upload, self._bank = upload, bank
        self._parsed: dict[str, list[ast.stmt]] = {}

    def other_order(self, function: Function) -> str | None:
        """Only parameters that keep the template's names can be seen to be out of place."""
        own = self._parameters(function)
        if own is None:
            return None
        right = function.parameters
        definition = self._definition(function)
        assert isinstance(definition, ast.FunctionDef)
        positional = len(own) - len(definition.args.kwonlyargs)
        needed = positional - len(definition.args.defaults)
        wanted = f"It is called as {function.name}({', '.join(right)})"
        yours = f"{function.name}({', '.join(own)})"
        if len(own) < len(right) or needed > len(right):
            return f"{wanted}, but yours is {yours}."
        if any(
            name in right and right.index(name) != at for at, name in enumerate(own[:positional])
        ):
            return f"Its parameters are in another order. {wanted}, but yours is {yours}."
        return None

    def unused_parameter(self, function: Function) -> str | None:
        own, definition = self._parameters(function), self._definition(function)
        if own is None or definition is None:
            return None
        read = _names(definition, ast.Load)
        unused = [own[at] for at in function.reads if at < len(own) and own[at] not in read]
        if not unused or len(unused) == len(own):
            return None
        variables = {
            name
            for statement in self._statements(self._upload.modules[function.module])
            if isinstance(statement, (ast.Assign, ast.AnnAssign))
            for name in _names(statement, ast.Store)
        }
        instead = sorted((read & variables) - _names(definition, ast.Store) - set(own))
        fact = f"It never uses its {'parameters' if unused[1:] else 'parameter'} {listed(unused)}"
        if instead:
            return f"{fact}, and reads the global {listed(instead)} from outside the function."
        return f"{fact}."

    def written_out(self, function: Function, size_name: str, size: int) -> str:
        fact = f"It works only when {size_name} is {size}"
        definition = self._definition(function)
        for node in ast.walk(definition) if definition else ():
            if isinstance(node, ast.Constant) and type(node.value) is int and node.value == size:
                file = self._upload.modules[function.module]
                where = place(file, self._upload.files[file].decode(), node.lineno)
                return f"{fact}, and that number is written out in {where}."
        return f"{fact}."

    def shared_helper(self, function: str, failing: Collection[str]) -> str | None:
        """A helper of the student's own that only failing functions call, and more than one."""
        for helper, callers in self._callers.items():
            if function in callers and len(callers) > 1 and set(callers) <= set(failing):
                return f"All the functions that call your {helper} fail: {listed(callers)}."
        return None

    @cached_property
    def _callers(self) -> dict[str, list[str]]:
        helpers = {
            statement.name
            for file in self._upload.files
            if file.endswith(".py") or file in self._upload.modules.values()
            for statement in self._statements(file)
            if isinstance(statement, ast.FunctionDef) and statement.name not in self._bank.functions
        }
        callers: dict[str, list[str]] = {}
        for name, function in self._bank.functions.items():
            if definition := self._definition(function):
                for helper in sorted(helpers & _names(definition, ast.Load)):
                    callers.setdefault(helper, []).append(name)
        return callers

    def _parameters(self, function: Function) -> list[str] | None:
        """None unless it is a plain function whose signature says all."""
        definition = self._definition(function)
        if not isinstance(definition, ast.FunctionDef) or definition.decorator_list:
            return None
        arguments = definition.args
        if arguments.vararg or arguments.kwarg or not function.parameters:
            return None
        return [
            item.arg for item in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
        ]

    def _definition(self, function: Function) -> Definition | None:
        """The last statement of its file that gives the name a value, if that is a definition."""
        file = self._upload.modules.get(function.module)
        for statement in reversed(self._statements(file) if file else []):
            if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
                if statement.name == function.name:
                    return statement
            elif isinstance(statement, ast.ImportFrom):
                if function.name in (alias.asname or alias.name for alias in statement.names):
                    return None
            elif function.name in _names(statement, ast.Store):
                return None
        return None

    def _statements(self, file: str) -> list[ast.stmt]:
        if file not in self._parsed:
            parsed = salvage.parse(self._upload.files.get(file, b"").decode(errors="replace"))
            self._parsed[file] = [item for item in parsed if isinstance(item, ast.stmt)]
        return self._parsed[file]


def _names(code: ast.AST, use: type[ast.expr_context]) -> set[str]:
    """The names that the code reads or assigns. `x += 1` does both."""
    nodes = list(ast.walk(code))
    names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}
    targets = (node.target for node in nodes if isinstance(node, ast.AugAssign))
    return names | {target.id for target in targets if isinstance(target, ast.Name)}
