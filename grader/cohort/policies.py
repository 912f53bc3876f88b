"""The late penalty, the attempt limit, and what stands when the grader itself fails.

Everything is measured from the time of submission, never from now, so that a regrade agrees.
`grader grade` imports this file, so it imports nothing else of this package.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ..config import Attempts, Late, Settings
from ..report.earlier import EarlierResults, read_results, read_score
from ..report.gradescope import Carried
from ..result import Result, Row
from ..text import points

_IMPLAUSIBLE_DAYS = 366
_YEARS = range(2000, 3000)  # outside lie placeholders for "no date"


class Student(msgspec.Struct, frozen=True):
    """One submitter. Gradescope may leave out any of these."""

    name: str = ""
    sid: str = ""
    email: str = ""


def under_policies(
    metadata_path: Path,
    settings: Settings,
    grade: Callable[[], Result],
    save: Callable[[Result], None],
) -> Result:
    """The result that counts, given Gradescope's submission_metadata.json.

    Before grading starts, `save` is given the result that should stand if this process is killed.
    """
    try:
        text = metadata_path.read_text(encoding="utf-8-sig", errors="replace")
        metadata = msgspec.json.decode(text, type=dict[str, Any])
    except (OSError, ValueError, RecursionError) as error:
        result = grade()
        result.staff_notes.append(f"No policy was applied: the metadata is unreadable ({error}).")
        return result

    created = read_time(metadata.get("created_at"))
    history = _History(metadata.get("previous_submissions"), created, settings)
    if history.standing and (refusal := history.refusal()):
        result = carry(history.standing, refusal, [])
    else:
        if history.standing:
            killed = ["The grader was stopped before it finished. Did it run out of memory?"]
            save(history.recorded_in(_after_fault(history.standing, killed)))
        result = grade()
        if settings.late:
            students, own_dates = _submitters(metadata.get("users"))
            due = read_time(_due_date(metadata))
            charge_lateness(result, settings.late, created, due, students, own_dates)
        if result.has_error and history.standing:
            result = _without_loss(result, history.standing)
        history.count_attempt(result)
    return history.recorded_in(result)


class _PastUpload(NamedTuple):
    """An entry of `previous_submissions`. Gradescope gives results for the latest one only."""

    time: datetime
    score: float | None
    results: EarlierResults | None


class _History:
    """Which of a student's earlier uploads were graded, and the result that stands from them.

    Gradescope does not say which were refused or met a fault of the grader. So each result lists
    those uploads, and the next run reads that list from the latest result.
    """

    def __init__(self, entries: object, created: datetime | None, settings: Settings) -> None:
        self._policy, self._notes = settings.attempts, list[str]()
        self._used: list[datetime] | None = None  # the attempts in the period that ends now
        self._uncounted: set[datetime] = set()
        self.standing: Carried | None = None
        if created is None or not isinstance(entries, list):
            key = "previous_submissions" if created else "created_at"
            self._notes.append(f"The attempt limit was not applied: `{key}` is unreadable.")
            return
        uploads = sorted(filter(None, map(self._read, entries)), key=lambda upload: upload.time)
        attempts: list[datetime] = []
        for upload in uploads:
            if upload.time >= created:  # a regrade sees later uploads too
                break
            if upload.results:
                is_carried = upload.results.extra_data.carried_forward
                counts = not (is_carried or _is_fault(upload.results.rows()))
            else:
                was_refused = self._is_full(self._within_period(attempts, upload.time))
                counts = upload.time not in self._uncounted and not was_refused
            if counts:
                attempts.append(upload.time)
            else:
                self._uncounted.add(upload.time)
            if counts or upload.results:
                self.standing = _outcome(upload, settings) or self.standing
        self._used = self._within_period(attempts, created)

    def refusal(self) -> str | None:
        """What to tell the student, if this upload is over the limit."""
        if not (self._policy and self._used and self._is_full(self._used)):
            return None
        # Times are shown to the minute, and the one shown must not be too early.
        wait = timedelta(hours=self._policy.period_hours, seconds=59.999999)
        return (
            "This upload was not graded, and uses no attempt: the limit is "
            f"{_allowance(self._policy)}. Your upload of {_shown(self._used[-1])} stands. "
            f"You can try again from {_shown(self._used[-self._policy.limit] + wait)}."
        )

    def count_attempt(self, result: Result) -> None:
        if self._policy is None or self._used is None:
            return
        if self._is_full(self._used):
            self._notes.append("It is over the attempt limit, but no earlier score is known.")
        elif not (isinstance(result, Carried) or _is_fault(result.rows)):
            number = len(self._used) + 1
            result.notices.append(f"This is attempt {number} of {_allowance(self._policy)}.")

    def recorded_in(self, result: Result) -> Result:
        result.uncounted = [time.isoformat() for time in sorted(self._uncounted)]
        if self._policy:
            result.staff_notes = list(dict.fromkeys(result.staff_notes + self._notes))
        return result

    def _read(self, entry: object) -> _PastUpload | None:
        if not isinstance(entry, dict) or not (time := read_time(entry.get("submission_time"))):
            self._notes.append("An earlier submission has no readable time, and was not counted.")
            return None
        results = read_results(entry.get("results"))
        if results:
            self._uncounted.update(filter(None, map(read_time, results.extra_data.uncounted)))
        elif entry.get("results"):
            self._notes.append(f"The unreadable results of {_shown(time)} were not counted.")
            self._uncounted.add(time)
        if entry.get("autograder_error"):
            return None
        return _PastUpload(time, read_score(entry.get("score")), results)

    def _is_full(self, attempts: list[datetime]) -> bool:
        return self._policy is not None and len(attempts) >= self._policy.limit

    def _within_period(self, times: list[datetime], end: datetime) -> list[datetime]:
        period = timedelta(hours=self._policy.period_hours if self._policy else 0)
        return [time for time in times if end - time < period]


def _outcome(upload: _PastUpload, settings: Settings) -> Carried | None:
    """What an earlier upload earned: its whole results if Gradescope gave them, else its score."""
    if upload.results and all(row.outcome == "error" for row in upload.results.rows()):
        return None
    if upload.results and (result := upload.results.carried()):
        return replace(result, title=settings.title)
    if upload.score is None:
        return None
    row = Row(
        name="The score of your last graded upload",
        number="",
        unit="earlier",
        function=None,
        kind="values",
        max_score=settings.points,
        visibility=settings.visibility.hidden,  # the score includes the hidden checks
        score=upload.score,
        outcome="passed" if upload.score >= settings.points else "failed",
        output="Its feedback is in your submission history.",
    )
    return Carried(settings.title, "", [row])


def _is_fault(rows: list[Row]) -> bool:
    """Gradescope's timeout leaves no rows. A fault in hidden rows alone must not show at all."""
    failed = [row for row in rows if row.outcome == "error"]
    return len(failed) == len(rows) or any(row.visibility == "visible" for row in failed)


def _without_loss(result: Result, standing: Carried) -> Result:
    """A result on which the grader failed, mended with the earlier one."""
    now, before = _visible_part(result), _visible_part(standing)
    did_better = before.rows and now.score > before.score
    if _is_fault(result.rows) and not did_better:
        return _after_fault(standing, result.staff_notes)
    earlier = {(row.name, row.max_score): row for row in standing.rows}
    for row in result.rows:
        twin = earlier.get((row.name, row.max_score))
        if twin and row.outcome == "error" and row.visibility != "visible":
            row.score, row.outcome = twin.score, twin.outcome
            row.output = "The grader failed here, so your last graded upload's points stand."
    result.staff_notes.append(
        "The grader failed on some checks. Hidden ones keep the points of the last graded upload."
    )
    return result


def _visible_part(result: Result) -> Result:
    """Which result a student is shown must not depend on hidden rows."""
    return replace(result, rows=[row for row in result.rows if row.visibility == "visible"])


def _after_fault(standing: Carried, staff_notes: list[str]) -> Carried:
    notice = (
        "The grader failed on this upload. That is not a problem with your code, and it uses no "
        "attempt. Your last graded upload stands. Please upload again, or tell the course staff."
    )
    flag = "The grader failed on this upload, so the last graded results were kept. Regrade it."
    return replace(carry(standing, notice, [flag, *staff_notes]), reason="grader_fault")


def carry(standing: Carried, notice: str, staff_notes: list[str]) -> Carried:
    """The earlier result, with a notice that tells the student why they see it again."""
    notes = list(dict.fromkeys(staff_notes + standing.staff_notes))
    return replace(standing, notices=[notice, *standing.notices], staff_notes=notes)


def _allowance(policy: Attempts) -> str:
    return f"{policy.limit} in any {points(policy.period_hours)} hours"


def charge_lateness(
    result: Result,
    policy: Late,
    created: datetime | None,
    due: datetime | None,
    students: list[Student],
    own_dates: list[object],
) -> None:
    """A group has the latest deadline of any member. `own_dates` are those set on Gradescope."""

    def waive(reason: str) -> None:
        result.staff_notes.append(f"The late policy was not applied: {reason}.")

    if created is None or due is None:
        what = "due date" if created else "time of submission"
        return waive(f"the {what} is missing, or is not a time with an offset")
    extensions = {canonical_id(key): hours for key, hours in policy.extension_hours.items()}
    keys = [canonical_id(key) for who in students for key in (who.sid, who.email) if key]
    hours = max((extensions.get(key, 0) for key in keys), default=0)
    own = list(map(read_time, own_dates))
    deadline = max([due + timedelta(hours=hours), *filter(None, own)])
    overdue = created - deadline - timedelta(minutes=policy.grace_minutes)
    days = math.ceil(overdue / timedelta(days=1))
    percent = min(days * policy.percent_per_day, policy.max_percent)
    if percent <= 0:
        return
    if None in own:
        return waive("a student's own due date is not a time with an offset")
    if not students or (extensions and not all(who.sid or who.email for who in students)):
        return waive("a student has neither email nor id, so an extension cannot be ruled out")
    if days > _IMPLAUSIBLE_DAYS:
        return waive(f"it would be {days} days late, so one of the dates is probably wrong")
    result.penalty_percent = percent
    result.notices.append(
        f"Late by {days} {'day' if days == 1 else 'days'} (due {_shown(deadline)}): "
        f"{points(percent)}% is taken off the total. Each check's points are before that."
    )
    if any(not (who.email if "@" in key else who.sid) for key in extensions for who in students):
        result.notices.append("If you have an extension that is missing here, tell the staff.")
        result.staff_notes.append(
            "A late penalty was charged, but Gradescope gave no id or no email for this student, "
            "so not every key of `late.extension_hours` could be compared. Prefer emails as keys."
        )


def canonical_id(key: str) -> str:
    """Spreadsheets drop an id's leading zeros, and people vary an address's capitals."""
    return key.strip().casefold().lstrip("0")


def read_time(value: object) -> datetime | None:
    """ISO 8601, or YAML's spelling of it. A time without an offset could be a day out."""
    if not isinstance(value, str):
        return None
    text = re.sub(r" (?=Z$|[+-])", "", value.strip())
    text = re.sub(r"(?<=[T ]\d\d:\d\d)(?=[Z+-])", ":00", text)
    try:
        time = msgspec.convert(text, datetime)
    except ValueError:
        return None
    return time if time.tzinfo and time.year in _YEARS else None


def _shown(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} {time.tzname()}"


def _submitters(users: Any) -> tuple[list[Student], list[object]]:
    """The students, and the due dates that Gradescope has for some of them."""
    if not isinstance(users, list) or not all(isinstance(user, dict) for user in users):
        return [], []
    students = [Student("", _text(user.get("sid")), _text(user.get("email"))) for user in users]
    return students, [date for date in map(_due_date, users) if date is not None]


def _due_date(holder: dict[str, Any]) -> object:
    assignment = holder.get("assignment")
    return assignment.get("due_date") if isinstance(assignment, dict) else assignment


def _text(value: object) -> str:
    return str(value).strip() if isinstance(value, str | int) else ""
