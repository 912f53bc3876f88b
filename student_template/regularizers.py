"""Penalties on a weight vector, their derivatives and the L1 proximal map.

w is a float array of shape (M,), with M from 1 to a few thousand. Its entries may repeat, and any
or all of them may be zero. Every function here acts on all of w: leaving out an intercept is the
caller's job. Return your result and leave the arguments unchanged.
"""

from __future__ import annotations

import numpy as np


def l0_penalty(w: np.ndarray) -> int:
    """Return the number of entries of w that are not exactly zero, however small they are."""
    raise NotImplementedError


def l1_penalty(w: np.ndarray) -> float:
    """Return the scalar sum_m |w_m|."""
    raise NotImplementedError


def l2_penalty(w: np.ndarray) -> float:
    """Return the scalar sum_m w_m^2: the squared 2-norm, with no factor of one half."""
    raise NotImplementedError


def q_norm(w: np.ndarray, q: float) -> float:
    """Return the scalar (sum_m |w_m|^q)^(1/q), for a finite q >= 1 that need not be whole."""
    raise NotImplementedError


def l1_subgradient(w: np.ndarray) -> np.ndarray:
    """Return a subgradient of l1_penalty at w, of shape (M,).

    Entry m is the slope of |w_m|. Where w_m is exactly 0, any value in [-1, 1] is right.
    """
    raise NotImplementedError


def l2_gradient(w: np.ndarray) -> np.ndarray:
    """Return the gradient of l2_penalty at w, of shape (M,): entry m is d/dw_m of sum_k w_k^2."""
    raise NotImplementedError


def soft_threshold(w: np.ndarray, t: float) -> np.ndarray:
    """Return the v of shape (M,) that minimizes (1/2) ||v - w||^2 + t ||v||_1, for t >= 0.

    This is the proximal map of t * l1_penalty. Each entry moves a distance t toward zero, and one
    with |w_m| <= t becomes exactly zero.
    """
    raise NotImplementedError
