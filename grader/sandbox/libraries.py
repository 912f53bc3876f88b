"""What a submission gets when it imports a library: a warm one, an inert one, or a refusal."""

from __future__ import annotations

import contextlib
import dis
import importlib
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from .faults import Disallowed
from .protocol import Fault

# Nobody sees a grader's plots, and real ones cost seconds or wait for a window to be closed.
INERT_PACKAGES = ("matplotlib", "mpl_toolkits", "pylab", "seaborn", "plotly", "IPython")
# Gone from one NumPy release or another, and the student's release may not be the grader's.
_NUMPY_RENAMES = {
    "Inf": "inf",
    "Infinity": "inf",
    "infty": "inf",
    "NaN": "nan",
    "PINF": "inf",
    "alltrue": "all",
    "complex_": "complex128",
    "cumproduct": "cumprod",
    "float_": "float64",
    "mat": "asmatrix",
    "product": "prod",
    "round_": "round",
    "row_stack": "vstack",
    "sometrue": "any",
    "trapz": "trapezoid",
}


def restore_numpy_names() -> None:
    for old, new in _NUMPY_RENAMES.items():
        if hasattr(np, new):  # the self-check also runs on NumPy 1.26
            vars(np).setdefault(old, getattr(np, new))


def preload(available: list[str]) -> None:
    """Pays for a heavy library before any clock runs, and once for all the hosts of a grading."""
    if "torch" in available and "torch" not in sys.modules:
        with contextlib.suppress(ImportError):  # a submission that imports it meets this itself
            _warm_up_torch()


def _warm_up_torch() -> None:
    """Its first backward pass and its first optimizer each import seconds' worth of modules."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # a device's threads would not survive a fork
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)
    layer = torch.nn.Linear(2, 2)
    optimizer = torch.optim.Adam(layer.parameters())
    layer(torch.ones(1, 2)).backward(torch.ones(1, 2))
    optimizer.step()


class Inert(ModuleType):
    """Accepts any attribute, call, index or unpacking, and does nothing."""

    __path__: list[str] = []  # noqa: RUF012 - marks it as a package

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self

    __getitem__ = __setitem__ = __enter__ = __call__

    def __exit__(self, *details: object) -> None:
        pass

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (type("Base", (), {}),)

    def __iter__(self) -> Iterator[Any]:
        # `fig, (left, right) = plt.subplots(1, 2)` must get as many items as it unpacks.
        caller = sys._getframe(1)
        operation, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
        return iter([self] * (count if dis.opname[operation] == "UNPACK_SEQUENCE" else 0))


class Forbidden(Inert):
    """May be imported, so that an unused import costs nothing, but refuses to be called."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        reason = f"it hands the work to {self.__name__}, which this assignment does not allow"
        raise Disallowed(Fault("policy", reason))
