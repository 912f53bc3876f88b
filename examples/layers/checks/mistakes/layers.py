"""Known mistakes. A mistake in a class is a subclass."""

import numpy as np

from grader import mistake
from reference.nets.layers.batchnorm import MOMENTUM, batchnorm_backward, batchnorm_forward
from reference.nets.layers.dense import dense_backward
from reference.nets.layers.dropout import Dropout


@mistake(dense_backward)
def averages_the_bias_gradient(dout, cache):
    """Your db is a mean over the examples. Any 1/N is already in dout, so it should be a sum."""
    dx, dW, db = dense_backward(dout, cache)
    return dx, dW, db / len(dout)


@mistake(batchnorm_forward)
def never_updates_the_statistics(x, gamma, beta, running, training):
    """running is left as it was. Assign to its entries, and not to a local variable."""
    return batchnorm_forward(x, gamma, beta, dict(running), training)


@mistake(batchnorm_forward)
def swaps_the_momentum(x, gamma, beta, running, training):
    """MOMENTUM is the weight of the old statistics, and you give it to the batch's."""
    result = batchnorm_forward(x, gamma, beta, dict(running), training)
    if training:
        for name, value in [("mean", x.mean(axis=0)), ("var", x.var(axis=0))]:
            running[name] = (1 - MOMENTUM) * running[name] + MOMENTUM * value
    return result


@mistake(batchnorm_backward)
def treats_the_statistics_as_constants(dout, cache):
    """Your dx leaves out that the batch's mean and variance depend on x too."""
    _, gain = cache
    return gain * dout, *batchnorm_backward(dout, cache)[1:]


@mistake(Dropout)
class DoesNotScale(Dropout):
    """The entries that you keep are not scaled up, so their mean is lower than in testing."""

    def forward(self, x, training):
        return np.where(super().forward(x, training) != 0, x, 0)
