"""Checks written as a few lines that call the student's code. The lines run in the judge."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct

from ..errors import Refusal
from ..sandbox.host import Session
from ..sandbox.protocol import Call, Reply
from ..sandbox.proxy import Caller, Raised
from ..values import codec, tolerances
from ..values.display import kind_of, shown
from ..values.tree import as_array, canonical, distance, numbers, value_of
from .compare import Comparison
from .trial import Evidence, Trial, Verdict, breach_in

Shape = tuple[int, ...] | None


class Script(Struct):
    """The author's function and its cases, with what the reference's answers looked like."""

    source: str
    name: str
    function: str
    cases: list[bytes]
    shapes: list[list[Shape]] = []  # of each call's result, so that (N, 1) may stand for (N,)
    routes: set[str] = set()

    def play(
        self, trial: Trial, session: Session, learning: bool = False
    ) -> tuple[Verdict, list[Any]]:
        """The verdict has the graded function's last results, and the list the script's own."""
        verdict, returned = Verdict(trial, []), []
        for case, arguments in enumerate(self.cases):
            if learning:
                self.shapes.append([])
            student = _Student(session, self, case, learning)
            value, fault = None, None
            try:
                with np.errstate(all="ignore"):
                    value = compiled(self.source, self.name)(
                        student.module, **codec.decode(arguments)
                    )
            except Raised as error:
                fault = error.fault
            except Refusal:
                raise
            except AssertionError as error:
                verdict.claims[case] = str(error) or "What this check states does not hold."
            except Exception as error:  # the script met a result that it cannot work with
                verdict.claims[case] = (
                    f"Your result could not be used ({type(error).__name__}: {error})."
                )
            verdict.outputs.append(Reply(student.last.data, fault, student.printed))
            verdict.transcripts[case] = student.transcript
            verdict.breach = verdict.breach or student.breach
            returned.append(value)
            if fault or case in verdict.claims:
                verdict.wrong.append(case)
            if fault and fault.kind != "exception":
                break
        return verdict, returned


@lru_cache
def compiled(source: str, name: str) -> Callable[..., Any]:
    namespace: dict[str, Any] = {}
    exec(compile(source, "<check>", "exec", optimize=0), namespace)
    return namespace[name]


class StudentModule:
    """What a script receives as `student`."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            if keywords:
                return self._caller.invoke(".function", [name], name)(*arguments, **keywords)
            return self._caller.invoke(name, list(arguments), f"{name}()")

        return call


class _Student(Caller):
    def __init__(self, session: Session, script: Script, case: int, learning: bool) -> None:
        super().__init__(session, script.routes, learning)
        self.script, self.case = script, case
        self.module = StudentModule(self)
        self.transcript: list[Call] = []
        self.last, self.printed = Reply(), ""
        self.breach = breach_in(case, self.last, [])

    def send(self, call: Call) -> Reply:
        graded = call.function == self.script.function
        call.watched = graded
        self.transcript.append(call)
        reply = self.session.call(call)
        self.printed = self.printed or reply.printed
        if graded or call.function == ".call":
            self.last = reply
            self.breach = self.breach or breach_in(self.case, reply, [])
        return reply

    def invoke(self, function: str, arguments: list[Any], route: str) -> Any:
        shapes, index = self.script.shapes[self.case], len(self.transcript)
        if self._learning:
            shapes.append(None)
        value = super().invoke(function, arguments, route)
        if self._learning and isinstance(value, (np.ndarray, float)):
            shapes[index] = np.shape(value)
        shape = shapes[index] if index < len(shapes) else None
        if shape is None:
            return value
        if type(value) is np.ndarray and value.shape == shape and value.dtype.kind != "f":
            return value
        quibbles: list[str] = []
        flat = numbers(value, np.empty(shape), quibbles)
        assert flat is not None, (
            f"{route} gave {kind_of(value)} where {kind_of(np.empty(shape))} is expected."
        )
        if function == self.script.function:
            self.breach = self.breach or breach_in(self.case, Reply(), quibbles)
        return flat.reshape(shape)[()]


class Property(Trial, kw_only=True):
    """Passes when none of the script's assertions fails."""

    script: Script
    results: list[bytes]  # the reference's, to tell how wrong a mistake is

    def judge(self, session: Session) -> Verdict:
        verdict, returned = self.script.play(self, session)
        measures = as_array(returned)
        if measures is not None and np.isfinite(measures).all():
            verdict.measure = float(measures.mean())
        return verdict

    def contrast(self, verdict: Verdict, case: int, evidence: Evidence) -> None:
        evidence.summary = verdict.claims[case]
        if verdict.outputs[case].data:
            evidence.values = [("yours", shown(value_of(verdict.outputs[case])))]

    def closeness(self, verdict: Verdict, case: int) -> float:
        right = canonical(value_of(Reply(self.results[case])))
        error = distance(value_of(verdict.outputs[case]), right)
        return tolerances.SAME_APPROXIMATE_MISTAKE * float(np.nan_to_num(error, posinf=0))


class Scenario(Comparison, kw_only=True):
    """Passes when the script returns what it returns for the reference."""

    script: Script

    def judge(self, session: Session) -> Verdict:
        verdict, returned = self.script.play(self, session)
        for case, (reply, value) in enumerate(zip(verdict.outputs, returned)):
            try:
                reply.data = codec.encode(value)
            except codec.Unsendable as error:
                verdict.claims[case] = f"Your result could not be used: {error}."
        return self.compare(verdict)

    def contrast(self, verdict: Verdict, case: int, evidence: Evidence) -> None:
        if case in verdict.claims:
            evidence.summary = verdict.claims[case]
        else:
            super().contrast(verdict, case, evidence)
