"""The attempt limit and the late penalty, from Gradescope's submission_metadata.json.

Everything is measured from the time of submission, never from now, so that a regrade agrees.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..assignment import Assignment
from ..config import Attempts
from ..result import Result
from ..text import points
from .earlier import Earlier, read_earlier
from .lateness import Student, charge, moment, shown


class _Attempt(NamedTuple):
    time: datetime
    results: Earlier | None


def under_policies(
    metadata_path: Path, assignment: Assignment, grade: Callable[[], Result]
) -> Result:
    try:
        text = metadata_path.read_text(encoding="utf-8-sig", errors="replace")
        metadata = msgspec.json.decode(text, type=dict[str, Any])
    except (OSError, ValueError, RecursionError) as error:
        result = grade()
        result.staff_notes.append(f"No policy was applied: the metadata is unreadable ({error}).")
        return result

    settings, created = assignment.settings, moment(metadata.get("created_at"))
    notices: list[str] = []
    notes: list[str] = []
    history = metadata.get("previous_submissions")
    if (policy := settings.attempts) and created and isinstance(history, list):
        used = _within(policy, created, _attempts(policy, history, created, notes))
        if len(used) < policy.limit:
            notices.append(f"This is attempt {len(used) + 1} of {_allowance(policy)}.")
        elif carried := used[-1].results and used[-1].results.carried(settings.title):
            carried.notices.insert(0, _refusal(policy, used))
            carried.staff_notes += notes
            return carried
        else:
            notes.append("Over the attempt limit, but graded: the earlier results are unavailable.")
    elif policy:
        what = "previous_submissions" if created else "created_at"
        notes.append(f"The attempt limit was not applied: `{what}` is missing or unreadable.")

    result = grade()
    result.notices += notices
    result.staff_notes += notes
    if settings.late:
        users = metadata.get("users")
        users = users if isinstance(users, list) and all(type(u) is dict for u in users) else []
        students = [Student("", _text(user.get("sid")), _text(user.get("email"))) for user in users]
        own_dates = [date for date in map(_due_date, users) if date is not None]
        charge(result, settings.late, created, moment(_due_date(metadata)), students, own_dates)
    return result


def _attempts(
    policy: Attempts, history: list[Any], created: datetime, notes: list[str]
) -> list[_Attempt]:
    """The earlier uploads that were really graded, oldest first."""
    uploads = []
    for entry in history:
        time = moment(entry.get("submission_time")) if isinstance(entry, dict) else None
        if time is None:
            notes.append("An earlier submission has no readable time, and was not counted.")
        elif time < created and not entry.get("autograder_error"):  # a regrade sees later ones too
            results = read_earlier(entry.get("results"))
            if entry.get("results") and not results:
                notes.append(f"The unreadable results of {shown(time)} were not counted.")
            else:
                uploads.append(_Attempt(time, results))
    attempts: list[_Attempt] = []
    for upload in sorted(uploads, key=lambda upload: upload.time):
        if upload.results:
            counts = not (upload.results.is_fault or upload.results.extra_data.carried_forward)
        else:  # nothing says whether it was refused, so the rule is replayed
            counts = len(_within(policy, upload.time, attempts)) < policy.limit
        if counts:
            attempts.append(upload)
    return attempts


def _within(policy: Attempts, end: datetime, attempts: list[_Attempt]) -> list[_Attempt]:
    start = end - timedelta(hours=policy.period_hours)
    return [attempt for attempt in attempts if attempt.time > start]


def _refusal(policy: Attempts, used: list[_Attempt]) -> str:
    # Times are shown to the minute, and the one shown must not be too early.
    reopens = used[-policy.limit].time + timedelta(hours=policy.period_hours, seconds=59.999999)
    return (
        f"This upload was not graded, and uses no attempt: the limit is {_allowance(policy)}. "
        f"These are the results of your upload of {shown(used[-1].time)}, which stand. "
        f"You can try again from {shown(reopens)}."
    )


def _allowance(policy: Attempts) -> str:
    return f"{policy.limit} in any {points(policy.period_hours)} hours"


def _due_date(holder: dict[str, Any]) -> object:
    assignment = holder.get("assignment")
    return assignment.get("due_date") if isinstance(assignment, dict) else assignment


def _text(value: object) -> str:
    return str(value).strip() if isinstance(value, str | int) else ""
