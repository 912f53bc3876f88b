"""A trial is one check's cases as the bank stores them: all that judging needs, and no formula."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import replace

from ..sandbox.host import Session
from ..sandbox.protocol import Call, Fault, Reply
from ..text import listed
from ..values import tolerances
from ..values.codec import decode
from ..values.compare import Expected, Fit, Part
from ..values.display import MAX_TYPED_NUMBERS, call_text, index_text, kind_of, shape_words, shown
from ..values.tree import MISFIT, Leaf, leaves, own_numbers, walk
from .up_to import Equivalence

NOT_JUDGED = "<your own, not judged>"
SOMETIMES = -1e6  # the likeness of a mistake that is made on only some of the inputs
_TELLING = 8  # this many distinct wrong outputs identify a mistake by themselves
_TYPICAL_CASES = 50
_SKETCHED_NUMBERS = 400
_EXAMPLES_WEIGHED = 60


class StoredCase(Struct, array_like=True, gc=False):
    """One case in the bank. Each kind of check adds what it needs."""

    edges: list[str]  # what puts it at an edge, such as "steps is 0"; empty for an ordinary case

    @property
    def is_large(self) -> bool:
        return False


class CaseResult(Struct, gc=False):
    """What came of one case."""

    call: Call | None  # of the graded function
    reply: Reply
    result: Any = None  # what was judged
    fits: tuple[Fit, ...] = ()  # of each part; empty if the case passed
    claim: str = ""  # what was found untrue, where no comparison shows it
    transcript: Sequence[Call] = ()  # every call that a check's body made
    returned: Sequence[bytes] = ()  # what each of those calls gave
    repeats: Sequence[CaseResult] = ()  # of a random function on this case


class Breach(NamedTuple):
    """A broken convention: another shape than the documented one, or a changed argument."""

    case: int
    shape: str = ""
    changed: int | None = None  # the position of the argument


class Evidence(Struct):
    """One failing case, as the pieces of a message."""

    summary: str = ""
    call: str = ""
    values: list[tuple[str, str]] = []  # labelled, such as "expected" and "yours"
    fault: Fault | None = None
    printed: str = ""


class Sketch(Struct, array_like=True):
    """Enough of a wrong result to recognize it again, and nothing of the code that gave it."""

    form: int
    numbers: bytes = b""
    margin: float = 0.0

    @property
    def has_blown_up(self) -> bool:
        """Such numbers are decided by rounding, and differ from one processor to another."""
        return bool((np.abs(np.frombuffer(self.numbers)) > tolerances.BLOWN_UP).any())

    def resembles(self, other: Sketch) -> bool:
        if (self.form, len(self.numbers)) != (other.form, len(other.numbers)):
            return False
        ours, theirs = np.frombuffer(self.numbers), np.frombuffer(other.numbers)
        scale = np.abs(ours[np.isfinite(ours)]).max(initial=0)
        margin = max(self.margin, tolerances.SAME_MISTAKE * scale)
        return bool(np.allclose(theirs, ours, rtol=0, atol=margin, equal_nan=True))


class Verdict(Struct, dict=True):
    """What came of one trial."""

    trial: Trial
    cases: list[CaseResult]  # a fault may end the run before the trial's last case
    used: float = 0.0  # the largest share of a tolerance that a right result took
    breach: Breach | None = None
    measure: float | None = None  # for a leaderboard

    @cached_property
    def failures(self) -> dict[int, tuple[Fit, ...]]:
        return {index: case.fits for index, case in enumerate(self.cases) if case.fits}

    @property
    def wrong(self) -> list[int]:
        return list(self.failures)

    @property
    def compared(self) -> int:
        """On how many inputs there was a result to compare."""
        return sum(case.reply.fault is None for case in self.cases)

    @property
    def last_fault(self) -> Fault | None:
        return self.cases[-1].reply.fault

    @cached_property
    def sketch(self) -> Callable[[int], Sketch]:
        """Of a case by its index. Each is made once, though many mistakes are held against it."""
        return cache(lambda index: self.trial.sketch(self.cases[index]))

    @cached_property
    def on_typical_cases(self) -> Verdict:
        typical = self.trial.typical_cases()
        cases = [self.cases[index] for index in typical if index < len(self.cases)]
        return Verdict(self.trial.subset(typical), cases)

    def note_breach(self, case: int, reply: Reply, reshaped: Leaf | None = None) -> None:
        if self.breach:
            return
        if changed := [index for index in reply.changed if index not in self.trial.changeable]:
            self.breach = Breach(case, changed=changed[0])
        elif reshaped and reshaped.given_shape is not None:
            yours, right = shape_words(reshaped.given_shape), shape_words(reshaped.expected.shape)
            part = next((part for part in self.trial.parts if part.holds(reshaped)), Part())
            subject = "it returns"
            if part.name:
                subject = f"your {part.name} has"
                if within := index_text(reshaped.path[len(part.path) :], ()):
                    subject += f", at {within},"
            self.breach = Breach(case, shape=f"{subject} {yours} where {right} is documented")

    def best_example(self, among: Iterable[int] | None = None) -> int:
        """The failing case that shows most: ordinary, raising, not square and short to print."""
        candidates = self.wrong if among is None else list(among)
        last = len(self.cases) - 1
        if last in candidates and self.last_fault and self.last_fault.kind != "exception":
            return last  # it stopped the run

        def urgency(index: int) -> tuple[bool, bool, int]:
            case = self.cases[index]
            is_edge = bool(self.trial.cases[index].edges)
            return is_edge, not case.reply.fault, -sum(case.fits)

        def bytes_sent(index: int) -> int:
            call = self.cases[index].call
            return len(call.arguments) if call else 0

        def legibility(index: int) -> tuple[bool, bool, int]:
            call = self.cases[index].call
            shapes = [getattr(item, "shape", ()) for item in decode(call.arguments)] if call else []
            hides_axes = any(1 in shape or len(set(shape)) < len(shape) for shape in shapes)
            is_too_long = any(math.prod(shape) > MAX_TYPED_NUMBERS for shape in shapes)
            return is_too_long, hides_axes, len(self.trial.call_text(self.cases[index]))

        first = min(map(urgency, candidates))
        candidates = sorted(
            (index for index in candidates if urgency(index) == first), key=bytes_sent
        )
        return min(candidates[:_EXAMPLES_WEIGHED], key=legibility)


class Trial(Struct, dict=True, kw_only=True):
    """The cases of one half of a check. Each kind of check has a subclass."""

    cases: list[Any]  # of a subclass of StoredCase
    parts: list[Part] = []  # as the result is paid for; none if it is one piece of work
    private: list[int] = []
    equivalence: Equivalence | None = None  # for results that are right in several ways
    parameters: list[str] = []  # the function's, to label a printed call
    changeable: list[int] = []  # those of them that it must or may change in place

    def __post_init__(self) -> None:
        self.parts = self.parts or [Part()]

    @property
    def calls(self) -> list[Call]:
        """Those that can be sent in one batch before judging starts."""
        return []

    @property
    def all_wrong(self) -> tuple[Fit, ...]:
        return (Fit.WRONG,) * len(self.parts)

    def judge(self, session: Session) -> Verdict:
        """Collects the replies to `calls`, and may make further calls."""
        raise NotImplementedError

    def contrast(self, index: int, case: CaseResult) -> Evidence:
        """What was expected of a case and what came instead."""
        raise NotImplementedError

    def arguments(self, index: int) -> dict[str, Any]:
        """Those of a case by name, to see what the failing ones have in common."""
        return {}

    def expected(self, index: int, case: CaseResult) -> Expected | None:
        """The right result that this one was held against, if the check compares results."""
        return None

    def subset(self, cases: Iterable[int]) -> Trial:
        return replace(self, cases=[self.cases[index] for index in cases])

    def typical_cases(self) -> list[int]:
        """Enough of the small cases to recognize a mistake by, at a fraction of the work."""
        small = [index for index, case in enumerate(self.cases) if not case.is_large]
        ordinary = [index for index in small if not self.cases[index].edges]
        edges = [index for index in small if self.cases[index].edges]
        return sorted(ordinary[:_TYPICAL_CASES] + edges[: _TYPICAL_CASES // 2])

    def evidence(self, verdict: Verdict, index: int) -> Evidence:
        case = verdict.cases[index]
        evidence = Evidence(fault=case.reply.fault)
        if not case.reply.fault:
            evidence = self.contrast(index, case)
            if self.equivalence and not case.claim:
                evidence.summary += f" {self.equivalence.explanation()}"
        evidence.call, evidence.printed = self.call_text(case), case.reply.printed
        return evidence

    def call_text(self, case: CaseResult) -> str:
        if case.call is None:
            return ""
        arguments = decode(case.call.arguments)
        return call_text(case.call.function, arguments, self.parameters, case.call.keywords)

    def sketch(self, case: CaseResult) -> Sketch:
        if fault := case.reply.fault:
            return Sketch(zlib.crc32(repr((fault.kind, fault.types[:1])).encode()))
        form = [
            (leaf.path, leaf.expected.squeeze().shape if leaf.is_numeric else shown(leaf.expected))
            for leaf in sorted(leaves(case.result), key=lambda leaf: repr(leaf.path))
        ]
        numbers = own_numbers(case.result)
        stride = len(numbers) // _SKETCHED_NUMBERS + 1
        return Sketch(zlib.crc32(ascii(form).encode()), numbers[::stride].tobytes())

    def closeness(self, index: int, case: CaseResult) -> float:
        """How near to this wrong result another must be to count as the same."""
        return 0.0

    def sample(self, verdict: Verdict) -> bytes:
        """What is kept of a catalogued mistake: a sketch of each of its wrong results."""
        sketches = {}
        for index in verdict.wrong:
            sketches[index] = self.sketch(verdict.cases[index])
            sketches[index].margin = self.closeness(index, verdict.cases[index])
        return msgpack.encode(sketches)

    def likeness(self, sample: bytes, verdict: Verdict, ordinary_only: bool) -> float | None:
        """None unless the sampled mistake explains every failure. Higher is more specific."""
        known, wrong = msgpack.decode(sample, type=dict[int, Sketch]), verdict.wrong
        if ordinary_only:
            known = {at: sketch for at, sketch in known.items() if not self.cases[at].edges}
            wrong = [at for at in wrong if not self.cases[at].edges]
        if not known.keys() >= set(wrong):
            return None
        unlike = 0
        for at in wrong:
            if not known[at].resembles(verdict.sketch(at)):
                unlike += 1
                is_chaos = known[at].has_blown_up or verdict.sketch(at).has_blown_up
                if not is_chaos or 2 * unlike > len(wrong):
                    return None
        if len(known) == len(wrong):
            return -float(unlike)
        # Made in one branch only, it explains every failure but not every pass. Many exact
        # matches are evidence enough; exceptions and a body's approximate matches are not.
        distinct = {verdict.cases[index].reply.data for index in wrong}
        return SOMETIMES if self.calls and len(distinct) >= _TELLING else None


class Figure(Struct):
    """A drawing of the student's own results, for the self-check's report."""

    title: str
    source: str
    name: str


def value_of(data: bytes) -> Any:
    try:
        return decode(data)
    except Exception:  # the bytes are the worker's, and may be anything
        return MISFIT


def result_of(reply: Reply, private: Sequence[int] = ()) -> Any:
    """What is judged of a call: the returned value, and beside it the arguments that change."""
    value = value_of(reply.data)
    if private:
        value = without_private(value, private)
    if not reply.after:
        return value
    after = value_of(reply.after)
    return (value, *after) if isinstance(after, (list, tuple)) else MISFIT


def without_private(value: Any, private: Sequence[int]) -> Any:
    if not private or not isinstance(value, (tuple, list)):
        return value
    return tuple(NOT_JUDGED if index in private else item for index, item in enumerate(value))


def failing_fits(fits: tuple[Fit, ...]) -> tuple[Fit, ...]:
    return fits if any(fits) else ()


def side_by_side(
    expected: Expected, case: CaseResult, parts: Sequence[Part], has_changes: bool = False
) -> Evidence:
    """Shows a result under the expected one, names the parts that are off and the worst entry."""
    right, yours = expected.value, case.result
    leaf, index = expected.worst_entry(yours)
    part = next((part for part in parts if part.holds(leaf)), Part())
    # The pieces of a tuple are shown together, but a changed argument is not what was returned.
    start = 0
    if has_changes or case.reply.after or len(shown(right)) > 400:
        right, yours, start = part.within(right), part.within(yours), len(part.path)
    digits, worst = 6, []
    if any(
        item.given is MISFIT or (item.error() and not item.is_numeric)
        for item in walk(right, yours)
    ):
        problem = _other_form(right, yours)
    else:
        wanted, given = leaf.expected[index], leaf.given[index]
        if leaf.is_inexact and not leaf.errors()[index] > 1e-4 * abs(wanted):
            digits = 13
        is_finite = (
            np.isfinite(own_numbers(given)).all() or not np.isfinite(own_numbers(wanted)).all()
        )
        problem = "differs from the expected one" if is_finite else "holds NaN or infinity"
        if where := index_text(leaf.path[start:], index):
            pair = f"expected {shown(wanted, digits)}, yours {shown(given, digits)}"
            worst = [("worst", f"entry {where}: {pair}")]
    values = [("expected", shown(right, digits)), ("yours", shown(yours, digits)), *worst]
    passing = [other.name for other, fit in zip(parts, case.fits) if fit is Fit.RIGHT]
    if not passing and not start:
        return Evidence(f"Your result {problem}.", values=values)
    summary = f"Your {part.name or 'result'} {problem}."
    failing = [other.name for other, fit in zip(parts, case.fits) if fit and other is not part]
    if failing and part.name:
        summary += f" Your {listed(failing)} {'are' if failing[1:] else 'is'} wrong too."
    if passing:
        verb = "is" if len(passing) == 1 else "are"
        summary = f"Here your {listed(passing)} {verb} right. {summary}"
    return Evidence(summary, values=values)


def _other_form(right: Any, yours: Any) -> str:
    if kind_of(yours) != kind_of(right):
        return f"is {kind_of(yours)} where {kind_of(right)} is expected"
    return "is not the expected one"
