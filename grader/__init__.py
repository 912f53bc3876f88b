"""The API that checks are written with; `docs/api.md` describes it.

Names are imported on first use, because grading a correct submission needs no Hypothesis.
"""

import sys

if sys.version_info < (3, 10):  # noqa: UP036 - nothing checks the version before a handout runs
    sys.exit(
        f"grader needs Python 3.10 or newer, and this is Python {sys.version.split()[0]}. Install "
        "a newer one, and run the same command with that."
    )

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .authoring.discover import data_file
    from .authoring.strategies import (
        Numbers,
        always_small,
        arguments,
        classification_problems,
        generators,
        growing,
        reals,
        regression_problems,
        seeded,
        tensors,
        vectors,
    )
    from .errors import AuthorError
    from .kinds.answer import answer
    from .kinds.body import figure, holds, matches
    from .kinds.choice import one_of
    from .kinds.compare import compare
    from .kinds.derivative import gradient, jacobian
    from .kinds.program import program
    from .kinds.reference import mistake, variant
    from .kinds.schedule import every_schedule, legal_schedules
    from .kinds.vectorized import vectorized
    from .student.notebook import check
    from .values.tolerances import at_most, close

_HOMES = {
    ".authoring.discover": "data_file",
    ".authoring.strategies": "Numbers always_small arguments classification_problems generators "
    "growing reals regression_problems seeded tensors vectors",
    ".errors": "AuthorError",
    ".kinds.answer": "answer",
    ".kinds.body": "figure holds matches",
    ".kinds.choice": "one_of",
    ".kinds.compare": "compare",
    ".kinds.derivative": "gradient jacobian",
    ".kinds.program": "program",
    ".kinds.reference": "mistake variant",
    ".kinds.schedule": "every_schedule legal_schedules",
    ".kinds.vectorized": "vectorized",
    ".student.notebook": "check",
    ".values.tolerances": "at_most close",
}


def __getattr__(name: str) -> "Any":
    from importlib import import_module
    from importlib.util import find_spec

    if name == "__all__":  # a handout has only the part of the API that students can use
        homes = [home for home in _HOMES if find_spec("." + home.split(".")[1], __name__)]
        return [name for home in homes for name in _HOMES[home].split()]
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(home, __name__), name)
    raise AttributeError(f"grader has no `{name}`")
