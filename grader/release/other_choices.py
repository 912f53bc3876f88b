"""NumPy's functions, each making another of the choices that are equally right.

`validate` hands this file in beside the reference, so it imports nothing of the grader.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

# For each decomposition, the parts of its result whose signs may be flipped together.
SIGNED = {"svd": (0, 2), "eigh": (1,), "eig": (1,), "qr": (0, 1)}
TIE_BREAKERS = ("argmin", "argmax", "argsort")
STABLE_SORT = "a stable argsort"


def otherwise(function: Any, name: str) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        if name in SIGNED:
            return _with_other_signs(function(*arguments, **keywords), name)
        holder = getattr(function, "__self__", None)
        if name == STABLE_SORT:
            if function is np.argsort or hasattr(holder, "dtype"):
                return function(*arguments, kind="stable", **keywords)
            return function(*arguments, **keywords)
        if isinstance(holder, np.ndarray):
            return _last_of_ties(name, holder, *arguments, **keywords)
        if function is getattr(np, name):
            return _last_of_ties(name, *arguments, **keywords)
        return function(*arguments, **keywords)

    return call


def _with_other_signs(result: Any, name: str) -> Any:
    if not isinstance(result, tuple):  # singular values or eigenvalues alone
        return result
    parts = [-part if index in SIGNED[name] else part for index, part in enumerate(result)]
    if name == "eig":  # unlike eigh, it promises no order
        backwards = list(range(parts[0].shape[-1]))[::-1]
        parts = [part[..., backwards] for part in parts]
    return result._make(parts) if hasattr(result, "_make") else type(result)(parts)


def _last_of_ties(name: str, a: Any, *arguments: Any, **keywords: Any) -> Any:
    axis = arguments[0] if arguments else keywords.get("axis", -1 if name == "argsort" else None)
    last = np.size(a, axis) - 1
    return last - getattr(np, name)(np.flip(a, axis), *arguments, **keywords)
