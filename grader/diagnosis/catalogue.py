"""Naming the mistake behind a failure, or saying nothing: a wrong hint is worse than none."""

from __future__ import annotations

import hashlib

import numpy as np

from ..bank import Check, Function, Mistake
from ..kinds.choice import ChoiceTrial
from ..kinds.trial import SOMETIMES, Verdict
from ..upload.matching import Upload
from ..values.codec import decode
from ..values.tree import own_numbers
from .patterns import Finding, Seen, recognize


def diagnose(function: Function, check: Check, verdicts: dict[str, Verdict]) -> Finding | None:
    """`verdicts` are those that one explanation has to fit, by title, the passing ones included."""
    faults = [verdict.last_fault for verdict in verdicts.values()]
    if any(fault and fault.kind != "exception" for fault in faults):
        return None
    if not check.hidden and (named := _catalogued(function, check, verdicts)):
        return named
    if check.kind == "stability":
        return _instability(verdicts[check.title])
    failing = [verdict for verdict in verdicts.values() if verdict.wrong]
    if all(map(_never_varies, failing)):
        return Finding(
            "not-random",
            "It gives the same result on every run, so the order of the examples is not random. "
            "Does it draw one at all, and does it seed a generator with a constant?",
        )
    cases = [case for verdict in failing for case in verdict.cases]
    are_compared = all(getattr(v.trial.cases[0], "expected", None) for v in failing)
    if are_compared and not any(case.claim or case.reply.fault for case in cases):
        return recognize([case for verdict in failing for case in _seen(function, verdict)])
    return None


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


def _catalogued(function: Function, check: Check, verdicts: dict[str, Verdict]) -> Finding | None:
    fitting = [
        (likeness, item)
        for item in function.mistakes()
        if item.fails_values == (check.kind == "values")
        if (likeness := _fit(item, verdicts)) is not None
    ]
    if not fitting:
        return None
    likeness, best = max(fitting, key=lambda pair: (round(pair[0], 6), pair[1].catalogued))
    if likeness <= SOMETIMES:
        return Finding(best.id, f"This holds on some inputs, such as the one below. {best.hint}")
    return Finding(best.id, best.hint)


def _never_varies(verdict: Verdict) -> bool:
    """Whether repeats of a case, which should differ, always agreed."""
    return isinstance(verdict.trial, ChoiceTrial) and all(
        case.claim and len({repeat.reply.data for repeat in case.repeats}) == 1
        for case in verdict.cases
    )


def _fit(mistake: Mistake, verdicts: dict[str, Verdict]) -> float | None:
    total = 0.0
    for title, verdict in verdicts.items():
        sample = mistake.samples.get(title)
        likeness = None if sample is None else verdict.trial.likeness(sample, verdict)
        if likeness is None:
            return None
        total += likeness
    return total


def _instability(verdict: Verdict) -> Finding | None:
    failed = [verdict.cases[index] for index in verdict.wrong]
    if any(case.reply.fault for case in failed):
        return None
    results = [own_numbers(case.result) for case in failed]
    if all(np.isfinite(result).all() for result in results):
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


def _seen(function: Function, verdict: Verdict) -> list[Seen]:
    return [
        Seen(
            dict(zip(function.parameters, decode(stored.call.arguments)))
            if hasattr(stored, "call")
            else {},
            stored.expected.value,
            case.result,
            stored.expected.allowances(),
            bool(case.fits),
        )
        for stored, case in zip(verdict.trial.cases, verdict.cases)
    ]
