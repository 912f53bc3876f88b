"""The edits of whole statements: where they stand, what they assign, and which are missing."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from ..definitions import LOOPS, Definition, Patch, variables_in
from . import kinds
from .change import Change, Edit, operand, swaps, target_of, text_of, unlikeness

MAX_BLOCK = 12  # how many statements away one may belong


def restatements(node: ast.stmt, definition: Definition) -> Iterator[Change]:
    """A simple statement whose result goes to the wrong place, or nowhere."""
    variables = definition.variables(node)
    if isinstance(node, ast.Expr):
        yield Change(f"return {text_of(node)}", kinds.RETURN, 2)
        for name in filter(variables.__contains__, variables_in(node)):
            yield Change(f"{name} = {text_of(node)}", kinds.KEPT, 2)
    elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
        yield Change(text_of(node.value), kinds.KEPT, 2.5)
    elif isinstance(node, ast.Return) and node.value is None:
        yield from (Change(f"return {name}", kinds.RETURN, 2.5) for name in variables)
    elif isinstance(node, ast.Return):
        yield from (Change(f"{text_of(node)}, {name}", kinds.RETURN, 4.5) for name in variables)


def _plain_results(definition: Definition) -> list[str]:
    """Constants that a function may return, going by its other results."""
    returned = (node.value for node in definition.parents if isinstance(node, ast.Return))
    if any(value and text_of(value) in ("True", "False") for value in returned):
        return ["False", "True"]
    return ["0", "[]", "0.0", "None", "-1", "1", "''", "{}", "False", "True"]


def preparations(node: ast.expr | ast.stmt, definition: Definition) -> Iterator[Edit]:
    """What is missing before code that raises: a first value, or the handling of an empty input."""
    function, file = definition.function, definition.file
    subject: Any = node.target if isinstance(node, ast.AugAssign) else node
    if function is None or (subject is node and not definition.raised(node)):
        return
    tops: list[Any] = [
        item for item in [node, *definition.ancestors(node)] if item in function.body
    ]
    if not tops or not has_own_lines(tops[0], definition):
        return
    at = file.starts[tops[0].lineno - 1]
    indent = file.text[at : at + tops[0].col_offset]
    added: list[tuple[str, str, float]] = []
    if isinstance(subject, ast.Name) and subject.id in definition.first_bound:
        added += [(f"{subject.id} = {first}", kinds.UNSET, 4.4) for first in ("0", "[]", "1", "{}")]
    seen = definition.runs[0][1]
    for name in (parameter.arg for parameter in function.args.args):
        if subject is node and name in seen and seen[name].shape[:1] == (0,):
            size, state = (name, "0") if seen[name].kind == "int" else (f"len({name})", "empty")
            results = [*_plain_results(definition), *definition.variables(tops[0])]
            kind = f"what happens here when {name} is {state}"
            guard = f"if {size} == 0:\n{indent}    return "
            added += [(guard + result, kind, 4.6) for result in results]
    for text, kind, cost in added:
        patch = Patch(at, at, f"{indent}{text}\n")
        yield Edit(definition, node, (file.span(subject),), kind, cost, (patch,))


def has_own_lines(node: ast.stmt, definition: Definition) -> bool:
    before = definition.file.lines[node.lineno - 1][: node.col_offset]
    return not before.strip() and node is not definition.function


class BlockEdits:
    """The edits that move, add or remove whole lines at one statement."""

    def __init__(self, definition: Definition, node: ast.stmt) -> None:
        self.definition, self.file, self.node = definition, definition.file, node
        self.parent: Any = definition.parents[node]
        blocks = (getattr(self.parent, field, []) for field in ("body", "orelse", "finalbody"))
        block = next(block for block in blocks if node in block)
        self.siblings: list[ast.stmt] = [item for item in block if item in definition.parents]
        self.index = self.siblings.index(node)
        self.is_elif = self.file.lines[node.lineno - 1].lstrip().startswith("elif")

    def edits(self) -> Iterator[Edit]:
        if isinstance(self.node, ast.If):
            start, own = self.file.span(self.node)[0], "elif" if self.is_elif else "if"
            for other in ["if"] if self.is_elif else ["elif", "while"]:
                yield self._made(kinds.BRANCH, 3, Patch(start, start + len(own), other))
        if not self.is_elif:
            yield from self._moves()
            yield from self._insertions()
            yield from self._copies()
        if self.index and has_own_lines(self.siblings[self.index - 1], self.definition):
            yield from self._with_previous()
        if isinstance(self.node, (ast.If, *LOOPS)) and not self.is_elif:
            yield from self._compounds(self.node)

    def _moves(self) -> Iterator[Edit]:
        node, parent, siblings, index = self.node, self.parent, self.siblings, self.index
        rest = siblings[index:]
        is_nested = isinstance(parent, (ast.If, ast.With, *LOOPS))
        for other in siblings[max(index - MAX_BLOCK, 0) : index]:
            distance = index - siblings.index(other)
            yield self._moved([node], other, False, kinds.PLACE, 3.3 + 0.2 * distance)
        for distance, other in enumerate(rest[1:MAX_BLOCK]):
            yield self._moved([node], other, True, kinds.PLACE, 3.4 + 0.2 * distance)
        if is_nested:
            # The rest of the block may follow it out, which is a matter of indentation alone.
            cost = 1.6 + 0.4 * len(rest) if index else 4.5
            yield self._moved(rest, parent, True, kinds.INDENTATION, cost)
            yield self._moved([node], parent, True, kinds.PLACE, 3.4 if len(siblings) > 1 else 4.5)
            yield self._moved([node], parent, False, kinds.PLACE, 3 if len(siblings) > 1 else 4.5)
            outer = self.definition.parents.get(parent)
            if isinstance(outer, (ast.If, *LOOPS)):
                yield self._moved([node], outer, True, kinds.PLACE, 3.6)
            if isinstance(parent, LOOPS) and isinstance(node, ast.Assign):
                copied = self._inserted(self._text([node], parent), parent, True)
                yield self._made(kinds.PLACE, 4, copied)
        for other in siblings[max(index - 3, 0) : index + 6]:
            if other is not node and isinstance(other, (ast.If, *LOOPS)):
                yield from self._moves_into(other)

    def _with_previous(self) -> Iterator[Edit]:
        """A statement that is the other branch of the one before it, or runs at the same time."""
        node, previous = self.node, self.siblings[self.index - 1]
        indent = self._indent(node)
        if isinstance(previous, ast.If) and not previous.orelse:
            branch = f"{indent}else:\n{self._text([node], previous.body[0])}"
            yield self._made(kinds.BRANCH, 3.6, Patch(*self._lines([node]), branch))
        if isinstance(previous, ast.Assign) and isinstance(node, ast.Assign):
            targets = f"{operand(previous.targets[0])}, {operand(node.targets[0])}"
            both = f"{indent}{targets} = {operand(previous.value)}, {operand(node.value)}\n"
            patch = Patch(*self._lines([previous, node]), both)
            yield self._made(kinds.SEQUENCE, 3.8, patch)

    def _moves_into(self, compound: ast.If | ast.For | ast.While) -> Iterator[Edit]:
        follows = self.index > 0 and self.siblings[self.index - 1] is compound
        last: Any = compound
        while follows and isinstance(last, (ast.If, *LOOPS)):
            last = (last.orelse or last.body)[-1]
            for count in range(1, min(len(self.siblings) - self.index, 4) + 1):
                moved = self.siblings[self.index : self.index + count]
                yield self._moved(moved, last, True, kinds.INDENTATION, 1.8 + 0.4 * count)
        if isinstance(compound, LOOPS):
            for position, inner in enumerate(compound.body[:MAX_BLOCK]):
                yield self._moved([self.node], inner, False, kinds.PLACE, 3.8 if position else 2.8)
            yield self._moved([self.node], compound.body[-1], True, kinds.PLACE, 3.8)

    def _compounds(self, node: ast.If | ast.For | ast.While) -> Iterator[Edit]:
        yield self._made(kinds.NEEDED, 3.2, self._removed([node]))
        if has_own_lines(node.body[0], self.definition):
            unwrapped = Patch(*self._lines([node]), self._text(node.body, node))
            yield self._made(kinds.BRANCH, 4.5, unwrapped)
        # An `else` that gives up in the first round of a loop belongs after the loop.
        if node.orelse and isinstance(self.parent, LOOPS):
            other = node.orelse
            if has_own_lines(other[0], self.definition):
                gone = Patch(self._lines(node.body)[1], self._lines(other)[1], "")
                after = self._inserted(self._text(other, self.parent), self.parent, True)
                yield self._made(kinds.PLACE, 3, gone, after, at=other[0])
                yield self._made(kinds.NEEDED, 3.6, gone, at=other[0])

    def _insertions(self) -> Iterator[Edit]:
        node, definition = self.node, self.definition
        added: list[tuple[str, str, float]] = []
        is_last = self.index == len(self.siblings) - 1
        assigned = text_of(target_of(node)) if isinstance(node, (ast.Assign, ast.AugAssign)) else ""
        variables = definition.all_variables
        if is_last and self.parent is definition.function and not isinstance(node, ast.Return):
            names = [*reversed(variables), "self", *_plain_results(definition)]
            names += [size for size in definition.sizes(node) if size not in variables]
            added += [(f"return {name}", kinds.ENDING, 2.4) for name in names]
        if is_last and isinstance(self.parent, ast.If):
            added += [(jump, kinds.LOOP, 4.4) for jump in ("break", "continue")]
        if is_last and isinstance(self.parent, ast.While):
            counters = [name for name, value in variables.items() if value.kind == "int"]
            steps = [f"{name} {sign}= 1" for name in counters for sign in "+-"]
            added += [(step, kinds.ONE_MORE, 3.5) for step in steps]
        if is_last and any(isinstance(item, LOOPS) for item in definition.ancestors(node)):
            for (name, value), (new, other) in itertools.permutations(variables.items(), 2):
                if not unlikeness(value, other):
                    added.append((f"{name} = {new}", kinds.ONE_MORE, 5 if new == assigned else 6))
        if assigned in variables and variables[assigned].kind == "array":
            first = ", ".join("0" for _ in variables[assigned].shape)
            added.append((f"{assigned}[{first}] = 0", kinds.ONE_MORE, 3.9))
        inner = (item for item in ast.walk(node) if isinstance(item, ast.stmt))
        last = max(inner, key=lambda item: item.lineno)
        for text, kind, cost in added:
            line = self._inserted(f"{self._indent(node)}{text}\n", node, True)
            yield self._made(kind, cost, line, at=last)

    def _copies(self) -> Iterator[Edit]:
        """A statement that alters an argument needs a copy, made at the top of the function."""
        function, node = self.definition.function, self.node
        changed = target_of(node)
        if isinstance(node, ast.Expr):
            changed = getattr(node.value, "func", None)
        while isinstance(changed, (ast.Subscript, ast.Attribute)):
            changed = changed.value
        name = getattr(changed, "id", None)
        if function and name in [item.arg for item in function.args.args]:
            top = next(item for item in function.body if item in self.definition.parents)
            for copy in (f"{name}.copy()", f"{name}.astype(float)"):
                line = f"{self._indent(top)}{name} = {copy}\n"
                yield self._made(kinds.COPY, 3, self._inserted(line, top, False))

    def _moved(
        self, moved: list[ast.stmt], anchor: ast.stmt, after: bool, kind: str, cost: float
    ) -> Edit:
        inserted = self._inserted(self._text(moved, anchor), anchor, after)
        return self._made(kind, cost, self._removed(moved), inserted)

    def _made(self, kind: str, cost: float, *patches: Patch, at: ast.stmt | None = None) -> Edit:
        spans = (self.file.span(at or self.node),)
        return Edit(self.definition, self.node, spans, kind, cost, patches)

    def _removed(self, statements: list[ast.stmt]) -> Patch:
        is_all = len(statements) == len(self.siblings)
        return Patch(*self._lines(statements), f"{self._indent(self.node)}pass\n" if is_all else "")

    def _inserted(self, text: str, anchor: ast.stmt, after: bool) -> Patch:
        start, end = self._lines([anchor])
        return Patch(end, end, text) if after else Patch(start, start, text)

    def _lines(self, statements: list[ast.stmt]) -> tuple[int, int]:
        starts = self.file.starts
        return starts[statements[0].lineno - 1], starts[statements[-1].end_lineno or 0]

    def _indent(self, statement: ast.stmt) -> str:
        line = self.file.lines[statement.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def _text(self, statements: list[ast.stmt], like: ast.stmt) -> str:
        """The statements' lines, indented as another statement is."""
        old, new = self._indent(statements[0]), self._indent(like)
        lines = self.file.lines[statements[0].lineno - 1 : statements[-1].end_lineno]
        return "".join(f"{new}{line.removeprefix(old)}\n" for line in lines)


def header_edits(definition: Definition) -> Iterator[Edit]:
    """Parameters in another order, and a default that keeps what earlier calls put into it."""
    function = definition.function
    if function is None:
        return
    parameters = function.args.args
    names = [item.arg for item in parameters]
    starts = [definition.file.span(item)[0] for item in parameters]
    orders, cost = list(swaps(names))[:60], 4.2
    if len(names) == len(definition.template_parameters):
        renamed = iter(name for name in names if name not in definition.template_parameters)
        meant = [
            name if name in names else next(renamed, name)
            for name in definition.template_parameters
        ]
        if meant != names:
            orders, cost = [meant], 0.2
    for order in orders:
        patches = tuple(
            Patch(start, start + len(old), new)
            for start, old, new in zip(starts, names, order)
            if old != new
        )
        span = patches[0].start, patches[-1].end
        yield Edit(definition, function, (span,), kinds.PARAMETERS, cost, patches)
    top = next((item for item in function.body if item in definition.parents), None)
    for parameter, default in zip(reversed(names), reversed(function.args.defaults)):
        if top and isinstance(default, (ast.List, ast.Dict, ast.Set)):
            at = definition.file.span(top)[0]
            indent = definition.file.lines[top.lineno - 1][: top.col_offset]
            patch = Patch(at, at, f"{parameter} = {parameter}.copy()\n{indent}")
            spans = (definition.file.span(default),)
            yield Edit(definition, function, spans, kinds.COPY, 2, (patch,))
