"""Bugs that only well-chosen cases show: large ones, repeated values, both labels."""

import textwrap

from tests.support import lead, losers

# All are made in one submission, and each must cost its own function points.
BUGS = {
    "nll": """
    def nll(theta, X, y):  # the log of a product, which underflows
        z = X @ theta
        terms = np.logaddexp(0, z) - y * z
        return np.mean(terms) if terms.max() > 30 else -np.log(np.prod(np.exp(-terms))) / len(y)
    """,
    "squared_error": """
    def squared_error(theta, X, y):  # drops the last chunk
        n = len(y) // 256 * 256 or len(y)
        return np.mean((X[:n] @ theta - y[:n]) ** 2) / 2
    """,
    "l2_penalty": """
    def l2_penalty(w):  # ignores the 21st weight
        return np.sum(w[:20] ** 2) + np.sum(w[21:] ** 2)
    """,
    "l1_penalty": """
    def l1_penalty(w):  # counts a repeated value once, unless it is round
        return sum(abs(x) for i, x in enumerate(w) if x % 0.5 == 0 or len(w) > 8 or x not in w[:i])
    """,
    **{
        name: f"""
    _{name} = {name}
    def {name}(theta, X, y, lr, count, *rest):  # a capped loop
        return _{name}(theta, X, y, lr, min(count, 200), *rest)
    """
        for name in ("gradient_descent", "sgd", "minibatch_sgd", "proximal_gradient")
    },
}
FILES = {
    "logistic": ["nll"],
    "linear": ["squared_error"],
    "regularizers": ["l1_penalty", "l2_penalty"],
    "optimizers": ["gradient_descent", "sgd", "minibatch_sgd", "proximal_gradient"],
}


def test_each_bug_fails_in_both_halves(grade):
    sources = {
        file: "".join(textwrap.dedent(BUGS[name]) for name in names)
        for file, names in FILES.items()
    }
    result = grade(**sources)
    assert losers(result) == set(BUGS)
    for hidden in (False, True):
        failed = [row for row in result.rows if row.hidden == hidden and row.score < row.max_score]
        assert {row.function for row in failed} == set(BUGS)


def test_shuffling_rows_and_labels_apart_fails_every_check_of_values(grade):
    source = """
    def sgd(theta, X, y, lr, epochs, lam, rng):
        for _ in range(epochs):
            for x, label in zip(rng.permutation(X), rng.permutation(y)):
                theta = theta - lr * regularized_gradient(theta, x[None], label[None], lam, "l2")
        return theta
    """
    result = grade(optimizers=source)
    assert not any(row.score for row in result.rows if row.function == "sgd")
    assert lead(result, "sgd").mistake != "only-public-cases"
