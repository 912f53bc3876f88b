"""From a test's verdict to its points and its message."""

from __future__ import annotations

from msgspec.structs import replace

from ..diagnosis.feedback import Feedback
from ..kinds.trial import Evidence
from ..text import printable
from .messages import Failure, Test, Verdict


def score(test: Test, verdict: Verdict) -> float:
    if verdict.fatal or verdict.skipped:
        return 0.0
    if verdict.score is not None:
        return min(verdict.score, test.weight)
    # A test that gives the reference its score by `set_score` gives nothing by staying silent.
    return 0.0 if verdict.failure or test.sets_score else test.weight


def output(test: Test, verdict: Verdict, words: Feedback) -> str:
    failure = verdict.failure
    if failure is None and verdict.score is None and test.sets_score:
        failure = Failure("the test ended without setting a score")
    if test.hide_errors:
        return test.hide_errors if failure else ""
    parts = [f"Test Failed: {explained(failure, words)}" if failure else "", verdict.printed]
    return printable("\n\n".join(filter(None, parts)))


def explained(failure: Failure, words: Feedback) -> str:
    fault = failure.fault
    if fault is None:
        return failure.text
    if fault.kind == "unwritten" and fault.types:
        fault = replace(fault, kind="exception")  # a suite's user expects its name and message
    return words.failure(Evidence(fault=fault), None)
