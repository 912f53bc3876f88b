"""Correct versions of the program unit, written differently from the reference."""

from __future__ import annotations

import argparse
import csv
import math
import sys
from pathlib import Path
from typing import TextIO

import numpy as np

from grader import variant
from reference import feature, lr
from reference.classifier import classify

_still_open: list[TextIO] = []


@variant(feature.write_rows)
def rows_with_crlf(path: str, rows: list[list[float]]) -> None:
    """The csv module ends lines with CRLF, and writes every digit."""
    with open(path, "w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(np.array(rows).tolist())


@variant(feature.write_rows)
def rows_with_trailing_tab(path: str, rows: list[list[float]]) -> None:
    """A tab after every value, the last included."""
    Path(path).write_text("".join("".join(f"{v:.6f}\t" for v in row) + "\n" for row in rows))


@variant(feature.write_rows)
def rows_unpadded(path: str, rows: list[list[float]]) -> None:
    """No trailing zeros, and no final newline."""
    Path(path).write_text("\n".join("\t".join(f"{round(v, 6):.9g}" for v in row) for row in rows))


@variant(feature.read_fields)
def fields_by_csv(path: str) -> list[list[str]]:
    """The csv module, told that nothing is quoted."""
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@variant(feature.embed)
def embedding_by_running_sum(text: str, embeddings: dict[str, np.ndarray]) -> np.ndarray:
    """Adds up the vectors one word at a time."""
    total, count = 0 * next(iter(embeddings.values())), 0
    for word in text.split(" "):
        if word in embeddings:
            total, count = total + embeddings[word], count + 1
    return total / max(count, 1)


@variant(lr.main)
def lr_with_argparse() -> None:
    """Parses its arguments with argparse, prints as it goes and ends with sys.exit."""
    parser = argparse.ArgumentParser()
    for name in ("train", "val", "test", "train_out", "test_out", "metrics"):
        parser.add_argument(name)
    parser.add_argument("epochs", type=int)
    parser.add_argument("rate", type=float)
    given = vars(parser.parse_args())
    theta = lr.train(*lr.read_examples(given["train"]), given["epochs"], given["rate"])
    print(theta)
    with open(given["metrics"], "a") as metrics:
        for name in ("train", "test"):
            X, y = lr.read_examples(given[name])
            np.savetxt(given[f"{name}_out"], X @ theta >= 0)
            print(f"error({name}):", np.abs((X @ theta >= 0) - y).mean(), file=metrics)
    sys.exit(0)


@variant(lr.train)
def training_in_plain_python(X: np.ndarray, y: np.ndarray, epochs: int, rate: float) -> np.ndarray:
    """Lists and math.exp."""
    theta = [0.0] * X.shape[1]
    for x, label in list(zip(X.tolist(), y)) * epochs:
        miss = label - 1 / (1 + math.exp(-sum(t * v for t, v in zip(theta, x))))
        theta = [t + rate * miss * v for t, v in zip(theta, x)]
    return np.array(theta)


@variant(lr.write_labels)
def labels_as_floats(path: str, labels: np.ndarray) -> None:
    """1.0 for 1, and no final newline."""
    Path(path).write_text("\n".join(str(float(label)) for label in labels))


@variant(lr.write_metrics)
def metrics_never_closed(path: str, errors: dict[str, float]) -> None:
    """Leaves it to the interpreter's exit to flush the file."""
    _still_open.append(open(path, "w"))  # noqa: SIM115
    for name, error in errors.items():
        _still_open[-1].write(f"error({name}): {round(error, 6)}\n")


@variant(classify)
def classifier_by_neighbors(
    X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray
) -> np.ndarray:
    """The vote of the five nearest examples, with no scaling."""
    nearest = [np.linalg.norm(X_train - x, axis=1).argsort()[:5] for x in X_test]
    return y_train[nearest].mean(axis=1) > 0.5


@variant(classify)
def classifier_by_least_squares(
    X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray
) -> np.ndarray:
    """A linear boundary, fit to the labels by least squares."""
    X, X_new = (np.column_stack([np.ones(len(rows)), rows]) for rows in (X_train, X_test))
    return (X_new @ np.linalg.lstsq(X, y_train)[0] >= 0.5).astype(float)
