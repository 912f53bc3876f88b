"""Every tolerance in one table, and the two comparisons that properties are written with."""

import numpy as np
from numpy.typing import ArrayLike

# Of an output's scale plus its sensitivity to the inputs. Correct float64 forms use under a
# thousandth of this, and float32 overshoots it a hundredfold.
VALUES = 1e-10
STABILITY = 1e-9  # absolute or relative
PROPERTY = 1e-6  # of the larger side, or of 1
SAME_MISTAKE = 1e-9  # relative: how closely outputs must match a catalogued mistake's
SAME_APPROXIMATE_MISTAKE = 0.1  # of the mistake's own error, where any algorithm is allowed
DIVERGED = 1e4  # times the scale: a mistake's output beyond this need match only approximately
PRECISION = 1e-5  # errors below this share of the output's scale are not errors of formula
APPROXIMATION = 1e-2  # of the scale: the most that an accepted approximation may be off
VARIANT_MARGIN = 2  # times the error of an accepted approximation
STENCIL_MARGIN = 4  # times the error that the finite-difference rule makes on the reference
NUDGE = 1e-11  # the relative change of inputs that measures sensitivity
JUMP = 1e6  # a sensitivity this many times the scale means that a case sits on a threshold
FALSE_ALARM = 1e-10  # the chance that correct random code misses a schedule, per case


def close(a: ArrayLike, b: ArrayLike) -> bool:
    """Whether two finite numbers or arrays of one shape are equal but for rounding."""
    return np.shape(a) == np.shape(b) and _within(np.abs(np.subtract(a, b, dtype=float)), a, b)


def at_most(a: ArrayLike, b: ArrayLike) -> bool:
    """Whether a <= b in every entry, but for rounding."""
    return _within(np.subtract(a, b, dtype=float), a, b)


def _within(excess: np.ndarray, a: ArrayLike, b: ArrayLike) -> bool:
    scale = np.maximum(np.abs(a), np.abs(b)).max(initial=1)
    return bool(np.isfinite(scale) and (excess <= PROPERTY * scale).all())
