"""The mutants' names are written in users' equivalent.toml files, so they must not drift."""

from grader.diagnosis.mutants import mutants

SOURCE = """
def f(X, w, lam):
    total = np.sum(np.abs(X.T @ w[1:])) / 2
    for i in range(3):
        if total <= lam and not i:
            break
        w[0] = -lam
        total += i**2
    return total
"""


def test_the_mutants_of_a_function_have_fixed_names():
    assert [mutant.change for mutant in mutants(SOURCE)] == [
        "np.sum(np.abs(X.T @ w[1:])) / 2 -> np.sum(np.abs(X.T @ w[1:])) * 2",
        "np.sum(np.abs(X.T @ w[1:])) / 2 -> np.sum(np.abs(X.T @ w[1:]))",
        "np.sum(np.abs(X.T @ w[1:])) -> np.mean(np.abs(X.T @ w[1:]))",
        "np.abs(X.T @ w[1:]) -> X.T @ w[1:]",
        "X.T -> X",
        "w[1:] -> w[:]",
        "w[1:] -> w[2:]",
        "w[1:] -> w[0:]",
        "np.sum(np.abs(X.T @ w[1:])) / 2 -> np.sum(np.abs(X.T @ w[1:])) / 3",
        "range(3) -> range(4)",
        "total <= lam and (not i) -> total <= lam or not i",
        "total <= lam -> total < lam",
        "total <= lam -> total > lam",
        "not i -> i",
        "break -> pass",
        "w[0] = -lam -> pass",
        "w[0] -> w[1]",
        "-lam -> lam",
        "total += i ** 2 -> total -= i ** 2",
        "total += i ** 2 -> pass",
        "i ** 2 -> i * 2",
        "i ** 2 -> i",
        "i ** 2 -> i ** 3",
    ]
