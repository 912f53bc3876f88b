"""The data of the leaderboard: generated, or split from the instructor's table."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np

from grader import AuthorError, Numbers
from reference.classifier import classify

from .strategies import Case

HELD_OUT = 0.4  # of each label's rows
MIN_ROWS = 20  # of each label
MIN_LEAD = 0.05  # of the reference's accuracy over a constant's


def contest(X: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> Case:
    """The pass mark lies a quarter of the way from the best constant to the reference."""
    sets = {"X_train": X[~held_out], "y_train": y[~held_out], "X_test": X[held_out]}
    labels = y[held_out]
    constant = float(max(labels.mean(), 1 - labels.mean()))
    lead = float(np.mean(classify(**sets) == labels)) - constant
    return {**sets, "y_test": labels, "pass_mark": constant + lead / 4, "lead": lead}


def clusters(numbers: Numbers, n: int, d: int) -> Case:
    """Two classes that every feature but a constant one tells apart."""
    y = np.concatenate([numbers.permutation(rows) % 2 for rows in (n, 10)]).astype(float)
    X = (numbers.reals((len(y), d), -0.6, 0.6) + 2 * y[:, None] - 1) * numbers.reals(d, 0.5, 3)
    X = np.column_stack([X * numbers.choice([-1, 1], d), np.ones(len(y))]).round(1) + 0.0
    return contest(X, y, np.arange(len(y)) >= n)


def curved(numbers: Numbers) -> Case:
    """A line gets most labels right, squares do better, and a product term is left to be found."""
    Z = numbers.normal(size=(800, 6))
    score = 2 * Z[:, 0] - Z[:, 1] + Z[:, 2] ** 2 + Z[:, 1] * Z[:, 3] + numbers.normal(0, 0.4, 800)
    X = (Z * [2, 1, 1.5, 0.5, 1, 0.25])[:, numbers.permutation(6)].round(3)
    return contest(X, (score > np.median(score)).astype(float), np.arange(800) >= 300)


def from_file(path: Path) -> Case:
    from .spreadsheet import read_table  # pandas, which generated data does not need

    X, y = read_table(path)
    rarer = int(min(y.sum(), len(y) - y.sum()))
    if rarer < MIN_ROWS:
        raise AuthorError(f"{path.name}: each label needs {MIN_ROWS} rows, and one has {rarer}.")
    # Public cases are cut from the training rows, so the split cannot follow the secret seed. A
    # fixed seed would let anyone replay the shuffle of a table that is sorted by label.
    digest = hashlib.sha256(np.column_stack([X, y]).tobytes()).digest()
    rng = np.random.default_rng(list(digest))
    order = rng.permutation(len(y))
    X, y, held_out = X[order], y[order], np.zeros(len(y), dtype=bool)
    for label in (0, 1):
        rows = np.flatnonzero(y == label)
        held_out[rng.choice(rows, round(HELD_OUT * len(rows)), replace=False)] = True
    case = contest(X, y, held_out)
    if case["lead"] < MIN_LEAD:
        raise AuthorError(
            f"{path.name}: the reference's accuracy is {case['lead']:+.1%} from a constant "
            f"guess's, and it takes {MIN_LEAD:+.0%} to tell a classifier from a guess. Balance "
            "the labels, add features or improve reference/classifier.py."
        )
    return case
