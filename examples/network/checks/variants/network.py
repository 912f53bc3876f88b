"""Other correct ways to write the homework."""

import numpy as np

from grader import variant
from reference.network import TwoLayerNet, softmax


@variant(softmax)
def softmax_through_logs(scores):
    return np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))


@variant(TwoLayerNet)
class ChainsLikeScikitLearn(TwoLayerNet):
    def fit(self, X, y, lr, steps):
        super().fit(X, y, lr, steps)
        return self

    def predict(self, X):
        return list(super().predict(X))
