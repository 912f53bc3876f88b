"""Features for text: bags of words, mean embeddings and indicators for tagging.

A token is a non-empty string, and a document or a sentence is a list of tokens, possibly an
empty one. Tokens are compared exactly: case and accents count unless a function says otherwise.
"Lower-cased" means by str.lower, and "sorted" means Python's default order for strings, by
code point. Arrays are float64. There may be thousands of documents or of tokens.

Return your result and leave the arguments unchanged.
"""

from __future__ import annotations

from collections import Counter

import numpy as np


def tokenize(text: str) -> list[str]:
    """Return the tokens of the lower-cased text, in order, repeats included.

    A token is a longest run of letters and digits of any alphabet, the characters for which
    str.isalnum holds, and may be one character long. Accents are kept. Every other character,
    the apostrophe, hyphen and underscore among them, separates tokens and is dropped:
    "It's A-1, Zoë!" gives ["it", "s", "a", "1", "zoë"]. Text without a token gives [].
    """
    raise NotImplementedError


def build_vocabulary(documents: list[list[str]], min_count: int) -> list[str]:
    """Return the sorted list of the distinct tokens that occur at least min_count >= 1 times.

    Occurrences are totalled over all the documents, and a repeat within one document counts
    again. The result is [] if no token qualifies.
    """
    raise NotImplementedError


def bag_of_words(documents: list[list[str]], vocabulary: list[str]) -> np.ndarray:
    """Return the (N, V) array whose entry [n, v] counts vocabulary[v] in documents[n].

    There are N >= 1 documents and V >= 0 distinct vocabulary words. The columns follow the
    vocabulary as given, which need not be sorted. Tokens outside it are ignored, so an empty
    document, or one of unknown words only, gives a row of zeros.
    """
    raise NotImplementedError


def mean_embedding(document: list[str], embeddings: dict[str, np.ndarray]) -> np.ndarray:
    """Return the (D,) mean of the vectors of the document's known tokens.

    embeddings maps at least one word to a (D,) vector; a token is known if it is a key. A
    repeated token counts each time. Unknown tokens count neither in the sum nor in the divisor.
    If no token is known, or the document is empty, the result is D zeros.
    """
    raise NotImplementedError


def word_features(word: str) -> list[str]:
    """Return the sorted names of the indicators that one token turns on by itself.

    With w the lower-cased token, the names are

        "word=" + w       always
        "suffix=" + s     for each ending s of w that has 1, 2 or 3 characters and is
                          shorter than w
        "capitalized"     if the token's first character is upper case (str.isupper)
        "digit"           if any of its characters is a digit (str.isdigit)

    So "Red" gives ["capitalized", "suffix=d", "suffix=ed", "word=red"].
    """
    raise NotImplementedError


def context_features(sentence: list[str], i: int, window: int) -> list[str]:
    """Return the names of the 2 * window indicators for the neighbors of sentence[i].

    Here 0 <= i < len(sentence) and window >= 0. There is one name for each offset d from -window
    to +window except 0, in increasing order of d. It reads "w[d]=t", with d written with its
    sign and t the lower-cased token at position i + d. Every position before the sentence holds
    "<s>", and every position after it "</s>". So ["We", "ran"] with i = 1 and window = 2 gives
    ["w[-2]=<s>", "w[-1]=we", "w[+1]=</s>", "w[+2]=</s>"].
    """
    raise NotImplementedError


def tagging_features(
    sentences: list[list[str]], window: int, min_count: int
) -> tuple[list[str], np.ndarray]:
    """Return (names, X), the indicator features of every token, without the rare ones.

    A token turns on its word_features and its context_features; a context never reaches into
    another sentence. names is the sorted list of the F >= 0 features that at least
    min_count >= 1 tokens turn on, a repeated word counting each time. X is (T, F), with a row
    for each of the T >= 1 tokens in reading order, sentence after sentence: X[t, f] is 1 if
    token t turns on names[f] and 0 if not. An empty sentence adds no row.
    """
    raise NotImplementedError
