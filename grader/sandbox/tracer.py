"""Seeing which graded functions and classes a check reaches, and diverting those at fault.

A function's code is swapped in place, so every reference to it is covered: an import under
another name, a default argument, a dispatch table, a closure.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .answerer import Ask, methods_of
from .faults import Stop
from .protocol import Begin, Called, Fault, Graded
from .stand_in import StandIns


class Tracer:
    """Holds a trap for each graded function and method, and sets the traps for each check."""

    def __init__(self, graded: dict[str, Graded], tell: Callable[[Called], None], ask: Ask) -> None:
        self.graded, self._tell = graded, tell
        self.check = Begin("", 0)
        self.functions: dict[str, Any] = {}  # what a call of each name runs
        self.stand_ins = StandIns(graded, ask, self.note)
        self._traps: dict[FunctionType, _Trap] = {}
        self._told: set[tuple[str, bool]] = set()

    def install(self, found: dict[str, Any], modules: list[ModuleType]) -> None:
        """`found` is what the submission has under each graded name."""
        self._traps, wrappers = {}, dict[int, FunctionType]()
        namespaces = [vars(module) for module in modules]
        classes = [item for item in found.values() if isinstance(item, type)]
        for name, item in found.items():
            functions = []
            if isinstance(item, type):
                # What it inherits from another graded class is that class's work.
                others = [base for base in item.__mro__[1:] if base in classes]
                inherited = [method for base in others for method in methods_of(base).values()]
                methods = (m for m in methods_of(item).values() if m not in inherited)
                closures = [m for m in vars(item).values() if getattr(m, "__closure__", None)]
                functions = [m for m in methods if _is_own(m, namespaces) or m in closures]
            elif callable(item):
                item = wrappers[id(item)] = wrappers.get(id(item)) or _swappable(item, namespaces)
                functions = [item]
            self.functions[name] = item
            for function in functions:
                self._traps.setdefault(function, _Trap(self, function)).names.append(name)

    def begin(self, check: Begin) -> None:
        self.check = check
        self._told.clear()
        for name in check.stand_ins:
            if isinstance(self.functions.get(name), type):
                self.stand_ins.replace_methods(name, self.functions[name])
        for trap in self._traps.values():
            if check.function not in trap.names or trap.is_needed():
                trap.set()
            else:
                trap.lift()

    def lift_all(self) -> None:
        for trap in self._traps.values():
            trap.lift()

    def stop_watching(self) -> None:
        """Lifts the traps that would only have reported a call."""
        for trap in self._traps.values():
            if not trap.is_needed():
                trap.lift()

    def note(self, name: str, stood_in: bool = False) -> None:
        if (name, stood_in) not in self._told:
            self._told.add((name, stood_in))
            self._tell(Called(name, stood_in))


class _Trap:
    """Takes the first call of one function, or every call if there is more to do than tell."""

    def __init__(self, tracer: Tracer, function: FunctionType) -> None:
        self.tracer, self.function = tracer, function
        self.names: list[str] = []  # two graded names may be bound to one function
        self.is_set = False
        self.own = FunctionType(
            function.__code__,
            function.__globals__,
            function.__name__,
            function.__defaults__,
            function.__closure__,
        )
        self.own.__kwdefaults__ = function.__kwdefaults__
        vars(self.own).update(vars(function))
        self._detour = _detour(len(function.__code__.co_freevars))

    def set(self) -> None:
        if not self.is_set:
            self.is_set = True
            self.function.__code__ = self._detour
            self.function.__kwdefaults__ = {"_trap": self._take}

    def lift(self) -> None:
        if self.is_set:
            self.is_set = False
            self.function.__code__ = self.own.__code__
            self.function.__kwdefaults__ = self.own.__kwdefaults__

    def is_needed(self) -> bool:
        """Whether its calls are refused or answered, or make caches that stand-ins must know."""
        check, graded = self.tracer.check, self.tracer.graded
        if check.stand_ins and any(graded[name].private for name in self.names):
            return True
        return any(name in check.halted or name in check.stand_ins for name in self._callees())

    def _callees(self) -> list[str]:
        return [] if self.tracer.check.function in self.names else self.names

    def _take(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        tracer, check = self.tracer, self.tracer.check
        for name in self._callees():
            tracer.note(name)
        for name in self._callees():
            if name in check.halted:
                raise Stop(Fault("halted", name))
            if name in check.stand_ins and tracer.functions[name] is self.function:
                return tracer.stand_ins.call(name, self.own, args, keywords)
        if self.is_needed():
            return tracer.stand_ins.run_own(self.names[0], self.own, args, keywords)
        self.lift()
        return self.function(*args, **keywords)


@lru_cache
def _detour(free_variables: int) -> CodeType:
    """Code that hands its arguments to a trap. It must close over as many cells as it replaces."""
    cells = "".join(f"cell{index}, " for index in range(free_variables))
    source = (
        f"def outer({cells}):\n"
        f"    def detour(*args, _trap, **keywords):\n"
        f"        if False: ({cells})\n"
        f"        return _trap(args, keywords)\n"
        f"    return detour.__code__\n"
    )
    namespace: dict[str, Any] = {}
    exec(source, namespace)
    return namespace["outer"](*range(free_variables))


def _is_own(function: Any, namespaces: list[dict[str, Any]]) -> bool:
    """Whether the submission defines it, perhaps by way of a library's decorator."""
    if type(function) is not FunctionType:
        return False
    if any(function.__globals__ is namespace for namespace in namespaces):
        return True
    return any(function.__module__ == namespace["__name__"] for namespace in namespaces)


def _swappable(item: Any, namespaces: list[dict[str, Any]]) -> FunctionType:
    """Wraps a ufunc, partial or library function, whose code is not ours to swap."""
    if _is_own(item, namespaces) or (type(item) is FunctionType and item.__closure__):
        return item

    def wrapper(*args: Any, **keywords: Any) -> Any:
        return item(*args, **keywords)

    for namespace in namespaces:
        namespace.update({name: wrapper for name, value in namespace.items() if value is item})
    assert isinstance(wrapper, FunctionType)
    return wrapper
