"""The API that checks are written with; `docs/api.md` describes it.

Names are imported on first use, because grading a correct submission needs no Hypothesis.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .authoring.api import (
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
    from .authoring.catalogue import mistake, variant
    from .authoring.discover import data_file
    from .authoring.strategies import (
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
    from .student.notebook import check
    from .values.tolerances import at_most, close

_HOMES = {
    ".authoring.api": "compare every_schedule figure gradient holds jacobian legal_schedules "
    "matches one_of program",
    ".authoring.catalogue": "mistake variant",
    ".authoring.discover": "data_file",
    ".authoring.strategies": "Numbers arguments classification_problems generators reals "
    "regression_problems seeded vectors",
    ".errors": "AuthorError",
    ".values.tolerances": "at_most close",
    ".student.notebook": "check",
}


def __getattr__(name: str) -> "Any":
    from importlib import import_module

    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(home, __name__), name)
    raise AttributeError(f"grader has no `{name}`")
