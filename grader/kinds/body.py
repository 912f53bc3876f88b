"""`holds` and `matches`: checks whose body is a few lines that call the student's code.

The body runs in the judge, and reaches the student's functions and objects through proxies.
"""

from __future__ import annotations

import ast
import inspect
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from ..errors import AuthorError, MachineFault, Refusal
from ..sandbox.caller import Caller, Missing, as_data
from ..sandbox.exceptions import Raised
from ..sandbox.generators import SharedGenerators, reseed
from ..sandbox.host import Session
from ..sandbox.protocol import Call, Reply
from ..sandbox.proxy import Request, Response
from ..values import tolerances
from ..values.codec import Handle, Unsendable, decode, encode
from ..values.compare import Expected
from ..values.display import (
    Variable,
    call_expression,
    call_text,
    definitions_in,
    kind_of,
    shown,
    typed,
)
from ..values.functions import compiled, revived
from ..values.tree import MISFIT, as_array, distance, walk
from .compare import CompareSpec, closeness, compared
from .spec import (
    Case,
    Category,
    Names,
    PartNames,
    Spec,
    for_the_bank,
    picked,
    reference_failed,
    returned_names,
    syntax_of,
)
from .trial import (
    CaseResult,
    Evidence,
    Figure,
    StoredCase,
    Trial,
    Verdict,
    side_by_side,
    value_of,
    without_private,
)
from .up_to import UpTo

if TYPE_CHECKING:
    from .reference import Reference
    from .spec import Cases

MAX_TRANSCRIPT = 8
Form = tuple[tuple[int, ...], str] | None  # the shape and dtype of a result that is an array
Body = Callable[..., Any]
_DRAWS = re.compile(r"seed\(|torch\.rand")


def holds(
    function: Any,
    cases: Cases | None = None,
    *,
    title: str = "",
    kind: Category = "property",
    count: int = 6,
    examples: Sequence[Case] = (),
    seconds: float | None = None,
    hidden_only: bool = False,
    points: float | None = None,
    changes: Names = (),
    may_change: Names = (),
    barred: Names = (),
    parts: PartNames | None = None,
    leaderboard: str | None = None,
) -> Callable[[Body], Spec]:
    """Decorates a function of `student` and a case, whose assertions must hold.

    Its docstring is the row's title. For example:

        @holds(loss, regression_problems())
        def never_negative(student, theta, X, y):
            "loss is never negative."
            assert student.loss(theta, X, y) >= 0, "It is negative."
    """
    return _decorator(locals(), is_compared=False)


def matches(
    function: Any,
    cases: Cases | None = None,
    *,
    title: str = "",
    kind: Category = "values",
    count: int = 20,
    examples: Sequence[Case] = (),
    seconds: float | None = None,
    hidden_only: bool = False,
    points: float | None = None,
    changes: Names = (),
    may_change: Names = (),
    barred: Names = (),
    parts: PartNames | None = None,
    decimals: int | None = None,
    freedom: Callable[..., Any] | None = None,
    up_to: UpTo | None = None,
) -> Callable[[Body], Spec]:
    """Decorates a function of `student` and a case, whose result must be the reference's.

    Its docstring is the row's title. For example:

        @matches(Scaler, arguments(x=vectors()))
        def scales(student, x):
            "Scaler standardizes what it was fitted to."
            return student.Scaler().fit(x).transform(x)
    """
    return _decorator(locals(), is_compared=True)


def figure(draw: Body) -> Figure:
    """Decorates a function of `student` and Matplotlib axes, for the self-check's report."""
    return Figure(_title(draw), _source(draw), draw.__name__)


def _decorator(options: dict[str, Any], is_compared: bool) -> Callable[[Body], Spec]:
    def decorate(body: Body) -> Spec:
        title = options["title"] or _title(body)
        return BodySpec.stated(
            {**options, "title": title, "body": body, "is_compared": is_compared}
        )

    return decorate


class BodyCase(StoredCase):
    """The arguments of one run of a body, and what that run looked like for the reference."""

    arguments: bytes
    seconds: float = 0.0
    forms: dict[str, list[Form]] = {}  # of each route's results, so that (N, 1) may stand for (N,)
    expected: Expected | None = None  # for `matches`
    last_result: bytes = b""  # of the graded function; for `holds`, to tell how wrong a mistake is

    @property
    def is_large(self) -> bool:
        return bool(self.seconds)


class BodyTrial(Trial, kw_only=True):
    """The author's function as source, with its cases."""

    cases: list[BodyCase]
    source: str
    name: str
    function: str
    changes: list[str] = []  # the arguments whose state afterwards is part of the result
    routes: set[str] = set()

    def judge(self, session: Session) -> Verdict:
        verdict = self.play(session)
        if expected := [case.expected for case in self.cases if case.expected]:
            return compared(verdict, expected)
        measures = as_array([case.result for case in verdict.cases])
        if measures is not None and measures.dtype.kind in "biuf" and np.isfinite(measures).all():
            verdict.measure = float(measures.mean())
        for case in verdict.cases:
            case.result = value_of(case.reply.data)
        return verdict

    def play(self, session: Session, learning: bool = False) -> Verdict:
        """Runs the body on each case. It fails where the body asserts, or student code raises."""
        verdict = Verdict(self, [])
        for index in range(len(self.cases)):
            caller = _StudentCaller(session, verdict, index, learning)
            came = self._play_case(caller)
            if caller.overstepped and not self._fails(index, came):
                # Changing an argument may be what made it pass.
                again = self._play_case(_StudentCaller(session, verdict, index, shielded=True))
                came = again if self._fails(index, again) else came
            verdict.cases.append(came)
            if came.reply.fault or came.claim:
                came.fits = self.all_wrong
            if came.reply.fault and came.reply.fault.kind != "exception":
                break
        return verdict

    def _fails(self, index: int, came: CaseResult) -> bool:
        if came.reply.fault or came.claim:
            return True
        expected = self.cases[index].expected
        return bool(expected and compared(Verdict(self, [replace(came)]), [expected]).wrong)

    def _play_case(self, caller: _StudentCaller) -> CaseResult:
        came, fault = CaseResult(None, Reply()), None
        arguments = revived(decode(caller.case.arguments))
        try:
            with np.errstate(all="ignore"):
                returned = compiled(self.source, self.name)(StudentFunctions(caller), **arguments)
            came.result = without_private(returned, self.private)
            if self.changes:
                came.result = (came.result, *(arguments[name] for name in self.changes))
            if caller.case.expected:  # a proxy must not take part in the comparison
                came.result = as_data(came.result)
        except Raised as error:
            fault = error.fault
        except (Refusal, MachineFault):
            raise
        except AssertionError as error:
            came.claim = str(error) or "What this check states does not hold."
        except Unsendable as error:
            came.claim = f"Your result could not be used: {error}."
        except Exception as error:  # the body met a result that it cannot work with
            came.claim = f"Your result could not be used ({type(error).__name__}: {error})."
        came.call = caller.graded_call
        came.transcript, came.returned = caller.transcript, caller.returned
        came.reply = Reply(caller.last.data, fault, caller.printed)
        return came

    def call_text(self, case: CaseResult) -> str:
        return transcript_text(case)

    def arguments(self, index: int) -> dict[str, Any]:
        return decode(self.cases[index].arguments)

    def expected(self, index: int, case: CaseResult) -> Expected | None:
        return self.cases[index].expected

    def contrast(self, index: int, case: CaseResult) -> Evidence:
        expected = self.cases[index].expected
        if expected and not case.claim:
            return side_by_side(expected, case, self.parts, bool(self.changes))
        values = [("yours", shown(value_of(case.reply.data)))] if case.reply.data else []
        return Evidence(case.claim, values=values)

    def closeness(self, index: int, case: CaseResult) -> float:
        stored = self.cases[index]
        if stored.expected:
            return closeness(stored.expected, case.result)
        error = distance(case.result, value_of(stored.last_result))
        return tolerances.SAME_APPROXIMATE_MISTAKE * error if np.isfinite(error) else 0.0


class BodySpec(CompareSpec, kw_only=True):
    """A check whose body is the author's own function of `student` and a case."""

    body: Body
    is_compared: bool  # whether what the body returns is held against the reference's

    def used(self, case: Case) -> Case:
        return for_the_bank(picked(self.body, case, self.title, skip=1))

    def default_names(self, count: int) -> list[str]:
        """A body that returns the graded function's result as it is takes that one's names."""
        for node in ast.walk(syntax_of(self.body)):
            if isinstance(node, ast.Return) and isinstance(node.value, ast.Call):
                callee = ast.unparse(node.value.func)
                if found := re.fullmatch(rf"\w+\.{self.function}(?:\.(\w+))?", callee):
                    function = getattr(self.target, found[1], None) if found[1] else self.target
                    return returned_names(function, count)
        return returned_names(self.body, count)

    def functions_run(self) -> set[str]:
        return set(re.findall(r"\w+", _source(self.body)))

    def shown(self, case: Case) -> str:
        return call_text(self.body.__name__, list(case.values()), list(case))

    def run_reference(self, case: Case, reference: Reference) -> Any:
        return self._rehearsed([case], reference).cases[0].result

    def hardest_to_guess(self, cases: list[Case], reference: Reference) -> list[Case]:
        return super().hardest_to_guess(cases, reference) if self.is_compared else cases

    def prepare(self, cases: list[Case], reference: Reference) -> Trial:
        expected: list[Expected] = []
        if self.is_compared:
            cases, expected = self.expectations(cases, reference)
        verdict = self._rehearsed(cases, reference)
        for stored, edges, came in zip(verdict.trial.cases, self.edges(cases), verdict.cases):
            stored.edges, stored.last_result = edges, b"" if expected else came.reply.data
        for stored, right in zip(verdict.trial.cases, expected):
            stored.expected = right
        if expected:
            verdict.trial.equivalence = self.equivalence
            verdict.trial.parts = self.parts_of(cases, expected)
        return verdict.trial

    def _rehearsed(self, cases: list[Case], reference: Reference) -> Verdict:
        """The reference must pass, and the body must reach the function that it grades."""
        trial = BodyTrial(
            cases=[BodyCase([], encode(dict(case)), self.seconds_for(case)) for case in cases],
            source=_source(self.body),
            name=self.body.__name__,
            function=self.function,
            private=self.private,
            changes=[name for name in cases[0] if name in self.changes and self.is_compared],
        )
        verdict = trial.play(reference.session(), learning=True)
        for came in (verdict.cases[index] for index in verdict.wrong):
            calls = transcript_text(came)
            if came.reply.fault:
                raise reference_failed(self.title, came.reply.fault, calls)
            raise AuthorError(f'"{self.title}" fails for the reference: {came.claim}\n{calls}')
        called = functions_called(verdict.cases[0].transcript)
        through_given = (reference.uses(name) for name in called if name in reference.given)
        if self.function not in called.union(*through_given):
            raise AuthorError(
                f'"{self.title}" never calls student.{self.function}, so the template passes it.'
            )
        return verdict


class StudentFunctions:
    """What a body receives as `student`."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def __getattr__(self, name: str) -> Any:
        return self._caller.graded(name)


class _StudentCaller(Caller):
    """Makes the calls of one case, keeps their transcript, and puts results in form."""

    def __init__(
        self,
        session: Session,
        verdict: Verdict,
        index: int,
        learning: bool = False,
        shielded: bool = False,
    ) -> None:
        assert isinstance(verdict.trial, BodyTrial)
        self.verdict, self.trial, self.index = verdict, verdict.trial, index
        super().__init__(session, self.trial.routes, learning, self._note, shielded)
        self.case = self.trial.cases[index]
        self.seconds = self.case.seconds
        if _DRAWS.search(self.trial.source):  # keeping generators in step slows every call
            reseed()
            self.generators = SharedGenerators()
        self.transcript: list[Call] = []
        self.returned: list[bytes] = []
        self.graded_call: Call | None = None
        self.last, self.printed = Reply(), ""
        self._results = Counter[str]()  # how many have come by each route
        self._last_read: tuple[Any, bytes] | None = None  # a container, and how it was when read

    def exchange(self, request: Request) -> Response:
        """A body may fill an attribute in place, which the transcript shows as an assignment."""
        read, self._last_read = self._last_read, None
        if read and _encoded(read[0]) not in (read[1], b""):
            operands = decode(self.transcript[-1].arguments)
            self.transcript[-1] = Call(".setattr", encode([*operands, read[0]]))
        return super().exchange(request)

    def _note(self, call: Call, reply: Reply) -> None:
        call.watched = call.function == self.trial.function
        self.transcript.append(call)
        self.returned.append(reply.data)
        self.printed = self.printed or reply.printed
        if call.watched:
            self.graded_call = call
            self.verdict.note_breach(self.index, reply)
        if call.watched or call.function == ".call":
            self.last = reply

    def adjust(self, value: Any, route: str) -> Any:
        if self.in_use:  # in a callback, which student code may call as often as it likes
            return value
        is_attribute = self.transcript and self.transcript[-1].function == ".getattr"
        if is_attribute and type(value) in (dict, list, np.ndarray):
            self._last_read = value, _encoded(value)
        if self.learning:
            self.case.forms.setdefault(route, []).append(_form_of(value))
        forms, position = self.case.forms.get(route, []), self._results[route]
        self._results[route] += 1
        form = forms[position] if position < len(forms) else None
        if form is None or isinstance(value, Missing):  # it may be a cache that is handed back
            return value
        return self._in_form(value, form, self.transcript[-1].function, route)

    def _in_form(
        self, value: Any, form: tuple[tuple[int, ...], str], function: str, route: str
    ) -> Any:
        """A list or a column does for a vector, so a body need handle only the documented form."""
        model = np.zeros(*form)
        leaf = next(walk(model, value))
        if leaf.given is MISFIT:
            raise AssertionError(
                f"{route} gave {kind_of(value)} where {kind_of(model)} is expected."
            )
        if function == self.trial.function:
            self.verdict.note_breach(self.index, Reply(), leaf)
        if type(value) is np.ndarray and (value.shape, value.dtype) == (model.shape, model.dtype):
            return value
        # Coarser floats than the reference's must not loosen the body's `close`.
        is_widened = model.dtype.kind in "fc" and leaf.given.dtype.kind in "biuf"
        return (leaf.given.astype(model.dtype) if is_widened else leaf.given)[()]


def _encoded(value: Any) -> bytes:
    try:
        return encode(value)
    except Unsendable:
        return b""


def _form_of(value: Any) -> Form:
    if not isinstance(value, (np.ndarray, float, np.inexact)):
        return None
    array = np.asarray(value)
    return (array.shape, array.dtype.str) if array.dtype.kind in "biufc" else None


def functions_called(calls: Sequence[Call]) -> set[str]:
    """The graded functions that these calls name, and the classes whose members they use."""
    functions = {call.function for call in calls if not call.function.startswith(".")}
    classes = {decode(call.arguments)[0] for call in calls if call.function == ".member"}
    return functions | classes


def transcript_text(case: CaseResult) -> str:
    """The calls that a body made, as lines that could be typed."""
    lines, pending = [], ""
    methods: list[str] = []  # those that were looked up, and wait for their arguments
    given = [list(decode(call.arguments)) for call in case.transcript]
    definitions = definitions_in(given)
    for index, (call, arguments) in enumerate(zip(case.transcript, given)):
        returned, name = value_of(case.returned[index]), f"result{index + 1}"
        if call.function in (".getattr", ".member"):
            if pending:
                lines.append(pending)
            owner = arguments[0] if call.function == ".member" else typed(arguments[0])
            pending = f"{owner}.{arguments[1]}"
            if _is_method(returned):
                methods.append(pending)
                pending = ""
        elif call.function == ".call":
            callee = pending or typed(arguments[0])
            if methods and _is_method(arguments[0]):
                callee = methods.pop()
            text = call_expression(callee, arguments[1:], keywords=call.keywords)
            if _named_in(given[index + 1 :], returned, name):
                text = f"{name} = {text}"
            lines.append(text)
            pending = ""
        elif call.function == ".backward":
            lines.append(call_expression("result.backward", arguments[1:2]) + "  # of a call above")
        elif call.function == ".setattr":
            target = f"{typed(arguments[0])}.{arguments[1]} = "
            if lines and lines[-1].startswith(target):
                lines.pop()
            lines.append(target + typed(arguments[2]))
        elif not call.function.startswith("."):
            text = call_expression(call.function, arguments, keywords=call.keywords)
            if call.function[:1].isupper():
                text = f"{call.function.lower()} = {text}"
            elif _named_in(given[index + 1 :], returned, name):
                text = f"{name} = {text}"
            lines.append(text)
    if pending:
        lines.append(pending)
    if len(lines) > MAX_TRANSCRIPT:
        lines[MAX_TRANSCRIPT - 2 : -1] = ["..."]
    return "\n".join([*definitions, *lines])


def _is_method(value: Any) -> bool:
    return isinstance(value, Handle) and value.type_name in ("method", "function")


def _named_in(later_calls: list[list[Any]], returned: Any, name: str) -> bool:
    """Names the parts of a returned tuple where later calls take them, as they do a cache.

    Typed out, a cache is long, and it no longer fits once the student has mended the first call.
    """
    if not isinstance(returned, tuple):
        return False
    parts = [None if np.isscalar(part) or part is None else encode(part) for part in returned]
    is_taken = False
    for arguments in later_calls:
        for place, argument in enumerate(arguments):
            if (data := encode(argument)) in parts:
                arguments[place], is_taken = Variable(f"{name}[{parts.index(data)}]"), True
    return is_taken


def _title(function: Body) -> str:
    if not function.__doc__:
        raise AuthorError(f"{function.__name__} needs a docstring: it is the title students see.")
    return function.__doc__.strip().splitlines()[0].rstrip(".")


@lru_cache
def _source(function: Body) -> str:
    from .slicing import for_students

    return for_students(inspect.getfile(function), function.__name__)
