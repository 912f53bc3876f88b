"""Mistakes in the five optimizers."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from grader import mistake
from reference.linear import squared_error_gradient
from reference.logistic import nll_gradient, nll_hessian, regularized_gradient
from reference.optimizers import gradient_descent, minibatch_sgd, newton, proximal_gradient, sgd
from reference.regularizers import l2_gradient, soft_threshold


def _gradient(theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    return regularized_gradient(theta, X, y, lam, "l2")


def _gradient_with_intercept(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float
) -> np.ndarray:
    return nll_gradient(theta, X, y) + lam * l2_gradient(theta)


def _penalty_hessian(theta: np.ndarray, lam: float) -> np.ndarray:
    return np.diag(np.append(0, np.full(len(theta) - 1, 2 * lam)))


def _descend(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    stop: Callable[[np.ndarray], bool | np.bool_],
    gradient: Callable[..., np.ndarray] = _gradient,
) -> list[np.ndarray]:
    """Return every iterate of gradient descent, which ends early once `stop(gradient)` holds."""
    path = [theta]
    for _ in range(max_steps):
        g = gradient(path[-1], X, y, lam)
        if stop(g):
            break
        path.append(path[-1] - lr * g)
    return path


def _follow(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    lam: float,
    batches: Iterable[np.ndarray],
    gradient: Callable[..., np.ndarray] = _gradient,
) -> np.ndarray:
    """Take one step per batch, where a batch is a row's index or an array of them."""
    for batch in batches:
        rows = np.atleast_1d(batch)
        theta = theta - lr * gradient(theta, X[rows], y[rows], lam)
    return theta


def _newton(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    max_steps: int,
    lam: float,
    tol: float,
    hessian: Callable[[np.ndarray], np.ndarray],
    gradient: Callable[..., np.ndarray] = _gradient,
) -> np.ndarray:
    """Run Newton's method with the given stand-in for the Hessian."""
    for _ in range(max_steps):
        g = gradient(theta, X, y, lam)
        if np.linalg.norm(g) <= tol:
            break
        theta = theta - np.linalg.solve(hessian(theta), g)
    return theta


def _shrink(theta: np.ndarray, t: float) -> np.ndarray:
    return np.append(theta[0], soft_threshold(theta[1:], t))


def _summed_gradient(theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    return len(y) * _gradient(theta, X, y, lam / len(y))


def _linear_gradient(theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    return squared_error_gradient(theta, X, y) + lam * np.append(0, l2_gradient(theta[1:]))


def _l1_gradient(theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    return regularized_gradient(theta, X, y, lam, "l1")


def _hessian(theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    return nll_hessian(theta, X, y) + _penalty_hessian(theta, lam)


def _descend_along(
    gradient: Callable[..., np.ndarray],
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Run gradient descent with the given stand-in for the gradient."""
    path = _descend(theta, X, y, lr, max_steps, lam, lambda g: np.linalg.norm(g) <= tol, gradient)
    return path[-1]


def _newton_along(
    gradient: Callable[..., np.ndarray],
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Run Newton's method with the right Hessian and the given stand-in for the gradient."""
    return _newton(theta, X, y, max_steps, lam, tol, lambda at: _hessian(at, X, y, lam), gradient)


def _visits(y: np.ndarray, epochs: int, rng: np.random.Generator) -> Iterable[np.ndarray]:
    return (i for _ in range(epochs) for i in rng.permutation(len(y)))


def _draws(y: np.ndarray, steps: int, size: int, rng: np.random.Generator) -> Iterable[np.ndarray]:
    return (rng.integers(len(y), size=size) for _ in range(steps))


def _proximal(
    gradient: Callable[[np.ndarray], np.ndarray],
    theta: np.ndarray,
    lr: float,
    steps: int,
    lam: float,
) -> np.ndarray:
    """Take proximal steps with the given stand-in for the gradient of nll."""
    for _ in range(steps):
        theta = _shrink(theta - lr * gradient(theta), lr * lam)
    return theta


@mistake(gradient_descent)
def descent_goes_uphill(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Your steps go up the gradient, so the objective grows. Descent moves the other way."""
    return gradient_descent(theta, X, y, -lr, max_steps, lam, tol)


@mistake(gradient_descent)
def descent_one_step_too_many(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """You take max_steps + 1 steps. With max_steps = 0, theta should come back as it was."""
    return gradient_descent(theta, X, y, lr, max_steps + 1, lam, tol)


@mistake(gradient_descent)
def descent_one_step_too_few(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """You take at most max_steps - 1 steps. With max_steps = 1, theta should move once."""
    return gradient_descent(theta, X, y, lr, max_steps - 1, lam, tol)


@mistake(gradient_descent)
def descent_ignores_penalty(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Your result does not depend on lam: you descend the plain nll. The objective includes the L2
    penalty.
    """
    return gradient_descent(theta, X, y, lr, max_steps, 0.0, tol)


@mistake(gradient_descent)
def descent_penalizes_intercept(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Your steps pull the intercept toward zero along with the other weights. It is never
    penalized.
    """
    return _descend_along(_gradient_with_intercept, theta, X, y, lr, max_steps, lam, tol)


@mistake(gradient_descent)
def descent_ignores_tol(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """You take all max_steps steps even when the gradient's norm is already within tol."""
    return gradient_descent(theta, X, y, lr, max_steps, lam, 0.0)


@mistake(gradient_descent)
def descent_steps_before_stopping(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Once the gradient is within tol, you still take one more step with it. The test comes before
    the step.
    """
    path = _descend(theta, X, y, lr, max_steps, lam, lambda g: np.linalg.norm(g) <= tol)
    if len(path) > max_steps:
        return path[-1]
    return path[-1] - lr * _gradient(path[-1], X, y, lam)


@mistake(gradient_descent)
def descent_never_tests_the_start(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """You take a first step even when the starting gradient is already within tol. The test comes
    before every step, the first included.
    """
    theta = gradient_descent(theta, X, y, lr, min(max_steps, 1), lam, 0.0)
    return gradient_descent(theta, X, y, lr, max_steps - 1, lam, tol)


@mistake(gradient_descent)
def descent_steps_at_exactly_tol(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Here the gradient's norm equals tol exactly, and you step on. Equality means stop."""
    return gradient_descent(theta, X, y, lr, max_steps, lam, np.nextafter(tol, -1))


@mistake(gradient_descent)
def descent_tests_squared_norm(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """You stop when the squared norm of the gradient is within tol. The rule is about the norm
    itself.
    """
    return gradient_descent(theta, X, y, lr, max_steps, lam, math.sqrt(tol))


@mistake(gradient_descent)
def descent_tests_step_length(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """You stop when the step is no longer than tol. The rule is about the gradient, before the
    learning rate scales it.
    """
    return _descend(theta, X, y, lr, max_steps, lam, lambda g: np.linalg.norm(lr * g) <= tol)[-1]


@mistake(gradient_descent)
def descent_returns_history(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """You return every iterate, one per row. Only the final theta is wanted."""
    return np.array(_descend(theta, X, y, lr, max_steps, lam, lambda g: np.linalg.norm(g) <= tol))


@mistake(gradient_descent)
def descent_fails_at_zero_steps(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Your function fails when max_steps is 0, as when it relies on a variable that only the loop
    sets. Zero steps should return the starting values.
    """
    if max_steps == 0:
        raise UnboundLocalError("the result is assigned only inside the loop")
    return gradient_descent(theta, X, y, lr, max_steps, lam, tol)


@mistake(gradient_descent)
def descent_needs_two_weights(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Your function fails when theta holds only the intercept. Look for something that assumes a
    second entry, such as a leftover debugging print.
    """
    if max_steps > 0 and len(theta) == 1:
        raise IndexError("index 1 is out of bounds for axis 0 with size 1")
    return gradient_descent(theta, X, y, lr, max_steps, lam, tol)


@mistake(gradient_descent)
def descent_gradient_computed_once(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Your first step is right, but later ones reuse the gradient at the starting point. It has to
    be computed afresh at the current theta.
    """
    return _descend_along(
        lambda *_: _gradient(theta, X, y, lam), theta, X, y, lr, max_steps, lam, tol
    )


@mistake(gradient_descent)
def descent_sums_over_examples(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Your steps use the loss's gradient summed over the examples. The objective takes
    their mean.
    """
    return _descend_along(_summed_gradient, theta, X, y, lr, max_steps, lam, tol)


@mistake(gradient_descent)
def descent_skips_sigmoid(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Your steps are those of linear regression: they compare the labels with the logits, where
    they should compare them with probabilities.
    """
    return _descend_along(_linear_gradient, theta, X, y, lr, max_steps, lam, tol)


@mistake(gradient_descent)
def descent_uses_l1(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """Your penalty pulls equally hard on large and small weights, as L1 does. This objective has
    the L2 penalty.
    """
    return _descend_along(_l1_gradient, theta, X, y, lr, max_steps, lam, tol)


@mistake(gradient_descent)
def descent_penalty_outside_rate(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """The learning rate scales the loss's part of your step but not the penalty's. It multiplies
    the whole gradient.
    """
    for _ in range(max_steps):
        if np.linalg.norm(_gradient(theta, X, y, lam)) <= tol:
            break
        theta = theta - lr * _gradient(theta, X, y, lam / lr)
    return theta


@mistake(gradient_descent)
def descent_tests_largest_entry(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    max_steps: int,
    lam: float,
    tol: float,
) -> np.ndarray:
    """You stop when every entry of the gradient is within tol. The rule is about its 2-norm, which
    can be larger than any one entry.
    """
    return _descend(theta, X, y, lr, max_steps, lam, lambda g: np.abs(g).max() <= tol)[-1]


@mistake(sgd)
def sgd_never_shuffles(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """You visit the examples in their stored order on every call. Each epoch needs a fresh random
    order.
    """
    return _follow(theta, X, y, lr, lam, np.tile(np.arange(len(y)), epochs))


@mistake(sgd)
def sgd_shuffles_once(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your order is random, but every epoch repeats it. Each epoch needs a fresh one."""
    return _follow(theta, X, y, lr, lam, np.tile(rng.permutation(len(y)), epochs))


@mistake(sgd)
def sgd_samples_with_replacement(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Within an epoch you visit some examples twice and others not at all. An epoch visits each
    exactly once.
    """
    return _follow(theta, X, y, lr, lam, rng.integers(len(y), size=epochs * len(y)))


@mistake(sgd)
def sgd_one_example_per_epoch(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each of your epochs is a single step on one example. An epoch takes N steps, one for each
    example.
    """
    return _follow(theta, X, y, lr, lam, rng.integers(len(y), size=epochs))


@mistake(sgd)
def sgd_goes_uphill(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your steps go up each example's gradient, so the objective grows. Descent moves the other
    way.
    """
    return sgd(theta, X, y, -lr, epochs, lam, rng)


@mistake(sgd)
def sgd_divides_penalty_by_n(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each of your steps carries only 1/N of the penalty. The loss is a mean, so one example stands
    in for all of it, and the whole penalty goes with it.
    """
    return sgd(theta, X, y, lr, epochs, lam / len(y), rng)


@mistake(sgd)
def sgd_penalty_missing_two(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """The penalty pulls half as hard as it should in your steps. It has no half in front to cancel
    the factor that comes from differentiating a square.
    """
    return sgd(theta, X, y, lr, epochs, lam / 2, rng)


@mistake(sgd)
def sgd_ignores_penalty(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your result does not depend on lam. Every step should carry the L2 penalty."""
    return sgd(theta, X, y, lr, epochs, 0.0, rng)


@mistake(sgd)
def sgd_penalizes_intercept(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your steps pull the intercept toward zero along with the other weights. It is never
    penalized.
    """
    return _follow(theta, X, y, lr, lam, _visits(y, epochs, rng), _gradient_with_intercept)


@mistake(sgd)
def sgd_shuffles_rows_without_labels(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your steps pair rows of X with other examples' labels, as when X is shuffled and y is not.
    One order has to serve both.
    """
    for _ in range(epochs):
        theta = _follow(theta, X[rng.permutation(len(y))], y, lr, lam, np.arange(len(y)))
    return theta


@mistake(sgd)
def sgd_uses_all_the_data(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each of your steps uses the gradient over all N examples. The visit to an example should see
    its row alone.
    """
    return gradient_descent(theta, X, y, lr, epochs * len(y), lam, 0.0)


@mistake(sgd)
def sgd_divides_by_features(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """The loss's part of each step is divided by M, as when a one-dimensional row is given to code
    that takes its length for the number of examples. A single example needs no averaging.
    """
    return sgd(theta, X, y, lr / len(theta), epochs, lam * len(theta), rng)


@mistake(sgd)
def sgd_skips_sigmoid(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your steps are those of linear regression: they compare the label with the logit, where they
    should compare it with a probability.
    """
    return _follow(theta, X, y, lr, lam, _visits(y, epochs, rng), _linear_gradient)


@mistake(sgd)
def sgd_uses_l1(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your penalty pulls equally hard on large and small weights, as L1 does. This objective has
    the L2 penalty.
    """
    return _follow(theta, X, y, lr, lam, _visits(y, epochs, rng), _l1_gradient)


@mistake(sgd)
def sgd_gradient_at_start(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    epochs: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Every gradient you use is taken at the starting theta, so the order of the examples makes no
    difference. Each step should start from where the last one ended.
    """
    return theta - epochs * len(y) * lr * _gradient(theta, X, y, lam)


@mistake(minibatch_sgd)
def minibatch_uses_all_the_data(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each of your steps uses all N examples, which is plain gradient descent. The gradient should
    see only the rows of the batch.
    """
    return gradient_descent(theta, X, y, lr, steps, lam, 0.0)


@mistake(minibatch_sgd)
def minibatch_reuses_one_batch(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """All your steps use the same random batch. Each step needs its own."""
    return _follow(theta, X, y, lr, lam, [rng.integers(len(y), size=batch_size)] * steps)


@mistake(minibatch_sgd)
def minibatch_never_shuffles(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your batches are consecutive rows in their stored order on every call. They must be chosen at
    random.
    """
    rows = np.arange(steps * batch_size) % len(y)
    return _follow(theta, X, y, lr, lam, rows.reshape(steps, batch_size))


@mistake(minibatch_sgd)
def minibatch_never_picks_last_row(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """The last example never gets into one of your batches. Check whether the upper end of your
    random range is included or excluded.
    """
    batches = (rng.integers(max(len(y) - 1, 1), size=batch_size) for _ in range(steps))
    return _follow(theta, X, y, lr, lam, batches)


@mistake(minibatch_sgd)
def minibatch_sums_over_batch(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your steps add up the gradients of the examples in the batch. They should be averaged."""
    return minibatch_sgd(theta, X, y, lr * batch_size, steps, batch_size, lam / batch_size, rng)


@mistake(minibatch_sgd)
def minibatch_divides_by_n(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """You divide the batch's summed gradient by N, the size of the whole data set. The mean is over
    the batch.
    """
    share = batch_size / len(y)
    return minibatch_sgd(theta, X, y, lr * share, steps, batch_size, lam / share, rng)


@mistake(minibatch_sgd)
def minibatch_epoch_per_step(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """You make a whole pass through the data for each step asked for. A step is one update on one
    batch.
    """
    batches = (
        batch for _ in range(steps) for batch in rng.permutation(len(y)).reshape(-1, batch_size)
    )
    return _follow(theta, X, y, lr, lam, batches)


@mistake(minibatch_sgd)
def minibatch_ignores_batch_size(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each of your steps rests on a single example, whatever batch_size is."""
    return minibatch_sgd(theta, X, y, lr, steps, 1, lam, rng)


@mistake(minibatch_sgd)
def minibatch_ignores_penalty(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your result does not depend on lam. Every step should carry the L2 penalty."""
    return minibatch_sgd(theta, X, y, lr, steps, batch_size, 0.0, rng)


@mistake(minibatch_sgd)
def minibatch_labels_drawn_apart(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your batches pair rows of X with other examples' labels. The same indices have to
    pick both.
    """
    for _ in range(steps):
        rows, labels = (rng.integers(len(y), size=batch_size) for _ in range(2))
        theta = theta - lr * _gradient(theta, X[rows], y[labels], lam)
    return theta


@mistake(minibatch_sgd)
def minibatch_averages_twice(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your steps are batch_size times too short, as when a gradient that is already a mean over the
    batch is divided by its size again.
    """
    return minibatch_sgd(theta, X, y, lr / batch_size, steps, batch_size, lam, rng)


@mistake(minibatch_sgd)
def minibatch_divides_penalty_by_batch(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your penalty is divided by batch_size. Only the loss is averaged over the batch; each step
    carries the whole penalty.
    """
    return minibatch_sgd(theta, X, y, lr, steps, batch_size, lam / batch_size, rng)


@mistake(minibatch_sgd)
def minibatch_penalizes_intercept(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your steps pull the intercept toward zero along with the other weights. It is never
    penalized.
    """
    return _follow(
        theta, X, y, lr, lam, _draws(y, steps, batch_size, rng), _gradient_with_intercept
    )


@mistake(minibatch_sgd)
def minibatch_skips_sigmoid(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your steps are those of linear regression: they compare the labels with the logits, where
    they should compare them with probabilities.
    """
    return _follow(theta, X, y, lr, lam, _draws(y, steps, batch_size, rng), _linear_gradient)


@mistake(minibatch_sgd)
def minibatch_uses_l1(
    theta: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    lr: float,
    steps: int,
    batch_size: int,
    lam: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Your penalty pulls equally hard on large and small weights, as L1 does. This objective has
    the L2 penalty.
    """
    return _follow(theta, X, y, lr, lam, _draws(y, steps, batch_size, rng), _l1_gradient)


@mistake(newton)
def newton_sums_hessian(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Your steps pair a gradient averaged over the examples with a loss Hessian summed over them,
    so they are too short. Both must come from the same objective.
    """
    return _newton(
        theta,
        X,
        y,
        max_steps,
        lam,
        tol,
        lambda at: len(y) * nll_hessian(at, X, y) + _penalty_hessian(at, lam),
    )


@mistake(newton)
def newton_hessian_lacks_penalty(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """The penalty is in your gradient but not in your Hessian. It has a second derivative too."""
    return _newton(theta, X, y, max_steps, lam, tol, lambda at: nll_hessian(at, X, y))


@mistake(newton)
def newton_hessian_penalty_missing_two(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """The penalty adds half as much to your Hessian as it should. Differentiate the penalty's
    gradient once more and keep its constant.
    """
    return _newton(
        theta,
        X,
        y,
        max_steps,
        lam,
        tol,
        lambda at: nll_hessian(at, X, y) + _penalty_hessian(at, lam / 2),
    )


@mistake(newton)
def newton_hessian_penalizes_intercept(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Your Hessian has a penalty term for the intercept. The penalty does not depend on the
    intercept, so neither do its derivatives.
    """
    ridge = 2 * lam * np.eye(len(theta))
    return _newton(theta, X, y, max_steps, lam, tol, lambda at: nll_hessian(at, X, y) + ridge)


@mistake(newton)
def newton_penalty_in_example_weights(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Your Hessian adds the penalty's curvature to each example's weight. The penalty has nothing
    to do with X: its Hessian is a separate M by M matrix.
    """
    extra = 2 * lam * X.T @ X / len(y)
    return _newton(theta, X, y, max_steps, lam, tol, lambda at: nll_hessian(at, X, y) + extra)


@mistake(newton)
def newton_hessian_computed_once(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Your first step is right, but later ones reuse the Hessian of the starting point. It changes
    with theta.
    """
    hessian = nll_hessian(theta, X, y) + _penalty_hessian(theta, lam)
    return _newton(theta, X, y, max_steps, lam, tol, lambda _: hessian)


@mistake(newton)
def newton_penalizes_intercept(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Your steps minimize an objective in which the intercept is penalized too. It belongs in
    neither the penalty's gradient nor its Hessian.
    """
    ridge = 2 * lam * np.eye(len(theta))
    return _newton(
        theta,
        X,
        y,
        max_steps,
        lam,
        tol,
        lambda at: nll_hessian(at, X, y) + ridge,
        _gradient_with_intercept,
    )


@mistake(newton)
def newton_steps_at_exactly_tol(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Here the gradient's norm equals tol exactly, and you step on. Equality means stop."""
    return newton(theta, X, y, max_steps, lam, np.nextafter(tol, -1))


@mistake(newton)
def newton_ignores_tol(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """You take all max_steps steps even when the gradient's norm is already within tol."""
    return newton(theta, X, y, max_steps, lam, 0.0)


@mistake(newton)
def newton_steps_before_stopping(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Once the gradient is within tol, you still take one more step with it. The test comes before
    the step.
    """
    for _ in range(max_steps):
        converged = np.linalg.norm(_gradient(theta, X, y, lam)) <= tol
        theta = newton(theta, X, y, 1, lam, 0.0)
        if converged:
            break
    return theta


@mistake(newton)
def newton_penalty_fills_block(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """The penalty's curvature is added to every entry of your Hessian outside the intercept's row
    and column. No term of the penalty mixes two weights, so it belongs on the diagonal.
    """
    extra = np.pad(np.full((len(theta) - 1,) * 2, 2 * lam), (1, 0))
    return _newton(theta, X, y, max_steps, lam, tol, lambda at: nll_hessian(at, X, y) + extra)


@mistake(newton)
def newton_penalty_fills_matrix(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """The penalty's curvature is added to every entry of your Hessian, as when a number is added to
    a matrix. It belongs on the diagonal, and not at the intercept.
    """
    return _newton(theta, X, y, max_steps, lam, tol, lambda at: nll_hessian(at, X, y) + 2 * lam)


@mistake(newton)
def newton_goes_uphill(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """You add the Newton step where it should be subtracted, and so move away from the minimum."""
    return _newton(theta, X, y, max_steps, lam, tol, lambda at: -_hessian(at, X, y, lam))


@mistake(newton)
def newton_multiplies_by_hessian(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """You multiply the gradient by the Hessian itself. The step uses its inverse: more curvature
    calls for a shorter step.
    """
    return _newton(
        theta, X, y, max_steps, lam, tol, lambda at: np.linalg.inv(_hessian(at, X, y, lam))
    )


@mistake(newton)
def newton_gradient_lacks_penalty(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """The penalty is in your Hessian but not in your gradient. Both must come from the same
    objective.
    """
    return _newton_along(lambda at, *_: nll_gradient(at, X, y), theta, X, y, max_steps, lam, tol)


@mistake(newton)
def newton_gradient_penalty_missing_two(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Your Hessian is right, but the penalty adds half as much to your gradient as it should.
    Differentiating a square leaves a factor.
    """
    return _newton_along(
        lambda at, *_: _gradient(at, X, y, lam / 2), theta, X, y, max_steps, lam, tol
    )


@mistake(newton)
def newton_gradient_penalizes_intercept(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Your Hessian is right, but your gradient has a penalty term for the intercept. It is never
    penalized.
    """
    return _newton_along(_gradient_with_intercept, theta, X, y, max_steps, lam, tol)


@mistake(newton)
def newton_sums_gradient(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, max_steps: int, lam: float, tol: float
) -> np.ndarray:
    """Your steps pair a Hessian averaged over the examples with a loss gradient summed over them.
    Both must come from the same objective.
    """
    return _newton_along(_summed_gradient, theta, X, y, max_steps, lam, tol)


@mistake(proximal_gradient)
def proximal_threshold_lacks_lr(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """You shrink the weights by lam in each step. The step size scales the penalty's effect just as
    it scales the gradient's.
    """
    return proximal_gradient(theta, X, y, lr, steps, lam / lr)


@mistake(proximal_gradient)
def proximal_shrinks_intercept(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """You soft-threshold the intercept along with the other weights. It is never penalized."""
    for _ in range(steps):
        theta = soft_threshold(theta - lr * nll_gradient(theta, X, y), lr * lam)
    return theta


@mistake(proximal_gradient)
def proximal_follows_subgradient(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """You follow the L1 subgradient, so small weights hop across zero and do not land on it.
    Soft-thresholding is what gives exact zeros.
    """
    for _ in range(steps):
        theta = theta - lr * regularized_gradient(theta, X, y, lam, "l1")
    return theta


@mistake(proximal_gradient)
def proximal_penalizes_twice(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """The penalty acts twice in your steps: in the gradient and again in the thresholding. The
    gradient step is on nll alone.
    """
    for _ in range(steps):
        theta = _shrink(theta - lr * regularized_gradient(theta, X, y, lam, "l1"), lr * lam)
    return theta


@mistake(proximal_gradient)
def proximal_shrinks_before_stepping(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """You threshold first and take the gradient step second, which undoes the exact zeros. The
    order is the other way round.
    """
    for _ in range(steps):
        theta = _shrink(theta, lr * lam)
        theta = theta - lr * nll_gradient(theta, X, y)
    return theta


@mistake(proximal_gradient)
def proximal_stops_early(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """You stop once theta barely moves. This function has no stopping rule: it takes every step it
    is asked for.
    """
    for _ in range(steps):
        previous, theta = theta, proximal_gradient(theta, X, y, lr, 1, lam)
        if np.linalg.norm(theta - previous) < 1e-3:
            break
    return theta


@mistake(proximal_gradient)
def proximal_sums_over_examples(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """Your gradient steps use the loss summed over the examples. The objective takes their mean."""
    return proximal_gradient(theta, X, y, lr * len(y), steps, lam / len(y))


@mistake(proximal_gradient)
def proximal_skips_sigmoid(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """Your gradient steps are those of linear regression: they compare the labels with the logits,
    where they should compare them with probabilities.
    """
    return _proximal(lambda at: squared_error_gradient(at, X, y), theta, lr, steps, lam)


@mistake(proximal_gradient)
def proximal_gradient_computed_once(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """Your first step is right, but later ones reuse the gradient at the starting point. It has to
    be computed afresh at the current theta.
    """
    return _proximal(lambda _: nll_gradient(theta, X, y), theta, lr, steps, lam)


@mistake(proximal_gradient)
def proximal_adds_l2(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """Your gradient steps carry an L2 penalty as well. They are on nll alone, and thresholding is
    all the penalty there is.
    """
    return _proximal(lambda at: _gradient(at, X, y, lam), theta, lr, steps, lam)


@mistake(proximal_gradient)
def proximal_shrinks_only_at_end(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """You threshold once, after all the gradient steps. Thresholding is part of every step, so
    check what your loop covers.
    """
    return _shrink(proximal_gradient(theta, X, y, lr, steps, 0.0), lr * lam)


@mistake(proximal_gradient)
def proximal_freezes_intercept(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lr: float, steps: int, lam: float
) -> np.ndarray:
    """Your intercept never moves. It escapes the thresholding, but it takes the gradient step like
    any other weight.
    """
    return _proximal(lambda at: np.append(0, nll_gradient(at, X, y)[1:]), theta, lr, steps, lam)
