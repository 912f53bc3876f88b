"""The staff's command line. Each command imports only what it needs."""

from __future__ import annotations

import argparse
import contextlib
import gc
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import AuthorError, Refusal
from .locating import BUILT_IN, has_own_engine, locate

if TYPE_CHECKING:
    from .assignment import Assignment
    from .result import Result
    from .sandbox.forkserver import ForkServer


def run(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    if options.command in (_grade, _batch) and not options.path.exists():
        raise Refusal(f"{options.path} does not exist.")
    if "assignment" in options:
        options.assignment = locate(options.assignment, getattr(options, "path", None))
        if has_own_engine(options.assignment):
            from .pinned import run_pinned

            return run_pinned(options.assignment, arguments, bool(vars(options).get("scheduler")))
    return options.command(options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("grader", description="Grades numerical homework.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument(
        "--assignment",
        type=_path,
        metavar="DIR",
        help="its folder, or a built autograder.zip (default: this folder if it has an "
        "assignment.toml, else the built-in homework)",
    )
    common.add_argument("--units", metavar="A,B", help="these units, or `all`")
    common.add_argument(
        "--trusted", action="store_true", help="run code unconfined, with your own rights"
    )

    def command(
        action: object, name: str, text: str, staff: bool = True
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(name, parents=[common] * staff, help=text, description=text)
        added.set_defaults(command=action)
        return added

    grade = command(_grade, "grade", "grade one submission")
    grade.add_argument(
        "path", type=_path, metavar="PATH", help="a folder, zip, .py file or notebook"
    )
    grade.add_argument(
        "--json", type=_path, metavar="FILE", help="also write Gradescope's results.json"
    )
    grade.add_argument(
        "--metadata",
        type=_path,
        metavar="FILE",
        help="Gradescope's submission_metadata.json, for late and attempt policies",
    )
    grade.add_argument(
        "--preview",
        choices=["before-deadline", "after-deadline", "published"],
        help="show only what the student sees then",
    )

    build = command(_build, "build", "write autograder.zip and handout.zip")
    build.add_argument("--out", type=_path, required=True, metavar="DIR")

    validate = command(_validate, "validate", "prove the assignment fit to release")
    validate.add_argument(
        "--quick", action="store_true", help="only the part that `build` insists on"
    )
    validate.add_argument(
        "--confirm-hints",
        action="store_true",
        help="the hints that were set aside after a change of the reference are still true",
    )

    batch = command(_batch, "batch", "grade a Gradescope export or a folder of submissions")
    batch.add_argument("path", type=_path, metavar="PATH")
    batch.add_argument("--out", type=_path, required=True, metavar="DIR")
    batch.add_argument(
        "--against",
        type=_path,
        metavar="DIR",
        help="an earlier batch to compare with (default: the export's scores)",
    )
    batch.add_argument(
        "--due", metavar="TIME", help="for the late policy, such as 2027-02-26T23:59-05:00"
    )
    batch.add_argument("--scheduler", metavar="ADDRESS", help="grade on this Dask cluster")

    new = command(_new, "new", "start an assignment of your own", staff=False)
    new.add_argument("folder", type=_path, metavar="DIR")
    new.add_argument(
        "--from-built-in", action="store_true", help="start from a copy of the built-in homework"
    )

    template = command(_template, "template", "write the files that students start from")
    template.add_argument("--out", type=_path, required=True, metavar="DIR")
    return parser


def _assignment(options: argparse.Namespace) -> Assignment:
    from .assignment import Assignment

    os.chdir(options.assignment.anchor)  # new interpreters import from the current folder
    return Assignment(options.assignment, options.units)


def _path(text: str) -> Path:
    return Path(text).absolute()


@contextlib.contextmanager
def _early_fork_server(trusted: bool) -> Iterator[ForkServer | None]:
    """Forked once NumPy is loaded and before anything of the assignment is."""
    gc.disable()  # imports make many objects and no garbage
    # Both sides need these, and what is imported before the fork is imported once.
    import hashlib, tempfile, traceback, numpy  # noqa: E401, F401, I001

    from .sandbox import protocol  # noqa: F401
    from .upload import sources  # noqa: F401
    from .values import codec  # noqa: F401
    from .sandbox.forkserver import ForkServer

    if trusted:
        yield None
    else:
        with contextlib.closing(ForkServer(by_fork=True)) as server:
            yield server


def _grade(options: argparse.Namespace) -> int:
    with _early_fork_server(options.trusted) as server:
        from .files import write_atomically
        from .grading import Grader
        from .report.summary import SHOWN_AT
        from .report.terminal import Terminal
        from .sandbox.interpreter import cores

        gc.freeze()
        gc.enable()
        assignment = _assignment(options)
        secrets = [path for path in (options.metadata,) if path]
        grader = Grader(assignment, server, secrets, min(cores(), 2))
        settings = assignment.settings
        if options.json:  # imported now, while the fork server is still getting ready
            from .report.gradescope import results_json

        def grade() -> Result:
            return grader.grade(grader.read(options.path), draw=bool(options.json))

        def save_meanwhile(result: Result) -> None:
            if options.json and (options.json.is_file() or not options.json.exists()):  # no pipe
                write_atomically(options.json, results_json(result))

        if options.metadata:
            from .cohort.policies import under_policies

            result = under_policies(options.metadata, settings, grade, save_meanwhile)
        else:
            result = grade()
        if options.json:
            write_atomically(options.json, results_json(result))
        Terminal().show(result, shown=SHOWN_AT.get(options.preview))
    return 0


def _validate(options: argparse.Namespace) -> int:
    from .release.validate import validate

    try:
        assignment = _assignment(options)
        assignment.confirms_hints = options.confirm_hints
        return 0 if validate(assignment, options.trusted, options.quick) else 1
    except AuthorError as problem:
        print(f"Not fit to release. {problem}")
        return 1


def _build(options: argparse.Namespace) -> int:
    from .release.package import build

    return 0 if build(_assignment(options), options.out, options.trusted) else 1


def _template(options: argparse.Namespace) -> int:
    from .release.start import write_templates

    write_templates(_assignment(options), options.out)
    return 0


def _batch(options: argparse.Namespace) -> int:
    from .cohort.batch import run_batch
    from .text import printable

    assignment = _assignment(options)
    if assignment.folder == BUILT_IN:
        print("This is the built-in homework. For your own, pass --assignment DIR.")
    print(f"Grading {printable(assignment.settings.title, 200)}")
    run_batch(
        assignment,
        options.path,
        options.out,
        trusted=options.trusted,
        against=options.against,
        due=options.due,
        scheduler=options.scheduler,
    )
    return 0


def _new(options: argparse.Namespace) -> int:
    from .release.start import start

    start(options.folder, options.from_built_in)
    return 0
