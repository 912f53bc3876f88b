"""Repeating a failing call under pdb, in this process, which may be a notebook's kernel."""

from __future__ import annotations

import contextlib
import io
import linecache
import pdb
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from typing import Any
from unittest import mock

from ..result import Row
from ..sandbox.calling import LiveCodec
from ..sandbox.libraries import substitute_for
from ..sandbox.loader import Loader
from ..sandbox.protocol import Load
from ..upload.sources import is_code
from ..values.functions import revived
from .handout import FOLDER


def debug_call(row: Row, order: Load) -> None:
    assert row.function is not None and row.failing_arguments is not None
    arguments = revived(LiveCodec().decode(row.failing_arguments))
    positional = len(arguments) - len(row.failing_keywords)
    keywords = dict(zip(row.failing_keywords, arguments[positional:]))
    print(
        f"\nDebugging {row.function} on its call above. `n` runs a line, `p NAME` prints a "
        "value, `c` continues and `q` quits.",
        flush=True,
    )
    with _imported(order):
        function = getattr(sys.modules[order.functions[row.function].module], row.function)
        try:
            pdb.runcall(function, *arguments[:positional], **keywords)
        except Exception as error:
            print(f"It raised {type(error).__name__}: {error}", flush=True)
            pdb.post_mortem(error.__traceback__)


@contextlib.contextmanager
def _imported(order: Load) -> Iterator[None]:
    """Imports the student's code as a worker does, and afterwards puts back what was imported."""
    code = {str(FOLDER / name): data for name, data in order.files.items() if is_code(name)}
    # What is graded of a notebook is not the text of its file, so pdb must be given the lines.
    lines = {
        path: (len(data), None, io.StringIO(data.decode(errors="replace")).readlines(), path)
        for path, data in code.items()
    }
    own = [name for name, module in list(sys.modules.items()) if _file_of(module) in code]
    set_aside = {name: sys.modules.pop(name) for name in own}
    loader = _DebugLoader(order, str(FOLDER), lambda reached: None)
    try:
        with mock.patch("sys.stdin", io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
            loader.load()
        with mock.patch.dict(linecache.cache, lines):
            yield
    finally:
        sys.meta_path.remove(loader)
        loader.forget()
        sys.modules.update(set_aside)


def _file_of(module: object) -> str | None:
    return getattr(module, "__dict__", {}).get("__file__")


class _DebugLoader(Loader):
    """Gives the substitutes for plotting and forbidden libraries to the student's code alone.

    A worker puts them in `sys.modules`, where they would break a notebook's plots for good.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if substitute_for(name, self.order.forbidden):
            return None
        return super().find_spec(name, path, target)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        wanted = name if fromlist else name.partition(".")[0]
        if not level and (substitute := substitute_for(wanted, self.order.forbidden)):
            return substitute(wanted)
        return super()._import(name, globals, locals, fromlist, level)
