"""Every result that a random function of the staff's can give, with its probability.

The function is run against a generator that walks through all possible draws. Students' code
never meets this generator.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np

from ..errors import AuthorError

MAX_PATHS = 3000


class TooManyPaths(Exception):
    pass


class _Walker:
    """A generator whose draws follow one path through the tree of all possible draws."""

    def __init__(self) -> None:
        self.path: list[list[int]] = []  # each draw's value, and how many it could have taken
        self.depth = 0

    def advance(self) -> bool:
        """Moves to the next path, as an odometer does. False once all have been taken."""
        del self.path[self.depth :]
        while self.path and self.path[-1][0] + 1 == self.path[-1][1]:
            self.path.pop()
        if self.path:
            self.path[-1][0] += 1
        self.depth = 0
        return bool(self.path)

    def pick(self, count: int) -> int:
        if self.depth == len(self.path):
            self.path.append([0, count])
        self.depth += 1
        return self.path[self.depth - 1][0]

    def integers(self, low: int, high: int | None = None, size: Any = None) -> Any:
        return self.choice(np.arange(low) if high is None else np.arange(low, high), size)

    def choice(self, a: Any, size: Any = None, replace: bool = True) -> Any:
        items = np.arange(a) if np.ndim(a) == 0 else np.asarray(a)
        left = list(range(len(items)))
        take = left.__getitem__ if replace else left.pop
        chosen = [take(self.pick(len(left))) for _ in range(1 if size is None else np.prod(size))]
        return items[chosen[0] if size is None else np.array(chosen, dtype=int).reshape(size)]

    def permutation(self, x: Any) -> Any:
        return self.choice(x, x if np.ndim(x) == 0 else len(x), replace=False)

    def shuffle(self, x: Any) -> None:
        x[:] = self.permutation(x)

    def __getattr__(self, name: str) -> Any:
        raise AuthorError(
            f"Schedules cannot be listed for a reference that draws with `{name}`. Use "
            "permutation, shuffle, choice, or integers (randint)."
        )


def outcomes(run: Callable[[Any], Any]) -> list[tuple[Any, float]]:
    """`run` is given the generator, which also stands in for the global `np.random`."""
    rng = _Walker()
    replaced = {name: getattr(rng, name) for name in ("choice", "permutation", "shuffle")}
    found = []
    with mock.patch.multiple(np.random, randint=rng.integers, **replaced):
        while True:
            result = run(rng)
            chance = 1 / np.prod([count for _, count in rng.path[: rng.depth]], dtype=float)
            found.append((result, float(chance)))
            if len(found) > MAX_PATHS or chance < 1 / MAX_PATHS:
                raise TooManyPaths
            if not rng.advance():
                return found
