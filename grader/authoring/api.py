"""The ways to state a check. Each takes a function of the reference and a strategy of cases."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from ..bank import Figure
from ..errors import AuthorError
from .comparing import Compare, Run
from .differentiating import Differentiate
from .schedules import OneOf, Schedules
from .scripted import Hold, Match
from .slicing import for_students
from .specs import Case, Spec

Cases = SearchStrategy[Case]


def compare(function: Any, cases: Cases | None = None, **options: Any) -> Spec:
    """The result must be the reference's, within a tolerance that is derived for each case."""
    return _made(Compare, function, cases, options, "matches the reference")


def gradient(
    function: Any, of: Any, cases: Cases, *, wrt: str | None = None, **options: Any
) -> Spec:
    """`function` must agree with finite differences of the student's own scalar `of`."""
    options = {"kind": "property", "count": 8, "of": of, "argument": wrt, **options}
    return _made(Differentiate, function, cases, options, f"is the gradient of {of.__name__}")


def jacobian(function: Any, of: Any, cases: Cases, **options: Any) -> Spec:
    """As `gradient`, for an `of` that returns a vector."""
    title = f"{function.__name__} is the Jacobian of {of.__name__}"
    return gradient(function, of, cases, **{"title": title, **options})


def one_of(
    function: Any, cases: Cases, answers: Callable[..., Iterable[Any]], **options: Any
) -> Spec:
    """The result must be among `answers(...)`, which takes any of the case's arguments by name."""
    return _made(OneOf, function, cases, {"answers": answers, **options}, "gives a right answer")


def legal_schedules(function: Any, cases: Cases, **options: Any) -> Spec:
    """The result must be one that the reference gives for some outcome of its random draws."""
    options = {"count": 20, "exhaustive": False, **options}
    return _made(Schedules, function, cases, options, "follows a legal schedule")


def every_schedule(function: Any, cases: Cases, **options: Any) -> Spec:
    """Over many runs of a tiny case, every legal result must turn up."""
    options = {"count": 1, "exhaustive": True, **options}
    return _made(Schedules, function, cases, options, "is as random as it should be")


def program(script: str, cases: Cases, *, decimals: int, **options: Any) -> Spec:
    """The script's output files must hold the reference's tables.

    A case has `arguments`, `inputs` (text by file name) and `outputs` (file names).
    """
    options = {"count": 4, "decimals": decimals, **options}
    return _made(Run, script, cases, options, "writes the expected files")


def holds(function: Any, cases: Cases | None = None, **options: Any) -> Callable[[Any], Spec]:
    """Decorates a function of `student` and a case, whose assertions must hold."""
    return _scripted(Hold, function, cases, {"kind": "property", "count": 6, **options})


def matches(function: Any, cases: Cases | None = None, **options: Any) -> Callable[[Any], Spec]:
    """Decorates a function of `student` and a case, whose result must be the reference's."""
    return _scripted(Match, function, cases, {"count": 20, **options})


def figure(draw: Any) -> Figure:
    """Decorates a function of `student` and Matplotlib axes, for the self-check's report."""
    return Figure(_title(draw), for_students(inspect.getfile(draw), draw.__name__), draw.__name__)


def _scripted(
    kind: type[Spec], function: Any, cases: Cases | None, options: dict[str, Any]
) -> Callable[[Any], Spec]:
    def decorate(body: Any) -> Spec:
        title = options.get("title") or _title(body)
        return _made(kind, function, cases, {**options, "title": title, "body": body}, "")

    return decorate


def _title(function: Any) -> str:
    if not function.__doc__:
        raise AuthorError(f"{function.__name__} needs a docstring: it is the title students see.")
    return function.__doc__.strip().splitlines()[0].rstrip(".")


def _made(
    kind: type[Spec], target: Any, cases: Cases | None, options: dict[str, Any], claim: str
) -> Spec:
    if cases is None:  # only the fixed examples, or the one call that takes no arguments
        options = {"examples": [{}], **options, "count": 0}
    name = getattr(target, "__name__", target)
    options = {"title": f"{name} {claim}", **options}
    return kind(target=target, cases=st.nothing() if cases is None else cases, **options)
