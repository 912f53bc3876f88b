"""Grading one submission: which checks run, and in what order."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from ..bank import Audience, Bank, Check
from ..config import Settings
from ..diagnosis import feedback
from ..errors import MachineFault, Refusal
from ..result import LeaderboardEntry, Result, Row
from ..sandbox.host import Host
from ..sandbox.protocol import Graded, Load
from ..text import listed
from ..upload.matching import Upload
from .rows import ONLY_PUBLIC_CASES, Scoresheet
from .runs import Runner
from .score import blank_rows, is_memorized

if TYPE_CHECKING:
    from ..diagnosis.repair import Repair
    from .locate import Locator


class Job(Struct):
    """What is to be graded, and against what."""

    upload: Upload
    bank: Bank
    settings: Settings
    only: Collection[str] | None = None  # the functions to grade, if not all
    rows: list[Row] | None = None  # where the bank is partial, the rows of the whole
    keep_prints: bool = False
    finds_repairs: bool = True
    new_host: Callable[[Upload], Host] | None = None  # to try a repair on several functions


def load_order(upload: Upload, bank: Bank, settings: Settings) -> Load:
    functions = {
        name: Graded(
            "" if f.is_script else f.module,
            f.ranks,
            f.private,
            f.changes,
            f.is_class,
            f.is_answer,
            f.barred,
        )
        for name, f in bank.functions.items()
    }
    answers = (c.seconds or 0 for c in bank.checks if bank.functions[c.function].is_answer)
    limits, imports = settings.limits, settings.imports
    return Load(
        upload.files,
        upload.modules,
        upload.absent,
        functions,
        imports.available,
        imports.forbidden,
        limits.result_mb << 20,
        limits.memory_mb << 20,
        home=upload.home,
        given=bank.given,
        given_files=upload.given,
        answer_seconds=max(answers, default=0),
    )


def deadline(settings: Settings) -> float:
    return time.monotonic() + settings.limits.total_seconds


def unfinished_rows(bank: Bank, settings: Settings) -> list[Row]:
    rows = blank_rows(bank, settings)
    for row in rows:
        row.output = feedback.GRADER_FAULT
    return rows


def grade(job: Job, host: Host) -> Result:
    """Public cases run first. Their processes are gone before a secret case is sent to new ones.

    The visible rows are final before the first hidden case runs, so they cannot depend on one.
    """
    grading = _Grading(job, host)
    try:
        with closing(host), ExitStack() as other_hosts:
            host.prepare()
            grading.public_cases()
            host.restart()
            gradings = [grading, *grading.try_shared_repairs(other_hosts)]
            for each in gradings:
                each.spot_cases()
            grading.settle_shared_repairs()
            for each in gradings:
                each.hidden_cases()
            grading.adopt_hidden_rows()
    except Refusal:
        raise
    except MachineFault as fault:
        grading.fail(str(fault))
    except Exception:
        grading.fail(traceback.format_exc())
    return grading.finished()


class _SharedRepair(Struct):
    """A repair that cures several functions, and the grading of the code with it made."""

    grading: _Grading
    functions: list[str]
    found_for: str
    dearest: str = ""


class _Grading:
    """The state of one grading, with a method for each of its phases."""

    def __init__(self, job: Job, host: Host) -> None:
        self.job, self.host = job, host
        rows = job.rows or unfinished_rows(job.bank, job.settings)
        rows = [row for row in rows if job.only is None or row.function in job.only]
        self.result = Result(job.settings.title, job.bank.digest, [], list(job.upload.notices))
        self.runner = Runner(job.bank, host)
        self.words = feedback.Feedback(job.upload, job.settings.limits)
        self.sheet = Scoresheet(rows, self.runner, self.words, job.keep_prints)
        self.memorized: list[str] = []
        self.repairs: dict[str, Repair] = {}  # by function
        self._shared: list[_SharedRepair] = []
        self._blank = rows
        self._standing = rows  # what holds if the grading is cut short

    def public_cases(self) -> None:
        checks = self._checks("public")
        self._run([check for check in checks if check.kind == "values"])
        others = [check for check in checks if check.kind != "values"]
        self._run([check for check in others if self.sheet.computes_something(check.function)])
        self.sheet.decide(checks)
        if self.job.finds_repairs:
            self._find_repairs()
        self.result.notices += dict.fromkeys(map(self.words.top_level, self.host.problems))

    def try_shared_repairs(self, hosts: ExitStack) -> list[_Grading]:
        """Grades the failing functions again under each repair that may cure more than one."""
        failing = {name for name, row in self.sheet.leads.items() if row.outcome == "failed"}
        for found_for, repair in self.repairs.items():
            runs = self.runner.runs.values()
            callers = {run.check.function for run in runs if run.called.intersection(repair.users)}
            affected = failing & callers.union(repair.users)
            if not (self.job.new_host and repair.is_own_work and len(affected) > 1):
                continue
            upload = repair.applied(self.job.upload)
            host = hosts.enter_context(closing(self.job.new_host(upload)))
            host.deadline = self.host.deadline
            job = replace(self.job, upload=upload, only=list(self.sheet.leads), finds_repairs=False)
            job.rows = [replace(row) for row in self._blank]
            repaired = _Grading(job, host)
            repaired.public_cases()
            host.close()
            cured = [name for name in self.sheet.leads if name in affected]
            cured = [name for name in cured if repaired.earned(name) > self.earned(name)]
            if len(cured) > 1:
                self._shared.append(_SharedRepair(repaired, cured, found_for))
                failing -= set(cured)
        return [shared.grading for shared in self._shared]

    def settle_shared_repairs(self) -> None:
        """One bug costs once: of the functions that one repair cures, the dearest is charged."""
        for shared in self._shared:
            gains = {f: shared.grading.earned(f) - self.earned(f) for f in shared.functions}
            shared.dearest = max(gains, key=lambda name: (gains[name], name in self.repairs))
            shared.functions = [f for f in gains if gains[f] > 0 and f != shared.dearest]
            # Its message is the one that is read. Any other repair of it only makes up for the bug.
            repair, own = self.repairs[shared.found_for], self.repairs.get(shared.dearest)
            if own is None or own.files != repair.files:
                self._locator.show(self.sheet.leads[shared.dearest], repair, shared.found_for)
            self._take_over(shared)
        self._standing = list(self.sheet.rows.values())

    def earned(self, function: str) -> float:
        rows = self.sheet.rows.values()
        return sum(row.score for row in rows if row.function == function and not row.hidden)

    def spot_cases(self) -> None:
        """A function earns nothing if it works only on the cases that students can read."""
        runs = self.runner.runs
        checks = [check for check in self._checks("spot") if self._public_share(check)]
        self._run(checks)
        for check in checks:
            if check.key not in runs:
                raise RuntimeError(f'The spot cases of "{check.title}" could not be judged.')
            if check.function in self.memorized:
                continue
            if is_memorized(runs[check.title, "public"].credit, runs[check.key].verdict):
                self.memorized.append(check.function)
                self.sheet.forfeit(check)
        suspects = [f for f in self.memorized if self.sheet.leads[f].mistake == ONLY_PUBLIC_CASES]
        if suspects:
            self.result.staff_notes.append(
                f"The public cases pass but most fresh ones fail for {listed(suspects, 50)}. "
                "The code may look its answers up in the handout."
            )

    def hidden_cases(self) -> None:
        checks, public = self._checks("hidden"), self._checks("public")
        with_public_half = {check.title for check in public}
        # Where the public half earned nothing, the function is already known to be wrong.
        due = [c for c in checks if c.title not in with_public_half or self._public_share(c)]
        self._run([check for check in due if check.function not in self.memorized])
        self.sheet.decide(checks)
        self.host.close()
        surprises = [
            name
            for name in dict.fromkeys(check.function for check in public if check.points != 0)
            if (lead := self.sheet.leads.get(name)) and lead.hidden and lead.outcome != "error"
        ]
        if surprises:
            self.result.staff_notes.append(
                f"Public cases pass but hidden ones fail for {listed(surprises, 50)}. "
                "The code may be fitted to the public cases, or they may lack a kind of input."
            )

    def adopt_hidden_rows(self) -> None:
        for shared in self._shared:
            self._take_over(shared, hidden=True)

    def fail(self, reason: str) -> None:
        self.result.staff_notes.append(reason)
        self.sheet.rows = {row.name: row for row in self._standing}

    def finished(self) -> Result:
        result = self.result
        result.rows = list(self.sheet.rows.values())
        result.staff_notes += self.sheet.staff_notes
        result.staff_notes += [
            f"{title}: {text}" for (title, _), text in self.runner.errors.items()
        ]
        for run in self.runner.runs.values():
            column, measure = run.check.leaderboard, run.verdict.measure
            if column and measure is not None and run.check.function not in self.memorized:
                result.leaderboard.append(LeaderboardEntry(column, round(measure, 4)))
        return result

    @cached_property
    def _locator(self) -> Locator:
        from .locate import Locator  # a correct submission needs none of it

        return Locator(self.runner, self.words, self.job.settings.hints.repair)

    def _find_repairs(self) -> None:
        failed = {name: row for name, row in self.sheet.leads.items() if row.outcome == "failed"}
        for function, row in failed.items():
            try:
                if repair := self._locator.locate(row):
                    self.repairs[function] = repair
            except (Refusal, MachineFault):
                raise
            except Exception:  # the grade stands, even if no line can be found
                self.result.staff_notes.append(f"{row.name}: {traceback.format_exc()}")
        for row in self.sheet.rows.values():
            if row.function in self.repairs and row.outcome == "failed" and not row.headline:
                row.location = failed[row.function].location

    def _take_over(self, shared: _SharedRepair, hidden: bool = False) -> None:
        """The cured functions get the rows that they earn with the repair made."""
        for name, row in shared.grading.sheet.rows.items():
            if row.function not in shared.functions or row.hidden != hidden:
                continue
            if row.outcome != "passed" and row.headline:
                row.output += f"\n\n{feedback.after_repair(shared.dearest)}"
            elif row.score > self.sheet.rows[name].score:
                row.excused_by, row.output = [shared.dearest], feedback.charged_once(shared.dearest)
            self.sheet.rows[name] = row

    def _checks(self, audience: Audience) -> list[Check]:
        only = self.job.only
        checks = [check for check in self.job.bank.checks if check.audience == audience]
        return [check for check in checks if only is None or check.function in only]

    def _public_share(self, check: Check) -> float:
        run = self.runner.runs.get((check.title, "public"))
        return self.sheet.share(run.check) if run else 0.0

    def _run(self, checks: list[Check]) -> None:
        self.runner.run_stage(checks)
        if self.job.only is None or self.host.has_stand_ins:
            return
        # When a student checks only some functions, those that a failure called may be its cause.
        runs = self.runner.runs
        failed = [runs[c.key] for c in checks if c.key in runs and runs[c.key].is_flawed]
        called = {name for run in failed for name in run.called}
        kinds = {"values", *(check.kind for check in checks if check.kind == "stability")}
        callees = [
            check
            for check in self.job.bank.checks
            if check.function in called and check.kind in kinds and not check.hidden
            if check.key not in runs and check.key not in self.runner.errors
        ]
        if callees:
            self.runner.charged -= {run.check.function for run in failed}
            self._run(callees + [run.check for run in failed])
