"""Recording the values that the reference computes on its way to a result.

A student's expression that has such a value is most likely right, which narrows the search for
the faulty line. Only digests are kept, and only of public cases.
"""

from __future__ import annotations

import ast
import contextlib
import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from msgspec import msgpack

from ..kinds.reference import Reference
from ..kinds.stored_functions import codes_in
from ..kinds.trial import Trial, Verdict
from ..sandbox.editing import MAX_DIGESTS, PROBE, digest, floats_in

CASES = 12
VALUES_OF_AN_EXPRESSION = 3 * MAX_DIGESTS  # a helper may be called from several places


def packed_landmarks(
    verdict: Verdict, reference: Reference, run: Callable[[Trial], object]
) -> bytes:
    """The digests of some small cases, by index. `verdict` is the reference's own."""
    trial = verdict.trial
    compared = [at for at in trial.typical_cases() if trial.expected(at, verdict.cases[at])]
    found: set[int] = set()
    evaluations = Counter[str]()

    def note(place: str, is_term: bool, value: Any) -> Any:
        evaluations[place] += 1
        if evaluations[place] <= VALUES_OF_AN_EXPRESSION:
            own = digest(floats_in(value))
            found.update([own, -own] if is_term else [own])
        return value

    landmarks = {}
    with contextlib.ExitStack() as undo:
        for module in reference.modules.values():
            _add_probes(module, note, undo)
        for index in compared[:: len(compared) // CASES + 1]:
            found.clear()
            evaluations.clear()
            run(trial.subset([index]))
            landmarks[index] = sorted(found - {0})
    return msgpack.encode(landmarks)


def _add_probes(module: ModuleType, note: Callable[..., Any], undo: contextlib.ExitStack) -> None:
    vars(module)[PROBE] = note
    undo.callback(vars(module).pop, PROBE)
    for function in _functions_in(module):
        code = function.__code__
        if probed := _probed_code(module).get((code.co_name, code.co_firstlineno)):
            undo.callback(setattr, function, "__code__", code)
            function.__code__ = probed


def _functions_in(module: ModuleType) -> Iterator[FunctionType]:
    """Its own functions and methods."""
    for item in vars(module).values():
        for member in vars(item).values() if isinstance(item, type) else [item]:
            function = member.__func__ if isinstance(member, staticmethod) else member
            if isinstance(function, FunctionType) and function.__globals__ is vars(module):
                yield function


@lru_cache(maxsize=64)
def _probed_code(module: ModuleType) -> dict[tuple[str, int], CodeType]:
    """The code of each function, by name and line, with a probe around every operation."""
    tree = _ProbeWriter(module.__name__).visit(ast.parse(inspect.getsource(module)))
    codes = codes_in(compile(ast.fix_missing_locations(tree), inspect.getfile(module), "exec"))
    named = (code for code in codes if code.co_name != "<lambda>")  # a line may have several
    return {(code.co_name, code.co_firstlineno): code for code in named}


class _ProbeWriter(ast.NodeTransformer):
    """Passes the value of each operation and variable through the probe."""

    def __init__(self, module: str) -> None:
        self._module, self._count = module, 0
        self._terms: list[ast.expr] = []

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.pattern):  # it must stay a pattern
            return node
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            self._terms += [side for side in (node.left, node.right) if type(side) is not ast.Name]
        node = self.generic_visit(node)
        if not isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call | ast.Subscript | ast.Name):
            return node
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return node
        self._count += 1
        place = ast.Constant(f"{self._module} {self._count}")
        arguments: list[ast.expr] = [place, ast.Constant(node in self._terms), node]
        return ast.copy_location(ast.Call(ast.Name(PROBE, ast.Load()), arguments, []), node)
