"""`validate` notices a check that holds students to an arbitrary choice."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from grader.release.other_choices import STABLE_SORT, otherwise
from tests.support import cli, write_files

REFERENCE = '''
import numpy as np

def axes(X):
    """Return the principal axes."""
    return np.linalg.eigh(X.T @ X)[1]

def free_axes(X):
    """Return the principal axes, with any signs."""
    return np.linalg.svd(X).Vh

def nearest(w):
    """Return the index of the entry nearest to zero."""
    return abs(w).argmin()

def farthest(w):
    """Return the index of the entry farthest from zero. A tie goes to the lower index."""
    return np.argmax(abs(w))
'''
CHECKS = """
from grader import *
from reference.unit import *

tables = seeded(lambda numbers, n: {"X": numbers.reals((n, 2))}, grid=False, n=(3, 6))
weights = arguments(w=vectors((4, 8)))
checks = [
    compare(axes, tables, count=5),
    compare(free_axes, tables, count=5, up_to="row signs"),
    compare(nearest, weights, count=20),
    compare(farthest, weights, count=20),
]
"""
MATRIX = np.array([[2.0, 1.0, 0.5], [1.0, 3.0, 1.0], [0.5, 1.0, 5.0]])


def test_validate_says_what_to_write(tmp_path):
    files = {"reference/unit.py": REFERENCE, "checks/unit.py": CHECKS}
    write_files(tmp_path, {"assignment.toml": 'units = ["unit"]', **files})
    run = cli("validate", "--quick", cwd=tmp_path)
    assert run.returncode == 1
    failures = [line for line in run.stdout.splitlines() if line.startswith("FAILED")]
    assert [line.partition(":")[0] for line in failures] == [
        "FAILED eigh in unit.py, line 6",
        "FAILED argmin in unit.py, line 14",
    ]
    assert 'up_to="column signs"' in run.stdout
    assert "how a tie is broken" in run.stdout


@pytest.mark.parametrize(
    ("name", "product"),
    [
        ("svd", lambda U, s, Vt: U * s @ Vt),
        ("qr", lambda Q, R: Q @ R),
        ("eigh", lambda w, V: V * w @ V.T),
        ("eig", lambda w, V: V * w @ V.T),
    ],
)
def test_another_decomposition_is_as_right(name, product):
    function = getattr(np.linalg, name)
    other = otherwise(function, name)(MATRIX)
    assert_allclose(product(*other), MATRIX)
    assert not np.allclose(other[-1], function(MATRIX)[-1])


def test_a_stated_rule_for_ties_is_tried_with_a_stable_sort():
    ties = np.arange(200) % 3
    assert_array_equal(otherwise(ties.argsort, STABLE_SORT)(), np.argsort(ties, kind="stable"))
    assert_array_equal(otherwise(np.argsort, STABLE_SORT)(ties)[:67], np.arange(0, 200, 3))


def test_ties_go_to_the_last():
    rows = np.array([[1, 0, 0], [2, 2, 1]])
    assert_array_equal(otherwise(rows.argmin, "argmin")(axis=1), [2, 2])
    assert otherwise(np.argmax, "argmax")(rows) == 4
    assert_array_equal(otherwise(np.argsort, "argsort")([1, 0, 0], stable=True), [2, 1, 0])
