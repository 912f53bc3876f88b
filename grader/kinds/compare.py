"""Results compared with expected values, each entry within its own allowance."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ..sandbox.host import Session
from ..values import codec, tolerances
from ..values.tree import as_array, numbers
from .trial import Evidence, Trial, Verdict, breach_in, side_by_side


class Comparison(Trial, kw_only=True):
    values: bytes  # the list of expected values
    flat: bytes  # all of their numbers
    allowance: bytes  # and how far off each may be
    starts: list[int]  # where each case's numbers begin, and where the last ends
    shapes: list[tuple[int, ...] | None]  # of those that are plain arrays
    scale: float  # of a typical result

    @cached_property
    def expected(self) -> list[Any]:
        return codec.decode(self.values)

    def _like(self, case: int) -> Any:
        """Of the expected form. Decoding the expected values is left for when they are needed."""
        shape = self.shapes[case]
        return self.expected[case] if shape is None else np.empty(shape)

    def allowance_of(self, case: int) -> np.ndarray:
        return np.frombuffer(self.allowance)[self.starts[case] : self.starts[case + 1]]

    def judge(self, session: Session) -> Verdict:
        return self.compare(Verdict(self, session.collect()))

    def compare(self, verdict: Verdict) -> Verdict:
        starts = self.starts
        end = starts[len(verdict.outputs)]
        expected = np.frombuffer(self.flat)[:end]
        raw = bytearray(self.flat[: 8 * end])
        results = np.frombuffer(raw)
        wrong, quibbles = set(verdict.wrong), list[str]()
        cases = zip(verdict.outputs, self.shapes, starts, starts[1:])
        for case, (reply, shape, start, stop) in enumerate(cases):
            # Most results have just the documented form, and need no decoding or lining up.
            opening = len(reply.data) - 8 * (stop - start)
            if reply.fault:
                wrong.add(case)
                continue
            if shape and opening > 0 and reply.data[:opening] == codec.floats_opening(shape):
                raw[8 * start : 8 * stop] = reply.data[opening:]
            elif isinstance(value := self.result_in(reply), float) and shape == ():
                results[start] = value
            elif (flat := numbers(value, self._like(case), quibbles)) is not None:
                results[start:stop] = flat
            else:
                wrong.add(case)
                continue
            if quibbles or reply.changed:
                verdict.breach = verdict.breach or breach_in(case, reply, quibbles)
        with np.errstate(all="ignore"):
            shares = np.abs(results - expected) / np.frombuffer(self.allowance)[:end]
        within = shares <= 1  # false for NaN
        if not within.all():
            wrong.update((np.searchsorted(starts, np.flatnonzero(~within), "right") - 1).tolist())
        verdict.wrong, verdict.used = sorted(wrong), float(shares[within].max(initial=0))
        return verdict

    def contrast(self, verdict: Verdict, case: int, evidence: Evidence) -> None:
        result = self.result_in(verdict.outputs[case])
        side_by_side(evidence, self.expected[case], result, self.allowance_of(case))

    def closeness(self, verdict: Verdict, case: int) -> float:
        result = as_array(self.result_in(verdict.outputs[case]))
        size = 0.0 if result is None else float(np.abs(result[np.isfinite(result)]).max(initial=0))
        if size > tolerances.DIVERGED * self.scale:  # rounding has been blown up with it
            return tolerances.SAME_APPROXIMATE_MISTAKE * size
        allowance = self.allowance_of(case)
        return float(allowance.min()) if allowance.size else 0.0
