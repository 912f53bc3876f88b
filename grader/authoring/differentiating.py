"""Checks of a derivative against finite differences."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import AuthorError
from ..kinds.derivative import Derivative, stencil
from ..kinds.trial import Trial
from ..values import tolerances
from ..values.tree import canonical
from .allowances import TINY, size_of
from .comparing import Compare
from .reference import Reference
from .specs import Case, Spec, picked


@dataclass(kw_only=True)
class Differentiate(Spec):
    of: Any
    argument: str | None = None

    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        names = list(cases[0])
        name = self.argument or names[0]
        if name not in names or type(cases[0][name]) is not np.ndarray:
            raise AuthorError(f'"{self.title}": `wrt` must name an array among {", ".join(names)}.')
        trial = Derivative(
            of=self.of.__name__,
            argument=names.index(name),
            its_argument=list(picked(self.of, cases[0], self.title)).index(name),
            starts=[0],
            steps=[],
            shapes=[],
            allowances=[],
        )
        derivative = Compare(target=self.target, cases=self.cases, title=self.title)
        original = Compare(target=self.of, cases=self.cases, title=self.title)
        for case in cases:
            arrays = [item for item in case.values() if type(item) is np.ndarray]
            step = 0.01 / max(1, *(float(np.abs(array).max(initial=0)) for array in arrays))
            inner = original.used(case)
            slope, slope_slack = _measured(derivative, case, reference)
            _, value_slack = _measured(original, inner, reference)
            if slope_slack is None or value_slack is None:
                continue
            calls = [
                self.call(case),
                *stencil(trial.of, list(inner.values()), trial.its_argument, step),
            ]
            trial.shapes.append(np.shape(slope))
            trial.steps.append(step)
            session = reference.session()
            session.submit(calls)
            pair = trial.both_routes(len(trial.steps) - 1, session.collect())
            error = float(np.abs(pair[0] - pair[1]).max()) if pair else np.inf
            if not pair or not error <= 1e-3 * max(size_of(pair[1]), 1):
                raise AuthorError(
                    f'"{self.title}": the reference\'s {self.function} is not the derivative of '
                    f"its {trial.of}, or this case is too near a kink.\n{self.shown(case)}"
                )
            # Whatever passes the values checks of both functions passes this one.
            inherited = slope_slack.max() + 2 * value_slack.max() / step
            trial.allowances.append(float(tolerances.STENCIL_MARGIN * error + inherited + TINY))
            trial.calls += calls
            trial.starts.append(len(trial.calls))
        if not trial.calls:
            raise AuthorError(f'"{self.title}": every case is too near a threshold.')
        return trial


def _measured(check: Compare, case: Case, reference: Reference) -> tuple[Any, np.ndarray | None]:
    """The reference's result, and how far from it a values check lets a student be."""
    result = canonical(check.observe(case, reference, strict=True))
    return result, check.allowance(case, result, 1, reference)
