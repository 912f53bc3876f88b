"""Checks of the text features."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from grader import Numbers, arguments, close, compare, growing, holds, seeded
from reference.text import (
    bag_of_words,
    build_vocabulary,
    context_features,
    mean_embedding,
    tagging_features,
    tokenize,
    word_features,
)

from .strategies import Case

# Few enough that they repeat. Case, accents and length all change how they sort.
WORDS = ["the", "The", "cat", "a", "Zoë", "été", "b2b", "sat", "42", "on"]
LETTERS = "abnstéñABÉ27-"
SEPARATORS = [" ", " ", ", ", "_", "-", "'", "! ", "\n", "  ", "\t", "…"]


def _picks(numbers: Numbers, items: Any, count: int, replace: bool = True) -> list[str]:
    return [items[at] for at in numbers.choice(len(items), count, replace)]


def _further(count: int) -> list[str]:
    """The words that only large cases have."""
    return [f"w{number}" for number in range(count)]


def _documents(numbers: Numbers, n: int, further: int, longest: int) -> list[list[str]]:
    words = _picks(numbers, WORDS, 4, replace=False) + _further(further)
    return [_picks(numbers, words, length) for length in numbers.integers(0, longest + 1, n)]


def _text(numbers: Numbers, n: int) -> Case:
    pairs = zip(_picks(numbers, SEPARATORS, n), _picks(numbers, WORDS, n))
    pieces = [piece for pair in pairs for piece in pair]
    return {"text": "".join(pieces[numbers.integers(2) :] + _picks(numbers, ["", "."], 1))}


def _corpus(numbers: Numbers, n: int, v: int, further: int, longest: int) -> Case:
    vocabulary = _picks(numbers, WORDS, v, replace=False) + _further(further)
    return {"documents": _documents(numbers, n, further, longest), "vocabulary": vocabulary}


def _embedded(numbers: Numbers, n: int, d: int) -> Case:
    words = _picks(numbers, WORDS, 4, replace=False)
    embeddings = {word: numbers.reals(d) for word in words[:3]}
    return {"document": _picks(numbers, words, n), "embeddings": embeddings}


def _word(numbers: Numbers, n: int) -> Case:
    return {"word": "".join(_picks(numbers, LETTERS, n))}


def _position(numbers: Numbers, n: int, window: int) -> Case:
    return {"sentence": _picks(numbers, WORDS, n), "i": int(numbers.integers(n)), "window": window}


def _tagged(
    numbers: Numbers, n: int, window: int, min_count: int, further: int, longest: int
) -> Case:
    sentences = _documents(numbers, n, further, longest)
    sentences[-1] = sentences[-1] or _picks(numbers, WORDS, 1)
    return {"sentences": sentences, "window": window, "min_count": min_count}


def _corpora(further: Any) -> Any:
    documents, longest = growing((1, 4), tall=True, wide=4), growing(5, wide=301)
    return seeded(_corpus, grid=False, n=documents, v=(2, 7), further=further, longest=longest)


corpora = _corpora(growing(0, wide=True))
# So many words that some are rare, and every document can decide whether one is kept.
varied_corpora = arguments(
    _corpora(growing(0, tall=1501, wide=301)), min_count=st.sampled_from([2, 3, 1])
)
embedded = seeded(_embedded, n=growing((2, 7), tall=True), d=growing((1, 4), wide=301))
positions = seeded(
    _position,
    grid=False,
    n=growing((1, 5), tall=(301, 339), wide=True),
    window=growing((0, 3), wide=(11, 25)),
)
tagged = seeded(
    _tagged,
    grid=False,
    n=growing((1, 3), tall=(101, 119)),
    window=(0, 2),
    min_count=(1, 3),
    further=growing(0, wide=True),
    longest=growing(5, wide=True),
)
pets = [["the", "cat", "the", "Zoë"], [], ["été", "cat", "The"], ["b2b"]]
vectors = {"cat": np.array([1.0, 0.0]), "the": np.array([-2.0, 3.0])}

# The examples hold each special kind of input, so that no seed can leave one out.
checks = [
    compare(
        tokenize,
        seeded(_text, grid=False, n=growing((1, 5), tall=True, wide=True)),
        examples=[{"text": text} for text in ("Zoë's b2b_deal, A-1.", " to be TO be", "", "?!")],
        count=20,
    ),
    compare(
        build_vocabulary,
        varied_corpora,
        examples=[{"documents": pets, "min_count": count} for count in (1, 2, 3)],
        count=20,
    ),
    compare(
        bag_of_words,
        corpora,
        examples=[{"documents": pets, "vocabulary": v} for v in (["the", "cat", "été"], [])],
        count=20,
    ),
    compare(
        mean_embedding,
        embedded,
        examples=[{"document": document, "embeddings": vectors} for document in pets],
        count=20,
    ),
    compare(
        word_features,
        seeded(_word, grid=False, n=growing((1, 6), wide=True)),
        examples=[{"word": word} for word in ("I", "Été", "b2b", "42", "iPhone", "NASA")],
        count=20,
    ),
    compare(
        context_features,
        positions,
        examples=[{"sentence": ["The", "cat", "Sat"], "i": i, "window": 2} for i in range(3)],
        count=20,
    ),
    compare(
        tagging_features,
        tagged,
        examples=[{"sentences": pets, "window": 1, "min_count": count} for count in (1, 2, 9)],
        count=12,
    ),
]


@holds(bag_of_words, corpora, count=4)
def bag_ignores_order(student: Any, documents: list[list[str]], vocabulary: list[str]) -> None:
    """bag_of_words does not depend on the order of a document's words."""
    backwards = student.bag_of_words([document[::-1] for document in documents], vocabulary)
    assert close(student.bag_of_words(documents, vocabulary), backwards), (
        "Reversing each document changed the counts."
    )


@holds(mean_embedding, embedded, count=4)
def mean_ignores_length(student: Any, document: list[str], embeddings: Case) -> None:
    """mean_embedding is the same for a document written out twice."""
    twice = student.mean_embedding(document * 2, embeddings)
    assert close(student.mean_embedding(document, embeddings), twice), (
        "Repeating the document changed its mean."
    )
