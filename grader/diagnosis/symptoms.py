"""How the way in which a function fails makes some edits likelier than others."""

from __future__ import annotations

import ast
import re
from typing import Any

import numpy as np

from ..bank import Function
from ..kinds.trial import CaseResult
from ..values.tree import own_numbers
from .candidates import PARAMETERS, Edit
from .edits import FACTOR, SIGN, STABILITY, ZERO

_RANDOMNESS = re.compile("rand|rng|seed|permut|shuffle|choice")


class Symptoms:
    """What one failing case shows."""

    def __init__(self, function: Function, case: CaseResult) -> None:
        self._function, self._fault = function, case.reply.fault
        self.hangs = bool(self._fault and self._fault.kind in ("timeout", "memory"))
        divides_by_zero = bool(self._fault and "ZeroDivisionError" in self._fault.types)
        self._is_undefined = divides_by_zero or not np.isfinite(own_numbers(case.result)).all()
        self._is_not_random = bool(case.claim and case.repeats)
        self.passing_run: int | None = None  # which of the observed cases passed, if any

    def evidence_for(self, edit: Edit) -> float:
        """What to take off the edit's cost."""
        definition, evidence = edit.definition, 0.0
        if edit.kind == PARAMETERS and definition.name == self._function.name:
            module: Any = definition.parsed(edit.patches)
            names = [parameter.arg for parameter in module.body[0].args.args]
            if sorted(names) == sorted(self._function.parameters):
                return 4 if names == self._function.parameters else -3
        if self._is_undefined and edit.kind in (ZERO, STABILITY):
            evidence += 3
        if self.passing_run is not None and not definition.ran(edit.node, self.passing_run):
            evidence += 1
        if self.hangs:
            around = [edit.node, *definition.ancestors(edit.node)]
            if not edit.is_within_a_line or any(isinstance(node, ast.While) for node in around):
                evidence += 2
        elif self._fault:
            if edit.line in [(frame.file, frame.line) for frame in self._fault.frames[-1:]]:
                evidence += 0.7
            if edit.kind in (FACTOR, SIGN):  # other values would raise just the same
                evidence -= 2
        elif self._is_not_random:
            texts = [definition.file.lines[edit.line[1] - 1], *(p.text for p in edit.patches)]
            if _RANDOMNESS.search(" ".join(texts)):
                evidence += 3
        return evidence
