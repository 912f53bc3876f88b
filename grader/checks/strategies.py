"""Inputs that several units share, and the names of their types."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from grader import Numbers, arguments, classification_problems, growing, reals, seeded

Array = np.ndarray
Case = dict[str, Any]
LOGIT_BOUND = 8  # on ordinary input; beyond it, naive but correct formulas lose digits


def _sparse(numbers: Numbers, n: int) -> np.ndarray:
    return numbers.with_repeats(numbers.reals(n, -3, 3)) * (numbers.random(n) < 0.75) + 0.0


sparse_vectors = seeded(_sparse, n=growing((1, 8), tall=True, wide=True))
# Strengths of 0 and 1 hide mistakes, so they are the exception.
strengths = st.sampled_from([0.5, 0.25, 0.1, 0.03, 0.3, 0.07, 0.4, 0.15, 0.75, 0.0])
rates = reals(0.5, 0.05)
problems = classification_problems(rows=(1, 12), columns=(1, 5))
penalty_names = st.sampled_from(["l2", "l1"])
penalized_problems = arguments(problems, lam=strengths, penalty=penalty_names)


def clear_of_zero(weights: np.ndarray) -> np.ndarray:
    """Finite differences must not straddle the kink of |w|."""
    return np.where(np.abs(weights) < 0.125, 0.125, weights)
