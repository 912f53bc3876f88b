"""Hypothesis strategies for numerical problems.

Hypothesis draws the sizes and a seed, and NumPy fills the arrays. Entry-by-entry draws are slow
and mostly give singular matrices.

Most cases are small, so that a student can read them. A few are drawn at a realistic size: while
`growth` is set, every strategy here enlarges what it would have given.
"""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from ..kinds.spec import Case
from ..values.codec import Rng
from ..values.functions import with_items

T = TypeVar("T")
Mode = Literal["tall", "wide", "long"]
Range = tuple[int, int]

MAX_CONDITION = 20  # of a data matrix, so at most 400 for its normal equations
MAX_SCORE = 6  # of X @ theta: short of where exponentials lose digits or are clipped
REPEATS = 0.25  # the share of arrays in which one entry or row is a copy of another
LARGE_SIZES: dict[Mode, Range] = {"tall": (2051, 2199), "wide": (25, 39), "long": (205, 239)}
MIN_LARGE = 20  # a size that had to shrink below this shows nothing that small cases do not
# Hypothesis makes most cases by changing one draw of the last. With more ranges than this, they
# would go together by chance, such as a batch of one whenever there is no padding.
FEW_RANGES = 3
COUNT_NAMES = re.compile(r"(.*_)?(iters?|iterations|steps|epochs)")


@dataclass
class Growth:
    """The large case that is being drawn: many rows (tall), columns (wide) or steps (long).

    It is kept in a context variable so that it passes through `map`, `filter` and `arguments`.
    """

    mode: Mode
    share: float = 1  # of the full size, where that was too much work
    identical_rows: bool = False  # so that a random optimizer has only one right result
    grew: bool = False  # whether any strategy took part
    choices: int = 0  # how often the author's own `growing` or `always_small` has had its say

    def size(self, small: int, large: int) -> int:
        """An odd size, so that batches of a round size leave a remainder."""
        size = max(small, int(large * self.share) | 1)
        self.grew |= size > small and (self.share == 1 or size > MIN_LARGE)
        return size


growth: ContextVar[Growth | None] = ContextVar("growth", default=None)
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

    def __init__(self, seed: int, on_grid: bool, decimals: int = 3, may_tie: bool = True) -> None:
        super().__init__(np.random.PCG64(seed))
        self.on_grid, self.decimals, self.may_tie = on_grid, decimals, may_tie
        self._magnitudes: set[float] = set()  # of the numbers given so far

    def reals(self, shape: int | tuple[int, ...], low: float = -2, high: float = 2) -> np.ndarray:
        if self.on_grid:
            step = 2.0 ** np.floor(np.log2((high - low) / 3))
            return self.integers(np.ceil(low / step), np.floor(high / step) + 1, shape) * step
        exact = self.uniform(low, high, shape)
        decimals = max(self.decimals, 2 - int(np.log10(high - low)))
        if self.may_tie:
            return exact.round(decimals)
        short = exact.round(decimals).ravel()
        for index, magnitude in enumerate(np.abs(short).tolist()):
            if magnitude in self._magnitudes or (2 * magnitude).is_integer():
                short[index] = exact.flat[index].round(decimals + 5)
            self._magnitudes.add(magnitude)
        return short.reshape(exact.shape)[()]

    def with_repeats(self, values: np.ndarray) -> np.ndarray:
        """Now and then copies one entry, or one row of a matrix, over another."""
        if len(values) > 2 and self.random() < REPEATS:
            source, target = self.choice(len(values), 2, replace=False)
            values[target] = values[source]
        return values


def seeded(make: Callable[..., T], *, grid: bool = True, **sizes: Any) -> SearchStrategy[T]:
    """Calls `make(numbers, **sizes)`. A size is a strategy, a `(low, high)` range or a constant.

    With `grid=False`, `numbers.reals` gives no round number and none twice, so nothing ties.
    """
    ranges = {name: size for name, size in sizes.items() if isinstance(size, tuple)}
    from_seed = ranges if len(ranges) > FEW_RANGES else {}
    drawn = {name: _size_strategy(size) for name, size in sizes.items() if name not in from_seed}
    styles = st.sampled_from([True, False, False] if grid else [False])

    def build(on_grid: bool, *draws: Any) -> T:
        if growth.get() is None:
            numbers = Numbers(draws[-1], on_grid, may_tie=grid)
        else:  # thousands of short numbers hold ties, which an author without the grid is avoiding
            numbers = Numbers(draws[-1], on_grid=False, decimals=3 if grid else 12)
        own = {
            name: int(numbers.integers(low, high + 1)) for name, (low, high) in from_seed.items()
        }
        return make(numbers, **own, **dict(zip(drawn, draws)))

    return st.builds(build, styles, *drawn.values(), _seeds)


def arguments(*bundles: SearchStrategy[Case], **named: Any) -> SearchStrategy[Case]:
    """Joins strategies of cases and of single arguments. Anything else is a constant.

    A count with a name such as `steps`, `max_iters` or `epochs` goes into the hundreds in a long
    case, unless it is a constant.
    """
    strategies = {name: _strategy(value) for name, value in named.items()}
    for name, strategy in strategies.items():
        if COUNT_NAMES.fullmatch(name) and not isinstance(strategy, type(st.just(0))):
            strategies[name] = _step_counts(strategy)

    def join(*draws: Any) -> Case:
        joined = {name: value for part in draws[: len(bundles)] for name, value in part.items()}
        return joined | dict(zip(named, draws[len(bundles) :]))

    return st.builds(join, *bundles, *strategies.values())


def tensors(strategy: SearchStrategy[T]) -> SearchStrategy[T]:
    """Turns the arrays that a strategy gives into PyTorch's tensors, with floats as float32."""
    torch = importlib.import_module("torch")

    def converted(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return with_items(value, converted)
        return torch.tensor(value, dtype=torch.float32 if value.dtype.kind == "f" else None)

    return strategy.map(converted)


def growing(
    small: Any, *, tall: Any = None, wide: Any = None, long: Any = None
) -> SearchStrategy[Any]:
    """Gives `small`, except in a large case of a mode that is named here.

    Each is a `(low, high)` range, a strategy or a constant. `True` is the mode's usual size: over
    2,000 for tall, dozens for wide and hundreds for long. For example:

        seeded(make, n=growing((1, 8), tall=True), d=growing((2, 4), wide=True))
    """
    ordinary = _size_strategy(small)
    by_mode = {"tall": tall, "wide": wide, "long": long}

    @st.composite
    def values(draw: st.DrawFn) -> Any:
        now = growth.get()
        if now is None:
            return draw(ordinary)
        now.choices += 1
        large = LARGE_SIZES[now.mode] if by_mode[now.mode] is True else by_mode[now.mode]
        if large is None:
            return draw(ordinary)
        if isinstance(large, tuple):
            return now.size(draw(ordinary), draw(_sizes(*large)))
        now.grew = True
        return draw(_strategy(large))

    return values()


@st.composite
def always_small(draw: st.DrawFn, strategy: SearchStrategy[T]) -> T:
    """Keeps a strategy to the sizes that it states, as for a function that promises no more."""
    if now := growth.get():
        now.choices += 1
    token = growth.set(None)
    try:
        return draw(strategy)
    finally:
        growth.reset(token)


def reals(low: float, high: float) -> SearchStrategy[float]:
    """Numbers that print briefly and shrink toward `low`."""
    return st.sampled_from([float(f"{value:.3g}") for value in np.linspace(low, high, 91)])


def vectors(length: Range = (1, 8), low: float = -3, high: float = 3) -> SearchStrategy[np.ndarray]:
    """Arrays of one axis, some with a repeated value."""

    def make(numbers: Numbers, n: int) -> np.ndarray:
        return numbers.with_repeats(numbers.reals(n, low, high))

    if _varies(_as_range(length)):
        return seeded(make, n=growing(length, tall=True, wide=True))
    return seeded(make, n=length)


def regression_problems(
    rows: Range = (2, 12),
    columns: Range = (2, 5),
    *,
    names: tuple[str, str, str] = ("theta", "X", "y"),
    full_rank: bool = False,
    grid: bool = True,
) -> SearchStrategy[Case]:
    """Weights, data whose first column is all ones, and real targets."""
    design = _Design(_as_range(rows), _as_range(columns), full_rank, repeats=grid)

    def make(numbers: Numbers, n: int, m: int) -> Case:
        X = design.matrix(numbers, n, m)
        y = X @ numbers.reals(X.shape[1]) + numbers.reals(len(X))
        return dict(
            zip(names, (numbers.reals(X.shape[1]), *design.examples(X, y.round(numbers.decimals))))
        )

    return seeded(make, grid=grid, n=rows, m=columns)


def classification_problems(
    rows: Range = (2, 12),
    columns: Range = (2, 5),
    *,
    names: tuple[str, str, str] = ("theta", "X", "y"),
    full_rank: bool = False,
    grid: bool = True,
    max_score: float = MAX_SCORE,
    labels: tuple[float, float] = (0, 1),
) -> SearchStrategy[Case]:
    """As `regression_problems`, with `|X @ theta| <= max_score` and with two labels.

    They are 0 and 1, unless `labels=(-1, 1)` or another pair is given.
    """
    design = _Design(_as_range(rows), _as_range(columns), full_rank, repeats=grid)

    def make(numbers: Numbers, n: int, m: int) -> Case:
        X = design.matrix(numbers, n, m)
        theta = numbers.reals(X.shape[1])
        while np.abs(X @ theta).max() > max_score:
            theta = (theta / 2).round(6 if numbers.on_grid else 3)
        classes = numbers.integers(0, 2, len(X))
        if full_rank:  # with one class only, there is no finite optimum
            classes[:2] = numbers.permutation(2)
        y = np.array(labels, dtype=float)[classes]
        return dict(zip(names, (theta, *design.examples(X, y))))

    return seeded(make, grid=grid, n=rows, m=columns)


@dataclass
class _Design:
    """What the author asked of a data matrix, to which a large one must keep too."""

    rows: Range
    columns: Range
    full_rank: bool
    repeats: bool

    def matrix(self, numbers: Numbers, n: int, m: int) -> np.ndarray:
        n, m = self._shape(numbers, n, m)
        if self.full_rank:
            n = max(n, m + 1)
        while True:
            features = numbers.reals((n, m - 1))
            if m > self.columns[1]:  # rows keep their length, so the author's rates stay stable
                features = (features * np.sqrt(self.columns[1] / m)).round(numbers.decimals)
            X = np.column_stack([np.ones(n), features])
            if self.repeats:
                X = numbers.with_repeats(X)
            if not self.full_rank or np.linalg.cond(X) < MAX_CONDITION:
                return X

    def examples(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the orders of a random optimizer are too many to list, they are made all alike."""
        now = growth.get()
        if now is None or not now.identical_rows or self.full_rank:
            return X, y
        if now.mode != "long" and len(X) <= self.rows[1]:
            return X, y
        return X[[0] * len(X)], y[[0] * len(y)]

    def _shape(self, numbers: Numbers, n: int, m: int) -> Range:
        now = growth.get()
        if now is None:
            return n, m
        large = int(numbers.integers(*LARGE_SIZES[now.mode]))
        if now.mode == "tall" and _varies(self.rows):
            few = int(np.clip(3, *self.columns)) if _varies(self.columns) else m
            return now.size(n, large), few
        if now.mode == "wide" and _varies(self.columns):
            if self.rows[0] < self.columns[1] and not self.full_rank:
                return self.rows[1], now.size(m, large)
            if _varies(self.rows):
                m = now.size(m, large)
                return max(n, 3 * m), m
        return n, m


@st.composite
def _step_counts(draw: st.DrawFn, small: SearchStrategy[Any]) -> Any:
    now = growth.get()
    if now is None:
        return draw(small)
    choices = now.choices
    count = draw(small)
    if now.choices > choices or type(count) is not int:
        return count
    if now.mode == "long":
        return now.size(count, draw(_sizes(*LARGE_SIZES["long"])))
    return max(count, 1)  # with no step, large data would go unused


def _as_range(size: Any) -> Range:
    """A strategy is the author's own decision, so it counts as a fixed size above all others."""
    if isinstance(size, SearchStrategy):
        return sys.maxsize, sys.maxsize
    return size if isinstance(size, tuple) else (size, size)


def _varies(size: Range) -> bool:
    return size[0] < size[1]


def _sizes(low: int, high: int) -> SearchStrategy[int]:
    """Shrinks toward two rather than one, since an axis of length one shows little."""
    return st.sampled_from(sorted(range(low, high + 1), key=lambda size: (size < 2, size)))


def _size_strategy(size: Any) -> SearchStrategy[Any]:
    return _sizes(*size) if isinstance(size, tuple) else _strategy(size)


def _strategy(value: Any) -> SearchStrategy[Any]:
    return value if isinstance(value, SearchStrategy) else st.just(value)
