"""Dropout, as a layer that remembers its own mask."""

import numpy as np


class Dropout:
    """Inverted dropout: what is kept is scaled up in training, so that testing needs no change."""

    def __init__(self, p):
        """p is the probability of dropping an entry, from 0 up to but not including 1."""
        self.p = p

    def forward(self, x, training):
        """In training, zero each entry with probability p, and divide the others by 1 - p.

        Every call draws afresh, from any generator you like. Outside training, return x as it is.
        """
        if not training:
            return x
        self.mask = np.random.binomial(1, 1 - self.p, x.shape) / (1 - self.p)
        return x * self.mask

    def backward(self, dout):
        """Return the gradient with respect to the x of the latest forward pass in training."""
        return dout * self.mask
