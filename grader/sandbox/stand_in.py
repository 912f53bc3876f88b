"""Seeing which graded functions a check calls, and replacing the ones at fault.

A function's code is swapped in place, so every reference to it is covered: an import under
another name, a default argument, a dispatch table, a closure.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .faults import Stop
from .protocol import Begin, Fault


class Unanswered(Exception):
    """The reference does not take these arguments."""


class Tracer:
    def __init__(
        self, on_call: Callable[[str, bool], None], ask: Callable[[str, list[Any]], Any]
    ) -> None:
        self.on_call, self.ask = on_call, ask
        self.check = Begin("", 0)
        self.functions: dict[str, Any] = {}
        self._traps: list[_Trap] = []

    def install(
        self, functions: dict[str, tuple[Any, list[int]]], modules: list[ModuleType]
    ) -> None:
        traps: dict[int, _Trap] = {}
        for name, (function, ranks) in functions.items():
            if isinstance(function, type) or not callable(function):
                self.functions[name] = function
                continue
            if id(function) not in traps:
                traps[id(function)] = _Trap(self, _as_function(function, modules))
            traps[id(function)].ranks[name] = ranks
            self.functions[name] = traps[id(function)].function
        self._traps = list(traps.values())

    def begin(self, check: Begin) -> None:
        self.check = check
        for trap in self._traps:
            if trap.sprung:
                trap.arm()


class _Trap:
    """Stands in for one function until its first call, or for good if it is stubbed."""

    def __init__(self, tracer: Tracer, function: FunctionType) -> None:
        self.tracer, self.function = tracer, function
        self.ranks: dict[str, list[int]] = {}  # two graded names may be bound to one function
        self.signature: inspect.Signature | None = None
        self.own = FunctionType(
            function.__code__,
            function.__globals__,
            function.__name__,
            function.__defaults__,
            function.__closure__,
        )
        self.own.__kwdefaults__ = function.__kwdefaults__
        vars(self.own).update(vars(function))
        detour = _detour(len(function.__code__.co_freevars))
        constants = tuple(self if item == "trap" else item for item in detour.co_consts)
        self.detour = detour.replace(co_consts=constants)
        self.arm()

    def arm(self) -> None:
        self.function.__code__ = self.detour
        self.sprung = self.stood_in = False

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        check = self.tracer.check
        others = [] if check.function in self.ranks else list(self.ranks)
        if not self.sprung:
            self.sprung = True
            for name in others:
                self.tracer.on_call(name, False)
        for name in others:
            if name in check.halted:
                raise Stop(Fault("halted", name))
            if name in check.stand_ins:
                given = self._positional(args, kwargs, name)
                with contextlib.suppress(Unanswered):
                    return self._asked(name, given)
                with contextlib.suppress(Unanswered, ValueError):
                    return self._asked(name, list(map(_as_documented, given, self.ranks[name])))
                return self.own(*args, **kwargs)
        self.function.__code__ = self.own.__code__
        return self.function(*args, **kwargs)

    def _asked(self, name: str, arguments: list[Any]) -> Any:
        value = self.tracer.ask(name, arguments)
        if not self.stood_in:
            self.stood_in = True
            self.tracer.on_call(name, True)
        return value

    def _positional(self, args: tuple[Any, ...], kwargs: dict[str, Any], name: str) -> list[Any]:
        """The reference's arguments, found through the student's own parameter names."""
        arity = len(self.ranks[name])
        if len(args) < arity:
            self.signature = self.signature or inspect.signature(self.own)
            bound = self.signature.bind(*args, **kwargs)
            bound.apply_defaults()
            # A function that is missing has no names of its own to go by.
            args = (*bound.args, *bound.kwargs.values())
        return list(args[:arity])


def _as_documented(argument: Any, rank: int) -> Any:
    """The student's own function may take a list for an array, or one row for a matrix."""
    return np.array(argument, ndmin=rank) if rank else argument


@lru_cache
def _detour(free_variables: int) -> CodeType:
    """Code that hands its arguments to a trap. It must close over as many cells as it replaces."""
    cells = "".join(f"cell{index}, " for index in range(free_variables))
    source = (
        f"def outer({cells}):\n"
        f"    def detour(*args, **kwargs):\n"
        f"        if False: ({cells})\n"
        f"        return 'trap'.run(args, kwargs)\n"
        f"    return detour.__code__\n"
    )
    namespace: dict[str, Any] = {}
    exec(source, namespace)
    return namespace["outer"](*range(free_variables))


def _as_function(callable_: Any, modules: list[ModuleType]) -> FunctionType:
    """Wraps a ufunc, partial or library function, whose code is not ours to swap."""
    namespaces = [vars(module) for module in modules]
    if type(callable_) is FunctionType and (
        callable_.__closure__ or any(callable_.__globals__ is own for own in namespaces)
    ):
        return callable_

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return callable_(*args, **kwargs)

    for namespace in namespaces:
        namespace.update({name: wrapper for name, item in namespace.items() if item is callable_})
    assert isinstance(wrapper, FunctionType)
    return wrapper
