"""One run of the self-check, with the figures and the debugger that can follow it."""

from __future__ import annotations

import contextlib
import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..judge.grade import Job, deadline, grade, load_order
from ..report.summary import leads
from ..result import Result
from ..sandbox.interpreter import Process
from ..sandbox.plain import PlainHost
from ..sandbox.protocol import Begin
from ..text import listed, printable
from ..upload.matching import Upload
from ..values.functions import compiled
from .handout import Handout

if TYPE_CHECKING:
    from ..kinds.trial import Figure
    from ..report.html import Drawing

FIGURE_SECONDS = 5  # for a call; figures use more data than checks do


class SelfCheck:
    """The student's code graded on the public cases.

    It keeps that code, so that the figures and the debugger show the same code as the result.
    """

    def __init__(
        self,
        handout: Handout,
        upload: Upload,
        only: list[str] | None = None,
        worker: Process | None = None,
    ) -> None:
        """`only` names the functions to check, and `worker` is a process that was started early."""
        self.handout, self.upload, self.only = handout, upload, only
        self.too_new = handout.too_new(upload)
        self._host = self.new_host(upload)
        self._host.started = worker
        self.result = self._graded()

    @property
    def passed(self) -> bool:
        return not self.too_new and all(row.outcome == "passed" for row in self.result.rows)

    def covers(self, function: str | None) -> bool:
        return self.only is None or function in self.only

    def new_host(self, upload: Upload) -> PlainHost:
        settings = self.handout.settings
        order = load_order(upload, self.handout.bank, settings)
        return PlainHost(order, settings.limits, deadline(settings))

    def _graded(self) -> Result:
        handout = self.handout
        job = Job(
            self.upload,
            handout.bank,
            handout.settings,
            self.only,
            rows=[replace(row) for row in handout.rows],
            keep_prints=True,
            new_host=self.new_host,
        )
        result = grade(job, self._host)
        for row in result.rows:
            row.repair = None  # the message holds as much of it as students are to see
        result.withheld = {f: worth for f, worth in handout.withheld.items() if self.covers(f)}
        result.notices[:0] = self.too_new
        passed = {row.function for row in result.rows if row.outcome == "passed"}
        if unjudged := [name for name in handout.hidden_answers() if name in passed]:
            result.notices.append(
                f"This shows only that there is a value for {listed(unjudged)}. Whether it is the "
                "right one is checked after you upload."
            )
        return result

    def figures(self) -> list[Drawing]:
        """Draws those of the homework's figures that use a function that was checked."""
        figures = [
            figure
            for unit in self.handout.bank.units
            for figure in unit.figures
            if self.only is None or any(map(self.covers, re.findall(r"\.(\w+)", figure.source)))
        ]
        with contextlib.closing(self._host):
            self._host.deadline = deadline(self.handout.settings)
            return [(figure.title, self._drawn(figure)) for figure in figures]

    def _drawn(self, figure: Figure) -> bytes | str:
        from ..diagnosis.feedback import Feedback
        from ..kinds.body import StudentFunctions
        from ..report.pictures import new_axes, png
        from ..sandbox.caller import Caller
        from ..sandbox.exceptions import Raised

        axes = new_axes(5.6, 3.8)
        try:
            caller = Caller(self._host.open(Begin("", FIGURE_SECONDS)), set(), learning=True)
            compiled(figure.source, figure.name)(StudentFunctions(caller), axes)
            if axes.get_legend_handles_labels()[0]:
                axes.legend()
            return png(axes)
        except Raised as error:
            where = "".join(f" (in {frame.function})" for frame in error.fault.frames[-1:])
            words = Feedback(self.upload, self.handout.settings.limits)
            return printable(f"Not drawn{where}. {words.sentence(error.fault)}")
        except Exception as error:
            return printable(f"Not drawn: a result could not be plotted ({error}).")

    def debug(self) -> None:
        """Repeats under pdb the first failing call that was shown."""
        from .debugger import debug_call

        rows = [*leads(self.result.rows), *self.result.rows]
        row = next((row for row in rows if row.failing_arguments), None)
        if row is None:
            print("\nThere is no failing call to debug.")
        else:
            # The host's order leaves out the top-level statements that hung or crashed.
            debug_call(row, self._host.order)
