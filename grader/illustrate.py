"""Explaining a failure with a smaller case and a picture. The heavy imports wait for a failure."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from .assignment import Assignment
from .diagnosis.patterns import Finding
from .errors import AuthorError
from .judge.replay import Attempt
from .kinds.trial import Verdict
from .sandbox.host import Session
from .sandbox.protocol import Call
from .values import codec
from .values.display import typed
from .values.tree import canonical, numbers, value_of

if TYPE_CHECKING:
    from .authoring.discover import UnitSource
    from .authoring.specs import Case, Spec

CURVE_STEPS = 15
VISIBLE_GAP = 0.02  # of the picture's height; curves that are closer explain nothing
SHORT_ARGUMENT = 50  # characters: a matrix of three rows and two columns
_UNROUND = re.compile(r"\.\d{3}|\de-")


class Illustrator:
    def __init__(self, assignment: Assignment, draw: bool) -> None:
        self.assignment, self._draw = assignment, draw

    def shrink(self, attempt: Attempt, finding: Finding | None, session: Session) -> Verdict | None:
        original = attempt.verdict
        assert original is not None
        first = original.smallest_wrong()
        if _is_minimal(original.trial.graded_call(original, first)):
            return None
        from .authoring.build import try_locally
        from .authoring.draw import shrink

        unit, spec = self._source(attempt)
        if not (spec.shrinkable and spec.count):
            return None
        named = next((item for item in unit.mistakes if finding and item.id == finding.id), None)
        best, shortest = None, original.bulk(first)

        def still_fails(case: Case) -> bool:
            nonlocal best, shortest
            try:
                trial = spec.prepare([case], unit.reference, original.trial)
            except AuthorError:  # a case that the bank would have left out
                return False
            trial.parameters = original.trial.parameters
            if trial.calls:
                session.submit(trial.calls)
            verdict = trial.judge(session)
            if not verdict.wrong or _raised(verdict, 0) != _raised(original, first):
                return False
            if named:
                with unit.reference.using(named):
                    its_own = try_locally(trial, unit.reference)
                sample = spec.sample(its_own, unit.reference, named)
                if sample is None or trial.likeness(sample, verdict) is None:
                    return False
            if verdict.bulk(0) < shortest:
                best, shortest = verdict, verdict.bulk(0)
            return True

        shrink(spec, f"public {self.assignment.settings.cases.public_seed}", still_fails)
        return best

    def picture(self, attempt: Attempt, session: Session) -> bytes | None:
        """The objective after each step of the student's optimizer and of the reference's."""
        verdict = attempt.verdict
        if not (self._draw and attempt.check.may_have_curve and verdict and verdict.trial.calls):
            return None
        unit, spec = self._source(attempt)
        if not spec.curve:
            return None
        from .authoring.specs import picked

        counter, objective = spec.curve
        values = codec.decode(verdict.trial.calls[verdict.wrong[-1]].arguments)
        case = dict(zip(unit.graded[spec.function].parameters, values))
        calls = [spec.call({**case, counter: steps}) for steps in range(CURVE_STEPS + 1)]
        results: list[list[Any]] = []
        for runner in (unit.reference.session(), session):
            runner.submit(calls)
            results.append([value_of(reply) for reply in runner.collect()])
        like = canonical(results[0][0])

        def height(result: Any) -> float:
            if numbers(result, like, []) is None:
                return np.nan
            result = np.reshape(result, like.shape) if type(like) is np.ndarray else result
            return objective(result, **picked(objective, case, spec.title, skip=1))

        with np.errstate(all="ignore"):
            theirs, yours = (np.array([height(result) for result in run]) for run in results)
            if (
                len(yours) != len(theirs)
                or not (np.abs(yours - theirs) > VISIBLE_GAP * np.ptp(theirs)).any()
            ):
                return None
        from .report.pictures import curves

        return curves(spec.function, counter, {"reference": theirs, "yours": yours})

    def _source(self, attempt: Attempt) -> tuple[UnitSource, Spec]:
        check = attempt.check
        unit = self.assignment.unit_source(self.assignment.bank.functions[check.function].unit)
        return unit, next(s for s in unit.graded[check.function].specs if s.title == check.title)


def _is_minimal(call: Call | None) -> bool:
    """A bank opens with Hypothesis's simplest cases, so a new search seldom beats one of them."""
    if call is None:
        return False
    texts = map(typed, codec.decode(call.arguments))
    return all(len(text) <= SHORT_ARGUMENT and not _UNROUND.search(text) for text in texts)


def _raised(verdict: Verdict, case: int) -> tuple[str, list[str]] | None:
    fault = verdict.outputs[case].fault
    return (fault.kind, fault.types[:1]) if fault else None
