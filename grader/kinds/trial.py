"""A trial is one check's cases, with all that is needed to judge them and no formula."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, msgpack

from ..sandbox.host import Session
from ..sandbox.protocol import Call, Fault, Reply
from ..values import codec, tolerances
from ..values.display import call_text, kind_of, shown, transcript_text
from ..values.tree import canonical, numbers, own_numbers, positions, value_of

SOMETIMES = -1e6  # the likeness of a mistake that is made on only some of the inputs
_TELLING = 8  # distinct outputs


class Breach(NamedTuple):
    """A broken convention."""

    case: int
    shape: str = ""
    changed: int | None = None  # which argument


class Evidence(Struct):
    """One failing case, ready to print."""

    summary: str = ""
    call: str = ""
    values: list[tuple[str, str]] = []  # labelled, such as "expected" and "yours"
    fault: Fault | None = None
    printed: str = ""
    arguments: bytes | None = None


class Verdict(Struct):
    trial: Trial
    outputs: list[Reply]  # one for each case that ran
    wrong: list[int] = []
    used: float = 0.0  # the largest share of an allowance
    breach: Breach | None = None
    claims: dict[int, str] = {}  # what a property found untrue
    transcripts: dict[int, list[Call]] = {}
    measure: float | None = None  # for a leaderboard

    @property
    def compared(self) -> int:
        return self.trial.compared(self)

    @property
    def last_fault(self) -> Fault | None:
        return self.outputs[-1].fault

    def smallest_wrong(self) -> int:
        """A failure that stopped the run matters most, and otherwise the best example."""
        if self.last_fault and self.last_fault.kind != "exception":
            return len(self.outputs) - 1
        return min(self.wrong, key=self.bulk)

    def bulk(self, case: int) -> tuple[bool, int]:
        """Orders cases as examples: short to print, but with more than one row and column."""
        call = self.trial.graded_call(self, case)
        arguments = codec.decode(call.arguments) if call else []
        thin = any(1 in getattr(argument, "shape", ()) for argument in arguments)
        return thin, len(self.trial.call_of(self, case))


class Trial(Struct, tag=True, dict=True, kw_only=True):
    calls: list[Call] = []  # sent in one batch before judging starts
    parameters: list[str] = []  # the function's, to label a printed call

    def judge(self, session: Session) -> Verdict:
        """Collects the replies to `calls`, and may make further calls."""
        raise NotImplementedError

    def compared(self, verdict: Verdict) -> int:
        """On how many inputs there was a result to compare."""
        return sum(reply.fault is None for reply in verdict.outputs)

    def evidence(self, verdict: Verdict, case: int) -> Evidence:
        reply, evidence = verdict.outputs[case], self.call_evidence(verdict, case)
        evidence.fault, evidence.printed = reply.fault, reply.printed
        if not reply.fault:
            self.contrast(verdict, case, evidence)
        return evidence

    def contrast(self, verdict: Verdict, case: int, evidence: Evidence) -> None:
        """Fills in what was expected of a case and what came instead."""
        raise NotImplementedError

    def call_evidence(self, verdict: Verdict, case: int) -> Evidence:
        call = self.graded_call(verdict, case)
        arguments = call.arguments if call and not call.function.startswith(".") else None
        return Evidence(call=self.call_of(verdict, case), arguments=arguments)

    def graded_call(self, verdict: Verdict, case: int) -> Call | None:
        """The call of the function under test."""
        if case in verdict.transcripts:
            return next((call for call in verdict.transcripts[case][::-1] if call.watched), None)
        return self.calls[case]

    def call_of(self, verdict: Verdict, case: int) -> str:
        if case in verdict.transcripts:
            return transcript_text(verdict.transcripts[case])
        call = self.graded_call(verdict, case)
        return (
            call_text(call.function, codec.decode(call.arguments), self.parameters) if call else ""
        )

    def closeness(self, verdict: Verdict, case: int) -> float:
        """How near to this wrong output another must be to count as the same."""
        return 0.0

    def sample(self, verdict: Verdict) -> bytes:
        """What is kept of a catalogued mistake: its outputs where they are wrong."""
        wrong = {
            case: (_without_text(verdict.outputs[case]), self.closeness(verdict, case))
            for case in verdict.wrong
        }
        return msgpack.encode(wrong) if wrong else b""

    def likeness(self, sample: bytes, verdict: Verdict) -> float | None:
        """None unless the sampled mistake explains every case. Higher is more specific."""
        known = msgpack.decode(sample, type=dict[int, tuple[Reply, float]]) if sample else {}
        if not known.keys() >= set(verdict.wrong):
            return None
        if not all(self._same(verdict.outputs[case], *known[case]) for case in verdict.wrong):
            return None
        if len(known) == len(verdict.wrong):
            return 0.0
        # Made in one branch only, it explains every failure but not every pass. Many exact
        # matches are evidence enough; exceptions and a script's approximate matches are not.
        distinct = {verdict.outputs[case].data for case in verdict.wrong}
        return SOMETIMES if self.calls and len(distinct) >= _TELLING else None

    def result_in(self, reply: Reply) -> Any:
        return value_of(reply)

    def _same(self, reply: Reply, known: Reply, closeness: float) -> bool:
        if reply.fault or known.fault:
            return _without_text(reply).fault == known.fault
        like = canonical(self.result_in(known))
        flat, wanted = numbers(self.result_in(reply), like, []), own_numbers(like)
        if flat is None:
            return False
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        margin = max(closeness, tolerances.SAME_MISTAKE * scale)
        return bool(np.allclose(flat, wanted, rtol=0, atol=margin, equal_nan=True))


def breach_in(case: int, reply: Reply, quibbles: list[str]) -> Breach | None:
    if reply.changed:
        return Breach(case, changed=reply.changed[0])
    return Breach(case, shape=quibbles[0]) if quibbles else None


def side_by_side(evidence: Evidence, expected: Any, value: Any, allowance: np.ndarray) -> None:
    """Shows a result under the expected one, and points at its worst entry."""
    flat, wanted = numbers(value, expected, []), own_numbers(expected)
    digits, worst = 6, []
    if flat is None:
        yours, right = kind_of(value), kind_of(expected)
        differently = f"is {yours} where {right} is expected"
        evidence.summary = (
            f"Your result {'is not the expected one' if yours == right else differently}."
        )
    elif flat.size:
        with np.errstate(all="ignore"):
            error = np.abs(flat - wanted)
            at = int(np.argmax(np.where(error <= allowance, 0, np.nan_to_num(error, nan=np.inf))))
        digits = 6 if error[at] > 1e-4 * abs(wanted[at]) else 13
        finite = np.isfinite(flat).all()
        evidence.summary = (
            f"Your result {'differs from the expected one' if finite else 'holds NaN or infinity'}."
        )
        if flat.size > 1:
            where = list(positions(expected))[at]
            pair = f"expected {wanted[at]:.{digits}g}, yours {flat[at]:.{digits}g}"
            worst = [("worst", f"entry {where}: {pair}")]
    evidence.values = [
        ("expected", shown(expected, digits)),
        ("yours", shown(value, digits)),
        *worst,
    ]


def _without_text(reply: Reply) -> Reply:
    """Error messages and frames would describe the mistake's code."""
    return Reply(reply.data, reply.fault and Fault(reply.fault.kind, types=reply.fault.types[:1]))
