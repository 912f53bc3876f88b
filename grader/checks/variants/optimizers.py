"""Correct ways to write the five optimizers."""

import math
import random

import numpy as np

from grader import variant
from reference.linear import logistic_step
from reference.logistic import nll_gradient, nll_hessian, regularized_gradient
from reference.optimizers import gradient_descent, minibatch_sgd, newton, proximal_gradient, sgd


def _step(theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, lam: float) -> np.ndarray:
    """Take one step on the given rows, with the penalty written as weight decay."""
    decayed = np.append(theta[0], (1 - 2 * lr * lam) * theta[1:])
    return decayed - lr * nll_gradient(theta, X, y)


def _hessian(theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    return nll_hessian(theta, X, y) + np.diag([0] + [2 * lam] * (len(theta) - 1))


class _Trainer:
    def __init__(self, theta: np.ndarray, lam: float, tol: float) -> None:
        self.theta, self.lam, self.tol = theta.copy(), lam, tol

    def step(self, X: np.ndarray, y: np.ndarray, lr: float) -> bool:
        gradient = regularized_gradient(self.theta, X, y, self.lam, "l2")
        moving = math.hypot(*gradient) > self.tol
        if moving:
            self.theta -= lr * gradient
        return moving


@variant(gradient_descent)
def descent_from_class(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Wraps a class that updates its own copy in place."""
    trainer = _Trainer(theta, lam, tol)
    while max_steps > 0 and trainer.step(X, y, lr):
        max_steps -= 1
    return trainer.theta


@variant(gradient_descent)
def descent_as_weight_decay(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Decays the weights, compares squared norms and prints its progress."""
    for step in range(max_steps):
        gradient = regularized_gradient(theta, X, y, lam, "l2")
        if step == 0:
            print("first gradient:", gradient[0])
        if gradient @ gradient <= tol**2:
            return theta
        theta = _step(theta, X, y, lr, lam)
    return theta


@variant(sgd)
def sgd_shuffling_in_place(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Shuffles one index array again in each epoch."""
    order = np.arange(len(y))
    for _ in range(epochs):
        rng.shuffle(order)
        for i in order:
            theta = _step(theta, X[i : i + 1], y[i : i + 1], lr, lam)
    return theta


@variant(sgd)
def sgd_with_global_numpy(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draws its order from the global np.random."""
    for _ in range(epochs):
        for i in np.random.permutation(len(y)):
            theta = _step(theta, X[[i]], y[[i]], lr, lam)
    return theta


@variant(sgd)
def sgd_with_random_module(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Shuffles a list of examples with the random module."""
    examples = list(zip(X, y))
    for _ in range(epochs):
        random.shuffle(examples)
        for x, label in examples:
            theta = logistic_step(theta, x, label, lr) - 2 * lr * lam * np.append(0, theta[1:])
    return theta


@variant(sgd)
def sgd_with_own_generator(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Sorts random keys from an unseeded generator of its own."""
    own = np.random.default_rng()
    for _ in range(epochs):
        for i in np.argsort(own.random(len(y))):
            theta = _step(theta, X[[i]], y[[i]], lr, lam)
    return theta


@variant(minibatch_sgd, schedule=True)
def minibatch_without_replacement(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Samples each batch without replacement."""
    for _ in range(steps):
        batch = rng.choice(len(y), size=batch_size, replace=False)
        theta = theta - lr * regularized_gradient(theta, X[batch], y[batch], lam, "l2")
    return theta


@variant(minibatch_sgd, schedule=True)
def minibatch_slicing_an_order(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Slices an order that is reshuffled after every pass."""
    for step in range(steps):
        start = step * batch_size % len(y)
        if start == 0:
            order = rng.permutation(len(y))
        batch = order[start : start + batch_size]
        theta = theta - lr * regularized_gradient(theta, X[batch], y[batch], lam, "l2")
    return theta


@variant(minibatch_sgd)
def minibatch_with_global_numpy(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Samples with replacement from the global np.random."""
    for _ in range(steps):
        batch = np.random.randint(0, len(y), batch_size)
        theta = _step(theta, X[batch], y[batch], lr, lam)
    return theta


@variant(minibatch_sgd)
def minibatch_with_random_module(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Samples without replacement through the random module."""
    for _ in range(steps):
        batch = random.sample(range(len(y)), batch_size)
        theta = _step(theta, X[batch], y[batch], lr, lam)
    return theta


@variant(newton)
def newton_with_inverse(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Multiplies by the explicit inverse of the Hessian."""
    for _ in range(max_steps):
        gradient = regularized_gradient(theta, X, y, lam, "l2")
        if np.sqrt(np.sum(gradient**2)) <= tol:
            break
        theta = theta - np.linalg.inv(_hessian(theta, X, y, lam)) @ gradient
    return theta


@variant(newton)
def newton_as_reweighted_least_squares(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Solves for the next theta itself with lstsq, not for the step."""
    for _ in range(max_steps):
        gradient = regularized_gradient(theta, X, y, lam, "l2")
        if np.linalg.norm(gradient) <= tol:
            break
        hessian = _hessian(theta, X, y, lam)
        theta = np.linalg.lstsq(hessian, hessian @ theta - gradient)[0]
    return theta


@variant(proximal_gradient)
def proximal_with_threshold_vector(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """Gives every entry its own threshold, zero for the intercept."""
    limits = lr * lam * (np.arange(len(theta)) > 0)
    for _ in range(steps):
        moved = theta - lr * nll_gradient(theta, X, y)
        theta = moved - np.clip(moved, -limits, limits)
    return theta
