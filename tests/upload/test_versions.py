import ast
import importlib
import sys

import pytest

from grader.upload.versions import _ADDED_IN, newer_than
from tests.support import ROOT

SYNTAX = [
    ('x = f"{d["n"]}"', 12),
    ("x = rf'a {{b}} {d['n']:>{w}} c'", 12),
    ("x = f\"{'\\n'.join(a)}\"", 12),
    ('x = f"{a +\n b}"', 12),
    ("type Vector = list", 12),
    ("def first[T](x): pass", 12),
    ("y = x[*index]", 11),
    ("y = x[0][:, *index]", 11),
    ("try: pass\nexcept* ValueError: pass", 11),
    ('x = f"{d[\'n\']} \\n {{" + "}}"', 10),
    ('x = f"""{d["n"]}\n{a +\n b}"""', 10),
    ('x = "f" "{d[" "]}"  # f"{d["n"]}"', 10),
    ("x = f'\\N{EM DASH} {a}' + f'\\{a}' + '}'", 10),
    ("'''\ntype x = 1\nx[*a]\n'''", 10),
    ("y = [*a, *b]; z = x[(*a, 1)]; z = x[f(1, *a)]; z = x[a * b]; type = 1", 10),
]


@pytest.mark.parametrize(("source", "minor"), SYNTAX)
def test_syntax_gets_the_version_that_python_itself_gives_it(source, minor):
    assert max((newer.minor for newer in newer_than("3.10", source)), default=10) == minor
    assert newer_than(f"3.{minor}", source) == []
    if sys.version_info.minor >= minor:
        ast.parse(source)
    else:
        with pytest.raises(SyntaxError):
            ast.parse(source)


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("import itertools\n\nitertools.batched(a, 2)", [3]),
        ("import math, itertools as it\nit.batched(a, 2)", [2]),
        ("def f():\n    from itertools import (\n chain,\n batched as b)", [2]),
        ("from itertools import *\nbatched(a, 2)", [2]),
        ("from itertools import *\ndef batched(a): pass\nbatched(a)", []),
        ("import itertools\n# itertools.batched\ndata.batched(2)\nx.itertools.batched", []),
        ("try:\n    from itertools import batched\nexcept ImportError:\n    pass", []),
        ("import math\nif hasattr(math, 'sumprod'):\n    dot = math.sumprod", []),
    ],
)
def test_library_names_are_found_however_they_are_imported(source, lines):
    assert [newer.line for newer in newer_than("3.11", source)] == lines


def test_the_table_of_names_agrees_with_the_running_python():
    for full, minor in _ADDED_IN.items():
        module, _, name = full.partition(".")
        if name:
            exists = hasattr(importlib.import_module(module), name)
            assert exists == (sys.version_info.minor >= minor), full


def test_nothing_is_found_in_code_that_runs_on_the_oldest_python():
    for path in [*ROOT.glob("grader/*/*.py"), *ROOT.glob("reference/*.py")]:
        assert newer_than("3.10", path.read_text(encoding="utf-8")) == [], path
