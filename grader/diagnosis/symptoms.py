"""How the way in which a function fails makes some edits likelier than others."""

from __future__ import annotations

import ast
import re

import numpy as np

from ..bank import Check
from ..kinds.trial import CaseResult, Verdict
from ..values.tree import own_numbers
from .edits import kinds
from .edits.change import Edit

_MENDS_A_CONVENTION = (kinds.SHAPE, kinds.COPY, kinds.ARGUMENT)
_RANDOMNESS = re.compile("rand|rng|seed|permut|shuffle|choice")


class Symptoms:
    """What one failing case shows."""

    def __init__(self, check: Check, verdict: Verdict, index: int) -> None:
        case = verdict.cases[index]
        self._fault = case.reply.fault
        self.hangs = bool(self._fault and self._fault.kind in ("timeout", "memory"))
        divides_by_zero = bool(self._fault and "ZeroDivisionError" in self._fault.types)
        self._is_undefined = divides_by_zero or not _is_finite(case)
        self._is_not_random = bool(case.claim and case.repeats)
        self._breaks_a_convention = not verdict.wrong
        self.passing_run: int | None = None  # which of the observed cases passed, if any
        # Where the formula is wrong, an infinity may arise far from the fault.
        is_mostly_right = check.kind == "stability" or 2 * len(verdict.wrong) < len(verdict.cases)
        wrong = (verdict.cases[at] for at in verdict.wrong)
        self.only_overflows = is_mostly_right and not (
            _is_finite(case) or any(map(_is_finite, wrong))
        )

    def raising_line(self, file: str) -> int:
        """Where the case ended with a fault, or 0 if that was not in this file."""
        frames = self._fault.frames[-1:] if self._fault else []
        return next((frame.line for frame in frames if frame.file == file), 0)

    def evidence_for(self, edit: Edit) -> float:
        """What to take off the edit's cost."""
        definition, evidence = edit.definition, 0.0
        if self._is_undefined and edit.kind in (kinds.ZERO, kinds.STABILITY):
            evidence += 3
        if self._breaks_a_convention and edit.kind in _MENDS_A_CONVENTION:
            evidence += 3
        if self.passing_run is not None and not definition.ran(edit.node, self.passing_run):
            evidence += 1 if definition.ran(edit.node, 0) else 0
        if self.hangs:
            around = [edit.node, *definition.ancestors(edit.node)]
            if not edit.is_within_a_line or any(isinstance(node, ast.While) for node in around):
                evidence += 2
        elif self._fault:
            if edit.line[1] == definition.raising_line:
                evidence += 1
            if edit.kind in (kinds.FACTOR, kinds.SIGN):  # other values would raise just the same
                evidence -= 2
        elif self._is_not_random:
            texts = [definition.file.lines[edit.line[1] - 1], *(p.text for p in edit.patches)]
            if _RANDOMNESS.search(" ".join(texts)):
                evidence += 3
        return evidence


def _is_finite(case: CaseResult) -> bool:
    return bool(np.isfinite(own_numbers(case.result)).all())
