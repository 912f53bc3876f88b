import numpy as np
from hypothesis import strategies as st

from grader import answer, arguments, compare, growing, mistake, seeded, variant
from reference.clustering import assign, kmeans, principal_components, recentre


def points(numbers, n, d, k):
    X, centres = numbers.reals((n, d)), numbers.reals((k, d))
    return {"X": X, "centres": centres, "labels": numbers.integers(0, k, n), "k": min(k, d)}


# Round numbers would often lie equally far from two centres.
clouds = seeded(points, grid=False, n=growing((6, 20), tall=True), d=(2, 4), k=(2, 4))


checks = [
    compare(assign, clouds),
    compare(recentre, clouds),
    compare(kmeans, arguments(clouds, steps=st.integers(0, 5))),
    answer("clustering.inertia", points=2),
    compare(principal_components, clouds, up_to="column signs"),
    answer("clustering.explained", points=2),
]


@mistake(principal_components)
def not_centred(X, k):
    """Subtract the mean of each column first: the components describe variation around it."""
    return np.linalg.svd(X, full_matrices=False)[2][:k].T


@mistake(kmeans)
def stale_labels(X, centres, steps):
    """Your labels belong to the centres before the last step. Assign once more at the end."""
    return kmeans(X, centres, steps)[0], kmeans(X, centres, max(steps - 1, 0))[1]


@variant(principal_components)
def from_the_covariance(X, k):
    return np.linalg.eigh(np.cov(X.T))[1][:, ::-1][:, :k]
