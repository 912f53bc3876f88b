"""Running a suite on the reference, natively and through proxies, to prove that it can migrate."""

from __future__ import annotations

import math
import re
import time
from contextlib import closing
from pathlib import Path

from msgspec import msgpack
from msgspec.structs import replace

from ..bank import SUITE, Bank, Function, Unit
from ..config import Settings
from ..diagnosis.feedback import Feedback
from ..errors import AuthorError
from ..files import write_atomically
from ..judge.grade import deadline, load_order
from ..result import Row
from ..sandbox.plain import PlainHost
from ..upload.matching import Upload
from . import marking
from .conducting import Conductor
from .messages import Abandoned, Finished, Found, Habits, Order, Plan, Test, Verdict
from .process import Runner
from .staging import submitted_files, working_folder

MAX_REPORTED = 10
_DEFINITION = re.compile(r"^(?:def|class) +([^\W_]\w*)", re.MULTILINE)
_ADVICE = {
    "timeout": "Raise `limits.call_seconds`.",
    "huge": "Raise `limits.result_mb`.",
    "policy": "See `imports.available` and `imports.forbidden`.",
}


def survey(suite_folder: Path, reference_files: dict[str, bytes], settings: Settings) -> Unit:
    files = {
        name.removesuffix(".py").replace("/", "."): name
        for name in reference_files
        if name.endswith(".py") and name != "__init__.py"
    }
    if not files:
        raise AuthorError(f"{settings.reference}/ has no Python files. Put your solution there.")
    upload = Upload(reference_files, files)
    plan = Plan([], _importable(list(files)), Habits())
    seconds = settings.limits.total_seconds
    order = Order("native", "", settings.suite or "", plan, submitted_files(upload), {}, seconds)
    with working_folder(suite_folder, settings) as folder:
        for name, data in reference_files.items():
            write_atomically(Path(folder, name), data)
        found, native = _natively(replace(order, folder=folder))
    # gradescope-utils has no row for these either, and nobody could earn their points.
    plan.tests = [test for test in found if test.key in native and not native[test.key].skipped]
    if not plan.tests:
        raise AuthorError(f"{suite_folder} has no tests that run. Their files are named test*.py.")
    host = PlainHost(
        load_order(upload, Bank("", [], []), settings), settings.limits, deadline(settings)
    )
    with working_folder(suite_folder, settings) as folder:
        conductor = Conductor(replace(order, mode="learning", folder=folder), settings, host)
        conductor.run()
    words, problems = Feedback(upload, settings.limits), []
    for test in plan.tests:
        test.sets_score = native[test.key].score is not None
        if problem := _problem(test, native[test.key], conductor.verdicts[test.key], words):
            problems.append(f"{test.key.split()[1]}: {problem}")
    if problems:
        raise _unfit(problems)
    rows = [_row(test, settings) for test in plan.tests if not test.leaderboard]
    functions = _functions(list(plan.habits.exports), upload)
    return Unit(SUITE, functions, [], rows=rows, plan=msgpack.encode(plan))


def _importable(modules: list[str]) -> list[str]:
    paths = [module.removesuffix(".__init__").split(".") for module in modules]
    return sorted({".".join(path[: end + 1]) for path in paths for end in range(len(path))})


def _natively(order: Order) -> tuple[list[Test], dict[str, Verdict]]:
    tests, verdicts, until = [], {}, time.monotonic() + order.seconds
    with closing(Runner(order)) as runner:
        while True:
            try:
                message = runner.receive(until)
            except TimeoutError:
                raise AuthorError(
                    "The suite takes longer on the reference than `limits.total_seconds`."
                ) from None
            if isinstance(message, Found):
                if message.errors:
                    raise AuthorError(f"The suite does not load. {message.errors[0].strip()}")
                tests = message.tests
            elif isinstance(message, Verdict):
                verdicts[message.key] = message
            elif isinstance(message, Abandoned):
                raise AuthorError(f"The suite stopped on the reference: {message.failure.text}")
            elif isinstance(message, Finished):
                return tests, verdicts


def _problem(test: Test, native: Verdict, proxied: Verdict, words: Feedback) -> str:
    if proxied.failure and (proxied.fatal or not native.failure):
        fault = proxied.failure.fault
        cause = marking.explained(proxied.failure, words)
        advice = _ADVICE.get(fault.kind, "") if fault else ""
        if not proxied.fatal:
            advice = (
                "It passes in one process, so it needs something that proxies do not carry, or "
                "state left by a more hidden test."
            )
        return f"{cause}\n{advice}".strip()
    if native.failure:
        cause = marking.explained(native.failure, words)
        if "NotFound" in cause:
            cause += "\nList files from outside the suite's folder under [data]."
        return f"the reference fails it, even in one process: {cause}"
    scores = marking.score(test, native), marking.score(test, proxied)
    if not math.isclose(*scores, abs_tol=1e-9):
        return "the reference scores {:g} in one process and {:g} through proxies".format(*scores)
    return ""


def _unfit(problems: list[str]) -> AuthorError:
    parts = ["The suite cannot be graded as it stands (see docs/migration.md)."]
    parts += problems[:MAX_REPORTED]
    if len(problems) > MAX_REPORTED:
        parts.append(f"... and {len(problems) - MAX_REPORTED} more.")
    return AuthorError("\n\n".join(parts))


def _row(test: Test, settings: Settings) -> Row:
    shown = test.visibility or settings.visibility.public
    hidden = shown != "visible"
    return Row(
        test.name, test.number, SUITE, None, "values", test.weight, shown, hidden, tags=test.tags
    )


def _functions(imported: list[str], upload: Upload) -> list[Function]:
    """The files to ask of a student, with the names by which a renamed one is recognized."""
    functions: dict[str, Function] = {}
    for module in imported:
        if module not in upload.modules:  # a package
            if any(other.startswith(f"{module}.") for other in imported):
                continue
            module += ".__init__"
        if file := upload.modules.get(module):
            names = _DEFINITION.findall(upload.files[file].decode(errors="replace"))
            for name in [name for name in names if name not in functions] or [file]:
                functions[name] = Function(name, SUITE, module, [], "")
    return list(functions.values())
