"""`answer`: a variable at the top level must have the reference's value."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from ..errors import AuthorError
from ..sandbox.host import Session
from ..sandbox.protocol import Call
from .compare import CompareSpec, CompareTrial
from .spec import Case, PartNames, Spec
from .trial import CaseResult, StoredCase, Trial, Verdict
from .up_to import UpTo

if TYPE_CHECKING:
    from .reference import Reference


def answer(
    variable: str,
    *,
    title: str = "",
    points: float | None = None,
    decimals: int | None = None,
    parts: PartNames | None = None,
    up_to: UpTo | None = None,
    seconds: float = 10,
    hidden_only: bool = True,
) -> list[Spec]:
    """A variable must have the value that it has in the reference.

    Example: `answer("hw.best_rate")`. An answer has no inputs to vary, so whoever is shown the
    right value has it. It is therefore hidden, and the self-check says only whether it is set.
    Each statement that works it out may take `seconds`.
    """
    options = dict(locals(), function=_getter(variable), cases=None, examples=(), kind="values")
    del options["variable"]
    value = AnswerSpec.stated(options, "has the right value")
    if not hidden_only:
        return [value]
    options.update(title="", points=0, hidden_only=False)
    return [PresenceSpec.stated(options, "is set (its value is checked after you upload)"), value]


def _getter(variable: str) -> Any:
    """To the rest of the grader, an answer is a function without arguments."""
    module, _, name = str(variable).removeprefix("reference.").rpartition(".")
    if not module:
        raise AuthorError(f'`answer` takes a file and a variable, such as "hw.{name}".')
    value = getattr(import_module(f"reference.{module}"), name, ...)
    if value is ... or value is None:
        raise AuthorError(f"The reference's {module} gives no value to `{name}` at its top level.")
    if callable(value):
        raise AuthorError(f"`{name}` is a function or a class. Check it with `compare`.")

    def get() -> Any:
        return value

    get.__name__, get.__module__ = name, f"reference.{module}"
    return get


class AnswerSpec(CompareSpec, kw_only=True):
    """The check of a variable's value."""

    def prepare(self, cases: list[Case], reference: Reference) -> Trial:
        return AnswerTrial(**asdict(super().prepare(cases, reference)))


class AnswerTrial(CompareTrial, kw_only=True):
    """A variable's expected value."""

    def call_text(self, case: CaseResult) -> str:
        return ""


class PresenceSpec(AnswerSpec, kw_only=True):
    """The check that a variable has some value, which needs nothing of the right one."""

    def prepare(self, cases: list[Case], reference: Reference) -> Trial:
        return PresenceTrial(cases=[StoredCase([])], call=self.call({}))


class PresenceTrial(Trial, kw_only=True):
    """Reading a variable, which passes whatever its value is."""

    cases: list[StoredCase]
    call: Call

    @property
    def calls(self) -> list[Call]:
        return [self.call]

    def judge(self, session: Session) -> Verdict:
        reply = session.collect()[0]
        fits = self.all_wrong if reply.fault else ()
        return Verdict(self, [CaseResult(None, reply, fits=fits)])
