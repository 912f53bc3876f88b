"""What a submission gets when it imports a library: a warm one, an inert one, or a refusal."""

from __future__ import annotations

import contextlib
import dis
import gc
import importlib.machinery
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from ..upload.sources import is_code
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
_IMPORT_MACHINERY = rb"meta_path|sys\.modules|import_module|__import__|spec_from_|FileLoader|ctypes"
_LATE_IMPORTS = {
    "torch.fx.experimental.symbolic_shapes": rb"\.backward\(\s*[^)\s]|\bgrad\(|gradcheck",
    "torch._dynamo": rb"\boptim\b|\bfunc\b|vmap|checkpoint|\bcompile\b",
}


def restore_numpy_names() -> None:
    for old, new in _NUMPY_RENAMES.items():
        if hasattr(np, new):  # the self-check also runs on NumPy 1.26
            vars(np).setdefault(old, getattr(np, new))


def preload(available: list[str]) -> None:
    """Pays for a heavy library before any clock runs, and once for all the hosts of a grading."""
    if "torch" in available and "torch" not in sys.modules:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # a device's threads would not survive a fork
        collects = gc.isenabled()
        gc.disable()  # it would look at the new objects again and again, and free none
        with contextlib.suppress(ImportError):  # a submission that imports it meets this itself
            torch = importlib.import_module("torch")
            torch.set_num_threads(1)
            torch.nn.Linear(2, 2)(torch.ones(1, 2)).sum().backward()
        gc.freeze()
        if collects:
            gc.enable()


def late_imports(files: dict[str, bytes], available: list[str]) -> tuple[str, ...]:
    """What PyTorch would import in the middle of a call of this code. Together it takes seconds."""
    if "torch" not in available:
        return ()
    source = b"\n".join(data for name, data in files.items() if is_code(name))
    return tuple(module for module, cause in _LATE_IMPORTS.items() if re.search(cause, source))


def import_early(modules: Iterable[str]) -> None:
    for module in modules:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)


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
        _refuse(self.__name__)


def _refuse(name: str) -> NoReturn:
    reason = f"it hands the work to {name}, which this assignment does not allow"
    raise Disallowed(Fault("policy", reason))


def substitute_for(name: str, forbidden: Iterable[str]) -> type[Inert] | None:
    """The kind of module that a submission gets in place of this one, if not the real one."""
    if any(f"{name}.".startswith(f"{package}.") for package in forbidden):
        return Forbidden
    return Inert if name.partition(".")[0] in INERT_PACKAGES else None


def files_of(modules: Iterable[str], folders: list[str]) -> list[str]:
    """Leaves out a module that is loaded, since the library that loaded it may need more of it."""
    files = []
    for name in modules:
        if name in sys.modules:
            continue
        for folder in folders:
            stem = os.path.join(folder, *name.split("."))
            files += [stem + suffix for suffix in ("", *importlib.machinery.all_suffixes())]
            files.append(importlib.util.cache_from_source(f"{stem}.py"))
    return [os.path.realpath(path) for path in files if os.access(path, os.F_OK)]


def forbid(modules: Iterable[str], root: str) -> None:
    """Closes the ways round the import hook, for good, to the code in the folder `root`.

    Where there is Landlock, the kernel refuses the same files too.
    """
    closed = {path + os.sep: name for name in modules for path in files_of([name], sys.path)}

    def refuse_to_open(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(details[0], (str, bytes, os.PathLike)):
            path = os.path.realpath(os.fsdecode(details[0])) + os.sep
            for start, name in closed.items():
                if path.startswith(start):
                    _refuse(name)

    if closed:
        sys.addaudithook(refuse_to_open)  # which cannot be removed
    for name in modules:
        parent, _, attribute = name.rpartition(".")
        if attribute in getattr(sys.modules.get(parent), "__dict__", ()):
            _guard(sys.modules[parent], attribute, root)


def _guard(module: ModuleType, attribute: str, root: str) -> None:
    """Part of a library that is already loaded stays real for the library, but not for `root`."""

    def get(module: ModuleType) -> Any:
        if sys._getframe(1).f_code.co_filename.startswith(root + os.sep):
            return Forbidden(f"{module.__name__}.{attribute}")
        return vars(module)[attribute]

    def put(module: ModuleType, value: Any) -> None:
        vars(module)[attribute] = value

    module.__class__ = type("module", (type(module),), {attribute: property(get, put)})


def evasion_notes(files: Mapping[str, bytes], forbidden: Iterable[str]) -> list[str]:
    """Tells staff of code that may be out to get round the import policy."""
    notes = []
    for file, source in files.items():
        tool = re.search(_IMPORT_MACHINERY, source) if is_code(file) else None
        if not tool:
            continue
        for name in forbidden:
            if re.search(rb"\b%b\b" % re.escape(name.split(".")[-1].encode()), source):
                notes.append(
                    f"{file} uses {tool[0].decode()} and mentions {name}, which is forbidden. "
                    "Look whether it gets round the import policy."
                )
    return notes
