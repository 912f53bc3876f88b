"""Naming the mistake behind a failure, or saying nothing: a wrong hint is worse than none."""

from __future__ import annotations

import hashlib

import numpy as np

from ..bank import Function, Mistake
from ..judge.replay import Attempt
from ..kinds.choice import Choice
from ..kinds.compare import Comparison
from ..kinds.trial import SOMETIMES, Verdict
from ..values import codec
from ..values.tree import canonical, own_numbers, value_of
from .patterns import Finding, Seen, recognize


def diagnose(function: Function, attempts: list[Attempt]) -> Finding | None:
    """`attempts` are those that one explanation has to fit, the passing ones included."""
    verdicts = {run.check.title: run.verdict for run in attempts if run.verdict}
    faults = [verdict.last_fault for verdict in verdicts.values()]
    if any(fault and fault.kind != "exception" for fault in faults):
        return None
    kind = attempts[0].check.kind
    if not attempts[0].check.hidden:
        candidates = [
            item for item in function.mistakes() if item.fails_values == (kind == "values")
        ]
        fitting = [
            (likeness, item)
            for item in candidates
            if (likeness := _fit(item, verdicts)) is not None
        ]
        if fitting:
            likeness, best = max(fitting, key=lambda pair: (round(pair[0], 6), pair[1].catalogued))
            where = "This holds on some inputs, such as the one below. " * (likeness <= SOMETIMES)
            return Finding(best.id, where + best.hint)
    if kind == "stability":
        return _instability(next(iter(verdicts.values())))
    failing = [verdict for verdict in verdicts.values() if verdict.wrong]
    if all(isinstance(v.trial, Choice) and v.trial.never_varies(v) for v in failing):
        return Finding(
            "not-random",
            "It gives the same result on every run, so the order of the examples is not random. "
            "Does it draw one at all, and does it seed a generator with a constant?",
        )
    if all(isinstance(v.trial, Comparison) and not v.claims for v in failing):
        cases = [case for verdict in failing for case in _seen(function, verdict)]
        if not any(reply.fault for verdict in failing for reply in verdict.outputs):
            return recognize(cases)
    return None


def fingerprint(verdict: Verdict) -> str:
    """Equal for two submissions that go wrong in the same way, rounding aside."""
    digest = hashlib.sha256(repr(verdict.wrong).encode())
    for case in verdict.wrong[:10]:
        reply = verdict.outputs[case]
        if reply.fault:
            digest.update(repr((reply.fault.kind, reply.fault.types[:1])).encode())
            continue
        value = canonical(verdict.trial.result_in(reply))
        if type(value) is np.ndarray or isinstance(value, tuple):
            flat = own_numbers(value)[:100].tolist()
            digest.update(" ".join(f"{round(number, 9) + 0.0:.5g}" for number in flat).encode())
        else:
            digest.update(reply.data)
    return digest.hexdigest()[:12]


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
    if any(verdict.outputs[case].fault for case in verdict.wrong):
        return None
    results = [own_numbers(canonical(value_of(verdict.outputs[case]))) for case in verdict.wrong]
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
    trial, wrong = verdict.trial, set(verdict.wrong)
    assert isinstance(trial, Comparison)
    return [
        Seen(
            dict(zip(function.parameters, codec.decode(trial.calls[case].arguments)))
            if trial.calls
            else {},
            trial.expected[case],
            trial.result_in(reply),
            trial.allowance_of(case),
            case in wrong,
        )
        for case, reply in enumerate(verdict.outputs)
    ]
