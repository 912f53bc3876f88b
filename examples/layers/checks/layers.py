"""Layers with caches, running statistics and dropout."""

import numpy as np
from hypothesis import strategies as st

from grader import arguments, close, compare, growing, holds, matches, reals, seeded, vectorized
from reference.nets.layers.batchnorm import batchnorm_backward, batchnorm_forward
from reference.nets.layers.dense import dense_backward, dense_forward
from reference.nets.layers.dropout import Dropout


def _batch(numbers, n, d, h):
    shapes = {"x": (n, d), "W": (d, h), "b": h, "dout": (n, h), "gamma": d, "beta": d, "dy": (n, d)}
    running = {"mean": numbers.reals(d), "var": numbers.reals(d, 0.5, 2)}
    return {name: numbers.reals(shape) for name, shape in shapes.items()} | {"running": running}


rows, columns = growing((3, 6), tall=True), growing((2, 4), wide=True)
batches = seeded(_batch, grid=False, n=rows, d=columns, h=(2, 4))
both_modes = arguments(batches, training=st.booleans())

checks = [
    compare(dense_forward, batches, parts=("out", None), count=20),
    vectorized(dense_forward, batches),
    compare(batchnorm_forward, both_modes, parts=("out", None), changes="running", count=20),
]


@matches(dense_backward, batches, parts=("dx", "dW", "db"))
def dense_gradients(student, x, W, b, dout):
    """dense_backward gives the gradients, from your own cache."""
    return student.dense_backward(dout, student.dense_forward(x, W, b)[1])


@matches(batchnorm_backward, batches, parts=("dx", "dgamma", "dbeta"))
def batchnorm_gradients(student, x, gamma, beta, running, dy):
    """batchnorm_backward gives the gradients, from your own cache."""
    _, cache = student.batchnorm_forward(x, gamma, beta, running, True)
    return student.batchnorm_backward(dy, cache)


@holds(Dropout, arguments(p=reals(0.1, 0.7)), kind="values")
def drops_at_random(student, p):
    """Dropout drops entries at random, and only in training."""
    # Among 10,000 entries, 0.05 is ten standard deviations of the share that is dropped.
    layer, x = student.Dropout(p), np.linspace(1, 2, 10_000).reshape(100, 100)
    first, out = layer.forward(x, True), layer.forward(x, True)
    kept = out != 0
    assert abs(kept.mean() - (1 - p)) < 0.05, f"It keeps {kept.mean():.0%} of the entries."
    assert close(out, x * kept / (1 - p)), "The entries that are kept are not divided by 1 - p."
    assert not close(first, out), "Two calls drop the same entries."
    assert kept.std(axis=0).any() and kept.std(axis=1).any(), "It drops whole rows or columns."
    assert close(layer.backward(x.T), x.T * kept / (1 - p)), "backward does not follow forward."
    assert close(layer.forward(x, False), x), "Outside training, x must come back as it is."
