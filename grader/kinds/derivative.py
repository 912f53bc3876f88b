"""A derivative held against finite differences of the student's own function."""

from __future__ import annotations

from typing import Any

import numpy as np
from msgspec.structs import replace

from ..sandbox.host import Session
from ..sandbox.protocol import Call, Reply
from ..values import codec, tolerances
from ..values.tree import as_array, numbers, value_of
from .trial import Evidence, Trial, Verdict, side_by_side

# The five-point rule, whose error falls with the fourth power of the step.
OFFSETS = (-2, -1, 1, 2)
WEIGHTS = np.array([1, -8, 8, -1]) / 12


def stencil(function: str, arguments: list[Any], varied: int, step: float) -> list[Call]:
    point = arguments[varied]
    nearby = (
        point + offset * step * unit.reshape(point.shape)
        for unit in np.eye(point.size)
        for offset in OFFSETS
    )
    return [
        Call(function, codec.encode([*arguments[:varied], near, *arguments[varied + 1 :]]))
        for near in nearby
    ]


class Derivative(Trial, kw_only=True):
    """For each case, `calls` has the derivative and then the function at each stencil point."""

    of: str
    argument: int  # the one that is varied
    its_argument: int  # the same one, among those of `of`
    starts: list[int]
    steps: list[float]
    shapes: list[tuple[int, ...]]
    allowances: list[float]

    def judge(self, session: Session) -> Verdict:
        replies = session.collect()
        verdict = Verdict(self, [])
        for case, (start, end) in enumerate(zip(self.starts, self.starts[1:])):
            if start >= len(replies):
                break
            failed = next((reply for reply in replies[start:end][::-1] if reply.fault), None)
            pair = None if failed else self.both_routes(case, replies[start:end])
            verdict.outputs.append(
                failed or Reply(codec.encode(pair), printed=replies[start].printed)
            )
            with np.errstate(all="ignore"):
                error = np.abs(pair[0] - pair[1]).max() if pair else np.nan
            share = float(error / self.allowances[case])
            verdict.used = max(verdict.used, share if np.isfinite(share) else np.inf)
            if not share <= 1:
                verdict.wrong.append(case)
        return verdict

    def both_routes(self, case: int, replies: list[Reply]) -> list[np.ndarray] | None:
        """The slopes that the function shows, and those that the derivative claims."""
        shape = self.shapes[case]
        claimed = numbers(value_of(replies[0]), np.empty(shape), [])
        heights = as_array([value_of(reply) for reply in replies[1:]])
        if claimed is None or heights is None or heights.size != len(OFFSETS) * claimed.size:
            return None
        by_coordinate = heights.reshape((len(replies) - 1) // len(OFFSETS), len(OFFSETS), -1)
        with np.errstate(all="ignore"):
            slopes = (WEIGHTS @ by_coordinate).T / self.steps[case]
        return [slopes.reshape(shape), claimed.reshape(shape)]

    def graded_call(self, verdict: Verdict, case: int) -> Call | None:
        return self.calls[self.starts[case]]

    def moved(self, case: int, point: np.ndarray) -> Derivative:
        """One of the cases at another point. With no reference there, the allowance is generous."""
        own, other = self.calls[self.starts[case] : self.starts[case] + 2]
        arguments, others = codec.decode(own.arguments), codec.decode(other.arguments)
        arguments[self.argument] = others[self.its_argument] = point
        calls = [Call(own.function, codec.encode(arguments))]
        calls += stencil(self.of, others, self.its_argument, self.steps[case])
        allowance = max(tolerances.PRECISION, *self.allowances)
        fields = {
            "steps": [self.steps[case]],
            "shapes": [self.shapes[case]],
            "allowances": [allowance],
        }
        return replace(self, calls=calls, starts=[0, len(calls)], **fields)

    def contrast(self, verdict: Verdict, case: int, evidence: Evidence) -> None:
        pair = value_of(verdict.outputs[case])
        if pair is None:
            evidence.summary = (
                f"Its result, or that of {self.of}, does not have the documented shape."
            )
            return
        side_by_side(evidence, pair[0], pair[1], np.array(self.allowances[case]))
        evidence.summary = (
            f"It is not the derivative of your own {self.of}. The expected slopes below were "
            f"measured by calling {self.of} at nearby points."
        )
