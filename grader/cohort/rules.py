"""The assignment's policies in a batch, which knows less than Gradescope did."""

from __future__ import annotations

from msgspec.structs import replace

from ..config import FILE_NAME, Settings
from ..errors import Refusal
from ..result import Result
from ..text import listed, points
from .lateness import charge, identity, moment
from .roster import Listing, Roster


class Rules:
    def __init__(self, settings: Settings, due: str | None) -> None:
        self._settings, self._due = settings, moment(due)
        if due is not None and not self._due:
            raise Refusal(
                f"--due: `{due}` is not a time with an offset, like 2027-02-26T23:59-05:00."
            )
        if due is not None and not settings.late:
            raise Refusal(
                f"--due needs a [late] table in {FILE_NAME}. Add one, or leave --due out."
            )

    def notes(self, roster: Roster) -> list[str]:
        late = self._settings.late
        if not late:
            return []
        if not self._due:
            return ["The late policy was not applied: exports have no due dates. Pass --due."]
        students = [who for listing in roster.listings.values() for who in listing.students]
        known = {identity(key) for who in students for key in (who.sid, who.email)}
        strays = [key for key in late.extension_hours if identity(key) not in known]
        return [f"`late.extension_hours` matches no student for {listed(strays)}."] * bool(strays)

    def applied(self, graded: Result, listing: Listing) -> Result:
        late = self._settings.late
        result = replace(graded, notices=[*graded.notices], staff_notes=[*graded.staff_notes])
        if self._settings.attempts and listing.over_limit:
            # The files that earned the standing score are not in the export.
            if carried := listing.carried():
                carried.staff_notes.append(
                    "It was over the attempt limit, so its earlier results stand and were not "
                    "regraded. To regrade them, activate that submission and export again."
                )
                return carried
            result.staff_notes.append("It was over the attempt limit, but was graded as it is.")
        if late and self._due:
            charge(result, late, listing.created, self._due, listing.students, [])
            charged = listing.penalty_percent
            if charged is not None and charged < result.penalty_percent:
                result.staff_notes.append(
                    f"Its late penalty was {points(charged)}% on Gradescope, and is higher here. "
                    "Exports lack extensions given there: add any to `late.extension_hours`."
                )
        return result
