"""The file that students start from.

Of a file with solution markers, only what lies between them is cut. Of any other file, only the
imports and the signatures and docstrings of what is graded are kept.
"""

from __future__ import annotations

import ast
import json
import re
import textwrap
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ..errors import AuthorError
from ..upload.sources import CELL_MARK, code_of, is_notebook, source_of, without_magics

GIVEN = "# given"  # at the end of a statement's first line, it is handed out whole
_MARKER = re.compile(r"[ \t]*#+[ \t]*(BEGIN|END)[ \t]+SOLUTION\b", re.IGNORECASE)
_NEAR_MARKER = re.compile(
    r"\b(BEGIN|START|END)[ _-]*(OF )?(SOL+UTION|HIDDEN TEST|MARK SCHEME)|#+ *SOLUTION\b"
)
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_SCRIPT_ENDING = 'if __name__ == "__main__":\n    main()'
_SETUP = """\
# Run this cell first. In a hosted notebook, such as Colab, upload handout.zip beside the notebook.
import importlib.util
import os
import zipfile

if not os.path.isdir("grader"):
    assert os.path.isfile("handout.zip"), "Upload handout.zip beside this notebook."
    with zipfile.ZipFile("handout.zip") as handout:
        handout.extractall(members=[n for n in handout.namelist() if not os.path.exists(n)])
if not all(map(importlib.util.find_spec, ["msgspec", "jinja2"])):
    %pip install --quiet --requirement requirements.txt

from grader import check"""


class Region(NamedTuple):
    """The numbers of the lines that hold a pair of markers."""

    begin: int
    end: int

    def holds(self, node: ast.stmt) -> bool:
        return self.begin < node.lineno < self.end

    def lies_in(self, node: ast.stmt, lines: list[str]) -> bool:
        """Markers are comments, so those at the end of a body lie after its last statement."""
        if not node.lineno < self.begin:
            return False
        after = [line for line in lines[node.end_lineno : self.begin] if line.strip()]
        is_inside = self.begin <= (node.end_lineno or 0)
        return is_inside or all(len(_indent(line)) > node.col_offset for line in after)


def has_markers(file: str, data: bytes) -> bool:
    texts = [text for _, _, text in _parts(file, data)]
    return any(_MARKER.match(line) for text in texts for line in text.split("\n"))


class Cut(NamedTuple):
    """What decides how one file is cut."""

    graded: Collection[str]  # a script is graded by the name of its file
    is_marked: bool = False
    siblings: Collection[str] = ()  # the reference's own modules, other than given ones


def handed_out(file: str, data: bytes, cut: Cut, checked: Collection[str]) -> bytes:
    """The template of a Python file or a notebook. In the latter, `checked` names get a check."""
    if not is_notebook(file):
        return template(source_of(file, data), cut, f"{file}, line").encode()
    written = source_of(file, data)
    pending = [name for name in checked if not re.search(rf"check\(['\"]?{name}\b", written)]
    cells = [_cell("code", _SETUP)]
    for place, cell, text in _parts(file, data):
        names: list[str] = []
        if cell["cell_type"] != "code":
            text = _without_answers(text, place)
        elif _is_python(text):
            names = [name for name in _names_set(text, place) if name in pending]
            pending = [name for name in pending if name not in names]
            text = template(textwrap.dedent(text), cut, place)
        else:
            text = _without_answers(text, place) if cut.is_marked else ""
        if text.strip():
            cells.append(_cell(cell["cell_type"], text.strip("\n"), cell.get("attachments")))
        cells += [_cell("code", f'check("{name}")') for name in names]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {
        "cells": [{"id": f"cell-{number}", **cell} for number, cell in enumerate(cells, 1)],
        "metadata": {"kernelspec": kernel, "language_info": {"name": "python"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()


def _is_python(cell: str) -> bool:
    """Whether a code cell is run as Python, unlike one under %%bash or %%writefile."""
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": cell}]})
    return code_of("cell.ipynb", notebook.encode()).source.startswith(CELL_MARK)


def solutions(file: str, data: bytes) -> Iterator[tuple[str, list[str]]]:
    """Where each marked solution begins, and its lines."""
    for place, _, text in _parts(file, data) if has_markers(file, data) else ():
        lines = text.split("\n")
        for region in _regions(lines, place):
            yield f"{place} {region.begin}", lines[region.begin : region.end - 1]


def texts_of(file: str, data: bytes) -> Iterator[tuple[str, str]]:
    """A file's text, or that of each cell, after words that lack only a line's number."""
    return ((place, text) for place, _, text in _parts(file, data))


def template(source: str, cut: Cut, place: str = "line") -> str:
    """`place` starts a message about a line, and lacks only its number."""
    lines = source.split("\n")  # `splitlines` breaks at form feeds too
    tree = _parsed(source, place)
    is_script = any(name.endswith(".py") for name in cut.graded)
    wanted = {*cut.graded, "main"} if is_script else set(cut.graded)
    if not cut.is_marked:
        kept = _signatures(tree, lines, wanted, cut.siblings)
        return f"{kept}\n\n{_SCRIPT_ENDING}\n" if is_script else kept
    regions = _regions(lines, place)
    cuts = [(r.begin - 1, r.end, _placeholder(r, tree, lines, wanted)) for r in regions]
    for node in tree.body:
        # A graded definition without markers is a solution from its first statement to its last.
        if isinstance(node, _DEFINITIONS) and node.name in wanted and not _is_given(node, lines):
            inside = (r.holds(node) or r.lies_in(node, lines) for r in regions)
            if not any(inside):
                cuts.append((_first_line(node), node.end_lineno or 0, _outline(node, lines)))
    for start, end, text in sorted(cuts, reverse=True):
        lines[start:end] = text.split("\n")
    result = "\n".join(lines)
    try:
        ast.parse(without_magics(result))
    except SyntaxError as error:
        begins = [r.begin for r in regions if not _is_whole(r, source)] or [1]
        raise AuthorError(
            f"{place} {begins[0]}: without this solution, the template is not valid Python "
            f"({error.msg}). Put the markers around whole statements."
        ) from None
    return result


def _parts(file: str, data: bytes) -> Iterator[tuple[str, dict[str, Any], str]]:
    if not is_notebook(file):
        yield f"{file}, line", {}, source_of(file, data)
        return
    source_of(file, data)  # which refuses what is no notebook
    for number, cell in enumerate(json.loads(data)["cells"], 1):
        text = "".join(cell.get("source", "")).replace("\r\n", "\n").replace("\xa0", " ")
        # In a notebook written for nbgrader, a flag says that all of a cell is a solution.
        is_flagged = cell.get("metadata", {}).get("nbgrader", {}).get("solution")
        if is_flagged and not any(map(_MARKER.match, text.split("\n"))):
            text = f"# BEGIN SOLUTION\n{text}\n# END SOLUTION"
        yield f"{file}, cell {number}, line", cell, text


def _cell(kind: str, text: str, attachments: Any = None) -> dict[str, Any]:
    """Without metadata, which can hold outputs and the author's name."""
    cell = {"cell_type": kind, "metadata": {}, "source": text.splitlines(keepends=True)}
    if kind == "code":
        return {**cell, "execution_count": None, "outputs": []}
    shown = {name: image for name, image in (attachments or {}).items() if name in text}
    return {**cell, "attachments": shown} if shown else cell


def _parsed(source: str, place: str) -> ast.Module:
    try:
        return ast.parse(without_magics(source))
    except SyntaxError as error:
        raise AuthorError(f"{place} {error.lineno}: SyntaxError: {error.msg}") from None


def _regions(lines: list[str], place: str) -> list[Region]:
    regions, begin = [], 0
    for number, line in enumerate(lines, 1):
        marker = _MARKER.match(line)
        if not marker:
            if _NEAR_MARKER.search(line):
                raise AuthorError(
                    f"{place} {number}: this looks like a solution marker, but would cut nothing. "
                    "Write `# BEGIN SOLUTION` and `# END SOLUTION`, each on a line of its own."
                )
        elif marker[1].upper() == "END":
            if not begin:
                raise AuthorError(f"{place} {number}: END SOLUTION has no BEGIN SOLUTION above it.")
            regions.append(Region(begin, number))
            begin = 0
        elif begin:
            break
        else:
            begin = number
    if begin:
        raise AuthorError(f"{place} {begin}: BEGIN SOLUTION is not closed by an END SOLUTION.")
    return regions


def _without_answers(text: str, place: str) -> str:
    lines = text.split("\n")
    for region in reversed(_regions(lines, place)):
        lines[region.begin - 1 : region.end] = ["YOUR ANSWER HERE"]
    return "\n".join(lines)


def _placeholder(region: Region, tree: ast.Module, lines: list[str], wanted: set[str]) -> str:
    """What stands in place of a solution. Outside a function it must not raise."""
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    held = sorted(filter(region.holds, nodes), key=lambda node: (node.lineno, node.col_offset))
    indent = _indent(lines[held[0].lineno - 1 if held else region.begin - 1])
    prompt = f"{indent}# YOUR CODE HERE"
    around = [node for node in nodes if isinstance(node, _DEFINITIONS) and not region.holds(node)]
    around = [n for n in around if region.lies_in(n, lines) and n.col_offset < len(indent)]
    if any(isinstance(node, ast.FunctionDef) for node in around):
        return f"{prompt}\n{indent}raise NotImplementedError"
    outermost = [node for node in held if node.col_offset == len(indent)]
    kept = [
        _outline(node, lines)
        for node in outermost
        if isinstance(node, _DEFINITIONS) and (_is_public(node) if around else node.name in wanted)
    ]
    kept += [indent + line for line in _blank_answers(outermost, wanted)]
    if indent and not kept:
        kept.append(f"{indent}pass")
    return "\n".join([prompt, *kept])


def _is_whole(region: Region, source: str) -> bool:
    body = textwrap.dedent("\n".join(source.split("\n")[region.begin : region.end - 1]))
    starts = {node.lineno for node in ast.walk(_parsed(source, "")) if isinstance(node, ast.stmt)}
    try:
        ast.parse(without_magics(body))
    except SyntaxError:
        return False
    return not starts.isdisjoint(range(region.begin, region.end))


def _signatures(
    tree: ast.Module, lines: list[str], wanted: set[str], siblings: Collection[str]
) -> str:
    header, imports, definitions = list[str](), list[str](), list[str]()
    for node in tree.body:
        text = "\n".join(lines[_first_line(node) : node.end_lineno])
        if node is tree.body[0] and ast.get_docstring(tree):
            header.append(text)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            # Which sibling to lean on is for the student to see.
            origin = getattr(node, "module", None) or node.names[0].name
            is_sibling = getattr(node, "level", 0) or origin in siblings
            if not is_sibling or _is_given(node, lines):
                apart = imports and not lines[node.lineno - 2].strip()
                imports.append(f"\n{text}" if apart else text)
        elif _is_given(node, lines):
            definitions.append(text)
        elif isinstance(node, _DEFINITIONS) and node.name in wanted:
            definitions.append(_outline(node, lines))
        else:
            blanks = _blank_answers([node], wanted)
            definitions += [line for line in blanks if line not in definitions]
    top = "\n\n".join(filter(None, [*header, "\n".join(imports)]))
    return "\n\n\n".join(filter(None, [top, *definitions])) + "\n"


def _blank_answers(statements: list[ast.stmt], wanted: set[str]) -> list[str]:
    names = dict.fromkeys(name for node in statements for name in _variables_set(node))
    return [f"{name} = ..." for name in names if name in wanted]


def _variables_set(statement: ast.stmt) -> list[str]:
    if isinstance(statement, _DEFINITIONS):
        return []
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, ast.Store)]


def _names_set(cell: str, place: str) -> list[str]:
    names = []
    for node in _parsed(textwrap.dedent(cell), place).body:
        names += [node.name] if isinstance(node, _DEFINITIONS) else _variables_set(node)
    return list(dict.fromkeys(names))


def _is_given(node: ast.stmt, lines: list[str]) -> bool:
    return lines[node.lineno - 1].rstrip().endswith(GIVEN)


def _is_public(method: ast.FunctionDef | ast.ClassDef) -> bool:
    return method.name.endswith("__") or not method.name.startswith("_")


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1


def _outline(node: ast.FunctionDef | ast.ClassDef, lines: list[str]) -> str:
    """A definition's signature and docstring, with nothing written under them."""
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
        _outline(method, lines)
        for method in node.body
        if isinstance(method, ast.FunctionDef) and _is_public(method)
    ]
    return "\n\n".join(["\n".join(opening), *(methods or [f"{indent}pass"])])
