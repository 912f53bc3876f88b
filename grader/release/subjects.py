"""The submissions that validation grades, made from the reference and its catalogues."""

from __future__ import annotations

import ast
import inspect
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

from ..assignment import Assignment
from ..authoring.discover import GradedSource, UnitSource, frames_of
from ..authoring.template import has_markers
from ..bank import Function
from ..diagnosis.mutants import mutants
from ..errors import AuthorError
from ..judge.blame import reachable
from ..kinds.reference import Alternative
from ..kinds.slicing import source_of, standalone
from ..sandbox.loader import names_bound
from ..sandbox.needed import needed_statements
from ..upload.matching import Upload, read_upload
from ..upload.reading import Entry, Listing
from ..upload.sources import CELL_MARK, is_code, is_notebook, place, python_of
from . import other_choices

Role = Literal[
    "reference", "migrated", "template", "constant", "choice", "variant", "mistake", "mutant"
]
_TIE_RULE = re.compile(r"(?i)\btie[sd]?\b|\b(first|lowest|smallest) (such )?(index|one)\b")
_CONSTANT = """
from copy import deepcopy as _copy

import numpy as _np

def _filled(value):
    if isinstance(value, tuple):
        return tuple(map(_filled, value))
    if _np.asarray(value).dtype.kind in "biuf":
        return _np.full(_np.shape(value), {fill})
    return type(value)()
"""


class Subject(NamedTuple):
    """A submission that validation makes up, and what it should show."""

    role: Role
    label: str
    changes: dict[str, bytes]  # laid over the reference's files
    functions: list[str] = []  # noqa: RUF012 - those that it changes
    approximate: bool = False
    diff: str = ""
    graded: list[str] | None = None  # where the other functions cannot be affected
    advice: str = ""  # for the author, if it does not show what it should


def upload_of(assignment: Assignment, subject: Subject) -> Upload:
    """Read and matched as a student's upload is. Of the reference, a student has only the code."""
    files = {}
    if subject.role != "template":
        is_suite = bool(assignment.settings.suite)
        files = {
            n: data for n, data in assignment.reference_files.items() if is_suite or is_code(n)
        }
    # What a subject adds for its own use must not compete with the homework's files.
    own = {n: data for n, data in subject.changes.items() if n not in assignment.reference_files}
    files |= {name: data for name, data in subject.changes.items() if name not in own}
    entries = (Entry(name, len(data), partial(io.BytesIO, data)) for name, data in files.items())
    upload = read_upload(Listing(entries), assignment.bank.wanted(), assignment.bank.modules)
    upload.files.update(own)
    return upload


def essentials(assignment: Assignment) -> Iterator[Subject]:
    if assignment.settings.suite:  # it keeps its rows, even those that anyone earns
        yield Subject("migrated", "the reference", {})
        return
    yield Subject("reference", "the reference", {})
    yield Subject("template", "the template", templates(assignment))
    functions = [item for item in assignment.bank.functions.values() if item.parameters]
    if functions:
        for label, fill in [("zero", 0), ("constant", 1), ("identity", None)]:
            changes = _trivial(assignment, functions, fill)
            yield Subject("constant", f"{label} functions", changes, [f.name for f in functions])
    for module in assignment.modules:
        yield from _with_other_choices(assignment, module)


def _with_other_choices(assignment: Assignment, module: str) -> Iterator[Subject]:
    """The reference, with one call of NumPy deciding signs or ties in another valid way."""
    source, file = assignment.homework().source(module), assignment.modules[module]
    tree = ast.parse(source)
    calls = [(top, n) for top in tree.body for n in ast.walk(top) if isinstance(n, ast.Call)]
    for top, call in calls:
        name = choice = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        if name in other_choices.SIGNED:
            advice = (
                f"{name} is free to choose the sign of each vector"
                f'{", and their order" if name == "eig" else ""}. Add `up_to="column signs"` (or '
                '"row signs", "sign", or a function of your own) to the check, or make the choice '
                "in the reference and state it in the docstring."
            )
        elif name in other_choices.TIE_BREAKERS and not _states_ties(assignment, file, tree, top):
            advice = (
                f"Some cases hold a tie, which {name} breaks in a way that students are not told. "
                'Say in the docstring how a tie is broken, with the word "tie". Or accept every '
                "right answer, with `one_of` or `up_to=`. With `grid=False`, cases have no ties."
            )
        elif name == "argsort" and not {"kind", "stable"} & {key.arg for key in call.keywords}:
            choice = other_choices.STABLE_SORT
            advice = (
                "Students are told how ties are broken, but argsort puts equal entries in no "
                'particular order. Pass it `kind="stable"`.'
            )
        else:
            continue
        own = call.func
        other = f"__import__('_other_choices').otherwise({ast.unparse(own)}, {choice!r})"
        call.func = ast.parse(other, mode="eval").body
        changes = _saved(assignment, module, ast.unparse(tree))
        call.func = own
        changes["_other_choices.py"] = inspect.getsource(other_choices).encode()
        label = f"{name} in {place(file, source, call.lineno)}"
        yield Subject("choice", label, changes, advice=advice)


def _states_ties(assignment: Assignment, file: str, tree: ast.Module, top: ast.stmt) -> bool:
    """Whether the text that students get with this definition says how ties are broken."""
    if is_notebook(file):
        return bool(_TIE_RULE.search(assignment.reference_files[file].decode(errors="replace")))
    is_graded = getattr(top, "name", None) in assignment.bank.functions
    nodes = [tree, *ast.walk(top if is_graded else tree)]
    documented = (n for n in nodes if isinstance(n, (ast.Module, ast.ClassDef, ast.FunctionDef)))
    return any(_TIE_RULE.search(ast.get_docstring(node) or "") for node in documented)


def templates(assignment: Assignment) -> dict[str, bytes]:
    if assignment.settings.suite:
        return {name: b"" for name in assignment.reference_files if name.endswith(".py")}
    homework, graded = assignment.homework(), _by_module(assignment)
    files, pending = {}, list(graded)
    for module in pending:  # which grows as it is read
        file = assignment.modules[module]
        files[file] = homework.template(module, graded.get(module, []))
        for other in _modules_used(module, file, python_of(file, files[file])):
            other_file = assignment.modules.get(other)
            if other in pending or not other_file or other_file in assignment.given_files:
                continue
            data = assignment.reference_files[other_file]
            if not (other_file.endswith("__init__.py") or has_markers(other_file, data)):
                raise AuthorError(
                    f"The template of {file} imports {other_file}, which students would not have. "
                    "Add that file to `given`, or put the import between solution markers."
                )
            pending.append(other)
    return files


def _modules_used(module: str, file: str, source: str) -> list[str]:
    """What a module's source may import, and the packages around it and them."""
    package = module.split(".") if file.endswith("__init__.py") else module.split(".")[:-1]
    names = [module]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            names += [".".join(filter(None, [*base, node.module, a.name])) for a in node.names]
    return [name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1)]


def alternatives(assignment: Assignment) -> Iterator[Subject]:
    users = _users(assignment)
    for unit in assignment.unit_sources():
        for item in unit.variants + unit.mistakes:
            if item.is_mistake and item.id in assignment.outdated_hints.get(
                unit.owner(item).name, ()
            ):
                continue
            role: Role = "mistake" if item.is_mistake else "variant"
            with unit.homework.errors_placed(frames_of(item)):
                changes = _with_alternative(assignment, unit, item)
            name = unit.owner(item).name
            yield Subject(role, item.id, changes, [name], item.approximate, graded=users[name])


def mutated(assignment: Assignment) -> Iterator[Subject]:
    for module, graded in _by_module(assignment).items():
        names = [item.name for item in graded]
        for mutant in mutants(assignment.homework().source(module)):
            affected = [mutant.definition] if mutant.definition in names else names
            shown_by = affected + _cache_readers(assignment, affected)
            label = f"{mutant.definition}: {mutant.change}"
            changes = _saved(assignment, module, mutant.source)
            yield Subject("mutant", label, changes, affected, diff=mutant.diff, graded=shown_by)


def _cache_readers(assignment: Assignment, names: list[str]) -> list[str]:
    """A wrong cache shows only in the checks of the functions that are handed it."""
    bank = assignment.bank
    writers = {name for name in names if bank.functions[name].private}
    readers = {check.function for check in bank.checks if writers.intersection(check.needs)}
    return sorted(readers.difference(names))


def _by_module(assignment: Assignment) -> dict[str, list[GradedSource]]:
    """Several units may check the functions of one file."""
    modules = defaultdict(list)
    for unit in assignment.unit_sources():
        for graded in unit.graded.values():
            modules[graded.module].append(graded)
    return modules


def _users(assignment: Assignment) -> dict[str, list[str]]:
    """For each function, itself and those whose code or checks may come to call it."""
    mentions: dict[str, set[str]] = defaultdict(set)
    for module, file in assignment.modules.items():
        for statement in ast.parse(assignment.homework().source(module)).body:
            nodes = list(ast.walk(statement))
            names = {getattr(node, key, "") for node in nodes for key in ("id", "attr", "name")}
            for name in [file, *names_bound(statement)]:
                mentions[name] |= names
    needs = {name: {name} for name in assignment.bank.functions}
    for check in assignment.bank.checks:
        needs[check.function].update(check.needs)
    reached = {name: reachable(mentions, start) for name, start in needs.items()}
    return {name: [user for user in reached if name in reached[user]] for name in reached}


def _saved(assignment: Assignment, module: str, source: str) -> dict[str, bytes]:
    """The module's file with this source in it."""
    file = assignment.modules[module]
    if is_notebook(file):
        cells = [{"cell_type": "code", "source": source.replace(CELL_MARK, "# cell ")}]
        source = json.dumps({"cells": cells})
    return {file: source.encode()}


def _pristine(assignment: Assignment) -> dict[str, bytes]:
    """A catalogue entry may call the function that it replaces."""
    files = {**assignment.reference_files, **assignment.given_files}
    pristine = {f"reference/{name}": data for name, data in files.items() if name.endswith(".py")}
    for module in assignment.bank.notebooks:
        statements = ast.parse(assignment.homework().source(module)).body
        needed = needed_statements(statements, [f.name for f in _callables(assignment)])
        source = ast.unparse(ast.Module([s for s in statements if s in needed], []))
        pristine[f"reference/{module.replace('.', '/')}.py"] = source.encode()
    return pristine


def _callables(assignment: Assignment) -> list[Function]:
    return [item for item in assignment.bank.functions.values() if not item.is_answer]


def _with_alternative(
    assignment: Assignment, unit: UnitSource, item: Alternative
) -> dict[str, bytes]:
    graded, name, target = unit.owner(item), item.code.__name__, item.target.__name__
    if isinstance(graded.target, str):
        source = (
            f"from _alternative import {name}\nimport reference.{graded.module} as script\n"
            f"script.{target} = {name}\nscript.main()\n"
        )
    else:
        source = assignment.homework().source(graded.module)
        source += f"\nfrom _alternative import {name} as {target}\n"
    code = source_of(standalone(inspect.getfile(item.code), name)).encode()
    changed = _saved(assignment, graded.module, source)
    return {**_pristine(assignment), "_alternative.py": code, **changed}


def _trivial(
    assignment: Assignment, functions: list[Function], fill: int | None
) -> dict[str, bytes]:
    """Constants take the right shape, which is the most that a constant can do."""
    sources: dict[str, str] = {}
    for function in functions:
        module = function.module
        right = f"reference.{module}.{function.name}(*arguments, **keywords)"
        if function.changes:  # changing an argument is a part of the work
            right = f"reference.{module}.{function.name}(*_copy(arguments), **_copy(keywords))"
        result = "arguments[0]" if fill is None else f"_filled({right})"
        opening = f"\nimport reference.{module}\n{_CONSTANT.format(fill=fill)}"
        sources.setdefault(module, assignment.homework().source(module) + opening)
        sources[module] += f"\ndef {function.name}(*arguments, **keywords):\n    return {result}\n"
    changes = _pristine(assignment)
    for module, source in sources.items():
        changes |= _saved(assignment, module, source)
    return changes
