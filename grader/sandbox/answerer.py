"""The reference's side of a stand-in, and how values pass between it and the student's side.

Only values pass. An instance stays the student's, with its class and its identity: for each call
of a method its attributes go over, and come back as the reference's method left them. A function
that is passed stays the student's too, and is called back. For the gradient of a tensor in an
answer, the reference makes the same call again and runs its backward pass.
"""

from __future__ import annotations

import contextlib
import inspect
import itertools
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any, NoReturn

from msgspec import msgpack

from ..values.codec import Unsendable, decode, encode
from ..values.types import is_own_subclass
from . import tensors
from .calling import applied
from .generators import SharedGenerators
from .mirror import OBJECT, Mirror, Parcel
from .protocol import Graded, Message, Record

# This attribute names the class of an instance whose attributes are of the reference's design.
MARK = "_numgrade_stand_in"
_PLAIN_BASES = ("abc", "builtins", "typing")
_MACHINERY = ("__new__", "__del__", "__init_sub", "__class_", "__getattr", "__setattr", "__delattr")


class Interface(Record):
    """How the reference's function or method is called. The template shows as much."""

    kind: str  # the name of its type in the class, such as "function" or "property"
    positional: list[str]
    keyword_only: list[str]
    required: list[str]
    is_variadic: bool


class Question(Message):
    """A call of a function, or of a class's method. Without values, it asks for the interfaces."""

    name: str
    method: str = ""
    values: Parcel | None = None
    keywords: list[str] = []  # the names by which the last values are passed
    generators: dict[str, bytes] = {}  # the states of the global generators, if it draws from them
    backward: bytes = b""  # the number of a tensor in the answer, and the gradient at it
    is_returned: bool = False  # it is no question, but what a callback gave


class Answered(Message):
    """Empty if the reference failed, since its errors could tell of its code."""

    values: Parcel | None = None
    interfaces: dict[str, Interface] = {}  # by method, with "" for a function
    generators: dict[str, bytes] = {}  # the states of those that it drew from
    needs_generators: bool = False  # it must be asked again, with their states
    is_callback: bool = False  # it is no answer yet: the values are a function and its arguments
    gradients: bytes = b""  # for `backward`, at each tensor of the question that has one


CallBack = Callable[[Answered], Question]
Ask = Callable[[Question, CallBack], Answered]
questions, answers = msgpack.Decoder(Question), msgpack.Decoder(Answered)


class Unanswered(Exception):
    """The call cannot be honoured as it was made."""


class _Sealed:
    """Takes the place of an attribute that is not plain data, and so stayed on the other side."""

    def __deepcopy__(self, memo: object) -> _Sealed:
        return self


class _PassedFunction(_Sealed):
    """In the reference's process, takes the place of a function that was an argument."""

    def __init__(self, side: Side) -> None:
        self._side = side

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        exchange, call_back = self._side.answering[-1]
        values = exchange.sent([self, tuple(keywords), *args, *keywords.values()])
        returned = call_back(Answered(values, is_callback=True))
        if returned.values is None:
            raise Unanswered
        return exchange.received(returned.values)[0]


class Side:
    """What one side knows of the objects that have crossed, each under a number."""

    def __init__(self, is_student: bool) -> None:
        self.is_student = is_student
        self.classes: dict[str, type] = {}  # those that are stood in for
        self.objects: dict[int, Any] = {}
        self.numbers: dict[int, int] = {}  # by id
        self.caches: dict[int, Any] = {}  # by id: private parts of the student's results
        self.functions: set[int] = set()  # the ids of those that were arguments
        self.answering: list[tuple[Exchange, CallBack]] = []  # the calls under way
        self._serials = itertools.count(int(is_student), 2)

    def number_of(self, value: Any) -> int:
        if id(value) not in self.numbers:
            self.keep(next(self._serials), value)
        return self.numbers[id(value)]

    def keep(self, number: int, value: Any) -> None:
        self.objects[number], self.numbers[id(value)] = value, number

    def class_name(self, value: Any) -> str:
        """Which of `classes` the value is, or is an instance of with the reference's attributes."""
        for name, kind in self.classes.items():
            if value is kind:
                return name
            if type(value) is kind and not self.is_student:
                vars(value)[MARK] = name
        name = getattr(value, "__dict__", {}).get(MARK, "")
        return name if name in self.classes else ""

    def overridden(self, value: Any, name: str) -> list[str]:
        """The attributes that a subclass defines, where the reference would not find them."""
        order = type(value).__mro__
        subclasses = order[: order.index(self.classes[name])] if self.is_student else ()
        return sorted({attribute for subclass in subclasses for attribute in vars(subclass)})

    def blank(self, name: str, overridden: list[str]) -> Any:
        kind = self.classes[name]
        if overridden:
            known = {*methods_of(kind), *(key for key in dir(kind) if not key.startswith("__"))}
            refused = dict.fromkeys(known.intersection(overridden), property(_refuse))
            kind = type(name, (kind,), refused)
        return object.__new__(kind)


def _refuse(*arguments: Any) -> NoReturn:
    raise Unanswered


def no_callback(callback: Answered) -> Question:
    return Question("", is_returned=True)


class Exchange(Mirror):
    """One side of one call. The mirror carries back whatever the reference changed in place."""

    def __init__(self, side: Side) -> None:
        super().__init__(leads=side.is_student)
        self._side, self._sending = side, list[Any]()
        self._instances: set[int] = set()
        self._has_sealed = self._refuses_sealed = False
        self.inputs: list[Any] = []  # the tensors of the question that have gradients
        self.backward: Callable[..., Sequence[Any]] | None = None  # from a tensor of the answer

    def sent(self, values: list[Any]) -> Parcel:
        # Packing adds each instance that it meets to this list, followed by its attributes.
        self._sending = [len(values), *values]
        parcel = self.pack(self._sending)
        self._note_question(self._sending)
        if self._has_sealed:  # which only attributes may be
            self._met, self._refuses_sealed = None, True
            self.encode(values)
            self._refuses_sealed = False
        return parcel

    def received(self, parcel: Parcel) -> list[Any]:
        count, *values = self.unpack(parcel)
        self._note_question(values)
        for instance, attributes in zip(values[count::2], values[count + 1 :: 2]):
            if isinstance(instance, tuple(self._side.classes.values())):
                object.__setattr__(instance, "__dict__", attributes)
        return values[:count]

    def _note_question(self, values: list[Any]) -> None:
        if not self.in_use:
            self.in_use.append(values)
            self.inputs = [each for each, _ in self.shared_in(values) if tensors.is_tracked(each)]

    def call_back(self, callback: Answered) -> Question:
        """Without values if the function failed. The student's own code then meets that error."""
        returned = Question("", is_returned=True)
        with contextlib.suppress(BaseException):  # the reference must never be left waiting
            assert callback.values is not None
            function, keywords, *arguments = self.received(callback.values)
            result = applied(function, arguments, list(keywords))
            if not any(map(tensors.is_tracked, [result, *arguments])):
                returned.values = self.sent([result])
        return returned

    def gradients(self, number: int, upstream: Any) -> list[Any]:
        return tensors.gradients(self._recent[number].value, upstream, *self.inputs)

    def arrived(self, number: int, value: Any) -> Any:
        if not tensors.is_result(value):
            return value
        if self.backward is None:
            return value.detach().requires_grad_()
        return tensors.tied(value, self.inputs, partial(self.backward, number))

    def is_copied(self, value: Any) -> bool:
        return not (is_own_subclass(value) or id(value) in self._side.caches)

    def referred(self, value: Any) -> msgpack.Ext:
        side = self._side
        name = side.class_name(value)
        if not name and (id(value) in side.functions or isinstance(value, _PassedFunction)):
            return msgpack.Ext(OBJECT, msgpack.encode((side.number_of(value), "", ["__call__"])))
        if not name and self._refuses_sealed:
            raise Unsendable("it is not plain data")
        self._has_sealed |= not name
        if name and isinstance(value, type):
            return msgpack.Ext(OBJECT, msgpack.encode((None, name, [])))
        number = side.number_of(value)
        if name and number not in self._instances:
            self._instances.add(number)
            self._sending += [value, vars(value)]
        overridden = side.overridden(value, name) if name else []
        return msgpack.Ext(OBJECT, msgpack.encode((number, name, overridden)))

    def built(self, code: int, data: memoryview) -> Any:
        if code != OBJECT:
            return super().built(code, data)
        side = self._side
        number, name, overridden = msgpack.decode(data, type=tuple[int | None, str, list[str]])
        if number is None:
            return side.classes[name]
        if number not in side.objects:
            if name:
                side.keep(number, side.blank(name, overridden))
                vars(side.objects[number])[MARK] = name
            else:
                side.keep(number, _PassedFunction(side) if overridden else _Sealed())
        if name:
            self._instances.add(number)
        return side.objects[number]


class Answerer:
    """The reference's side. It answers for the given names, and nothing else."""

    def __init__(self, graded: dict[str, Graded], targets: dict[str, Any]) -> None:
        self._graded, self._side = graded, Side(is_student=False)
        self._generators = SharedGenerators()
        self._generators.moved()
        self._functions: dict[str, dict[str, Any]] = {}  # by name, then by method
        for name, target in targets.items():
            self._functions[name] = {}
            if not isinstance(target, type):
                self._functions[name][""] = target
            elif keeps_state_in_attributes(target):
                self._side.classes[name] = target
                methods = {"__init__": no_arguments, **methods_of(target)}
                self._functions[name] = {k: m for k, m in methods.items() if _is_public(k)}

    def answer(self, question: Question, call_back: CallBack) -> Answered:
        exchange = Exchange(self._side)
        self._side.answering.append((exchange, call_back))
        try:
            functions = self._functions[question.name]
            if question.values is None:
                kind = self._side.classes.get(question.name)
                return Answered(None, {k: _interface(f, kind, k) for k, f in functions.items()})
            self._generators.follow(question.generators)
            values = exchange.received(question.values)
            result = applied(functions[question.method], values, question.keywords)
            if private := self._graded[question.name].private:
                result = with_parts(result, {at: _if_made_of(values, result[at]) for at in private})
            moved = self._generators.moved()
            if moved and not question.generators:
                return Answered(needs_generators=True)
            answered = Answered(exchange.sent([result]), generators=moved)
            if question.backward:
                return Answered(gradients=encode(exchange.gradients(*decode(question.backward))))
            return answered
        except Exception:
            return Answered()
        finally:
            self._side.answering.pop()


def methods_of(kind: type) -> dict[str, FunctionType]:
    """The functions in a class and its bases, with a property's setter under "name="."""
    found: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        for name, member in vars(base).items() if base.__module__ not in _PLAIN_BASES else ():
            if isinstance(member, property):
                found[name], found[f"{name}="] = member.fget, member.fset
            elif isinstance(member, (classmethod, staticmethod)):
                found[name] = member.__func__
            else:
                found[name] = member
    return {name: member for name, member in found.items() if type(member) is FunctionType}


def keeps_state_in_attributes(kind: type) -> bool:
    """A library's base class, such as dict or a torch module, has state that would not cross."""
    for base in kind.__mro__[:-1]:
        is_library = "-packages" in getattr(inspect.getmodule(base), "__file__", "")
        if is_library or base.__module__ == "builtins" or vars(base).get("__slots__"):
            return False
    return bool(kind.__dictoffset__)


def _is_public(method: str) -> bool:
    is_special = method.startswith("__") and method.endswith("__")
    return not method.startswith(_MACHINERY if is_special else "_")


def no_arguments(self: object) -> None:
    """The `__init__` of a class that defines none."""


def _interface(function: Any, kind: type | None, method: str) -> Interface:
    member = inspect.getattr_static(kind, method.removesuffix("=")) if kind else function
    interface = Interface(type(member).__name__, [], [], [], False)
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            interface.is_variadic = True
            continue
        is_keyword = parameter.kind is parameter.KEYWORD_ONLY
        (interface.keyword_only if is_keyword else interface.positional).append(name)
        if parameter.default is parameter.empty:
            interface.required.append(name)
    return interface


def _if_made_of(arguments: list[Any], cache: Any) -> Any:
    """A cache that only repeats the arguments gives nothing away. Any other is withheld."""
    items = cache if type(cache) is tuple else [cache]
    known = {id(argument) for argument in arguments}
    return cache if all(id(item) in known for item in items) else None


def with_parts(result: Any, parts: dict[int, Any]) -> Any:
    items = [parts.get(index, item) for index, item in enumerate(result)]
    return result._make(items) if hasattr(result, "_make") else tuple(items)
