"""`vectorized`: the lines of Python that a function runs must not grow with its input.

A clock would make the grade depend on the machine. A count of lines is the same on every run.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec import ValidationError, convert
from msgspec.structs import replace

from ..errors import AuthorError
from ..sandbox.host import Session
from ..sandbox.protocol import Call, Fault, Frame, Reply
from ..sandbox.rules import MAX_LINES
from ..values.types import plain
from .spec import Case, LargeCase, Names, Spec, reference_failed
from .trial import CaseResult, Evidence, StoredCase, Trial, Verdict, value_of

if TYPE_CHECKING:
    from .reference import Reference
    from .spec import Cases


def vectorized(
    function: Any,
    cases: Cases,
    *,
    title: str = "",
    count: int = 10,
    seconds: float | None = None,
    points: float | None = None,
    changes: Names = (),
) -> Spec:
    """The function may not loop in Python over anything that the reference does not loop over.

    Example: `vectorized(loss, regression_problems())`.
    """
    options = {**locals(), "kind": "property", "examples": ()}
    return VectorizedSpec.stated(options, "is vectorized")


class VectorizedSpec(Spec, kw_only=True):
    """A check that counts lines on small cases and on large ones."""

    @property
    def has_large_cases(self) -> bool:
        return True

    @property
    def rule(self) -> str:
        return (
            "It must be vectorized: the number of lines of your Python that run may not grow with "
            "the size of the data. Comprehensions, `map` and `np.vectorize` are loops too."
        )

    def prepare(self, cases: list[Case], reference: Reference) -> Trial:
        small, large, most = [], [], 0
        for case in sorted(cases, key=lambda case: isinstance(case, LargeCase)):
            stored = CountedCase([], replace(self.call(case), counts_lines=True))
            reply = reference.session().call(stored.call)
            if reply.fault:
                raise reference_failed(self.title, reply.fault, self.shown(case))
            if not isinstance(case, LargeCase):
                small.append(stored)
                most = max(most, _count_in(reply)[0])
                continue
            stored.size = max(1, *map(_size, case.values()))
            if _count_in(reply)[0] <= most + stored.size // 8:  # students may loop where it does
                large.append(stored)
        if not large:
            raise AuthorError(
                f'"{self.title}" needs a large case on which the reference itself does not loop, '
                "and has none. Use a ready-made strategy, or a size such as "
                "`growing((2, 6), tall=True)`."
            )
        return VectorizedTrial(cases=small + large)


class CountedCase(StoredCase):
    """A call whose lines are counted."""

    call: Call
    size: int = 0  # the longest axis of a large case, and 0 for a small one


class VectorizedTrial(Trial, kw_only=True):
    """Small cases, which show what the student's code needs at any size, and then large ones."""

    cases: list[CountedCase]

    @property
    def calls(self) -> list[Call]:
        return [case.call for case in self.cases]

    def judge(self, session: Session) -> Verdict:
        verdict, most = Verdict(self, []), 0
        for case, reply in zip(self.cases, session.collect()):
            came = CaseResult(case.call, reply)
            lines, file, line = _count_in(reply)
            # A loop runs a line for each item. The rest is room for branches and for large blocks.
            allowed = min(2 * most + case.size // 4, MAX_LINES - 1)
            if not case.size:
                most = max(most, lines)
            elif lines > allowed and not reply.fault:
                ran = f"{lines:,}" if lines < MAX_LINES else f"over {MAX_LINES:,}"
                message = (
                    f"it must be vectorized, but it ran {ran} lines of Python on this input and at "
                    f"most {most} on small ones. Replace the loop with operations on whole arrays"
                )
                came.reply = Reply(fault=Fault("rule", message, [Frame(file, line)]))
            if came.reply.fault:
                came.fits = self.all_wrong
            verdict.cases.append(came)
        return verdict

    def contrast(self, index: int, case: CaseResult) -> Evidence:
        return Evidence()  # every failure here is a fault


def _count_in(reply: Reply) -> tuple[int, str, int]:
    """How many lines ran, and the file and line that ran most often."""
    try:
        return convert(value_of(reply.data), tuple[int, str, int])
    except ValidationError:  # a worker may send anything
        return MAX_LINES, "", 0


def _size(value: Any) -> int:
    value = plain(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return max([len(value), *map(_size, value)])
    return len(value) if isinstance(value, str) else max(getattr(value, "shape", ()), default=0)
