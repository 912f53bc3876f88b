"""Cutting one definition out of a file, with just what it needs to run."""

from __future__ import annotations

import ast
import copy
import symtable
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import AuthorError
from ..sandbox.loader import names_bound, one_name_each
from ..upload.versions import newer_than

OLDEST_PYTHON = "3.10"
_IN_HANDOUT = {"close", "at_most"}


def standalone(file: str, name: str, decorated: bool = False) -> list[ast.stmt]:
    """The definition of `name`, with the statements that it depends on."""
    definitions = [s for s in _statements_of(file) if getattr(s, "name", None) == name]
    if not definitions:
        raise AuthorError(f"Define {name} at the top level of {Path(file).name}.")
    bare: Any = copy.copy(definitions[-1])
    if not decorated:
        bare.decorator_list = []
    return needed_by(file, bare, {definitions[-1]: bare})


def needed_by(
    file: str, user: ast.stmt, replaced: dict[ast.stmt, ast.stmt] | None = None
) -> list[ast.stmt]:
    """The top-level statements that bind the names which `user` reads, and so on, in order."""
    statements, kept, unread = _statements_of(file), dict(replaced or {}), [user]
    while unread:
        needed = _globals_read(unread.pop())
        for statement in statements:
            if statement not in kept and needed.intersection(names_bound(statement)):
                kept[statement] = statement
                unread.append(statement)
    return [kept[statement] for statement in statements if statement in kept]


def source_of(statements: list[ast.stmt]) -> str:
    return "from __future__ import annotations\n" + portable(ast.Module(statements, [])) + "\n"


def portable(node: ast.AST) -> str:
    """Source for any supported Python. From 3.12, `ast.unparse` writes f-strings that are not."""
    return ast.unparse(_FormatCalls().visit(copy.deepcopy(node)))


class _FormatCalls(ast.NodeTransformer):
    """Turns each f-string that an older Python would not read into a call of `str.format`."""

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        if not newer_than(OLDEST_PYTHON, ast.unparse(node)):
            return node
        template, values = "", []
        for piece in node.values:
            if isinstance(piece, ast.FormattedValue):
                conversion = f"!{chr(piece.conversion)}" if piece.conversion >= 0 else ""
                template += "{" + conversion + ":{}}"
                values += [piece.value, piece.format_spec or ast.Constant("")]
            else:
                template += ast.literal_eval(piece).replace("{", "{{").replace("}", "}}")
        method = ast.Attribute(ast.Constant(template), "format", ast.Load())
        return ast.Call(method, list(map(self.visit, values)), [])


def for_students(file: str, name: str) -> str:
    return source_of(checked_for_students(standalone(file, name), file, name))


def checked_for_students(statements: list[ast.stmt], file: str, name: str) -> list[ast.stmt]:
    """They go into the handout, and so may not lean on the reference."""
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
    if newer := newer_than(OLDEST_PYTHON, source_of(statements)):
        raise AuthorError(
            f"{name} in {Path(file).name} runs in the handout, where Python may be "
            f"{OLDEST_PYTHON}. {newer[0].need}."
        )
    return statements


def _statements_of(file: str) -> list[ast.stmt]:
    return _statements(Path(file).read_text(encoding="utf-8-sig"))


@lru_cache(maxsize=32)
def _statements(source: str) -> list[ast.stmt]:
    return [single for statement in ast.parse(source).body for single in one_name_each(statement)]


def _globals_read(statement: ast.stmt) -> set[str]:
    """Annotations are left out, since `source_of` keeps them from being evaluated."""
    scopes = [symtable.symtable(source_of([statement]), "<check>", "exec")]
    for scope in scopes:
        scopes += scope.get_children()
    symbols = (symbol for scope in scopes for symbol in scope.get_symbols())
    return {item.get_name() for item in symbols if item.is_global() and item.is_referenced()}
