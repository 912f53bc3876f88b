"""Having the reference answer in place of a student's function or class that is at fault.

A call that cannot be honoured as it was made is never answered. The student's own code runs then.
The other side is in `answerer`.
"""

from __future__ import annotations

import contextlib
import copy
import inspect
import itertools
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from types import FunctionType
from typing import Any, NoReturn

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace

from ..values.codec import decode, encode
from .answerer import (
    MARK,
    Answered,
    Ask,
    CallBack,
    Exchange,
    Interface,
    Question,
    Side,
    Unanswered,
    keeps_state_in_attributes,
    methods_of,
    no_arguments,
    no_callback,
    with_parts,
)
from .generators import SharedGenerators
from .protocol import Graded

_WRAPPERS: dict[str, Callable[..., Any]] = {
    "classmethod": classmethod,
    "staticmethod": staticmethod,
}
_SIMPLE = (type(None), bool, int, float, str)
_CACHES_KEPT = 1000
_ANSWERS_KEPT, _SMALL_BYTES = 2000, 4096
_Keywords = dict[str, Any]


class _Rejected(Unanswered):
    """The call could be sent, but the reference failed on it."""


class StandIns:
    """The student's side. It decides whether a call can be answered, and has it answered."""

    def __init__(
        self, graded: dict[str, Graded], ask: Ask, note: Callable[[str, bool], None]
    ) -> None:
        self._graded, self._ask, self._note = graded, ask, note
        self._side = Side(is_student=True)
        self._interfaces = lru_cache(None)(lambda name: ask(Question(name), no_callback).interfaces)
        self._drawing: set[str] = set()  # the names that use a global generator
        self._known: dict[bytes, Answered] = {}  # repeats of a random case ask the same again
        self._undo: list[Callable[[], None]] = []

    def reset(self) -> None:
        while self._undo:
            self._undo.pop()()
        self._side.classes.clear()
        self._side.caches.clear()
        self._known.clear()

    def call(self, name: str, own: FunctionType, args: Sequence[Any], keywords: _Keywords) -> Any:
        """Stands in for a function. Its private parts still come from the student's own code."""
        with contextlib.suppress(Unanswered):
            if not self._graded[name].private:
                return self._answer(name, "", own, args, keywords)
            untouched = _copied(args), _copied(keywords)  # so that nothing is changed twice
            result = self._answer(name, "", own, args, keywords)
            return self._with_own_parts(result, name, own, *untouched)
        return self.run_own(name, own, args, keywords)

    def run_own(self, name: str, own: Any, args: Sequence[Any], keywords: _Keywords) -> Any:
        """Runs the student's function, and remembers its caches, which no stand-in can read."""
        result, caches = own(*args, **keywords), self._side.caches
        for index in self._graded[name].private:
            if isinstance(result, (tuple, list)) and index < len(result):
                caches[id(result[index])] = result[index]
        while len(caches) > _CACHES_KEPT:
            del caches[next(iter(caches))]
        return result

    def replace_methods(self, name: str, kind: type) -> None:
        """Stands in for a class until `reset`, in every public method that the reference has."""
        interfaces, own = self._interfaces(name), methods_of(kind)
        if not interfaces or not keeps_state_in_attributes(kind):
            return
        self._side.classes[name] = kind
        methods = {key: self._method(name, key, own.get(key)) for key in interfaces}
        for key, interface in interfaces.items():
            if key.endswith("="):
                continue
            member = _WRAPPERS.get(interface.kind, lambda method: method)(methods[key])
            if interface.kind == "property":
                member = property(methods[key], methods.get(f"{key}="))
            if key in vars(kind):
                self._undo.append(partial(setattr, kind, key, vars(kind)[key]))
            else:
                self._undo.append(partial(delattr, kind, key))
            setattr(kind, key, member)

    def _method(self, name: str, key: str, own: FunctionType | None) -> Callable[..., Any]:
        def method(*args: Any, **keywords: Any) -> Any:
            self._note(name, False)
            if key == "__init__":
                vars(args[0])[MARK] = name
            with contextlib.suppress(Unanswered):
                return self._answer(name, key, own, args, keywords)
            if key == "__init__":
                del vars(args[0])[MARK]
            if own is None and key != "__init__":
                raise AttributeError(f"'{name}' object has no attribute '{key.removesuffix('=')}'")
            return (own or no_arguments)(*args, **keywords)

        return method

    def _answer(
        self, name: str, key: str, own: Any, args: Sequence[Any], keywords: _Keywords
    ) -> Any:
        interface = self._interfaces(name).get(key)
        if interface is None:
            raise Unanswered
        args, keywords = _as_reference_takes(interface, own, args, keywords)
        try:
            result = self._exchange(name, key, args, keywords)
        except _Rejected:
            if key:
                raise
            result = self._exchange(name, key, _as_documented(args, self._graded[name]), keywords)
        self._note(name, True)
        return result

    def _exchange(self, name: str, key: str, args: Sequence[Any], keywords: _Keywords) -> Any:
        exchange, values = Exchange(self._side), [*args, *keywords.values()]
        for value in values:
            if callable(value) and not isinstance(value, type) and not self._side.class_name(value):
                self._side.number_of(value)  # which keeps it, so that its id stays its own
                self._side.functions.add(id(value))
                self._drawing.add(name)  # to ask twice would be to call it back twice
        try:
            question = Question(name, key, exchange.sent(values), list(keywords))
        except Exception:
            raise Unanswered from None
        answered = self._asked(question, exchange.call_back)
        if answered.values is None:
            raise _Rejected
        exchange.backward = partial(self._gradients, question)
        return exchange.received(answered.values)[0]

    def _gradients(self, question: Question, number: int, _: Any, upstream: Any, __: Any) -> Any:
        again = replace(question, backward=encode([number, upstream]))
        return decode(self._ask(again, no_callback).gradients)

    def _asked(self, question: Question, call_back: CallBack) -> Answered:
        if question.name not in self._drawing:
            text = msgpack.encode(question)
            answered = self._known.get(text) or self._ask(question, call_back)
            if not (answered.needs_generators or answered.generators):
                is_small = len(text) + len(msgpack.encode(answered)) < _SMALL_BYTES
                if is_small and not self._side.objects and len(self._known) < _ANSWERS_KEPT:
                    self._known[text] = answered
                return answered
            if answered.generators:  # the reference is in this very process
                return answered
            self._drawing.add(question.name)
        generators = SharedGenerators()
        question.generators = generators.moved()
        answered = self._ask(question, call_back)
        generators.follow(answered.generators)
        return answered

    def _with_own_parts(
        self, result: Any, name: str, own: Any, args: Sequence[Any], keywords: _Keywords
    ) -> Any:
        private = self._graded[name].private
        try:
            own_result = self.run_own(name, own, args, keywords)
            return with_parts(result, {index: own_result[index] for index in private})
        except Exception as error:
            # A cache of plain arguments is usually the template's, so the student's would be alike.
            withheld = [index for index in private if result[index] is None]
            return with_parts(result, dict.fromkeys(withheld, _NeverMade(error)))


class _NeverMade:
    """A private part that the student's function failed to make. Only its users meet the error."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def _used(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise self._error

    __getattr__ = __getitem__ = __iter__ = __len__ = __call__ = __array__ = _used


def _as_reference_takes(
    interface: Interface, own: Any, args: Sequence[Any], keywords: _Keywords
) -> tuple[Sequence[Any], _Keywords]:
    """Translates a call from the student's parameters to the reference's."""
    try:
        signature = _signature(own)
        given = signature.bind(*args, **keywords).arguments
    except (TypeError, ValueError):  # the caller goes by the template, and its callee does not
        return args, keywords
    parameters = list(signature.parameters.values())
    if interface.is_variadic or any(p.kind is p.VAR_POSITIONAL for p in parameters):
        return args, keywords
    names = [*interface.positional, *interface.keyword_only]
    passed: _Keywords = {}
    for index, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_KEYWORD:
            passed.update(given.get(parameter.name, {}))
            continue
        value = given.get(parameter.name, parameter.default)
        target = _counterpart(parameter, index, interface, signature.parameters)
        if not target:
            if not _is_default(value, parameter.default):
                raise Unanswered
        elif parameter.name in given or target in interface.required:
            passed[target] = value
    leading = itertools.takewhile(passed.__contains__, names[: len(interface.positional)])
    return [passed.pop(name) for name in list(leading)], passed


_signature = lru_cache(maxsize=256)(inspect.signature)


def _counterpart(
    parameter: inspect.Parameter, index: int, interface: Interface, own_names: Collection[str]
) -> str:
    """The reference's parameter of the same name, or else the one that this is a renaming of."""
    names = [*interface.positional, *interface.keyword_only]
    if parameter.name in names:
        return parameter.name
    if index >= len(names) or names[index] in own_names:
        return ""
    # Two optional parameters of different names need have nothing to do with each other.
    is_required = parameter.default is parameter.empty or names[index] in interface.required
    return names[index] if is_required else ""


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (
        type(value) in _SIMPLE and type(default) in _SIMPLE and value == default
    )


def _as_documented(args: Sequence[Any], graded: Graded) -> list[Any]:
    """The student's own function may take a list for an array, or one row for a matrix."""
    converted = list(args)
    for index, (value, rank) in enumerate(zip(args, graded.ranks)):
        is_plain = isinstance(value, (list, tuple, float, int, np.ndarray, np.generic))
        if rank and is_plain and index not in graded.changes:
            with contextlib.suppress(ValueError):
                array = np.array(value, ndmin=rank)
                converted[index] = array if array.dtype.kind in "biufc" else value
    return converted


def _copied(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except Exception:  # then it is not plain data
        raise Unanswered from None
