"""Checks whose body is a function that the author wrote."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

from ..errors import AuthorError
from ..kinds.body import Property, Scenario, Script
from ..kinds.trial import Trial, Verdict
from ..values import codec
from ..values.display import transcript_text
from .comparing import Compare
from .reference import Reference
from .slicing import for_students
from .specs import Case, Spec, picked, reference_failed


@dataclass(kw_only=True)
class Scripted(Spec):
    """A check whose body is the author's own function of `student` and a case."""

    body: Any
    source: str = ""

    def used(self, case: Case) -> Case:
        return picked(self.body, case, self.title, skip=1)

    def rehearse(
        self, cases: list[Case], reference: Reference
    ) -> tuple[Script, Verdict, list[Any]]:
        self.source = self.source or for_students(inspect.getfile(self.body), self.body.__name__)
        script = Script(
            self.source, self.body.__name__, self.function, list(map(codec.encode, cases))
        )
        return script, *script.play(Trial(), reference.session(), learning=True)

    def insist(self, verdict: Verdict) -> None:
        """The reference must pass, and the body must reach the function that it grades."""
        if verdict.wrong:
            case = verdict.wrong[0]
            calls = transcript_text(verdict.transcripts[case])
            if fault := verdict.outputs[case].fault:
                raise reference_failed(self.title, fault, calls)
            raise AuthorError(
                f'"{self.title}" fails for the reference: {verdict.claims[case]}\n{calls}'
            )
        reached = (
            call.function == self.function
            or (call.function == ".function" and codec.decode(call.arguments) == [self.function])
            for call in verdict.transcripts[0]
        )
        if not any(reached):
            raise AuthorError(
                f'"{self.title}" never calls student.{self.function}, so the template passes it.'
            )


@dataclass(kw_only=True)
class Hold(Scripted):
    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        script, verdict, _ = self.rehearse(cases, reference)
        self.insist(verdict)
        return Property(script=script, results=[reply.data for reply in verdict.outputs])


@dataclass(kw_only=True)
class Match(Scripted, Compare):
    def observe(self, case: Case, reference: Reference, strict: bool = False) -> Any:
        _, verdict, returned = self.rehearse([case], reference)
        if strict:
            self.insist(verdict)
        return returned[0]

    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        kept, fields = self.measure(cases, reference, like)
        return Scenario(script=self.rehearse(kept, reference)[0], **fields)
