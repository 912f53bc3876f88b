"""Telling which of a function's formulas can be at fault, without knowing how to mend them.

A value that the reference computes too, a *landmark*, is most likely right. So is one that goes
into a landmark or into a right part of the result. To see what a value goes into, one failing case
is run again with that value nudged. The worker sends only digests, and is sent no landmark.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ..bank import Check
from ..kinds.trial import Trial, Verdict
from ..sandbox.editing import NUDGE, PROBE, Observed, Rewrite
from .definitions import LOOPS, UNKNOWN, Definition, Patch, is_size, is_variable
from .edited_session import EditedSession
from .edits import kinds
from .edits.change import Edit, called_name, target_of, text_of

FOR_A_SURVEY = 120_000  # in the steps of `edited_session.py`
CASES_TRIED = 3
LONG_CODE = 10  # formulas
_WITH_A_VALUE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return)
_MAKES_ROOM = ("zeros", "zeros_like", "empty", "empty_like", "copy", "asarray", "get")


class Standing(Enum):
    """What the survey found out about one formula."""

    SUSPECT = auto()
    LANDMARK = auto()  # it is right so far, but may lack a last step
    CLEARED = auto()  # it goes into another landmark, or into a right part of the result
    IDLE = auto()  # it goes into nothing


class Formula(NamedTuple):
    """The value of a statement, an item of it if it is a tuple, or what `append` is given."""

    definition: Definition
    node: ast.expr


class _SurveyedCase(NamedTuple):
    """One failing case, with digests of the values that each expression had."""

    verdict: Verdict
    digests: dict[Formula, list[int]]
    landmarks: set[int]

    @property
    def known(self) -> list[Formula]:
        return [item for item, values in self.digests.items() if self.landmarks.issuperset(values)]


class Survey:
    """The standing of each formula that ran in one failing case."""

    def __init__(self, session: EditedSession, definitions: list[Definition], steps: int) -> None:
        self._session, self._definitions, self._steps = session, definitions, steps
        self._standings: dict[Formula, Standing] = {}
        self._holders: dict[ast.AST, Formula] = {}  # for a formula's nodes and its statement
        self.suspects: list[Formula] = []  # none unless that narrows the place down
        self._case: _SurveyedCase | None = None
        self._known: list[Formula] = []  # the expressions whose values are landmarks

    def conduct(self, check: Check, verdict: Verdict) -> None:
        """Finds each formula's standing. Only plain wrong results can be surveyed."""
        limit = self._session.work + FOR_A_SURVEY
        runs = self._failing_runs(check, verdict)
        if not runs:
            return
        # In a long loop everything comes after the fault, so the case with most landmarks is best.
        self._case = case = max(runs, key=lambda run: len(run.known))
        self._known = case.known
        for run in runs:  # on round numbers, a wrong value may be a landmark by chance
            once = {item for item, values in run.digests.items() if values[0] and not values[1:]}
            refuted = once.difference(run.known)
            self._known = [item for item in self._known if item not in refuted]
        worst = map(max, zip(*verdict.failures.values()))
        right_parts = [at for at, fit in enumerate(worst) if not fit]
        for formula in filter(case.digests.__contains__, _formulas(self._definitions)):
            parent = formula.definition.parents[formula.node]
            whole = formula.node if isinstance(parent, ast.Tuple) else parent
            self._holders.update(dict.fromkeys(ast.walk(whole), formula))
            self._standings[formula] = Standing.SUSPECT
            if self._session.work < limit:
                self._standings[formula] = self._nudge(formula, case, right_parts)
        # In code without arithmetic, the fault is mostly in the flow of control.
        if any(map(any, case.digests.values())):
            self.suspects = self._suspects(case)

    def standing(self, node: ast.AST) -> Standing:
        formula = self._holders.get(node)
        return self._standings[formula] if formula else Standing.SUSPECT

    def evidence_against(self, edit: Edit) -> float:
        """What to add to the edit's cost."""
        standing, formula = self.standing(edit.node), self._changed_by(edit)
        is_long = len(self._standings) > LONG_CODE
        is_in_loop = any(isinstance(node, LOOPS) for node in edit.definition.ancestors(edit.node))
        if edit.kind == kinds.VARIABLE and is_in_loop and not is_long:
            return 0  # a stale variable gives the right value in the first round
        if standing is Standing.CLEARED or (standing is Standing.IDLE and formula):
            return 3
        if standing is Standing.LANDMARK and formula and edit.node is not formula.node:
            return 1.5
        # Long code has so many sizes and loops to try that they would use the budget up.
        return 1.5 if is_long and edit.node not in self._holders else 0

    def spoils_a_landmark(self, edit: Edit) -> bool:
        """Whether it turns a right value into one that only makes up for a fault elsewhere."""
        if self._case is None or self.standing(edit.node) is not Standing.LANDMARK:
            return False
        value = self._digests_under([edit], self._case).get(edit)
        return bool(value) and value not in self._case.landmarks

    def reaching_a_landmark(self, edits: Sequence[Edit]) -> list[Edit]:
        """Those that give their formula the value of a landmark which the code lacked."""
        if self._case is None or not self._case.landmarks:
            return []
        lacking = self._case.landmarks.difference(*self._case.digests.values())
        digests = self._digests_under(edits, self._case)
        return [edit for edit in digests if digests[edit] in lacking]

    def _digests_under(self, edits: Sequence[Edit], case: _SurveyedCase) -> dict[Edit, int]:
        """Of the first value that each edit gives to the formula which it changes."""
        batch: dict[Edit, list[Rewrite]] = {}
        for edit in edits:
            if formula := self._changed_by(edit):
                probe = edit.definition.wrapped(formula.node, f"{PROBE}(-1, {len(batch)})")
                batch[edit] = self._rewrites({edit.definition: [*probe, *edit.patches]})
        list(self._session.judge_each([*batch.values()], case.verdict.trial, self._steps))
        digests = self._session.observe().digests.get(-1, {})
        return {edit: digests[at][0] for at, edit in enumerate(batch) if digests.get(at)}

    def landmark_names(self) -> list[str]:
        """The variables that are set once, and to a landmark."""
        names = [_name_of(item) for item in self._standings]
        right = [item for item in self._standings if item in self._known and _computes(item)]
        shown = (_name_of(item) for item in right if item not in self.suspects)
        return [name for name in shown if name.isidentifier() and names.count(name) == 1]

    def _suspects(self, case: _SurveyedCase) -> list[Formula]:
        """The formulas that nothing speaks for, and the conditions that rest on such numbers."""
        computing = list(filter(_computes, self._standings))
        suspects = [item for item in computing if not self._is_excused(item, case)]
        if all(isinstance(item.node, ast.Compare) for item in suspects):
            return []  # a mask has no landmark to miss
        is_narrowed = len(suspects) < len(computing)
        for (definition, node), values in case.digests.items():
            statement = definition.statement_of(node)
            is_doubtful = set(values) - case.landmarks - {0}
            if isinstance(statement, ast.If | ast.While) and is_doubtful:
                suspects.append(Formula(definition, statement.test))
        return suspects if is_narrowed or len(suspects) == 1 else []

    def _is_excused(self, formula: Formula, case: _SurveyedCase) -> bool:
        """A landmark is not, if it is only a second name, or one term of a sum that is not made."""
        if self._standings[formula] is not Standing.LANDMARK:
            statement = formula.definition.statement_of(formula.node)
            is_handed_on = is_variable(formula.node) and not isinstance(statement, ast.AugAssign)
            return self._standings[formula] is not Standing.SUSPECT or is_handed_on
        if isinstance(formula.node, ast.Name):
            return False
        is_term = -case.digests[formula][0] in case.landmarks
        return not is_term or _name_of(formula) in formula.definition.terms

    def _changed_by(self, edit: Edit) -> Formula | None:
        """The formula within which the whole edit lies."""
        formula = self._holders.get(edit.node)
        start, end = edit.definition.file.span(formula.node) if formula else (0, 0)
        is_inside = all(start <= patch.start < patch.end <= end for patch in edit.patches)
        return formula if is_inside else None

    def _failing_runs(self, check: Check, verdict: Verdict) -> list[_SurveyedCase]:
        """A few small cases that have a wrong result, with landmarks if there are such."""
        trial = verdict.trial
        usable = [at for at in trial.typical_cases() if _has_wrong_result(verdict, at)]
        if getattr(trial, "is_random", False):
            return []
        # The verdict may be on a sample, in which the cases have other positions.
        stored = {id(check.trial.cases[at]): known for at, known in check.landmarks().items()}
        with_landmarks = [at for at in usable if id(trial.cases[at]) in stored]
        runs = []
        for index in with_landmarks[:CASES_TRIED] or usable[:1]:
            result, digests = self._run(trial.subset([index]), with_probes(self._definitions))
            landmarks = stored.get(id(trial.cases[index]), set())
            if result.wrong and not result.last_fault:
                runs.append(_SurveyedCase(result, digests, landmarks))
        return runs

    def _nudge(self, formula: Formula, case: _SurveyedCase, right_parts: list[int]) -> Standing:
        """Runs the case with one formula's value changed, to see what that value goes into."""
        patches = {formula.definition: formula.definition.wrapped(formula.node, NUDGE)}
        for number, definition in enumerate(self._definitions):
            nodes = [item.node for item in self._known if item.definition is definition]
            patches[definition] = patches.get(definition, []) + definition.probed(number, nodes)
        after, digests = self._run(case.verdict.trial, self._rewrites(patches))
        own = case.digests[formula]
        for other in self._known:
            before = case.digests[other]
            has_changed = any(old != new for old, new in zip(before, digests.get(other, [])))
            # A value that stays the same in every round of a loop may be stale.
            if has_changed and len(set(before) - set(own)) == len(before):
                return Standing.CLEARED
        fits = after.cases[0].fits
        if not after.last_fault and fits and any(fits[part] for part in right_parts):
            return Standing.CLEARED
        value = formula.definition.value(formula.node)
        has_numbers = value.kind in ("array", "float") and 0 not in value.shape
        is_nudged = has_numbers or isinstance(formula.node, ast.Tuple)
        if is_nudged and after.sketch(0) == case.verdict.sketch(0):
            return Standing.IDLE
        return Standing.LANDMARK if formula in self._known else Standing.SUSPECT

    def _run(self, trial: Trial, code: list[Rewrite]) -> tuple[Verdict, dict[Formula, list[int]]]:
        verdict = self._session.judge(code, trial, self._steps)
        seen, digests = self._session.observe().digests, {}
        for number, definition in enumerate(self._definitions):
            for node, index in definition.probes.items():
                if values := seen.get(number, {}).get(index):
                    digests[Formula(definition, node)] = values
        return verdict, digests

    def _rewrites(self, patches: dict[Definition, list[Patch]]) -> list[Rewrite]:
        """All definitions are sent, since one of them may hold an earlier edit."""
        return [item.rewritten(patches.get(item, [])) for item in self._definitions]


def with_probes(definitions: list[Definition]) -> list[Rewrite]:
    """The same code, reporting each expression that it evaluates."""
    return [item.rewritten(item.probed(at, item.probes)) for at, item in enumerate(definitions)]


def origin_of_infinity(definitions: list[Definition], observed: Observed) -> Formula | None:
    """The last operation that made NaN or infinity of finite numbers, as others may be benign."""
    nodes = {
        (number, index): Formula(definition, node)
        for number, definition in enumerate(definitions)
        for node, index in definition.probes.items()
    }
    tainted = [nodes[place] for place in observed.not_finite if place in nodes]
    own_functions = {definition.name for definition in definitions}
    for formula in reversed(tainted):
        parts = set(ast.walk(formula.node)) - {formula.node}
        is_operation = isinstance(formula.node, ast.BinOp | ast.Call)
        is_own_doing = called_name(formula.node) not in own_functions | {"float"}
        if is_operation and is_own_doing and parts.isdisjoint(item.node for item in tainted):
            return formula
    return None


def _has_wrong_result(verdict: Verdict, index: int) -> bool:
    """False if the call passed, raised, or left a part of its result unwritten."""
    if index not in verdict.failures:
        return False
    case = verdict.cases[index]
    if case.reply.fault or not verdict.trial.expected(index, case):
        return False
    wrong_parts = (part for part, fit in zip(verdict.trial.parts, case.fits) if fit)
    return all(part.within(case.result) is not None for part in wrong_parts)


def _formulas(definitions: list[Definition]) -> Iterator[Formula]:
    for definition in definitions:
        for statement in definition.parents:
            if isinstance(statement, _WITH_A_VALUE) and statement.value:
                yield from (Formula(definition, item) for item in _items(statement.value))
            elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
                yield from (Formula(definition, item) for item in statement.value.args)


def _items(value: ast.expr) -> list[ast.expr]:
    """Those of a tuple, and of the tuples in it, such as a cache."""
    if isinstance(value, ast.Tuple):
        return [item for element in value.elts for item in _items(element)]
    return [value]


def _name_of(formula: Formula) -> str:
    """The variable that a formula is assigned to, or nothing."""
    statement = formula.definition.parents[formula.node]
    is_named = isinstance(statement, ast.Assign) and is_variable(statement.targets[0])
    return text_of(target_of(statement)) if is_named else ""


def _computes(formula: Formula) -> bool:
    """False for what only fetches, counts, measures, returns or makes room for a value."""
    statement, node = formula.definition.statement_of(formula.node), formula.node
    if isinstance(statement, ast.Return):
        return not is_variable(node)
    if isinstance(target_of(statement), ast.Subscript):
        return True
    if isinstance(statement, ast.AugAssign):
        total = formula.definition.all_variables.get(text_of(statement.target), UNKNOWN)
        return total.kind != "int"
    is_fetched = is_variable(node) and not isinstance(node, ast.Name)
    is_plain = is_fetched or is_size(node) or called_name(node) in _MAKES_ROOM
    return not (is_plain or isinstance(node, ast.Constant | ast.List | ast.Dict))
