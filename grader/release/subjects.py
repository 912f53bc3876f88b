"""The submissions that validation grades, made from the reference and its catalogues."""

from __future__ import annotations

import ast
import inspect
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..assignment import Assignment
from ..authoring.discover import Graded, UnitSource, template_for
from ..bank import Function
from ..diagnosis.mutants import mutants
from ..judge.blame import reachable
from ..kinds.reference import Alternative
from ..kinds.slicing import source_of, standalone
from ..sandbox.loader import names_bound

Role = Literal["reference", "template", "constant", "variant", "mistake", "mutant"]
_CONSTANT = """
import numpy as _np

def _filled(value):
    if isinstance(value, tuple):
        return tuple(map(_filled, value))
    if _np.asarray(value).dtype.kind in "biuf":
        return _np.full(_np.shape(value), {fill})
    return type(value)()
"""


class Subject(NamedTuple):
    role: Role
    label: str
    changes: dict[str, bytes]  # laid over the reference's files
    functions: list[str] = []  # noqa: RUF012 - those that it changes
    approximate: bool = False
    diff: str = ""
    graded: list[str] | None = None  # where the other functions cannot be affected


def essentials(assignment: Assignment) -> Iterator[Subject]:
    yield Subject("reference", "the reference", {})
    yield Subject("template", "the template", templates(assignment))
    functions = [item for item in assignment.bank.functions.values() if item.parameters]
    if functions:
        for label, fill in [("zero", 0), ("constant", 1), ("identity", None)]:
            changes = _trivial(assignment, functions, fill)
            yield Subject("constant", f"{label} functions", changes, [f.name for f in functions])


def templates(assignment: Assignment) -> dict[str, bytes]:
    if assignment.settings.suite:
        return {name: b"" for name in assignment.reference_files if name.endswith(".py")}
    modules = _by_module(assignment)
    return {f"{name}.py": template_for(graded).encode() for name, graded in modules.items()}


def alternatives(assignment: Assignment) -> Iterator[Subject]:
    users = _users(assignment)
    for unit in assignment.unit_sources():
        for item in unit.variants + unit.mistakes:
            role: Role = "mistake" if item.is_mistake else "variant"
            changes = _with_alternative(assignment, unit, item)
            name = unit.owner(item).name
            yield Subject(role, item.id, changes, [name], item.approximate, graded=users[name])


def mutated(assignment: Assignment) -> Iterator[Subject]:
    for module, graded in _by_module(assignment).items():
        file, names = f"{module}.py", [item.name for item in graded]
        for mutant in mutants(assignment.reference_files[file].decode("utf-8-sig")):
            affected = [mutant.definition] if mutant.definition in names else names
            label = f"{mutant.definition}: {mutant.change}"
            changes = {file: mutant.source.encode()}
            yield Subject("mutant", label, changes, affected, diff=mutant.diff, graded=affected)


def _by_module(assignment: Assignment) -> dict[str, list[Graded]]:
    """Several units may check the functions of one file."""
    modules = defaultdict(list)
    for unit in assignment.unit_sources():
        for graded in unit.graded.values():
            modules[graded.module].append(graded)
    return modules


def _users(assignment: Assignment) -> dict[str, list[str]]:
    """For each function, itself and those whose code or checks may come to call it."""
    mentions: dict[str, set[str]] = defaultdict(set)
    for file, source in assignment.reference_files.items():
        for statement in ast.parse(source).body if file.endswith(".py") else ():
            nodes = list(ast.walk(statement))
            names = {getattr(node, key, "") for node in nodes for key in ("id", "attr", "name")}
            for name in [file, *names_bound(statement)]:
                mentions[name] |= names
    needs = {name: {name} for name in assignment.bank.functions}
    for check in assignment.bank.checks:
        needs[check.function].update(check.needs)
    reached = {name: reachable(mentions, start) for name, start in needs.items()}
    return {name: [user for user in reached if name in reached[user]] for name in reached}


def _pristine(assignment: Assignment) -> dict[str, bytes]:
    """A catalogue entry may call the function that it replaces."""
    return {f"reference/{name}": data for name, data in assignment.reference_files.items()}


def _with_alternative(
    assignment: Assignment, unit: UnitSource, item: Alternative
) -> dict[str, bytes]:
    graded, name, target = unit.owner(item), item.code.__name__, item.target.__name__
    file = f"{graded.module}.py"
    if isinstance(graded.target, str):
        source = (
            f"from _alternative import {name}\nimport reference.{graded.module} as script\n"
            f"script.{target} = {name}\nscript.main()\n"
        ).encode()
    else:
        source = (
            assignment.reference_files[file]
            + f"\nfrom _alternative import {name} as {target}\n".encode()
        )
    code = source_of(standalone(inspect.getfile(item.code), name)).encode()
    return {**_pristine(assignment), "_alternative.py": code, file: source}


def _trivial(
    assignment: Assignment, functions: list[Function], fill: int | None
) -> dict[str, bytes]:
    """Constants take the right shape, which is the most that a constant can do."""
    changes = _pristine(assignment)
    for function in functions:
        file = f"{function.module}.py"
        right = f"reference.{function.module}.{function.name}(*arguments)"
        result = "arguments[0]" if fill is None else f"_filled({right})"
        opening = f"\nimport reference.{function.module}\n{_CONSTANT.format(fill=fill)}".encode()
        changes.setdefault(file, assignment.reference_files[file] + opening)
        changes[file] += f"\ndef {function.name}(*arguments):\n    return {result}\n".encode()
    return changes
