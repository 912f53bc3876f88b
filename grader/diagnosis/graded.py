"""What all searches of one submission share, and the last test of a repair in a new process."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import NamedTuple

from ..bank import Bank, Check
from ..kinds.trial import Verdict
from ..sandbox.editing import Rewrite
from ..sandbox.host import Session
from ..upload.matching import Upload
from .definitions import Definition, Patch
from .edited_session import EditedSession
from .index import SourceIndex

_NEVER_RAN = ("syntax", "unwritten", "policy", "rule")
Results = list[tuple[Check, Verdict]]  # of one function's public checks


class Provisos(NamedTuple):
    """What limits the claim that a repair makes a function right."""

    still_failing: list[str]  # the titles of stability checks that fail for another reason
    stood_in: list[str]  # the functions for which the reference answered
    breaks_convention: bool  # it still returns another shape or changes an argument


class GradedCode:
    """A submission with the verdicts on its public checks."""

    def __init__(
        self,
        upload: Upload,
        bank: Bank,
        results: Mapping[str, Results],
        open_session: Callable[[Check], Session],
    ) -> None:
        """`open_session` gives a new process, with the stand-ins that the check is entitled to."""
        self.upload, self.bank, self.results = upload, bank, results
        self.open_session = open_session
        self.index = SourceIndex(upload, bank.functions.values())
        self.passing = [
            name
            for name, own in results.items()
            if not any(verdict.wrong for check, verdict in own if check.kind != "stability")
        ]
        self.found: set[tuple[str, tuple[Patch, ...]]] = set()  # the repairs so far

    def users_of(self, definition: Definition) -> list[str]:
        """The graded functions that reach a definition."""
        return [
            name
            for name in filter(self.is_written, self.results)
            if definition in self.index.reached_by(self.bank.functions[name])
        ]

    def is_written(self, name: str) -> bool:
        faults = (verdict.last_fault for _, verdict in self.results[name] if verdict.cases)
        return not any(fault and fault.kind in _NEVER_RAN for fault in faults)

    def may_still_fail(self, check: Check, repaired: str) -> bool:
        """Most code that has a bug also overflows, and that must not hide the bug's line."""
        before = next(verdict for own, verdict in self.results[check.function] if own is check)
        has_passed = bool(before.cases) and not before.wrong
        has_bug = any(v.wrong for other, v in self.results[repaired] if other.kind == "values")
        is_sought = check.function == repaired and not has_bug
        return check.kind == "stability" and not (has_passed or is_sought)

    def verify(
        self, rewrites: list[Rewrite], functions: list[str], minds_breach: bool
    ) -> Provisos | None:
        """Runs all public cases of the repaired function, which comes first, and of the others.

        Returns None if the edit is no repair.
        """
        repaired, still_failing, stood_in = functions[0], [], set[str]()
        breaks_convention = False
        results = [pair for name in functions for pair in self.results[name]]
        for _, alike in itertools.groupby(results, lambda pair: self._setting(pair[0])):
            pairs = list(alike)
            with closing(EditedSession(partial(self.open_session, pairs[0][0]))) as session:
                for check, before in pairs:
                    verdict = session.judge(rewrites, check.trial, 0)
                    if verdict.wrong and not self.may_still_fail(check, repaired):
                        return None
                    if check.conventions and verdict.breach:
                        had_results = before.cases and before.compared == len(before.cases)
                        is_new = had_results and not before.breach
                        if is_new or (minds_breach and check.function == repaired):
                            return None
                    if check.function == repaired:
                        still_failing += [check.title] if verdict.wrong else []
                        stood_in |= session.stood_in
                        breaks_convention |= check.conventions and verdict.breach is not None
        in_order = [name for name in self.bank.functions if name in stood_in]
        return Provisos(still_failing, in_order, breaks_convention)

    def _setting(self, check: Check) -> tuple[object, ...]:
        """Checks for which this is equal can share a process."""
        return check.function, check.seconds, self.bank.may_use(check)
