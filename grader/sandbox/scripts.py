"""Running one of the submission's scripts as a command line would."""

from __future__ import annotations

import gc
import os
import sys
import tempfile
from collections.abc import Callable

from . import salvage
from .faults import Stop
from .loader import Loader
from .protocol import Fault, Frame


def run_script(
    loader: Loader, script: str, arguments: list[str], inputs: dict[str, str], outputs: list[str]
) -> dict[str, str | None]:
    """Runs `python script arguments` among the input files, and returns the files it wrote."""
    module = script.removesuffix(".py")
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
        exec(compile(source, path, "exec", dont_inherit=True), namespace)

    return run_among_files(main, [script, *arguments], inputs, outputs, loader.order.result_bytes)


def run_among_files(
    main: Callable[[], object],
    command: list[str],
    inputs: dict[str, str],
    outputs: list[str],
    limit: int,
) -> dict[str, str | None]:
    before = os.getcwd(), sys.argv
    with tempfile.TemporaryDirectory(prefix="numgrade-", ignore_cleanup_errors=True) as folder:
        os.chdir(folder)
        sys.argv = command
        try:
            for name, text in inputs.items():
                with open(name, "w", encoding="utf-8", newline="") as given:
                    given.write(text)
            try:
                main()
            except SystemExit as ending:
                if ending.code:
                    raise
            gc.collect()  # a real exit would flush the files that the script never closed
            return {name: _read(name, limit) for name in outputs}
        finally:
            os.chdir(before[0])
            sys.argv = before[1]


def _read(name: str, limit: int) -> str | None:
    if not os.path.isfile(name):
        return None
    with open(name, encoding="utf-8-sig", errors="replace") as written:
        return written.read(limit + 1)
