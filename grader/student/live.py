"""The student's derivatives against their own functions, on cases that Hypothesis draws now."""

from __future__ import annotations

import contextlib
import textwrap
from tempfile import TemporaryDirectory

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from msgspec.structs import replace

from ..diagnosis.feedback import Feedback
from ..kinds.derivative import DerivativeTrial
from ..kinds.trial import Verdict
from ..sandbox.host import Session
from ..sandbox.protocol import Begin
from ..values import codec
from ..values.types import plain
from .self_check import SelfCheck

EXAMPLES = 100
# Away from zero, where an absolute value has no slope, and small enough for any exponential.
_coordinates = st.builds(
    lambda size, sign: sign * size / 64, st.integers(8, 64), st.sampled_from([1, -1])
)


def advise(checked: SelfCheck) -> str:
    """A derivative is held only against a function that is itself beyond suspicion."""
    handout, upload = checked.handout, checked.upload
    trials = [
        (check.function, check.trial)
        for check in handout.bank.checks
        if checked.covers(check.function) and isinstance(check.trial, DerivativeTrial)
    ]
    if not trials:
        return "There is no derivative here to try on fresh cases."
    rows = list(checked.result.rows)
    if unchecked := [trial.of for _, trial in trials if not checked.covers(trial.of)]:
        rows += SelfCheck(handout, upload, unchecked).result.rows
    # Overflow and a wrong shape do not change a function's slopes at ordinary points.
    rows = [row for row in rows if row.kind == "values"]
    wrong = {row.function for row in rows if row.outcome != "passed" or row.excused_by}
    waiting = {row.function for row in rows if row.outcome in ("not_attempted", "blocked")}
    words = Feedback(upload, handout.settings.limits)
    lines = []
    with contextlib.closing(checked.new_host(upload)) as host, TemporaryDirectory() as storage:
        set_hypothesis_home_dir(storage)
        for function, trial in trials:
            if trial.of in wrong:
                lines.append(f"{function} was not tried, because {trial.of} is not right yet.")
            elif function in waiting:
                lines.append(f"{function} was not tried, because it is blocked or not written yet.")
            else:
                session = host.open(Begin(function, handout.settings.limits.call_seconds))
                tried, failure = _search(trial, session)
                if failure:
                    wrong.add(function)
                    message = words.failure(failure.trial.evidence(failure, 0), None)
                    lines.append(f"{function}: {message}\n")
                else:
                    lines.append(f"{function} agrees with {trial.of} on {tried} cases.")
    heading = "Your derivatives against your own functions, on fresh cases (advice, not points):"
    return "\n".join([heading, *(textwrap.indent(line, "  ") for line in lines)])


def _search(trial: DerivativeTrial, session: Session) -> tuple[int, Verdict | None]:
    """How many cases were tried, and the simplest one that failed."""
    failures: list[Verdict] = []
    tried = 0

    @hypothesis.settings(
        max_examples=EXAMPLES,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(st.integers(0, len(trial.cases) - 1), st.data())
    def agrees(case: int, data: st.DataObject) -> None:
        nonlocal tried
        stored = trial.cases[case]
        old = np.asarray(plain(codec.decode(stored.calls[0].arguments)[stored.argument]))
        point = data.draw(st.lists(_coordinates, min_size=old.size, max_size=old.size))
        moved = replace(trial, cases=[stored.moved(np.reshape(point, old.shape))])
        session.submit(moved.calls)
        verdict = moved.judge(session)
        tried += 1
        if verdict.wrong:
            failures.append(verdict)
        if verdict.last_fault:
            raise _EndOfSearch
        assert not verdict.wrong

    with contextlib.suppress(AssertionError, hypothesis.errors.Flaky, _EndOfSearch):
        agrees()
    return tried, failures[-1] if failures else None


class _EndOfSearch(BaseException):
    """An exception or a hang is not worth shrinking."""
