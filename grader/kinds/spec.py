"""A check as its author states it. Each kind of check turns its cases into a trial."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

import numpy as np
from msgspec import Struct

from ..errors import AuthorError
from ..sandbox.calling import is_autograd_function
from ..sandbox.protocol import Call, Fault
from ..values.codec import encode
from ..values.compare import Expected, Part
from ..values.display import call_text
from ..values.functions import revived
from ..values.tree import as_array, distance, own_numbers
from ..values.types import plain
from .trial import Trial, Verdict, result_of

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

    from .reference import Alternative, Reference

    Cases = SearchStrategy[dict[str, Any]]

Case = dict[str, Any]  # arguments by name
Category = Literal["values", "property", "stability"]
Names = str | Sequence[str]
PartNames = Sequence[str | None]
Curve = tuple[str, Callable[..., float]]
S = TypeVar("S", bound="Spec")

MAX_PARTS = 12
MIN_ORDINARY = 3  # with fewer ordinary cases than this, being right on them shows too little
_OPTION_TYPES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(["title", "leaderboard"], (str, "text")),
    **dict.fromkeys(["count", "decimals"], (int, "a whole number")),
    **dict.fromkeys(["points", "seconds"], ((int, float), "a number")),
}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


class LargeCase(dict[str, Any]):
    """A case of realistic size. It gets more time, and is left out if it cannot be judged."""


class Spec(Struct, kw_only=True, eq=False):
    """What every check has. `docs/api.md` describes each option."""

    fewest_ordinary: ClassVar[int] = MIN_ORDINARY  # with fewer such cases, none counts as an edge

    target: Any  # a function or class of the reference, or a script's file name
    cases: Any  # a strategy, or None
    title: str
    kind: Category
    count: int | None  # of small cases in each half; None leaves it to how cheap they are
    examples: Sequence[Case] = ()
    seconds: float | None = None
    hidden_only: bool = False
    points: float | None = None
    changes: Names = ()
    may_change: Names = ()
    barred: Names = ()
    parts: PartNames | None = None
    curve: Curve | None = None
    leaderboard: str | None = None
    large_seconds: float = 0.0  # for a call on a large case; set when the bank is drawn
    public_cases: Sequence[Case] = ()  # likewise, once they are known
    frames: Sequence[tuple[str, int]] = ()  # the calls that stated it, to place an author's error

    @classmethod
    def stated(cls: type[S], options: dict[str, Any], claim: str = "") -> S:
        """From the arguments of a public function. `claim` completes the default title."""
        options = dict(options)
        target = options.pop("function")
        if not (callable(target) or isinstance(target, str)):
            raise AuthorError("A check starts with the function itself, without calling it.")
        for name, (kind, words) in _OPTION_TYPES.items():
            if options.get(name) is not None and not isinstance(options[name], kind):
                raise AuthorError(f"`{name}=` must be {words}, and is {options[name]!r}.")
        options["title"] = options["title"] or f"{getattr(target, '__name__', target)} {claim}"
        for names in ("changes", "may_change", "barred"):
            if isinstance(options.get(names), str):
                options[names] = (options[names],)
        if options["cases"] is None:  # only fixed examples, or the one call without arguments
            options.update(examples=options["examples"] or [{}], count=0)
        stack = traceback.walk_stack(inspect.currentframe())
        frames = [(frame.f_code.co_filename, line) for frame, line in stack]
        return cls(target=target, frames=frames[::-1], **options)

    @property
    def function(self) -> str:
        return self.target if isinstance(self.target, str) else self.target.__name__

    @property
    def private(self) -> list[int]:
        """The places in the returned tuple that are the student's own affair."""
        return [index for index, name in enumerate(self.parts or ()) if name is None]

    @property
    def has_large_cases(self) -> bool:
        return self.kind == "values"

    @property
    def is_random(self) -> bool:
        return False

    @property
    def rule(self) -> str:
        """What the handout must say of this check, if the reference's docstring need not."""
        return ""

    def used(self, case: Case) -> Case:
        """The part of a drawn case that this check passes on, in the order of the parameters."""
        return for_the_bank(picked(self.target, case, self.title))

    def prepare(self, cases: list[Case], reference: Reference) -> Trial:
        """Works out all that judging these cases needs, so that grading needs no reference."""
        raise NotImplementedError

    def run_reference(self, case: Case, reference: Reference) -> Any:
        """The reference's result. Its failing is an error of the author's."""
        reply = reference.session().call(self.call(case))
        if reply.fault:
            raise reference_failed(self.title, reply.fault, self.shown(case))
        return result_of(reply, self.private)

    def edges(self, cases: Sequence[Case]) -> list[list[str]]:
        """For each case, what puts it at an edge. The secret cases go by the public ones."""
        found = self.unusual(cases)
        is_few = found.count([]) < (1 if self.public_cases else self.fewest_ordinary)
        return [[] for _ in cases] if is_few else found

    def unusual(self, cases: Sequence[Case]) -> list[list[str]]:
        return edges_of(cases, self.public_cases or cases)

    def hardest_to_guess(self, cases: list[Case], reference: Reference) -> list[Case]:
        """Orders cases by how well they tell computing from guessing."""
        return cases

    def sample(self, verdict: Verdict, mistake: Alternative) -> bytes | None:
        """What the bank keeps to recognize a mistake by, or None if nothing would be reliable."""
        return verdict.trial.sample(verdict)

    def call(self, case: Case, watched: bool = False) -> Call:
        parameters = parameters_of(self.target)
        return Call(
            self.function,
            encode(list(case.values())),
            watched=watched,
            keywords=[n for n in case if parameters[n].kind is inspect.Parameter.KEYWORD_ONLY],
            changes=[index for index, name in enumerate(case) if name in self.changes],
            seconds=self.seconds_for(case),
        )

    def seconds_for(self, case: Case) -> float:
        """The time limit of a call on this case, or 0 for that of the check."""
        return self.large_seconds if isinstance(case, LargeCase) else 0.0

    def shown(self, case: Case) -> str:
        return call_text(self.function, list(case.values()), list(case))

    def named_parts(self, case: Case, results: list[Any]) -> list[Part]:
        """The pieces of the result: those of a tuple or a dict, and the arguments that change."""
        changed = [name for name in case if name in self.changes]
        start: tuple[int, ...] = (0,) if changed else ()
        pieces = self._pieces([plain(result[0] if changed else result) for result in results])
        parts = [Part(name, (*start, key)) for key, name in pieces.items()]
        parts = parts or [Part("result" if changed else "", start)]
        parts += [Part(f"{name} after the call", (1 + at,)) for at, name in enumerate(changed)]
        return parts

    def parts_of(self, cases: list[Case], expected: list[Expected]) -> list[Part]:
        """The named parts, each marked by whether getting it right takes any work."""
        results = [right.value for right in expected]
        parts = self.named_parts(cases[0], results)
        ordinary = [index for index, edges in enumerate(self.edges(cases)) if not edges]
        for part in parts:
            values = [part.within(results[index]) for index in ordinary]
            slack = 2 * max(expected[index].allowance(part) for index in ordinary)
            part.is_work = _is_work(values, [cases[index] for index in ordinary], slack)
        return parts

    def _pieces(self, returned: list[Any]) -> dict[Any, str]:
        first = returned[0]
        if all(isinstance(value, dict) and value.keys() == first.keys() for value in returned):
            are_names = 1 < len(first) <= MAX_PARTS and all(type(key) is str for key in first)
            return {key: key for key in first} if are_names else {}
        if not all(isinstance(value, tuple) and len(value) == len(first) for value in returned):
            return {}
        names = self.parts if len(self.parts or ()) == len(first) else None
        if names is None and 1 < len(first) <= MAX_PARTS:
            names = self.default_names(len(first))
        return {index: name for index, name in enumerate(names or ()) if name is not None}

    def default_names(self, count: int) -> list[str]:
        return returned_names(self.target, count)


def parameters_of(function: Any) -> dict[str, inspect.Parameter]:
    """For a `torch.autograd.Function`, those of its `apply`."""
    if not is_autograd_function(function):
        return dict(inspect.signature(function).parameters)
    parameters = list(inspect.signature(function.forward).parameters.items())
    return dict(parameters if "setup_context" in vars(function) else parameters[1:])


def picked(function: Any, case: Case, title: str, skip: int = 0) -> Case:
    """What `function` takes of the case after its first `skip` parameters, defaults included."""
    if not isinstance(case, dict):
        raise AuthorError(
            f'"{title}": a case must be a dict by argument name. Use `arguments(...)`.'
        )
    taken: Case = LargeCase() if isinstance(case, LargeCase) else {}
    for name, parameter in list(parameters_of(function).items())[skip:]:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if name not in case and parameter.default is parameter.empty:
            raise AuthorError(
                f'"{title}": the cases give no `{name}`, only {", ".join(case)}. '
                f"Add it with `arguments(cases, {name}=...)`."
            )
        taken[name] = revived(case.get(name, parameter.default))
    return taken


def for_the_bank(case: Case) -> Case:
    """The case with its functions as source."""
    from .stored_functions import stored

    return type(case)(stored(dict(case)))


def reference_failed(title: str, fault: Fault, call: str) -> AuthorError:
    where = "".join(f" at {frame.file}, line {frame.line}" for frame in fault.frames[-1:])
    raised = fault.types[0] if fault.types else "an error"
    return AuthorError(f'"{title}": the reference raised {raised}{where}: {fault.message}\n{call}')


def syntax_of(function: Any) -> ast.Module:
    return ast.parse(textwrap.dedent(inspect.getsource(function)))


def returned_names(function: Any, count: int) -> list[str]:
    """Names for a tuple's parts: from the `return`, or else from a docstring's "(w, loss)"."""
    names = [f"{word} part" for word in _ORDINALS[:count]]
    names += [f"part {number + 1}" for number in range(len(names), count)]
    if not inspect.isfunction(function):
        return names
    documented = rf"(?i)returns?\b[^.(]*\((\w+(?:, \w+){{{count - 1}}})\)"
    for docstring in (function.__globals__.get("__doc__"), function.__doc__):
        if found := re.search(documented, docstring or ""):
            names = found[1].split(", ")
    for node in ast.walk(syntax_of(function)):
        is_tuple = isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple)
        items = node.value.elts if is_tuple else []  # type: ignore[attr-defined]
        if len(items) == count:
            return [getattr(item, "id", name) for item, name in zip(items, names)]
    return names


def with_options(cases: Sequence[Case]) -> list[Case]:
    """The cases, with each key that a dict has in all of them as an argument of its own."""
    opened = [dict(case) for case in cases]
    for name in cases[0] if cases else ():
        values = [case[name] for case in cases]
        if not all(isinstance(value, dict) for value in values):
            continue
        for key in values[0]:
            if isinstance(key, str) and all(key in value for value in values):
                for case, value in zip(opened, values):
                    case[f"{name}[{key!r}]"] = value[key]
    return opened


def edges_of(cases: Sequence[Case], public: Sequence[Case]) -> list[list[str]]:
    """For each case, its counts of zero and its inputs that are empty or have one row.

    The 0 of a label or a flag is no edge, and neither is a shape that half of the public cases
    have. Only they decide that, so that no secret seed can change what an edge is.
    """
    opened = with_options([*cases, *public])
    edges: list[list[str]] = [[] for _ in cases]
    for name in opened[0] if cases else ():
        values = [plain(case[name]) for case in opened]
        is_count = len({value for value in values[len(cases) :] if type(value) is int}) > 2
        found = [_edge(value, is_count) for value in values]
        in_public = Counter(found[len(cases) :])
        for own, edge in zip(edges, found):
            if edge == "is 0" or (edge and 2 * in_public[edge] < len(public)):
                own.append(f"{name} {edge}")
    return edges


def _edge(value: Any, is_count: bool) -> str:
    if type(value) is int:
        return "is 0" if is_count and value == 0 else ""
    shape = getattr(value, "shape", None)
    if shape is None and isinstance(value, (list, tuple, dict, set)):
        shape = (len(value),)
    if 0 in (shape or ()) or (isinstance(value, str) and not value):
        return "is empty"
    if shape == ():
        return "is a single number"
    if shape and shape[0] == 1:
        return "has one row" if len(shape) > 1 else "has one entry"
    return "has one column" if shape and len(shape) == 2 and shape[1] == 1 else ""


def _is_work(values: list[Any], cases: list[Case], slack: float) -> bool:
    """False if one value, one number in any shape, or one of the arguments is always right."""
    if all(distance(value, values[0]) <= slack for value in values):
        return False
    arrays = list(map(as_array, values))
    if all(array is not None for array in arrays):
        entries = own_numbers(arrays)
        if entries.size and np.allclose(entries, entries[0], rtol=0, atol=slack):
            return False
    return not any(
        all(distance(case[name], value) <= slack for case, value in zip(cases, values))
        for name in cases[0]
    )
