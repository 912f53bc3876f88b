"""Grading one submission with a migrated suite."""

from __future__ import annotations

import traceback
from pathlib import Path

from msgspec import msgpack

from ..diagnosis.feedback import Feedback
from ..errors import Refusal
from ..judge.grade import Job, unfinished_rows
from ..result import Result, Standing
from ..sandbox.host import Host
from . import marking
from .conducting import Conductor
from .messages import Order, Plan
from .staging import submitted_files, working_folder


def grade_suite(suite_folder: Path, job: Job, host: Host) -> Result:
    upload, settings = job.upload, job.settings
    plan = msgpack.decode(job.bank.units[0].plan, type=Plan)
    rows = unfinished_rows(job.bank, settings)
    result = Result(settings.title, job.bank.digest, rows, list(upload.notices))
    with working_folder(suite_folder, settings) as folder:
        order = Order(
            mode="grading",
            folder=folder,
            suite=settings.suite or "",
            plan=plan,
            submitted=submitted_files(upload),
            absent=upload.absent,
            seconds=settings.limits.total_seconds,
        )
        conductor = Conductor(order, settings, host)
        try:
            conductor.run()
        except Refusal:
            raise
        except Exception:  # the rows without a verdict stay marked as the grader's fault
            result.staff_notes.append(traceback.format_exc())
    words, verdicts = Feedback(upload, settings.limits), conductor.verdicts
    result.notices += dict.fromkeys(map(words.top_level, conductor.problems))
    for test, row in zip((test for test in plan.tests if not test.leaderboard), rows, strict=True):
        if verdict := verdicts.get(test.key):
            row.score = marking.score(test, verdict)
            row.output = marking.output(test, verdict, words)
            row.leading = bool(verdict.failure) or row.score < row.max_score
            row.outcome = "failed" if row.leading else "passed"
    for test in plan.tests:
        verdict = verdicts.get(test.key)
        if test.leaderboard and verdict and not verdict.fatal and verdict.standing is not None:
            result.leaderboard.append(Standing(test.leaderboard, verdict.standing, test.order))
    return result
