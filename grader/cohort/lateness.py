"""The late penalty. Whatever is in doubt goes the student's way, and staff are told."""

from __future__ import annotations

import math
import re
from datetime import datetime, timedelta

from msgspec import Struct, convert

from ..config import Late
from ..result import Result
from ..text import points

_DAY = timedelta(days=1).total_seconds()
_IMPLAUSIBLE_DAYS = 366
_YEARS = range(2000, 3000)  # outside lie placeholders for "no date"


class Student(Struct, frozen=True):
    name: str = ""
    sid: str = ""
    email: str = ""


def moment(value: object) -> datetime | None:
    """ISO 8601, or YAML's spelling of it. A time without an offset could be a day out."""
    if not isinstance(value, str):
        return None
    text = re.sub(r" (?=Z$|[+-])", "", value.strip())
    text = re.sub(r"(?<=[T ]\d\d:\d\d)(?=[Z+-])", ":00", text)
    try:
        time = convert(text, datetime)
    except ValueError:
        return None
    return time if time.tzinfo and time.year in _YEARS else None


def identity(key: str) -> str:
    """Spreadsheets drop an id's leading zeros, and people vary an address's capitals."""
    return key.strip().casefold().lstrip("0")


def charge(
    result: Result,
    policy: Late,
    created: datetime | None,
    due: datetime | None,
    students: list[Student],
    own_dates: list[object],
) -> None:
    """A group has the latest deadline of any member. `own_dates` are those set on Gradescope."""
    if created is None or due is None:
        what = "due date" if created else "time of submission"
        _waive(result, f"the {what} is missing, or is not a time with an offset")
        return
    keys = {identity(key) for student in students for key in (student.sid, student.email) if key}
    hours = [hours for key, hours in policy.extension_hours.items() if identity(key) in keys]
    own = list(map(moment, own_dates))
    deadline = max([due + timedelta(hours=max(hours, default=0)), *filter(None, own)])
    days = math.ceil(((created - deadline).total_seconds() - 60 * policy.grace_minutes) / _DAY)
    percent = min(days * policy.percent_per_day, policy.max_percent)
    if percent <= 0:
        return
    if None in own:
        _waive(result, "a student's own due date is not a time with an offset")
    elif not students or not all(_is_identified(student, policy) for student in students):
        _waive(result, "a student's email or id is missing, so an extension cannot be ruled out")
    elif days > _IMPLAUSIBLE_DAYS:
        _waive(result, f"it would be {days} days late, so one of the dates is probably wrong")
    else:
        result.penalty_percent = percent
        result.notices.append(
            f"Late by {days} {'day' if days == 1 else 'days'} (due {shown(deadline)}): "
            f"{points(percent)}% is taken off the total. Each check's points are before that."
        )


def shown(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} {time.tzname()}"


def _is_identified(student: Student, policy: Late) -> bool:
    return all(student.email if "@" in key else student.sid for key in policy.extension_hours)


def _waive(result: Result, reason: str) -> None:
    result.staff_notes.append(f"The late policy was not applied: {reason}.")
