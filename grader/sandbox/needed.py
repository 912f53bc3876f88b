"""Working out which of a notebook's statements some of its names depend on.

A notebook also trains, plots and experiments. None of that has to run for it to be graded.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_GENERATOR = "<the global random generator>"  # whatever draws from it both reads and changes it
_CONFIGURES = re.compile(r"seed|\.set|sys\.path|chdir")  # library calls with a lasting effect
# Any other method may change its object.
_ONLY_READS = {
    "sum",
    "mean",
    "std",
    "var",
    "min",
    "max",
    "dot",
    "copy",
    "reshape",
    "astype",
    "head",
}
_CHANGES_ARGUMENT = {"shuffle", "fill_diagonal", "copyto", "put", "heapify", "heappush", "setattr"}


def needed_statements(statements: Sequence[ast.stmt], names: Collection[str]) -> set[ast.stmt]:
    """Those that may set or change one of `names`, or anything that such a statement reads."""
    code = _Notebook(statements)
    live = code.reached({*names, "*", "os", "sys"}) - {_GENERATOR}  # "*": a starred import
    needed = set()
    for statement in reversed(statements):
        if not live.isdisjoint(code.changed_by(statement)):
            needed.add(statement)
            if not isinstance(statement, _DEFINITIONS):
                live |= code.reached(_read(statement))
    return needed


class _Notebook:
    """What the definitions of a notebook read and change when they are called."""

    def __init__(self, statements: Sequence[ast.stmt]) -> None:
        nodes = [node for statement in statements for node in ast.walk(statement)]
        self._libraries = {_imported(node) for node in nodes if isinstance(node, ast.alias)}
        self._reads: dict[str, set[str]] = defaultdict(set)
        self._changes: dict[str, set[str]] = defaultdict(set)
        self._changes_arguments = set(_CHANGES_ARGUMENT)
        self._views: dict[str, set[str]] = defaultdict(set)  # of which a name may be a part
        for node in nodes:
            if isinstance(node, ast.For):
                self._add_views([node.target], node.iter)
            elif isinstance(node, ast.Assign):
                self._add_views(node.targets, node.value)
        for _ in range(2):  # a function may hand its argument to one that is defined later
            for node in statements:
                if isinstance(node, _DEFINITIONS):
                    self._add_definition(node)

    def _add_views(self, targets: list[ast.expr], value: ast.expr) -> None:
        if len(targets) == 1 and isinstance(targets[0], ast.Name) and _root(value):
            self._views[targets[0].id].add(_root(value))

    def _add_definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        inside = list(ast.walk(node))
        shared = {name for item in inside if isinstance(item, ast.Global) for name in item.names}
        self._reads[node.name] |= _read(node)
        self._changes[node.name] |= (self._changed_in_place(node) & _read(node)) | shared
        for function in (item for item in inside if isinstance(item, ast.FunctionDef)):
            parameters = {item.arg for item in function.args.args} - {"self"}
            if self._changed_in_place(function) & parameters:
                self._changes_arguments.update([function.name, node.name])

    def reached(self, names: set[str]) -> set[str]:
        """These names, and those that their definitions read, and so on."""
        found, pending = set(names), list(names)
        while pending:
            new = self._reads.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found

    def changed_by(self, statement: ast.stmt) -> set[str]:
        if isinstance(statement, _DEFINITIONS):
            return {statement.name}
        reached = self.reached(_read(statement))
        changed = _bound(statement) | self._changed_in_place(statement) | (reached & {_GENERATOR})
        return changed.union(*(self._changes.get(name, ()) for name in reached))

    def _changed_in_place(self, statement: ast.stmt) -> set[str]:
        changed = set()
        for node in ast.walk(statement):
            if isinstance(node, ast.AugAssign):
                changed.add(_root(node.target))
            elif isinstance(node, (ast.Attribute, ast.Subscript)):
                if not isinstance(node.ctx, ast.Load):
                    changed.add(_root(node))
            elif isinstance(node, ast.Call):
                changed |= self._changed_by_call(node)
        return changed.union(*(self._views.get(name, ()) for name in changed)) - {""}

    def _changed_by_call(self, call: ast.Call) -> set[str]:
        changed = {_root(item.value) for item in call.keywords if item.arg == "out"}
        if getattr(call.func, "attr", getattr(call.func, "id", "")) in self._changes_arguments:
            changed.update(map(_root, [*call.args, *(item.value for item in call.keywords)]))
        if isinstance(call.func, ast.Attribute) and call.func.attr not in _ONLY_READS:
            owner = _root(call.func)
            if owner not in self._libraries or _CONFIGURES.search(ast.unparse(call.func)):
                changed.add(owner)
        return changed


def _root(node: ast.expr) -> str:
    """The `a` of `a.b[0].c`."""
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Starred)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _imported(alias: ast.alias) -> str:
    return (alias.asname or alias.name).partition(".")[0]


def _bound(statement: ast.stmt) -> set[str]:
    """Names that get a value, other than the variables of comprehensions."""
    names, pending = set(), list[ast.AST]([statement])
    while pending:
        node = pending.pop()
        if isinstance(node, ast.alias):
            names.add(_imported(node))
        elif isinstance(node, _DEFINITIONS) and node is not statement:
            names.add(node.name)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif not isinstance(node, ast.comprehension):
            pending += ast.iter_child_nodes(node)
    return names


@lru_cache(maxsize=4096)
def _read(statement: ast.stmt) -> set[str]:
    """The global names that a statement mentions."""
    import symtable  # most gradings never get here

    try:
        scopes = [symtable.symtable(ast.unparse(statement), "<cell>", "exec")]
    except (SyntaxError, ValueError, RecursionError):  # ValueError: some f-strings
        return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    for scope in scopes:  # which grows as it is read
        scopes += scope.get_children()
    symbols = [symbol for scope in scopes for symbol in scope.get_symbols()]
    names = {symbol.get_name() for symbol in symbols if symbol.is_global()}
    attributes = {node.attr for node in ast.walk(statement) if isinstance(node, ast.Attribute)}
    if "random" in names | attributes and "default_rng" not in attributes:
        names.add(_GENERATOR)
    return names
