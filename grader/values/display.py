"""Values as a student would type or read them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from ..sandbox.protocol import Call
from . import codec
from .tree import as_array, shape_words

MAX_ITEMS = 40
MAX_SHOWN = 1200
MAX_TYPED = 6000
MAX_TRANSCRIPT = 8


def typed(value: Any) -> str:
    """Source that rebuilds an argument exactly."""
    if type(value) is np.ndarray:
        if not value.size:
            return f"np.zeros({value.shape}, dtype={'float' if value.dtype.kind == 'f' else 'int'})"
        return f"np.array({value.tolist()!r})"
    if isinstance(value, list):
        return f"[{', '.join(map(typed, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(typed, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{typed(key)}: {typed(item)}" for key, item in value.items()) + "}"
    if codec.is_pandas(value, "DataFrame"):
        return f"pd.DataFrame({value.to_dict('list')!r})"
    if codec.is_pandas(value, "Series"):
        return f"pd.Series({value.tolist()!r})"
    if isinstance(value, codec.Handle):
        return value.type_name.lower()
    return repr(value)


def call_text(function: str, arguments: list[Any], names: Sequence[str] = ()) -> str:
    parts = [typed(argument) for argument in arguments]
    if sum(map(len, parts)) > MAX_TYPED:
        return f"{function}(...)  # the arguments are too long to print"
    one_line = f"{function}({', '.join(parts)})"
    if len(one_line) <= 92:
        return one_line
    lines = [f"{function}("]
    for part, name in zip_longest(parts, names[: len(parts)]):
        if len(part) > 80 and part.startswith("np.array([["):
            part = part.replace("], [", "],\n" + " " * 14 + "[")
        lines.append(f"    {part}," + f"  # {name}" * bool(name))
    return "\n".join([*lines, ")"])


def transcript_text(calls: list[Call]) -> str:
    """The calls that a script made, as lines that could be typed."""
    lines, pending = [], ""
    for call in calls:
        arguments = codec.decode(call.arguments)
        if call.function in (".get", ".function"):
            lines += [pending] * bool(pending)
            pending = ".".join([*map(typed, arguments[:-1]), arguments[-1]])
        elif call.function == ".call":
            keywords = [_Verbatim(f"{name}={typed(item)}") for name, item in arguments[2].items()]
            lines.append(_assigned(pending, call_text(pending, arguments[1] + keywords)))
            pending = ""
        elif call.function == ".set":
            lines.append(f"{typed(arguments[0])}.{arguments[1]} = {typed(arguments[2])}")
        elif call.function != ".operate":
            lines.append(_assigned(call.function, call_text(call.function, arguments)))
    lines += [pending] * bool(pending)
    if len(lines) > MAX_TRANSCRIPT:
        lines[MAX_TRANSCRIPT - 2 : -1] = ["..."]
    return "\n".join(lines)


def _assigned(callee: str, call: str) -> str:
    return f"{callee.lower()} = {call}" if callee[:1].isupper() else call


class _Verbatim(str):
    __repr__ = str.__str__


def shown(value: Any, digits: int = 6) -> str:
    text = _shown(value, digits, 0)
    return text[:MAX_SHOWN] + "..." * (len(text) > MAX_SHOWN)


def kind_of(value: Any) -> str:
    if isinstance(value, (tuple, dict)):
        return f"a {type(value).__name__} of {len(value)}"
    if (array := as_array(value)) is not None:
        if array.shape == (0,):
            return "empty"
        return f"an array of {shape_words(array.shape)}" if array.ndim else "a single number"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if value is None:
        return "None"
    return f"a {value.type_name if isinstance(value, codec.Handle) else type(value).__name__}"


def _shown(value: Any, digits: int, depth: int) -> str:
    if depth > 3:
        return "..."
    if type(value) is np.ndarray:
        if value.ndim == 0 or value.dtype.kind not in "biuf" or not value.size:
            return _shown(
                value.ravel()[:MAX_ITEMS].tolist() if value.ndim else value.item(), digits, depth
            )
        if value.ndim > 4:  # NumPy's summary would still print 6 ** ndim entries
            return kind_of(value)
        number: Any = {"float_kind": lambda item: f"{item + 0.0:.{digits}g}"}
        return np.array2string(value, 80, separator=", ", threshold=200, formatter=number)
    if isinstance(value, float):
        return f"{value + 0.0:.{digits}g}"
    if isinstance(value, dict):
        pairs = islice(value.items(), MAX_ITEMS)
        items = [
            f"{_shown(k, digits, depth + 1)}: {_shown(v, digits, depth + 1)}" for k, v in pairs
        ]
    elif isinstance(value, (list, tuple, set)):
        items = [_shown(item, digits, depth + 1) for item in islice(value, MAX_ITEMS)]
    elif isinstance(value, codec.Handle):
        return f"<{value.type_name} object>"
    elif isinstance(value, int) and value.bit_length() > 200:
        return "a huge integer"
    elif isinstance(value, slice):
        return "a slice"
    else:
        return repr(value[:MAX_SHOWN] if isinstance(value, (str, bytes)) else value)
    brackets = {"list": "[]", "tuple": "()"}.get(type(value).__name__, "{}")
    items = sorted(items) if isinstance(value, set) else items
    return brackets[0] + ", ".join(items + ["..."] * (len(value) > MAX_ITEMS)) + brackets[1]
