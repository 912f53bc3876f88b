"""Turning a function in a case into source and values, which any version of Python can run."""

from __future__ import annotations

import ast
import copy
import inspect
import sys
import textwrap
from functools import lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

from msgspec.structs import replace

from ..errors import AuthorError
from ..sandbox.access import is_library_class, library_name
from ..values.codec import Handle, Rng, encode
from ..values.display import MAX_TYPED, definitions_in, typed
from ..values.functions import stored_form, with_items
from ..values.types import StoredFunction, adapter_name
from .slicing import checked_for_students, needed_by, portable, source_of, standalone

_MAKER = "def _make({parameters}):\n{body}\n"
Definition = ast.FunctionDef | ast.Lambda


def stored(value: Any) -> Any:
    """The value with each function, or object of the checks' own class, as the bank keeps it."""
    if type(value) in (list, tuple, dict):
        return with_items(value, stored)
    is_class = isinstance(value, type) and not is_library_class(value)
    if (adapter_name(value) and not is_class) or value is None or isinstance(value, (Rng, Handle)):
        return value
    if known := stored_form(value):
        return known
    if found := library_name(value):
        module, name = found
        text = f"{'np' if module == 'numpy' else module}.{name}".removeprefix("builtins.")
        made = _made(text, f"from {module} import {name}\nreturn {name}", {})
        return replace(made, is_own=False)
    if isinstance(value, partial):
        return _partial(value)
    if isinstance(value, MethodType):
        owner = stored(value.__self__)
        text = f"{typed(owner)}.{value.__name__}"
        return _made(text, f"return owner.{value.__name__}", {"owner": owner})
    if isinstance(value, FunctionType):
        return _function(value)
    if hasattr(value, "__wrapped__"):  # as by `functools.cache`
        return stored(value.__wrapped__)
    return _of_own_class(value)


def _made(
    text: str, body: str, values: dict[str, Any], before: str = "", lines: tuple[str, ...] = ()
) -> StoredFunction:
    """`body` returns the function, given `values`. `before` stands at the top of its module."""
    maker = _MAKER.format(parameters=", ".join(values), body=textwrap.indent(body, "    "))
    preamble = (*definitions_in(list(values.values())), *lines)
    return StoredFunction(text, preamble, before + maker, encode(values))


def _partial(function: partial[Any]) -> StoredFunction:
    args, keywords = stored([function.func, *function.args]), stored(function.keywords)
    shown = [*map(_short, args), *(f"{name}={_short(item)}" for name, item in keywords.items())]
    body = "from functools import partial\nreturn partial(*args, **keywords)"
    return _made(f"partial({', '.join(shown)})", body, {"args": args, "keywords": keywords})


def _function(function: FunctionType) -> StoredFunction:
    code = function.__code__
    _require_own(function.__module__, function.__name__, code.co_filename)
    cells = dict(zip(code.co_freevars, function.__closure__ or ()))
    # A function that calls itself finds its own definition.
    held = {
        n: cell.cell_contents for n, cell in cells.items() if cell.cell_contents is not function
    }
    values = stored(held)
    defaults, keyword_defaults = stored(function.__defaults__), stored(function.__kwdefaults__)
    node = _definition(code)
    before, helpers, source = _sources(code.co_filename, node, tuple(values))
    name = "_lambda" if isinstance(node, ast.Lambda) else node.name
    body = f"{name} = {source}" if isinstance(node, ast.Lambda) else source
    body += f"\n{name}.__defaults__, {name}.__kwdefaults__ = _defaults\nreturn {name}"
    text = _with_defaults(node, defaults or (), keyword_defaults or {})
    lines = [*helpers]
    lines += [f"{key} = {_short(item)}" for key, item in values.items() if key != _short(item)]
    if not isinstance(node, ast.Lambda):
        lines, text = [*lines, text], name
    return _made(
        text, body, {**values, "_defaults": (defaults, keyword_defaults)}, before, (*lines,)
    )


def _of_own_class(value: Any) -> StoredFunction:
    """A class that the checks define, or an object of one."""
    kind = value if isinstance(value, type) else type(value)
    if is_library_class(kind) or not hasattr(value, "__dict__"):
        raise AuthorError(
            f"A case holds a {type(value).__name__}, which cannot be stored. Put its data in the "
            "case, and make it in the body of a `matches` or `holds` check."
        )
    file, name = inspect.getfile(kind), kind.__name__
    _require_own(kind.__module__, name, file)
    statements = checked_for_students(standalone(file, name, decorated=True), file, name)
    before, lines = source_of(statements), _without_imports(statements)
    if value is kind:
        return _made(name, f"return {name}", {}, before, lines)
    state = stored(vars(value))
    body = f"made = object.__new__({name})\nvars(made).update(state)\nreturn made"
    shown = ", ".join(f"{key}={_short(item)}" for key, item in state.items())
    return _made(f"{name}({shown})", body, {"state": state}, before, lines)


def _require_own(module: str, name: str, file: str) -> None:
    package = str(module).partition(".")[0]
    if package == "reference":
        raise AuthorError(
            f"A case holds {name} of the reference, whose source would then be in the handout. "
            "Define the function in the checks file, or pass `student.NAME` in the body of a check."
        )
    if package in sys.stdlib_module_names or "-packages" in file or not Path(file).is_file():
        raise AuthorError(
            f"A case holds {module}.{name}, which cannot be stored. Call it from a function or "
            "a lambda of the checks file, and put that in the case."
        )


@lru_cache(maxsize=256)
def _sources(
    file: str, node: Definition, held: tuple[str, ...]
) -> tuple[str, tuple[str, ...], str]:
    """What the function needs of its file, the same for showing, and its own bare definition."""
    bare = _bare(node)
    source = portable(bare)
    maker = _MAKER.format(parameters=", ".join(held), body=textwrap.indent(source, "    "))
    needed = needed_by(file, ast.parse(maker).body[0])
    checked_for_students([*needed, bare], file, getattr(node, "name", "A lambda"))
    return source_of(needed), _without_imports(needed), source


def _bare(node: Definition) -> Any:
    """Without decorators and defaults, which were evaluated when the function was made."""
    bare: Any = copy.deepcopy(node)
    bare.decorator_list, bare.args.defaults = [], []
    bare.args.kw_defaults = [None] * len(bare.args.kwonlyargs)
    return bare


def _with_defaults(node: Definition, defaults: tuple[Any, ...], keywords: dict[str, Any]) -> str:
    shown = _bare(node)
    shown.args.defaults = [ast.Name(_short(item), ast.Load()) for item in defaults]
    shown.args.kw_defaults = [
        ast.Name(_short(keywords[each.arg]), ast.Load()) if each.arg in keywords else None
        for each in shown.args.kwonlyargs
    ]
    return ast.unparse(shown)


def _without_imports(statements: list[ast.stmt]) -> tuple[str, ...]:
    kept = (each for each in statements if not isinstance(each, (ast.Import, ast.ImportFrom)))
    return tuple(map(ast.unparse, kept))


def _short(value: Any) -> str:
    text = typed(value)
    return text if len(text) <= MAX_TYPED else "..."


def _definition(code: CodeType) -> Definition:
    found = _definitions(code.co_filename, code.co_firstlineno, code.co_name)
    if len(found) > 1:  # several lambdas on one line
        found = [pair for pair in found if _essence(pair[1]) == _essence(code)]
    if not found:
        raise AuthorError(f"The source of {code.co_name} in {code.co_filename} cannot be found.")
    return found[0][0]


@lru_cache(maxsize=256)
def _definitions(file: str, line: int, name: str) -> list[tuple[Definition, CodeType]]:
    """Those of this name on this line, each with its code.

    Each is moved to a line of its own, far down, so that its code can be told from the others'.
    """
    tree = ast.parse(Path(file).read_text(encoding="utf-8-sig"))
    moved: dict[int, Definition] = {}
    for node in ast.walk(tree):
        if isinstance(node, (ast.FunctionDef, ast.Lambda)):
            decorators = getattr(node, "decorator_list", [])
            first = min(part.lineno for part in (node, *decorators))
            if (first, getattr(node, "name", "<lambda>")) == (line, name):
                far = 1_000_000 + len(moved)
                for part in (node, *decorators[:1]):
                    part.lineno = part.end_lineno = far
                    part.col_offset = part.end_col_offset = 0
                moved[far] = node
    codes = codes_in(compile(tree, file, "exec", dont_inherit=True))
    return [(moved[c.co_firstlineno], c) for c in codes if c.co_firstlineno in moved]


def codes_in(outer: CodeType) -> list[CodeType]:
    """A piece of code, and that of every function and class that is defined inside it."""
    codes = [outer]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return codes


def _essence(code: CodeType) -> tuple[Any, ...]:
    """All that a piece of code does, without where it stands."""
    constants = [_essence(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts]
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, constants
