"""Trying the edits of one function: on one case, then on more, and at last in a new process."""

from __future__ import annotations

import ast
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import NamedTuple

from ..bank import Bank, Check, Function
from ..kinds.trial import CaseResult, Trial, Verdict
from ..sandbox.editing import Rewrite
from ..sandbox.host import Session
from ..upload.matching import Upload
from ..values.compare import Fit
from .candidates import Edit, edits_of, tidied
from .definitions import Definition, Patch
from .edited_session import EditedSession
from .index import SourceIndex
from .symptoms import Symptoms

# Budgets, in the steps of `edited_session.py`.
FOR_ONE_EDIT = 580_000
FOR_LEADS = 100_000
FOR_A_SECOND_EDIT = 80_000  # after each promising first one
FOR_OTHER_LINES = 40_000  # once a repair is found
FOR_A_FUNCTION = 780_000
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
ALREADY_FOUND = -20  # the cost of a repair of another function, so that it is tried first
CLEARED = 2  # added to the cost of a statement that feeds a right part of the result
RIVAL_MARGIN = 2.5  # an edit of another line that costs this much more is still worth naming
_PASSES = 3  # the merit of a right result
_URGENCY = ("values", "stability", "property")
_NEVER_RAN = ("syntax", "unwritten", "policy", "rule")
Results = list[tuple[Check, Verdict]]  # of one function's public checks


class GradedCode:
    """A submission with the verdicts on its public checks, which all of its searches share."""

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
        self.code = SourceIndex(upload, bank.functions.values())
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
            if definition in self.code.reached_by(self.bank.functions[name])
        ]

    def is_written(self, name: str) -> bool:
        faults = (verdict.last_fault for _, verdict in self.results[name] if verdict.cases)
        return not any(fault and fault.kind in _NEVER_RAN for fault in faults)


class _Case(NamedTuple):
    """One case that edits are tried on."""

    trial: Trial
    steps: int  # how many an edited function may take on it
    merit: float  # of the code as it is


class Search:
    """The search for one more edit: the only one, or the second after a promising `first`."""

    def __init__(
        self,
        graded: GradedCode,
        function: Function,
        session: EditedSession,
        code: SourceIndex,
        results: Results,
        first: Edit | None = None,
    ) -> None:
        self.graded, self.function, self.session = graded, function, session
        self.results, self.first = results, first
        # A broken convention is looked into only where the values are right.
        self.minds_breach = not any(verdict.wrong for _, verdict in results)
        flawed = [pair for pair in results if self._is_flawed(*pair)]
        self.check, self.verdict = min(
            flawed, key=lambda pair: (_URGENCY.index(pair[0].kind), not pair[1].trial.calls)
        )
        self.wrong = _telling_cases(self.verdict)
        self.symptoms = Symptoms(function, self.verdict.cases[self.wrong[0]])
        self.definitions = self._definitions(code)
        self.failing: list[_Case] = []
        self.hard_cases: list[Trial] = []  # cases on which earlier survivors failed
        self.promising: list[Edit] = []  # those that made a failing case better
        self.cleared: set[ast.stmt] = set()  # those that feed a right part of the result
        self.most_steps = LEAST_FOR_A_CASE  # that edited code may take on any small case
        self.verifications = 0
        self.still_failing: list[str] = []  # after the first edit that was verified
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
            return edit.line not in [other.line for other in (found, *rivals)]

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
        if not self.failing:  # there was no code to edit, or no case to try it on
            return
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
                    yield tidied(edit), results + rest[len(results) :]
                    break

    def _is_flawed(self, check: Check, verdict: Verdict) -> bool:
        return bool(verdict.wrong or (self.minds_breach and check.conventions and verdict.breach))

    def _definitions(self, code: SourceIndex) -> list[Definition]:
        definitions = code.reached_by(self.function)
        if self.first:  # the worker knows each definition by its place in the file as uploaded
            originals = self.graded.code.reached_by(self.function)
            if [item.name for item in originals] != [item.name for item in definitions]:
                return []
            for definition, original in zip(definitions, originals):
                definition.place = original.place
        for definition in definitions:
            definition.forget()
            definition.callable_names = {
                item.name: item
                for owner, item in code.visible_functions(definition.file)
                if item.name in self.graded.passing or not code.is_graded(owner, item.name)
                if item.name not in (definition.name, self.function.name)
            }
        return definitions

    def _observe(self) -> bool:
        """Runs a few cases with probes, and says whether the failure could be made to recur."""
        verdict, trial, best = self.verdict, self.verdict.trial, self.wrong[0]
        if self.symptoms.hangs and _is_large(trial, best):  # it is slow, which no small edit mends
            return False
        if self.symptoms.hangs and not self.first:
            self.session.work += STEPS_PER_HANG
        # SourceIndex that remembers earlier calls fails only in company.
        if not (self._note([best]) or self._note(range(min(self.wrong) + 1))):
            return False
        by_size = sorted(self.wrong, key=lambda index: _size(verdict.cases[index]))
        edges = [index for index in by_size if trial.cases[index].edges]
        for index in dict.fromkeys([*edges[:1], by_size[0], by_size[-1]]):
            if index != best:
                self._note([index])
        for index, case in enumerate(verdict.cases):
            is_right = not case.fits and index not in self.wrong
            if is_right and not (trial.cases[index].edges or _is_large(trial, index)):
                self.symptoms.passing_run = len(self.failing)
                self._note([index], must_fail=False)
                break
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
            steps = 100 if self.symptoms.hangs else 1_000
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
                cost = edit.cost - suspicion - self.symptoms.evidence_for(edit)
                if (definition.file.name, edit.patches) in self.graded.found:
                    cost = ALREADY_FOUND
                if not (self.first and original_span(edit, self.first) is None):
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
        return -1 if any(name in self.graded.passing for name in others) else 1

    def _other_users(self, definition: Definition) -> list[str]:
        if definition.name.partition(".")[0] == self.function.name:
            return []
        originals = self.graded.code.reached_by(self.function)
        original = originals[self.definitions.index(definition)]
        return [name for name in self.graded.users_of(original) if name != self.function.name]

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
            *self.hard_cases,
            *(case.trial for case in self.failing[1:]),
            _sample(whole, 5),
            _sample(whole),
        ]:
            verdict = self._judged(edit, trial)
            if self._is_flawed(self.check, verdict):
                if verdict.wrong:
                    others = [other for other in self.hard_cases if other is not trial]
                    self.hard_cases = [trial.subset(verdict.wrong[:1]), *others[:7]]
                return False
        rest = [check for check, _ in self.results if check is not self.check]
        needed = [check for check in rest if not self._may_still_fail(check)]
        for check in needed:
            if self._is_flawed(check, self._judged(edit, _sample(check.trial, 10))):
                return False
        # An edit of a helper that makes up for its caller's bug breaks the helper's other users.
        trials = (self.graded.results[name][0][0].trial for name in self._passing_users(edit))
        return not any(self._judged(edit, _sample(trial, 5)).wrong for trial in trials)

    def _passing_users(self, edit: Edit) -> list[str]:
        places = [item.definition.place for item in (edit, self.first) if item]
        touched = [item for item in self.definitions if item.place in places]
        users = {name for definition in touched for name in self._other_users(definition)}
        return [name for name in self.graded.passing if name in users]

    def _may_still_fail(self, check: Check) -> bool:
        """Most code that has a bug also overflows, and that must not hide the bug's line."""
        before = next(v for own, v in self.graded.results[check.function] if own is check)
        has_passed = bool(before.cases) and not before.wrong
        own = self.graded.results[self.function.name]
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
        results = [pair for name in names for pair in self.graded.results[name]]
        still_failing = []
        for _, alike in itertools.groupby(results, lambda pair: self._setting(pair[0])):
            pairs = list(alike)
            with closing(EditedSession(partial(self.graded.open_session, pairs[0][0]))) as session:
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
        return check.function, check.seconds, self.graded.bank.may_use(check)


def _telling_cases(verdict: Verdict) -> list[int]:
    """The flawed cases with the best example first, and a large one only if there is no other."""
    if not verdict.wrong:
        return [verdict.breach.case if verdict.breach else 0]
    small = [index for index in verdict.wrong if not _is_large(verdict.trial, index)]
    best = verdict.best_example(small or None)
    return [best, *(index for index in small if index != best)]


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


def original_span(edit: Edit, first: Edit) -> tuple[int, int] | None:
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
