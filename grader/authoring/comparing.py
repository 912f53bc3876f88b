"""Checks against the reference's results, of a function or of a script."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import AuthorError
from ..kinds.compare import Comparison
from ..kinds.program import Program, parse_files
from ..kinds.trial import Trial
from ..sandbox.protocol import Call
from ..values import codec, tolerances
from ..values.tree import NOTHING, canonical, distance, own_numbers, value_of
from .allowances import rounding_allowance, size_of
from .reference import Reference
from .specs import Case, Spec, picked, reference_failed

WATCHED_CASES = 30  # on which arguments are checked for changes


@dataclass(kw_only=True)
class Compare(Spec):
    decimals: int | None = None
    freedom: Callable[..., Any] | None = None

    def observe(self, case: Case, reference: Reference, strict: bool = False) -> Any:
        """The reference's result. If `strict`, its failing is an error of the author's."""
        reply = reference.session().call(self.call(case))
        if strict and reply.fault:
            raise reference_failed(self.title, reply.fault, self.shown(case))
        return value_of(reply)

    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        kept, fields = self.measure(cases, reference, like)
        calls = [self.call(case, index < WATCHED_CASES) for index, case in enumerate(kept)]
        return Comparison(calls=calls, **fields)

    def measure(
        self, cases: list[Case], reference: Reference, like: Trial | None
    ) -> tuple[list[Case], dict[str, Any]]:
        """The cases that are clear of thresholds, and the fields of their comparison."""
        results = [self._expected(case, reference) for case in cases]
        sizes = [size for result in results if (size := size_of(result))]
        scale = like.scale if isinstance(like, Comparison) else float(np.median(sizes or [1]))
        kept, expected, allowances = [], [], []
        for case, result in zip(cases, results):
            allowance = self.allowance(case, result, scale, reference)
            if allowance is not None:
                kept.append(case)
                expected.append(result)
                allowances.append(allowance)
        if 2 * len(kept) < len(cases):
            raise AuthorError(
                f'"{self.title}": most cases are so ill-conditioned, or so near a threshold, that '
                "rounding decides the answer. Draw tamer inputs."
            )
        if not like and len(kept) > 1 and all(distance(r, expected[0]) == 0 for r in expected):
            raise AuthorError(
                f'"{self.title}": every case has the same answer, so a constant would pass. '
                "The strategy gives only degenerate cases."
            )
        return kept, {
            "values": codec.encode(expected),
            "flat": np.concatenate([NOTHING, *map(own_numbers, expected)]).tobytes(),
            "allowance": np.concatenate([NOTHING, *allowances]).tobytes(),
            "starts": np.cumsum([0, *map(len, allowances)]).tolist(),
            "shapes": [getattr(result, "shape", None) for result in expected],
            "scale": scale,
        }

    def allowance(
        self, case: Case, expected: Any, scale: float, reference: Reference
    ) -> np.ndarray | None:
        flat = own_numbers(expected)
        if self.kind == "stability":
            return tolerances.STABILITY * np.maximum(np.abs(flat), 1)
        allowance = rounding_allowance(case, expected, scale, lambda c: self.observe(c, reference))
        if allowance is None:
            return None
        for approximation in reference.approximations:
            with reference.using(approximation):
                error = distance(self.observe(case, reference), expected)
            if error > tolerances.APPROXIMATION * max(scale, size_of(expected)):
                raise AuthorError(
                    f'"{self.title}": the variant {approximation.id} is too far from the reference '
                    "to be accepted as an approximation, and would let wrong code pass.\n"
                    + self.shown(case)
                )
            allowance += tolerances.VARIANT_MARGIN * error
        if self.decimals is not None:
            allowance += _rounded_to(self.decimals)
        free = self.freedom(**picked(self.freedom, case, self.title)) if self.freedom else 0
        return np.zeros(len(flat)) + allowance + np.ravel(free)

    def _expected(self, case: Case, reference: Reference) -> Any:
        expected = canonical(self.observe(case, reference, strict=True))
        if problem := self._flaw_in(expected, case, reference):
            raise AuthorError(f'"{self.title}": the reference {problem}.\n{self.shown(case)}')
        return expected

    def _flaw_in(self, expected: Any, case: Case, reference: Reference) -> str:
        if isinstance(expected, codec.Handle):
            return f"gives a {expected.type_name}, not plain data. Use `matches` to look inside it"
        if not np.isfinite(own_numbers(expected)).all():
            return "gives NaN or infinity"
        again = self.observe(case, reference)
        if distance(again, expected) > tolerances.VALUES * size_of(expected):
            return (
                "is not deterministic: two calls disagree. For a random optimizer, use "
                "`legal_schedules`"
            )
        return ""


@dataclass(kw_only=True)
class Run(Compare):
    """A script's output files. Their numbers were rounded on purpose, so no nudging is needed."""

    shrinkable = False

    def used(self, case: Case) -> Case:
        return picked(lambda arguments, inputs, outputs: None, case, self.title)

    def call(self, case: Case, watched: bool = False) -> Call:
        return Call(".script", codec.encode([self.target, *case.values()]))

    def observe(self, case: Case, reference: Reference, strict: bool = False) -> Any:
        tables = parse_files(super().observe(case, reference, strict))
        for name, table in tables.items() if strict else ():
            if isinstance(table, str):
                raise AuthorError(f'"{self.title}": the reference\'s {name} {table}.')
        return tables

    def allowance(
        self, case: Case, expected: Any, scale: float, reference: Reference
    ) -> np.ndarray | None:
        return np.full(len(own_numbers(expected)), _rounded_to(self.decimals or 0))

    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        kept, fields = self.measure(cases, reference, like)
        return Program(calls=[self.call(case) for case in kept], **fields)


def _rounded_to(decimals: int) -> float:
    return 1.5 * 10.0**-decimals  # both sides may have been rounded
