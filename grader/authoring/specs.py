"""A check as its author states it. Each kind turns its cases into a trial."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ..errors import AuthorError
from ..kinds.trial import Trial, Verdict
from ..sandbox.protocol import Call, Fault
from ..values import codec
from ..values.display import call_text
from .catalogue import Alternative
from .reference import Reference

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Case = dict[str, Any]


@dataclass(kw_only=True)
class Spec:
    target: Any  # a function or class of the reference, or a script's file name
    cases: SearchStrategy[Case]
    title: str
    kind: Literal["values", "property", "stability"] = "values"
    count: int = 60  # in each half
    examples: Sequence[Case] = ()
    seconds: float | None = None
    hidden_only: bool = False
    leaderboard: str | None = None
    curve: tuple[str, Callable[..., float]] | None = None
    shrinkable = True

    @property
    def function(self) -> str:
        return self.target if isinstance(self.target, str) else self.target.__name__

    def used(self, case: Case) -> Case:
        """The part of a drawn case that this check passes on, in the order of the parameters."""
        return picked(self.target, case, self.title)

    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        """`like` is the bank's trial, when this one is a single case drawn to explain it."""
        raise NotImplementedError

    def sample(self, verdict: Verdict, reference: Reference, mistake: Alternative) -> bytes | None:
        """What the bank keeps to recognize a mistake by, or None if nothing would be reliable."""
        return verdict.trial.sample(verdict)

    def call(self, case: Case, watched: bool = False) -> Call:
        return Call(self.function, codec.encode(list(case.values())), watched)

    def shown(self, case: Case) -> str:
        return call_text(self.function, list(case.values()))


def picked(function: Any, case: Case, title: str, skip: int = 0) -> Case:
    """What `function` takes of the case after its first `skip` parameters, defaults included."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    if not isinstance(case, dict):
        raise AuthorError(
            f'"{title}": a case must be a dict by argument name. Use `arguments(...)`.'
        )
    for parameter in parameters:
        if parameter.name not in case and parameter.default is parameter.empty:
            raise AuthorError(
                f'"{title}": the cases give no `{parameter.name}`, only {", ".join(case)}. '
                f"Add it with `arguments(cases, {parameter.name}=...)`."
            )
    return {parameter.name: case.get(parameter.name, parameter.default) for parameter in parameters}


def reference_failed(title: str, fault: Fault, call: str) -> AuthorError:
    where = "".join(f" at {frame.file}, line {frame.line}" for frame in fault.frames[-1:])
    raised = "".join(fault.types[:1]) or "an error"
    return AuthorError(f'"{title}": the reference raised {raised}{where}: {fault.message}\n{call}')
