"""Batch normalization. As for the dense layer, the cache holds whatever you like."""

import numpy as np

EPSILON = 1e-5  # given
MOMENTUM = 0.9  # given


def batchnorm_forward(x, gamma, beta, running, training):
    """Return (out, cache), where out = gamma * (x - mean) / sqrt(var + EPSILON) + beta.

    x is (N, D) with N >= 2, and gamma and beta are (D,). running is a dict that holds a (D,) array
    under "mean" and another under "var".

    If training is true, mean and var are those of the columns of x, where var divides by N. Each
    entry of running is then replaced by MOMENTUM times itself plus (1 - MOMENTUM) times the
    batch's. Otherwise mean and var are read from running, which stays as it is.
    """
    if training:
        mean, var = x.mean(axis=0), x.var(axis=0)
        running["mean"] = MOMENTUM * running["mean"] + (1 - MOMENTUM) * mean
        running["var"] = MOMENTUM * running["var"] + (1 - MOMENTUM) * var
    else:
        mean, var = running["mean"], running["var"]
    spread = np.sqrt(var + EPSILON)
    normalized = (x - mean) / spread
    out = gamma * normalized + beta
    return out, (normalized, gamma / spread)


def batchnorm_backward(dout, cache):
    """Return (dx, dgamma, dbeta) for a forward pass in training, where mean and var depend on x."""
    normalized, gain = cache
    dgamma, dbeta = np.sum(dout * normalized, axis=0), np.sum(dout, axis=0)
    dx = gain * (dout - (dbeta + normalized * dgamma) / len(dout))
    return dx, dgamma, dbeta
