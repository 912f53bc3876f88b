"""A class is checked by using it: the body runs in the grader and the object in the worker."""

import numpy as np
from hypothesis import strategies as st

from grader import arguments, compare, holds, matches, reals, seeded
from reference.network import TwoLayerNet, softmax


def _problem(numbers, n, d, h, c):
    return {
        "W1": numbers.reals((d, h), -1, 1),
        "W2": numbers.reals((h, c), -1, 1),
        "X": numbers.reals((n, d)),
        "y": numbers.integers(0, c, n),
    }


problems = seeded(_problem, grid=False, n=(2, 6), d=(2, 3), h=(2, 4), c=(2, 3))
scores = arguments(scores=seeded(lambda numbers, n, c: numbers.reals((n, c)), n=(1, 5), c=(2, 4)))

checks = [
    compare(softmax, scores),
    compare(
        softmax,
        title="softmax copes with large scores",
        kind="stability",
        examples=[{"scores": np.array([[1000.0, 999.0], [-1000.0, -1001.0]])}],
    ),
]


@matches(TwoLayerNet, problems)
def forward(student, W1, W2, X, y):
    """TwoLayerNet computes its loss and predictions."""
    net = student.TwoLayerNet(W1, W2)
    return net.loss(X, y), net.predict(X)


@matches(TwoLayerNet, problems)
def backward(student, W1, W2, X, y):
    """TwoLayerNet backpropagates."""
    return student.TwoLayerNet(W1, W2).gradients(X, y)


@matches(TwoLayerNet, arguments(problems, lr=reals(0.5, 0.1), steps=st.integers(1, 3)))
def training(student, W1, W2, X, y, lr, steps):
    """TwoLayerNet.fit takes the right steps."""
    net = student.TwoLayerNet(W1, W2)
    net.fit(X, y, lr, steps)
    return {"W1": net.W1, "W2": net.W2}


@holds(TwoLayerNet, problems, count=3)
def refuses_bad_rates(student, W1, W2, X, y):
    """TwoLayerNet.fit refuses a rate that is not positive."""
    for lr in (0, -0.1):
        try:
            student.TwoLayerNet(W1, W2).fit(X, y, lr, 1)
        except ValueError:
            continue
        raise AssertionError(f"With lr = {lr} it should raise ValueError.")
