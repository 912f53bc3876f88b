"""Forms that students write for one another, as a table of patterns."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from . import kinds
from .change import Change, operand

# What was written, the kind of edit, and what may have been meant at what cost. A, B, C and M
# stand for any expression.
_CONFUSIONS: list[tuple[str, str, dict[str, float]]] = [
    ("A * B", kinds.OPERATOR, {"np.outer(A, B)": 4}),
    ("A @ B", kinds.ORDER, {"B.T @ A": 4, "np.outer(A, B)": 4}),
    ("A @ B.T", kinds.ORDER, {"A.T @ B": 2}),
    ("A.T @ B", kinds.ORDER, {"A @ B.T": 2}),
    ("M.dot(A, B)", kinds.OPERATOR, {"A * B": 3}),
    ("A ** -1", kinds.OPERATOR, {"np.linalg.inv(A)": 2.5}),
    ("1 / A", kinds.OPERATOR, {"np.linalg.inv(A)": 4}),
    ("-A + B", kinds.PARENTHESES, {"-(A + B)": 2.5}),
    ("-A - B", kinds.PARENTHESES, {"-(A - B)": 2.5}),
    ("(A + B) / C", kinds.PARENTHESES, {"A / C + B": 2.9}),
    ("A / C + B", kinds.PARENTHESES, {"(A + B) / C": 3.2}),
    ("M(-A)", kinds.PARENTHESES, {"-M(A)": 3}),
    ("M.log(1 + M.exp(A))", kinds.STABILITY, {"np.logaddexp(0, A)": 3}),
    ("M.log(M.exp(A) + 1)", kinds.STABILITY, {"np.logaddexp(0, A)": 3}),
    ("M.exp(A) / B", kinds.STABILITY, {"1 / (1 + np.exp(-A))": 4}),
    ("A if B else C", kinds.CONDITION, {"C if B else A": 2, "A": 5, "C": 5}),
    ("A == B or C", kinds.CONDITION, {"A == B or A == C": 2}),
    ("A == ()", kinds.CONDITION, {"len(A) == 0": 2.5}),
    ("A == []", kinds.CONDITION, {"len(A) == 0": 2.5}),
    ("A[B]", kinds.INDEX, {"A": 2.4, "A[:, B]": 3, "A[[B]]": 4.5, "A[B:]": 4.5, "A[:B]": 4.5}),
    ("A[B, C]", kinds.INDEX, {"A[B]": 3.5, "A[C]": 3.5}),
    ("A[B][C]", kinds.ORDER, {"A[C][B]": 2.5, "A[B, C]": 4}),
    ("len(A)", kinds.SHAPE, {"A.shape[1]": 2.5, "A.size": 2.5}),
    ("A.size", kinds.SHAPE, {"len(A)": 2, "A.shape[1]": 2}),
    ("A.shape", kinds.SHAPE, {"len(A)": 2, "A.shape[1]": 2}),
    ("M.ones((A, B))", kinds.FUNCTION, {"np.eye(A)": 3}),
    ("M.int", kinds.TYPE, {"int": 1}),
    ("M.float", kinds.TYPE, {"float": 1}),
    ("M.bool", kinds.TYPE, {"bool": 1}),
    ("range(A)", kinds.INDEX, {"range(1, A)": 2.8, "range(1, A + 1)": 2.8}),
    ("range(A)", kinds.ORDER, {"reversed(range(A))": 4, "np.random.permutation(A)": 4.5}),
    ("M.arange(A)", kinds.ORDER, {"np.random.permutation(A)": 4.5}),
    ("A.reverse()", kinds.FUNCTION, {"A[::-1]": 2.5}),
    ("A == B", kinds.OPERATOR, {"A = B": 1}),
    ("print(A)", kinds.RETURN, {"return A": 2}),
    ("A = B", kinds.KEPT, {"A.append(B)": 5}),
    ("A += B", kinds.OPERATOR, {"A.append(B)": 4.5}),
    ("return A, B", kinds.RETURN, {"return A": 3, "return B": 3}),
    ("return A", kinds.LOOP, {"break": 4, "continue": 4}),
]
_STATEMENTS = ("A == B", "print(A)")  # these are meant where they stand on a line of their own


def confusions(node: ast.AST, numpy: str | None) -> Iterator[Change]:
    """`numpy` is the name under which the file imports it, if it does."""
    for written, kind, meant in _CONFUSIONS:
        parts: dict[str, ast.AST] = {}
        if not _matches(_pattern(written), node, parts):
            continue
        for template, cost in meant.items():
            if numpy or "np." not in template:
                words = re.split(r"\b([ABCM])\b", template.replace("np.", f"{numpy}."))
                words[1::2] = [operand(parts[letter]) for letter in words[1::2]]
                yield Change("".join(words), kind, cost)


@cache
def _pattern(text: str) -> ast.AST:
    statement = ast.parse(text).body[0]
    if isinstance(statement, ast.Expr) and text not in _STATEMENTS:
        return statement.value
    return statement


def _matches(pattern: Any, node: Any, parts: dict[str, ast.AST]) -> bool:
    """Notes in `parts` what each letter stands for."""
    if isinstance(pattern, ast.Name) and pattern.id.isupper() and node is not None:
        parts[pattern.id] = node
        return True
    if type(pattern) is not type(node):
        return False
    if isinstance(pattern, ast.AST):
        fields = (field for field in pattern._fields if field != "ctx")
        return all(_matches(getattr(pattern, at), getattr(node, at), parts) for at in fields)
    if isinstance(pattern, list):
        return len(pattern) == len(node) and all(map(_matches, pattern, node, [parts] * len(node)))
    return pattern == node
