"""Values as a student would type or read them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from . import codec
from .tree import MISFIT, Path, as_array
from .types import ADAPTERS, StoredFunction, adapter_name, plain

MAX_ITEMS = 40
MAX_SHOWN = 1200
MAX_TYPED = 2000  # characters of one argument
MAX_TYPED_NUMBERS = 200


class Variable(str):
    """Stands for a value in a printed call, which has that value under this name."""

    __repr__ = str.__str__


def typed(value: Any) -> str:
    """Source that rebuilds an argument exactly."""
    if type(value) is np.ndarray:
        if not value.size:
            return f"np.zeros({value.shape}, dtype=np.{value.dtype})"
        is_default = value.dtype in (float, int, bool, complex) or value.dtype.kind not in "iufc"
        text = repr(value.tolist())
        if value.dtype.kind == "f":
            text = text.replace("inf", "np.inf").replace("nan", "np.nan")
        return f"np.array({text})" if is_default else f"np.array({text}, dtype=np.{value.dtype})"
    if isinstance(value, list):
        return f"[{', '.join(map(typed, value))}]"
    if isinstance(value, tuple):
        return f"({typed(value[0])},)" if len(value) == 1 else f"({', '.join(map(typed, value))})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{typed(key)}: {typed(item)}" for key, item in value.items()) + "}"
    if (adapter := ADAPTERS.get(adapter_name(value))) and adapter.typed:
        return adapter.typed(value)
    if isinstance(value, codec.Handle):
        return value.type_name.lower()
    return repr(value.item() if type(value) in (np.float64, np.int64) else value)


def definitions_in(value: Any) -> list[str]:
    """The statements that define the functions in a value, each once."""
    if isinstance(value, StoredFunction):
        return list(value.preamble)
    if not isinstance(value, (list, tuple, dict)):
        return []
    items = value.values() if isinstance(value, dict) else value
    return list(dict.fromkeys(line for item in items for line in definitions_in(item)))


def call_text(
    function: str, arguments: Sequence[Any], names: Sequence[str] = (), keywords: Sequence[str] = ()
) -> str:
    """Lines that can be pasted: the functions among the arguments, and then the call."""
    call = call_expression(function, arguments, names, keywords)
    return "\n".join([*definitions_in(arguments), call])


def call_expression(
    function: str, arguments: Sequence[Any], names: Sequence[str] = (), keywords: Sequence[str] = ()
) -> str:
    """The last arguments are passed by `keywords`."""
    names = [*names, *[""] * len(arguments)]
    parts = []
    for argument in arguments:
        is_long = getattr(plain(argument), "size", 0) > MAX_TYPED_NUMBERS
        part = "" if is_long else typed(argument)
        if is_long or len(part) > MAX_TYPED:
            part = f"<{kind_of(argument)}, too long to print>"
        parts.append(part)
    for index, keyword in enumerate(keywords, len(parts) - len(keywords)):
        parts[index], names[index] = f"{keyword}={parts[index]}", ""
    one_line = f"{function}({', '.join(parts)})"
    if len(one_line) <= 92:
        return one_line
    lines = [f"{function}("]
    for part, name in zip(parts, names):
        if len(part) > 80 and part.startswith(("np.array([[", "torch.tensor([[")):
            part = _in_lines(part)
        elif len(part) > 80 and part.startswith("{"):  # a line for each array in a dict
            part = re.sub(r"\), (?='\w[\w.]*': )", "),\n     ", part)
        lines.append(f"    {part},  # {name}" if name else f"    {part},")
    return "\n".join([*lines, ")"])


def _in_lines(array: str) -> str:
    """A typed matrix with a line for each row; with more axes, a line for each matrix."""
    opening = array[: len(array) - len(array.partition("(")[2].lstrip("["))]
    between = r"(\]\]+,) (\[+)" if opening.count("[") > 2 else r"(\],) (\[)"
    return re.sub(between, lambda gap: f"{gap[1]}\n{gap[2].rjust(4 + len(opening))}", array)


def index_text(path: Path, index: tuple[int, ...]) -> str:
    """How to reach one number of a value, such as `[1][0, 2]`."""
    keys = "".join(f"[{key!r}]" for key in path)
    return keys + str(list(index)) if index else keys


def shape_words(shape: tuple[int, ...]) -> str:
    return f"shape {shape}" if shape else "a single number"


def shown(value: Any, digits: int = 6) -> str:
    text = _shown(value, digits, 0)
    return text if len(text) <= MAX_SHOWN else text[:MAX_SHOWN] + "..."


def kind_of(value: Any) -> str:
    """What a value is, in words that go by its own type."""
    if isinstance(value, (list, tuple, dict, set)):
        name = next(kind.__name__ for kind in (list, tuple, dict, set) if isinstance(value, kind))
        if not value:
            return f"an empty {name}"
        array = as_array(value) if name == "list" else None
        if array is not None and array.ndim > 1:
            return f"a nested list of {shape_words(array.shape)}"
        return f"a {name} of {len(value)}"
    if (array := as_array(value)) is not None:
        noun = "a tensor" if adapter_name(value) == "tensor" else "an array"
        return f"{noun} of {shape_words(array.shape)}" if array.ndim else "a single number"
    if value is None or value is MISFIT:
        return "None" if value is None else "missing"
    return f"a {value.type_name if isinstance(value, codec.Handle) else type(value).__name__}"


def _shown(value: Any, digits: int, depth: int) -> str:
    if depth > 3:
        return "..."
    value = plain(value)
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) is np.ndarray:
        if value.ndim == 0 or value.dtype.kind not in "biufc" or not value.size:
            return _shown(
                value.ravel()[:MAX_ITEMS].tolist() if value.ndim else value.item(), digits, depth
            )
        if value.ndim > 4:  # NumPy's summary would still print 6 ** ndim entries
            return kind_of(value)
        number: Any = dict.fromkeys(["float_kind", "complex_kind"], partial(_number, digits=digits))
        return np.array2string(value, 80, separator=", ", threshold=200, formatter=number)
    if isinstance(value, (float, complex)):
        return _number(value, digits)
    if isinstance(value, dict):
        pairs = islice(value.items(), MAX_ITEMS)
        items = [
            _hanging(f"{_shown(k, digits, depth + 1)}: ", _shown(v, digits, depth + 1))
            for k, v in pairs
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
    if len(value) > MAX_ITEMS:
        items.append("...")
    separator = ",\n" if any("\n" in item for item in items) else ", "
    return _hanging(brackets[0], separator.join(items) + brackets[1])


def _hanging(opening: str, text: str) -> str:
    """Keeps the lines of a matrix under each other."""
    return opening + text.replace("\n", "\n" + " " * len(opening))


def _number(value: Any, digits: int) -> str:
    return f"{value + 0.0:.{digits}g}"  # adding zero turns -0 into 0
