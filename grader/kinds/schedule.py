"""`legal_schedules` and `every_schedule`: checks of a function that draws random numbers.

A shared seed would be unfair, since `permutation`, `choice` and `shuffle` give different orders.
So the reference is run against every possible outcome of its draws, which is called a schedule,
and the student's result must be one of those. Students' code never meets that generator.
"""

from __future__ import annotations

import inspect
import math
import zlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any
from unittest import mock

import numpy as np
from msgspec import msgpack

from ..errors import AuthorError
from ..sandbox.protocol import Call
from ..values import tolerances
from ..values.codec import Rng, decode, encode
from ..values.functions import revived
from ..values.tree import own_numbers
from .choice import Answers, ChoiceCase, ChoiceTrial
from .spec import Case, Category, Curve, LargeCase, Names, PartNames, Spec
from .trial import Trial, Verdict, without_private

if TYPE_CHECKING:
    from .reference import Alternative, Reference
    from .spec import Cases

MAX_SCHEDULES = 3000
MAX_LARGE_SCHEDULES = 64
MAX_REPEATS = 2000


def legal_schedules(
    function: Any,
    cases: Cases,
    *,
    title: str = "",
    kind: Category = "values",
    count: int = 20,
    examples: Sequence[Case] = (),
    seconds: float | None = None,
    hidden_only: bool = False,
    points: float | None = None,
    changes: Names = (),
    barred: Names = (),
    parts: PartNames | None = None,
    curve: Curve | None = None,
) -> Spec:
    """The result must be one that the reference gives for some outcome of its random draws.

    Example: `legal_schedules(sgd, arguments(regression_problems(rows=(2, 3)), lr=0.1, epochs=2))`.
    """
    return ScheduleSpec.stated({**locals(), "is_exhaustive": False}, "follows a legal schedule")


def every_schedule(
    function: Any,
    cases: Cases,
    *,
    title: str = "",
    kind: Category = "values",
    count: int = 1,
    examples: Sequence[Case] = (),
    seconds: float | None = None,
    hidden_only: bool = False,
    points: float | None = None,
    changes: Names = (),
    barred: Names = (),
    parts: PartNames | None = None,
    curve: Curve | None = None,
) -> Spec:
    """Over many runs of a tiny case, every result that the reference can give must turn up.

    Example: `every_schedule(sgd, arguments(regression_problems(rows=(3, 3)), lr=0.1, epochs=1))`.
    """
    return ScheduleSpec.stated({**locals(), "is_exhaustive": True}, "is as random as it should be")


class ScheduleSpec(Spec, kw_only=True):
    """A check whose right answers are the reference's results under every schedule."""

    is_exhaustive: bool  # repeat each case until every result should have turned up

    @property
    def has_large_cases(self) -> bool:
        return self.kind == "values" and not self.is_exhaustive

    @property
    def is_random(self) -> bool:
        return True

    def used(self, case: Case) -> Case:
        parameters = inspect.signature(self.target).parameters.values()
        wanted = [p.name for p in parameters if p.name == "rng" or "Generator" in str(p.annotation)]
        return super().used(type(case)({**case, **dict.fromkeys(wanted, Rng(0))}))

    def prepare(self, cases: list[Case], reference: Reference) -> Trial:
        legal = [self.target, *(item.code for item in reference.schedules(self.target))]
        listed = []
        for case in cases:
            try:
                listed.append((case, *self._listed(legal, case)))
            except AuthorError:
                if not isinstance(case, LargeCase):
                    raise
        kept, stored = [case for case, _, _ in listed], []
        for edges, (case, answers, chances) in zip(self.edges(kept), listed):
            required, repeats = self._required(chances) if self.is_exhaustive else ([], 1)
            first_seed = zlib.crc32(encode(list(case.values()))) % 1000
            calls = [
                self.call(_seeded(case, first_seed + repeat), watched=repeat == 0)
                for repeat in range(repeats)
            ]
            stored.append(ChoiceCase(edges, calls, answers, required))
        parts = self.parts_of(kept, [item.answers.options[0] for item in stored])
        if self.is_exhaustive:  # one case cannot show what varies, but its many results do
            options = stored[0].answers.options
            parts = self.parts_of([kept[0]] * len(options), options)
        return ChoiceTrial(cases=stored, parts=parts, private=self.private, is_random=True)

    def sample(self, verdict: Verdict, mistake: Alternative) -> bytes | None:
        sampled: list[Answers | None] = []
        for case in verdict.trial.cases:
            call = case.calls[0]
            if case.is_large:  # its many answers would fill the bank
                sampled.append(None)
                continue
            try:
                results = self._results(mistake.code, call, is_large=False)
                answers = Answers.grouped(decode(call.arguments), [results])[0]
                is_finite = np.isfinite(own_numbers(results[0][0])).all()
                sampled.append(answers if is_finite else None)
            except Exception:
                sampled.append(None)
        return msgpack.encode(sampled) if 2 * sampled.count(None) <= len(sampled) else None

    def _listed(self, legal: list[Any], case: Case) -> tuple[Answers, np.ndarray]:
        call, is_large = self.call(case), isinstance(case, LargeCase)
        try:
            return Answers.grouped(case, [self._results(code, call, is_large) for code in legal])
        except AuthorError:
            raise
        except _TooManySchedules:
            problem = f"more than {MAX_SCHEDULES} schedules to list. Use fewer rows and steps."
        except Exception as error:
            problem = f"the reference raised {error!r}"
        raise AuthorError(f'"{self.title}": {problem}\n{self.shown(case)}')

    def _results(
        self, function: Callable[..., Any], call: Call, is_large: bool
    ) -> list[tuple[Any, float]]:
        """Each result with its probability.

        A large case may have more schedules than can be listed, provided that they all agree.
        """

        def run(rng: Any) -> Any:
            arguments = revived(decode(call.arguments))
            given = [rng if isinstance(item, Rng) else item for item in arguments]
            positional = len(given) - len(call.keywords)
            result = function(*given[:positional], **dict(zip(call.keywords, given[positional:])))
            result = without_private(result, self.private)
            return (result, *(given[index] for index in call.changes)) if call.changes else result

        with np.errstate(all="ignore"):
            if not is_large:
                return _under_every_schedule(run, MAX_SCHEDULES)
            try:
                return _under_every_schedule(run, MAX_LARGE_SCHEDULES)
            except _TooManySchedules:
                tried = [(run(np.random.default_rng(seed)), 1 / 3) for seed in range(3)]
                if len(Answers.grouped(decode(call.arguments), [tried])[0].options) > 1:
                    raise
                return tried

    def _required(self, chances: np.ndarray) -> tuple[list[int], int]:
        """The results that every right way of drawing can give, and how many runs show them all."""
        least = chances.min(axis=0)
        required = np.flatnonzero(least).tolist()
        if len(required) < 2:
            raise AuthorError(
                f'"{self.title}": a case shows no randomness. The reference and its '
                "`schedule=True` variants must have at least two results in common."
            )
        miss = 1 - least[required].min()
        repeats = math.ceil(math.log(tolerances.FALSE_ALARM / len(required)) / math.log(miss))
        if repeats > MAX_REPEATS:
            raise AuthorError(
                f'"{self.title}" would need {repeats} runs of one case to see every schedule. '
                "Use two or three rows, and one or two passes."
            )
        return required, repeats


class _TooManySchedules(Exception):
    """Listing them all would take too long."""


class _EveryDraw:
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


def _under_every_schedule(run: Callable[[Any], Any], most: int) -> list[tuple[Any, float]]:
    """`run` is given the generator, which also takes the place of the global `np.random`."""
    rng = _EveryDraw()
    replaced = {name: getattr(rng, name) for name in ("choice", "permutation", "shuffle")}
    found = []
    with mock.patch.multiple(np.random, randint=rng.integers, **replaced):
        while True:
            result = run(rng)
            chance = 1 / np.prod([count for _, count in rng.path[: rng.depth]], dtype=float)
            found.append((result, float(chance)))
            if len(found) > most or chance < 1 / most:
                raise _TooManySchedules
            if not rng.advance():
                return found


def _seeded(case: Case, seed: int) -> Case:
    seeded = {name: Rng(seed) for name, value in case.items() if isinstance(value, Rng)}
    return type(case)({**case, **seeded})
