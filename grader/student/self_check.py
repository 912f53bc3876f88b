"""One run of the self-check, with the figures and the debugger that can follow it."""

from __future__ import annotations

import contextlib
import io
import re
import sys
from collections.abc import Iterator
from types import ModuleType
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
from .handout import FOLDER, Handout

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
        from ..kinds.body import StudentModule, compiled
        from ..report.pictures import new_axes, png
        from ..sandbox.caller import Caller
        from ..sandbox.exceptions import Raised

        axes = new_axes(5.6, 3.8)
        try:
            caller = Caller(self._host.open(Begin("", FIGURE_SECONDS)), set(), learning=True)
            compiled(figure.source, figure.name)(StudentModule(caller), axes)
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
        """Repeats the first failing call that was shown, in this process and under pdb."""
        import pdb

        from ..sandbox.calling import LiveCodec
        from ..values.functions import revived

        rows = [*leads(self.result.rows), *self.result.rows]
        row = next((row for row in rows if row.failing_arguments), None)
        if row is None or row.function is None or row.failing_arguments is None:
            print("\nThere is no failing call to debug.")
            return
        arguments = revived(LiveCodec().decode(row.failing_arguments))
        positional = len(arguments) - len(row.failing_keywords)
        keywords = dict(zip(row.failing_keywords, arguments[positional:]))
        print(
            f"\nDebugging {row.function} on its call above. `n` runs a line, `p NAME` prints a "
            "value, `c` continues and `q` quits."
        )
        debugger = pdb.Pdb()  # made first: it imports IPython's modules, if it is a notebook's
        with self._imported(self.handout.bank.functions[row.function].module) as module:
            try:
                debugger.runcall(getattr(module, row.function), *arguments[:positional], **keywords)
            except Exception as error:
                print(f"It raised {type(error).__name__}: {error}")
                pdb.post_mortem(error.__traceback__)

    @contextlib.contextmanager
    def _imported(self, module: str) -> Iterator[ModuleType]:
        """Imports the code as the worker did, and afterwards leaves a notebook's imports intact."""
        import linecache
        from unittest import mock

        from ..sandbox.loader import Loader
        from ..upload.sources import is_code

        code = {str(FOLDER / n): data for n, data in self.upload.files.items() if is_code(n)}
        # What is graded of a notebook is not the text of its file, so pdb must be given the lines.
        lines = {p: (len(d), None, d.decode().splitlines(True), p) for p, d in code.items()}
        own = [n for n, m in list(sys.modules.items()) if getattr(m, "__file__", None) in code]
        set_aside = {name: sys.modules.pop(name) for name in own}
        # The host's order leaves out the top-level statements that hung or crashed.
        loader = Loader(self._host.order, str(FOLDER), lambda reached: None)
        try:
            with mock.patch("sys.stdin", io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
                loader.load()
            with mock.patch.dict(linecache.cache, lines):
                yield sys.modules[module]
        finally:
            sys.meta_path.remove(loader)
            loader.forget()
            sys.modules.update(set_aside)
