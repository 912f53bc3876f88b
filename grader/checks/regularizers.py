"""Checks of the penalties."""

import numpy as np
from hypothesis import strategies as st

from grader import arguments, compare, gradient, reals, vectors
from reference.regularizers import (
    l0_penalty,
    l1_penalty,
    l1_subgradient,
    l2_gradient,
    l2_penalty,
    q_norm,
    soft_threshold,
)

from .strategies import clear_of_zero, sparse_vectors

weights = arguments(w=sparse_vectors)
# Tiny entries count as nonzero, however a student might be tempted to round them.
tiny_weights = arguments(
    w=st.builds(np.multiply, sparse_vectors, st.sampled_from([1, 1, 1, 1e-4, 1e-9, 1e-20]))
)
exponents = st.sampled_from([3, 2, 1, 1.5, 2.5, 4.0, 1.25, 7])

checks = [
    compare(l0_penalty, tiny_weights, count=100),
    compare(l1_penalty, weights, count=100),
    compare(l2_penalty, weights, count=100),
    compare(q_norm, arguments(weights, q=exponents), count=100),
    compare(l1_subgradient, weights, freedom=lambda w: w == 0, count=100),
    gradient(l1_subgradient, l1_penalty, arguments(w=vectors((1, 4)).map(clear_of_zero))),
    compare(l2_gradient, weights, count=100),
    gradient(l2_gradient, l2_penalty, arguments(w=vectors((1, 4)))),
    compare(soft_threshold, arguments(weights, t=st.just(0.5) | reals(2, 0)), count=100),
]
