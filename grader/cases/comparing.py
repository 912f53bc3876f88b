"""Checks against the reference's results, of a function or of a script."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import AuthorError
from ..judge import tolerances
from ..judge.comparison import Comparison
from ..judge.display import call_text
from ..judge.program import Program, parse_files
from ..judge.shapes import NOTHING, canonical, distance, own_numbers, value_of
from ..judge.trial import Trial
from ..sandbox import wire
from ..sandbox.protocol import Call
from .allowances import rounding_allowance, size_of
from .reference import Reference
from .specs import Case, NoUsableCase, Spec, picked

WATCHED_CASES = 30  # on which arguments are checked for changes


@dataclass(kw_only=True)
class Compare(Spec):
    decimals: int | None = None
    freedom: Callable[..., Any] | None = None

    def observe(self, case: Case, reference: Reference, strict: bool = False) -> Any:
        reply = reference.session().call(self.call(case))
        if strict:
            return self.answered(reply, lambda: call_text(self.function, list(case.values())))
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
            raise NoUsableCase(
                f'"{self.title}": most cases are so ill-conditioned, or so near a threshold, that '
                "rounding decides the answer. Draw tamer inputs."
            )
        if not like and len(kept) > 1 and all(distance(r, expected[0]) == 0 for r in expected):
            raise AuthorError(
                f'"{self.title}": every case has the same answer, so a constant would pass. '
                "The strategy gives only degenerate cases."
            )
        return kept, {
            "values": wire.encode(expected),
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
                    + call_text(self.function, list(case.values()))
                )
            allowance += tolerances.VARIANT_MARGIN * error
        if self.decimals is not None:
            allowance += 1.5 * 10.0**-self.decimals  # both sides may have been rounded
        free = self.freedom(**picked(self.freedom, case, self.title)) if self.freedom else 0
        return np.zeros(len(flat)) + allowance + np.ravel(free)

    def _expected(self, case: Case, reference: Reference) -> Any:
        expected = canonical(self.observe(case, reference, strict=True))
        problem = None
        if isinstance(expected, wire.Handle):
            problem = (
                f"gives a {expected.type_name}, not plain data. Use `matches` to look inside it"
            )
        elif not np.isfinite(own_numbers(expected)).all():
            problem = "gives NaN or infinity"
        elif distance(self.observe(case, reference), expected) > tolerances.VALUES * size_of(
            expected
        ):
            problem = (
                "is not deterministic: two calls disagree. For a random optimizer, use "
                "`legal_schedules`"
            )
        if problem:
            shown = call_text(self.function, list(case.values()))
            raise AuthorError(f'"{self.title}": the reference {problem}.\n{shown}')
        return expected


@dataclass(kw_only=True)
class Run(Compare):
    """A script's output files. Their numbers were rounded on purpose, so no nudging is needed."""

    shrinkable = False

    def used(self, case: Case) -> Case:
        return picked(lambda arguments, inputs, outputs: None, case, self.title)

    def call(self, case: Case, watched: bool = False) -> Call:
        return Call(".script", wire.encode([self.target, *case.values()]))

    def observe(self, case: Case, reference: Reference, strict: bool = False) -> Any:
        tables = parse_files(super().observe(case, reference, strict))
        for name, table in tables.items() if strict else ():
            if isinstance(table, str):
                raise AuthorError(f'"{self.title}": the reference\'s {name} {table}.')
        return tables

    def allowance(
        self, case: Case, expected: Any, scale: float, reference: Reference
    ) -> np.ndarray | None:
        return np.full(len(own_numbers(expected)), 1.5 * 10.0 ** -(self.decimals or 0))

    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        kept, fields = self.measure(cases, reference, like)
        return Program(calls=[self.call(case) for case in kept], **fields)
