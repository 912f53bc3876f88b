"""Wrong versions of the program unit. Each docstring is what the student reads."""

from __future__ import annotations

import numpy as np

from grader import mistake
from reference.classifier import classify
from reference.feature import embed, write_rows
from reference.lr import label_examples, read_examples, train, write_metrics

Embeddings = dict[str, np.ndarray]


@mistake(embed)
def feature_divides_by_all_words(text: str, embeddings: Embeddings) -> np.ndarray:
    """Unknown words pull your means toward zero. They should not count in the divisor."""
    return _total(text, embeddings) / max(len(text.split()), 1)


@mistake(embed)
def feature_divides_by_distinct_words(text: str, embeddings: Embeddings) -> np.ndarray:
    """A repeated word counts each time in your sum, but only once in your divisor."""
    return _total(text, embeddings) / max(len(embeddings.keys() & text.split()), 1)


@mistake(embed)
def feature_drops_repeats(text: str, embeddings: Embeddings) -> np.ndarray:
    """A repeated word counts once in your mean. It should count every time it occurs."""
    return embed(" ".join(sorted(set(text.split()))), embeddings)


@mistake(embed)
def feature_writes_sums(text: str, embeddings: Embeddings) -> np.ndarray:
    """You write the sum of the known words' vectors, where their mean is wanted."""
    return _total(text, embeddings)


@mistake(embed)
def feature_folds_case(text: str, embeddings: Embeddings) -> np.ndarray:
    """Your words are lower-cased before they are looked up. Look them up exactly as written."""
    return embed(text.lower(), embeddings)


@mistake(embed)
def feature_nan_without_known_words(text: str, embeddings: Embeddings) -> np.ndarray:
    """A line with no known word gets NaN, the mean of nothing. It should get zeros."""
    mean = embed(text, embeddings)
    return mean if embeddings.keys() & text.split() else np.full_like(mean, np.nan)


@mistake(embed)
def feature_dimension_fixed(text: str, embeddings: Embeddings) -> np.ndarray:
    """You always write two values a line. Take their number from the embedding file."""
    return np.append(embed(text, embeddings), 0)[:2]


@mistake(write_rows)
def feature_omits_labels(path: str, rows: list[list[float]]) -> None:
    """Your lines hold the vectors alone. Each should start with its label."""
    write_rows(path, [row[1:] for row in rows])


@mistake(write_rows)
def feature_rounds_to_four_decimals(path: str, rows: list[list[float]]) -> None:
    """Your values are rounded to four decimals. Write six."""
    write_rows(path, np.round(rows, 4).tolist())


@mistake(read_examples)
def lr_without_intercept(path: str) -> tuple[np.ndarray, np.ndarray]:
    """Your model has no intercept. Every example needs a 1 in front of its values."""
    X, y = read_examples(path)
    return X[:, 1:], y


@mistake(read_examples)
def lr_label_for_intercept(path: str) -> tuple[np.ndarray, np.ndarray]:
    """The label is still in the first column of your examples, where a 1 belongs."""
    X, y = read_examples(path)
    return np.column_stack([y, X[:, 1:]]), y


@mistake(read_examples)
def lr_label_among_features(path: str) -> tuple[np.ndarray, np.ndarray]:
    """Your model sees the label as one of its features. Split that column off first."""
    X, y = read_examples(path)
    return np.column_stack([X, y]), y


@mistake(read_examples)
def lr_needs_two_lines(path: str) -> tuple[np.ndarray, np.ndarray]:
    """It fails on a file of one line, which NumPy reads as a 1-D array unless told ndmin=2."""
    return read_examples(path)[0], np.loadtxt(path)[:, 0]


@mistake(train)
def lr_rate_fixed(X: np.ndarray, y: np.ndarray, epochs: int, lr: float) -> np.ndarray:
    """These are the labels for a learning rate of 0.1, whatever the command line gives."""
    return train(X, y, epochs, 0.1)


@mistake(train)
def lr_rate_fixed_small(X: np.ndarray, y: np.ndarray, epochs: int, lr: float) -> np.ndarray:
    """These are the labels for a learning rate of 0.01, whatever the command line gives."""
    return train(X, y, epochs, 0.01)


@mistake(train)
def lr_rate_left_out(X: np.ndarray, y: np.ndarray, epochs: int, lr: float) -> np.ndarray:
    """These are the labels for a learning rate of 1. Is the rate missing from your update?"""
    return train(X, y, epochs, 1.0)


@mistake(train)
def lr_rate_divided_by_count(X: np.ndarray, y: np.ndarray, epochs: int, lr: float) -> np.ndarray:
    """Your steps are N times too short. A step uses one example's gradient, undivided."""
    return train(X, y, epochs, lr / len(y))


@mistake(train)
def lr_dimension_fixed(X: np.ndarray, y: np.ndarray, epochs: int, lr: float) -> np.ndarray:
    """It works only when there are two features. Take their number from the file."""
    return np.zeros(3) + train(X, y, epochs, lr)


@mistake(train)
def lr_one_epoch_too_many(X: np.ndarray, y: np.ndarray, epochs: int, lr: float) -> np.ndarray:
    """These are the labels after one epoch more than was asked for."""
    return train(X, y, epochs + 1, lr)


@mistake(train)
def lr_ascends(X: np.ndarray, y: np.ndarray, epochs: int, lr: float) -> np.ndarray:
    """Your steps go up the gradient. The update subtracts it."""
    return train(X, y, epochs, -lr)


@mistake(train)
def lr_steps_on_all_examples(X: np.ndarray, y: np.ndarray, epochs: int, lr: float) -> np.ndarray:
    """You take one step an epoch, on the mean gradient. Take one after each example."""
    theta = np.zeros(X.shape[1])
    for _ in range(epochs):
        theta -= lr * (1 / (1 + np.exp(-X @ theta)) - y) @ X / len(y)
    return theta


@mistake(label_examples)
def lr_tie_goes_to_zero(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """A score of exactly 0, as after no epochs, gets the label 0 from you. A tie goes to 1."""
    return (X @ theta > 0).astype(int)


@mistake(label_examples)
def lr_score_cut_at_half(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """You compare the score with 0.5. That is the cut for its sigmoid; for the score it is 0."""
    return (X @ theta >= 0.5).astype(int)


@mistake(write_metrics)
def lr_reports_accuracy(path: str, errors: dict[str, float]) -> None:
    """Your metrics are the fractions that are right. The fractions that are wrong are wanted."""
    write_metrics(path, {name: 1 - error for name, error in errors.items()})


@mistake(classify)
def classifier_labels_reversed(
    X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray
) -> np.ndarray:
    """Every label is the opposite of the right one. Check the sign of your step or your cut."""
    return 1 - classify(X_train, y_train, X_test)


@mistake(classify)
def classifier_labels_signed(
    X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray
) -> np.ndarray:
    """Your labels are -1 and +1. They should be 0 and 1."""
    return 2 * classify(X_train, y_train, X_test) - 1


@mistake(classify)
def classifier_always_zero(
    X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray
) -> np.ndarray:
    """Every label is 0. If you standardize, a constant feature gives 0 / 0 and then NaN scores."""
    return np.zeros(len(X_test), dtype=int)


def _total(text: str, embeddings: Embeddings) -> np.ndarray:
    return embed(text, embeddings) * sum(word in embeddings for word in text.split())
