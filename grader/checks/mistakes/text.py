"""Wrong versions of the text unit. Each docstring is what the student reads."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from grader import mistake
from reference.text import (
    bag_of_words,
    build_vocabulary,
    context_features,
    mean_embedding,
    tagging_features,
    tokenize,
    word_features,
)


@mistake(tokenize)
def tokens_keep_case(text: str) -> list[str]:
    """Your tokens keep their capitals, so "The" and "the" would count as different words."""
    return re.findall(r"[^\W_]+", text)


@mistake(tokenize)
def tokens_split_on_whitespace_only(text: str) -> list[str]:
    """Only white space separates your tokens, so punctuation stays attached to the words."""
    return text.lower().split()


@mistake(tokenize)
def tokens_ascii_only(text: str) -> list[str]:
    """Letters outside a to z break your words apart. Accented letters belong to the token."""
    return re.findall(r"[a-z0-9]+", text.lower())


@mistake(tokenize)
def tokens_keep_underscores(text: str) -> list[str]:
    """Your tokens can contain underscores. Here an underscore separates, like any punctuation."""
    return re.findall(r"\w+", text.lower())


@mistake(tokenize)
def tokens_joined_across_punctuation(text: str) -> list[str]:
    """Punctuation vanishes and its two sides fuse into one token. It should separate them."""
    return "".join(char for char in text.lower() if char.isalnum() or char.isspace()).split()


@mistake(tokenize)
def tokens_include_empty_strings(text: str) -> list[str]:
    """A separator at either end of the text leaves an empty string among your tokens."""
    return re.split(r"[\W_]+", text.lower())


@mistake(build_vocabulary)
def vocabulary_threshold_strict(documents: list[list[str]], min_count: int) -> list[str]:
    """Words that occur exactly min_count times are missing. That many is enough to be kept."""
    return build_vocabulary(documents, min_count + 1)


@mistake(build_vocabulary)
def vocabulary_counts_documents(documents: list[list[str]], min_count: int) -> list[str]:
    """A word counts once per document in your result. Every occurrence of it should count."""
    return build_vocabulary([list(set(document)) for document in documents], min_count)


@mistake(build_vocabulary)
def vocabulary_in_reading_order(documents: list[list[str]], min_count: int) -> list[str]:
    """You have the right words, but in order of first appearance. They should be sorted."""
    counts = Counter(token for document in documents for token in document)
    return [token for token in counts if counts[token] >= min_count]


@mistake(build_vocabulary)
def vocabulary_keeps_rare_words(documents: list[list[str]], min_count: int) -> list[str]:
    """Your vocabulary holds every word, however rare: min_count has no effect on it."""
    return build_vocabulary(documents, 1)


@mistake(bag_of_words)
def counts_presence_only(documents: list[list[str]], vocabulary: list[str]) -> np.ndarray:
    """Your entries say whether a word occurs. A bag of words says how many times."""
    return np.minimum(bag_of_words(documents, vocabulary), 1)


@mistake(bag_of_words)
def counts_in_sorted_columns(documents: list[list[str]], vocabulary: list[str]) -> np.ndarray:
    """Your columns are in sorted order. They should follow the vocabulary as it is given."""
    return bag_of_words(documents, sorted(vocabulary))


@mistake(bag_of_words)
def counts_divided_by_length(documents: list[list[str]], vocabulary: list[str]) -> np.ndarray:
    """Each row is divided by the length of its document. The entries should be plain counts."""
    lengths = np.array([[max(len(document), 1)] for document in documents])
    return bag_of_words(documents, vocabulary) / lengths


@mistake(bag_of_words)
def counts_carry_over(documents: list[list[str]], vocabulary: list[str]) -> np.ndarray:
    """Each row includes the counts of the documents before it. Every row starts from zero."""
    return np.cumsum(bag_of_words(documents, vocabulary), axis=0)


@mistake(mean_embedding)
def embedding_divided_by_all_words(
    document: list[str], embeddings: dict[str, np.ndarray]
) -> np.ndarray:
    """Unknown words pull your mean toward zero. They should not count in the divisor."""
    return _total(document, embeddings) / max(len(document), 1)


@mistake(mean_embedding)
def embedding_drops_repeats(document: list[str], embeddings: dict[str, np.ndarray]) -> np.ndarray:
    """A repeated word counts once in your mean. It should count every time it occurs."""
    return mean_embedding(sorted(set(document)), embeddings)


@mistake(mean_embedding)
def embedding_divided_by_distinct_words(
    document: list[str], embeddings: dict[str, np.ndarray]
) -> np.ndarray:
    """A repeated word counts each time in your sum, but only once in your divisor."""
    return _total(document, embeddings) / max(len(embeddings.keys() & document), 1)


@mistake(mean_embedding)
def embedding_summed(document: list[str], embeddings: dict[str, np.ndarray]) -> np.ndarray:
    """Your result is the sum of the known words' vectors, where their mean is wanted."""
    return _total(document, embeddings)


@mistake(mean_embedding)
def embedding_nan_without_known_words(
    document: list[str], embeddings: dict[str, np.ndarray]
) -> np.ndarray:
    """A document with no known word gives NaN, the mean of nothing. It should give zeros."""
    mean = mean_embedding(document, embeddings)
    return mean if embeddings.keys() & document else np.full_like(mean, np.nan)


@mistake(word_features)
def suffix_is_whole_word(word: str) -> list[str]:
    """A short word appears as its own suffix. A suffix must be shorter than the word."""
    lower = word.lower()
    return sorted(word_features(word) + ([f"suffix={lower}"] if len(lower) <= 3 else []))


@mistake(word_features)
def suffixes_stop_at_two(word: str) -> list[str]:
    """The suffix of three characters is missing."""
    return [name for name in word_features(word) if not re.fullmatch("suffix=...", name)]


@mistake(word_features)
def capital_never_seen(word: str) -> list[str]:
    """No word gets "capitalized". That feature depends on the token before it is lower-cased."""
    return word_features(word.lower())


@mistake(word_features)
def digit_needs_whole_word(word: str) -> list[str]:
    """Only words made entirely of digits get "digit". One digit anywhere is enough."""
    return [name for name in word_features(word) if name != "digit" or word.isdigit()]


@mistake(context_features)
def context_wraps_around(sentence: list[str], i: int, window: int) -> list[str]:
    """Positions before the start show words from the end, as a negative index does in Python."""
    padded = ["<s>"] * window + sentence
    tokens = padded[len(padded) - window :] + sentence + ["</s>"] * window
    return context_features(tokens, i + window, window)


@mistake(context_features)
def context_omits_markers(sentence: list[str], i: int, window: int) -> list[str]:
    """Positions outside the sentence are left out. They should hold "<s>" or "</s>"."""
    names = context_features(sentence, i, window)
    return [name for name in names if not name.endswith(("=<s>", "=</s>"))]


@mistake(context_features)
def context_includes_the_word(sentence: list[str], i: int, window: int) -> list[str]:
    """Your context includes the word itself. Offset 0 is not a neighbor."""
    names = context_features(sentence, i, window)
    return [*names[:window], f"w[+0]={sentence[i].lower()}", *names[window:]]


@mistake(context_features)
def context_one_short_on_the_right(sentence: list[str], i: int, window: int) -> list[str]:
    """The last offset is missing. The window reaches as far to the right as to the left."""
    return context_features(sentence, i, window)[:-1]


@mistake(context_features)
def context_offsets_unsigned(sentence: list[str], i: int, window: int) -> list[str]:
    """Positive offsets lack their plus sign: the next word is "w[+1]", not "w[1]"."""
    return [name.replace("w[+", "w[") for name in context_features(sentence, i, window)]


@mistake(tagging_features)
def tagging_crosses_sentences(
    sentences: list[list[str]], window: int, min_count: int
) -> tuple[list[str], np.ndarray]:
    """Your contexts run on into the next sentence. Each sentence has its own start and end."""
    joined = [word for sentence in sentences for word in sentence]
    return tagging_features([joined], window, min_count)


@mistake(tagging_features)
def tagging_threshold_strict(
    sentences: list[list[str]], window: int, min_count: int
) -> tuple[list[str], np.ndarray]:
    """Features that exactly min_count tokens turn on are missing. That many is enough."""
    return tagging_features(sentences, window, min_count + 1)


@mistake(tagging_features)
def tagging_keeps_rare_features(
    sentences: list[list[str]], window: int, min_count: int
) -> tuple[list[str], np.ndarray]:
    """Every feature gets a column, however rare: min_count has no effect on your result."""
    return tagging_features(sentences, window, 1)


@mistake(tagging_features)
def tagging_uses_first_occurrence(
    sentences: list[list[str]], window: int, min_count: int
) -> tuple[list[str], np.ndarray]:
    """A word repeated in a sentence always gets the context of its first occurrence."""
    active = [
        word_features(word) + context_features(sentence, sentence.index(word), window)
        for sentence in sentences
        for word in sentence
    ]
    names = build_vocabulary(active, min_count)
    return names, bag_of_words(active, names)


def _total(document: list[str], embeddings: dict[str, np.ndarray]) -> np.ndarray:
    return mean_embedding(document, embeddings) * sum(token in embeddings for token in document)
