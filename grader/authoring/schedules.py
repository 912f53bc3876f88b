"""Checks that allow several answers: listed by the author, or by every legal random draw."""

from __future__ import annotations

import inspect
import math
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from msgspec import msgpack

from ..errors import AuthorError
from ..kinds.choice import Answers, Choice, encode_answers
from ..kinds.trial import Trial, Verdict
from ..values import codec, tolerances
from ..values.tree import canonical, numbers, own_numbers
from .allowances import size_of
from .catalogue import Alternative
from .outcomes import MAX_PATHS, TooManyPaths, outcomes
from .reference import Reference
from .specs import Case, Spec, picked

FIRST_REPEATS = 36  # usually enough to see every schedule of a tiny case
MAX_REPEATS = 2000
_SENSITIVITY = 10  # assumed, since these answers are too many to nudge one by one


def _grouped(sources: list[list[tuple[Any, float]]]) -> tuple[Answers, np.ndarray]:
    """Merges results that differ only by rounding. Also gives each source's chance of each."""
    values: list[Any] = [canonical(value) for source in sources for value, _ in source]
    allowance = _SENSITIVITY * tolerances.VALUES * max(1, size_of(values[0]))
    rows = [numbers(value, values[0], []) for value in values]
    table = None
    if any(row is None for row in rows):  # they differ in more than numbers
        places: dict[bytes, int] = {}
        groups = [places.setdefault(codec.encode(value), len(places)) for value in values]
        values = list(dict(zip(groups, values)).values())
    else:
        table, groups = _merged(np.array(rows), allowance / 2)
    chances = np.zeros((len(sources), max(groups) + 1))
    origins = [origin for origin, source in enumerate(sources) for _ in source]
    for origin, group, (_, chance) in zip(origins, groups, chain(*sources)):
        chances[origin, group] += chance
    return Answers(values, table, allowance, chances[0], []), chances


def _merged(table: np.ndarray, within: float) -> tuple[np.ndarray, list[int]]:
    """The first of each group of near rows, and the group that every row is in."""
    groups, firsts = np.full(len(table), -1), list[int]()
    for index, row in enumerate(table):
        if groups[index] < 0:
            near = np.abs(table - row).max(axis=1, initial=0) <= within
            near[index] = True  # even if it holds NaN
            groups[near & (groups < 0)] = len(firsts)
            firsts.append(index)
    return table[firsts], groups.tolist()


@dataclass(kw_only=True)
class OneOf(Spec):
    answers: Callable[..., Iterable[Any]]

    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        listed = [self.answers(**picked(self.answers, case, self.title)) for case in cases]
        options = [_grouped([[(value, 1.0) for value in values]])[0] for values in listed]
        return Choice(
            calls=[self.call(case, watched=True) for case in cases],
            options=list(map(encode_answers, options)),
            owners=list(range(len(cases))),
            further=[],
            random=False,
        )


@dataclass(kw_only=True)
class Schedules(Spec):
    exhaustive: bool  # repeat each case until every schedule should have turned up

    def __post_init__(self) -> None:
        self.shrinkable = not self.exhaustive

    def used(self, case: Case) -> Case:
        parameters = inspect.signature(self.target).parameters.values()
        wanted = [p.name for p in parameters if p.name == "rng" or "Generator" in str(p.annotation)]
        return super().used({**case, **dict.fromkeys(wanted, codec.Rng(0))})

    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        legal = [self.target, *(item.code for item in reference.schedules(self.target))]
        trial = Choice(options=[], further=[], owners=[], random=True)
        further_owners: list[int] = []
        for index, case in enumerate(cases):
            answers, chances = self._listed(legal, case)
            repeats = 1
            if self.exhaustive:
                answers, repeats = self._with_requirements(answers, chances.min(axis=0))
            trial.options.append(encode_answers(answers))
            first_seed = zlib.crc32(codec.encode(list(case.values()))) % 1000
            for repeat in range(repeats):
                rng = codec.Rng(first_seed + repeat)
                seeded = {k: rng if isinstance(v, codec.Rng) else v for k, v in case.items()}
                call = self.call(seeded, watched=repeat == 0)
                if repeat < FIRST_REPEATS:
                    trial.calls.append(call)
                    trial.owners.append(index)
                else:
                    trial.further.append(call)
                    further_owners.append(index)
        trial.owners += further_owners
        return trial

    def _listed(self, legal: list[Any], case: Case) -> tuple[Answers, np.ndarray]:
        try:
            return _grouped([_results(function, list(case.values())) for function in legal])
        except AuthorError:
            raise
        except TooManyPaths:
            problem = f"more than {MAX_PATHS} schedules to list. Use fewer rows and steps."
        except Exception as error:
            problem = f"the reference raised {error!r}"
        raise AuthorError(f'"{self.title}": {problem}\n{self.shown(case)}')

    def _with_requirements(self, answers: Answers, least: np.ndarray) -> tuple[Answers, int]:
        """Only results that every legal way of sampling can give are required."""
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
        return answers._replace(required=required), repeats

    def sample(self, verdict: Verdict, reference: Reference, mistake: Alternative) -> bytes | None:
        trial, options = verdict.trial, []
        assert isinstance(trial, Choice)
        for case in range(len(trial.options)):
            values = codec.decode(trial.calls[trial.owners.index(case)].arguments)
            try:
                answers = _grouped([_results(mistake.code, values)])[0]
                usable = np.isfinite(own_numbers(answers.values[0])).all()
                options.append(encode_answers(answers) if usable else b"")
            except Exception:
                options.append(b"")
        return msgpack.encode(options) if 2 * options.count(b"") <= len(options) else None


def _results(function: Callable[..., Any], values: list[Any]) -> list[tuple[Any, float]]:
    packed = codec.encode(values)

    def run(rng: Any) -> Any:
        return function(*(rng if isinstance(v, codec.Rng) else v for v in codec.decode(packed)))

    with np.errstate(all="ignore"):
        return outcomes(run)
