"""Drawing the bank: cases, expected values, allowances, and the outputs of mistakes."""

from __future__ import annotations

import contextlib
import io
import math
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec import Raw, Struct, msgpack
from msgspec.structs import replace

from ..bank import Check, Function, Mistake, Unit
from ..config import Settings
from ..errors import AuthorError
from ..kinds.trial import Trial, Verdict
from ..parallel import mapped
from ..upload.sources import fingerprint
from .catalogue import Alternative
from .discover import Graded, UnitSource, homework, template_for
from .draw import draw
from .misreadings import misreadings
from .reference import Reference
from .specs import Case, Spec


class Recipe(Struct):
    folder: Path
    settings: Settings
    secret_seed: str
    version: str

    def unit(self, name: str) -> UnitSource:
        return homework(self.folder, self.settings, self.version).unit(name)


def build_units(recipe: Recipe, names: list[str]) -> list[Unit]:
    sources = [recipe.unit(name) for name in names]
    tasks = [(source.name, function) for source in sources for function in source.graded]
    units = {source.name: Unit(source.name, [], [], source.figures) for source in sources}
    for packed in mapped(partial(_build_function, recipe), tasks, "Drawing cases"):
        function, checks = msgpack.decode(packed, type=tuple[Function, list[Check]])
        units[function.unit].functions.append(function)
        units[function.unit].checks += checks
    return list(units.values())


def _build_function(recipe: Recipe, task: tuple[str, str]) -> bytes:
    unit_name, name = task
    unit = recipe.unit(unit_name)
    graded = unit.graded[name]
    checks: list[Check] = []
    public: list[tuple[Spec, Trial]] = []
    example: Case = {}
    with contextlib.redirect_stdout(io.StringIO()):
        for spec in graded.specs:
            for hidden, cases in _halves(spec, recipe):
                trial, example = spec.prepare(cases, unit.reference), {**cases[0], **example}
                trial.parameters = graded.parameters
                verdict = try_locally(trial, unit.reference)
                conventions = not public and not hidden and bool(graded.parameters)
                _require_pass(spec, verdict, conventions)
                checks.append(_check(spec, verdict, hidden, conventions))
                if not hidden:
                    public.append((spec, trial))
        catalogued = [item for item in unit.mistakes if graded.is_replaced_by(item)]
        mistakes = [_sampled(item, public, unit.reference) for item in catalogued]
        mistakes += _misread(graded, example, public, unit.reference)
    beside = [item for item in unit.graded.values() if item.module == graded.module]
    function = Function(
        name=name,
        unit=unit_name,
        module=graded.module,
        parameters=graded.parameters,
        template=fingerprint(template_for(beside)),
        ranks=[getattr(example.get(parameter), "ndim", 0) for parameter in graded.parameters],
        packed_mistakes=Raw(msgpack.encode(mistakes)),
    )
    return msgpack.encode((function, checks))


def _check(spec: Spec, verdict: Verdict, hidden: bool, conventions: bool) -> Check:
    calls = chain(verdict.trial.calls, *verdict.transcripts.values())
    return Check(
        title=spec.title,
        function=spec.function,
        kind=spec.kind,
        hidden=hidden,
        packed_trial=Raw(msgpack.encode(verdict.trial)),
        cases=verdict.compared,
        seconds=spec.seconds,
        conventions=conventions,
        leaderboard=spec.leaderboard,
        needs=sorted({call.function for call in calls if not call.function.startswith(".")}),
        may_have_curve=spec.curve is not None,
    )


def _halves(spec: Spec, recipe: Recipe) -> Iterator[tuple[bool, list[Case]]]:
    """Whether each half is the hidden one, and its cases."""
    options = recipe.settings.cases
    count = math.ceil(spec.count * options.scale)
    examples = [spec.used(example) for example in spec.examples]
    if spec.hidden_only:
        yield True, examples + draw(spec, recipe.secret_seed, count)
        return
    yield False, examples + draw(spec, f"public {options.public_seed}", count)
    if count and spec.kind != "stability":
        yield True, draw(spec, recipe.secret_seed, count)


def try_locally(trial: Trial, reference: Reference) -> Verdict:
    np.random.seed(0)
    session = reference.session()
    session.submit(trial.calls)
    return trial.judge(session)


def _require_pass(spec: Spec, verdict: Verdict, with_conventions: bool) -> None:
    trial = verdict.trial
    if verdict.wrong:
        evidence = trial.evidence(verdict, verdict.wrong[0])
        why = evidence.fault.message if evidence.fault else evidence.summary
        raise AuthorError(f'"{spec.title}" fails for the reference itself: {why}\n{evidence.call}')
    if with_conventions and verdict.breach:
        raise AuthorError(
            f"The reference's {spec.function} changes one of its arguments, which costs a student "
            f"the conventions row. Work on a copy.\n{trial.call_of(verdict, verdict.breach.case)}"
        )


def _sampled(
    alternative: Alternative, public: list[tuple[Spec, Trial]], reference: Reference
) -> Mistake:
    """Values name a mistake if they can. Only otherwise do the other checks."""
    mistake = Mistake(alternative.id, alternative.hint, caught=False)
    for spec, trial in public:
        if mistake.fails_values and spec.kind != "values":
            break
        with reference.using(alternative):
            verdict = try_locally(trial, reference)
        mistake.caught |= bool(verdict.wrong)
        mistake.fails_values |= bool(verdict.wrong) and spec.kind == "values"
        sample = spec.sample(verdict, reference, alternative)
        # Raising on every case is common to all sorts of mistakes, and identifies none.
        if sample is not None and verdict.compared:
            mistake.samples[spec.title] = sample
    return mistake


def _misread(
    graded: Graded, example: Case, public: list[tuple[Spec, Trial]], reference: Reference
) -> Iterator[Mistake]:
    """The mistakes of using a number that was passed as if it were another."""
    values = [(spec, trial) for spec, trial in public if spec.kind == "values"]
    if values and graded.parameters:
        for misreading in misreadings(graded.target, example):
            alternative = Alternative(graded.target, misreading.code, is_mistake=True)
            mistake = _sampled(alternative, values, reference)
            if mistake.caught:
                yield replace(mistake, id=misreading.id, hint=misreading.hint, catalogued=False)
