import numpy as np
import pytest
from numpy.polynomial import Chebyshev
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Lasso, Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from reference import selection

NOISE = 0.3
LAMS = np.logspace(-3, 1, 9)


def noisy_line(rng, n):
    x = np.linspace(-0.95, 0.95, n) + rng.uniform(-0.05, 0.05, n)
    return x, 1 - x + rng.normal(scale=NOISE, size=n)


def ridge_polynomial(x, y, degree, lam):
    ridge = Ridge(alpha=2 * len(y) * lam, solver="svd")
    return make_pipeline(PolynomialFeatures(degree, include_bias=False), ridge).fit(x[:, None], y)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def sparse_problem(rng):
    X = np.column_stack([np.ones(40), rng.normal(size=(40, 5)) + rng.normal(size=(40, 1))])
    return X, X @ [3, 2, 0, -1, 0, 0] + rng.normal(scale=NOISE, size=40)


@pytest.mark.parametrize("degree", [1, 4, 9])
@pytest.mark.parametrize("lam", [0.0, 1e-4, 0.3])
def test_predictions_match_scikit_learn(rng, degree, lam):
    x, y = noisy_line(rng, 10)
    x_new = rng.uniform(-1, 1, 7)
    expected = ridge_polynomial(x, y, degree, lam).predict(x_new[:, None])
    assert_allclose(selection.polynomial_predictions(x, y, x_new, degree, lam), expected, atol=1e-6)


def test_degree_zero_predicts_the_mean_under_any_penalty(rng):
    x, y = noisy_line(rng, 10)
    assert_allclose(selection.polynomial_predictions(x, y, x[:3], 0, 5.0), [y.mean()] * 3)


def test_curves_match_fits_in_another_basis(rng):
    train, test = noisy_line(rng, 10), noisy_line(rng, 30)
    fits = [Chebyshev.fit(*train, degree) for degree in range(10)]
    expected = [[root_mean_squared_error(y, fit(x)) for fit in fits] for x, y in (train, test)]
    assert_allclose(selection.overfitting_curves(*train, *test, 9), expected, atol=1e-6)


def test_degree_nine_overfits_ten_points_but_not_a_hundred(rng):
    def median_curves(n):
        draws = [(*noisy_line(rng, n), *noisy_line(rng, 200)) for _ in range(20)]
        return np.median([selection.overfitting_curves(*draw, 9) for draw in draws], axis=0)

    train, test = median_curves(10)
    assert np.all(np.diff(train) < 0)
    assert train[9] < 1e-6
    assert test[9] > 2 * test[1]
    train, test = median_curves(100)
    assert train[9] > 0.85 * NOISE
    assert test[9] < 1.1 * test[1]


def test_paths_match_scikit_learn_in_the_order_given(rng, sparse_problem):
    X, y = sparse_problem
    lams = rng.permutation(LAMS)
    for path, models in (
        (selection.ridge_path, [Ridge(alpha=2 * len(y) * lam) for lam in lams]),
        (selection.lasso_path, [Lasso(alpha=lam, tol=1e-13) for lam in lams]),
    ):
        fits = [model.fit(X[:, 1:], y) for model in models]
        assert_allclose(path(X, y, lams), [[fit.intercept_, *fit.coef_] for fit in fits], atol=1e-8)


def test_l2_shrinks_the_weights_but_zeroes_none(sparse_problem):
    weights = selection.ridge_path(*sparse_problem, LAMS)[:, 1:]
    assert np.all(np.diff(np.linalg.norm(weights, axis=1)) < 0)
    assert np.all(weights != 0)


def test_l1_shrinks_the_weights_to_exact_zeros(sparse_problem):
    weights = selection.lasso_path(*sparse_problem, LAMS)[:, 1:]
    assert np.all(np.diff(np.abs(weights).sum(axis=1)) <= 0)
    assert_array_equal(weights[5] != 0, [True, False, True, False, False])
    assert not weights[-1].any()


@pytest.mark.parametrize(("degree", "max_degree"), [(0, 0), (1, 9), (3, 9), (5, 5)])
def test_the_true_degree_is_chosen_on_clean_validation_data(rng, degree, max_degree):
    truth = Chebyshev.basis(degree)
    x, x_val = np.linspace(-1, 1, 12), np.linspace(-1, 1, 50)
    y = truth(x) + rng.normal(scale=0.05, size=12)
    assert selection.choose_degree(x, y, x_val, truth(x_val), max_degree) == degree


def test_lambda_is_chosen_on_the_held_out_error(rng):
    (x, y), (x_val, y_val) = noisy_line(rng, 10), noisy_line(rng, 50)
    lams = rng.permutation(np.logspace(-8, 1, 10))
    best = max(lams, key=lambda lam: ridge_polynomial(x, y, 9, lam).score(x_val[:, None], y_val))
    assert lams.min() < best < lams.max()
    assert selection.choose_lambda(x, y, x_val, y_val, 9, lams) == best
