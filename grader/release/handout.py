"""The students' handout, and the proof that it gives nothing away."""

from __future__ import annotations

import ast
import sys
from collections.abc import Collection, Iterator
from importlib.metadata import packages_distributions
from pathlib import Path

from msgspec import msgpack

from ..assignment import Assignment
from ..config import Imports, Settings
from ..errors import AuthorError
from ..files import list_tree
from ..judge.grade import unfinished_rows
from ..locating import PACKAGE
from ..report.html import templates as pages
from ..student.handout import FILE, Handout
from .subjects import templates

# The files and folders of the package that the self-check needs. Nothing else is handed out.
STUDENT_PARTS = (
    *("__init__.py", "__main__.py", "bank.py", "config.py", "errors.py", "files.py", "result.py"),
    *("text.py", "diagnosis", "judge", "kinds", "report", "sandbox", "student", "upload", "values"),
)
_NEEDS = [
    "numpy>=2.2",
    'tomli; python_version < "3.11"',
    "msgspec>=0.19",
    "pytest",
    "gradescope-utils",
    "hypothesis",
    "jinja2",
    "matplotlib",
]
_TESTS = '''"""`pytest` runs the same checks as `python -m grader check`."""

from grader.student.testing import result, test_homework, test_python_version  # noqa: F401
'''
_TELLING_LENGTH = 30  # shorter code turns up anywhere


def handout_files(assignment: Assignment) -> dict[str, bytes]:
    bank, settings = assignment.bank, assignment.settings
    rows = unfinished_rows(bank, settings)
    for row in rows:
        row.visibility = "visible"
    # Only what the self-check needs: the rest of the settings can name students.
    shared = Settings(
        title=settings.title,
        python=settings.python,
        limits=settings.limits,
        imports=settings.imports,
        given=settings.given,
    )
    withheld = sum(row.max_score for row in rows if row.hidden)
    data = Handout(shared, bank.public(), [row for row in rows if not row.hidden], withheld)
    stubs = templates(assignment)
    write_up = pages.get_template("write_up.md").render(
        settings=settings,
        rows=rows,
        withheld=withheld,
        files=list(_described(stubs)),
        first=next(iter(bank.functions)),
    )
    files = {
        **stubs,
        "README.md": write_up.encode(),
        "requirements.txt": requirements(settings.imports).encode(),
        "test_homework.py": _TESTS.encode(),
        **engine_files(STUDENT_PARTS),
        f"grader/student/{FILE}": msgpack.encode(data),
    }
    require_no_secret(files, assignment)
    return files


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
        f'the hidden cases of "{c.title}"': bytes(c.packed_trial)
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


def _solutions(assignment: Assignment) -> Iterator[tuple[str, str]]:
    """The body of each function of the reference and the catalogues that is not handed out."""
    stubs = _squeezed(b"".join(templates(assignment).values()).decode())
    for file, source in assignment.sources.items():
        is_catalogue = not {"mistakes", "variants"}.isdisjoint(file.split("/"))
        if file.endswith(".py") and (
            is_catalogue or file.startswith(assignment.settings.reference)
        ):
            text = source.decode("utf-8-sig")
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.FunctionDef):
                    body = node.body[bool(ast.get_docstring(node)) :]
                    whole = _squeezed("".join(text.splitlines()[node.lineno - 1 : node.end_lineno]))
                    if whole not in stubs:
                        yield f"the code of {node.name} in {file}", "".join(map(ast.unparse, body))


def _squeezed(code: str) -> str:
    return "".join(code.split()).replace('"', "'").replace("(", "").replace(")", "")


def _described(stubs: dict[str, bytes]) -> Iterator[tuple[str, str, list[tuple[str, str, str]]]]:
    """Each file's docstring, and its definitions' names, signatures and docstrings."""
    for file, source in stubs.items():
        tree = ast.parse(source)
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
        yield file, ast.get_docstring(tree) or "", [item for item in definitions if item[2]]
