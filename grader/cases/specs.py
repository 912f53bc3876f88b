"""A check as its author states it, and how each kind turns cases into a trial."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..errors import AuthorError
from ..judge import tolerances
from ..judge.comparison import Comparison
from ..judge.derivative import Derivative, stencil
from ..judge.display import call_text, transcript_text
from ..judge.program import Program, parse_files
from ..judge.scenario import Property, Scenario, Script
from ..judge.shapes import NOTHING, canonical, own_numbers, value_of
from ..judge.trial import Trial, Verdict
from ..sandbox import wire
from ..sandbox.protocol import Call, Fault, Reply
from .allowances import TINY, distance, rounding_allowance, size_of
from .catalogue import Alternative
from .reference import Reference
from .slicing import for_students

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Case = dict[str, Any]
WATCHED_CASES = 30  # on which arguments are checked for changes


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
        return Call(self.function, wire.encode(list(case.values())), watched)

    def answered(self, reply: Reply, call: Callable[[], str]) -> Any:
        if reply.fault:
            raise reference_failed(self.title, reply.fault, call())
        return value_of(reply)


def picked(function: Any, case: Case, title: str, skip: int = 0) -> Case:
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


class NoUsableCase(AuthorError):
    pass


@dataclass(kw_only=True)
class Compare(Spec):
    decimals: int | None = None
    freedom: Callable[..., Any] | None = None

    def observe(self, case: Case, reference: Reference, strict: bool = False) -> Any:
        reply = reference.session().call(self.call(case))
        if strict:
            return self.answered(reply, lambda: call_text(self.function, list(case.values())))
        return value_of(reply)

    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        kept, fields = self.measure(cases, reference, like)
        calls = [self.call(case, index < WATCHED_CASES) for index, case in enumerate(kept)]
        return Comparison(calls=calls, **fields)

    def measure(
        self, cases: list[Case], reference: Reference, like: Trial | None
    ) -> tuple[list[Case], dict[str, Any]]:
        """The cases that are clear of thresholds, and the fields of their comparison."""
        results = [self._expected(case, reference) for case in cases]
        sizes = [size for result in results if (size := size_of(result))]
        scale = like.scale if isinstance(like, Comparison) else float(np.median(sizes or [1]))
        kept, expected, allowances = [], [], []
        for case, result in zip(cases, results):
            allowance = self.allowance(case, result, scale, reference)
            if allowance is not None:
                kept.append(case)
                expected.append(result)
                allowances.append(allowance)
        if 2 * len(kept) < len(cases):
            raise NoUsableCase(
                f'"{self.title}": most cases are so ill-conditioned, or so near a threshold, that '
                "rounding decides the answer. Draw tamer inputs."
            )
        if not like and len(kept) > 1 and all(distance(r, expected[0]) == 0 for r in expected):
            raise AuthorError(
                f'"{self.title}": every case has the same answer, so a constant would pass. '
                "The strategy gives only degenerate cases."
            )
        return kept, {
            "values": wire.encode(expected),
            "flat": np.concatenate([NOTHING, *map(own_numbers, expected)]).tobytes(),
            "allowance": np.concatenate([NOTHING, *allowances]).tobytes(),
            "starts": np.cumsum([0, *map(len, allowances)]).tolist(),
            "shapes": [getattr(result, "shape", None) for result in expected],
            "scale": scale,
        }

    def allowance(
        self, case: Case, expected: Any, scale: float, reference: Reference
    ) -> np.ndarray | None:
        flat = own_numbers(expected)
        if self.kind == "stability":
            return tolerances.STABILITY * np.maximum(np.abs(flat), 1)
        allowance = rounding_allowance(case, expected, scale, lambda c: self.observe(c, reference))
        if allowance is None:
            return None
        for approximation in reference.approximations:
            with reference.using(approximation):
                error = distance(self.observe(case, reference), expected)
            if error > tolerances.APPROXIMATION * max(scale, size_of(expected)):
                raise AuthorError(
                    f'"{self.title}": the variant {approximation.id} is too far from the reference '
                    "to be accepted as an approximation, and would let wrong code pass.\n"
                    + call_text(self.function, list(case.values()))
                )
            allowance += tolerances.VARIANT_MARGIN * error
        if self.decimals is not None:
            allowance += 1.5 * 10.0**-self.decimals  # both sides may have been rounded
        free = self.freedom(**picked(self.freedom, case, self.title)) if self.freedom else 0
        return np.zeros(len(flat)) + allowance + np.ravel(free)

    def _expected(self, case: Case, reference: Reference) -> Any:
        expected = canonical(self.observe(case, reference, strict=True))
        problem = None
        if isinstance(expected, wire.Handle):
            problem = (
                f"gives a {expected.type_name}, not plain data. Use `matches` to look inside it"
            )
        elif not np.isfinite(own_numbers(expected)).all():
            problem = "gives NaN or infinity"
        elif distance(self.observe(case, reference), expected) > tolerances.VALUES * size_of(
            expected
        ):
            problem = (
                "is not deterministic: two calls disagree. For a random optimizer, use "
                "`legal_schedules`"
            )
        if problem:
            shown = call_text(self.function, list(case.values()))
            raise AuthorError(f'"{self.title}": the reference {problem}.\n{shown}')
        return expected


@dataclass(kw_only=True)
class Run(Compare):
    """A script's output files. Their numbers were rounded on purpose, so no nudging is needed."""

    shrinkable = False

    def used(self, case: Case) -> Case:
        return picked(lambda arguments, inputs, outputs: None, case, self.title)

    def call(self, case: Case, watched: bool = False) -> Call:
        return Call(".script", wire.encode([self.target, *case.values()]))

    def observe(self, case: Case, reference: Reference, strict: bool = False) -> Any:
        tables = parse_files(super().observe(case, reference, strict))
        for name, table in tables.items() if strict else ():
            if isinstance(table, str):
                raise AuthorError(f'"{self.title}": the reference\'s {name} {table}.')
        return tables

    def allowance(
        self, case: Case, expected: Any, scale: float, reference: Reference
    ) -> np.ndarray | None:
        return np.full(len(own_numbers(expected)), 1.5 * 10.0 ** -(self.decimals or 0))

    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        kept, fields = self.measure(cases, reference, like)
        return Program(calls=[self.call(case) for case in kept], **fields)


@dataclass(kw_only=True)
class Differentiate(Spec):
    of: Any
    argument: str | None = None

    def prepare(self, cases: list[Case], reference: Reference, like: Trial | None = None) -> Trial:
        names = list(cases[0])
        name = self.argument or names[0]
        if name not in names or type(cases[0][name]) is not np.ndarray:
            raise AuthorError(f'"{self.title}": `wrt` must name an array among {", ".join(names)}.')
        trial = Derivative(
            of=self.of.__name__,
            argument=names.index(name),
            its_argument=list(picked(self.of, cases[0], self.title)).index(name),
            starts=[0],
            steps=[],
            shapes=[],
            allowances=[],
        )
        routes = [
            Compare(target=t, cases=self.cases, title=self.title) for t in (self.target, self.of)
        ]
        for case in cases:
            arrays = [item for item in case.values() if type(item) is np.ndarray]
            step = 0.01 / max(1, *(float(np.abs(array).max(initial=0)) for array in arrays))
            inner = routes[1].used(case)
            calls = [
                self.call(case),
                *stencil(trial.of, list(inner.values()), trial.its_argument, step),
            ]
            results = [
                canonical(r.observe(c, reference, strict=True))
                for r, c in zip(routes, (case, inner))
            ]
            slack = [
                r.allowance(c, e, 1, reference) for r, c, e in zip(routes, (case, inner), results)
            ]
            if slack[0] is None or slack[1] is None:
                continue
            trial.shapes.append(np.shape(results[0]))
            trial.steps.append(step)
            session = reference.session()
            session.submit(calls)
            pair = trial.both_routes(len(trial.steps) - 1, session.collect())
            error = float(np.abs(pair[0] - pair[1]).max()) if pair else np.inf
            if not pair or not error <= 1e-3 * max(size_of(pair[1]), 1):
                raise AuthorError(
                    f'"{self.title}": the reference\'s {self.function} is not the derivative of '
                    f"its {trial.of}, or this case is too near a kink.\n"
                    + call_text(self.function, list(case.values()))
                )
            # Whatever passes the values checks of both functions passes this one.
            inherited = slack[0].max() + 2 * slack[1].max() / step
            trial.allowances.append(float(tolerances.STENCIL_MARGIN * error + inherited + TINY))
            trial.calls += calls
            trial.starts.append(len(trial.calls))
        if not trial.calls:
            raise NoUsableCase(f'"{self.title}": every case is too near a threshold.')
        return trial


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
            self.source, self.body.__name__, self.function, list(map(wire.encode, cases))
        )
        return script, *script.play(Trial(), reference.session(), learning=True)

    def insist(self, verdict: Verdict) -> None:
        for case in verdict.wrong[:1]:
            calls = transcript_text(verdict.transcripts[case])
            if fault := verdict.outputs[case].fault:
                raise reference_failed(self.title, fault, calls)
            raise AuthorError(
                f'"{self.title}" fails for the reference: {verdict.claims[case]}\n{calls}'
            )
        reached = (
            call.function == self.function
            or (call.function == ".function" and wire.decode(call.arguments) == [self.function])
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
