"""`one_of`: the result may be any of several answers. Random optimizers are judged so too."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import replace

from ..errors import AuthorError
from ..sandbox.host import Session
from ..sandbox.protocol import Call, Reply
from ..values.codec import decode, encode
from ..values.compare import TINY, Expected, Fit, Margin, Match, Part
from ..values.margins import fixed_margins
from ..values.tree import distance, numbers, own_numbers
from .spec import Case, Category, Curve, Names, PartNames, Spec, picked
from .trial import (
    CaseResult,
    Evidence,
    StoredCase,
    Trial,
    Verdict,
    failing_fits,
    result_of,
    side_by_side,
    without_private,
)

if TYPE_CHECKING:
    from .reference import Reference
    from .spec import Cases

FIRST_REPEATS = 36  # usually enough to see every result of a tiny random case
MAX_LARGE_ANSWERS = 100
_SENSITIVITY = 10  # assumed, since the answers are too many to nudge one by one
_UNLIKELY = 1e-8  # a mistake is not named if it would have shown a result that was never seen


def one_of(
    function: Any,
    cases: Cases,
    answers: Callable[..., Iterable[Any]],
    *,
    title: str = "",
    kind: Category = "values",
    count: int = 60,
    examples: Sequence[Case] = (),
    seconds: float | None = None,
    hidden_only: bool = False,
    points: float | None = None,
    changes: Names = (),
    barred: Names = (),
    parts: PartNames | None = None,
    curve: Curve | None = None,
) -> Spec:
    """The result must be among `answers(...)`, which takes any of the case's arguments by name.

    Example: `one_of(any_peak, arguments(x=vectors()), lambda x: np.flatnonzero(x == x.max()))`.
    """
    return ChoiceSpec.stated(locals(), "gives a right answer")


class ChoiceSpec(Spec, kw_only=True):
    """A check whose right answers the author lists."""

    answers: Callable[..., Iterable[Any]]

    def run_reference(self, case: Case, reference: Reference) -> Any:
        """Listing the answers is part of the work, and a large case may have too many."""
        listed = self.answers(**picked(self.answers, case, self.title))
        if len(list(islice(listed, MAX_LARGE_ANSWERS + 1))) > MAX_LARGE_ANSWERS:
            raise AuthorError(f'"{self.title}": a large case has too many answers.')
        return super().run_reference(case, reference)

    def prepare(self, cases: list[Case], reference: Reference) -> Trial:
        stored = []
        for edges, case in zip(self.edges(cases), cases):
            listed = self.answers(**picked(self.answers, case, self.title))
            values = [(without_private(value, self.private), 1.0) for value in listed]
            answers, _ = Answers.grouped(case, [values])
            stored.append(ChoiceCase(edges, [self.call(case, watched=True)], answers))
        parts = self.parts_of(cases, [item.answers.options[0] for item in stored])
        return ChoiceTrial(cases=stored, parts=parts, private=self.private)


class Answers(Struct, array_like=True):
    """The distinct right results of one case."""

    options: list[Expected]
    table: bytes  # their numbers in rows, to find the nearest quickly; empty if forms differ
    chances: list[float]

    @classmethod
    def grouped(
        cls, case: Any, sources: list[list[tuple[Any, float]]]
    ) -> tuple[Answers, np.ndarray]:
        """Merges results that differ only by rounding. Also gives each source's chance of each."""
        results = [result for source in sources for result, _ in source]
        rows = [numbers(result, results[0]) for result in results]
        is_table = all(row is not None and np.abs(row).max(initial=0) < 2**53 for row in rows)
        margins = _margins(case, results[0])
        if is_table:
            table = np.array(rows)
            groups = _near_rows(table, margins)
        else:
            places: dict[bytes, int] = {}
            groups = [places.setdefault(encode(result), len(places)) for result in results]
        firsts = np.unique(groups, return_index=True)[1]
        chances, remaining = np.zeros((len(sources), len(firsts))), iter(groups)
        for own, source in zip(chances, sources):
            np.add.at(own, list(islice(remaining, len(source))), [chance for _, chance in source])
        are_alike = is_table and all(margin.scale for margin in margins)  # no leaf is exact
        options = [
            Expected.of(results[first], margins if are_alike else _margins(case, results[first]))
            for first in firsts
        ]
        rows_kept = encode(table[firsts]) if is_table else b""
        return cls(options, rows_kept, chances[0].tolist()), chances

    def nearest(self, result: Any, parts: Sequence[Part]) -> tuple[int, Match]:
        """The answer that the result comes nearest to in most of its parts."""
        first = self.options[0].value
        given = numbers(result, first) if self.table and len(self.options) > 1 else None
        if given is not None:
            with np.errstate(all="ignore"):
                errors = np.nan_to_num(np.abs(decode(self.table) - given), nan=1e300)
            best = int(errors.max(axis=1, initial=0).argmin())
            if len(parts) > 1:
                ends = np.cumsum([len(own_numbers(part.within(first))) for part in parts])
                worst = [piece.max(axis=1, initial=0) for piece in np.split(errors, ends[:-1], 1)]
                best = int(np.log(np.maximum(worst, 1e-13)).sum(axis=0).argmin())
        elif self.table:
            best = 0
        else:
            best = int(np.argmin([distance(result, option.value) for option in self.options]))
        return best, self.options[best].match(result, parts)


class ChoiceCase(StoredCase):
    """One input with its right answers, and the calls that repeat it with different seeds."""

    calls: list[Call]
    answers: Answers
    required: list[int] = []  # the answers that must turn up over the repeats

    @property
    def is_large(self) -> bool:
        return bool(self.calls[0].seconds)


class ChoiceTrial(Trial, kw_only=True):
    """Calls whose results are held against the nearest of several answers."""

    cases: list[ChoiceCase]
    is_random: bool = False

    @property
    def calls(self) -> list[Call]:
        return [call for case in self.cases for call in case.calls[:FIRST_REPEATS]]

    def judge(self, session: Session) -> Verdict:
        verdict, remaining = Verdict(self, []), iter(session.collect())
        batches = [list(islice(remaining, len(case.calls[:FIRST_REPEATS]))) for case in self.cases]
        for index, (case, replies) in enumerate(zip(self.cases, batches)):
            if not replies:
                break
            came, lacks_answers = self._judged(verdict, index, replies)
            while lacks_answers and len(replies) < len(case.calls):
                session.submit(case.calls[len(replies) : 2 * len(replies)])
                replies += session.collect()
                came, lacks_answers = self._judged(verdict, index, replies)
            verdict.cases.append(came)
        return verdict

    def _judged(
        self, verdict: Verdict, index: int, replies: list[Reply]
    ) -> tuple[CaseResult, bool]:
        """The worst of a case's repeats, and whether a required answer has yet to turn up."""
        case, repeats, seen = self.cases[index], [], set()
        known: dict[tuple[bytes, bytes], CaseResult] = {}  # repeats mostly agree to the last bit
        for call, reply in zip(case.calls, replies):
            came = CaseResult(call, reply, fits=self.all_wrong)
            if earlier := known.get((reply.data, reply.after)):
                came.result, came.fits = earlier.result, earlier.fits
            elif not reply.fault:
                came.result = result_of(reply, self.private)
                answer, match = case.answers.nearest(came.result, self.parts)
                came.fits, verdict.used = failing_fits(match.fits), max(verdict.used, match.used)
                known[reply.data, reply.after] = came
                seen.add(answer)
                verdict.note_breach(index, reply, match.reshaped)
            repeats.append(came)
        worst = max(reversed(repeats), key=lambda came: (bool(came.reply.fault), sum(came.fits)))
        worst = replace(worst if worst.fits else repeats[0], repeats=repeats)
        failing = [came.fits for came in repeats if came.fits]
        worst.fits = tuple(map(max, zip(*failing)))
        if worst.fits == self.all_wrong or seen.issuperset(case.required):
            return worst, False
        worst.fits = self.all_wrong
        results = "1 result" if len(seen) == 1 else f"{len(seen)} different results"
        worst.claim = (
            f"It is not random enough: {len(repeats)} runs of this call with different seeds gave "
            f"only {results}, and missed some of the {len(case.required)} that correct code is all "
            "but certain to give."
        )
        return worst, True

    def arguments(self, index: int) -> dict[str, Any]:
        return dict(zip(self.parameters, decode(self.cases[index].calls[0].arguments)))

    def expected(self, index: int, case: CaseResult) -> Expected | None:
        """The nearest answer, if a part that is right shows that it is the one to go by."""
        answers = self.cases[index].answers
        best, match = answers.nearest(case.result, self.parts)
        is_sure = len(answers.options) == 1 or min(match.fits) is not Fit.WRONG
        return answers.options[best] if is_sure else None

    def contrast(self, index: int, case: CaseResult) -> Evidence:
        if case.claim:
            return Evidence(case.claim)
        answers = self.cases[index].answers
        best, match = answers.nearest(case.result, self.parts)
        nearest = answers.options[best]
        evidence = side_by_side(nearest, replace(case, fits=match.fits), self.parts)
        count = len(answers.options)
        if count == 1 or Fit.RIGHT in match.fits or numbers(case.result, nearest.value) is None:
            return evidence
        if self.is_random:
            evidence.summary = (
                f"Correct code gives one of {count} results here, depending on which examples it "
                "happens to draw. Yours is none of them, so the update or the way of drawing is "
                "off. The nearest right result is shown as expected."
            )
        else:
            evidence.summary = (
                f"Your result is none of the {count} right answers. The nearest is shown."
            )
        return evidence

    def likeness(self, sample: bytes, verdict: Verdict, ordinary_only: bool) -> float | None:
        """The log-likelihood of the results under a random mistake."""
        if not self.is_random:
            return super().likeness(sample, verdict, ordinary_only)
        total = 0.0
        sampled = msgpack.decode(sample, type=list[Answers | None])
        for answers, case, came in zip(sampled, self.cases, verdict.cases):
            if answers is None:  # the mistake raises here, or has too many results to list
                continue
            if ordinary_only and case.edges:
                continue
            seen = Counter[int]()
            distinct = {repeat.reply.data: repeat for repeat in came.repeats}
            counts = Counter(repeat.reply.data for repeat in came.repeats)
            for data, repeat in distinct.items():
                answer, match = answers.nearest(repeat.result, [Part()])
                if repeat.reply.fault or any(match.fits):
                    return None
                seen[answer] += counts[data]
            # Results as varied as right ones may come from another right way of drawing.
            is_narrow = len(seen) < len(case.required)
            seen_chance = sum(answers.chances[answer] for answer in seen)
            if is_narrow and seen_chance ** seen.total() < _UNLIKELY:
                return None
            total += sum(n * math.log(answers.chances[answer]) for answer, n in seen.items())
        return total


def _margins(case: Any, result: Any) -> list[Margin]:
    return fixed_margins(case, result, lambda allowed, scale: _SENSITIVITY * allowed.values * scale)


def _near_rows(table: np.ndarray, margins: list[Margin]) -> list[int]:
    """The group that each row is in, where rows within half of the tolerance are one group."""
    within = min((margin.allowance for margin in margins if margin.scale), default=TINY) / 2
    groups, count = np.full(len(table), -1), 0
    for index, row in enumerate(table):
        if groups[index] < 0:
            near = np.abs(table - row).max(axis=1, initial=0) <= within
            groups[near & (groups < 0)] = count
            count += 1
    return groups.tolist()
