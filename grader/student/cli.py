"""`python -m grader`, as a student sees it. The engine is imported once a worker is starting."""

from __future__ import annotations

import argparse
import contextlib
import gc
import time
from pathlib import Path

from ..files import write_atomically, zipped
from ..sandbox.interpreter import Process
from ..text import listed, printable

WATCH_SECONDS = 0.4


def run(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m grader", description="Checks and packs your homework."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    check = commands.add_parser("check", help="grade your files on the public cases")
    check.add_argument("names", nargs="*", metavar="NAME", help="only these files or functions")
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
        return _pack()
    return _watch(options) if options.watch else _check(options)


def _check(options: argparse.Namespace) -> int:
    with contextlib.closing(Process()) as worker:  # it imports NumPy while this process does
        gc.disable()  # imports make many objects and no garbage
        from ..report.terminal import Terminal
        from .handout import load
        from .self_check import SelfCheck

        handout = load()
        gc.enable()
        checked = SelfCheck(handout, handout.read(), handout.named(options.names), worker)
    Terminal().show_self_check(checked.result)
    if options.json:
        from ..report.gradescope import results_json

        write_atomically(options.json, results_json(checked.result))
    if options.html:
        from ..report.html import page

        write_atomically(options.html, page(checked.result, checked.figures()).encode())
        print(f"\nWrote {options.html}")
    if options.live:
        from .live import advise

        print(f"\n{advise(checked)}")
    if options.debug:
        checked.debug()
    return 0 if checked.passed else 1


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


def _pack() -> int:
    from ..report.terminal import Terminal
    from .handout import ARCHIVE, FOLDER, files_to_upload, load

    handout = load()
    upload = handout.read()
    too_new, files = handout.too_new(upload), files_to_upload(upload)
    paragraphs = [*too_new, *upload.notices]
    if files:
        write_atomically(FOLDER / ARCHIVE, zipped(files))
        heading = f"Wrote {FOLDER / ARCHIVE}. Upload it to Gradescope. It holds:"
        paragraphs += ["\n  ".join([heading, *files]), *handout.left_out(upload, files)]
    if unfinished := [n for n in files if b"raise NotImplementedError" in upload.files[n]]:
        paragraphs.append(f"There are still unwritten functions in {listed(unfinished, 20)}.")
    print("\n\n".join(map(printable, paragraphs)), file=Terminal().stream)
    return 1 if upload.absent or too_new or not files else 0
