"""The fully connected layer.

A forward pass returns (out, cache). The cache is yours: put in it whatever your backward pass
needs. A backward pass gets dout, the gradient of the loss with respect to out, and that cache.
"""

import numpy as np


def dense_forward(x, W, b):
    """Return (out, cache), where out = x W + b, for x (N, D), W (D, H) and b (H,)."""
    out = x @ W + b
    return out, (x, W)


def dense_backward(dout, cache):
    """Return (dx, dW, db), the gradients of the loss, each in the shape of its variable."""
    x, W = cache
    dx, dW, db = dout @ W.T, x.T @ dout, np.sum(dout, axis=0)
    return dx, dW, db
