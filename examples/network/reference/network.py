"""A network with one hidden layer. X has shape (N, D), and y holds class numbers from 0."""

import numpy as np


def softmax(scores):
    """Return the probabilities that each row of scores stands for, even for scores of 1000."""
    shifted = np.exp(scores - scores.max(axis=1, keepdims=True))
    return shifted / shifted.sum(axis=1, keepdims=True)


class TwoLayerNet:
    """The class probabilities are softmax(tanh(X W1) W2). There are no biases."""

    def __init__(self, W1, W2):
        """Keep the weights, of shapes (D, H) and (H, C), as the attributes W1 and W2."""
        self.W1, self.W2 = W1, W2

    def loss(self, X, y):
        """Return the mean negative log-probability of the right classes."""
        p = softmax(np.tanh(X @ self.W1) @ self.W2)
        return -np.mean(np.log(p[np.arange(len(y)), y]))

    def gradients(self, X, y):
        """Return the gradients of the loss, as {"W1": ..., "W2": ...}."""
        hidden = np.tanh(X @ self.W1)
        error = softmax(hidden @ self.W2)
        error[np.arange(len(y)), y] -= 1
        error /= len(y)
        return {"W1": X.T @ (error @ self.W2.T * (1 - hidden**2)), "W2": hidden.T @ error}

    def fit(self, X, y, lr, steps):
        """Take steps of gradient descent. Raise ValueError unless lr is positive."""
        if lr <= 0:
            raise ValueError("lr must be positive")
        for _ in range(steps):
            gradients = self.gradients(X, y)
            self.W1 = self.W1 - lr * gradients["W1"]
            self.W2 = self.W2 - lr * gradients["W2"]

    def predict(self, X):
        """Return the most probable class of each example."""
        return np.argmax(np.tanh(X @ self.W1) @ self.W2, axis=1)
