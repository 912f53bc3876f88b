"""Correct ways to write the penalties, their derivatives and soft-thresholding."""

import math

import numpy as np

from grader import variant
from reference.regularizers import (
    l0_penalty,
    l1_penalty,
    l1_subgradient,
    l2_gradient,
    l2_penalty,
    q_norm,
    soft_threshold,
)


@variant(l0_penalty)
def l0_as_float(w: np.ndarray) -> float:
    """Sums a mask and returns a float."""
    return float((w != 0).sum())


@variant(l1_penalty)
def l1_in_python(w: np.ndarray) -> float:
    """Uses Python's own sum and abs."""
    return sum(abs(value) for value in w)


@variant(l2_penalty)
def l2_from_norm(w: np.ndarray) -> np.ndarray:
    """Squares the library norm and returns a 0-d array."""
    return np.array(np.linalg.norm(w) ** 2)


@variant(q_norm)
def q_norm_from_library(vector: np.ndarray, order: float = 2) -> float:
    """Calls the library norm, with renamed parameters and a default order."""
    return float(np.linalg.norm(vector, ord=order))


@variant(l1_subgradient)
def subgradient_one_at_zero(w: np.ndarray) -> np.ndarray:
    """Chooses the slope +1 at zero."""
    return np.where(w >= 0, 1.0, -1.0)


@variant(l1_subgradient)
def subgradient_as_list(w: np.ndarray) -> list[float]:
    """Chooses the slope -0.5 at zero and returns a list."""
    return [math.copysign(1, value) if value else -0.5 for value in w]


@variant(l2_gradient)
def l2_gradient_by_addition(w: np.ndarray) -> np.ndarray:
    """Adds the vector to itself."""
    return w + w


@variant(soft_threshold)
def threshold_by_clipping(w: np.ndarray, t: float) -> np.ndarray:
    """Subtracts the projection onto [-t, t]."""
    return w - np.clip(w, -t, t)


@variant(soft_threshold)
def threshold_by_cases(w: np.ndarray, t: float) -> np.ndarray:
    """Treats the three ranges apart."""
    return np.where(w > t, w - t, np.where(w < -t, w + t, 0.0))
