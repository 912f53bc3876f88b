"""`python -m grader`, as a student sees it."""

from __future__ import annotations

import argparse
import contextlib
import time
from pathlib import Path

from ..sandbox.interpreter import Process

WATCH_SECONDS = 0.4


def run(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m grader", description="Checks and packs your homework."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    check = commands.add_parser("check", help="grade your files on the public cases")
    check.add_argument("name", nargs="?", metavar="NAME", help="only this file or function")
    check.add_argument("--watch", action="store_true", help="check again whenever you save")
    check.add_argument(
        "--debug", action="store_true", help="open the debugger on the first failing call"
    )
    check.add_argument(
        "--live", action="store_true", help="also try your gradients on fresh random cases"
    )
    check.add_argument(
        "--html", type=Path, metavar="FILE", help="write a page with results and plots"
    )
    check.add_argument(
        "--json", type=Path, metavar="FILE", help="write the results in Gradescope's format"
    )
    commands.add_parser("pack", help="zip the files to upload")
    options = parser.parse_args(arguments)
    if options.command == "pack":
        from .pack import pack

        return pack()
    return _watch(options) if options.watch else _check(options)


def _check(options: argparse.Namespace) -> int:
    with contextlib.closing(Process()) as worker:  # it imports NumPy while this process does
        from ..files import write_atomically
        from ..report.terminal import Terminal
        from .handout import load

        handout = load()
        only = handout.named(options.name)
        upload = handout.read()
        result = handout.grade(upload, only, worker)
    withheld = 0 if only else handout.withheld
    Terminal().show(result, withheld, total=False)
    if options.json:
        from ..report.gradescope import results_json

        write_atomically(options.json, results_json(result, withheld))
    if options.html:
        from ..report.html import page
        from .figures import figures

        write_atomically(options.html, page(result, withheld, figures(handout, upload)).encode())
        print(f"\nWrote {options.html}")
    if options.live:
        from .live import advise

        print(f"\n{advise(handout, upload, only)}")
    if options.debug:
        from .debug import debug

        debug(handout, upload, result)
    has_failure = any(row.outcome != "passed" for row in result.rows)
    return int(has_failure or bool(handout.too_new(upload)))


def _watch(options: argparse.Namespace) -> int:
    from ..upload.sources import is_code
    from .handout import load

    handout, checked = load(), None
    while True:
        code = {name: data for name, data in handout.read().files.items() if is_code(name)}
        if code != checked:
            checked = code
            print(f"\n{' ' + time.strftime('%H:%M:%S') + ' ':=^60}\n")
            _check(options)
            print("\nWatching for changes. Ctrl-C stops.", flush=True)
        time.sleep(WATCH_SECONDS)
