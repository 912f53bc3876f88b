"""Results that are right in more than one way."""

import textwrap

import pytest

from grader import AuthorError
from grader.assignment import Assignment
from grader.grading import Grader
from grader.sandbox.forkserver import ForkServer
from tests.support import lead, losers, write_files

REFERENCE = """
import numpy as np

def pca(X):
    _, s, Vt = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    components, variances = Vt.T, s**2
    return components, variances

def svd(X):
    U, s, Vt = np.linalg.svd(X, full_matrices=False)
    return U, s, Vt

def split(X):
    labels = np.digitize(X[:, 0], np.quantile(X[:, 0], [0.33, 0.66]))
    centers = np.array([X[labels == k].mean(axis=0) for k in range(3)])
    return centers, labels

def groups(X):
    return np.digitize(X[:, 1], [-0.7005, 0.7005])

def signs(X):
    return [("up" if row[0] > 0 else "down", row[1]) for row in X]

def basis(X):
    return np.linalg.qr(X[:, :2])[0]
"""
CHECKS = """
from grader import compare, seeded
from reference.unit import *

tables = seeded(lambda numbers, n: {"X": numbers.reals((n, 3))}, grid=False, n=(8, 11))

def projector(Q):
    return Q @ Q.T
"""
STATED = """
checks = [
    compare(pca, tables, up_to="column signs", count=8),
    compare(svd, tables, up_to={"U": "column signs", "Vt": "row signs"}, count=8),
    compare(split, tables, up_to="relabelling", count=8),
    compare(groups, tables, up_to="relabelling", count=8),
    compare(signs, tables, up_to="order", count=8),
    compare(basis, tables, up_to=projector, count=8),
]
"""
OTHER_CHOICES = """
_svd, _split, _groups, _signs, _basis = svd, split, groups, signs, basis

def pca(X):
    values, vectors = np.linalg.eigh(np.cov(X.T) * (len(X) - 1))
    return (vectors[:, ::-1] * [1, -1, 1]).tolist(), values[::-1]

def svd(X):
    U, s, Vt = _svd(X)
    return U * [-1, 1, -1], s, Vt * [[-1], [1], [-1]]

def split(X):
    centers, labels = _split(X)
    return centers[[1, 2, 0]], (labels - 1) % 3

def groups(X): return 7 - _groups(X)
def signs(X): return sorted(_signs(X))
def basis(X): return (_basis(X) @ [[0.6, 0.8], [-0.8, 0.6]]).tolist()
"""
WRONG = """
_pca, _svd, _split, _groups, _signs = pca, svd, split, groups, signs

def pca(X): return _pca(X)[0] * [[1], [-1], [1]], _pca(X)[1]
def svd(X): return -_svd(X)[0], *_svd(X)[1:]
def split(X): return _split(X)[0][::-1], _split(X)[1]
def groups(X): return _groups(X) + 3 * (np.arange(len(X)) % 2)
def signs(X): return list(zip([s for s, _ in _signs(X)], X[::-1, 1]))
def basis(X): return "none"
"""


def course(folder, checks):
    files = {
        "assignment.toml": 'units = ["unit"]',
        "reference/unit.py": REFERENCE,
        "checks/unit.py": CHECKS + textwrap.dedent(checks),
    }
    return Assignment(write_files(folder, files))


def test_other_choices_pass_and_wrong_results_do_not(tmp_path):
    server = ForkServer()
    grader = Grader(course(tmp_path / "course", STATED), server)
    right, wrong = (
        grader.grade(grader.read(write_files(tmp_path / name, {"unit.py": REFERENCE + source})))
        for name, source in [("right", OTHER_CHOICES), ("wrong", WRONG)]
    )
    server.close()
    assert right.score == 100
    assert losers(wrong) == {"pca", "svd", "split", "groups", "signs", "basis"}
    assert "your variances is right" in lead(wrong, "pca").output
    assert "compared up to column signs" in lead(wrong, "pca").output
    assert "could not be used" in lead(wrong, "basis").output


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ('pca, tables, up_to="signs"', "cannot be 'signs'. It takes 'sign', 'row signs'"),
        ('pca, tables, up_to={"V": "sign"}', "the parts of the result are components and var"),
        ('pca, tables, up_to={"variances": "row signs"}', "`variances` cannot be compared"),
        ('groups, tables, up_to="column signs"', "no part of the result"),
        ('svd, tables, up_to="row signs"', "U and Vt differ in length"),
        ("basis, tables, up_to=lambda Q: Q", "define it with `def`"),
        ("signs, tables, up_to=projector", "`up_to` raised AttributeError"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(tmp_path, check, message):
    with pytest.raises(AuthorError, match=message):
        _ = course(tmp_path, f"check = compare({check}, count=3)").bank
