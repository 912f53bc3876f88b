import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer

from reference import text

TEXTS = [
    "The café's naïve owner sold 2 crêpes; THE CRÊPES sold well.",
    "",
    "snake_case, well-known\tand\nB2B: a a a",
    "?!",
    "Zoë sold the Éclair in Αθήνα, the end",
]
DOCUMENTS = [text.tokenize(raw) for raw in TEXTS]
PATTERN = r"[^\W_]+"


@pytest.mark.parametrize("raw", TEXTS)
def test_tokens_match_scikit_learn(raw):
    assert text.tokenize(raw) == CountVectorizer(token_pattern=PATTERN).build_analyzer()(raw)


@pytest.mark.parametrize("min_count", [1, 2, 3, 4, 5])
def test_vocabulary_holds_the_words_scikit_learn_counts_often_enough(min_count):
    vectorizer = CountVectorizer(token_pattern=PATTERN)
    totals = vectorizer.fit_transform(TEXTS).toarray().sum(axis=0)
    expected = vectorizer.get_feature_names_out()[totals >= min_count].tolist()
    assert text.build_vocabulary(DOCUMENTS, min_count) == expected


def test_counts_match_scikit_learn_for_an_unsorted_partial_vocabulary():
    vocabulary = ["the", "crêpes", "absent", "a", "sold"]
    expected = CountVectorizer(token_pattern=PATTERN, vocabulary=vocabulary).transform(TEXTS)
    assert_array_equal(text.bag_of_words(DOCUMENTS, vocabulary), expected.toarray())


def test_an_empty_vocabulary_keeps_the_rows():
    assert text.bag_of_words(DOCUMENTS, []).shape == (len(DOCUMENTS), 0)


@pytest.mark.parametrize("raw", TEXTS)
def test_mean_embedding_is_the_count_weighted_mean(raw):
    words = ["the", "crêpes", "a", "sold"]
    table = np.random.default_rng(0).normal(size=(4, 3))
    counts = CountVectorizer(token_pattern=PATTERN, vocabulary=words).transform([raw]).toarray()[0]
    mean = text.mean_embedding(text.tokenize(raw), dict(zip(words, table)))
    assert_allclose(mean, counts @ table / max(counts.sum(), 1), strict=True)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("I", ["capitalized", "word=i"]),
        ("Red", ["capitalized", "suffix=d", "suffix=ed", "word=red"]),
        ("ÉTÉS", ["capitalized", "suffix=s", "suffix=tés", "suffix=és", "word=étés"]),
        ("mP3ers", ["digit", "suffix=ers", "suffix=rs", "suffix=s", "word=mp3ers"]),
    ],
)
def test_word_features(word, expected):
    assert text.word_features(word) == expected


@pytest.mark.parametrize(
    ("i", "window", "expected"),
    [
        (0, 0, []),
        (0, 1, ["w[-1]=<s>", "w[+1]=ran"]),
        (1, 2, ["w[-2]=<s>", "w[-1]=we", "w[+1]=far", "w[+2]=</s>"]),
        (2, 2, ["w[-2]=we", "w[-1]=ran", "w[+1]=</s>", "w[+2]=</s>"]),
    ],
)
def test_context_features(i, window, expected):
    assert text.context_features(["We", "ran", "FAR"], i, window) == expected


@pytest.mark.parametrize("min_count", [1, 2, 3, 50])
def test_tagging_features_match_scikit_learn(min_count):
    sentences = [["The", "dog", "saw", "the", "dog"], [], ["I"], ["I", "saw", "3", "dogs"]]
    rows = [
        dict.fromkeys(text.word_features(sentence[i]) + text.context_features(sentence, i, 2), 1)
        for sentence in sentences
        for i in range(len(sentence))
    ]
    vectorizer = DictVectorizer(sparse=False)
    full = vectorizer.fit_transform(rows)
    keep = full.sum(axis=0) >= min_count
    names, X = text.tagging_features(sentences, 2, min_count)
    assert names == vectorizer.get_feature_names_out()[keep].tolist()
    assert_array_equal(X, full[:, keep], strict=True)
