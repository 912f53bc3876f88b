"""The student's derivatives against their own functions, on cases that Hypothesis draws now."""

from __future__ import annotations

import contextlib
import tempfile
import textwrap

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from msgspec.structs import replace

from ..bank import Check
from ..diagnosis.feedback import Feedback
from ..kinds.derivative import DerivativeTrial
from ..kinds.trial import Verdict
from ..sandbox.host import Session
from ..sandbox.protocol import Begin
from ..upload.matching import Upload
from ..values import codec
from ..values.types import plain
from .handout import Handout

EXAMPLES = 100
# Away from zero, where an absolute value has no slope, and small enough for any exponential.
_coordinates = st.builds(
    lambda size, sign: sign * size / 64, st.integers(8, 64), st.sampled_from([1, -1])
)


def advise(handout: Handout, upload: Upload, only: list[str] | None) -> str:
    words = Feedback(upload, handout.settings.limits)
    lines = ["Your derivatives against your own functions, on fresh cases (advice, not points):"]
    with contextlib.closing(handout.host(upload)) as host, tempfile.TemporaryDirectory() as storage:
        set_hypothesis_home_dir(storage)
        for check in handout.bank.checks:
            trial = check.trial
            if isinstance(trial, DerivativeTrial) and (only is None or check.function in only):
                session = host.open(Begin(check.function, handout.settings.limits.call_seconds))
                lines.append(_advice(check, trial, session, words))
    return "\n".join(lines) if lines[1:] else "There is no derivative here to try on fresh cases."


def _advice(check: Check, trial: DerivativeTrial, session: Session, words: Feedback) -> str:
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
        failures.extend([verdict] * bool(verdict.wrong))
        if verdict.last_fault:
            raise _Stop
        assert not verdict.wrong

    with contextlib.suppress(AssertionError, hypothesis.errors.Flaky, _Stop):
        agrees()
    if not failures:
        return f"  {check.function} agrees with {trial.of} on {tried} cases."
    verdict = failures[-1]
    if verdict.last_fault and verdict.last_fault.kind == "unwritten":
        return f"  {check.function}: not tried, since it or {trial.of} is not written yet."
    message = words.failure(verdict.trial.evidence(verdict, 0), None)
    return textwrap.indent(f"{check.function}: {message}\n", "  ")


class _Stop(BaseException):
    """An exception or a hang is not worth shrinking."""
