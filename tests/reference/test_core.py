"""The core reference functions, held against scikit-learn, statsmodels and SciPy."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, optimize, special, stats
from scipy.spatial import distance
from sklearn import datasets, linear_model, metrics, preprocessing
from statsmodels.tools.numdiff import approx_fprime

from reference import bayes, features, linear, logistic, optimizers, regularizers

LAM = 0.03
LR = 0.1
EXTREME_LOGITS = [-800.0, -40.0, 40.0, 800.0]


def assert_close(actual, expected, tolerance=1e-10):
    assert np.shape(actual) == np.shape(expected)
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def problem(inputs, targets):
    """Return theta, X and y, with columns off center so that the intercept matters."""
    X = sm.add_constant(preprocessing.scale(np.asarray(inputs)) + 0.3)
    theta = np.random.default_rng(0).normal(scale=0.3, size=X.shape[1])
    return theta, X, np.asarray(targets, dtype=float)


def weights(model):
    return np.append(model.intercept_, model.coef_)


def slopes(function, at):
    return approx_fprime(at, function, centered=True).reshape(at.shape)


def sklearn_steps(model, theta, X, y, **options):
    """Return the weights after a scikit-learn SGD model visits the rows in order from theta."""
    model.set_params(learning_rate="constant", eta0=LR, shuffle=False)
    model.intercept_, model.coef_ = theta[:1].copy(), theta[1:].copy()
    if "classes" in options:
        model.coef_ = model.coef_[None, :]
    return weights(model.partial_fit(X[:, 1:], y, **options))


def statsmodels_gradient(theta, X, y):
    score = sm.GLM(y, X, family=sm.families.Binomial()).score(theta)
    return -score / len(y) + 2 * LAM * np.append(0, theta[1:])


@pytest.fixture(scope="module", params=["generated", "breast cancer", "spector"])
def classification(request):
    if request.param == "generated":
        return problem(
            *datasets.make_classification(60, 4, n_redundant=0, flip_y=0.3, random_state=1)
        )
    if request.param == "spector":
        data = sm.datasets.spector.load()
        return problem(data.exog, data.endog)
    inputs, labels = datasets.load_breast_cancer(return_X_y=True)
    return problem(inputs[:, [0, 1, 4, 8, 9]], labels)


@pytest.fixture(scope="module", params=["generated", "diabetes", "stack loss"])
def regression(request):
    if request.param == "generated":
        return problem(*datasets.make_regression(40, 6, n_informative=3, noise=2, random_state=1))
    if request.param == "diabetes":
        return problem(*datasets.load_diabetes(return_X_y=True))
    data = sm.datasets.stackloss.load()
    return problem(data.exog, data.endog)


@pytest.fixture(params=["generated", "iris"])
def x(request):
    if request.param == "generated":
        return np.random.default_rng(2).uniform(0.1, 4, size=15)
    return datasets.load_iris().data[:, 2]


@pytest.fixture
def w():
    return np.append(np.random.default_rng(3).normal(size=7), [0, 1e-12])


def test_penalties(w):
    assert regularizers.l0_penalty(w) == linalg.norm(w, 0) == 8
    assert_close(regularizers.l1_penalty(w), distance.cityblock(w, 0 * w))
    assert_close(regularizers.l2_penalty(w), distance.sqeuclidean(w, 0 * w))


@pytest.mark.parametrize("q", [1, 1.5, 2, 3, 7])
def test_q_norm(w, q):
    assert_close(regularizers.q_norm(w, q), distance.minkowski(w, 0 * w, q))


def test_penalty_derivatives(w):
    smooth = w[:7]
    assert_close(
        regularizers.l1_subgradient(smooth), slopes(lambda v: linalg.norm(v, 1), smooth), 1e-7
    )
    assert abs(regularizers.l1_subgradient(np.zeros(1))[0]) <= 1
    assert_close(regularizers.l2_gradient(w), slopes(lambda v: linalg.norm(v) ** 2, w), 1e-7)


def test_soft_threshold_is_the_lasso_of_an_identity_design(w):
    lasso = linear_model.Lasso(0.5 / len(w), fit_intercept=False).fit(np.eye(len(w)), w)
    shrunk = regularizers.soft_threshold(w, 0.5)
    assert_close(shrunk, lasso.coef_)
    assert_array_equal(shrunk == 0, lasso.coef_ == 0)


@pytest.mark.parametrize(
    "z", [0, -1.5, np.linspace(-8, 8, 12).reshape(2, 3, 2), np.array(EXTREME_LOGITS)]
)
def test_sigmoid(z):
    assert_close(logistic.sigmoid(z), special.expit(z), 1e-14)


def test_predictions(classification):
    _, X, y = classification
    model = linear_model.LogisticRegression().fit(X[:, 1:], y)
    assert_close(logistic.predict_proba(weights(model), X), model.predict_proba(X[:, 1:])[:, 1])
    assert_array_equal(logistic.predict(weights(model), X), model.predict(X[:, 1:]))


def test_nll_and_its_derivatives(classification):
    theta, X, y = classification
    model = sm.Logit(y, X)
    assert_close(logistic.nll(theta, X, y), -model.loglike(theta) / len(y))
    assert_close(logistic.nll_gradient(theta, X, y), -model.score(theta) / len(y))
    assert_close(logistic.nll_hessian(theta, X, y), -model.hessian(theta) / len(y))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("label", [0.0, 1.0])
@pytest.mark.parametrize("z", EXTREME_LOGITS)
def test_nll_and_gradient_at_extreme_logits(z, label):
    arguments = np.array([0.0, 1.0]), np.array([[1.0, z]]), np.array([label])
    assert_close(logistic.nll(*arguments), -special.log_expit(z if label else -z))
    assert_close(logistic.nll_gradient(*arguments), (special.expit(z) - label) * np.array([1, z]))


@pytest.mark.parametrize(("penalty", "q"), [("l1", 1), ("l2", 2)])
def test_regularized_objective(classification, penalty, q):
    theta, X, y = classification

    def objective(at):
        return metrics.log_loss(y, special.expit(X @ at)) + LAM * linalg.norm(at[1:], q) ** q

    assert_close(logistic.regularized_nll(theta, X, y, LAM, penalty), objective(theta))
    gradient = logistic.regularized_gradient(theta, X, y, LAM, penalty)
    assert_close(gradient, slopes(objective, theta), 1e-7)


def test_descent_and_newton_reach_the_l2_optimum(classification):
    theta, X, y = classification
    model = linear_model.LogisticRegression(
        C=1 / (2 * len(y) * LAM), solver="newton-cholesky", tol=1e-12
    )
    optimum = weights(model.fit(X[:, 1:], y))
    assert_close(optimizers.gradient_descent(theta, X, y, 1, 5000, LAM, 1e-10), optimum, 1e-7)
    assert_close(optimizers.newton(theta, X, y, 10, LAM, 1e-10), optimum, 1e-7)


def test_first_steps_of_descent_and_newton(classification):
    theta, X, y = classification
    gradient = statsmodels_gradient(theta, X, y)
    hessian = approx_fprime(theta, statsmodels_gradient, args=(X, y), centered=True)
    assert_close(optimizers.gradient_descent(theta, X, y, LR, 1, LAM, 0), theta - LR * gradient)
    assert_close(
        optimizers.newton(theta, X, y, 1, LAM, 0), theta - linalg.solve(hessian, gradient), 1e-6
    )


def test_tol_is_tested_before_the_step(classification):
    theta, X, y = classification
    norm = linalg.norm(statsmodels_gradient(theta, X, y))
    for tol, stops in [(1.001 * norm, True), (0.999 * norm, False)]:
        assert (
            np.array_equal(optimizers.gradient_descent(theta, X, y, LR, 1, LAM, tol), theta)
            == stops
        )
        assert np.array_equal(optimizers.newton(theta, X, y, 1, LAM, tol), theta) == stops


def test_sgd_follows_scikit_learn_in_the_same_order(classification):
    theta, X, y = classification
    twin = np.random.default_rng(4)
    order = np.concatenate([twin.permutation(len(y)) for _ in range(2)])
    model = linear_model.SGDClassifier("log_loss", alpha=2 * LAM)
    expected = sklearn_steps(model, theta, X[order], y[order], classes=[0, 1])
    assert_close(optimizers.sgd(theta, X, y, LR, 2, LAM, np.random.default_rng(4)), expected)


def test_minibatch_follows_statsmodels_on_the_same_batches(classification):
    theta, X, y = classification
    twin, expected = np.random.default_rng(5), theta
    for _ in range(3):
        batch = twin.integers(len(y), size=8)
        expected = expected - LR * statsmodels_gradient(expected, X[batch], y[batch])
    actual = optimizers.minibatch_sgd(theta, X, y, LR, 3, 8, LAM, np.random.default_rng(5))
    assert_close(actual, expected)


def test_proximal_gradient_reaches_the_l1_optimum(classification):
    theta, X, y = classification
    alpha = len(y) * LAM * (np.arange(len(theta)) > 0)
    optimum = sm.Logit(y, X).fit_regularized(alpha=alpha, acc=1e-12, disp=False).params
    actual = optimizers.proximal_gradient(theta, X, y, 0.8, 2000, LAM)
    assert_close(actual, optimum, 1e-5)
    assert_array_equal(actual == 0, optimum == 0)


@pytest.mark.parametrize("steps", [0, 2])
def test_optimizers_keep_their_start_and_move_only_when_asked(classification, steps):
    theta, X, y = classification
    start, rng = theta.copy(), np.random.default_rng(6)
    results = [
        optimizers.gradient_descent(start, X, y, LR, steps, LAM, 0),
        optimizers.sgd(start, X, y, LR, steps, LAM, rng),
        optimizers.minibatch_sgd(start, X, y, LR, steps, 1, LAM, rng),
        optimizers.newton(start, X, y, steps, LAM, 0),
        optimizers.proximal_gradient(start, X, y, LR, steps, LAM),
    ]
    assert_array_equal(start, theta)
    assert [np.array_equal(result, theta) for result in results] == [steps == 0] * 5


def test_intercept_and_polynomial_features(x):
    powers = preprocessing.PolynomialFeatures(4, include_bias=False).fit_transform(x[:, None])
    assert_close(features.polynomial_features(x, 4), powers)
    assert_close(features.add_intercept(powers), preprocessing.add_dummy_feature(powers))


def test_rbf_sigmoid_and_log_features(x):
    centers, widths = np.array([-1, 1.5, 3]), np.array([0.5, 1.2, 2])
    bumps = stats.norm(centers, widths)
    assert_close(
        features.rbf_features(x, centers, widths), bumps.pdf(x[:, None]) / bumps.pdf(centers)
    )
    assert_close(
        features.sigmoid_features(x, widths), stats.logistic(scale=1 / widths).cdf(x[:, None])
    )
    assert_close(features.log_features(x), special.boxcox(x[:, None], 0))


def test_regression_errors(regression):
    theta, X, y = regression

    def objective(at):
        return metrics.mean_squared_error(y, X @ at) / 2

    assert_close(linear.squared_error(theta, X, y), objective(theta))
    assert_close(linear.squared_error_gradient(theta, X, y), slopes(objective, theta), 1e-5)
    assert_close(linear.rms_error(theta, X, y), metrics.root_mean_squared_error(y, X @ theta))


def test_lms_step(regression):
    theta, X, y = regression
    expected = sklearn_steps(linear_model.SGDRegressor(penalty=None), theta, X[:1], y[:1])
    assert_close(linear.lms_step(theta, X[0], y[0], LR), expected)


@pytest.mark.parametrize("label", [0, 1])
def test_logistic_step(classification, label):
    theta, X, _ = classification
    model = linear_model.SGDClassifier("log_loss", penalty=None)
    expected = sklearn_steps(model, theta, X[:1], [label], classes=[0, 1])
    assert_close(linear.logistic_step(theta, X[0], label, LR), expected)


def test_perceptron_steps(classification):
    theta, X, y = classification
    model = linear_model.SGDClassifier("perceptron", penalty=None)
    expected = sklearn_steps(model, theta, X, 2 * y - 1, classes=[-1, 1])
    for row, label in zip(X, 2 * y - 1):
        # scikit-learn corrects by y where h - y is twice as large.
        theta = linear.perceptron_step(theta, row, label, LR / 2)
    assert_close(theta, expected)


def test_least_squares(regression):
    _, X, y = regression
    assert_close(linear.fit_least_squares(X, y), sm.OLS(y, X).fit().params, 1e-9)


@pytest.mark.parametrize("lam", [0.05, 2, 500])
def test_ridge_and_lasso(regression, lam):
    _, X, y = regression
    ridge = linear_model.Ridge(2 * len(y) * lam).fit(X[:, 1:], y)
    lasso = linear_model.Lasso(lam, tol=1e-14, max_iter=100_000).fit(X[:, 1:], y)
    assert_close(linear.fit_ridge(X, y, lam), weights(ridge), 1e-9)
    assert_close(linear.fit_lasso(X, y, lam), weights(lasso), 1e-7)


@pytest.mark.parametrize("loss", [[[0, 1], [1, 0]], [[0, 1], [5, 0]], [[0.5, 3], [2, 0.25]]])
def test_bayes_decisions(classification, loss):
    _, X, y = classification
    loss, p, y_hat = (
        np.array(loss, dtype=float),
        sm.Logit(y, X).fit(disp=False).predict(),
        y.astype(int),
    )

    def risk(labels):
        # Each example appears under both true labels, weighted by their probabilities.
        truth, mass = np.repeat([0, 1], len(p)), np.append(1 - p, p) / len(p)
        return np.sum(
            loss * metrics.confusion_matrix(truth, np.tile(labels, 2), sample_weight=mass)
        )

    # The best labels solve a linear program over the chance of predicting 1 for each example.
    extra_cost = stats.bernoulli(p[:, None]).pmf([0, 1]) @ (loss[:, 1] - loss[:, 0])
    best = optimize.linprog(extra_cost, bounds=(0, 1)).x.round().astype(int)
    assert_array_equal(bayes.bayes_classifier(p, loss), best)
    assert_close(bayes.expected_loss(y_hat, p, loss), risk(y_hat))
    assert_close(bayes.irreducible_error(p, loss), risk(best))
    assert_close(bayes.reducible_error(y_hat, p, loss), risk(y_hat) - risk(best))


def test_exact_ties_go_to_the_positive_class():
    theta, row = np.array([2.0, -1.0]), np.array([1.0, 2.0])
    assert_array_equal(logistic.predict(theta, row[None, :]), [1])
    assert_array_equal(linear.perceptron_step(theta, row, 1, 0.5), theta)
    assert_array_equal(linear.perceptron_step(theta, row, -1, 0.5), theta - row)
    assert_array_equal(bayes.bayes_classifier(np.array([0.25]), np.array([[0.0, 1], [3, 0]])), [1])
