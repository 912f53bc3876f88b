"""Running one of the submission's scripts as a command line would."""

from __future__ import annotations

import contextlib
import gc
import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping

from . import salvage
from .faults import Stop
from .loader import Loader
from .protocol import Fault, Frame


class ScriptError(Exception):
    """A script exited with a status other than 0."""


def script_module(script: str) -> str:
    return script.removesuffix(".py").replace("/", ".")


def run_script(
    loader: Loader, script: str, arguments: list[str], inputs: dict[str, str], outputs: list[str]
) -> dict[str, str | None]:
    """Runs `python script arguments` among the input files, and returns the files it wrote."""
    module = script_module(script)
    if module not in loader.order.modules:
        raise Stop(Fault("unwritten", loader.order.absent[module]))
    file = loader.order.modules[module]
    path = os.path.join(loader.root, *file.split("/"))
    source = loader.order.files[file].decode()
    for damage in salvage.parse(source):
        if isinstance(damage, salvage.Damage):
            raise Stop(Fault("syntax", damage.message, [Frame(file, damage.line)]))

    def main() -> None:
        namespace = {"__name__": "__main__", "__file__": path, "__builtins__": loader.builtins}
        try:
            exec(compile(source, path, "exec", dont_inherit=True), namespace)
        finally:
            flush_open_files()

    order = loader.order
    given = {name: order.files[order.home + name] for name in order.given_files}
    with _own_imports(loader):
        files: dict[str, str | bytes] = {**given, **inputs}
        return run_among_files(main, [script, *arguments], files, outputs, order.result_bytes)


def flush_open_files() -> None:
    """As a real exit does. The collector might close a file's layers in the wrong order."""
    for item in gc.get_objects():
        if type(item) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):
                item.flush()


@contextlib.contextmanager
def _own_imports(loader: Loader) -> Iterator[None]:
    """Forgets the student's modules that a run imported: they may read sys.argv or keep state.

    Those loaded before it stay, because calls of graded functions are traced through them.
    """
    before = set(loader.modules)
    try:
        yield
    finally:
        imported = [loader.modules.pop(file) for file in loader.modules.keys() - before]
        for name, module in list(sys.modules.items()):
            if any(module is own for own in imported):
                del sys.modules[name]


def run_among_files(
    main: Callable[[], object],
    command: list[str],
    inputs: Mapping[str, str | bytes],
    outputs: list[str],
    limit: int,
) -> dict[str, str | None]:
    before = os.getcwd(), sys.argv
    with tempfile.TemporaryDirectory(prefix="numgrade-", ignore_cleanup_errors=True) as folder:
        os.chdir(folder)
        sys.argv = command
        try:
            for name, data in inputs.items():
                os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
                with open(name, "wb") as given:
                    given.write(data.encode() if isinstance(data, str) else data)
            try:
                main()
            except SystemExit as ending:
                if ending.code:
                    said = f"the script gave up with sys.exit({ending.code!r:.200})"
                    raise ScriptError(said).with_traceback(ending.__traceback__) from None
            # An error in closing a file is silent, so a full disk would pass for a short output.
            with tempfile.TemporaryFile(buffering=0, dir=folder) as spare:
                spare.write(b"room")
            return {name: _read(name, limit) for name in outputs}
        finally:
            os.chdir(before[0])
            sys.argv = before[1]


def _read(name: str, limit: int) -> str | None:
    if not os.path.isfile(name):
        return None
    with open(name, encoding="utf-8-sig", errors="replace") as written:
        return written.read(limit + 1)
