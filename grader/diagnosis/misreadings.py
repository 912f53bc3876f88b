"""Mistakes that any function can have: a count that is off by one, a rate or weight rescaled."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

_Misread = Callable[[Any, int], Any]  # of the argument, given the number of rows of the data
_OFF_BY_ONE = "Look for a range, an index or a comparison that is off by one."
_COUNTS: dict[str, tuple[_Misread, str]] = {
    "one-too-many": (lambda n, _: n + 1, f"larger by 1. {_OFF_BY_ONE}"),
    "one-too-few": (lambda n, _: n - 1, f"smaller by 1. {_OFF_BY_ONE}"),
    "stops-after-one": (
        lambda n, _: min(n, 1),
        "1. Is a return inside the loop, or a loop missing?",
    ),
}
_AMOUNTS: dict[str, tuple[_Misread, str]] = {
    "argument-as-zero": (lambda x, _: 0.0, "0, so it has no effect on what you return."),
    "argument-as-one": (lambda x, _: 1.0, "1, whatever value is passed."),
    "argument-doubled": (lambda x, _: 2 * x, "twice as large: look for a stray factor of 2."),
    "argument-halved": (lambda x, _: x / 2, "half as large: look for a missing 2 or a stray half."),
    "argument-negated": (lambda x, _: -x, "of the opposite sign."),
    "argument-over-rows": (lambda x, rows: x / rows, "divided by the number of rows of the data."),
    "argument-times-rows": (
        lambda x, rows: x * rows,
        "multiplied by the number of rows of the data.",
    ),
}


class Misreading(NamedTuple):
    """The reference, with one of its arguments changed before it is called."""

    id: str
    hint: str
    code: Callable[..., Any]


def misreadings(function: Callable[..., Any], example: dict[str, Any]) -> Iterator[Misreading]:
    for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind is parameter.KEYWORD_ONLY:
            continue
        changes = {int: _COUNTS, float: _AMOUNTS}.get(type(example.get(name)), {})
        for mistake_id, (change, words) in changes.items():
            hint = f"Your code acts as if {name} were {words}"
            yield Misreading(mistake_id, hint, _misreading(function, position, change))


def _misreading(
    function: Callable[..., Any], position: int, change: _Misread
) -> Callable[..., Any]:
    def misread(*arguments: Any, **keywords: Any) -> Any:
        rows = next((len(item) for item in arguments if getattr(item, "ndim", 0) == 2), 1)
        changed = change(arguments[position], rows)
        return function(*arguments[:position], changed, *arguments[position + 1 :], **keywords)

    return misread
