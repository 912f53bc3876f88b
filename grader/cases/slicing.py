"""Cutting one definition out of a file, with just what it needs to run."""

from __future__ import annotations

import ast
from functools import lru_cache
from pathlib import Path

from ..errors import AuthorError
from ..sandbox.loader import names_bound, one_name_each

_IN_HANDOUT = {"close", "at_most"}


def standalone(file: str, name: str) -> list[ast.stmt]:
    """The definition of `name` without its decorators, after the statements it depends on."""
    statements = _statements(Path(file).read_text(encoding="utf-8-sig"))
    definitions = [s for s in statements if getattr(s, "name", None) == name]
    if not definitions:
        raise AuthorError(f"Define {name} at the top level of {Path(file).name}.")
    fields = {**dict(ast.iter_fields(definitions[-1])), "decorator_list": []}
    kept = {
        id(definitions[-1]): ast.copy_location(type(definitions[-1])(**fields), definitions[-1])
    }
    unread = list(kept.values())
    while unread:
        needed = _free_names(unread.pop())
        for statement in statements:
            if id(statement) not in kept and needed.intersection(names_bound(statement)):
                kept[id(statement)] = statement
                unread.append(statement)
    return [kept[id(statement)] for statement in statements if id(statement) in kept]


def source_of(statements: list[ast.stmt]) -> str:
    return "from __future__ import annotations\n" + ast.unparse(ast.Module(statements, [])) + "\n"


def for_students(file: str, name: str) -> str:
    """Source that goes into the handout, and so may not lean on the reference."""
    statements = standalone(file, name)
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            origin = (node.module or "") if isinstance(node, ast.ImportFrom) else node.names[0].name
            package = origin.partition(".")[0]
            staff_only = package == "grader" and node.names[0].name not in _IN_HANDOUT
            relative = isinstance(node, ast.ImportFrom) and node.level > 0
            if staff_only or package == "reference" or relative:
                raise AuthorError(
                    f"{name} in {Path(file).name} uses `{ast.unparse(node)}`, but it runs in the "
                    "handout, where that does not exist. Call `student.NAME`, or have the "
                    "strategy put what it needs in the case."
                )
    return source_of(statements)


@lru_cache(maxsize=32)
def _statements(source: str) -> list[ast.stmt]:
    return [single for statement in ast.parse(source).body for single in one_name_each(statement)]


def _free_names(statement: ast.stmt) -> set[str]:
    """Annotations and a function's own variables need nothing from the file."""
    if isinstance(statement, ast.FunctionDef):
        parts: list[ast.AST] = [
            *statement.body,
            *statement.args.defaults,
            *statement.decorator_list,
        ]
        own = {node.arg for node in ast.walk(statement.args) if isinstance(node, ast.arg)}
        own.update(name for part in statement.body for name in names_bound(part))
    else:
        parts, own = [statement], set()
    return {
        node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)
    } - own
