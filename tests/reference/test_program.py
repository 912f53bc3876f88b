import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, make_circles
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import SGDClassifier

import reference
from reference.classifier import classify

SPLITS = ("train", "val", "test")


@pytest.fixture
def run(tmp_path):
    """Run a lone copy of a script, so that it cannot lean on its siblings."""

    def run(script, *arguments):
        shutil.copy(Path(reference.__file__).with_name(script), tmp_path)
        command = [sys.executable, script, *map(str, arguments)]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=60)

    return run


@pytest.mark.parametrize("dimension", [1, 4])
def test_feature_writes_mean_embeddings(run, tmp_path, dimension):
    rng = np.random.default_rng(0)
    words = ["good", "Good", "café", "#", '"', "nan", "it's"]
    table = rng.normal(size=(len(words), dimension))
    lines = ["\t".join([word, *map(str, vector)]) for word, vector in zip(words, table)]
    (tmp_path / "vectors").write_text("\n".join(lines), encoding="utf-8")
    expected = {}
    for size, split in enumerate(SPLITS, start=3):
        texts = [" ".join(rng.choice([*words, "GOOD", "rare"], 8)) for _ in range(size)]
        texts += ["", "rare"]
        labels = rng.integers(2, size=len(texts))
        raw = "".join(f"{label}\t{text}\n" for label, text in zip(labels, texts))
        (tmp_path / split).write_text(raw, encoding="utf-8")
        counts = CountVectorizer(analyzer=str.split, vocabulary=words).transform(texts).toarray()
        means = counts @ table / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        expected[split] = np.column_stack([labels, means])

    run("feature.py", *SPLITS, "vectors", *(f"{split}.out" for split in SPLITS))

    for split in SPLITS:
        written = np.loadtxt(tmp_path / f"{split}.out", delimiter="\t")
        assert_allclose(written, expected[split], rtol=0, atol=5.1e-7)


def test_feature_reproduces_its_documented_example(run, tmp_path):
    (tmp_path / "raw").write_text("1\tgood good old film\n")
    (tmp_path / "vectors").write_text("good\t1\t0\nfilm\t0\t3\n")
    run("feature.py", "raw", "raw", "raw", "vectors", "a", "b", "c")
    assert (tmp_path / "c").read_text() == "1.000000\t0.666667\t1.000000\n"


@pytest.mark.parametrize(("dimension", "epochs", "lr"), [(1, 1, 0.9), (3, 2, 0.05), (5, 7, 0.4)])
def test_lr_matches_scikit_learn(run, tmp_path, dimension, epochs, lr):
    rng = np.random.default_rng(1)
    data = {}
    for split, size in zip(SPLITS, (60, 5, 400)):
        X = rng.normal(size=(size, dimension)).round(6)
        y = (X.sum(axis=1) + rng.normal(size=size) > 0.7).astype(int)
        np.savetxt(tmp_path / split, np.column_stack([y, X]), fmt="%.6f", delimiter="\t")
        data[split] = X, y
    model = SGDClassifier(
        "log_loss",
        penalty=None,
        learning_rate="constant",
        eta0=lr,
        max_iter=epochs,
        tol=None,
        shuffle=False,
    ).fit(*data["train"])

    run("lr.py", *SPLITS, "train.out", "test.out", "metrics", epochs, lr)

    metrics = ""
    for split in ("train", "test"):
        X, y = data[split]
        assert (tmp_path / f"{split}.out").read_text().split() == list(map(str, model.predict(X)))
        metrics += f"error({split}): {1 - model.score(X, y):.6f}\n"
    assert (tmp_path / "metrics").read_text() == metrics


def test_lr_gives_a_tie_to_label_one(run, tmp_path):
    (tmp_path / "data").write_text("0\t-2.5\n")
    run("lr.py", "data", "data", "data", "a", "b", "metrics", 0, 0.1)
    assert (tmp_path / "b").read_text() == "1\n"
    assert (tmp_path / "metrics").read_text() == "error(train): 1.000000\nerror(test): 1.000000\n"


@pytest.mark.parametrize(
    ("X", "y"),
    [load_breast_cancer(return_X_y=True), make_circles(400, noise=0.1, factor=0.5, random_state=0)],
    ids=["breast_cancer", "circles"],
)
def test_classifier_is_accurate_on_held_out_data(X, y):
    X = np.column_stack([X, np.full(len(X), 7.0)])
    before = X.copy()
    assert np.mean(classify(X[::2], y[::2], X[1::2]) == y[1::2]) > 0.93
    assert_array_equal(X, before)
