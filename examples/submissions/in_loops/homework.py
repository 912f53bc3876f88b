"""A correct submission in one file, written with Python loops."""

import math
import random

import numpy as np


def dot(a, b):
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


def mean(values):
    return sum(values) / len(values)


def l0_penalty(w):
    return sum(1 for x in w if x != 0)


def l1_penalty(w):
    return sum(abs(x) for x in w)


def l2_penalty(w):
    return dot(w, w)


def q_norm(w, q):
    return sum(abs(x) ** q for x in w) ** (1 / q)


def l1_subgradient(w):
    return [1 if x > 0 else -1 for x in w]


def l2_gradient(w):
    return [2 * x for x in w]


def soft_threshold(w, t):
    return [x - t if x > t else x + t if x < -t else 0 for x in w]


def logistic(z):
    return 1 / (1 + math.exp(-z)) if z >= 0 else math.exp(z) / (1 + math.exp(z))


def sigmoid(z):
    result = np.zeros(np.shape(z))
    for index in np.ndindex(result.shape):
        result[index] = logistic(np.asarray(z)[index])
    return result


def predict_proba(theta, X):
    return [float(sigmoid(dot(theta, x))) for x in X]


def predict(theta, X):
    return [p >= 0.5 for p in predict_proba(theta, X)]


def nll(theta, X, y):
    scores = [dot(theta, x) for x in X]
    return mean([max(z, 0) + math.log1p(math.exp(-abs(z))) - t * z for z, t in zip(scores, y)])


def nll_gradient(theta, X, y):
    gradient = np.zeros(len(theta))
    for i, p in enumerate(predict_proba(theta, X)):
        for m in range(len(theta)):
            gradient[m] += (p - y[i]) * X[i][m] / len(y)
    return gradient


def nll_hessian(theta, X, y):
    hessian = np.zeros((len(theta), len(theta)))
    for i, p in enumerate(predict_proba(theta, X)):
        for j in range(len(theta)):
            for k in range(len(theta)):
                hessian[j][k] += p * (1 - p) * X[i][j] * X[i][k] / len(y)
    return hessian


def regularized_nll(theta, X, y, lam, penalty):
    size = l1_penalty(theta[1:]) if penalty == "l1" else l2_penalty(theta[1:])
    return nll(theta, X, y) + lam * size


def regularized_gradient(theta, X, y, lam, penalty):
    gradient = nll_gradient(theta, X, y)
    slopes = l1_subgradient(theta) if penalty == "l1" else l2_gradient(theta)
    for m in range(1, len(theta)):
        gradient[m] += lam * slopes[m]
    return gradient


def gradient_descent(theta, X, y, lr, max_steps, lam, tol):
    for _ in range(max_steps):
        gradient = regularized_gradient(theta, X, y, lam, "l2")
        if math.sqrt(dot(gradient, gradient)) <= tol:
            break
        theta = theta - lr * gradient
    return theta


def sgd(theta, X, y, lr, epochs, lam, rng):
    order = list(range(len(y)))
    for _ in range(epochs):
        random.shuffle(order)
        for i in order:
            theta = theta - lr * regularized_gradient(theta, X[[i]], y[[i]], lam, "l2")
    return theta


def minibatch_sgd(theta, X, y, lr, steps, batch_size, lam, rng):
    for _ in range(steps):
        batch = random.sample(range(len(y)), batch_size)
        theta = theta - lr * regularized_gradient(theta, X[batch], y[batch], lam, "l2")
    return theta


def newton(theta, X, y, max_steps, lam, tol):
    for _ in range(max_steps):
        gradient = regularized_gradient(theta, X, y, lam, "l2")
        if math.sqrt(dot(gradient, gradient)) <= tol:
            break
        hessian = nll_hessian(theta, X, y)
        for m in range(1, len(theta)):
            hessian[m][m] += 2 * lam
        theta = theta - np.linalg.inv(hessian) @ gradient
    return theta


def proximal_gradient(theta, X, y, lr, steps, lam):
    for _ in range(steps):
        theta = theta - lr * nll_gradient(theta, X, y)
        theta[1:] = soft_threshold(theta[1:], lr * lam)
    return theta


def add_intercept(X):
    return [[1, *row] for row in X]


def polynomial_features(x, degree):
    return [[value**power for power in range(1, degree + 1)] for value in x]


def rbf_features(x, centers, widths):
    return [[math.exp(-((v - c) ** 2) / (2 * w * w)) for c, w in zip(centers, widths)] for v in x]


def sigmoid_features(x, omegas):
    return [[logistic(omega * value) for omega in omegas] for value in x]


def log_features(x):
    return [[math.log(value)] for value in x]


def squared_error(theta, X, y):
    return mean([(dot(theta, x) - target) ** 2 / 2 for x, target in zip(X, y)])


def squared_error_gradient(theta, X, y):
    return mean([(dot(theta, x) - target) * x for x, target in zip(X, y)])


def rms_error(theta, X, y):
    return math.sqrt(2 * squared_error(theta, X, y))


def lms_step(theta, x, y, lr):
    return theta - lr * (dot(theta, x) - y) * x


def perceptron_step(theta, x, y, lr):
    return theta - lr * ((1 if dot(theta, x) >= 0 else -1) - y) * x


def logistic_step(theta, x, y, lr):
    return theta - lr * (logistic(dot(theta, x)) - y) * x


def fit_least_squares(X, y):
    return fit_ridge(X, y, 0)


def fit_ridge(X, y, lam):
    gram = np.array([[dot(a, b) for b in X.T] for a in X.T])
    for m in range(1, len(gram)):
        gram[m][m] += 2 * lam * len(y)
    return np.linalg.solve(gram, [dot(column, y) for column in X.T])


def fit_lasso(X, y, lam):
    theta, lr = np.zeros(X.shape[1]), len(y) / np.sum(X**2)
    for _ in range(10_000):
        previous = theta
        theta = theta - lr * squared_error_gradient(theta, X, y)
        theta[1:] = soft_threshold(theta[1:], lr * lam)
        if l1_penalty(theta - previous) < 1e-6:
            break
    return theta


def risk(label, p, loss):
    return (1 - p) * loss[0][label] + p * loss[1][label]


def bayes_classifier(p, loss):
    return [1 if risk(1, q, loss) <= risk(0, q, loss) else 0 for q in p]


def expected_loss(y_hat, p, loss):
    return mean([risk(label, q, loss) for label, q in zip(y_hat, p)])


def irreducible_error(p, loss):
    return expected_loss(bayes_classifier(p, loss), p, loss)


def reducible_error(y_hat, p, loss):
    return expected_loss(y_hat, p, loss) - irreducible_error(p, loss)
