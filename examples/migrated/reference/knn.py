"""Classifying by nearest neighbours."""

import numpy as np

DEFAULT_K = 3


class NotFittedError(RuntimeError):
    """`predict` was called before `fit`."""


def standardize(X):
    """Gives each column of X mean 0 and standard deviation 1, in place."""
    X -= X.mean(axis=0)
    X /= X.std(axis=0)


def split(n, test_fraction=0.25):
    """Training and test indices, from one call of np.random.permutation."""
    order = np.random.permutation(n)
    cut = round(n * test_fraction)
    return order[cut:], order[:cut]


def accuracy(y, predicted):
    if len(y) != len(predicted):
        raise ValueError("the lengths differ")
    return np.mean(y == predicted)


class KNN:
    def __init__(self, k=DEFAULT_K):
        self.k = k
        self.X = self.y = None

    def fit(self, X, y):
        self.X, self.y = X, y
        return self

    def predict(self, X):
        if self.X is None:
            raise NotFittedError("call fit first")
        distances = np.linalg.norm(X[:, None] - self.X, axis=2)
        nearest = np.argsort(distances, axis=1)[:, : self.k]
        return np.array([np.bincount(votes).argmax() for votes in self.y[nearest]])
