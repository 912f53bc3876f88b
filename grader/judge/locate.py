"""Adding to each failed function's message the line at fault."""

from __future__ import annotations

import time
from functools import partial

from ..config import Shown
from ..diagnosis.feedback import Feedback
from ..diagnosis.graded import GradedCode, Results
from ..diagnosis.repair import Repair, RepairFinder, Spot, Suspicion
from ..kinds.trial import Verdict
from ..result import Row
from .runs import Runner


class Locator:
    """Searches for repairs once blame is settled. Only a failing submission imports it."""

    def __init__(self, runner: Runner, words: Feedback, shown: Shown) -> None:
        self._runner, self._words, self._shown = runner, words, shown
        self._details: dict[str, str] = {}  # by row: what followed its headline at first
        stand_ins = runner.charged if runner.host.has_stand_ins else frozenset()
        open_session = partial(runner.open, stand_ins=stand_ins)
        graded = GradedCode(words.upload, runner.bank, _results(runner), open_session)
        self._finder = RepairFinder(graded)

    def locate(self, row: Row) -> Repair | None:
        """Puts the repair of the row's function into the row, or else the lines to suspect."""
        assert row.function is not None
        started = time.monotonic()
        try:
            found = self._finder.find(self._runner.bank.functions[row.function])
        finally:  # the search is the grader's idea, and takes none of the submission's time
            self._runner.host.deadline += time.monotonic() - started
        if isinstance(found, Suspicion):
            only = found.spots[0] if len(found.spots) == 1 else None
            self._insert(row, self._words.suspicion(found), only)
            return None
        if found is not None:
            self.show(row, found, row.function)
        return found

    def show(self, row: Row, repair: Repair, function: str) -> None:
        """Puts a repair that was found for `function` into a row, in place of any other."""
        row.repair = repair.fix
        text = self._words.repair(function, repair, with_fix=self._shown == "fix")
        self._insert(row, text, repair.spots[0])

    def _insert(self, row: Row, text: str, spot: Spot | None) -> None:
        if self._shown == "nothing":
            return
        details = self._details.setdefault(row.name, row.output.removeprefix(row.headline))
        row.output = f"{row.headline}\n\n{text}{details}"
        if spot:
            row.location = self._words.location(spot.file, spot.line)


def _results(runner: Runner) -> dict[str, Results]:
    """A check that waits for a right value has not run, and gets a verdict without cases."""
    public = [check for check in runner.bank.checks if not check.hidden]
    results: dict[str, Results] = {run.check.function: [] for run in runner.runs.values()}
    for check in public:
        if check.function in results:
            run = runner.runs.get(check.key)
            results[check.function].append(
                (check, run.verdict if run else Verdict(check.trial, []))
            )
    return results
