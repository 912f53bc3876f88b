"""Trying the edits of one function: on one case, then on more, and at last in a new process."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..bank import Check, Function
from ..kinds.trial import CaseResult, Trial, Verdict
from ..sandbox.editing import Rewrite
from ..values.compare import Fit
from .definitions import Definition, Patch
from .edited_session import EditedSession
from .edits.candidates import edits_of, tidied
from .edits.change import Edit
from .graded import GradedCode, Provisos, Results
from .index import SourceIndex
from .survey import Formula, Standing, Survey, origin_of_infinity, with_probes
from .symptoms import Symptoms

# Budgets, in the steps of `edited_session.py`.
FOR_ONE_EDIT = 580_000
FOR_A_BLEMISH = 200_000  # an overflow or a broken convention, which the message already names
FOR_LEADS = 100_000
FOR_A_SECOND_EDIT = 80_000  # after each promising first one
FOR_OTHER_LINES = 40_000  # once a repair is found
FOR_A_FUNCTION = 950_000
FOR_OBSERVING = 30_000  # a case that takes longer counts as a hang
LEAST_FOR_A_CASE = 600

STEPS_PER_CANDIDATE = 5  # to think of it, whether or not it is tried
STEPS_PER_HANG = 300_000  # the grading has already sat it out once

BATCH = 24
MAX_LEADS, MAX_FOLLOWED = 10, 3
MAX_STEERED = 400  # this many edits are tried for whether they reach a landmark
MAX_THOROUGH_NODES = 400  # in longer code the budget would not reach the long shots anyway
MAX_COUNTED_CASES = 40
MAX_VERIFICATIONS = 4
MAX_RIVALS = 2
ALREADY_FOUND = -20  # the cost of a repair of another function, so that it is tried first
LONG_SHOT = 3  # an edit that spoils a landmark is believed only if it costs less
RIVAL_MARGIN = 2.5  # an edit of another line that costs this much more is still worth naming
_PASSES = 3  # the merit of a right result
_URGENCY = ("values", "stability", "property")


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
        index: SourceIndex,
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
        self.symptoms = Symptoms(self.check, self.verdict, self.wrong[0])
        self.definitions = self._definitions(index)
        self.failing: list[_Case] = []
        self.hard_cases: list[Trial] = []  # cases on which earlier survivors failed
        self.promising: list[Edit] = []  # those that made a failing case better
        self.origin_of_infinity: Formula | None = None
        self.most_steps = LEAST_FOR_A_CASE  # that edited code may take on any small case
        self.verifications = 0
        self._spoiling: list[Edit] = []  # those that pass, but spoil a landmark
        self._repaired_lines: set[tuple[str, int]] = set()
        is_reproduced = bool(self.definitions) and self._observe()
        self.survey = Survey(session, self.definitions, 2 * self.most_steps)
        if is_reproduced and self.check.kind == "values" and not self.minds_breach:
            self.survey.conduct(self.check, self.verdict)
        self.edits = self._ranked() if is_reproduced else []

    def repair(self) -> tuple[Edit, Provisos] | None:
        """The cheapest edit that passes, preferring one that leaves right values as they are."""
        is_blemish = self.minds_breach or self.check.kind == "stability"
        limit = FOR_A_BLEMISH if is_blemish else FOR_ONE_EDIT
        if self.first:
            limit = self.session.work + FOR_A_SECOND_EDIT
        if found := next(self._repairs(self.edits, limit), None):
            return found
        likely = [edit for edit in self._spoiling if edit.cost < LONG_SHOT]
        return next(self._repairs(likely, self.session.work + FOR_OTHER_LINES), None)

    def rivals(self, found: Edit, provisos: Provisos) -> list[Edit]:
        """Edits of other lines that pass too and are nearly as plausible, as with a wrong sign."""
        self.verifications = 0
        near = [edit for edit in self.edits if 0 <= edit.cost - found.cost <= RIVAL_MARGIN]
        near = [edit for edit in near if edit not in self._spoiling]
        near.sort(key=lambda edit: edit.kind != found.kind)
        repairs = self._repairs(near, self.session.work + FOR_OTHER_LINES)
        return [edit for edit, own in itertools.islice(repairs, MAX_RIVALS) if own == provisos]

    def suspects(self) -> list[Formula]:
        """The formulas that are left to doubt, or those of them that a passing case never runs."""
        suspects, passing_run = self.survey.suspects, self.symptoms.passing_run
        if self.verdict.cases[self.wrong[0]].reply.fault:  # the message is about that
            return []
        if passing_run is None or 5 * len(self.verdict.wrong) > 4 * len(self.verdict.cases):
            return suspects  # a few cases may pass by chance
        return [item for item in suspects if not item[0].ran(item.node, passing_run)] or suspects

    def leads(self) -> Iterator[tuple[Edit, Results]]:
        """Edits that make more cases or parts right and spoil no case, the best first."""
        if not self.edits:
            return
        limit = self.session.work + FOR_LEADS // 2
        # On another case, one of two bugs may not show.
        for case in self.failing[1:]:
            list(self._survivors(iter(self.edits[: 6 * BATCH]), case, limit))
        closer, limit = list[Edit](), self.session.work + FOR_LEADS
        for start in range(0, MAX_STEERED, BATCH):
            if self.session.work < limit:
                closer += self.survey.reaching_a_landmark(self.edits[start : start + BATCH])
        limit = self.session.work + FOR_LEADS // 2
        trial, gains = _sample(self.verdict.trial, 12), dict[Edit, float]()
        unedited = self.session.judge([], trial, self.most_steps * len(trial.cases))
        before = list(map(_merit, unedited.cases))
        promising = sorted(self.promising, key=lambda edit: edit.cost)
        for edit in list(dict.fromkeys(closer[:MAX_FOLLOWED] + promising))[:MAX_LEADS]:
            if self.session.work < limit:
                after = list(map(_merit, self._judged(edit, trial).cases))
                spoils = any(now < then == _PASSES for now, then in zip(after, before))
                if sum(after) >= sum(before) and not spoils:
                    gains[edit] = sum(after) + (edit in closer)
        for edit in sorted(gains, key=lambda edit: -gains[edit])[:MAX_FOLLOWED]:
            if self.session.work > FOR_A_FUNCTION - FOR_A_SECOND_EDIT:
                return
            if results := self._results_under(edit):
                yield tidied(edit), results

    def _results_under(self, edit: Edit) -> Results | None:
        """The verdicts as far as the first that needs mending. None if the edit spoils a check."""
        results = [(check, Verdict(check.trial, [])) for check, _ in self.results]
        for at, (check, before) in enumerate(self.results):
            verdict = self._judged(edit, _sample(check.trial))
            results[at] = check, verdict
            if verdict.wrong and before.cases and not before.wrong:
                return None
            if verdict.wrong and not self.graded.may_still_fail(check, self.function.name):
                return results
        return None

    def _is_flawed(self, check: Check, verdict: Verdict) -> bool:
        return bool(verdict.wrong or (self.minds_breach and check.conventions and verdict.breach))

    def _reached(self, index: SourceIndex) -> list[Definition]:
        """A function that passes may still be at fault, if only its reader can judge its cache."""
        needed = [name for name in self.check.needs if name in self.graded.passing]
        writers = [f for f in map(self.graded.bank.functions.get, needed) if f and f.private]
        reached = (index.reached_by(function) for function in [self.function, *writers])
        return list(dict.fromkeys(definition for own in reached for definition in own))

    def _definitions(self, index: SourceIndex) -> list[Definition]:
        definitions = self._reached(index)
        if self.first:  # the worker knows each definition by its place in the file as uploaded
            originals = self._reached(self.graded.index)
            if [item.name for item in originals] != [item.name for item in definitions]:
                return []
            for definition, original in zip(definitions, originals):
                definition.place = original.place
        for definition in definitions:
            definition.forget()
            if definition.name == self.function.name:
                definition.template_parameters = self.function.parameters
            definition.raising_line = self.symptoms.raising_line(definition.file.name)
            definition.callable_names = {
                item.name: item
                for owner, item in index.visible_functions(definition.file)
                if item.name in self.graded.passing or not index.is_graded(owner, item.name)
                if item.name not in (definition.name, self.function.name)
            }
        return definitions

    def _observe(self) -> bool:
        """Runs a few cases with probes, and says whether the failure could be made to recur."""
        verdict, trial, best = self.verdict, self.verdict.trial, self.wrong[0]
        if self.symptoms.hangs and _is_large(trial, best):
            return False  # it is slow, which no small edit mends
        if self.symptoms.hangs and not self.first:
            self.session.work += STEPS_PER_HANG
        # Code that remembers earlier calls fails only in company.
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
        verdict = self.session.judge(with_probes(self.definitions), trial, FOR_OBSERVING)
        observed, steps = self.session.observe(), self.session.last_steps
        if must_fail and not self._is_flawed(self.check, verdict):
            return False
        for number, definition in enumerate(self.definitions):
            definition.note(number, observed)
        if not self.failing and self.symptoms.only_overflows:
            self.origin_of_infinity = origin_of_infinity(self.definitions, observed)
        if steps > FOR_OBSERVING:  # how long right code takes is anyone's guess
            steps = 100 if self.symptoms.hangs else 1_000
        steps = LEAST_FOR_A_CASE + 4 * steps
        self.most_steps = max(self.most_steps, steps)
        if must_fail:
            self.failing.append(_Case(trial, steps, sum(map(_merit, verdict.cases))))
        return True

    def _ranked(self) -> list[Edit]:
        doubted = {
            node
            for definition in self.definitions
            for node in definition.expressions
            if definition.ran(node, 0)
            if self.survey.standing(node) in (Standing.SUSPECT, Standing.LANDMARK)
        }
        thorough = doubted if len(doubted) <= MAX_THOROUGH_NODES else set()
        ranked = []
        for definition in self.definitions:
            if not definition.is_attempt or not definition.ran(definition.body[0], 0):
                continue
            suspicion = self._suspicion(definition)
            for edit in edits_of(definition, thorough):
                cost = edit.cost - suspicion - self.symptoms.evidence_for(edit)
                cost += self.survey.evidence_against(edit)
                if (definition.file.name, edit.patches) in self.graded.found:
                    cost = ALREADY_FOUND
                if self._can_be_shown(edit):
                    ranked.append(edit._replace(cost=cost))
        self.session.work += STEPS_PER_CANDIDATE * len(ranked)
        ranked.sort(key=lambda edit: edit.cost)
        distinct: dict[tuple[str, tuple[Patch, ...]], Edit] = {}
        for edit in ranked:
            distinct.setdefault((edit.definition.file.name, edit.patches), edit)
        return list(distinct.values())

    def _can_be_shown(self, edit: Edit) -> bool:
        if self.first is None or self.first.definition.file.name != edit.definition.file.name:
            return True
        return original_span(edit.spans[0], self.first) is not None

    def _suspicion(self, definition: Definition) -> float:
        """A helper is suspected if all its users fail, and less so if one of them passes."""
        others = self._other_users(definition)
        if not others:
            return 0
        return -1 if any(name in self.graded.passing for name in others) else 1

    def _other_users(self, definition: Definition) -> list[str]:
        if definition.name.partition(".")[0] == self.function.name:
            return []
        originals = self._reached(self.graded.index)
        original = originals[self.definitions.index(definition)]
        return [name for name in self.graded.users_of(original) if name != self.function.name]

    def _rewrites(self, edit: Edit) -> list[Rewrite]:
        rewrites = [edit.definition.rewritten(edit.patches)]
        if self.first and self.first.definition.place != edit.definition.place:
            rewrites.append(self.first.definition.rewritten(self.first.patches))
        return rewrites

    def _repairs(self, edits: list[Edit], limit: int) -> Iterator[tuple[Edit, Provisos]]:
        """Those that pass every public case, one for each line."""
        untried = (edit for edit in edits if edit.line not in self._repaired_lines)
        for edit in self._survivors(untried, self.failing[0], limit) if edits else ():
            if edit.line in self._repaired_lines or not self._passes(edit):
                continue
            if edit not in self._spoiling and self.survey.spoils_a_landmark(edit):
                self._spoiling.append(edit)
                continue
            self.session.close()
            self.verifications += 1
            functions = [self.function.name, *self._passing_users(edit)]
            if provisos := self.graded.verify(self._rewrites(edit), functions, self.minds_breach):
                self._repaired_lines.add(edit.line)
                yield edit, provisos
            if self.verifications == MAX_VERIFICATIONS:
                return

    def _survivors(self, edits: Iterator[Edit], case: _Case, limit: int) -> Iterator[Edit]:
        """The edits that pass one case. What the others do to it is evidence too."""
        while self.session.work < limit and (batch := list(itertools.islice(edits, BATCH))):
            verdicts = self.session.judge_each(
                [*map(self._rewrites, batch)], case.trial, case.steps
            )
            for edit, verdict in zip(batch, verdicts):
                if sum(map(_merit, verdict.cases)) > case.merit:
                    self.promising.append(edit)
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
        observed = [case.trial for case in self.failing[1:]]
        for trial in [*self.hard_cases, *observed, _sample(whole, 5), _sample(whole)]:
            verdict = self._judged(edit, trial)
            if self._is_flawed(self.check, verdict):
                if verdict.wrong:
                    others = [other for other in self.hard_cases if other is not trial]
                    self.hard_cases = [trial.subset(verdict.wrong[:1]), *others[:7]]
                return False
        for check, _ in self.results:
            if check is self.check or self.graded.may_still_fail(check, self.function.name):
                continue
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
    return bool(calls[0].seconds) if calls else trial.cases[index].is_large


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


def _size(case: CaseResult) -> int:
    return len(case.call.arguments) if case.call else 0


def original_span(span: tuple[int, int], first: Edit) -> tuple[int, int] | None:
    """Where a span of the edited file lies in the upload; None if in lines that the edit moved."""
    start, end = span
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
