"""Other ways to write a function of the reference: wrong ones with a name, and right ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..errors import AuthorError


@dataclass(frozen=True)
class Alternative:
    target: Any  # the reference's function or class that it replaces
    code: Any
    is_mistake: bool
    approximate: bool = False
    schedule: bool = False

    @property
    def id(self) -> str:
        words = "".join(f"-{c.lower()}" if c.isupper() else c for c in self.code.__name__)
        return words.replace("_", "-").strip("-")

    @property
    def hint(self) -> str:
        return " ".join((self.code.__doc__ or "").split())


def mistake(target: Any) -> Callable[[Any], Alternative]:
    """Marks a wrong version of `target`. Its name is its id, and its docstring the hint."""

    def mark(code: Any) -> Alternative:
        if not code.__doc__:
            raise AuthorError(f"The mistake {code.__name__} needs a docstring: students read it.")
        return Alternative(target, code, is_mistake=True)

    return mark


def variant(
    target: Any, *, approximate: bool = False, schedule: bool = False
) -> Callable[[Any], Alternative]:
    """Marks a correct version of `target`, which must earn full marks.

    An `approximate` one widens the tolerance of values until it passes, and may lose stability
    points. A `schedule` adds its way of sampling to the legal ones.
    """
    return lambda code: Alternative(
        target, code, is_mistake=False, approximate=approximate, schedule=schedule
    )
