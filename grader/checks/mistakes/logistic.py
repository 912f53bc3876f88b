"""Mistakes in the logistic model, its objective and its derivatives."""

import numpy as np

from grader import mistake
from reference.linear import squared_error_gradient
from reference.logistic import (
    nll,
    nll_gradient,
    nll_hessian,
    predict,
    predict_proba,
    regularized_gradient,
    regularized_nll,
    sigmoid,
)
from reference.regularizers import l1_penalty, l1_subgradient, l2_gradient, l2_penalty, q_norm


def _cross_entropy(p: np.ndarray, y: np.ndarray, guard: float = 0.0) -> float:
    return float(-np.mean(y * np.log(p + guard) + (1 - y) * np.log(1 - p + guard)))


def _weighted_gram(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (X.T * weights) @ X / len(X)


@mistake(sigmoid)
def sigmoid_mirrored(z: np.ndarray) -> np.ndarray:
    """Your curve is mirrored: it falls from 1 to 0. A large positive logit should give a
    probability near 1, so check the sign in the exponent.
    """
    return sigmoid(-z)


@mistake(sigmoid)
def sigmoid_missing_parentheses(z: np.ndarray) -> np.ndarray:
    """Your result is the denominator, 1 + e^(-z), not its reciprocal. If you do divide, check how
    much of the expression the division covers.
    """
    return 1 + np.exp(-z)


@mistake(sigmoid)
def sigmoid_overflows(z: np.ndarray) -> np.ndarray:
    """Your result is NaN at very large logits, as happens when e^z overflows and infinity is
    divided by infinity. Look for a form in which a huge exponential does no harm.
    """
    return np.exp(z) / (1 + np.exp(z))


@mistake(sigmoid)
def sigmoid_clipped_at_ten(z: np.ndarray) -> np.ndarray:
    """Your curve goes flat beyond logits of +-10, so it stays about 0.00005 away from 0 or 1.
    That is too coarse for the accuracy asked for.
    """
    return sigmoid(np.clip(z, -10, 10))


@mistake(sigmoid)
def sigmoid_subtracts_exponential(z: np.ndarray) -> np.ndarray:
    """Your denominator subtracts the exponential from 1, so your results fall outside (0, 1). The
    denominator should never be below 1.
    """
    return 1 / (1 - np.exp(-z))


@mistake(predict_proba)
def proba_returns_logits(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """You return the logits, which can be any real number. They still have to be turned into
    probabilities.
    """
    return X @ theta


@mistake(predict_proba)
def proba_of_class_zero(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """You return the probability of label 0. The function asks for the probability of label 1."""
    return 1 - predict_proba(theta, X)


@mistake(predict_proba)
def proba_counts_intercept_twice(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Your logits count the intercept twice. Column 0 of X is all ones, so it is already part of
    theta . x.
    """
    return sigmoid(X @ theta + theta[0])


@mistake(predict_proba)
def proba_drops_intercept(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Your logits leave out the intercept. It escapes the penalty, but it is part of every
    prediction.
    """
    return predict_proba(theta[1:], X[:, 1:])


@mistake(predict_proba)
def proba_multiplies_entrywise(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """You return a number for every entry of X, as when X and theta are multiplied entry by entry.
    A logit sums those products over its row.
    """
    return sigmoid(X * theta)


@mistake(predict)
def predict_tie_goes_to_zero(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """An example exactly on the boundary gets label 0 from you. Ties go to label 1."""
    return (X @ theta > 0).astype(int)


@mistake(predict)
def predict_thresholds_logit_at_half(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Your label changes where the logit is 1/2. It should change where the probability is 1/2:
    which logit is that?
    """
    return (X @ theta >= 0.5).astype(int)


@mistake(predict)
def predict_uses_minus_one(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Your labels are -1 and +1, as for the perceptron. Logistic regression here uses 0 and 1."""
    return 2 * predict(theta, X) - 1


@mistake(predict)
def predict_returns_probabilities(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """You return the probabilities. Each still has to be turned into a label, 0 or 1."""
    return predict_proba(theta, X)


@mistake(predict)
def predict_labels_flipped(theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """You return the less probable label. Check the direction of your comparison and the sign of
    the logit.
    """
    return 1 - predict(theta, X)


@mistake(nll)
def nll_sums_over_examples(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your result is exactly N times too large: it sums over the examples where the objective takes
    their mean.
    """
    return len(y) * nll(theta, X, y)


@mistake(nll)
def nll_missing_minus(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your result has the wrong sign: it is the log-likelihood. The objective is its negative,
    which is never below zero.
    """
    return -nll(theta, X, y)


@mistake(nll)
def nll_ignores_label_zero(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Examples with label 0 add nothing to your loss. They should pay for the probability that the
    model puts on label 1.
    """
    return float(np.mean(y * np.logaddexp(0, -X @ theta)))


@mistake(nll)
def nll_averages_one_term_only(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """You average the loss of the examples with label 1 over N but sum the loss of the others. The
    1/N has to cover both terms.
    """
    z = X @ theta
    return float(np.mean(y * np.logaddexp(0, -z)) + np.sum((1 - y) * np.logaddexp(0, z)))


@mistake(nll)
def nll_pairs_every_label_with_every_example(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray
) -> float:
    """Your result scores every prediction against every label. That happens when an (N, 1) array
    meets an (N,) array and broadcasts to (N, N).
    """
    z = (X @ theta)[:, None]
    return float(np.mean(np.logaddexp(0, z) - y * z))


@mistake(nll)
def nll_takes_log_of_rounded_probability(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your loss is right at ordinary logits but infinite or NaN at large ones, where a probability
    rounds to exactly 0 or 1. Simplify the log of the sigmoid on paper and work from the logit.
    """
    return _cross_entropy(predict_proba(theta, X), y)


@mistake(nll)
def nll_exponential_overflows(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your loss is infinite at very large positive logits, where e^z overflows although log(1 +
    e^z) is only about z. Find a way to get that log without forming the huge number.
    """
    z = X @ theta
    return float(np.mean(np.log(1 + np.exp(z)) - y * z))


@mistake(nll)
def nll_guard_caps_the_loss(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """No example can cost you more than about 18.4, as with a guard of 1e-8 inside the log. A
    confident wrong prediction should cost about the size of its logit, so work from the logit.
    """
    return _cross_entropy(predict_proba(theta, X), y, guard=1e-8)


@mistake(nll)
def nll_clips_probabilities(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """No example can cost you more than about 34.5, as when probabilities are kept 1e-15 away from
    0 and 1. A confident wrong prediction should cost about the size of its logit, so work from the
    logit.
    """
    return _cross_entropy(np.clip(predict_proba(theta, X), 1e-15, 1 - 1e-15), y)


@mistake(nll)
def nll_minus_on_first_term(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Examples with label 0 lower your loss where they should raise it. The leading minus sign has
    to cover both terms.
    """
    z = X @ theta
    return float(np.mean(y * np.logaddexp(0, -z) - (1 - y) * np.logaddexp(0, z)))


@mistake(nll)
def nll_for_signed_labels(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Every example with label 0 costs you log 2, whatever its logit. That is the loss for labels
    -1 and +1, and the labels here are 0 and 1.
    """
    return float(np.mean(np.logaddexp(0, -y * (X @ theta))))


@mistake(nll)
def nll_swaps_labels(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your loss scores each example by the probability of the label it does not have. Check which
    log goes with which label, and the sign of the logit.
    """
    return nll(theta, X, 1 - y)


@mistake(nll)
def nll_keeps_last_example(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Only the last example counts toward your loss. Does a loop overwrite the total, or add to it
    only after it has ended?
    """
    return nll(theta, X[-1:], y[-1:]) / len(y)


@mistake(nll)
def nll_keeps_first_example(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Only the first example counts toward your loss. Is the return inside the loop?"""
    return nll(theta, X[:1], y[:1]) / len(y)


@mistake(nll)
def nll_skips_first_example(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your sum leaves out the first example. Row 0 of X is an example like any other, so check
    where your range starts.
    """
    z = X @ theta
    return float(np.sum((np.logaddexp(0, z) - y * z)[1:]) / len(y))


@mistake(nll_gradient)
def gradient_sums_over_examples(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your result is exactly N times too large: it sums over the examples where the objective takes
    their mean.
    """
    return len(y) * nll_gradient(theta, X, y)


@mistake(nll_gradient)
def gradient_sign_flipped(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your result has the wrong sign: it is the gradient of the log-likelihood, not of its
    negative. Check the order of prediction and label.
    """
    return -nll_gradient(theta, X, y)


@mistake(nll_gradient)
def gradient_divides_by_features(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your sum is divided by M, the number of columns of X. The mean is over the examples, which
    are its rows.
    """
    return nll_gradient(theta, X, y) * len(y) / len(theta)


@mistake(nll_gradient)
def gradient_skips_sigmoid(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your result is the gradient for linear regression: it compares the labels with the logits,
    where it should compare them with probabilities.
    """
    return squared_error_gradient(theta, X, y)


@mistake(nll_gradient)
def gradient_uses_hard_labels(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your result compares the labels with predicted labels. The loss depends on how confident each
    prediction is, so its gradient needs the probabilities.
    """
    return X.T @ (predict(theta, X) - y) / len(y)


@mistake(nll_gradient)
def gradient_keeps_sigmoid_slope(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each example's term has an extra factor, the slope of the sigmoid. In the chain rule that
    factor cancels against the derivative of the log.
    """
    p = predict_proba(theta, X)
    return X.T @ ((p - y) * p * (1 - p)) / len(y)


@mistake(nll_gradient)
def gradient_broadcasts_residuals(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your result has one column per example. That happens when an (N, 1) array of predictions
    meets the (N,) labels and their difference broadcasts to (N, N).
    """
    return X.T @ (predict_proba(theta, X)[:, None] - y) / len(y)


@mistake(nll_gradient)
def gradient_overflows(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your gradient is right at ordinary logits but NaN at very large ones, as happens when e^z
    overflows and infinity is divided by infinity. It needs probabilities that survive large logits.
    """
    odds = np.exp(X @ theta)
    return X.T @ (odds / (1 + odds) - y) / len(y)


@mistake(nll_gradient)
def gradient_for_signed_labels(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Examples with label 0 add nothing to your gradient, as when the formula for labels -1 and +1
    is used. The labels here are 0 and 1, and both kinds pull on theta.
    """
    return -X.T @ (y * sigmoid(-y * (X @ theta))) / len(y)


@mistake(nll_gradient)
def gradient_label_inside_sigmoid(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """You subtract the label from the logit and then take the sigmoid. The label is compared with
    the probability, so check where the sigmoid's argument ends.
    """
    return X.T @ sigmoid(X @ theta - y) / len(y)


@mistake(nll_gradient)
def gradient_keeps_last_example(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Only the last example counts toward your gradient. Does a loop overwrite the total, or add to
    it only after it has ended?
    """
    return nll_gradient(theta, X[-1:], y[-1:]) / len(y)


@mistake(nll_gradient)
def gradient_keeps_first_example(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Only the first example counts toward your gradient. Is the return inside the loop?"""
    return nll_gradient(theta, X[:1], y[:1]) / len(y)


@mistake(nll_gradient)
def gradient_skips_last_example(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your sum leaves out the last example. Check where your range ends."""
    return X[:-1].T @ (predict_proba(theta, X) - y)[:-1] / len(y)


@mistake(nll_hessian)
def hessian_sums_over_examples(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your Hessian is exactly N times too large: it sums over the examples where the objective
    takes their mean.
    """
    return len(y) * nll_hessian(theta, X, y)


@mistake(nll_hessian)
def hessian_sign_flipped(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your Hessian has the wrong sign. The objective is convex, so the diagonal cannot
    be negative.
    """
    return -nll_hessian(theta, X, y)


@mistake(nll_hessian)
def hessian_without_weights(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your Hessian is that of linear regression and does not depend on theta. Each example should
    be weighted by the slope of the sigmoid at its logit.
    """
    return X.T @ X / len(y)


@mistake(nll_hessian)
def hessian_weights_by_probability(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """You weight each example by its probability. The weight is the derivative of that probability
    with respect to the logit.
    """
    return _weighted_gram(X, predict_proba(theta, X))


@mistake(nll_hessian)
def hessian_weights_applied_twice(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each example's weight comes out squared, as when both copies of X are scaled by it. It should
    enter once.
    """
    p = predict_proba(theta, X)
    return _weighted_gram(X, (p * (1 - p)) ** 2)


@mistake(nll_hessian)
def hessian_transposes_x(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your matrix is N by N and pairs examples with examples. The Hessian pairs weights with
    weights, so check which copy of X is transposed.
    """
    p = predict_proba(theta, X)
    return (X * (p * (1 - p))[:, None]) @ X.T / len(y)


@mistake(nll_hessian)
def hessian_uses_inner_product(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """All the entries of your matrix are equal, as when each example adds the number x . x to it.
    An example adds a matrix: the outer product of x with itself.
    """
    return np.full((len(theta), len(theta)), np.trace(nll_hessian(theta, X, y)))


@mistake(nll_hessian)
def hessian_multiplies_entrywise(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Every row of your matrix is the Hessian's diagonal, as when x is multiplied by itself entry
    by entry. Entry (j, k) pairs feature j with feature k.
    """
    return np.tile(np.diag(nll_hessian(theta, X, y)), (len(theta), 1))


@mistake(nll_hessian)
def hessian_keeps_last_example(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Only the last example counts toward your Hessian. Does a loop overwrite the total, or add to
    it only after it has ended?
    """
    return nll_hessian(theta, X[-1:], y[-1:]) / len(y)


@mistake(nll_hessian)
def hessian_weights_from_logits(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your weights are computed from the logits, so they can be negative. They come from the
    probabilities.
    """
    z = X @ theta
    return _weighted_gram(X, z * (1 - z))


@mistake(regularized_nll)
def objective_penalizes_intercept(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> float:
    """Your penalty includes the intercept. Only the weights after it are penalized."""
    r = l1_penalty if penalty == "l1" else l2_penalty
    return nll(theta, X, y) + lam * r(theta)


@mistake(regularized_nll)
def objective_halves_l2(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> float:
    """Your L2 penalty is half of what it should be. Some books write lam / 2; this homework does
    not.
    """
    return regularized_nll(theta, X, y, lam if penalty == "l1" else lam / 2, penalty)


@mistake(regularized_nll)
def objective_divides_penalty_by_n(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> float:
    """Your penalty is N times too small. Only the loss is a mean over the examples; the penalty is
    added afterwards.
    """
    return regularized_nll(theta, X, y, lam / len(y), penalty)


@mistake(regularized_nll)
def objective_uses_unsquared_norm(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> float:
    """Your L2 penalty is the 2-norm of the weights. It should be the square of that norm."""
    return nll(theta, X, y) + lam * q_norm(theta[1:], 1 if penalty == "l1" else 2)


@mistake(regularized_nll)
def objective_always_l2(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> float:
    """You apply the L2 penalty even when the penalty argument asks for L1."""
    return regularized_nll(theta, X, y, lam, "l2")


@mistake(regularized_nll)
def objective_subtracts_penalty(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> float:
    """Your penalty lowers the objective, which rewards large weights. This objective is minimized,
    so a penalty must raise it.
    """
    return regularized_nll(theta, X, y, -lam, penalty)


@mistake(regularized_nll)
def objective_swaps_penalties(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> float:
    """You apply the L2 penalty when L1 is asked for, and L1 when L2 is."""
    return regularized_nll(theta, X, y, lam, "l2" if penalty == "l1" else "l1")


@mistake(regularized_nll)
def objective_l1_lets_signs_cancel(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> float:
    """Your L1 penalty is the plain sum of the weights, so negative ones lower it. Each weight
    should count by its size.
    """
    w = theta[1:]
    return nll(theta, X, y) + lam * (float(np.sum(w)) if penalty == "l1" else l2_penalty(w))


@mistake(regularized_nll)
def objective_sums_loss(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> float:
    """Your penalty is right, but it is added to the loss summed over the examples. The loss is
    their mean.
    """
    return len(y) * regularized_nll(theta, X, y, lam / len(y), penalty)


@mistake(regularized_gradient)
def penalty_gradient_includes_intercept(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> np.ndarray:
    """Entry 0 of your gradient has a penalty term. The intercept is not penalized, so only the loss
    contributes there.
    """
    slope = l1_subgradient if penalty == "l1" else l2_gradient
    return nll_gradient(theta, X, y) + lam * slope(theta)


@mistake(regularized_gradient)
def penalty_gradient_missing_two(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> np.ndarray:
    """The L2 part of your gradient is half of what it should be. The penalty has no half in front
    to cancel the factor that comes from differentiating a square.
    """
    return regularized_gradient(theta, X, y, lam if penalty == "l1" else lam / 2, penalty)


@mistake(regularized_gradient)
def penalty_gradient_divided_by_n(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> np.ndarray:
    """The penalty's part of your gradient is N times too small. Only the loss is a mean over the
    examples.
    """
    return regularized_gradient(theta, X, y, lam / len(y), penalty)


@mistake(regularized_gradient)
def penalty_gradient_always_l2(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> np.ndarray:
    """You differentiate the L2 penalty even when the penalty argument asks for L1."""
    return regularized_gradient(theta, X, y, lam, "l2")


@mistake(regularized_gradient)
def penalty_gradient_subtracted(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> np.ndarray:
    """The penalty's part of your gradient has the wrong sign, so descent would push the weights
    away from zero.
    """
    return regularized_gradient(theta, X, y, -lam, penalty)


@mistake(regularized_gradient)
def penalty_gradient_ignores_lam(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> np.ndarray:
    """The penalty's part of your gradient is not scaled by lam: it is right only when lam is 1."""
    return regularized_gradient(theta, X, y, 1.0, penalty)


@mistake(regularized_gradient)
def penalty_gradient_freezes_intercept(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> np.ndarray:
    """Entry 0 of your gradient is always 0. The intercept escapes the penalty, but the loss still
    depends on it.
    """
    return np.append(0, regularized_gradient(theta, X, y, lam, penalty)[1:])


@mistake(regularized_gradient)
def penalty_gradient_swaps_penalties(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> np.ndarray:
    """You differentiate the L2 penalty when L1 is asked for, and L1 when L2 is."""
    return regularized_gradient(theta, X, y, lam, "l2" if penalty == "l1" else "l1")


@mistake(regularized_gradient)
def penalty_gradient_sums_loss(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, lam: float, penalty: str
) -> np.ndarray:
    """The penalty's part of your gradient is right, but the loss's part is summed over the
    examples. The loss is their mean.
    """
    return len(y) * regularized_gradient(theta, X, y, lam / len(y), penalty)
