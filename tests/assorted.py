"""One small assignment with every sort of value and of check, so that one bank serves many tests."""

import textwrap

from tests.support import write_files

REFERENCE = '''
import math
import numpy as np

def softmax32(x):
    e = np.exp(x - x.max())
    return e / e.sum()

def subsets(n):
    return math.comb(n, n // 2)

def count_and_mean(x):
    count, mean = 10**14 * len(x), float(np.mean(x))
    return count, mean

def centered(x):
    values = x - x.mean()
    return values, values.mean()

def dft(x):
    return np.fft.fft(x)

def masked(x, *, scale):
    return np.where(x > 0, -np.inf, scale * x)

def ranks(items):
    return [sorted(items).index(item) for item in items]

def energy(W, b):
    return float((W**2).sum() + (b**3).sum())

def energy_gradients(W, b):
    return 2 * W, 3 * b**2

def track(x, state):
    state["mean"] = 0.9 * state["mean"] + 0.1 * x.mean()
    return x - state["mean"]

def forward(x):
    return np.tanh(x), (x,)

def backward(dout, cache):
    return dout * (1 - np.tanh(cache[0]) ** 2)

def _loss(w, X, y):
    return np.mean((X @ w - y) ** 2) / 2

def descend(w, X, y, lr, steps):
    for _ in range(steps):
        w = w - lr * X.T @ (X @ w - y) / len(y)
    loss = _loss(w, X, y)
    return w, loss

def solve(X, y):
    """Return (w, loss)."""
    w = np.linalg.lstsq(X, y)[0]
    return w, _loss(w, X, y)

def stepped(w, options):
    return w - options["rate"]

def trimmed(x, options):
    return 2 * x[options["cut"] : len(x) - options["cut"]]

def shifted(x):
    return x + 1, x
'''
CHECKS = '''
import numpy as np
from hypothesis import strategies as st
from grader import *
from reference.unit import *

x = arguments(x=always_small(vectors((3, 8))))
pair = always_small(arguments(W=vectors((3, 4)), b=vectors((2, 2))))
problems = always_small(regression_problems(names=("w", "X", "y"), full_rank=True))
checks = [
    compare(softmax32, x.map(lambda case: {"x": case["x"].astype(np.float32)}), count=12),
    compare(subsets, arguments(n=st.integers(58, 99)), count=8),
    *(compare(function, x, count=12) for function in (count_and_mean, centered, dft, shifted)),
    compare(masked, arguments(x, scale=reals(2, 3)), count=12),
    compare(ranks, arguments(items=st.lists(st.integers(0, 9), min_size=2, max_size=4)), count=30),
    compare(energy, pair, count=12),
    compare(energy_gradients, pair, count=12, points=6),
    gradient(energy_gradients, energy, pair, count=3, points=3),
    compare(track, arguments(x, state=reals(1, 2).map(lambda m: {"mean": m})), count=12, changes="state"),
    compare(forward, x, count=12, parts=("out", None)),
    compare(descend, arguments(problems, lr=reals(0.1, 0.02), steps=always_small(st.integers(0, 4))), count=30),
    compare(stepped, arguments(w=always_small(vectors((3, 4))), options=st.fixed_dictionaries({"rate": reals(1, 2)})), count=8, may_change="w"),
    compare(trimmed, arguments(x=always_small(vectors((7, 9))), options=st.fixed_dictionaries({"cut": st.sampled_from([1, 2, 3, 0])})), count=16),
    compare(solve, problems, count=12),
]

@matches(backward, x, count=8)
def backpropagates(student, x):
    """backward is right."""
    _, cache = student.forward(x)
    return student.backward(np.ones_like(x), cache)
'''


def write_assorted(folder):
    files = {"assignment.toml": 'units = ["unit"]', ".secret-seed": "not secret"}
    return write_files(folder, files | {"reference/unit.py": REFERENCE, "checks/unit.py": CHECKS})


def write_submission(folder, code):
    """The reference, with `code` appended."""
    return write_files(folder, {"unit.py": f"{REFERENCE}\n{textwrap.dedent(code)}"})


def share(result, function):
    """Of a function's points, what it earned."""
    rows = [row for row in result.rows if row.function == function]
    return sum(row.score for row in rows) / sum(row.max_score for row in rows)
