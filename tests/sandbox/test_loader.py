"""Damage to a file costs only the statement that holds it."""

import ast

import pytest

from grader.sandbox import salvage
from grader.upload.sources import CELL_MARK
from tests.sandbox.conftest import outcome

ABOVE = "def above(x):\n    y = x\n    return y\n\n"
BELOW = "def below(): pass\n"


def survivors(source):
    parts = salvage.parse(source)
    kept = [getattr(part, "name", "statement") for part in parts if isinstance(part, ast.stmt)]
    return kept, [(part.name, part.line) for part in parts if isinstance(part, salvage.Damage)]


@pytest.mark.parametrize(
    "stray",
    [
        " def stray(a, max iters):\n    return a\n",
        "  def stray(a):\n    return a\n",
        "    def stray(a, max iters):\n        return a\n",
        "\tdef stray(a):\n\t\treturn a\n",
    ],
)
def test_an_indented_def_does_not_cost_the_function_above(stray):
    assert survivors(ABOVE + stray + BELOW) == (["above", "below"], [("stray", 5)])


def test_indented_defs_after_an_import_or_a_class_are_each_named():
    strays = " @cache\n def one(): pass\n def two(): pass\n"
    assert survivors(f"import math\n{strays}") == (["statement"], [("one", 2), ("two", 4)])
    assert survivors(f"class A:\n    x = 1\n{strays}") == (["A"], [("one", 3), ("two", 5)])


@pytest.mark.parametrize(
    "source",
    [
        "def outer(x):\n    y = x\n    def inner(a b): pass\n    return y\n",
        "class outer:\n    def a(self): pass\n  def b(self): pass\n",
    ],
)
def test_a_broken_inner_function_or_method_still_costs_what_holds_it(source):
    assert survivors(source) == ([], [("outer", 3)])


@pytest.mark.parametrize("is_notebook", [True, False])
def test_a_broken_cell_leaves_the_earlier_definition_whatever_the_file_is_called(
    confined, is_notebook
):
    host = confined("")
    source = "def f(): return 1\ndef f(: return 2\n"
    host.order.files["hw.py"] = (f"{CELL_MARK}1\n{source}" if is_notebook else source).encode()
    result = outcome(host, "f")
    assert result == 1 if is_notebook else result.kind == "syntax"
