"""Results that may be any of several answers, such as those of every legal schedule."""

from __future__ import annotations

import math
from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec import msgpack

from ..sandbox.host import Session
from ..sandbox.protocol import Call, Reply
from ..values import codec
from ..values.tree import Unreadable, distance, numbers, value_of
from .trial import Evidence, Trial, Verdict, breach_in, side_by_side

_UNLIKELY = 1e-8  # a mistake is not named if it would have shown an outcome that was never seen


class Answers(NamedTuple):
    """The right answers to one case."""

    values: list[Any]
    table: np.ndarray | None  # their numbers in rows, where only numbers tell them apart
    allowance: float
    chances: np.ndarray
    required: list[int]  # those that must turn up when the case is repeated

    def nearest(self, value: Any, quibbles: list[str]) -> tuple[int, float]:
        """The nearest answer, and how many allowances away it is."""
        with np.errstate(all="ignore"):
            if self.table is not None:
                flat = numbers(value, self.values[0], quibbles)
                if flat is None:
                    return 0, math.inf
                errors = np.abs(self.table - flat).max(axis=1, initial=0)
            else:
                errors = np.array([distance(value, answer) for answer in self.values])
            best = int(errors.argmin())
            return best, float(errors[best] / self.allowance)


def encode_answers(answers: Answers) -> bytes:
    values = answers.values if answers.table is None else answers.values[:1]
    return codec.encode([values, *answers[1:]])


class Choice(Trial, kw_only=True):
    options: list[bytes]  # the answers to each case
    further: list[Call]  # more repeats, made only while a required answer has not turned up
    owners: list[int]  # the case that each call repeats, the further ones included
    random: bool

    @cached_property
    def answers(self) -> list[Answers]:
        return [Answers(*codec.decode(options)) for options in self.options]

    def judge(self, session: Session) -> Verdict:
        verdict = self._judged(session.collect())
        while verdict.claims and len(verdict.outputs) < len(self.owners):
            made = len(verdict.outputs)
            session.submit(self.further[made - len(self.calls) :][:made])  # as many again
            verdict = self._judged(verdict.outputs + session.collect())
        return verdict

    def graded_call(self, verdict: Verdict, case: int) -> Call | None:
        return (self.calls + self.further)[case]

    def compared(self, verdict: Verdict) -> int:
        return len({case for reply, case in zip(verdict.outputs, self.owners) if not reply.fault})

    def _judged(self, outputs: list[Reply]) -> Verdict:
        verdict = Verdict(self, outputs)
        seen: list[set[int]] = [set() for _ in self.options]
        known: dict[tuple[int, bytes], tuple[int, float]] = {}  # repeats mostly agree to the bit
        quibbles: list[str] = []
        for call, (reply, case) in enumerate(zip(verdict.outputs, self.owners)):
            if (case, reply.data) not in known:
                known[case, reply.data] = self.answers[case].nearest(value_of(reply), quibbles)
            answer, share = known[case, reply.data]
            if reply.fault or not share <= 1:
                verdict.wrong.append(call)
                continue
            seen[case].add(answer)
            verdict.used = max(verdict.used, share)
            verdict.breach = verdict.breach or breach_in(call, reply, quibbles)
        if not verdict.wrong:
            for case, answers in enumerate(self.answers):
                if not seen[case].issuperset(answers.required):
                    verdict.claims[self.owners.index(case)] = self._too_little(
                        case, len(seen[case])
                    )
            verdict.wrong = sorted(verdict.claims)
        return verdict

    def _too_little(self, case: int, count: int) -> str:
        return (
            f"Each result is legal, but they are not random enough: {self.owners.count(case)} runs "
            f"of this call with different seeds gave only {count} different "
            f"result{'s' * (count > 1)}, and missed some of the {len(self.answers[case].required)} "
            "that correct code is all but certain to give."
        )

    def never_varies(self, verdict: Verdict) -> bool:
        """Whether repeats of a case, which should differ, always agreed."""
        distinct = {(case, reply.data) for case, reply in zip(self.owners, verdict.outputs)}
        return bool(verdict.claims) and len(distinct) == len(self.options)

    def contrast(self, verdict: Verdict, case: int, evidence: Evidence) -> None:
        if case in verdict.claims:
            evidence.summary = verdict.claims[case]
            return
        answers, value = self.answers[self.owners[case]], value_of(verdict.outputs[case])
        best, share = answers.nearest(value, [])
        nearest = answers.values[best if answers.table is None else 0]
        if answers.table is not None:
            nearest = _filled(nearest, list(answers.table[best]))
        side_by_side(evidence, nearest, value, np.array(answers.allowance))
        count = len(answers.chances)
        if count > 1 and math.isfinite(share):
            evidence.summary = (
                "No legal choice of examples gives your result, so check the step itself as well. "
                f"Correct code can give {count} results; the nearest is shown as expected."
                if self.random
                else f"Your result is none of the {count} right answers. The nearest is shown."
            )

    def likeness(self, sample: bytes, verdict: Verdict) -> float | None:
        """The log-likelihood of the outputs under a random mistake."""
        if not self.random:
            return super().likeness(sample, verdict)
        total = 0.0
        for case, options in enumerate(msgpack.decode(sample, type=list[bytes])):
            if not options:  # the mistake raises here, or has too many outcomes to list
                continue
            answers = Answers(*codec.decode(options))
            seen = Counter[int]()
            for reply, owner in zip(verdict.outputs, self.owners):
                if owner == case:
                    answer, share = answers.nearest(
                        Unreadable() if reply.fault else value_of(reply), []
                    )
                    if not share <= 1:
                        return None
                    seen[answer] += 1
            unseen = np.delete(answers.chances, list(seen)).sum()
            # Results as varied as right ones may come from another legal way of sampling.
            narrow = len(seen) < len(self.answers[case].required)
            if narrow and max(1 - unseen, 0) ** seen.total() < _UNLIKELY:
                return None
            total += sum(
                count * math.log(answers.chances[answer]) for answer, count in seen.items()
            )
        return total


def _filled(like: Any, flat: list[float]) -> Any:
    """`like` with its numbers taken from the front of `flat`."""
    if type(like) is np.ndarray:
        return np.array([flat.pop(0) for _ in range(like.size)]).reshape(like.shape)
    if isinstance(like, dict):
        return {key: _filled(item, flat) for key, item in like.items()}
    if isinstance(like, (list, tuple)):
        return type(like)(_filled(item, flat) for item in like)
    return like
