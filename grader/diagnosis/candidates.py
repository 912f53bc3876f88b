"""Every edit of a definition that the search may try: of expressions, of statements and of twins.

Costs are on the scale of `edits.py`.
"""

from __future__ import annotations

import ast
import bisect
import itertools
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from . import edits
from .definitions import LOOPS, Definition, Patch, is_variable, stands_alone, variables_in
from .edits import Change, called_name, operand, text_of

INDENTATION = "how far this is indented"
PLACE = "where this statement stands"
RETURN = "what the function returns"
ENDING = "what the function returns when it gets past this line"
PARAMETERS = "the order of the parameters"
BRANCH = "when this runs"
ONE_MORE = "whether a step is missing after this one"
KEPT = "what becomes of this result"
_LOGISTIC = re.compile(r"[\w.]*(?:sigmoid|expit)\((.+)\)|1\S* / \(1\S* \+ \w+\.exp\((.+)\)\)")
MAX_BLOCK = 12  # how many statements away one may belong


class Edit(NamedTuple):
    """One change to a definition's text, with the code to point at."""

    definition: Definition
    node: ast.AST  # what must have run, for the edit to matter
    span: tuple[int, int]  # what is underlined
    kind: str
    cost: float
    patches: tuple[Patch, ...]

    @property
    def line(self) -> tuple[str, int]:
        """The file and the line that it points at."""
        file = self.definition.file
        return file.name, bisect.bisect_right(file.starts, self.span[0])

    @property
    def is_within_a_line(self) -> bool:
        return all(patch.text and "\n" not in patch.text for patch in self.patches)


def edits_of(definition: Definition, is_thorough: bool) -> Iterator[Edit]:
    """The edits of the code that the first observed case reached.

    Unless `is_thorough`, an operation is added only to the whole value of a statement.
    """
    changes: dict[ast.AST, list[Change]] = {}
    for node in definition.parents:
        if not isinstance(node, (ast.expr, ast.stmt)):
            continue
        if definition.ran(node, 0):
            changes[node] = list(edits.plain_changes(node))
            if isinstance(node, ast.expr):
                changes[node] += edits.informed_changes(node, definition)
                if is_thorough or isinstance(definition.parents[node], ast.stmt):
                    changes[node] += edits.additions(node, definition)
            else:
                changes[node] += _restated(node, definition)
            same = (text_of(node), operand(node))
            changes[node] = [change for change in changes[node] if change.text not in same]
            yield from (_edit(definition, [(node, change)]) for change in changes[node])
            yield from _preparations(node, definition)
        # A statement that did not run may be one that should have.
        if isinstance(node, ast.stmt) and _has_own_lines(node, definition):
            yield from _Block(definition, node).edits()
    yield from _twins(definition, changes)
    yield from _headers(definition)


def tidied(edit: Edit) -> Edit:
    """The same edit without the parentheses that were there only to be safe."""
    definition, patches = edit.definition, list(edit.patches)
    meaning = ast.dump(definition.parsed(patches))
    for index, patch in enumerate(edit.patches):
        for text in _plainer(patch.text):
            plainer = [*patches[:index], patch._replace(text=text), *patches[index + 1 :]]
            with suppress(SyntaxError):
                if ast.dump(definition.parsed(plainer)) == meaning:
                    patches = plainer
                    break
    return edit._replace(patches=tuple(patches))


def _plainer(text: str) -> list[str]:
    if "\n" in text:
        return []
    for template in ("{}", "_[{}]"):  # the second is for a slice
        with suppress(SyntaxError):
            plain = ast.unparse(ast.parse(template.format(text)))
            plain = plain if template == "{}" else plain[2:-1]
            return [plain.removeprefix("(").removesuffix(")"), plain, f"({plain})"]
    return []


def _edit(definition: Definition, changes: list[tuple[Any, Change]], extra: float = 0) -> Edit:
    """Points at the first of the changed nodes."""
    patches = tuple(
        Patch(
            *definition.file.span(node), f"({change.text})" if stands_alone(node) else change.text
        )
        for node, change in changes
    )
    node, change = changes[0]
    start, end, _ = patches[0]
    if isinstance(node, (ast.Assign, ast.AugAssign)) and change.kind in (
        edits.OPERATOR,
        edits.SIGN,
    ):
        end = definition.file.text.index("=", definition.file.span(_target(node))[1]) + 1
    return Edit(definition, node, (start, end), change.kind, change.cost + extra, patches)


def _target(node: ast.AST) -> Any:
    """What a statement assigns to, or None."""
    return node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)


def _restated(node: ast.stmt, definition: Definition) -> Iterator[Change]:
    """A simple statement whose result goes to the wrong place, or nowhere."""
    value: Any = getattr(node, "value", None)
    variables = definition.variables(node)
    if isinstance(node, ast.Expr):
        if called_name(value) == "print" and value.args:
            yield Change(f"return {text_of(value.args[-1])}", RETURN, 2)
        yield Change(f"return {text_of(value)}", RETURN, 2)
        if isinstance(value, ast.Compare):
            assigned = f"{text_of(value.left)} = {text_of(value.comparators[0])}"
            yield Change(assigned, edits.OPERATOR, 1)
        for name in variables_in(value):
            if name in variables:
                yield Change(f"{name} = {text_of(value)}", KEPT, 2)
    elif isinstance(node, ast.Assign):
        target = text_of(node.targets[0])
        if isinstance(value, ast.Call):
            yield Change(text_of(value), KEPT, 2.5)
        if definition.value(value).kind == "list":
            yield Change(f"{target} = {operand(value)}[0]", edits.INDEX, 4.5)
        if target in variables and variables[target].kind != "list":
            for choice in ("max", "min"):
                yield Change(f"{target} = {choice}({target}, {operand(value)})", edits.TERM, 6)
        yield Change(f"{target}.append({operand(value)})", KEPT, 5)
    elif isinstance(node, ast.AugAssign) and definition.value(value).kind != "array":
        yield Change(f"{text_of(node.target)}.append({operand(value)})", edits.OPERATOR, 4.5)
    elif isinstance(node, ast.Return):
        yield from (Change(other, edits.LOOP, 4) for other in ("break", "continue"))
        if isinstance(value, ast.Tuple):
            yield from (Change(f"return {text_of(item)}", RETURN, 3) for item in value.elts)
        elif value is None:
            yield from (Change(f"return {name}", RETURN, 2.5) for name in variables)
        else:
            for name, pair in itertools.product(variables, ("{0}, {1}", "{1}, {0}")):
                cost = 3.5 if name in definition.unread else 6
                yield Change("return " + pair.format(operand(value), name), RETURN, cost)
        if isinstance(getattr(value, "func", None), ast.Attribute):  # return items.sort()
            yield Change(f"{text_of(value)}; return {text_of(value.func.value)}", RETURN, 3.5)


def _plain_results(definition: Definition) -> list[str]:
    """Constants that a function may return, going by its other results."""
    returned = (node.value for node in definition.parents if isinstance(node, ast.Return))
    if any(value and text_of(value) in ("True", "False") for value in returned):
        return ["False", "True"]
    return ["0", "[]", "0.0", "None", "-1", "1", "''", "{}", "False", "True"]


def _preparations(node: ast.expr | ast.stmt, definition: Definition) -> Iterator[Edit]:
    """What is missing before code that raises: a first value, or the handling of an empty input."""
    function, file = definition.function, definition.file
    subject: Any = node.target if isinstance(node, ast.AugAssign) else node
    if function is None or (subject is node and not definition.raised(node)):
        return
    tops: list[Any] = [
        item for item in [node, *definition.ancestors(node)] if item in function.body
    ]
    if not tops or not _has_own_lines(tops[0], definition):
        return
    at = file.starts[tops[0].lineno - 1]
    indent = file.text[at : at + tops[0].col_offset]
    added: list[tuple[str, str, float]] = []
    if isinstance(subject, ast.Name):
        kind = "whether this has a value by now"
        added += [(f"{subject.id} = {first}", kind, 4.4) for first in ("0", "[]", "1", "{}")]
    seen = definition.runs[0][1]
    for name in (parameter.arg for parameter in function.args.args):
        if subject is node and name in seen and seen[name].shape[:1] == (0,):
            size, state = (name, "0") if seen[name].kind == "int" else (f"len({name})", "empty")
            results = [*_plain_results(definition), *definition.variables(tops[0])]
            kind = f"what happens here when {name} is {state}"
            added += [
                (f"if {size} == 0:\n{indent}    return {item}", kind, 4.6) for item in results
            ]
    for text, kind, cost in added:
        patch = Patch(at, at, f"{indent}{text}\n")
        yield Edit(definition, node, file.span(subject), kind, cost, (patch,))


def _has_own_lines(node: ast.stmt, definition: Definition) -> bool:
    before = definition.file.lines[node.lineno - 1][: node.col_offset]
    return not before.strip() and node is not definition.function


class _Block:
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
        yield from self._keywords()
        if not self.is_elif:
            yield from self._moves()
            yield from self._insertions()
            yield from self._guards()
        if self.index and _has_own_lines(self.siblings[self.index - 1], self.definition):
            yield from self._with_previous()
        if isinstance(self.node, (ast.If, *LOOPS)) and not self.is_elif:
            yield from self._compounds(self.node)

    def _moves(self) -> Iterator[Edit]:
        node, parent, siblings, index = self.node, self.parent, self.siblings, self.index
        rest = siblings[index:]
        is_nested = isinstance(parent, (ast.If, ast.With, *LOOPS))
        for other in siblings[max(index - MAX_BLOCK, 0) : index]:
            distance = index - siblings.index(other)
            yield self._moved([node], other, False, PLACE, 3.3 + 0.2 * distance)
        for distance, other in enumerate(rest[1:MAX_BLOCK]):
            yield self._moved([node], other, True, PLACE, 3.4 + 0.2 * distance)
        if is_nested:
            # The rest of the block may follow it out, which is a matter of indentation alone.
            cost = 1.6 + 0.4 * len(rest) if index else 4.5
            yield self._moved(rest, parent, True, INDENTATION, cost)
            yield self._moved([node], parent, True, PLACE, 3.4 if len(siblings) > 1 else 4.5)
            yield self._moved([node], parent, False, PLACE, 3 if len(siblings) > 1 else 4.5)
            outer = self.definition.parents.get(parent)
            if isinstance(outer, (ast.If, *LOOPS)):
                yield self._moved([node], outer, True, PLACE, 3.6)
                yield self._moved([node], outer, False, PLACE, 4)
            if isinstance(parent, LOOPS) and isinstance(node, ast.Assign):
                copied = self._inserted(self._text([node], parent), parent, True)
                yield self._made(PLACE, 4, copied)
        for other in siblings[max(index - 3, 0) : index + 6]:
            if other is not node and isinstance(other, (ast.If, *LOOPS)):
                yield from self._moves_into(other)

    def _with_previous(self) -> Iterator[Edit]:
        """A statement that is the other branch of the one before it, or runs at the same time."""
        node, previous = self.node, self.siblings[self.index - 1]
        indent = self._indent(node)
        if isinstance(previous, ast.If) and not previous.orelse:
            branch = f"{indent}else:\n{self._text([node], previous.body[0])}"
            yield self._made(BRANCH, 3.6, Patch(*self._lines([node]), branch))
        if isinstance(previous, ast.Assign) and isinstance(node, ast.Assign):
            targets = f"{operand(previous.targets[0])}, {operand(node.targets[0])}"
            both = f"{indent}{targets} = {operand(previous.value)}, {operand(node.value)}\n"
            patch = Patch(*self._lines([previous, node]), both)
            yield self._made("which values have been changed by now", 3.8, patch)

    def _moves_into(self, compound: ast.If | ast.For | ast.While) -> Iterator[Edit]:
        follows = self.index > 0 and self.siblings[self.index - 1] is compound
        last: Any = compound
        while follows and isinstance(last, (ast.If, *LOOPS)):
            last = (last.orelse or last.body)[-1]
            for count in range(1, min(len(self.siblings) - self.index, 4) + 1):
                moved = self.siblings[self.index : self.index + count]
                yield self._moved(moved, last, True, INDENTATION, 1.8 + 0.4 * count)
        if isinstance(compound, LOOPS):
            for position, inner in enumerate(compound.body[:MAX_BLOCK]):
                yield self._moved([self.node], inner, False, PLACE, 3.8 if position else 2.8)
            yield self._moved([self.node], compound.body[-1], True, PLACE, 3.8)
            pair = self.siblings[self.index : self.index + 2]
            if len(pair) == 2 and pair[1].lineno < compound.lineno:
                yield self._moved(pair, compound.body[0], False, PLACE, 4.5)

    def _compounds(self, node: ast.If | ast.For | ast.While) -> Iterator[Edit]:
        yield self._made(edits.NEEDED, 3.2, self._removed([node]))
        if _has_own_lines(node.body[0], self.definition):
            unwrapped = Patch(*self._lines([node]), self._text(node.body, node))
            yield self._made(BRANCH, 4.5, unwrapped)
        # An `else` that gives up in the first round of a loop belongs after the loop.
        if node.orelse and isinstance(self.parent, LOOPS):
            other = node.orelse
            if _has_own_lines(other[0], self.definition):
                gone = Patch(self._lines(node.body)[1], self._lines(other)[1], "")
                after = self._inserted(self._text(other, self.parent), self.parent, True)
                yield self._made(PLACE, 3, gone, after, at=other[0])
                yield self._made(edits.NEEDED, 3.6, gone, at=other[0])

    def _keywords(self) -> Iterator[Edit]:
        node = self.node
        start = self.file.span(node)[0]
        if isinstance(node, ast.If):
            own, others = ("elif", ["if"]) if self.is_elif else ("if", ["elif", "while"])
        elif isinstance(node, ast.While):
            own, others = "while", ["if"]
        else:
            return
        for other in others:
            yield self._made(BRANCH, 3, Patch(start, start + len(own), other))

    def _insertions(self) -> Iterator[Edit]:
        node, definition = self.node, self.definition
        added: list[tuple[str, str, float]] = []
        is_last = self.index == len(self.siblings) - 1
        assigned = text_of(_target(node)) if isinstance(node, (ast.Assign, ast.AugAssign)) else ""
        variables = definition.all_variables
        if is_last and self.parent is definition.function and not isinstance(node, ast.Return):
            names = [*reversed(variables), "self", *_plain_results(definition)]
            names += [size for size in definition.sizes(node) if size not in variables]
            added += [(f"return {name}", ENDING, 2.4) for name in names]
            pairs = itertools.permutations(list(variables)[-8:], 2)
            added += [(f"return {first}, {second}", ENDING, 5.5) for first, second in pairs]
        if is_last and isinstance(self.parent, ast.If):
            added += [(jump, edits.LOOP, 4.4) for jump in ("break", "continue")]
        if is_last and isinstance(self.parent, LOOPS):
            for name, value in variables.items():
                if value.kind == "int":
                    cost = 3.5 if isinstance(self.parent, ast.While) else 6
                    added += [(f"{name} {sign}= 1", ONE_MORE, cost) for sign in "+-"]
            for (name, value), (new, other) in itertools.permutations(variables.items(), 2):
                if not edits.unlikeness(value, other):
                    added.append((f"{name} = {new}", ONE_MORE, 4 if new == assigned else 7))
        if assigned in variables and variables[assigned].kind == "array":
            first = ", ".join("0" for _ in variables[assigned].shape)
            added.append((f"{assigned}[{first}] = 0", ONE_MORE, 3.9))
        inner = (item for item in ast.walk(node) if isinstance(item, ast.stmt))
        last = max(inner, key=lambda item: item.lineno)
        for text, kind, cost in added:
            line = self._inserted(f"{self._indent(node)}{text}\n", node, True)
            yield self._made(kind, cost, line, at=last)
        if isinstance(node, (ast.Assign, ast.AugAssign, ast.Expr)):
            yield from self._copies()

    def _guards(self) -> Iterator[Edit]:
        """An update that should be made only sometimes."""
        node = self.node
        target = _target(node)
        if not (isinstance(node, (ast.AugAssign, ast.Expr)) or isinstance(target, ast.Subscript)):
            return
        variables, own = self.definition.variables(node), variables_in(node)
        guards: list[tuple[str, str, float]] = []
        for name, value in variables.items():
            if name in own and value.kind in ("int", "float"):
                guards.append((f"{name} != 0", edits.ZERO, 6))
            elif name in own and value.shape:
                guards.append((f"len({name}) > 0", edits.ZERO, 6))
            for other, like in variables.items():
                if name not in own or value.kind not in ("int", "text") or other == name:
                    continue
                if like.kind in ("list", "collection"):
                    guards += [(f"{name} {test} {other}", BRANCH, 5) for test in ("in", "not in")]
                elif like.kind == value.kind:
                    guards.append((f"{name} != {other}", BRANCH, 5.6))
        indent, body = self._indent(node), textwrap.indent(self._text([node], node), "    ")
        for condition, kind, cost in guards:
            patch = Patch(*self._lines([node]), f"{indent}if {condition}:\n{body}")
            yield self._made(kind, cost, patch)

    def _copies(self) -> Iterator[Edit]:
        """A statement that alters an argument needs a copy, made at the top of the function."""
        function, node = self.definition.function, self.node
        changed = _target(node)
        if isinstance(node, ast.Expr):
            changed = getattr(node.value, "func", None)
        while isinstance(changed, (ast.Subscript, ast.Attribute)):
            changed = changed.value
        name = getattr(changed, "id", None)
        if function and name in [item.arg for item in function.args.args]:
            top = next(item for item in function.body if item in self.definition.parents)
            for copy in (f"{name}.copy()", f"{name}.astype(float)"):
                line = f"{self._indent(top)}{name} = {copy}\n"
                yield self._made(edits.COPY, 3, self._inserted(line, top, False))

    def _moved(
        self, moved: list[ast.stmt], anchor: ast.stmt, after: bool, kind: str, cost: float
    ) -> Edit:
        inserted = self._inserted(self._text(moved, anchor), anchor, after)
        return self._made(kind, cost, self._removed(moved), inserted)

    def _made(self, kind: str, cost: float, *patches: Patch, at: ast.stmt | None = None) -> Edit:
        return Edit(
            self.definition, self.node, self.file.span(at or self.node), kind, cost, patches
        )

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


def _twins(definition: Definition, changes: dict[ast.AST, list[Change]]) -> Iterator[Edit]:
    """One slip that shows in several places, of which no single one can be put right alone."""
    alike: dict[tuple[Any, ...], list[tuple[ast.AST, Change]]] = defaultdict(list)
    variables: dict[ast.stmt, dict[str, list[ast.AST]]] = defaultdict(lambda: defaultdict(list))
    for node, own in changes.items():
        statement, old = definition.statement_of(node), text_of(node)
        if is_variable(node) and definition.value(node).kind in ("array", "list", "int", "float"):
            variables[statement][old].append(node)
        for change in own:
            if change.cost <= 4.5 and change.text != old:
                difference = _difference(node, change.text)
                for scope in (statement, None):
                    alike[scope, type(node), difference].append((node, change))
    for (scope, *_), members in alike.items():
        members = list(dict(members).items())
        spans = sorted(definition.file.span(node) for node, _ in members)
        if len(spans) > 1 and all(one[1] <= two[0] for one, two in itertools.pairwise(spans)):
            yield _edit(definition, members, 0.7 if scope else 2.4)
            if not scope and 2 < len(members) < 7 and members[0][1].cost < 3:
                yield from (_edit(definition, [*pair], 3) for pair in itertools.pairwise(members))
    for statement, uses in variables.items():
        yield from _paired_variables(definition, statement, uses)
        yield from _paired_parts(definition, statement, changes)
        yield from _logs_of_probabilities(definition, statement)


def _difference(node: ast.AST, new: str) -> tuple[str, ...]:
    """What a change does, in a form that is equal for `X[i] -> X` and `y[i] -> y`."""
    if isinstance(node, ast.Subscript):
        whole = operand(node.value)
        return text_of(node).replace(whole, "_", 1), new.replace(whole, "_", 1)
    if isinstance(node, ast.Slice) and new.endswith(" or None"):
        return ("or None",)
    if isinstance(node, ast.BinOp) and new == f"{operand(node.left)} // {operand(node.right)}":
        return ("//",)
    if isinstance(node, ast.Call) and new.endswith(text_of(node).partition("(")[2]):
        return called_name(node), new.partition("(")[0]
    return text_of(node), new


def _paired_variables(
    definition: Definition, statement: ast.stmt, uses: dict[str, list[ast.AST]]
) -> Iterator[Edit]:
    """Two are exchanged, or examples and their labels are both indexed or both from a batch."""
    variables = definition.variables(statement)
    for first, second in itertools.combinations(list(uses)[:6], 2):
        one, two = definition.value(uses[first][0]), definition.value(uses[second][0])
        replacements = [(second, first, edits.ORDER, 3.8 + edits.unlikeness(one, two))]
        if one.shape[:1] == two.shape[:1] and one.kind not in edits.NUMBERS:
            for name, value in variables.items():
                if value.kind in ("int", "list") or len(value.shape) == 1:
                    for index in [name, f"[{name}]"] if value.kind == "int" else [name]:
                        cost = 3 if name in definition.unread else 5.2
                        pair = f"{first}[{index}]", f"{second}[{index}]"
                        replacements.append((*pair, edits.INDEX, cost))
            for (a, like_one), (b, like_two) in itertools.permutations(variables.items(), 2):
                fits = max(edits.unlikeness(one, like_one), edits.unlikeness(two, like_two)) < 1
                if fits and like_one.shape[:1] == like_two.shape[:1] and first != a and second != b:
                    cost = 2.5 if a in definition.unread else 4.4
                    replacements.append((a, b, edits.VARIABLE, cost))
        for *texts, kind, cost in replacements:
            pairs = zip((first, second), texts)
            changed = [
                (node, Change(text, kind, cost)) for old, text in pairs for node in uses[old]
            ]
            yield _edit(definition, changed)


def _paired_parts(
    definition: Definition, statement: ast.stmt, changes: dict[ast.AST, list[Change]]
) -> Iterator[Edit]:
    """Two parts of a formula are exchanged, or both are computed where a variable would do."""
    nodes = [node for node in ast.walk(statement) if isinstance(node, ast.expr) and node in changes]
    parts = [
        node
        for node in nodes
        if definition.statement_of(node) is statement and not isinstance(node, ast.BinOp)
        if definition.value(node).kind in ("int", "float", "array")
    ]
    parts.sort(key=definition.file.span)
    for one, two in itertools.combinations(parts[:12], 2):
        if definition.file.span(one)[1] > definition.file.span(two)[0]:
            continue
        if not edits.unlikeness(definition.value(one), definition.value(two)):
            texts = (Change(text_of(node), edits.ORDER, 4.6) for node in (two, one))
            yield _edit(definition, list(zip((one, two), texts)))
        if isinstance(one, ast.Call) and isinstance(two, ast.Call):
            names = ([c for c in changes[n] if c.kind == edits.VALUE][:4] for n in (one, two))
            for pair in itertools.product(*names):
                yield _edit(definition, list(zip((one, two), pair)))


def _logs_of_probabilities(definition: Definition, statement: ast.stmt) -> Iterator[Edit]:
    """log(p) and log(1 - p) of a logistic p, computed from the logit so that they stay finite."""
    numpy, changed = definition.file.alias_of("numpy"), []
    assignments = (node for node in definition.parents if isinstance(node, ast.Assign))
    assigned = {text_of(node.targets[0]): node.value for node in assignments}
    for call in definition.expressions:
        if called_name(call) != "log" or definition.statement_of(call) is not statement:
            continue
        argument: Any = next(iter(getattr(call, "args", [])), call)
        is_complement = isinstance(argument, ast.BinOp) and isinstance(argument.op, ast.Sub)
        argument = argument.right if is_complement else argument
        formula = text_of(assigned.get(text_of(argument), argument))
        if logit := _LOGISTIC.fullmatch(formula):
            z = f"({logit[1]})" if logit[1] else f"-({logit[2]})"
            text = f"-{numpy}.logaddexp(0, {z if is_complement else '-' + z})"
            changed.append((call, Change(text, edits.STABILITY, 3)))
    if changed and numpy:
        yield _edit(definition, changed)


def _headers(definition: Definition) -> Iterator[Edit]:
    """Parameters in another order, and a default that keeps what earlier calls put into it."""
    function = definition.function
    if function is None:
        return
    parameters = function.args.args
    names = [item.arg for item in parameters]
    starts = [definition.file.span(item)[0] for item in parameters]
    orders = list(edits.swaps(names))
    for old, new in itertools.permutations(range(len(names)), 2):
        if abs(old - new) > 1:
            rest = names[:old] + names[old + 1 :]
            orders.append([*rest[:new], names[old], *rest[new:]])
    for order in orders[:120]:
        patches = tuple(
            Patch(start, start + len(old), new)
            for start, old, new in zip(starts, names, order)
            if old != new
        )
        span = patches[0].start, patches[-1].end
        yield Edit(definition, function, span, PARAMETERS, 4.2, patches)
    top = next((item for item in function.body if item in definition.parents), None)
    for parameter, default in zip(reversed(names), reversed(function.args.defaults)):
        if top and isinstance(default, (ast.List, ast.Dict, ast.Set)):
            at = definition.file.span(top)[0]
            indent = definition.file.lines[top.lineno - 1][: top.col_offset]
            patch = Patch(at, at, f"{parameter} = {parameter}.copy()\n{indent}")
            yield Edit(definition, function, definition.file.span(default), edits.COPY, 2, (patch,))
