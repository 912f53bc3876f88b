"""The global random generators: seeding them, and keeping those of two processes in step."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec import msgpack


class GlobalGenerator(NamedTuple):
    """How to seed, read and set the generator of one module. A state may come from a worker."""

    seed: Callable[[Any], object]
    state: Callable[[Any], bytes]
    restore: Callable[[Any, bytes], object]


def _numpy_state(module: Any) -> bytes:
    _, keys, *rest = module.get_state()
    return msgpack.encode((keys.tobytes(), *rest))


def _restore_numpy(module: Any, state: bytes) -> None:
    keys, position, *gaussian = msgpack.decode(state, type=tuple[bytes, int, int, float])
    if not 0 <= position <= 624:  # NumPy takes this offset into its buffer on trust
        raise ValueError("not a generator's state")
    module.set_state(("MT19937", np.frombuffer(keys, np.uint32), position, *gaussian))


def _restore_python(module: Any, state: bytes) -> None:
    module.setstate(msgpack.decode(state, type=tuple[int, tuple[int, ...], float | None]))


_GENERATORS = {
    random.__name__: GlobalGenerator(
        lambda module: module.seed(0),
        lambda module: msgpack.encode(module.getstate()),
        _restore_python,
    ),
    np.random.__name__: GlobalGenerator(
        lambda module: module.seed(0), _numpy_state, _restore_numpy
    ),
    "torch": GlobalGenerator(
        lambda torch: torch.default_generator.manual_seed(0),
        lambda torch: torch.get_rng_state().numpy().tobytes(),
        lambda torch, state: torch.set_rng_state(torch.tensor(np.frombuffer(state, np.uint8))),
    ),
}


def _loaded() -> list[tuple[str, GlobalGenerator, Any]]:
    modules = sys.modules
    return [(name, each, modules[name]) for name, each in _GENERATORS.items() if name in modules]


def reseed() -> None:
    """Code that draws from the global generators then gets the same grade on every run."""
    for _, generator, module in _loaded():
        generator.seed(module)


class SharedGenerators:
    """Makes `np.random.seed(3)` on one side hold for the other, as it would in one process."""

    def __init__(self) -> None:
        self._agreed: dict[str, bytes] = {}

    def moved(self) -> dict[str, bytes]:
        """The states that have changed since both sides last knew them."""
        states = {name: generator.state(module) for name, generator, module in _loaded()}
        before, self._agreed = self._agreed, states
        return {name: state for name, state in states.items() if state != before.get(name)}

    def follow(self, states: dict[str, bytes]) -> None:
        for name, generator, module in _loaded():
            if name in states:
                generator.restore(module, states[name])
                self._agreed[name] = states[name]
