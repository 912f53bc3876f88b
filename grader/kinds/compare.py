"""`compare`: the result must be the reference's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import AuthorError
from ..sandbox.host import Session
from ..sandbox.protocol import Call, Reply
from ..values import tolerances
from ..values.codec import Handle, decode, encode
from ..values.compare import Expected, Margin, plainly_right
from ..values.display import shown
from ..values.margins import fixed_margins, rounding_margins
from ..values.tree import MISFIT, arrays_in, distance, leaves, own_numbers, walk
from .spec import (
    MIN_ORDINARY,
    Case,
    Category,
    Curve,
    LargeCase,
    Names,
    PartNames,
    Spec,
    picked,
)
from .trial import (
    CaseResult,
    Evidence,
    StoredCase,
    Trial,
    Verdict,
    failing_fits,
    result_of,
    side_by_side,
)
from .up_to import Equivalence, UpTo

if TYPE_CHECKING:
    from .reference import Reference
    from .spec import Cases

WATCHED_CASES = 30  # on this many cases, the arguments are checked for changes


def compare(
    function: Any,
    cases: Cases | None = None,
    *,
    title: str = "",
    kind: Category = "values",
    count: int | None = None,
    examples: Sequence[Case] = (),
    seconds: float | None = None,
    hidden_only: bool = False,
    points: float | None = None,
    changes: Names = (),
    may_change: Names = (),
    barred: Names = (),
    parts: PartNames | None = None,
    decimals: int | None = None,
    freedom: Callable[..., Any] | None = None,
    up_to: UpTo | None = None,
    curve: Curve | None = None,
) -> Spec:
    """The result must be the reference's, within a tolerance that is derived for each case.

    Example: `compare(loss, regression_problems())`.
    """
    return CompareSpec.stated(locals(), "matches the reference")


class CompareSpec(Spec, kw_only=True):
    """A check whose expected results come from running the reference."""

    decimals: int | None = None
    freedom: Callable[..., Any] | None = None
    up_to: UpTo | None = None
    equivalence: Equivalence | None = None  # `up_to`, once the form of the result is known

    def prepare(self, cases: list[Case], reference: Reference) -> Trial:
        kept, expected = self.expectations(cases, reference)
        stored = [
            ComparedCase(edges, self.call(case, index < WATCHED_CASES), right)
            for index, (edges, case, right) in enumerate(zip(self.edges(kept), kept, expected))
        ]
        parts = self.parts_of(kept, expected)
        return CompareTrial(
            cases=stored, parts=parts, private=self.private, equivalence=self.equivalence
        )

    def expectations(
        self, cases: list[Case], reference: Reference
    ) -> tuple[list[Case], list[Expected]]:
        """The cases that are clear of thresholds, and what is expected of each."""
        if self.up_to:
            first = self.run_reference(cases[0], reference)
            parts = self.named_parts(cases[0], [first])
            self.equivalence = Equivalence.stated(self.up_to, self.title, parts, first)
        usable, results = [], []
        for case in cases:
            try:
                results.append(self._checked_result(case, reference))
                usable.append(case)
            except AuthorError:
                if not isinstance(case, LargeCase):
                    raise
        cases = usable
        kept, expected = [], []
        for case, result, margins in zip(cases, results, self.margins(cases, results, reference)):
            if margins is not None:
                kept.append(case)
                expected.append(Expected.of(result, margins))
        if 2 * len(kept) < sum(not isinstance(case, LargeCase) for case in cases):
            raise AuthorError(
                f'"{self.title}": most cases are so ill-conditioned, or so near a threshold, that '
                "rounding decides the answer. Draw tamer inputs."
            )
        if len(kept) >= MIN_ORDINARY and all(
            distance(result, results[0]) == 0 for result in results
        ):
            raise AuthorError(
                f'"{self.title}": every case has the same answer, so a constant would pass. '
                "The strategy gives only degenerate cases."
            )
        return kept, expected

    def margins(
        self, cases: list[Case], results: list[Any], reference: Reference
    ) -> list[list[Margin] | None]:
        """For each case a margin for each leaf, or None if the case cannot be judged fairly."""
        if self.kind == "stability":
            return [_stability_margins(case, result) for case, result in zip(cases, results)]
        derived = rounding_margins(cases, results, partial(self._observed, reference))
        return [
            margins and self._widened(margins, case, result, reference)
            for margins, case, result in zip(derived, cases, results)
        ]

    def _widened(
        self, margins: list[Margin], case: Case, result: Any, reference: Reference
    ) -> list[Margin] | None:
        """Makes room for accepted approximations, promised decimals and the author's freedom."""
        for approximation in reference.approximations_in(self.functions_run()):
            with reference.using(approximation):
                approximate = self._observed(reference, case, result)
            for margin, leaf in zip(margins, walk(result, approximate)):
                if leaf.error() <= tolerances.APPROXIMATION * margin.scale:
                    margin.allowance += tolerances.VARIANT_MARGIN * leaf.error()
                elif isinstance(case, LargeCase):
                    return None
                else:
                    raise AuthorError(
                        f'"{self.title}": the variant {approximation.id} is too far from the '
                        "reference to be accepted as an approximation, and would let wrong code "
                        f"pass.\n{self.shown(case)}"
                    )
        for margin in margins:
            if self.decimals is not None and margin.scale:
                margin.allowance += rounded_to(self.decimals)
        if self.freedom:
            self._add_freedom(
                margins, result, self.freedom(**picked(self.freedom, case, self.title))
            )
        return margins

    def functions_run(self) -> set[str]:
        """Those that the check calls by name."""
        return {self.function}

    def _add_freedom(self, margins: list[Margin], result: Any, freedom: Any) -> None:
        """The freedom is one number, or one for each of the result's numbers."""
        sizes = [leaf.expected.size if leaf.is_numeric else 0 for leaf in leaves(result)]
        entries = own_numbers(freedom)
        if len(entries) not in (1, sum(sizes)):
            raise AuthorError(
                f'"{self.title}": `freedom` gives {len(entries)} numbers for a result that has '
                f"{sum(sizes)}. Give one number, or one for each entry."
            )
        pieces = np.split(np.broadcast_to(entries, sum(sizes)), np.cumsum(sizes))
        for margin, piece in zip(margins, pieces):
            margin.freedom = piece.tobytes() if piece.any() else b""

    def _comparable(self, case: Case, result: Any, expected: Any) -> Any:
        try:
            return self.equivalence.comparable(result, expected) if self.equivalence else result
        except Exception as error:
            raise AuthorError(
                f'"{self.title}": `up_to` raised {error!r} on the result of the reference.\n'
                + self.shown(case)
            ) from None

    def _observed(self, reference: Reference, case: Case, expected: Any) -> Any:
        try:
            return self._comparable(case, self.run_reference(case, reference), expected)
        except AuthorError:  # on a nudged case, that shows a threshold
            return MISFIT

    def _checked_result(self, case: Case, reference: Reference) -> Any:
        result = self.run_reference(case, reference)
        result = self._comparable(case, result, result)
        if problem := self._flaw_in(result, case, reference):
            raise AuthorError(f'"{self.title}": the reference {problem}.\n{self.shown(case)}')
        return result

    def _flaw_in(self, result: Any, case: Case, reference: Reference) -> str:
        precision = tolerances.precision_of(*arrays_in(result))
        for leaf in walk(result, self._observed(reference, case, result)):
            if isinstance(leaf.expected, Handle):
                return (
                    f"gives a {leaf.expected.type_name}, not plain data. Use `matches` to look "
                    "inside it, or mark that part None in `parts=`"
                )
            if leaf.is_inexact and np.isnan(leaf.expected).any() and not _has_nan(case):
                return "gives NaN"
            if leaf.error() > precision.values * leaf.size:
                return (
                    "is not deterministic: two calls disagree. For a random optimizer, use "
                    "`legal_schedules`"
                )
        return ""

    def hardest_to_guess(self, cases: list[Case], reference: Reference) -> list[Case]:
        """Puts cases with different results first, and leaves out those that junk would pass."""
        seen, ranked = Counter[bytes](), []
        for case in cases:
            result = self.run_reference(case, reference)
            if not any(distance(argument, result) == 0 for argument in case.values()):
                numbers = own_numbers(result)
                key = b"zeros" if numbers.size and not numbers.any() else encode(result)
                ranked.append((seen[key], case))
                seen[key] += 1
        if len(seen) == 1:  # by chance; more of them would pass for a degenerate strategy
            del ranked[MIN_ORDINARY - 1 :]
        return [case for _, case in sorted(ranked, key=lambda pair: pair[0])]


class ComparedCase(StoredCase):
    """One call and its right result."""

    call: Call
    expected: Expected

    @property
    def is_large(self) -> bool:
        return bool(self.call.seconds)


class CompareTrial(Trial, kw_only=True):
    """Calls whose results are held against expected values."""

    cases: list[ComparedCase]

    @property
    def calls(self) -> list[Call]:
        return [case.call for case in self.cases]

    def result_in(self, reply: Reply) -> Any:
        return result_of(reply, self.private)

    def judge(self, session: Session) -> Verdict:
        came = [
            CaseResult(case.call, reply, None if reply.fault else self.result_in(reply))
            for case, reply in zip(self.cases, session.collect())
        ]
        return compared(Verdict(self, came), [case.expected for case in self.cases])

    def arguments(self, index: int) -> dict[str, Any]:
        return dict(zip(self.parameters, decode(self.cases[index].call.arguments)))

    def expected(self, index: int, case: CaseResult) -> Expected | None:
        return self.cases[index].expected

    def contrast(self, index: int, case: CaseResult) -> Evidence:
        if case.claim:
            return Evidence(case.claim, values=[("yours", shown(case.result))])
        return side_by_side(self.cases[index].expected, case, self.parts)

    def closeness(self, index: int, case: CaseResult) -> float:
        return closeness(self.cases[index].expected, case.result)


def compared(verdict: Verdict, expected: list[Expected]) -> Verdict:
    """Decides each case of the verdict by holding its result against the expected one."""
    trial = verdict.trial
    if trial.equivalence:
        for case, stored in zip(verdict.cases, expected):
            if not (case.reply.fault or case.claim):
                _make_comparable(case, stored, trial.equivalence)
    right, verdict.used = plainly_right([case.result for case in verdict.cases], expected)
    for index, case in enumerate(verdict.cases):
        reshaped = None
        if case.reply.fault or case.claim:
            case.fits = trial.all_wrong
        elif index not in right:
            fits, used, reshaped = expected[index].match(case.result, trial.parts)
            case.fits, verdict.used = failing_fits(fits), max(verdict.used, used)
        if reshaped or case.reply.changed:
            verdict.note_breach(index, case.reply, reshaped)
    return verdict


def _make_comparable(case: CaseResult, expected: Expected, equivalence: Equivalence) -> None:
    try:
        case.result = equivalence.comparable(case.result, expected.value)
    except Exception as error:  # the author's function met a result that it cannot work with
        case.claim = f"Your result could not be used ({type(error).__name__}: {error})."


def closeness(expected: Expected, result: Any) -> float:
    """How near to a wrong result another must be to count as the same."""
    inexact = [margin for margin in expected.margins if margin.scale]
    size = max(leaf.size for leaf in leaves(result))
    if inexact and size > tolerances.DIVERGED * max(margin.scale for margin in inexact):
        return tolerances.SAME_APPROXIMATE_MISTAKE * size  # rounding has been blown up with it
    return max((margin.allowance for margin in inexact), default=0.0)


def rounded_to(decimals: int) -> float:
    return 1.5 * 10.0**-decimals  # both sides may have been rounded


def _stability_margins(case: Case, result: Any) -> list[Margin]:
    """Absolute or relative for each entry, so that a huge entry does not excuse a small one."""
    margins = fixed_margins(case, result, lambda precision, _: precision.stability)
    for margin, leaf in zip(margins, leaves(result)):
        if leaf.is_inexact:
            beyond_one = np.maximum(np.nan_to_num(np.abs(leaf.expected), posinf=0) - 1, 0)
            margin.freedom = (margin.allowance * beyond_one).astype(float).tobytes()
    return margins


def _has_nan(case: Case) -> bool:
    return any(array.dtype.kind in "fc" and np.isnan(array).any() for array in arrays_in(case))
