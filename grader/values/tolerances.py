"""Every tolerance, in one table, and the two comparisons that a check's body is written with."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .types import plain


class Precision(NamedTuple):
    """What can be asked of arithmetic in one floating-point type."""

    values: float  # the allowed error, as a share of a leaf's scale plus its sensitivity
    claims: float  # the same for `close` and `at_most`, as a share of the larger side or of 1
    stability: float  # the allowed error on extreme input, absolute or relative
    nudge: float  # the relative change of the inputs that measures sensitivity
    jump: float  # a sensitivity of this many times the scale means that a case is on a threshold


# By the size of a real number in bytes. Correct float64 formulas use under a thousandth of their
# tolerance, and float32 arithmetic overshoots it a hundredfold.
PRECISIONS = {
    8: Precision(values=1e-10, claims=1e-6, stability=1e-9, nudge=1e-11, jump=1e6),
    4: Precision(values=1e-5, claims=1e-4, stability=1e-5, nudge=4e-6, jump=100),
    2: Precision(values=1e-2, claims=2e-2, stability=1e-2, nudge=4e-3, jump=10),
}
NEAR = 5e-5  # of the scale: a result this close has the right formula but too little precision
SAME_MISTAKE = 1e-9  # relative: how closely outputs must match those of a catalogued mistake
SAME_APPROXIMATE_MISTAKE = 0.1  # of the mistake's own error, where any algorithm is allowed
DIVERGED = 1e4  # times the scale: a mistake's output beyond this need match only approximately
BLOWN_UP = 1e12  # up to half of a mistake's outputs need not match if they are beyond this
APPROXIMATION = 1e-2  # of the scale: the most that an accepted approximation may be off
VARIANT_MARGIN = 2  # times the error of an accepted approximation
STENCIL_MARGIN = 4  # times the error that the finite-difference rule makes on the reference
FALSE_ALARM = 1e-10  # the chance, for each case, that correct random code misses a result


def precision_of(*arrays: np.ndarray) -> Precision:
    """That of the coarsest floating-point type among the arrays, or else that of float64."""
    sizes = [array.real.dtype.itemsize for array in arrays if array.dtype.kind in "fc"]
    return PRECISIONS[min([8, *sizes])]


def close(a: Any, b: Any) -> bool:
    """Whether two finite numbers or arrays of one shape are equal but for rounding."""
    a, b = np.asarray(plain(a)), np.asarray(plain(b))
    return a.shape == b.shape and _is_rounding(np.abs(1.0 * a - b), a, b)


def at_most(a: Any, b: Any) -> bool:
    """Whether a <= b in every entry, but for rounding."""
    a, b = np.asarray(plain(a)), np.asarray(plain(b))
    return _is_rounding(1.0 * a - b, a, b)


def _is_rounding(excess: np.ndarray, a: np.ndarray, b: np.ndarray) -> bool:
    scale = np.maximum(np.abs(a), np.abs(b)).max(initial=1)
    return bool(np.isfinite(scale) and (excess <= precision_of(a, b).claims * scale).all())
