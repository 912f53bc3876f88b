"""Hypothesis strategies for numerical problems.

Hypothesis draws the sizes and a seed, and NumPy fills the arrays. Entry-by-entry draws are slow
and mostly give singular matrices.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from ..kinds.spec import Case
from ..values.codec import Rng

T = TypeVar("T")
MAX_CONDITION = 20  # of a data matrix, so at most 400 for its normal equations
MAX_SCORE = 6  # of X @ theta: short of where exponentials lose digits or are clipped

# Hypothesis favours small seeds. Each search salts them, or hidden cases would repeat public ones.
salt = ContextVar("salt", default=0)
# Where two parts of a case come from like strategies, it spends most of its tries copying one onto
# the other: hence two kinds of digit here, and `builds` rather than `map` below.
_seeds = st.builds(
    lambda high, low: salt.get() + 100 * high + low, st.integers(0, 99), st.sampled_from(range(100))
)
generators: SearchStrategy[Rng] = st.builds(lambda seed: Rng(seed % 10_000), _seeds)


class Numbers(np.random.Generator):
    """A seeded generator. On the grid it gives round numbers, which make readable examples."""

    def __init__(self, seed: int, on_grid: bool) -> None:
        super().__init__(np.random.PCG64(seed))
        self.on_grid = on_grid

    def reals(self, shape: int | tuple[int, ...], low: float = -2, high: float = 2) -> np.ndarray:
        if self.on_grid:
            step = 2.0 ** np.floor(np.log2((high - low) / 3))
            return self.integers(np.ceil(low / step), np.floor(high / step) + 1, shape) * step
        return self.uniform(low, high, shape).round(max(3, 2 - int(np.log10(high - low))))


def seeded(make: Callable[..., T], *, grid: bool = True, **sizes: Any) -> SearchStrategy[T]:
    """Calls `make(numbers, **sizes)`. A size is a strategy, a `(low, high)` range or a constant."""
    drawn = {
        name: _sizes(*size) if isinstance(size, tuple) else _strategy(size)
        for name, size in sizes.items()
    }
    styles = st.sampled_from([True, False, False] if grid else [False])

    def build(on_grid: bool, *draws: Any) -> T:
        return make(Numbers(draws[-1], on_grid), **dict(zip(drawn, draws)))

    return st.builds(build, styles, *drawn.values(), _seeds)


def arguments(*bundles: SearchStrategy[Case], **named: Any) -> SearchStrategy[Case]:
    """Joins strategies of cases and of single arguments. Anything else is a constant."""

    def join(*draws: Any) -> Case:
        joined = {name: value for part in draws[: len(bundles)] for name, value in part.items()}
        return joined | dict(zip(named, draws[len(bundles) :]))

    return st.builds(join, *bundles, *map(_strategy, named.values()))


def reals(low: float, high: float) -> SearchStrategy[float]:
    """Numbers that print briefly and shrink toward `low`."""
    return st.sampled_from([float(f"{value:.3g}") for value in np.linspace(low, high, 91)])


def vectors(
    length: tuple[int, int] = (1, 8), low: float = -3, high: float = 3
) -> SearchStrategy[np.ndarray]:
    return seeded(lambda numbers, n: numbers.reals(n, low, high), n=length)


def regression_problems(
    rows: tuple[int, int] = (2, 12),
    columns: tuple[int, int] = (2, 5),
    *,
    names: tuple[str, str, str] = ("theta", "X", "y"),
    full_rank: bool = False,
    grid: bool = True,
) -> SearchStrategy[Case]:
    """Weights, data whose first column is all ones, and real targets."""

    def make(numbers: Numbers, n: int, m: int) -> Case:
        X = _data(numbers, n, m, full_rank)
        y = X @ numbers.reals(m) + numbers.reals(len(X))
        return dict(zip(names, (numbers.reals(m), X, y.round(3))))

    return seeded(make, grid=grid, n=rows, m=columns)


def classification_problems(
    rows: tuple[int, int] = (2, 12),
    columns: tuple[int, int] = (2, 5),
    *,
    names: tuple[str, str, str] = ("theta", "X", "y"),
    full_rank: bool = False,
    grid: bool = True,
    max_score: float = MAX_SCORE,
) -> SearchStrategy[Case]:
    """As `regression_problems`, with labels 0 and 1 and with `|X @ theta| <= max_score`."""

    def make(numbers: Numbers, n: int, m: int) -> Case:
        X, theta = _data(numbers, n, m, full_rank), numbers.reals(m)
        while np.abs(X @ theta).max() > max_score:
            theta = (theta / 2).round(6 if numbers.on_grid else 3)
        y = numbers.integers(0, 2, len(X)).astype(float)
        if full_rank:  # with one class only, there is no finite optimum
            y[:2] = numbers.permutation(2)
        return dict(zip(names, (theta, X, y)))

    return seeded(make, grid=grid, n=rows, m=columns)


def _data(numbers: Numbers, rows: int, columns: int, full_rank: bool) -> np.ndarray:
    rows = max(rows, columns + 1) if full_rank else rows
    while True:
        X = np.column_stack([np.ones(rows), numbers.reals((rows, columns - 1))])
        if not full_rank or np.linalg.cond(X) < MAX_CONDITION:
            return X


def _sizes(low: int, high: int) -> SearchStrategy[int]:
    """Shrinks toward two rather than one, since an axis of length one shows little."""
    return st.sampled_from(sorted(range(low, high + 1), key=lambda size: (size < 2, size)))


def _strategy(value: Any) -> SearchStrategy[Any]:
    return value if isinstance(value, SearchStrategy) else st.just(value)
