"""Checks of the two scripts and of the leaderboard entry."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from grader import Numbers, data_file, growing, holds, program, seeded
from reference.classifier import classify
from reference.lr import train

from .datasets import clusters, curved, from_file
from .strategies import Array, Case

SPLITS = ("train", "val", "test")
# Among them are words that a CSV reader takes for a comment, a quotation or a missing value.
WORDS = ["good", "Good", "film", "film.", "café", "it's", "#", '"', "null", "42"]
CLEAR_OF_ZERO = 0.002  # every score, so that rounding never decides a label


def _lines(rows: Any) -> str:
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def _feature_run(prefix: str, documents: list[Any], embeddings: list[Any]) -> Case:
    """File names differ from case to case, so that a hard-coded one fails."""
    inputs = {f"{prefix}{split}.tsv": _lines(rows) for split, rows in zip(SPLITS, documents)}
    inputs[f"{prefix}embeddings.txt"] = _lines(embeddings)
    outputs = [f"{prefix}{split}.out" for split in SPLITS]
    return {"arguments": [*inputs, *outputs], "inputs": inputs, "outputs": outputs}


def _reviews(numbers: Numbers, n: int, d: int, longest: int) -> Case:
    words = numbers.choice(WORDS, 6, replace=False)
    documents = [
        [
            (numbers.integers(2), " ".join(numbers.choice(words, numbers.integers(longest + 1))))
            for _ in rows
        ]
        for rows in map(range, (n, 2, 3))
    ]
    embeddings = [(word, *numbers.reals(d)) for word in words[:4]]
    return _feature_run(f"set{numbers.integers(10)}_", documents, embeddings)


def _lr_run(prefix: str, training: Array, test: Array, epochs: int, lr: float) -> Case:
    """A row of either table is a label and its features."""
    inputs = {
        f"{prefix}{split}.tsv": _lines([f"{value + 0.0:.6f}" for value in row] for row in table)
        for split, table in zip(SPLITS, (training, training[-2:], test))
    }
    outputs = [f"{prefix}{name}.txt" for name in ("train_labels", "test_labels", "metrics")]
    arguments = [*inputs, *outputs, str(epochs), str(lr)]
    return {"arguments": arguments, "inputs": inputs, "outputs": outputs}


def _design(table: Array) -> Array:
    return np.column_stack([np.ones(len(table)), table[:, 1:]])


def _is_clear(theta: Array, *tables: Array) -> bool:
    return bool(np.abs(_design(np.vstack(tables)) @ theta).min() > CLEAR_OF_ZERO)


def _probed(numbers: Numbers, n: int, d: int, epochs: int, lr: float) -> Case:
    """Labels say little about weights, so the test rows hug both sides of the right boundary."""
    while True:
        training = np.column_stack([numbers.permutation(n) % 3 == 0, numbers.reals((n, d))])
        theta = train(_design(training), training[:, 0], epochs, lr)
        w, points = theta[1:], numbers.reals((11, d))
        if min(abs(theta[0]), np.linalg.norm(w)) < 0.1:
            continue
        scores = np.geomspace(2 * CLEAR_OF_ZERO, 0.3, 11) * (-1) ** np.arange(11)
        points += np.outer(scores - theta[0] - points @ w, w / (w @ w))
        test = np.column_stack([numbers.integers(2, size=11), numbers.permutation(points)]).round(3)
        if _is_clear(theta, training, test):
            return _lr_run(f"set{numbers.integers(10)}_", training, test, epochs, lr)


def _surveyed(numbers: Numbers) -> Case:
    """Many scattered test rows tell wrong boundaries from each other, so that hints are true."""
    training = np.column_stack([np.arange(9) % 3 == 0, numbers.reals((9, 3))])
    theta = train(_design(training), training[:, 0], 12, 0.4)
    test = np.column_stack([numbers.integers(2, size=300), numbers.reals((300, 3), -4, 4)])
    return _lr_run("large_", training, test[[_is_clear(theta, row) for row in test]], 12, 0.4)


def _excerpt(numbers: Numbers, X: Array, y: Array, epochs: int) -> Case:
    """Rows of the leaderboard's training set, standardized so that SGD is stable."""
    spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
    table = np.column_stack([y, (X - X.mean(axis=0)) / spread]).round(6)
    lr = float(f"{min(0.1, 2 / X.shape[1]):.1g}")
    while True:
        training, test = np.split(numbers.choice(table, 24, replace=False), 2)
        if _is_clear(train(_design(training), training[:, 0], epochs, lr), training, test):
            return _lr_run("course_", training, test, epochs, lr)


fixed = Numbers(0, on_grid=False)
vectors = [(word, at - 2, at * at / 4) for at, word in enumerate(["good", "film", *WORDS[4:9]])]
odd_lines = [(1, "good good old film"), (0, ""), (0, "old"), (1, 'Good film. " # null café film')]
every_kind_of_line = _feature_run("", [odd_lines[:2], odd_lines[2:], odd_lines[::3]], vectors)
single_lines = _feature_run("", [[line] for line in odd_lines[:3]], vectors)
untrained = _lr_run("", np.array([[0, -2.5]]), np.array([[1, 0.5], [0, 1], [1, -1]]), 0, 0.1)
lr_examples = [
    untrained,
    _probed(fixed, 5, 2, 3, 0.5),
    _probed(fixed, 4, 1, 1, 0.7),
    _surveyed(fixed),
]
reviews = seeded(
    _reviews,
    n=growing(3, tall=True),
    d=growing(st.sampled_from([3, 1, 4, 5]), wide=301),
    longest=growing(6, wide=(301, 339)),
)
# Over thousands of steps, a high rate would let rounding decide where the boundary ends up.
rates = growing(st.sampled_from([0.5, 0.3, 0.7, 0.25]), tall=0.05, wide=0.1, long=0.02)
training_runs = seeded(
    _probed,
    grid=False,
    n=growing((5, 8), tall=True),
    d=growing((3, 5), wide=True),
    epochs=growing((1, 4), tall=1, long=True),
    lr=rates,
)
two_clusters = seeded(
    clusters,
    grid=False,
    n=growing(12, tall=(501, 599), wide=(101, 119)),
    d=growing((1, 3), wide=True),
)
leaderboard: Case = {"cases": seeded(curved, grid=False), "count": 1}

if path := data_file("examples"):
    course = from_file(path)
    leaderboard = {"examples": [course]}
    # The generated cases stay, since they are built to expose mistakes that real data can hide.
    lr_examples += [_excerpt(fixed, course["X_train"], course["y_train"], n) for n in (1, 4)]

checks = [
    program(
        "feature.py",
        reviews,
        examples=[every_kind_of_line, single_lines],
        decimals=6,
        count=3,
        seconds=5,
    ),
    program(
        "lr.py",
        training_runs,
        examples=lr_examples,
        decimals=6,
        count=3,
        seconds=5,
    ),
]


def _accuracy(labels: Array, y_test: Array, pass_mark: float) -> float:
    assert np.isin(labels, (0, 1)).all(), "Every label must be 0 or 1."
    accuracy = float(np.mean(labels == y_test))
    assert accuracy >= pass_mark, f"Its accuracy is {accuracy:.1%}, and {pass_mark:.1%} is needed."
    return accuracy


@holds(classify, two_clusters, kind="values", count=3, seconds=10)
def separates_clusters(
    student: Any, X_train: Array, y_train: Array, X_test: Array, y_test: Array, pass_mark: float
) -> None:
    """classify tells two distant clusters apart, though one feature is constant."""
    _accuracy(student.classify(X_train, y_train, X_test), y_test, pass_mark)


@holds(classify, **leaderboard, kind="values", hidden_only=True, leaderboard="Accuracy", seconds=10)
def beats_guessing(
    student: Any, X_train: Array, y_train: Array, X_test: Array, y_test: Array, pass_mark: float
) -> float:
    """classify clearly beats a constant guess on the leaderboard's data."""
    return _accuracy(student.classify(X_train, y_train, X_test), y_test, pass_mark)
