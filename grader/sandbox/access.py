"""What student code may do with an object of the staff's that was passed to it.

It may call it, index it and use its public attributes. A library's objects have public attributes
that lead anywhere: `gi_frame`, a dataset's `file`, a mock's `configure_mock`. So of what a library
defines, only plain data and a few harmless methods are open, and whatever the reference used.
"""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ..values import codec
from ..values.types import adapter_name, is_own_subclass
from .proxy import OPERATIONS

_SEALED = (types.ModuleType, types.FrameType, types.CodeType, types.TracebackType, types.CellType)
_CLOSED_OPERATIONS = ("backward", "copy", "deepcopy")
_HARMLESS_METHODS = {
    *("keys", "values", "items", "get", "send", "astype", "tolist", "item"),
    *("read", "readline", "readlines", "write", "flush", "seek", "tell", "getvalue"),
    *("fit", "predict", "predict_proba", "transform", "fit_transform", "score"),
    *("forward", "parameters", "named_parameters", "train", "eval", "zero_grad", "step"),
}
# What these hold was bound for the staff's own use, and was not passed.
_PRIVATE_CLASSES = ("functools.partial", "unittest.case.TestCase")
_HOLDERS = ("types.SimpleNamespace", "argparse.Namespace", "unittest.mock.NonCallableMock")
_SHARED_PACKAGES = ("builtins", "math", "cmath", "_operator", "numpy", "scipy", "torch")
_HEAP_TYPE = 1 << 9  # the flag of a class that a `class` statement made


def is_sealed(value: Any) -> bool:
    """Whether nothing at all may be done with it, wherever it turns up."""
    return isinstance(value, _SEALED) or (type(value) is dict and "__builtins__" in value)


def is_stored(target: Any, name: str) -> bool:
    """Whether reading this attribute runs no code, so that a worker need not ask for it twice."""
    if type(target).__getattribute__ is not object.__getattribute__ or hasattr(type(target), name):
        return False
    return name in getattr(target, "__dict__", ())


def library_name(value: Any) -> tuple[str, str] | None:
    """The module and name of a function such as `np.sin`, of which a worker has its own."""
    name, home = getattr(value, "__name__", None), getattr(value, "__module__", None)
    homes = ("numpy", "scipy.special") if isinstance(value, np.ufunc) else (home,)
    for module in homes:
        is_shared = isinstance(module, str) and module.partition(".")[0] in _SHARED_PACKAGES
        if is_shared and isinstance(name, str):
            assert module is not None
            if getattr(sys.modules.get(module), name, None) is value:
                return module, name
    return None


def checked_operation(
    operation: str, target: Any, reference_did: Callable[[str], bool]
) -> Callable[..., Any]:
    """The operation, as far as it is open. `reference_did` says whether it took a given step."""
    if is_sealed(target) or operation in _CLOSED_OPERATIONS or operation not in OPERATIONS:
        raise TypeError(f"A {type(target).__name__} of the grader's cannot be used in this way.")
    if operation == "getattr":
        return functools.partial(_attribute, reference_did)
    if operation in ("setattr", "delattr"):
        return functools.partial(_changed, reference_did, OPERATIONS[operation])
    if operation == "dir":
        return lambda target: [name for name in dir(target) if not name.startswith("_")]
    if operation in ("str", "repr", "format") and _is_from_library(target, f"__{operation}__"):
        return lambda target, *_: f"<{type(target).__name__}>"  # it may print what it holds
    return OPERATIONS[operation]


def _attribute(reference_did: Callable[[str], bool], target: Any, name: str) -> Any:
    if name in ("__doc__", "__dict__", "__module__"):  # `functools.wraps` asks for them
        return {} if name == "__dict__" else None
    if name in ("__name__", "__qualname__"):
        return str(getattr(target, name))
    if name.startswith("_"):
        raise _closed(target, name)
    value = getattr(target, name)
    if is_sealed(value):
        raise _closed(target, name)
    if not _is_of(target, _PRIVATE_CLASSES):
        is_harmless = name in _HARMLESS_METHODS and callable(value)
        if not _is_from_library(target, name) or is_harmless or _is_data(value):
            return value
    if reference_did(f"{type(target).__name__}.{name}"):
        return value
    raise _closed(target, name)


def _changed(
    reference_did: Callable[[str], bool], change: Any, target: Any, name: str, *value: Any
) -> None:
    """The staff's code may go on to call the object's methods, so those are never replaced."""
    if name.startswith("_") or callable(getattr(target, name, None)):
        raise _closed(target, name)
    is_open = not (_is_from_library(target, name) or _is_of(target, _PRIVATE_CLASSES))
    if not (is_open or reference_did(f"{type(target).__name__}.{name} set")):
        raise _closed(target, name)
    change(target, name, *value)


def _closed(target: Any, name: str) -> AttributeError:
    return AttributeError(f"The {type(target).__name__} that was passed does not offer `{name}`.")


def _is_from_library(target: Any, name: str) -> bool:
    """Whether a library defines this attribute, rather than the staff."""
    kind = target if isinstance(target, type) else type(target)
    for base in (*kind.__mro__, *type(target).__mro__):
        if name in vars(base):
            return is_library_class(base)
    return is_library_class(kind) and not _is_of(target, _HOLDERS)


def is_library_class(kind: type) -> bool:
    if not kind.__flags__ & _HEAP_TYPE:
        return True
    package = kind.__module__.partition(".")[0]
    if package in ("builtins", "__main__"):  # the body of a check is in no module
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in sys.stdlib_module_names or "-packages" in file


def _is_of(target: Any, classes: tuple[str, ...]) -> bool:
    return any(f"{base.__module__}.{base.__name__}" in classes for base in type(target).__mro__)


def _is_data(value: Any) -> bool:
    if adapter_name(value) == "dict" and is_own_subclass(value):  # such as an h5py file
        return False
    try:
        codec.encode(value)
    except codec.Unsendable:
        return False
    return True
