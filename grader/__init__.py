"""The API that checks are written with; `docs/api.md` describes it.

Names are imported on first use, because grading a correct submission needs no Hypothesis.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .cases.api import (
        compare,
        every_schedule,
        figure,
        gradient,
        holds,
        jacobian,
        legal_schedules,
        matches,
        one_of,
        program,
    )
    from .cases.catalogue import mistake, variant
    from .cases.homework import data_file
    from .cases.strategies import (
        Numbers,
        arguments,
        classification_problems,
        generators,
        reals,
        regression_problems,
        seeded,
        vectors,
    )
    from .errors import AuthorError
    from .judge.tolerances import at_most, close
    from .selfcheck.notebook import check

_HOMES = {
    ".cases.api": "compare every_schedule figure gradient holds jacobian legal_schedules matches "
    "one_of program",
    ".cases.catalogue": "mistake variant",
    ".cases.homework": "data_file",
    ".cases.strategies": "Numbers arguments classification_problems generators reals "
    "regression_problems seeded vectors",
    ".errors": "AuthorError",
    ".judge.tolerances": "at_most close",
    ".selfcheck.notebook": "check",
}


def __getattr__(name: str) -> "Any":
    from importlib import import_module

    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(home, __name__), name)
    raise AttributeError(f"grader has no `{name}`")
