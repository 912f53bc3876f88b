"""Drawing how a failing optimizer's objective moves, beside that of the reference."""

from __future__ import annotations

from contextlib import closing
from typing import Any

import numpy as np

from .assignment import Assignment
from .kinds.spec import picked
from .kinds.trial import value_of
from .result import Row
from .sandbox.host import Host
from .sandbox.protocol import Begin
from .values.codec import decode
from .values.tree import numbers

CURVE_STEPS = 15
VISIBLE_GAP = 0.02  # of the picture's height; curves that are closer explain nothing


def picture(row: Row, assignment: Assignment, host: Host) -> bytes | None:
    """For the call that the row shows, the objective after each step, if the two curves differ."""
    assert row.function is not None and row.failing_arguments is not None
    unit = assignment.unit_source(row.unit)
    graded = unit.graded[row.function]
    spec = next(spec for spec in graded.specs if spec.title == row.name)
    assert spec.curve is not None
    counter, objective = spec.curve
    case = dict(zip(graded.parameters, decode(row.failing_arguments)))
    calls = [spec.call({**case, counter: steps}) for steps in range(CURVE_STEPS + 1)]
    results: list[list[Any]] = []
    with closing(host.open(Begin(row.function, host.limits.call_seconds))) as student:
        for session in (unit.reference.session(), student):
            session.submit(calls)
            results.append([value_of(reply.data) for reply in session.collect()])
    like = results[0][0]

    def height(result: Any) -> float:
        if numbers(result, like) is None:
            return np.nan
        result = np.reshape(result, like.shape) if type(like) is np.ndarray else result
        return objective(result, **picked(objective, case, spec.title, skip=1))

    with np.errstate(all="ignore"):
        theirs, yours = (np.array([height(result) for result in run]) for run in results)
        if len(yours) != len(theirs):
            return None
        if not (np.abs(yours - theirs) > VISIBLE_GAP * np.ptp(theirs)).any():
            return None
    from .report.pictures import curves

    return curves(spec.function, counter, {"reference": theirs, "yours": yours})
