"""The students' handout, and the proof that it gives nothing away."""

from __future__ import annotations

import ast
import sys
from collections.abc import Collection, Iterator
from importlib.metadata import packages_distributions
from pathlib import Path

from msgspec import msgpack

from ..assignment import Assignment
from ..authoring.build import LARGE_TIME_FACTOR
from ..authoring.template import GIVEN, solutions, texts_of
from ..config import FILE_NAME, Imports, Settings, given_paths
from ..errors import AuthorError
from ..files import list_tree, read_tree
from ..judge.grade import unfinished_rows
from ..judge.score import EDGE_SHARE, NEAR_SHARE
from ..kinds.choice import ChoiceTrial
from ..kinds.derivative import DerivativeTrial
from ..locating import PACKAGE
from ..report.html import templates as pages
from ..report.summary import WHEN_SHOWN
from ..student.handout import FILE, Handout
from ..text import listed, points
from ..upload.sources import fingerprint, is_code, python_of
from ..values import tolerances
from .subjects import templates

# The files and folders of the package that the self-check needs. Nothing else is handed out.
STUDENT_PARTS = (
    *("__init__.py", "__main__.py", "bank.py", "config.py", "errors.py", "files.py", "result.py"),
    *("text.py", "diagnosis", "judge", "kinds", "report", "sandbox", "student", "upload", "values"),
)
EXTRAS = "handout"  # among the checks; it has a folder for each unit that brings files
_NEEDS = [
    "numpy>=1.26",
    'tomli; python_version < "3.11"',
    "msgspec>=0.19",
    "pytest",
    "gradescope-utils",
    "hypothesis",
    "jinja2",
    "matplotlib",
]
_TESTS = '''"""`pytest` runs the same checks as `python -m grader check`."""

from grader.student.pytest_checks import (  # noqa: F401
    graded,
    selected,
    test_homework,
    test_python_version,
)
'''
_PYTEST_SETTINGS = """\
[pytest]
# These checks need none of what is turned off here, and start sooner without it.
addopts = --ignore=grader -p no:hypothesispytest -p no:unraisableexception
"""
_TELLING_LENGTH = 30  # shorter code turns up anywhere
_TELLING_LINE = 20  # likewise, of one line that the author marked as a solution


def handout_files(assignment: Assignment) -> dict[str, bytes]:
    handout, work = _public_part(assignment), templates(assignment)
    extras = _extras(assignment)
    files = {
        **work,
        "README.md": _statement(assignment, handout, work, list(extras)).encode(),
        "requirements.txt": requirements(assignment.settings.imports).encode(),
        "test_homework.py": _TESTS.encode(),
        "pytest.ini": _PYTEST_SETTINGS.encode(),
        **engine_files(STUDENT_PARTS),
        f"grader/student/{FILE}": msgpack.encode(handout),
    }
    extras_place = f"{assignment.settings.checks}/{EXTRAS} holds"
    for place, added in [
        (f"{FILE_NAME}: `given` names", assignment.given_files),
        (extras_place, extras),
    ]:
        if taken := sorted(added.keys() & files.keys()):
            raise AuthorError(f"{place} {taken[0]}, and the handout has its own file of that name.")
        files |= added
    require_no_secret(files, assignment)
    _require_no_solution_line(files, assignment)
    return files


def _public_part(assignment: Assignment) -> Handout:
    bank, settings = assignment.bank, assignment.settings
    public, withheld = [], dict.fromkeys(bank.functions, 0.0)
    for row in unfinished_rows(bank, settings):
        row.visibility = "visible"
        if row.hidden and row.function:
            withheld[row.function] += row.max_score
        else:
            public.append(row)
    # Only what the self-check needs: the rest of the settings can name students.
    shared = Settings(
        title=settings.title,
        python=settings.python,
        hints=settings.hints,
        limits=settings.limits,
        imports=settings.imports,
    )
    given = assignment.given_files
    code = [name for name in given if name.endswith(".py")]
    pristine = {name: fingerprint(given[name].decode(errors="replace")) for name in code}
    return Handout(shared, bank.public(), public, withheld, list(given), pristine)


def _extras(assignment: Assignment) -> dict[str, bytes]:
    """Files that come with a unit and play no part in grading, such as a notebook to try out."""
    folders = (assignment.checks / EXTRAS / unit for unit in assignment.units)
    return {name: data for folder in folders for name, data in read_tree(folder).items()}


def _statement(
    assignment: Assignment, handout: Handout, work: dict[str, bytes], extras: list[str]
) -> str:
    """README.md. It explains only those rules of grading that this homework can meet."""
    bank = assignment.bank
    trials = [check.trial for check in bank.checks]
    worth = dict(handout.withheld)
    for row in handout.rows:
        worth[row.function or ""] += row.max_score
    return pages.get_template("write_up.md").render(
        settings=assignment.settings,
        handout=handout,
        functions=bank.functions,
        worth=worth,
        hidden_are=WHEN_SHOWN.get(assignment.settings.visibility.hidden, "shown at once"),
        files=list(_described(work)),
        extras=extras,
        rules=_rules(assignment),
        has_parts=any(len(trial.parts) > 1 for trial in trials),
        has_edges=any(case.edges for trial in trials for case in trial.cases),
        has_large_cases=any(call.seconds for trial in trials for call in trial.calls),
        has_randomness=any(isinstance(t, ChoiceTrial) and t.is_random for t in trials),
        has_spot_cases=any(check.audience == "spot" for check in bank.checks),
        has_derivatives=any(isinstance(trial, DerivativeTrial) for trial in trials),
        large_factor=LARGE_TIME_FACTOR,
        edge_share=EDGE_SHARE,
        near_share=NEAR_SHARE,
        tolerances=tolerances,
    )


def _rules(assignment: Assignment) -> dict[str, list[str]]:
    """What can cost points although results are right, and the functions to which each applies."""
    rules: dict[str, list[str]] = {name: [] for name in assignment.bank.functions}
    for name, function in assignment.bank.functions.items():
        checks = [check for check in assignment.bank.checks if check.function == name]
        if function.barred:
            names = [f"`{item.written}`" for item in function.barred]
            rules[name].append(
                f"It may not use {' or '.join(dict.fromkeys(names))}, not even through another "
                "function of yours."
            )
        in_place = [
            f"{verb} change {listed([f'`{function.parameters[index]}`' for index in places])}"
            for verb, places in [("must", function.changes), ("may", function.may_change)]
            if places
        ]
        if in_place:
            rules[name].append(f"It {' and '.join(in_place)} in place, and no other argument.")
        elif any(check.conventions for check in checks):
            rules[name].append("It must leave its arguments unchanged.")
        if seconds := [check.seconds for check in checks if check.seconds]:
            rules[name].append(f"A call may take {points(min(seconds))} s of CPU time.")
    for unit in assignment.unit_sources():
        for graded in unit.graded.values():
            rules[graded.name] += dict.fromkeys(spec.rule for spec in graded.specs if spec.rule)
    sharing: dict[str, list[str]] = {}
    for name, sentences in rules.items():
        if sentences:
            sharing.setdefault(" ".join(sentences), []).append(name)
    return sharing


def engine_files(parts: Collection[str]) -> dict[str, bytes]:
    """These files and folders of the package, by their paths in a zip."""
    return {
        f"grader/{name}": Path(path).read_bytes()
        for name, path in list_tree(PACKAGE).items()
        if name.partition("/")[0] in parts
    }


def requirements(imports: Imports) -> str:
    """By the names that pip knows: `PIL` is `pillow`."""
    modules = [name.partition(".")[0] for name in imports.available]
    modules = [name for name in modules if name != "numpy" and name not in sys.stdlib_module_names]
    installed = packages_distributions() if set(modules) - set(Imports().available) else {}
    packages = [package for name in modules for package in installed.get(name, [name])]
    return "".join(f"{line}\n" for line in dict.fromkeys(_NEEDS + packages))


def require_no_secret(files: dict[str, bytes], assignment: Assignment) -> None:
    code = {what: _squeezed(text) for what, text in _solutions(assignment)}
    # A strategy with few values can draw the same cases twice.
    public = {bytes(check.packed_trial) for check in assignment.bank.checks if not check.hidden}
    data = {
        f'the {c.audience} cases of "{c.title}"': bytes(c.packed_trial)
        for c in assignment.bank.checks
        if bytes(c.packed_trial) not in public
    }
    if not assignment.is_frozen:
        data["the secret seed"] = assignment.secret_seed.encode()
    for name, content in files.items():
        squeezed = _squeezed(content.decode(errors="ignore"))
        leaks = [what for what, secret in data.items() if len(secret) > 8 and secret in content]
        leaks += [
            what for what, text in code.items() if len(text) > _TELLING_LENGTH and text in squeezed
        ]
        if name.endswith((".pyc", ".pyo")):
            leaks.append("bytecode")
        if leaks:
            raise AuthorError(
                f"The handout's {name} would give away {leaks[0]}. Nothing was written."
            )


def _require_no_solution_line(files: dict[str, bytes], assignment: Assignment) -> None:
    """Markers cut a solution, but a copy of it may stand in a comment, a text or a given file."""
    for name, data in assignment.given_files.items():
        for where, _ in solutions(name, data) if is_code(name) else ():
            raise AuthorError(f"{where}: this file is `given` whole, with its solution in it.")
    texts = [
        (where, _squeezed(text))
        for name, data in files.items()
        if not name.startswith("grader/")
        for where, text in (texts_of(name, data) if is_code(name) else [(name, str(data))])
    ]
    copies = []
    for file in assignment.modules.values():
        shown = f"{assignment.settings.reference}/{file}"
        for begins, lines in solutions(shown, assignment.reference_files[file]):
            for line in filter(_is_telling, lines):
                code = _squeezed(line.partition(" #")[0])
                if found := next((where for where, text in texts if code in text), None):
                    copies.append(
                        f"{begins}: a line of this solution also stands in the handout's "
                        f"{found.removesuffix(', line')}:\n    {line.strip()}\n"
                    )
    if copies:
        raise AuthorError(
            f"{''.join(copies)}Remove each copy or, if students may see it, end the solution's "
            f"line in `{GIVEN}`. Nothing was written."
        )


def _is_telling(line: str) -> bool:
    code = line.partition(" #")[0].strip()
    is_common = code.startswith(("#", "import ", "from ")) or code.endswith(":")
    is_long = len(_squeezed(code)) >= _TELLING_LINE
    return is_long and not is_common and not line.rstrip().endswith(GIVEN)


def _solutions(assignment: Assignment) -> Iterator[tuple[str, str]]:
    """The body of each function of the reference and the catalogues that is not handed out."""
    shared = _squeezed("".join(python_of(*file) for file in templates(assignment).items()))
    given = set(given_paths(assignment.folder, assignment.settings).values())
    for file, data in assignment.sources.items():
        is_catalogue = not {"mistakes", "variants"}.isdisjoint(file.split("/"))
        is_reference = (assignment.folder / file).is_relative_to(assignment.reference)
        is_given = assignment.folder / file in given
        if file.endswith((".py", ".ipynb")) and (is_catalogue or (is_reference and not is_given)):
            text = python_of(file, data)
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.FunctionDef):
                    body = node.body[bool(ast.get_docstring(node)) :]
                    code = _squeezed("".join(text.split("\n")[node.lineno - 1 : node.end_lineno]))
                    if code not in shared:
                        yield f"the code of {node.name} in {file}", "".join(map(ast.unparse, body))


def _squeezed(code: str) -> str:
    return "".join(code.split()).replace('"', "'").replace("(", "").replace(")", "")


def _described(files: dict[str, bytes]) -> Iterator[tuple[str, str, list[tuple[str, str, str]]]]:
    """Each file's docstring, and its definitions' names, signatures and docstrings."""
    for file, data in files.items():
        tree = ast.parse(python_of(file, data))
        definitions = []
        for top in tree.body:
            for node in [top, *top.body] if isinstance(top, ast.ClassDef) else [top]:
                if isinstance(node, ast.FunctionDef):
                    signature = f"{node.name}({', '.join(item.arg for item in node.args.args)})"
                    definitions.append((node.name, signature, ast.get_docstring(node) or ""))
                elif isinstance(node, ast.ClassDef):
                    definitions.append(
                        (node.name, f"class {node.name}", ast.get_docstring(node) or "")
                    )
        if not file.endswith("__init__.py"):
            yield file, ast.get_docstring(tree) or "", [item for item in definitions if item[2]]
