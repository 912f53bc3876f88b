"""Finding what can be said of a failure, or saying nothing: a wrong hint is worse than none."""

from __future__ import annotations

import hashlib
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..bank import Check, Function
from ..kinds.spec import with_options
from ..kinds.trial import SOMETIMES, CaseResult, Verdict
from ..text import listed
from ..upload.matching import Upload
from ..values.compare import Expected, Fit, Part
from ..values.tree import MISFIT, own_numbers
from .facts import Arguments, common_trait, other_parameters, unused_parameters
from .feedback import Finding
from .index import SourceIndex
from .patterns import Seen, recognize, swapped

_NOT_RANDOM = Finding(
    "not-random",
    "It gives the same result on every run, so its draws are not random. Does it draw at all, and "
    "does it seed a generator with a constant?",
)
_PRECISION = Finding(
    "precision",
    "Your result is very nearly right. Look for float32, for rounding, or for a small constant "
    "that is added, left out or in another place.",
)


class Diagnosis(NamedTuple):
    """What was found out about the failure of one row."""

    finding: Finding | None
    facts: list[str]  # whole sentences, each true of the cases that ran or of the code
    other_cause: int | None = None  # a failing case that the rest does not account for


def diagnose(
    function: Function, check: Check, verdicts: dict[str, Verdict], index: SourceIndex
) -> Diagnosis:
    """`verdicts` are those that one explanation has to fit, by title, the passing ones included."""
    verdict = verdicts[check.title]
    if verdict.last_fault and verdict.last_fault.kind != "exception" and not verdict.compared:
        return Diagnosis(None, [])
    catalogued = None if check.hidden else _catalogued(function, check, verdicts, False)
    if catalogued and not catalogued.is_partial:
        return Diagnosis(catalogued.finding, [])
    if check.kind == "stability":
        return Diagnosis(catalogued.finding if catalogued else _instability(verdict), [])
    failure = _FailedCases(verdict)
    if not check.hidden and not catalogued and failure.ordinary:
        catalogued = _catalogued(function, check, verdicts, True)
    finding = catalogued.finding if catalogued else failure.pattern()
    facts = [other_parameters(function, index)]
    if check.kind == "values" and not any(facts) and finding is not _PRECISION:
        facts = [unused_parameters(function, index), failure.common_trait()]
    return Diagnosis(finding, list(filter(None, facts)), failure.other_cause())


def fingerprint(verdict: Verdict, upload: Upload) -> str:
    """Equal for two submissions that go wrong in the same way, rounding aside."""
    digest = hashlib.sha256(repr(verdict.wrong).encode())
    for case in (verdict.cases[index] for index in verdict.wrong[:10]):
        sketch, fault = verdict.trial.sketch(case), case.reply.fault
        numbers = np.frombuffer(sketch.numbers)[:100].tolist()
        words = [sketch.form, *(f"{round(number, 9) + 0.0:.5g}" for number in numbers)]
        if fault:
            words.append(fault.message)
        if fault and fault.kind == "syntax" and fault.frames:
            frame = fault.frames[-1]
            words += upload.files.get(frame.file, b"").split(b"\n")[frame.line - 1 : frame.line]
        digest.update(ascii(words).encode())
    return digest.hexdigest()[:12]


class _FailedCases:
    """One failing verdict, with its ordinary cases apart from those at an edge."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict, self.trial = verdict, verdict.trial
        self.ordinary = [index for index in verdict.wrong if not self.trial.cases[index].edges]
        # An edge often fails for a reason of its own, which must not hide that of the others.
        self._studied = [
            index
            for index in range(len(verdict.cases))
            if not (self.ordinary and self.trial.cases[index].edges)
        ]

    def pattern(self) -> Finding | None:
        """What the results show, for the whole or for each part that is wrong."""
        verdict, parts = self.verdict, self.trial.parts
        cases = [verdict.cases[index] for index in self._studied]
        if _never_varies(cases):
            return _NOT_RANDOM
        if any(case.reply.fault or case.claim for case in cases) or not self._expected:
            return None
        worst = list(map(max, zip(*(case.fits for case in cases if case.fits))))
        if Fit.WRONG not in worst:
            return _PRECISION
        if len(parts) == 1 and not parts[0].name:
            return recognize(self._seen(Part(), 0))
        whole = self._seen(Part(), None)
        if all(case.result is None for case in whole if case.wrong):
            return recognize(whole)
        if finding := swapped(whole):
            return finding
        if any(part.within(case.result) is MISFIT for part in parts for case in whole):
            return None
        right = [part.name for part, fit in zip(parts, worst) if fit is Fit.RIGHT]
        found = [
            recognize(self._seen(part, index), part.name)
            for index, part in enumerate(parts)
            if worst[index] is Fit.WRONG
        ]
        findings = [finding for finding in found if finding]
        if not findings:
            return None
        sentences = [finding.hint for finding in findings]
        if right:
            sentences.insert(0, f"Your {listed(right)} {'are' if right[1:] else 'is'} right.")
        return Finding(findings[0].id, " ".join(sentences))

    def common_trait(self) -> str | None:
        """Edges are left out, since most bugs pass at zero steps or on one row."""
        cases = [self._arguments[index] for index in self._studied]
        if not self.ordinary or not all(cases):  # the message already names the edges that fail
            return None
        fails = [index in self.verdict.failures for index in self._studied]
        return common_trait(with_options(cases), fails)

    def other_cause(self) -> int | None:
        """An edge that raises, where the ordinary cases fail in another way."""
        cases = self.verdict.cases

        def ending(index: int) -> object:
            fault = cases[index].reply.fault
            return fault and (fault.kind, fault.types[:1], fault.frames[-1:])

        usual = [ending(index) for index in self.ordinary]
        others = [i for i in self.verdict.wrong if usual and ending(i) and ending(i) not in usual]
        return self.verdict.best_example(others) if others else None

    @cached_property
    def _arguments(self) -> list[Arguments]:
        return [self.trial.arguments(index) for index in range(len(self.verdict.cases))]

    @cached_property
    def _expected(self) -> dict[int, Expected]:
        """Empty unless there is one for every case."""
        found = {at: self.trial.expected(at, self.verdict.cases[at]) for at in self._studied}
        known = {at: expected for at, expected in found.items() if expected}
        return known if len(known) == len(found) else {}

    def _seen(self, part: Part, position: int | None) -> list[Seen]:
        seen = []
        for index, expected in self._expected.items():
            case = self.verdict.cases[index]
            wrong = bool(case.fits) and (position is None or bool(case.fits[position]))
            right, yours = part.within(expected.value), part.within(case.result)
            seen.append(Seen(self._arguments[index], right, yours, expected.allowance(part), wrong))
        return seen


class _Catalogued(NamedTuple):
    """A mistake of the catalogue that fits."""

    finding: Finding
    is_partial: bool  # it explains the failures, but the student makes it on only some inputs


def _catalogued(
    function: Function, check: Check, verdicts: dict[str, Verdict], ordinary_only: bool
) -> _Catalogued | None:
    fitting, own = [], verdicts[check.title]
    # A number that matters on few inputs is a threshold, and many misreadings of it fail alike.
    is_rare = 5 * len(own.wrong) < len(own.cases)
    for mistake in function.mistakes():
        if mistake.fails_values != (check.kind == "values") or (is_rare and not mistake.catalogued):
            continue
        total = 0.0
        for title, verdict in verdicts.items():
            sample = mistake.samples.get(title)
            seen = verdict if mistake.on_all_cases else verdict.on_typical_cases
            likeness = seen.trial.likeness(sample, seen, ordinary_only) if sample else None
            if likeness is None:
                break
            total += likeness
        else:
            fitting.append((round(total, 6), mistake.catalogued, mistake))
    if not fitting:
        return None
    likeness, _, best = max(fitting, key=lambda item: item[:2])
    if likeness <= SOMETIMES:
        hint = f"This holds on some inputs, such as the one below. {best.hint}"
        return _Catalogued(Finding(best.id, hint), True)
    return _Catalogued(Finding(best.id, best.hint), False)


def _never_varies(cases: list[CaseResult]) -> bool:
    """Whether the repeats of each case, which should differ, always agreed."""
    return all(
        case.claim and case.repeats and len({repeat.reply.data for repeat in case.repeats}) == 1
        for case in cases
    )


def _instability(verdict: Verdict) -> Finding | None:
    failed = [verdict.cases[index] for index in verdict.wrong]
    if any(case.reply.fault for case in failed):
        return None
    if all(np.isfinite(own_numbers(case.result)).all() for case in failed):
        return Finding(
            "inexact-at-extremes",
            "It is right on ordinary input but not on extreme input. Clipping, or adding a small "
            "constant, avoids an infinity by changing the answer; rearrange the formula instead.",
        )
    return Finding(
        "overflow",
        "It is right on ordinary input but gives NaN or infinity on extreme input. Look for an "
        "exponential that overflows, or a logarithm of something that rounds to zero.",
    )
