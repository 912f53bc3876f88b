"""Mistakes in linear regression and the one-example updates."""

import numpy as np

from grader import mistake
from reference.linear import (
    fit_lasso,
    fit_least_squares,
    fit_ridge,
    lms_step,
    logistic_step,
    perceptron_step,
    rms_error,
    squared_error,
    squared_error_gradient,
)
from reference.regularizers import soft_threshold


def _fit_with_penalized_intercept(X: np.ndarray, y: np.ndarray, strength: float) -> np.ndarray:
    return np.linalg.solve(X.T @ X + strength * np.eye(X.shape[1]), X.T @ y)


def _lasso_on_every_weight(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    # An extra example with its own column takes the unpenalized place and affects nothing else.
    padded = np.pad(X, (1, 0))
    padded[0, 0] = 1
    return fit_lasso(padded, np.append(0, y), lam * len(y) / (len(y) + 1))[1:]


@mistake(squared_error)
def squared_error_missing_half(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your result is twice too large: it is the mean squared residual. This objective takes half of
    that.
    """
    return 2 * squared_error(theta, X, y)


@mistake(squared_error)
def squared_error_sums_over_examples(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your result is exactly N times too large: it sums over the examples where the objective takes
    their mean.
    """
    return len(y) * squared_error(theta, X, y)


@mistake(squared_error)
def squared_error_broadcasts_residuals(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your result compares every prediction with every target. That happens when an (N, 1) array
    meets an (N,) array and broadcasts to (N, N).
    """
    return float(np.mean(((X @ theta)[:, None] - y) ** 2) / 2)


@mistake(squared_error)
def squared_error_squares_the_sum(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """You add up the residuals and then square, so errors of opposite sign cancel. Each residual is
    squared first.
    """
    return float(np.sum(X @ theta - y) ** 2 / (2 * len(y)))


@mistake(squared_error)
def squared_error_keeps_last_example(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Only the last example counts toward your result. Does a loop overwrite the total, or add to
    it only after it has ended?
    """
    return squared_error(theta, X[-1:], y[-1:]) / len(y)


@mistake(squared_error_gradient)
def squared_gradient_extra_two(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your result is twice too large. The half in the objective cancels the factor that comes from
    differentiating the square.
    """
    return 2 * squared_error_gradient(theta, X, y)


@mistake(squared_error_gradient)
def squared_gradient_sums_over_examples(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Your result is exactly N times too large: it sums over the examples where the objective takes
    their mean.
    """
    return len(y) * squared_error_gradient(theta, X, y)


@mistake(squared_error_gradient)
def squared_gradient_sign_flipped(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your result has the wrong sign: it points downhill. Check the order of prediction and target
    in the residual.
    """
    return -squared_error_gradient(theta, X, y)


@mistake(squared_error_gradient)
def squared_gradient_keeps_last_example(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Only the last example counts toward your gradient. Does a loop overwrite the total, or add to
    it only after it has ended?
    """
    return squared_error_gradient(theta, X[-1:], y[-1:]) / len(y)


@mistake(rms_error)
def rms_keeps_the_half(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your result is the root of squared_error, which contains a half. The RMS error has none."""
    return float(np.sqrt(squared_error(theta, X, y)))


@mistake(rms_error)
def rms_without_root(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your result is the mean squared residual. Its root, which has the same units as y,
    is wanted.
    """
    return 2 * squared_error(theta, X, y)


@mistake(rms_error)
def rms_divides_outside_root(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """You divide by N after taking the root. The root covers the whole mean."""
    return float(np.linalg.norm(X @ theta - y) / len(y))


@mistake(rms_error)
def rms_root_inside_mean(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """Your result is the mean size of the residuals, as when the root undoes the square example by
    example. The root is taken last.
    """
    return float(np.mean(np.abs(X @ theta - y)))


@mistake(lms_step)
def lms_goes_uphill(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Your step has the wrong sign and makes this example's error larger."""
    return lms_step(theta, x, y, -lr)


@mistake(lms_step)
def lms_extra_two(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Your step is twice too long. It descends half the squared residual, so no factor of 2 is
    left.
    """
    return lms_step(theta, x, y, 2 * lr)


@mistake(lms_step)
def lms_omits_x(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Your step moves every weight by the same amount. Each weight's share depends on its own
    feature.
    """
    return theta - lr * (theta @ x - y)


@mistake(lms_step)
def lms_multiplies_entrywise(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Each of your weights gets a prediction of its own, as when theta and x are multiplied entry
    by entry. The prediction is one number, their dot product.
    """
    return theta - lr * (theta * x - y) * x


@mistake(perceptron_step)
def perceptron_tie_is_zero(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """When theta . x is exactly 0, your prediction is 0, which is not a label. A tie
    counts as +1.
    """
    return theta - lr * (np.sign(theta @ x) - y) * x


@mistake(perceptron_step)
def perceptron_tie_is_negative(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """When theta . x is exactly 0, you predict -1. A tie counts as +1."""
    return theta - lr * ((1 if theta @ x > 0 else -1) - y) * x


@mistake(perceptron_step)
def perceptron_half_step(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Your correction is half as large as it should be. With labels -1 and +1, how far apart are a
    wrong prediction and the label?
    """
    return perceptron_step(theta, x, y, lr / 2)


@mistake(perceptron_step)
def perceptron_predicts_zero_or_one(
    theta: np.ndarray, x: np.ndarray, y: float, lr: float
) -> np.ndarray:
    """Your prediction is 0 on the negative side, so even correctly classified negatives move theta.
    The perceptron's labels are -1 and +1.
    """
    return theta - lr * (float(theta @ x >= 0) - y) * x


@mistake(perceptron_step)
def perceptron_skips_sign(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Your step is the LMS step: it compares the label with theta . x itself, where it should
    compare it with the sign.
    """
    return lms_step(theta, x, y, lr)


@mistake(logistic_step)
def logistic_step_goes_uphill(theta: np.ndarray, x: np.ndarray, y: float, lr: float) -> np.ndarray:
    """Your step has the wrong sign and makes this example's label less likely."""
    return logistic_step(theta, x, y, -lr)


@mistake(logistic_step)
def logistic_step_skips_sigmoid(
    theta: np.ndarray, x: np.ndarray, y: float, lr: float
) -> np.ndarray:
    """Your step is the LMS step: it compares the label with the logit, where it should compare it
    with a probability.
    """
    return lms_step(theta, x, y, lr)


@mistake(logistic_step)
def logistic_step_uses_hard_label(
    theta: np.ndarray, x: np.ndarray, y: float, lr: float
) -> np.ndarray:
    """Your step compares the label with a predicted label, so correctly classified examples do not
    move theta. It needs the probability.
    """
    return theta - lr * (float(theta @ x >= 0) - y) * x


@mistake(fit_least_squares)
def least_squares_drops_intercept(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your fit is forced through the origin: the intercept stays 0. It is fitted like any other
    weight.
    """
    return np.append(0, fit_least_squares(X[:, 1:], y))


@mistake(fit_least_squares)
def least_squares_inverts_entrywise(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Your result uses the reciprocal of each entry of X^T X. The normal equations need the inverse
    of the matrix as a whole, or a linear solve.
    """
    return (1 / (X.T @ X)) @ X.T @ y


@mistake(fit_ridge)
def ridge_penalizes_intercept(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your fit shrinks the intercept along with the other weights. It is never penalized."""
    return _fit_with_penalized_intercept(X, y, 2 * len(y) * lam)


@mistake(fit_ridge)
def ridge_lam_unscaled(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your penalty is 2N times too weak, as in the textbook formula for a plain sum of squares.
    Here the loss has a half and a 1/N, so derive the equations from this objective.
    """
    return fit_ridge(X, y, lam / (2 * len(y)))


@mistake(fit_ridge)
def ridge_textbook_formula(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your result is the textbook ridge fit, which penalizes the intercept and uses a plain sum of
    squares. Here the intercept is free, and the loss has a half and a 1/N.
    """
    return _fit_with_penalized_intercept(X, y, lam)


@mistake(fit_ridge)
def ridge_missing_two(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your penalty is half as strong as it should be. The loss has a half to cancel the factor from
    differentiating a square; the penalty does not.
    """
    return fit_ridge(X, y, lam / 2)


@mistake(fit_ridge)
def ridge_missing_n(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your penalty is N times too weak: it is weighed against the loss summed over the examples,
    where the objective takes their mean.
    """
    return fit_ridge(X, y, lam / len(y))


@mistake(fit_ridge)
def ridge_scaled_by_features(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your penalty is scaled by M, the number of columns of X, where the mean over the examples
    calls for the number of rows.
    """
    return fit_ridge(X, y, lam * X.shape[1] / len(y))


@mistake(fit_ridge)
def ridge_penalty_fills_block(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your penalty is added to every entry of the matrix outside the intercept's row and column. No
    term of the penalty mixes two weights, so it belongs on the diagonal.
    """
    extra = np.pad(np.full((X.shape[1] - 1,) * 2, 2 * lam), (1, 0))
    return np.linalg.solve(X.T @ X / len(y) + extra, X.T @ y / len(y))


@mistake(fit_ridge)
def ridge_penalty_fills_matrix(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your penalty is added to every entry of the matrix, as when a number is added to an array. It
    belongs on the diagonal, and not at the intercept.
    """
    return np.linalg.solve(X.T @ X / len(y) + 2 * lam, X.T @ y / len(y))


@mistake(fit_lasso)
def lasso_penalizes_intercept(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your fit shrinks the intercept along with the other weights. It is never penalized."""
    return _lasso_on_every_weight(X, y, lam)


@mistake(fit_lasso)
def lasso_missing_n(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your penalty is N times too weak: it is weighed against the loss summed over the examples,
    where the objective takes their mean.
    """
    return fit_lasso(X, y, lam / len(y))


@mistake(fit_lasso)
def lasso_penalty_halved(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your fit is the optimum for half the given lam, as when the loss lacks its factor of one
    half.
    """
    return fit_lasso(X, y, lam / 2)


@mistake(fit_lasso)
def lasso_thresholds_least_squares(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your result is the least-squares fit, soft-thresholded once. That solves the lasso only for
    uncorrelated, standardized features; otherwise the other weights must adjust as one shrinks.
    """
    theta = fit_least_squares(X, y)
    return np.append(theta[0], soft_threshold(theta[1:], lam))


@mistake(fit_lasso)
def lasso_ignores_penalty(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your result is the plain least-squares fit: lam has no effect on it."""
    return fit_least_squares(X, y)


@mistake(fit_lasso)
def lasso_is_ridge(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your result is the ridge fit, whose penalty is on the squares of the weights. The lasso
    penalizes their sizes.
    """
    return fit_ridge(X, y, lam)


@mistake(fit_lasso)
def lasso_thresholds_after_dividing(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Each weight's penalty is scaled by the mean square of its column, as when coordinate descent
    divides by that first and then thresholds by lam. Derive the one-weight minimum again.
    """
    scales = np.mean(X**2, axis=0)
    return fit_lasso(X / scales, y, lam) / scales


@mistake(fit_lasso)
def lasso_threshold_lacks_rate(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your fit is the optimum for a larger lam, as when each proximal step thresholds by lam
    itself. The step size scales the threshold just as it scales the gradient.
    """
    return fit_lasso(X, y, lam * float(np.linalg.norm(X, 2)) ** 2 / len(y))


@mistake(fit_lasso)
def lasso_never_fits_intercept(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your fit is forced through the origin: the intercept stays 0. It escapes the penalty, but it
    still has to be fitted.
    """
    return np.append(0, _lasso_on_every_weight(X[:, 1:], y, lam))


@mistake(fit_lasso)
def lasso_intercept_is_mean(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    """Your intercept is the mean of y. That is best only for centered features; otherwise it has to
    adjust to the other weights.
    """
    return np.append(y.mean(), _lasso_on_every_weight(X[:, 1:], y - y.mean(), lam))
