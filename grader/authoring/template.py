"""The file that students start from: the reference's signatures and docstrings."""

from __future__ import annotations

import ast
from collections.abc import Collection

GIVEN = "# given"  # on a definition's first line, it is handed out whole
_SCRIPT_ENDING = 'if __name__ == "__main__":\n    main()'


def template(source: str, graded: Collection[str], is_script: bool = False) -> str:
    tree, lines = ast.parse(source), source.split("\n")  # `splitlines` breaks at form feeds too
    wanted = {*graded, "main"} if is_script else graded
    header, imports, definitions = list[str](), list[str](), list[str]()
    for node in tree.body:
        text = "\n".join(lines[_first_line(node) : node.end_lineno])
        if node is tree.body[0] and ast.get_docstring(tree):
            header.append(text)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            if not getattr(node, "level", 0):  # which sibling to lean on is for the student to see
                apart = imports and not lines[node.lineno - 2].strip()
                imports.append(f"\n{text}" if apart else text)
        elif lines[node.lineno - 1].rstrip().endswith(GIVEN):
            definitions.append(text)
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)) and node.name in wanted:
            definitions.append(_stub(node, lines))
    if is_script:
        definitions.append(_SCRIPT_ENDING)
    top = "\n\n".join(filter(None, [*header, "\n".join(imports)]))
    return "\n\n\n".join(filter(None, [top, *definitions])) + "\n"


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1


def _stub(node: ast.FunctionDef | ast.ClassDef, lines: list[str]) -> str:
    first = node.body[0]
    opening = lines[_first_line(node) : _first_line(first)]
    indent = lines[first.lineno - 1].encode()[: first.col_offset].decode()  # ast counts bytes
    if indent.strip():  # the body starts on the signature's last line
        opening.append(indent.rstrip())
        indent = " " * (node.col_offset + 4)
    if ast.get_docstring(node):
        opening.append(indent + str(ast.get_source_segment("\n".join(lines), first)))
    else:  # comments above the first statement belong to the solution
        opening = [line for line in opening if line.strip() and not line.lstrip().startswith("#")]
    if isinstance(node, ast.FunctionDef):
        return "\n".join([*opening, f"{indent}raise NotImplementedError"])
    methods = [
        _stub(method, lines)
        for method in node.body
        if isinstance(method, ast.FunctionDef)
        and (method.name.endswith("__") or not method.name.startswith("_"))
    ]
    return "\n\n".join(["\n".join(opening), *(methods or [f"{indent}pass"])])
