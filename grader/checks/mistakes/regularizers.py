"""Mistakes in the penalties, their derivatives and soft-thresholding."""

import numpy as np

from grader import mistake
from reference.regularizers import (
    l0_penalty,
    l1_penalty,
    l1_subgradient,
    l2_gradient,
    l2_penalty,
    q_norm,
    soft_threshold,
)


@mistake(l0_penalty)
def l0_counts_positives_only(w: np.ndarray) -> int:
    """Your count leaves out the negative weights. They are nonzero too."""
    return int(np.sum(w > 0))


@mistake(l0_penalty)
def l0_counts_zeros(w: np.ndarray) -> int:
    """Your result is the number of weights that are zero. The penalty counts the others."""
    return len(w) - l0_penalty(w)


@mistake(l0_penalty)
def l0_skips_first_entry(w: np.ndarray) -> int:
    """Your count leaves out the first entry. A penalty acts on all of the vector it is given;
    setting the intercept aside is the caller's job.
    """
    return l0_penalty(w[1:])


@mistake(l0_penalty)
def l0_rounds_small_weights(w: np.ndarray) -> int:
    """Your count treats very small weights as zero, as a comparison with a tolerance does. Only an
    exact zero is left out.
    """
    return int(np.sum(np.abs(w) > 1e-8))


@mistake(l0_penalty)
def l0_rounds_tiny_weights(w: np.ndarray) -> int:
    """Your count misses weights as tiny as 1e-20. However small a tolerance is, the definition has
    none: only an exact zero is left out.
    """
    return int(np.sum(np.abs(w) > 1e-12))


@mistake(l1_penalty)
def l1_lets_signs_cancel(w: np.ndarray) -> float:
    """Your result is the plain sum of the weights, so negative ones lower the penalty. Each weight
    should count by its size.
    """
    return float(np.sum(w))


@mistake(l1_penalty)
def l1_absolute_of_sum(w: np.ndarray) -> float:
    """Your result is the size of the sum, in which opposite weights cancel. The penalty is the sum
    of the sizes.
    """
    return float(abs(np.sum(w)))


@mistake(l1_penalty)
def l1_skips_first_entry(w: np.ndarray) -> float:
    """Your sum leaves out the first entry. A penalty acts on all of the vector it is given; setting
    the intercept aside is the caller's job.
    """
    return l1_penalty(w[1:])


@mistake(l1_penalty)
def l1_keeps_last_term(w: np.ndarray) -> float:
    """Your result is the size of the last weight alone. Does a loop overwrite the total where it
    should add to it?
    """
    return l1_penalty(w[-1:])


@mistake(l2_penalty)
def l2_is_norm_not_squared(w: np.ndarray) -> float:
    """Your result is the 2-norm of w. The penalty is the square of that norm."""
    return q_norm(w, 2)


@mistake(l2_penalty)
def l2_has_a_half(w: np.ndarray) -> float:
    """Your result is half the penalty. Some books put a half in front; this homework does not."""
    return l2_penalty(w) / 2


@mistake(l2_penalty)
def l2_skips_first_entry(w: np.ndarray) -> float:
    """Your sum leaves out the first entry. A penalty acts on all of the vector it is given; setting
    the intercept aside is the caller's job.
    """
    return l2_penalty(w[1:])


@mistake(l2_penalty)
def l2_squares_the_sum(w: np.ndarray) -> float:
    """Your result is the square of the sum, in which opposite weights cancel. Each weight is
    squared before any are added.
    """
    return float(np.sum(w) ** 2)


@mistake(l2_penalty)
def l2_keeps_last_term(w: np.ndarray) -> float:
    """Your result is the square of the last weight alone. Does a loop overwrite the total where it
    should add to it?
    """
    return l2_penalty(w[-1:])


@mistake(q_norm)
def q_norm_without_root(w: np.ndarray, q: float) -> float:
    """Your result is the norm raised to the power q. Doubling w should only double a norm, so the
    outer root is needed.
    """
    return q_norm(w, q) ** q


@mistake(q_norm)
def q_norm_without_absolutes(w: np.ndarray, q: float) -> float:
    """Negative weights keep their sign when you raise them to the power q. A norm depends only on
    the size of each entry.
    """
    return float(np.sum(w**q) ** (1 / q))


@mistake(q_norm)
def q_norm_always_square_root(w: np.ndarray, q: float) -> float:
    """Your outer root is a square root whatever q is. It has to undo the power q."""
    return q_norm(w, q) ** (q / 2)


@mistake(q_norm)
def q_norm_divides_by_q(w: np.ndarray, q: float) -> float:
    """Your sum of powers is divided by q where its q-th root is wanted. A power binds more tightly
    than a division, so check what your exponent covers.
    """
    return q_norm(w, q) ** q / q


@mistake(q_norm)
def q_norm_root_inside_sum(w: np.ndarray, q: float) -> float:
    """Your result is the 1-norm whatever q is, as when the root undoes the power entry by entry.
    The root is taken of the whole sum.
    """
    return l1_penalty(w)


@mistake(l1_subgradient)
def subgradient_zero_for_negatives(w: np.ndarray) -> np.ndarray:
    """Your slope is 0 for negative weights. To the left of zero, |w| is falling, not flat."""
    return (w > 0).astype(float)


@mistake(l1_subgradient)
def subgradient_nan_at_zero(w: np.ndarray) -> np.ndarray:
    """Your result is NaN where a weight is exactly 0, as 0/0 would be. |w| has a corner there, and
    any slope between its two sides will do.
    """
    return w / np.abs(w)


@mistake(l2_gradient)
def l2_gradient_missing_two(w: np.ndarray) -> np.ndarray:
    """Your result is half the gradient. The penalty has no half in front to cancel the factor that
    comes from differentiating a square.
    """
    return l2_gradient(w) / 2


@mistake(l2_gradient)
def l2_gradient_skips_first_entry(w: np.ndarray) -> np.ndarray:
    """Your first entry is always 0. This function differentiates with respect to all of w; setting
    the intercept aside is the caller's job.
    """
    return np.append(0, l2_gradient(w[1:]))


@mistake(soft_threshold)
def threshold_is_hard(w: np.ndarray, t: float) -> np.ndarray:
    """You zero the small entries but leave the large ones as they were, which is hard thresholding.
    The survivors must also move toward zero.
    """
    return np.where(np.abs(w) > t, w, 0.0)


@mistake(soft_threshold)
def threshold_overshoots_zero(w: np.ndarray, t: float) -> np.ndarray:
    """Entries smaller than t cross zero and come out on the other side. They should stop at exactly
    zero.
    """
    return w - t * np.sign(w)


@mistake(soft_threshold)
def threshold_loses_sign(w: np.ndarray, t: float) -> np.ndarray:
    """Your sizes are right, but negative entries come out positive. Shrinking never
    changes a sign.
    """
    return np.abs(soft_threshold(w, t))


@mistake(soft_threshold)
def threshold_zeroes_negatives(w: np.ndarray, t: float) -> np.ndarray:
    """Every negative entry becomes zero, however large. The map treats both sides of zero alike."""
    return np.maximum(w - t, 0)


@mistake(soft_threshold)
def threshold_pushes_negatives_away(w: np.ndarray, t: float) -> np.ndarray:
    """Your large negative entries move away from zero. Moving toward zero means going up on one
    side and down on the other.
    """
    return np.where(np.abs(w) > t, w - t, 0.0)


@mistake(soft_threshold)
def threshold_keeps_small_entries(w: np.ndarray, t: float) -> np.ndarray:
    """Your large entries shrink correctly, but those within t of zero come back unchanged. They
    should become exactly zero.
    """
    return np.where(np.abs(w) > t, soft_threshold(w, t), w)
