"""The parts of a submission that a function may run, and what was seen when it ran."""

from __future__ import annotations

import ast
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ..sandbox import salvage
from ..sandbox.editing import PROBE, Observed, Rewrite, Value

MAX_VARIABLES = 32
UNKNOWN = Value("unknown")
NUMBERS = ("int", "float", "bool")
LOOPS = (ast.For, ast.While)
IMPORTS = (ast.Import, ast.ImportFrom)
_VARIABLE = re.compile(r"(self\.)?[^\W\d_]\w*(\['\w+'\])?")
_COMMENT_LINE = re.compile(r"^[ \t]*#.*\n", re.MULTILINE)
_OPERATIONS = (ast.BinOp, ast.BoolOp, ast.Compare, ast.Call, ast.Subscript, ast.UnaryOp)
_WORK = (*_OPERATIONS, ast.AugAssign, ast.Attribute)


class Patch(NamedTuple):
    """Text to put in place of a range of a file's characters."""

    start: int
    end: int
    text: str


def patched(text: str, patches: Iterable[Patch], offset: int = 0) -> str:
    """`offset` is where `text` starts in its file."""
    pieces, done = [], 0
    for patch in sorted(patches, key=lambda patch: (patch.start, patch.end)):
        pieces += [text[done : patch.start - offset], patch.text]
        done = patch.end - offset
    return "".join(pieces) + text[done:]


class SourceFile:
    """One uploaded file, parsed as far as it can be."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text if text.endswith("\n") else text + "\n"
        self.lines = self.text.split("\n")
        self.starts = [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]
        self.statements = [item for item in salvage.parse(text) if isinstance(item, ast.stmt)]
        self._spans: dict[ast.AST, tuple[int, int]] = {}
        self.imports = [
            node
            for statement in self.statements
            for node in ast.walk(statement)
            if isinstance(node, IMPORTS)
        ]

    def span(self, node: Any) -> tuple[int, int]:
        if node not in self._spans:
            start = self._offset(node.lineno, node.col_offset)
            self._spans[node] = start, self._offset(node.end_lineno, node.end_col_offset)
        return self._spans[node]

    def alias_of(self, library: str) -> str | None:
        """The name under which the file imports a library, such as np."""
        plain = (node for node in self.imports if isinstance(node, ast.Import))
        aliases = (alias for node in plain for alias in node.names if alias.name == library)
        return next((alias.asname or alias.name for alias in aliases), None)

    def _offset(self, line: int, utf8_column: int) -> int:
        before = self.lines[line - 1].encode()[:utf8_column].decode(errors="ignore")
        return self.starts[line - 1] + len(before)


class Definition:
    """A function, a method or some top-level lines: the most that one edit rewrites."""

    def __init__(self, file: SourceFile, name: str, body: list[ast.stmt]) -> None:
        self.file, self.name, self.body = file, name, body
        self.function = body[0] if isinstance(body[0], ast.FunctionDef) else None
        first, last = body[0].lineno, body[-1].end_lineno or 0
        self.start = file.starts[first - 1]
        self.text = file.text[self.start : file.starts[last]]
        decorators = self.function.decorator_list if self.function else []
        code_line = min([first, *(item.lineno for item in decorators)]) if self.function else 0
        self.place = Rewrite(file.name, name, code_line, first, last, "")  # in the worker's copy
        self.callable_names: dict[str, ast.FunctionDef] = {}  # functions that an edit may bring in
        self.template_parameters: list[str] = []  # of a graded function, in their order
        self.runs: list[tuple[dict[int, Value], dict[str, Value]]] = []  # for each observed case
        self.raising_line = 0  # where the failing case ended, if it was in this file
        self._variables_at: dict[ast.stmt, dict[str, Value]] = {}

    def rewritten(self, patches: Iterable[Patch]) -> Rewrite:
        """Without comments and docstrings, which can take longer to compile than the code."""
        text = patched(self.text, patches, self.start)
        for prose in self._prose:
            text = text.replace(prose, '""', 1)
        if '"""' not in text and "'''" not in text:  # in a string, a line may start with #
            text = _COMMENT_LINE.sub("", text)
        return self.place._replace(text=text)

    def parsed(self, patches: Iterable[Patch]) -> ast.AST:
        text = self.rewritten(patches).text
        return ast.parse(f"if 1:\n{text}" if text[0].isspace() else text)

    @cached_property
    def _prose(self) -> list[str]:
        texts = (node for item in self.body for node in ast.walk(item) if is_text(node))
        sources = (self.file.text[slice(*self.file.span(node))] for node in texts)
        return [source for source in sources if source.startswith(('"""', "'''"))]

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        """For every node that an edit may touch, in the order of the source."""
        parents: dict[ast.AST, ast.AST] = {}
        root = ast.Module(self.body, [])
        pending: list[tuple[ast.AST, ast.AST]] = [(item, root) for item in reversed(self.body)]
        while pending:
            node, parent = pending.pop()
            parents[node] = parent
            pending += [(child, node) for child in reversed(list(_editable_children(node)))]
        return parents

    @cached_property
    def expressions(self) -> list[ast.expr]:
        return [node for node in self.parents if isinstance(node, ast.expr)]

    @cached_property
    def mentions(self) -> list[str]:
        nodes = (node for statement in self.body for node in ast.walk(statement))
        names = (getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes)
        return list(dict.fromkeys(filter(None, names)))

    @cached_property
    def mentioned_variables(self) -> set[str]:
        return {name for statement in self.body for name in variables_in(statement)}

    @cached_property
    def unread(self) -> set[str]:
        """The parameters and local variables that nothing reads."""
        nodes = [node for statement in self.body for node in ast.walk(statement)]
        subscripts = (node for node in nodes if isinstance(node, ast.Subscript))
        filled = {node.value for node in subscripts if isinstance(node.ctx, ast.Store)}
        names = (node for node in nodes if isinstance(node, ast.Name) and node not in filled)
        read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        counters = {ast.unparse(node.target) for node in self.parents if isinstance(node, ast.For)}
        unread = set(self.first_bound) - read - counters
        if self.function:
            return unread
        words = Counter(re.findall(r"\w+", self.file.text))  # its functions may read it
        return {name for name in unread if words[name] == 1}

    @cached_property
    def accumulated(self) -> set[str]:
        """The variables that are added to."""
        updates = (node for node in self.parents if isinstance(node, ast.AugAssign))
        return {ast.unparse(node.target) for node in updates if isinstance(node.op, ast.Add)}

    @cached_property
    def terms(self) -> set[str]:
        """What is added or subtracted somewhere."""
        sums = (n for n in self.parents if isinstance(getattr(n, "op", None), ast.Add | ast.Sub))
        return {ast.unparse(term) for node in sums for term in ast.iter_child_nodes(node)}

    @cached_property
    def computed(self) -> set[str]:
        """The variables that are assigned, unlike parameters and the variables of loops."""
        assignments = (node for node in self.parents if isinstance(node, ast.Assign))
        return {name for node in assignments for name in variables_in(node.targets[0])}

    @property
    def is_attempt(self) -> bool:
        """False for a function that computes nothing, where any repair would be the work itself."""
        return not self.function or any(isinstance(node, _WORK) for node in self.parents)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def statement_of(self, node: ast.AST) -> ast.stmt:
        around = itertools.chain([node], self.ancestors(node))
        return next(item for item in around if isinstance(item, ast.stmt))

    def is_used_value(self, node: ast.expr) -> bool:
        """Whether an expression gives one computed value that something else takes."""
        parent = self.parents[node]
        if isinstance(parent, ast.Expr) or getattr(parent, "func", None) is node:
            return False
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        return is_read and stands_alone(node) and not isinstance(node, ast.Constant | ast.Tuple)

    def wrapped(self, node: ast.AST, function: str) -> list[Patch]:
        """Patches that pass an expression to a function. Those of an outer one must come first."""
        start, end = self.file.span(node)
        return [Patch(start, start, f"({function}(("), Patch(end, end, ")))")]

    def probed(self, number: int, nodes: Iterable[ast.expr]) -> list[Patch]:
        """Patches with which these expressions report their values."""
        calls = ((node, f"{PROBE}({number}, {self.probes[node]})") for node in nodes)
        return [patch for node, call in calls for patch in self.wrapped(node, call)]

    def forget(self) -> None:
        self.runs, self._variables_at = [], {}
        vars(self).pop("all_variables", None)

    def note(self, number: int, observed: Observed) -> None:
        self.runs.append((observed.expressions.get(number, {}), observed.variables.get(number, {})))

    def ran(self, node: ast.AST, run: int) -> bool:
        """Whether the node, or the nearest probe around it, was reached in an observed case."""
        for item in itertools.chain([node], self.ancestors(node)):
            if isinstance(item, ast.stmt):
                if item.lineno == self.raising_line and run == 0:
                    return True
                own = [child for child in ast.iter_child_nodes(item) if child in self.probes]
                if own:
                    return any(self.probes[child] in self.runs[run][0] for child in own)
            elif item in self.probes:
                return self.probes[item] in self.runs[run][0]
        return bool(self.runs[run][0])

    def raised(self, node: ast.AST) -> bool:
        """Whether the first observed case raised at this expression, and not at a part of it."""
        seen = self.runs[0][0]
        if seen.get(self.probes.get(node, -1)) != UNKNOWN:
            return False
        return sum(seen.get(self.probes.get(part, -1)) == UNKNOWN for part in ast.walk(node)) == 1

    def neglect(self, name: str) -> float:
        """From 0 to 1: a variable that is computed or passed, and not read, was meant to be."""
        if name in self.unread:
            return 1
        return 0 if name in self.mentioned_variables else 0.5

    def value(self, node: ast.AST) -> Value:
        seen = (expressions.get(self.probes.get(node, -1), UNKNOWN) for expressions, _ in self.runs)
        return next((value for value in seen if value != UNKNOWN), UNKNOWN)

    def variables(self, node: ast.AST) -> dict[str, Value]:
        """The variables that may have a value where the node stands."""
        statement = self.statement_of(node)
        if statement not in self._variables_at:
            self._variables_at[statement] = self._at_hand(statement)
        return self._variables_at[statement]

    def _at_hand(self, statement: ast.stmt) -> dict[str, Value]:
        around = [statement, *self.ancestors(statement)]
        loops = [item for item in around[1:] if isinstance(item, LOOPS)]
        end = (loops[-1].end_lineno or 0) + 1 if loops else statement.lineno
        variables = self.all_variables.items()
        return {name: value for name, value in variables if self.first_bound.get(name, 0) < end}

    def sizes(self, node: ast.AST) -> dict[str, int]:
        """An expression for each distinct count that is at hand, with a value that it had."""
        found: dict[tuple[tuple[int, ...], ...], tuple[str, int]] = {}
        variables = self.variables(node).items()
        for name, value in sorted(variables, key=lambda item: item[1].kind != "int"):
            if value.kind in ("int", "array", "list", "text", "collection"):
                first = name if value.kind == "int" else f"len({name})"
                texts = [first, *(f"{name}.shape[{axis}]" for axis in (1, 2, 3))]
                if len(value.shape) > 2:  # the number of leading axes may vary
                    texts[len(value.shape) - 1 :] = [f"{name}.shape[-1]"]
                for axis, text in enumerate(texts[: len(value.shape)]):
                    counts = (
                        seen.get(name, UNKNOWN).shape[axis : axis + 1] for _, seen in self.runs
                    )
                    found.setdefault(tuple(counts), (text, value.shape[axis]))
        return dict(found.values())

    @cached_property
    def probes(self) -> dict[Any, int]:
        """The expressions that can report their values, each with its number."""
        probed = [
            node
            for node in self.expressions
            if stands_alone(node)
            and not isinstance(node, ast.GeneratorExp)
            and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            and getattr(self.parents[node], "func", None) is not node
            and not isinstance(self.parents[node], ast.arguments)
        ]
        return {node: index for index, node in enumerate(probed)}

    @cached_property
    def all_variables(self) -> dict[str, Value]:
        variables: dict[str, Value] = {}
        for _, seen in self.runs:
            for name, value in seen.items():
                # The names come from the worker, and end up in the text of a repair.
                is_name = _VARIABLE.fullmatch(name)
                if is_name and name != "self" and value.kind not in ("module", "function"):
                    variables.setdefault(name, value)
        return dict(itertools.islice(variables.items(), MAX_VARIABLES))

    @cached_property
    def first_bound(self) -> dict[str, int]:
        """The line at which each local variable first gets a value."""
        lines: dict[str, int] = {}
        for node in self.parents:
            if isinstance(node, ast.arg):
                lines.setdefault(node.arg, 0)
            elif isinstance(node, ast.comprehension):  # its own statement may use its variables
                lines.update(dict.fromkeys(variables_in(node.target), 0))
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                lines.setdefault(node.id, node.lineno)
        return lines


def variables_in(tree: ast.AST) -> list[str]:
    return list(dict.fromkeys(ast.unparse(node) for node in ast.walk(tree) if is_variable(node)))


def operations(tree: ast.AST) -> int:
    return sum(isinstance(node, _OPERATIONS) for node in ast.walk(tree))


def is_variable(node: ast.AST) -> bool:
    """A name, an attribute of self, or a setting such as `config["rate"]`."""
    if isinstance(node, ast.Attribute):
        return getattr(node.value, "id", "") == "self"
    if isinstance(node, ast.Subscript):
        key = getattr(node.slice, "value", None)
        return isinstance(node.value, ast.Name) and isinstance(key, str)
    return isinstance(node, ast.Name)


def is_size(node: ast.AST) -> bool:
    """Whether an expression only measures a value, as `len(x)` and `x.shape[0]` do."""
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", "") == "len"
    measure = node.value if isinstance(node, ast.Subscript) else node
    return getattr(measure, "attr", "") in ("shape", "size")


def stands_alone(node: ast.AST) -> bool:
    """Whether an expression means the same in parentheses, which `1:` and `*rest` do not."""
    if isinstance(node, ast.Tuple):
        return not any(isinstance(item, ast.Slice) for item in node.elts)
    return isinstance(node, ast.expr) and not isinstance(node, (ast.Slice, ast.Starred))


def _editable_children(node: ast.AST) -> Iterator[ast.AST]:
    """Leaves out what no result depends on, and f-strings, whose positions are unreliable."""
    if isinstance(node, (ast.JoinedStr, ast.Raise, ast.pattern)):
        return
    for field, value in ast.iter_fields(node):
        if field not in ("annotation", "returns", "decorator_list", "ctx", "op", "ops"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and not is_text(child):
                    yield child


def is_text(node: ast.AST) -> bool:
    """A docstring, or a string that serves as a comment."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
