"""The shape of the engine: imports point one way, and each class has a name of its own."""

import ast
import graphlib
from collections import Counter

from tests.support import ROOT

# Each may import only from those before it.
LAYERS = """
    errors text files config result values upload sandbox parallel kinds bank diagnosis judge report
    student authoring suite locating seeds pinned assignment illustrate grading pool release cohort cli
    __main__ __init__
""".split()  # noqa: SIM905
PACKAGE = ROOT / "grader"
TREES = {
    path.relative_to(PACKAGE).with_suffix("").parts: ast.parse(path.read_text())
    for path in [*PACKAGE.glob("*.py"), *PACKAGE.glob("*/*.py"), *PACKAGE.glob("diagnosis/*/*.py")]
    if path.parent.name != "checks"
}


def imports(module, at_run_time=False):
    """The engine's modules that this one imports, inside functions too."""
    nodes = [TREES[module]]
    for node in nodes:
        is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
        if not (at_run_time and is_for_types):
            nodes += ast.iter_child_nodes(node)
        if isinstance(node, ast.ImportFrom) and node.level:
            origin = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
            candidates = [origin, *((*origin, alias.name) for alias in node.names)]
            yield from (candidate for candidate in candidates if candidate in TREES)


def test_no_import_points_upward():
    upward = [
        (module, other)
        for module in TREES
        for other in imports(module)
        if LAYERS.index(other[0]) > LAYERS.index(module[0])
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: set(imports(module, at_run_time=True)) for module in TREES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(TREES)


def test_every_class_has_a_docstring_and_a_name_of_its_own():
    classes = [node for tree in TREES.values() for node in tree.body if type(node) is ast.ClassDef]
    assert [node.name for node in classes if not ast.get_docstring(node)] == []
    names = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in names.items() if count > 1] == []
