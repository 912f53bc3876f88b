"""Finding the faulty line, by trying small edits of the student's code until one passes.

The search needs no catalogue and no reference, only the public cases, so it works for any
assignment and in the handout. What it reports is true by construction. It is bounded by a count of
steps, so that it finds the same on every machine.
"""

from __future__ import annotations

import ast
import bisect
import difflib
import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..bank import Bank, Check, Function
from ..kinds.trial import CaseResult, Trial, Verdict
from ..result import Fix
from ..sandbox.editing import Rewrite
from ..sandbox.host import Session
from ..upload.matching import Upload
from ..values.compare import Fit
from ..values.tree import own_numbers
from .candidates import PARAMETERS, Edit, edits_of
from .definitions import Code, Definition, Patch, operations, patched
from .edited_session import EditedSession
from .edits import FACTOR, SIGN, STABILITY, ZERO

# Budgets, in the steps of `edited_session.py`.
FOR_ONE_EDIT = 580_000
FOR_LEADS = 100_000
FOR_A_SECOND_EDIT = 80_000  # after each promising first one
FOR_OTHER_LINES = 40_000  # once a repair is found
FOR_A_FUNCTION = 780_000
FOR_A_SUBMISSION = 3_000_000
FOR_OBSERVING = 30_000  # a case that takes longer counts as a hang
LEAST_FOR_A_CASE = 600

STEPS_PER_CANDIDATE = 5  # to think of it, whether or not it is tried
STEPS_PER_HANG = 300_000  # the grading has already sat it out once

BATCH = 24
MAX_LEADS, MAX_FOLLOWED = 10, 3
MAX_THOROUGH_NODES = 700  # in longer code the budget would not reach the long shots anyway
MAX_COUNTED_CASES = 40
MAX_VERIFICATIONS = 4
MAX_RIVALS = 2
CLEARED = 2  # added to the cost of a statement that feeds a right part of the result
RIVAL_MARGIN = 2.5  # an edit of another line that costs this much more is still worth naming
_PASSES = 3  # the merit of a right result
_URGENCY = ("values", "stability", "property")
_NEVER_RAN = ("syntax", "unwritten", "policy", "rule")
Results = list[tuple[Check, Verdict]]  # of one function's public checks


class Spot(Struct, frozen=True):
    """Code to underline, and the kind of change that it needs."""

    file: str
    line: int
    columns: tuple[int, int]
    kind: str


class Repair(Struct, frozen=True):
    """One or two edits with which a function is right on every public case."""

    spots: list[Spot]
    other_lines: list[Spot]  # where an edit would do as well
    fix: Fix
    still_failing: list[str]  # the titles of stability checks that fail for another reason
    files: dict[str, bytes]  # those that change, as they are afterwards
    is_own_work: bool  # false if it brings in a graded function, or more code than was there
    users: list[str]  # the graded functions that reach the edited code

    def applied(self, upload: Upload) -> Upload:
        return replace(upload, files=upload.files | self.files)


class RepairFinder:
    """Searches for the repairs of one submission, within one budget for all of its functions."""

    def __init__(
        self,
        upload: Upload,
        bank: Bank,
        results: Mapping[str, Results],
        open_session: Callable[[Check], Session],
    ) -> None:
        """`open_session` gives a new process, with the stand-ins that the check is entitled to."""
        self.upload, self.bank, self.results, self.open_session = (
            upload,
            bank,
            results,
            open_session,
        )
        self.code = Code(upload, list(bank.functions.values()))
        self.passing = [
            name
            for name, own in results.items()
            if not any(verdict.wrong for check, verdict in own if check.kind != "stability")
        ]
        self.budget = FOR_A_SUBMISSION
        self.found: set[tuple[str, tuple[Patch, ...]]] = set()

    def find(self, function: Function) -> Repair | None:
        # A function without arguments is an answer, which a repair would give away.
        is_answer = not (function.can_stand_in or function.is_script)
        if self.budget <= 0 or is_answer or not self._is_written(function.name):
            return None
        checks = [check for check, _ in self.results[function.name]]
        broadest = max(checks, key=lambda check: (len(check.needs), check.seconds or 0))
        with closing(EditedSession(partial(self.open_session, broadest))) as session:
            try:
                return self._find(function, session)
            except RecursionError:  # a formula that is nested too deeply to be written out
                return None
            finally:
                self.budget -= session.work

    def users_of(self, definition: Definition) -> list[str]:
        """The graded functions that reach a definition."""
        return [
            name
            for name in filter(self._is_written, self.results)
            if definition in self.code.reached_by(self.bank.functions[name])
        ]

    def _is_written(self, name: str) -> bool:
        faults = (verdict.last_fault for _, verdict in self.results[name] if verdict.cases)
        return not any(fault and fault.kind in _NEVER_RAN for fault in faults)

    def _find(self, function: Function, session: EditedSession) -> Repair | None:
        search = _Search(self, function, session, self.code, self.results[function.name])
        if edit := search.repair():
            self.found.add((edit.definition.file.name, edit.patches))
            return self._repair([_tidied(edit)], search.rivals(edit), search.still_failing)
        for first, results in search.leads():
            code = Code(self._with(first), list(self.bank.functions.values()))
            further = _Search(self, function, session, code, results, first)
            if edit := further.repair():
                return self._repair([first, _tidied(edit)], [], further.still_failing)
        return None

    def _with(self, *edits: Edit) -> Upload:
        return replace(self.upload, files=self.upload.files | _edited_files(edits))

    def _repair(self, edits: list[Edit], rivals: list[Edit], still_failing: list[str]) -> Repair:
        files, changed = _edited_files(edits), list[str]()
        for name, data in files.items():
            before, after = self.upload.files[name].decode().split("\n"), data.decode().split("\n")
            changed += list(difflib.unified_diff(before, after, n=1, lineterm=""))[2:]
        # A line that only moves means nothing without its neighbours.
        shown = "+-" if all(edit.is_within_a_line for edit in edits) else "+- "
        lines = [line for line in changed if line[0] in shown and line[1:].strip()]
        margin = min(len(line[1:]) - len(line[1:].lstrip()) for line in lines) + 1
        old, new = ("\n".join(line[margin:] for line in lines if line[0] != sign) for sign in "+-")
        return Repair(
            [_spot(edit, edits[:index]) for index, edit in enumerate(edits)],
            [_spot(edit, []) for edit in rivals],
            Fix(" ".join(sorted(map(_key, edits))), old, new),
            still_failing,
            files,
            is_own_work=not any(map(self._supplies_work, edits)),
            users=self.users_of(edits[0].definition),
        )

    def _supplies_work(self, edit: Edit) -> bool:
        source, had = edit.definition.file.text, operations(edit.definition.parsed([]))
        if operations(edit.definition.parsed(edit.patches)) - had > max(had, 2):
            return True
        old = re.findall(r"\w+", " ".join(source[start:end] for start, end, _ in edit.patches))
        new = re.findall(r"\w+", " ".join(patch.text for patch in edit.patches))
        return any(name in self.bank.functions for name in Counter(new) - Counter(old))


class _Case(NamedTuple):
    """One case that edits are tried on."""

    trial: Trial
    steps: int  # how many an edited function may take on it
    merit: float  # of the code as it is


class _Search:
    """The search for one more edit: the only one, or the second after a promising `first`."""

    def __init__(
        self,
        finder: RepairFinder,
        function: Function,
        session: EditedSession,
        code: Code,
        results: Results,
        first: Edit | None = None,
    ) -> None:
        self.finder, self.function, self.session = finder, function, session
        self.results, self.first = results, first
        # A broken convention is looked into only where the values are right.
        self.minds_breach = not any(verdict.wrong for _, verdict in results)
        flawed = [pair for pair in results if self._is_flawed(*pair)]
        self.check, self.verdict = min(
            flawed, key=lambda pair: (_URGENCY.index(pair[0].kind), not pair[1].trial.calls)
        )
        self.definitions = self._definitions(code)
        self.failing: list[_Case] = []
        self.tripwires: list[Trial] = []  # cases on which earlier survivors failed
        self.promising: list[Edit] = []
        self.cleared: set[ast.stmt] = set()
        self.example, self.hangs, self.is_undefined = 0, False, False
        self.most_steps = LEAST_FOR_A_CASE
        self.verifications = 0
        self.still_failing: list[str] = []  # after the first edit that was verified
        self.passing_run: int | None = None  # which of the observed cases passed
        self.edits = self._ranked() if self.definitions and self._observe() else []

    def repair(self) -> Edit | None:
        """The cheapest edit that passes."""
        limit = self.session.work + FOR_A_SECOND_EDIT if self.first else FOR_ONE_EDIT
        for edit, still_failing in self._repairs(self._in_order(), limit):
            self.still_failing = still_failing
            return edit
        return None

    def rivals(self, found: Edit) -> list[Edit]:
        """Edits of other lines that pass too and are nearly as plausible, as with a wrong sign."""
        rivals: list[Edit] = []
        self.verifications = 0
        near = [edit for edit in self.edits if 0 <= edit.cost - found.cost <= RIVAL_MARGIN]
        near.sort(key=lambda edit: edit.kind != found.kind)

        def is_new(edit: Edit) -> bool:
            return _line(edit) not in map(_line, [found, *rivals])

        limit = self.session.work + FOR_OTHER_LINES
        for edit, still_failing in self._repairs(filter(is_new, near), limit, is_new):
            if still_failing == self.still_failing:
                rivals.append(edit)
            if len(rivals) == MAX_RIVALS:
                break
        return rivals

    def _in_order(self) -> Iterator[Edit]:
        """By cost, but with a statement put off once it is seen to feed a part that is right."""
        put_off: deque[Edit] = deque()
        for edit in self.edits:
            while put_off and put_off[0].cost + CLEARED <= edit.cost:
                yield put_off.popleft()
            if edit.definition.statement_of(edit.node) in self.cleared:
                put_off.append(edit)
            else:
                yield edit
        yield from put_off

    def _repairs(
        self, edits: Iterator[Edit], limit: int, is_wanted: Callable[[Edit], bool] = bool
    ) -> Iterator[tuple[Edit, list[str]]]:
        """Those that pass, each with the stability checks that still fail."""
        for edit in filter(is_wanted, self._survivors(edits, self.failing[0], limit)):
            if self._passes(edit) and (still_failing := self._verified(edit)) is not None:
                yield edit, still_failing
            if self.verifications == MAX_VERIFICATIONS:
                return

    def leads(self) -> Iterator[tuple[Edit, Results]]:
        """Edits that make more cases or parts right and spoil no case, the best first."""
        if not self.edits:
            return
        limit = self.session.work + FOR_LEADS // 2
        # On another case, one of two bugs may not show.
        for case in self.failing[1:]:
            list(self._survivors(iter(self.edits[: 6 * BATCH]), case, limit))
        trial, gains = _sample(self.verdict.trial, 12), []
        unedited = self.session.judge([], trial, self.most_steps * len(trial.cases))
        before = list(map(_merit, unedited.cases))
        for edit in sorted(dict.fromkeys(self.promising), key=lambda edit: edit.cost)[:MAX_LEADS]:
            if self.session.work < limit + FOR_LEADS // 2:
                after = list(map(_merit, self._judged(edit, trial).cases))
                spoils = any(now < then == _PASSES for now, then in zip(after, before))
                if sum(after) >= sum(before) and not spoils:
                    gains.append((sum(after), edit))
        for _, edit in sorted(gains, key=lambda gain: -gain[0])[:MAX_FOLLOWED]:
            if self.session.work > FOR_A_FUNCTION - FOR_A_SECOND_EDIT:
                return
            results = []
            for check, before_edit in self.results:
                results.append((check, self._judged(edit, _sample(check.trial))))
                if results[-1][1].wrong and before_edit.cases and not before_edit.wrong:
                    break
                if results[-1][1].wrong and not self._may_still_fail(check):
                    rest = [(other, Verdict(other.trial, [])) for other, _ in self.results]
                    yield _tidied(edit), results + rest[len(results) :]
                    break

    def _is_flawed(self, check: Check, verdict: Verdict) -> bool:
        return bool(verdict.wrong or (self.minds_breach and check.conventions and verdict.breach))

    def _definitions(self, code: Code) -> list[Definition]:
        definitions = code.reached_by(self.function)
        if self.first:  # the worker knows each definition by its place in the file as uploaded
            originals = self.finder.code.reached_by(self.function)
            if [item.name for item in originals] != [item.name for item in definitions]:
                return []
            for definition, original in zip(definitions, originals):
                definition.place = original.place
        for definition in definitions:
            definition.forget()
            definition.callable_names = {
                item.name: item
                for owner, item in code.visible_functions(definition.file)
                if item.name in self.finder.passing or not code.is_graded(owner, item.name)
                if item.name not in (definition.name, self.function.name)
            }
        return definitions

    def _observe(self) -> bool:
        """Runs a few cases with probes, and says whether the failure could be made to recur."""
        verdict, trial = self.verdict, self.verdict.trial
        wrong = verdict.wrong or [verdict.breach.case if verdict.breach else 0]
        wrong = [index for index in wrong if not _is_large(trial, index)] or wrong[:1]
        best = self.example = verdict.best_example(wrong) if verdict.wrong else wrong[0]
        fault = verdict.cases[best].reply.fault
        results = own_numbers(verdict.cases[best].result)
        is_division = bool(fault and "ZeroDivisionError" in fault.types)
        self.is_undefined = is_division or not np.isfinite(results).all()
        self.hangs = bool(fault and fault.kind in ("timeout", "memory"))
        if self.hangs and _is_large(trial, best):  # it is slow, and no small edit mends that
            return False
        by_size = sorted(wrong, key=lambda index: _size(verdict.cases[index]))
        edges = [index for index in by_size if trial.cases[index].edges]
        if self.hangs and not self.first:
            self.session.work += STEPS_PER_HANG
        # Code that remembers earlier calls fails only in company.
        if not (self._note([best]) or self._note(range(wrong[0] + 1))):
            return False
        for index in dict.fromkeys([*edges[:1], by_size[0], by_size[-1]]):
            if index != best:
                self._note([index])
        right = [index for index in range(len(verdict.cases)) if index not in verdict.wrong]
        usual = (
            i for i in right if not (trial.cases[i].edges or _is_large(trial, i) or i in wrong)
        )
        ordinary = list(itertools.islice(usual, 1))
        self.passing_run = len(self.failing) if ordinary else None
        if ordinary:
            self._note(ordinary, must_fail=False)
        return True

    def _note(self, cases: Iterable[int], must_fail: bool = True) -> bool:
        trial = self.verdict.trial.subset(cases)
        probed = [item.with_probes(number) for number, item in enumerate(self.definitions)]
        verdict = self.session.judge(probed, trial, FOR_OBSERVING)
        observed, steps = self.session.observe(), self.session.last_steps
        if must_fail and not self._is_flawed(self.check, verdict):
            return False
        for number, definition in enumerate(self.definitions):
            definition.note(number, observed)
        if steps > FOR_OBSERVING:  # how long right code takes is anyone's guess
            steps = 100 if self.hangs else 1_000
        steps = LEAST_FOR_A_CASE + 4 * steps
        self.most_steps = max(self.most_steps, steps)
        if must_fail:
            self.failing.append(_Case(trial, steps, sum(map(_merit, verdict.cases))))
        return True

    def _ranked(self) -> list[Edit]:
        ranked = []
        is_thorough = sum(len(item.parents) for item in self.definitions) <= MAX_THOROUGH_NODES
        for definition in self.definitions:
            if not definition.is_attempt or not definition.ran(definition.body[0], 0):
                continue
            suspicion = self._suspicion(definition)
            for edit in edits_of(definition, is_thorough):
                cost = edit.cost - suspicion - self._evidence_for(edit)
                if not (self.first and _original_span(edit, self.first) is None):
                    ranked.append(edit._replace(cost=cost))
        self.session.work += STEPS_PER_CANDIDATE * len(ranked)
        ranked.sort(key=lambda edit: edit.cost)
        distinct: dict[tuple[str, tuple[Patch, ...]], Edit] = {}
        for edit in ranked:
            distinct.setdefault((edit.definition.file.name, edit.patches), edit)
        return list(distinct.values())

    def _suspicion(self, definition: Definition) -> float:
        """A helper is suspected if all its users fail, and less so if one of them passes."""
        others = self._other_users(definition)
        if not others:
            return 0
        return -1 if any(name in self.finder.passing for name in others) else 1

    def _evidence_for(self, edit: Edit) -> float:
        """How much cheaper an edit is made by the way in which the function fails."""
        definition, case = edit.definition, self.verdict.cases[self.example]
        if (definition.file.name, edit.patches) in self.finder.found:
            return 10
        if edit.kind == PARAMETERS and definition.name == self.function.name:
            header: Any = definition.parsed(edit.patches)
            names = [parameter.arg for parameter in header.body[0].args.args]
            if sorted(names) == sorted(self.function.parameters):
                return 4 if names == self.function.parameters else -3
        evidence = 0.0
        if self.is_undefined and edit.kind in (ZERO, STABILITY):
            evidence += 3
        if self.passing_run is not None and not definition.ran(edit.node, self.passing_run):
            evidence += 1
        if self.hangs:
            around = [edit.node, *definition.ancestors(edit.node)]
            is_in_loop = any(isinstance(node, ast.While) for node in around)
            evidence += 2 if is_in_loop or not edit.is_within_a_line else 0
        elif case.reply.fault:
            lines = [(frame.file, frame.line) for frame in case.reply.fault.frames]
            evidence += 0.7 if _line(edit) in lines[-1:] else 0
            evidence -= 2 if edit.kind in (FACTOR, SIGN) else 0  # these change values alone
        elif case.claim and case.repeats:  # its results are legal, but not random enough
            line = definition.file.lines[_line(edit)[1] - 1]
            texts = " ".join([line, *(patch.text for patch in edit.patches)])
            evidence += 3 if re.search("rand|rng|seed|permut|shuffle|choice", texts) else 0
        return evidence

    def _other_users(self, definition: Definition) -> list[str]:
        if definition.name.partition(".")[0] == self.function.name:
            return []
        originals = self.finder.code.reached_by(self.function)
        original = originals[self.definitions.index(definition)]
        return [name for name in self.finder.users_of(original) if name != self.function.name]

    def _rewrites(self, edit: Edit) -> list[Rewrite]:
        rewrites = [edit.definition.rewritten(edit.patches)]
        if self.first and self.first.definition.place != edit.definition.place:
            rewrites.append(self.first.definition.rewritten(self.first.patches))
        return rewrites

    def _survivors(self, edits: Iterator[Edit], case: _Case, limit: int) -> Iterator[Edit]:
        """The edits that pass one case. What the others do to it is evidence too."""
        while self.session.work < limit and (batch := list(itertools.islice(edits, BATCH))):
            rewrites = list(map(self._rewrites, batch))
            for edit, verdict in zip(
                batch, self.session.judge_each(rewrites, case.trial, case.steps)
            ):
                merit = sum(map(_merit, verdict.cases))
                if merit > case.merit:
                    self.promising.append(edit)
                elif 0 < merit < case.merit and edit.is_within_a_line:
                    statement = edit.definition.statement_of(edit.node)
                    if _feeds_one(statement):
                        self.cleared.add(statement)
                if not self._is_flawed(self.check, verdict):
                    yield edit
                if self.session.work > limit:
                    return

    def _judged(self, edit: Edit, trial: Trial) -> Verdict:
        steps = self.most_steps * max(len(trial.cases), len(trial.calls))
        return self.session.judge(self._rewrites(edit), trial, steps)

    def _passes(self, edit: Edit) -> bool:
        """Tries a survivor on ever more cases, first those on which others failed."""
        whole = self.verdict.trial
        for trial in [
            *self.tripwires,
            *(case.trial for case in self.failing[1:]),
            _sample(whole, 5),
            _sample(whole),
        ]:
            verdict = self._judged(edit, trial)
            if self._is_flawed(self.check, verdict):
                if verdict.wrong:
                    others = [other for other in self.tripwires if other is not trial]
                    self.tripwires = [trial.subset(verdict.wrong[:1]), *others[:7]]
                return False
        rest = [check for check, _ in self.results if check is not self.check]
        needed = [check for check in rest if not self._may_still_fail(check)]
        for check in needed:
            if self._is_flawed(check, self._judged(edit, _sample(check.trial, 10))):
                return False
        # An edit of a helper that makes up for its caller's bug breaks the helper's other users.
        trials = (self.finder.results[name][0][0].trial for name in self._passing_users(edit))
        return not any(self._judged(edit, _sample(trial, 5)).wrong for trial in trials)

    def _passing_users(self, edit: Edit) -> list[str]:
        places = [item.definition.place for item in (edit, self.first) if item]
        touched = [item for item in self.definitions if item.place in places]
        users = {name for definition in touched for name in self._other_users(definition)}
        return [name for name in self.finder.passing if name in users]

    def _may_still_fail(self, check: Check) -> bool:
        """Most code that has a bug also overflows, and that must not hide the bug's line."""
        before = next(v for own, v in self.finder.results[check.function] if own is check)
        has_passed = bool(before.cases) and not before.wrong
        own = self.finder.results[self.function.name]
        has_bug = any(verdict.wrong for other, verdict in own if other.kind == "values")
        is_sought = check.function == self.function.name and not has_bug
        return check.kind == "stability" and not (has_passed or is_sought)

    def _verified(self, edit: Edit) -> list[str] | None:
        """Runs all public cases in a new process, and those of a changed helper's other users.

        Returns the stability checks that still fail, or None if the edit is no repair.
        """
        self.verifications += 1
        self.session.close()
        names = [self.function.name, *self._passing_users(edit)]
        results = [pair for name in names for pair in self.finder.results[name]]
        still_failing = []
        for _, alike in itertools.groupby(results, lambda pair: self._setting(pair[0])):
            pairs = list(alike)
            with closing(EditedSession(partial(self.finder.open_session, pairs[0][0]))) as session:
                for check, before in pairs:
                    verdict = session.judge(self._rewrites(edit), check.trial, 0)
                    if verdict.wrong and self._may_still_fail(check):
                        still_failing += [check.title] if check.function == names[0] else []
                    elif verdict.wrong:
                        return None
                    elif check.conventions and verdict.breach:
                        had_results = before.cases and before.compared == len(before.cases)
                        is_new = had_results and not before.breach
                        if is_new or (self.minds_breach and check is self.check):
                            return None
        return still_failing

    def _setting(self, check: Check) -> tuple[object, ...]:
        """Checks for which this is equal can share a process."""
        return check.function, check.seconds, self.finder.bank.may_use(check)


def _is_large(trial: Trial, index: int) -> bool:
    """Cases of realistic size have a time limit of their own."""
    calls = trial.subset([index]).calls
    return bool(calls[0].seconds if calls else getattr(trial.cases[index], "seconds", 0))


def _sample(trial: Trial, count: int = MAX_COUNTED_CASES) -> Trial:
    """Small cases from all over a trial. Large ones wait for the last run, which is not counted."""
    small = [index for index in range(len(trial.cases)) if not _is_large(trial, index)] or [0]
    ordinary = [index for index in small if not trial.cases[index].edges][: count - count // 3]
    edges = [index for index in small if trial.cases[index].edges]
    return trial.subset(ordinary + edges[:: 1 + len(edges) // (count // 3 + 1)])


def _merit(case: CaseResult) -> float:
    """How right one result is: giving one at all counts a little, and each right part more."""
    if not case.fits:
        return _PASSES
    if case.reply.fault or case.result is None:
        return 0
    return 0.1 + 2 * sum(fit is not Fit.WRONG for fit in case.fits) / len(case.fits)


def _feeds_one(statement: ast.stmt) -> bool:
    """Whether a statement computes one value, and not several that go separate ways."""
    value = getattr(statement, "value", None)
    is_assignment = isinstance(statement, (ast.Assign, ast.AugAssign))
    return is_assignment and not isinstance(value, (ast.Tuple, ast.Dict, ast.List))


def _size(case: CaseResult) -> int:
    return len(case.call.arguments) if case.call else 0


def _line(edit: Edit) -> tuple[str, int]:
    file = edit.definition.file
    return file.name, bisect.bisect_right(file.starts, edit.span[0])


def _edited_files(edits: Sequence[Edit]) -> dict[str, bytes]:
    """A second edit's file already holds the first."""
    files = ((edit.definition.file, edit.patches) for edit in edits)
    return {file.name: patched(file.text, patches).encode() for file, patches in files}


def _original_span(edit: Edit, first: Edit) -> tuple[int, int] | None:
    """Where a second edit lies in the file as uploaded; None if in lines that the first moved."""
    if edit.definition.file.name != first.definition.file.name:
        return edit.span
    start, end = edit.span
    length = end - start
    for patch in sorted(first.patches):
        if patch.start <= start < patch.start + len(patch.text):
            return None if "\n" in patch.text else (patch.start, patch.end)
        growth = len(patch.text) - (patch.end - patch.start)
        if patch.start < start:
            start -= growth
        elif patch.start < start + length:
            length -= growth
    return start, start + length


def _spot(edit: Edit, earlier: list[Edit]) -> Spot:
    file, (start, end) = edit.definition.file, edit.span
    if earlier and earlier[0].definition.file.name == file.name:
        file, (start, end) = earlier[0].definition.file, _original_span(edit, earlier[0]) or (0, 0)
    line = bisect.bisect_right(file.starts, start)
    left = file.starts[line - 1]
    return Spot(
        file.name, line, (start - left, min(end - left, len(file.lines[line - 1]))), edit.kind
    )


def _tidied(edit: Edit) -> Edit:
    """The same edit without the parentheses that were there only to be safe."""
    definition, patches = edit.definition, list(edit.patches)
    meaning = ast.dump(definition.parsed(patches))
    for index, patch in enumerate(edit.patches):
        for text in _plainer(patch.text):
            plainer = [*patches[:index], patch._replace(text=text), *patches[index + 1 :]]
            with suppress(SyntaxError):
                if ast.dump(definition.parsed(plainer)) == meaning:
                    patches = plainer
                    break
    return edit._replace(patches=tuple(patches))


def _plainer(text: str) -> list[str]:
    if "\n" in text:
        return []
    for template in ("{}", "_[{}]"):  # the second is for a slice
        with suppress(SyntaxError):
            plain = ast.unparse(ast.parse(template.format(text)))
            plain = plain if template == "{}" else plain[2:-1]
            return [plain.removeprefix("(").removesuffix(")"), plain, f"({plain})"]
    return []


def _key(edit: Edit) -> str:
    """The kind of change with what it takes away and adds, whatever the variables are called."""
    source, variables = edit.definition.file.text, edit.definition.all_variables

    def tokens(texts: Iterable[str]) -> Counter[str]:
        words = re.findall(r"\d[\d.]*|\w+|[^\w\s().,]", " ".join(texts))
        return Counter("_" if word in variables else word for word in words)

    old = tokens(source[start:end] for start, end, _ in edit.patches)
    new = tokens(patch.text for patch in edit.patches)
    return f"{edit.kind}: {' '.join(sorted(old - new))} -> {' '.join(sorted(new - old))};"
