"""The file that students start from: the reference's signatures and docstrings."""

from __future__ import annotations

import ast
from collections.abc import Collection

GIVEN = "# given"  # on a definition's first line, it is handed out whole
_SCRIPT_ENDING = 'if __name__ == "__main__":\n    main()'


def template(source: str, graded: Collection[str], is_script: bool = False) -> str:
    tree, lines = ast.parse(source), source.splitlines()
    header, imports, definitions = list[str](), list[str](), list[str]()
    for node in tree.body:
        text = "\n".join(lines[_first_line(node) : node.end_lineno])
        if node is tree.body[0] and ast.get_docstring(tree):
            header.append(text)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            if not getattr(node, "level", 0):  # which sibling to lean on is for the student to see
                apart = imports and not lines[node.lineno - 2].strip()
                imports.append("\n" * bool(apart) + text)
        elif lines[node.lineno - 1].rstrip().endswith(GIVEN):
            definitions.append(text)
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            is_wanted = node.name in graded or (is_script and node.name == "main")
            definitions += [_stub(node, lines)] if is_wanted else []
    top = "\n\n".join(filter(None, [*header, "\n".join(imports)]))
    return "\n\n\n".join(filter(None, [top, *definitions, _SCRIPT_ENDING * is_script])) + "\n"


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1


def _stub(node: ast.FunctionDef | ast.ClassDef, lines: list[str]) -> str:
    first = node.body[0]
    if ast.get_docstring(node):
        opening = lines[_first_line(node) : first.end_lineno]
    elif first.lineno == node.lineno:
        opening = [lines[node.lineno - 1][: first.col_offset].rstrip()]
    else:  # comments above the first statement belong to the solution
        before = lines[_first_line(node) : _first_line(first)]
        opening = [line for line in before if line.strip() and not line.lstrip().startswith("#")]
    if isinstance(node, ast.FunctionDef):
        return "\n".join([*opening, " " * (node.col_offset + 4) + "raise NotImplementedError"])
    methods = [
        _stub(method, lines)
        for method in node.body
        if isinstance(method, ast.FunctionDef)
        and (method.name.endswith("__") or not method.name.startswith("_"))
    ]
    return "\n\n".join(["\n".join(opening), *(methods or ["    pass"])])
