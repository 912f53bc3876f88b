"""Drawing the bank: cases, expected values, tolerances, and the results of known mistakes."""

from __future__ import annotations

import ast
import builtins
import contextlib
import hashlib
import inspect
import io
import math
import pkgutil
import re
import warnings
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import Raw, Struct, msgpack
from msgspec.structs import replace

from ..bank import Audience, Check, Function, Mistake, Unit
from ..config import Settings
from ..diagnosis.misreadings import misreadings
from ..errors import AuthorError
from ..kinds.body import BodyTrial, functions_called
from ..kinds.reference import Alternative, Reference
from ..kinds.spec import MIN_ORDINARY, Case, LargeCase, Spec, returned_names, syntax_of
from ..kinds.trial import Trial, Verdict, value_of
from ..parallel import mapped
from ..sandbox.generators import reseed
from ..sandbox.protocol import Barred
from ..upload.sources import fingerprint, source_of
from ..values.codec import Rng, encode
from ..values.tree import as_array
from .discover import GradedSource, UnitSource, homework
from .draw import count_for, draw, draw_large
from .landmarks import packed_landmarks

LARGE_TIME_FACTOR = 5  # a call on a case of realistic size gets this many times the usual limit
MAX_SPOT_CASES = 12
_USUAL_IMPORTS = {"np": "numpy", "pd": "pandas", "nn": "torch.nn", "F": "torch.nn.functional"}
DIGESTED_CASES = 30


class Recipe(Struct):
    """All that a new process needs to draw part of a bank."""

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
    for packed in _built_functions(recipe, tasks):
        function, checks = msgpack.decode(packed, type=tuple[Function, list[Check]])
        units[function.unit].functions.append(function)
        units[function.unit].checks += checks
    for source in sources:
        unit = units[source.name]
        called = {name for check in unit.checks for name in check.needs}
        unit.given = {name: home for name, home in source.given_functions.items() if name in called}
    return list(units.values())


def _built_functions(recipe: Recipe, tasks: list[tuple[str, str]]) -> list[bytes]:
    built: list[bytes] = []
    try:
        built.extend(mapped(partial(_build_function, recipe), tasks, "Drawing cases"))
    except BrokenProcessPool:
        if len(tasks) == 1:
            unit, name = recipe.unit(tasks[0][0]), tasks[0][1]
            with unit.homework.errors_placed(unit.graded[name].specs[0].frames):
                raise AuthorError(
                    f"Python itself ended while the reference's {name} ran on these cases. It "
                    "crashed, called os._exit or ran out of memory."
                ) from None
        for task in tasks[len(built) :]:  # one at a time, to see which of them it was
            built += _built_functions(recipe, [task])
    return built


def try_locally(trial: Trial, reference: Reference) -> Verdict:
    reseed()
    session = reference.session()
    session.submit(trial.calls)
    return trial.judge(session)


def _build_function(recipe: Recipe, task: tuple[str, str]) -> bytes:
    unit = recipe.unit(task[0])
    graded = unit.graded[task[1]]
    with unit.homework.errors_placed(graded.specs[0].frames):
        return msgpack.encode(_function_and_checks(recipe, unit, graded))


def _function_and_checks(
    recipe: Recipe, unit: UnitSource, graded: GradedSource
) -> tuple[Function, list[Check]]:
    reference = unit.reference
    changes, may_change = _declared(graded, "changes"), _declared(graded, "may_change")
    checks: list[Check] = []
    public: list[tuple[Spec, Verdict]] = []
    example: Case = {}
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the reference also meets odd cases, which are left out
        for stated in graded.specs:
            seconds = stated.seconds or recipe.settings.limits.call_seconds
            spec = replace(stated, changes=changes, large_seconds=LARGE_TIME_FACTOR * seconds)
            with unit.homework.errors_placed(spec.frames):
                for audience, cases in _cases_by_audience(spec, recipe, reference):
                    trial, example = spec.prepare(cases, reference), {**cases[0], **example}
                    trial.parameters = graded.parameters
                    trial.changeable = _positions(graded, changes + may_change)
                    verdict = try_locally(trial, reference)
                    conventions = audience == "public" and not public and bool(graded.parameters)
                    _require_pass(spec, verdict, conventions)
                    checks.append(_check(spec, verdict, audience, conventions))
                    if audience == "public":
                        public.append((spec, verdict))
                    if audience == "public" and spec.kind == "values" and not spec.is_random:
                        run = partial(try_locally, reference=reference)
                        checks[-1].packed_landmarks = packed_landmarks(verdict, reference, run)
        trials = [(spec, verdict.trial) for spec, verdict in public]
        catalogued = [item for item in unit.mistakes if graded.is_replaced_by(item)]
        mistakes = [_sampled(item, trials, reference) for item in catalogued]
        for mistake, item in zip(mistakes, catalogued):
            mistake.digest = _digest(inspect.getsource(item.code))
        mistakes += _misread(graded, example, trials, reference)
    function = Function(
        name=graded.name,
        unit=unit.name,
        module=graded.module,
        parameters=graded.parameters,
        template=fingerprint(
            source_of(unit.homework.modules[graded.module], unit.template(graded.module))
        ),
        ranks=[getattr(example.get(parameter), "ndim", 0) for parameter in graded.parameters],
        private=_private_parts(graded, [verdict for _, verdict in public]),
        changes=_positions(graded, changes),
        may_change=_positions(graded, may_change),
        reads=_arguments_read(graded, example),
        is_class=inspect.isclass(graded.target),
        is_answer=graded.is_answer,
        uses=sorted(reference.uses(graded.name)),
        barred=[_barred(spec, name) for spec in graded.specs for name in spec.barred],
        digests=[
            _digest(reference.code_of(graded.name)),
            _digest(_rounded_results([verdict for _, verdict in public])),
        ],
        packed_mistakes=Raw(msgpack.encode(mistakes)),
    )
    return function, checks


def _digest(text: str) -> str:
    return hashlib.sha256("".join(text.split()).encode()).hexdigest()[:8]


def _rounded_results(verdicts: list[Verdict]) -> str:
    """Multiplying by pi keeps round numbers away from the points where rounding could tip."""
    sketches = [v.trial.sketch(case) for v in verdicts for case in v.cases[:DIGESTED_CASES]]
    numbers = (np.frombuffer(sketch.numbers)[:20] * np.pi for sketch in sketches)
    words = [f"{round(number, 7) + 0.0:.5g}" for row in numbers for number in row.tolist()]
    return ",".join([*words, *(str(sketch.form) for sketch in sketches)])


def _declared(graded: GradedSource, option: str) -> list[str]:
    """The arguments that an option names. What one check says holds in all of the function's."""
    for spec in graded.specs:
        for name in getattr(spec, option):
            if graded.parameters and name not in graded.parameters:
                raise AuthorError(
                    f'"{spec.title}": `{option}` names `{name}`, but the parameters of '
                    f"{graded.name} are {', '.join(graded.parameters)}."
                )
    return list(dict.fromkeys(name for spec in graded.specs for name in getattr(spec, option)))


def _positions(graded: GradedSource, names: list[str]) -> list[int]:
    return [index for index, name in enumerate(graded.parameters) if name in names]


def _arguments_read(graded: GradedSource, example: Case) -> list[int]:
    """Leaves out a generator and what is only measured, since students may get those elsewhere."""
    if not graded.parameters:
        return []
    definition = syntax_of(graded.target)
    code = re.sub(r"\blen\(\w+\)|\b\w+\.(shape|size)\b", "_", ast.unparse(definition))
    names = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    return [
        index
        for index, name in enumerate(graded.parameters)
        if name in names and name in example and not isinstance(example[name], Rng)
    ]


def _barred(spec: Spec, written: str) -> Barred:
    """Finds the function that a name such as "np.linalg.lstsq" or "list.sort" stands for."""
    first, *rest = written.split(".")
    first = f"builtins.{first}" if hasattr(builtins, first) else _USUAL_IMPORTS.get(first, first)
    *owners, name = ".".join([first, *rest]).split(".")
    try:
        owner = pkgutil.resolve_name(".".join(owners))
        is_function = callable(getattr(owner, name))
    except (ImportError, AttributeError, ValueError):
        is_function = False
    if not is_function:
        raise AuthorError(
            f'"{spec.title}": `barred` names `{written}`, and there is no such function. Write it '
            "in full, as in `np.linalg.lstsq`, `sorted` or `list.sort`."
        )
    if inspect.ismodule(owner):
        return Barred(written, ".".join(owners), [name], is_method=False)
    return Barred(written, ".".join(owners[:-1]), [owners[-1], name], is_method=True)


def _private_parts(graded: GradedSource, verdicts: list[Verdict]) -> list[int]:
    """Those that the author marked, or else whatever looks like a cache and is never compared."""
    if declared := sorted({index for spec in graded.specs for index in spec.private}):
        return declared
    if not graded.parameters or not verdicts:
        return []
    returned = value_of(verdicts[0].cases[0].reply.data)
    if not isinstance(returned, tuple) or not all(isinstance(v.trial, BodyTrial) for v in verdicts):
        return []
    names = returned_names(graded.target, len(returned))
    return [
        index
        for index, (name, part) in enumerate(zip(names, returned))
        if "cache" in name or isinstance(part, tuple) or as_array(part) is None
    ]


def _check(spec: Spec, verdict: Verdict, audience: Audience, conventions: bool) -> Check:
    trial = verdict.trial
    calls = [*trial.calls, *(call for case in verdict.cases for call in case.transcript)]
    return Check(
        title=spec.title,
        function=spec.function,
        kind=spec.kind,
        audience=audience,
        trial_class=(type(trial).__module__, type(trial).__name__),
        packed_trial=Raw(msgpack.encode(trial)),
        cases=verdict.compared,
        seconds=spec.seconds,
        points=spec.points,
        conventions=conventions,
        leaderboard=None if audience == "spot" else spec.leaderboard,
        needs=sorted(functions_called(calls)),
        has_curve=spec.curve is not None,
    )


def _cases_by_audience(
    spec: Spec, recipe: Recipe, reference: Reference
) -> Iterator[tuple[Audience, list[Case]]]:
    options = recipe.settings.cases
    run = partial(spec.run_reference, reference=reference)
    stated = count_for(spec, run) if spec.count is None else spec.count
    count = math.ceil(stated * options.scale)
    examples = [spec.used(example) for example in spec.examples]

    def half(seed: str, fixed: list[Case]) -> list[Case]:
        """Edges come last, so that a hang on one of them does not hide the ordinary cases."""
        cases = fixed + draw(spec, seed, count)
        if count and spec.has_large_cases:
            cases += map(LargeCase, draw_large(spec, seed, run, spec.is_random))
        edges = spec.edges(cases)
        return [case for _, case in sorted(zip(map(bool, edges), cases), key=lambda pair: pair[0])]

    if spec.hidden_only:
        yield "hidden", half(recipe.secret_seed, examples)
        return
    public = half(f"public {options.public_seed}", examples)
    yield "public", public
    spec.public_cases = public
    if spot := _spot_cases(spec, f"spot {recipe.secret_seed}", stated, public, reference):
        yield "spot", spot
    if count and spec.kind != "stability":
        yield "hidden", half(recipe.secret_seed, [])


def _spot_cases(
    spec: Spec, seed: str, count: int, public: list[Case], reference: Reference
) -> list[Case]:
    """A few ordinary cases that are not in the handout, and that guessing would fail."""
    # A wrong random function can pass one or two cases by luck, and must not be taken for a table.
    if spec.kind != "values" or not count or (spec.is_random and count < MIN_ORDINARY):
        return []
    wanted = min(MAX_SPOT_CASES, max(math.ceil(count / 4), MIN_ORDINARY))
    drawn = draw(spec, seed, min(max(2 * wanted, MAX_SPOT_CASES), count))
    known = {encode(dict(case)) for case in public}
    edges = spec.edges(drawn)
    fresh = [case for case, own in zip(drawn, edges) if not own and encode(case) not in known]
    return spec.hardest_to_guess(fresh, reference)[:wanted] if fresh else []


def _require_pass(spec: Spec, verdict: Verdict, with_conventions: bool) -> None:
    trial, breach = verdict.trial, verdict.breach
    if verdict.wrong:
        evidence = trial.evidence(verdict, verdict.wrong[0])
        why = evidence.fault.message if evidence.fault else evidence.summary
        raise AuthorError(f'"{spec.title}" fails for the reference itself: {why}\n{evidence.call}')
    if with_conventions and breach and breach.changed is not None:
        name = trial.parameters[breach.changed]
        raise AuthorError(
            f"The reference's {spec.function} changes one of its arguments, which costs a student "
            f'the conventions row. Work on a copy, or add `changes="{name}"` to the check if '
            f'students must change it too, or `may_change="{name}"` if they are free to.\n'
            f"{trial.call_text(verdict.cases[breach.case])}"
        )


def _sampled(
    alternative: Alternative, public: list[tuple[Spec, Trial]], reference: Reference
) -> Mistake:
    """Values name a mistake if they can. Only otherwise do the other checks."""
    mistake = _sampled_on(alternative, _typical_values(public), reference)
    if not mistake.caught:
        mistake = _sampled_on(alternative, public, reference)
        mistake.on_all_cases = True
    return mistake


def _typical_values(public: list[tuple[Spec, Trial]]) -> list[tuple[Spec, Trial]]:
    values = [(spec, trial) for spec, trial in public if spec.kind == "values"]
    return [(spec, trial.subset(trial.typical_cases())) for spec, trial in values]


def _sampled_on(
    alternative: Alternative, trials: list[tuple[Spec, Trial]], reference: Reference
) -> Mistake:
    mistake, verdicts = Mistake(alternative.id, alternative.hint, caught=False), []
    for spec, trial in trials:
        if mistake.fails_values and spec.kind != "values":
            break
        with reference.using(alternative):
            verdicts.append(try_locally(trial, reference))
        mistake.caught |= bool(verdicts[-1].wrong)
        mistake.fails_values |= bool(verdicts[-1].wrong) and spec.kind == "values"
    for (spec, _), verdict in zip(trials, verdicts):
        # Raising on every case is common to all sorts of mistakes, and identifies none.
        if mistake.caught and verdict.compared and (sample := spec.sample(verdict, alternative)):
            mistake.samples[spec.title] = sample
    return mistake


def _misread(
    graded: GradedSource, example: Case, public: list[tuple[Spec, Trial]], reference: Reference
) -> Iterator[Mistake]:
    """The mistakes of using a number that was passed as if it were another."""
    values = _typical_values(public)
    if values and graded.parameters:
        for misreading in misreadings(graded.target, example):
            alternative = Alternative(graded.target, misreading.code, is_mistake=True)
            mistake = _sampled_on(alternative, values, reference)
            if mistake.caught:
                yield replace(mistake, id=misreading.id, hint=misreading.hint, catalogued=False)
