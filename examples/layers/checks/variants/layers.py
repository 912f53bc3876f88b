"""Other correct ways to write the layers."""

import numpy as np

from grader import variant
from reference.nets.layers.batchnorm import MOMENTUM, batchnorm_forward
from reference.nets.layers.dense import dense_backward
from reference.nets.layers.dropout import Dropout


@variant(dense_backward)
def backward_through_einsum(dout, cache):
    x, W = cache
    return [np.einsum("nh,dh->nd", dout, W), np.einsum("nd,nh->dh", x, dout), dout.sum(axis=0)]


@variant(batchnorm_forward)
def updates_the_arrays_in_place(x, gamma, beta, running, training):
    result = batchnorm_forward(x, gamma, beta, dict(running), training)
    if training:
        running["mean"] += (1 - MOMENTUM) * (x.mean(axis=0) - running["mean"])
        running["var"] += (1 - MOMENTUM) * (x.var(axis=0) - running["var"])
    return result


@variant(Dropout)
class WithItsOwnGenerator(Dropout):
    def forward(self, x, training):
        self.kept = np.random.default_rng().random(x.shape) >= self.p
        return self.backward(x) if training else x.copy()

    def backward(self, dout):
        return np.where(self.kept, dout / (1 - self.p), 0)
