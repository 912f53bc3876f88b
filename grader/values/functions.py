"""Making a function again from the source that the bank holds.

Decoding gives only the text. It becomes code here, and only for the bank's own checks and
cases. A worker is never sent a stored function, and is ended if it sends one.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from . import tolerances
from .codec import decode
from .types import StoredFunction


def revived(value: Any) -> Any:
    """A value from the bank, with a new function in the place of each stored one."""
    if type(value) is not StoredFunction:
        return with_items(value, revived)
    made = _maker(value.source)(**revived(decode(value.values)))
    if value.is_own:
        with contextlib.suppress(AttributeError):  # a bound method takes no attribute
            assign: Any = setattr if isinstance(made, type) else object.__setattr__  # if frozen too
            assign(made, "_stored_function", value)
    return made


def stored_form(value: Any) -> StoredFunction | None:
    """What a function was revived from."""
    if not type(value).__dictoffset__:  # it has no attributes of its own, or is a proxy
        return None
    return vars(value).get("_stored_function")


def with_items(value: Any, change: Callable[[Any], Any]) -> Any:
    """A list, tuple or dict with `change` applied to its items. Anything else as it is."""
    if type(value) is dict:
        return {key: change(item) for key, item in value.items()}
    return type(value)(map(change, value)) if type(value) in (list, tuple) else value


@lru_cache
def compiled(source: str, name: str) -> Callable[..., Any]:
    """A function of the author's, such as a check's body, made from the text in the bank."""
    # These two may have come by `from grader import *`, which the source does not repeat.
    namespace: dict[str, Any] = {"close": tolerances.close, "at_most": tolerances.at_most}
    exec(compile(source, "<check>", "exec", optimize=0), namespace)
    return namespace[name]


@lru_cache(maxsize=256)
def _maker(source: str) -> Callable[..., Any]:
    namespace: dict[str, Any] = {}
    exec(compile(source, "<case>", "exec", optimize=0), namespace)
    return namespace["_make"]
