"""The leaderboard entry: a classifier of your own design."""

from __future__ import annotations

import numpy as np


def classify(X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """Return (K,) labels, each 0 or 1, for the rows of X_test, by any method you like.

    X_train is (N, D) and y_train holds its (N,) labels, 0 or 1, with both present. X_test is
    (K, D), drawn from the same source. The features are finite float64 values with no column
    of ones added. Their scales may differ widely, some may be constant, and the best boundary
    need not be linear. Entries are ranked by accuracy on the labels of X_test, which your code
    never sees. Leave the arguments unchanged.

    The points do not depend on your rank. To earn them, and a place on the leaderboard, get a
    quarter of the way from the accuracy of the best constant guess to that of the staff's
    classifier. A call may take at most 10 CPU seconds.
    """
    raise NotImplementedError
