"""A mistake in a class is a subclass."""

import numpy as np

from grader import mistake
from reference.network import TwoLayerNet, softmax


@mistake(softmax)
def softmax_overflows(scores):
    """Your exponentials overflow for large scores. Shifting a row does not change its softmax."""
    return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)


@mistake(TwoLayerNet)
class SkipsTheActivation(TwoLayerNet):
    """Your gradient for W1 goes back through the hidden layer as if tanh were not there."""

    def gradients(self, X, y):
        error = softmax(np.tanh(X @ self.W1) @ self.W2) - np.eye(self.W2.shape[1])[y]
        return {**super().gradients(X, y), "W1": X.T @ error @ self.W2.T / len(y)}


@mistake(TwoLayerNet)
class SumsTheGradients(TwoLayerNet):
    """Your gradients sum over the examples, but the loss takes their mean."""

    def gradients(self, X, y):
        return {name: len(y) * value for name, value in super().gradients(X, y).items()}
