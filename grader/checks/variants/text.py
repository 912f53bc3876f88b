"""Correct versions of the text unit, written differently from the reference."""

from __future__ import annotations

import re
from itertools import groupby

import numpy as np

from grader import variant
from reference.text import (
    bag_of_words,
    build_vocabulary,
    context_features,
    mean_embedding,
    tagging_features,
    tokenize,
    word_features,
)


@variant(tokenize)
def tokens_by_regex(text: str) -> list[str]:
    """A regular expression for word characters other than the underscore."""
    return re.findall(r"[^\W_]+", text.lower())


@variant(tokenize)
def tokens_by_grouping(text: str) -> list[str]:
    """Groups consecutive characters of one kind."""
    return ["".join(run) for is_token, run in groupby(text.lower(), str.isalnum) if is_token]


@variant(build_vocabulary)
def vocabulary_by_unique(documents: list[list[str]], min_count: int) -> list[str]:
    """np.unique sorts and counts, and the words come back as NumPy strings."""
    tokens = np.array([token for document in documents for token in document], dtype=str)
    words, counts = np.unique(tokens, return_counts=True)
    return list(words[counts >= min_count])


@variant(bag_of_words)
def counts_by_column_index(documents: list[list[str]], vocabulary: list[str]) -> np.ndarray:
    """Increments an integer array, one token at a time."""
    column = {word: v for v, word in enumerate(vocabulary)}
    counts = np.zeros((len(documents), len(vocabulary)), dtype=int)
    for n, document in enumerate(documents):
        for token in document:
            if token in column:
                counts[n, column[token]] += 1
    return counts


@variant(mean_embedding)
def embedding_by_counts(document: list[str], embeddings: dict[str, np.ndarray]) -> np.ndarray:
    """Weights the whole embedding table by the document's word frequencies."""
    counts = np.array([document.count(word) for word in embeddings])
    return counts / max(counts.sum(), 1) @ np.array(list(embeddings.values()))


@variant(word_features)
def word_features_in_order(word: str) -> list[str]:
    """Builds the names already in order, taking suffixes by where they start."""
    lower = word.lower()
    flags = {"capitalized": word[:1].isupper(), "digit": any(map(str.isdigit, word))}
    suffixes = sorted("suffix=" + lower[at:] for at in range(max(1, len(lower) - 3), len(lower)))
    return [name for name, on in flags.items() if on] + suffixes + ["word=" + lower]


@variant(context_features)
def context_by_bounds(sentence: list[str], i: int, window: int) -> list[str]:
    """Tests each position against the ends of the sentence, with no padding."""
    names: list[str] = []
    for d in range(1, window + 1):
        left = sentence[i - d].lower() if d <= i else "<s>"
        right = sentence[i + d].lower() if i + d < len(sentence) else "</s>"
        names = [f"w[-{d}]={left}", *names, f"w[+{d}]={right}"]
    return names


@variant(tagging_features)
def tagging_by_column_sums(
    sentences: list[list[str]], window: int, min_count: int
) -> tuple[list[str], np.ndarray]:
    """Fills a boolean matrix of all the features, then drops its rare columns."""
    rows = [
        {*word_features(sentence[i]), *context_features(sentence, i, window)}
        for sentence in sentences
        for i in range(len(sentence))
    ]
    names = sorted(set().union(*rows))
    X = np.array([[name in row for name in names] for row in rows])
    keep = X.sum(axis=0) >= min_count
    return [name for name, kept in zip(names, keep) if kept], X[:, keep]
