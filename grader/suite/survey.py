"""Running a suite on the reference, natively and through proxies, to prove that it can migrate."""

from __future__ import annotations

import math
import re
import textwrap
from contextlib import closing

from msgspec import msgpack
from msgspec.structs import replace

from ..bank import SUITE, Bank, Function, Unit
from ..config import Settings
from ..diagnosis.feedback import Feedback
from ..errors import AuthorError
from ..judge.grade import deadline, load_order
from ..result import Row
from ..sandbox.plain import PlainHost
from ..upload.matching import Upload
from .folder import staged
from .grade import SuiteRun, explained, score
from .messages import Abandoned, Failure, Finished, Found, Habits, Order, Plan, Test, TestOutcome
from .runner import SuiteProcess

MAX_REPORTED = 10
_DEFINITION = re.compile(r"^(?:def|class) +([^\W_]\w*)", re.MULTILINE)
_FILE_NAME = re.compile(r"""["'](?:\./)?([\w./-]+)["']""")
_EDITS = {
    "timeout": "Raise `limits.total_seconds` in assignment.toml.",
    "deadline": "Raise `limits.total_seconds` in assignment.toml.",
    "huge": "Raise `limits.result_mb` in assignment.toml.",
    "policy": "In assignment.toml, list a library under `imports.available` and not under "
    "`imports.forbidden`. Put a module of your own beside that file, and list it under `given`.",
}
_NOT_CARRIED = (
    "It passes in one process. List any file that student code opens under `given` in "
    "assignment.toml. Otherwise make this line use only what student code returns, prints or "
    "writes, and nothing that a more hidden test leaves behind."
)


def survey(
    staff_files: dict[str, bytes],
    reference_files: dict[str, bytes],
    given_files: dict[str, bytes],
    settings: Settings,
) -> Unit:
    own = [name for name in reference_files if name not in staff_files]
    code = [name for name in own if name.endswith(".py") and name != "__init__.py"]
    if not code:
        raise AuthorError(f"{settings.reference}/ has no Python files. Put your solution there.")
    modules = {name.removesuffix(".py").replace("/", "."): name for name in code}
    upload = Upload(reference_files, modules).with_given(given_files)
    text = b"\n".join(reference_files[name] for name in code).decode(errors="replace")
    importable = _importable(list(modules), staff_files)
    suite_code = b"".join(data for name, data in staff_files.items() if name.endswith(".py"))
    plan = Plan([], importable, own, list(given_files), [], Habits(), b"sys.modules" in suite_code)
    plan.habits.files.literals = set(_FILE_NAME.findall(text))
    order = Order("native", plan, {}, settings)
    with staged(order, staff_files, upload) as first:
        native = _natively(first)
    load = load_order(upload, Bank("", [], []), settings)
    host = PlainHost(load, settings.limits, deadline(settings))
    suite = SuiteRun(replace(order, mode="learning"), staff_files, upload, host)
    suite.run()
    words = Feedback(upload, settings.limits)
    problems: dict[str, str] = {}  # by their details, since one cause may fail every test
    for test in plan.tests:
        if problem := _problem(test, native[test.key], suite.outcomes[test.key]):
            cause = explained(problem, words)
            lines = [problem.place or test.place, cause[:1].upper() + cause[1:], problem.edit]
            details = textwrap.indent("\n".join(filter(None, lines)), "    ")
            problems.setdefault(details, f"{test.key.split()[1]}\n{details}")
    if problems:
        parts = ["The suite cannot be graded as it stands (see docs/migration.md)."]
        parts += list(problems.values())[:MAX_REPORTED]
        if len(problems) > MAX_REPORTED:
            parts.append(f"... and {len(problems) - MAX_REPORTED} more.")
        raise AuthorError("\n\n".join(parts))
    scored = [test for test in plan.tests if not test.leaderboard]
    rows = [_row(test, settings) for test in scored]
    scores = [score(test, native[test.key]) for test in scored]
    functions = _functions([*plan.habits.exports, *sorted(plan.habits.scripts)], upload)
    packed = msgpack.encode(plan, order="deterministic")
    return Unit(SUITE, functions, [], rows=rows, plan=packed, native_scores=scores)


def _importable(modules: list[str], staff_files: dict[str, bytes]) -> list[str]:
    """The reference's modules and packages, without a package that holds the suite's own code."""
    paths = [module.removesuffix(".__init__").split(".") for module in modules]
    folders = {"/".join(path[: end + 1]) for path in paths for end in range(len(path))}
    shared = {name.rpartition("/")[0] for name in staff_files if name.endswith(".py")}
    return sorted(folder.replace("/", ".") for folder in folders - shared)


def _natively(order: Order) -> dict[str, TestOutcome]:
    """Runs the suite as its framework does, and fills in the plan's tests."""
    found, outcomes, end = Found([], []), {}, deadline(order.settings)
    with closing(SuiteProcess(order)) as runner:
        while not isinstance(message := runner.receive(end), Finished):
            if isinstance(message, Found):
                found = message
            elif isinstance(message, TestOutcome):
                outcomes[message.key] = message
            elif isinstance(message, Abandoned):
                cause = message.failure.text or "it takes longer than `limits.total_seconds`."
                raise AuthorError(f"The suite stopped on the reference: {cause}")
    if found.errors:
        raise AuthorError(f"The suite does not load. {found.errors[0].strip()}")
    assert message.plan is not None
    plan = order.plan
    plan.imported, plan.habits = message.plan.imported, message.plan.habits
    plan.folders = message.plan.folders
    # gradescope-utils has no row for a skipped test either, and nobody could earn its points.
    plan.tests = [test for test in found.tests if test.key in outcomes]
    plan.tests = [test for test in plan.tests if not outcomes[test.key].skipped]
    if not plan.tests:
        raise AuthorError(f"{order.suite}/ has no tests that run. Name their files test_*.py.")
    for test in plan.tests:
        test.sets_score = outcomes[test.key].score is not None
    scored = [test for test in plan.tests if not test.leaderboard]
    if all(test.weight is None for test in scored):
        for test in scored:
            test.weight = order.settings.points / len(scored)
    return outcomes


def _problem(test: Test, native: TestOutcome, proxied: TestOutcome) -> Failure | None:
    if native.failure:
        edit = native.failure.edit or "Mend the test or the reference."
        return replace(native.failure, edit=f"The reference fails it even in one process. {edit}")
    if failure := proxied.failure:
        if failure.fault and failure.fault.kind in _EDITS:
            return replace(failure, edit=_EDITS[failure.fault.kind])
        return failure if proxied.fatal and failure.edit else replace(failure, edit=_NOT_CARRIED)
    scores = score(test, native), score(test, proxied)
    if not math.isclose(*scores, abs_tol=1e-9):
        text = "the reference scores {:g} in one process and {:g} in two.".format(*scores)
        return Failure(text, edit=_NOT_CARRIED)
    return None


def _row(test: Test, settings: Settings) -> Row:
    shown = test.visibility or settings.visibility.public
    weight, hidden = test.weight or 0.0, shown != "visible"
    return Row(test.name, test.number, SUITE, None, "values", weight, shown, hidden, tags=test.tags)


def _functions(used: list[str], upload: Upload) -> list[Function]:
    """The files to ask of a student, with the names by which a renamed one is recognized."""
    functions: dict[str, Function] = {}
    for module in dict.fromkeys(used):
        if module not in upload.modules:  # a package
            if any(other.startswith(f"{module}.") for other in used):
                continue
            module += ".__init__"
        if file := upload.modules.get(module):
            names = _DEFINITION.findall(upload.files[file].decode(errors="replace"))
            for name in [name for name in names if name not in functions] or [file]:
                functions[name] = Function(name, SUITE, module, [], "")
    return list(functions.values())
