"""Work in progress on the logistic unit, with two mistakes."""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def predict_proba(theta, X):
    return sigmoid(X @ theta)


def predict(theta, X):
    return predict_proba(theta, X) >= 0.5


def nll(theta, X, y):
    z = X @ theta
    return np.mean(np.log(1 + np.exp(z)) - y * z)


def nll_gradient(theta, X, y):
    return X.T @ (predict_proba(theta, X) - y)


def nll_hessian(theta, X, y):
    p = predict_proba(theta, X)
    return X.T @ np.diag(p * (1 - p)) @ X / len(y)


def regularized_nll(theta, X, y, lam, penalty):
    w = theta[1:]
    return nll(theta, X, y) + lam * (np.abs(w).sum() if penalty == "l1" else w @ w)


def regularized_gradient(theta, X, y, lam, penalty):
    gradient = nll_gradient(theta, X, y)
    gradient[1:] += lam * (np.sign(theta[1:]) if penalty == "l1" else 2 * theta[1:])
    return gradient
