"""Wrong versions of the selection unit. Each docstring is what the student reads."""

from __future__ import annotations

import numpy as np

from grader import mistake
from reference.selection import (
    choose_degree,
    choose_lambda,
    lasso_path,
    overfitting_curves,
    polynomial_predictions,
    ridge_path,
)


@mistake(polynomial_predictions)
def polynomial_one_degree_short(
    x_train: np.ndarray, y_train: np.ndarray, x_new: np.ndarray, degree: int, lam: float
) -> np.ndarray:
    """Your polynomial stops one power early. Degree d has d + 1 weights, counting the intercept."""
    return polynomial_predictions(x_train, y_train, x_new, max(degree - 1, 0), lam)


@mistake(polynomial_predictions)
def polynomial_ignores_penalty(
    x_train: np.ndarray, y_train: np.ndarray, x_new: np.ndarray, degree: int, lam: float
) -> np.ndarray:
    """These are the predictions of plain least squares: lam has no effect on your result."""
    return polynomial_predictions(x_train, y_train, x_new, degree, 0.0)


@mistake(polynomial_predictions)
def polynomial_penalty_against_sum(
    x_train: np.ndarray, y_train: np.ndarray, x_new: np.ndarray, degree: int, lam: float
) -> np.ndarray:
    """Your penalty is 2N times too weak. J weighs it against half a mean, not against a sum."""
    return polynomial_predictions(x_train, y_train, x_new, degree, lam / (2 * len(x_train)))


@mistake(polynomial_predictions)
def polynomial_penalizes_intercept(
    x_train: np.ndarray, y_train: np.ndarray, x_new: np.ndarray, degree: int, lam: float
) -> np.ndarray:
    """Your predictions are pulled toward zero: the intercept is penalized like the weights."""
    theta = _ridge_on_all(np.vander(x_train, degree + 1), y_train, lam)
    return np.polyval(theta, x_new)


@mistake(polynomial_predictions)
def polynomial_without_intercept(
    x_train: np.ndarray, y_train: np.ndarray, x_new: np.ndarray, degree: int, lam: float
) -> np.ndarray:
    """Your polynomial is forced through the origin. It needs a constant term."""
    theta = _ridge_on_all(np.vander(x_train, degree + 1)[:, :-1], y_train, lam)
    return np.polyval(np.append(theta, 0), x_new)


@mistake(overfitting_curves)
def curves_swapped(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_test: np.ndarray,
    y_test: np.ndarray,
    max_degree: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Your two curves have changed places. The training errors come first."""
    train, test = overfitting_curves(x_train, y_train, x_test, y_test, max_degree)
    return test, train


@mistake(overfitting_curves)
def curves_without_root(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_test: np.ndarray,
    y_test: np.ndarray,
    max_degree: int,
) -> tuple[np.ndarray, np.ndarray]:
    """These are mean squared errors. An RMS error is the square root of one."""
    train, test = overfitting_curves(x_train, y_train, x_test, y_test, max_degree)
    return train**2, test**2


@mistake(overfitting_curves)
def curves_keep_the_half(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_test: np.ndarray,
    y_test: np.ndarray,
    max_degree: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Your errors are sqrt(2) times too small. J has a half, but the RMS error has none."""
    train, test = overfitting_curves(x_train, y_train, x_test, y_test, max_degree)
    return train / np.sqrt(2), test / np.sqrt(2)


@mistake(overfitting_curves)
def curves_lack_last_degree(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_test: np.ndarray,
    y_test: np.ndarray,
    max_degree: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Your curves stop one degree early. They should include max_degree itself."""
    train, test = overfitting_curves(x_train, y_train, x_test, y_test, max_degree)
    return train[:-1], test[:-1]


@mistake(overfitting_curves)
def curves_refit_on_test_set(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_test: np.ndarray,
    y_test: np.ndarray,
    max_degree: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Your test errors belong to polynomials fit to the test set, which hides all overfitting."""
    train, _ = overfitting_curves(x_train, y_train, x_test, y_test, max_degree)
    test, _ = overfitting_curves(x_test, y_test, x_test, y_test, max_degree)
    return train, test


@mistake(ridge_path)
def ridge_path_penalizes_intercept(X: np.ndarray, y: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """Your intercept shrinks along with the other weights. It is never penalized."""
    return np.array([_ridge_on_all(X, y, lam) for lam in lams])


@mistake(ridge_path)
def ridge_path_half_penalty(X: np.ndarray, y: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """Each row is the solution for half its lam. The L2 penalty has no half to cancel its 2."""
    return ridge_path(X, y, lams / 2)


@mistake(ridge_path)
def ridge_path_penalty_against_sum(X: np.ndarray, y: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """Your penalty is 2N times too weak. J weighs it against half a mean, not against a sum."""
    return ridge_path(X, y, lams / (2 * len(y)))


@mistake(ridge_path)
def ridge_path_sorted(X: np.ndarray, y: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """Your rows are in order of increasing lam. They should keep the order of lams as given."""
    return ridge_path(X, y, np.sort(lams))


@mistake(lasso_path)
def lasso_path_is_ridge(X: np.ndarray, y: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """These are the solutions for the L2 penalty, which shrinks weights but does not zero them."""
    return ridge_path(X, y, lams)


@mistake(lasso_path)
def lasso_path_penalty_against_sum(X: np.ndarray, y: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """Your penalty is N times too weak. J weighs it against a mean over the examples, not a sum."""
    return lasso_path(X, y, lams / len(y))


@mistake(lasso_path)
def lasso_path_thresholds_least_squares(
    X: np.ndarray, y: np.ndarray, lams: np.ndarray
) -> np.ndarray:
    """Each row is the least-squares fit shrunk once by lam. Correlated weights must readjust."""
    theta = np.linalg.lstsq(X, y)[0]
    path = np.sign(theta) * np.maximum(np.abs(theta) - lams[:, None], 0)
    path[:, 0] = theta[0]
    return path


@mistake(choose_degree)
def degree_chosen_on_training_error(
    x_train: np.ndarray, y_train: np.ndarray, x_val: np.ndarray, y_val: np.ndarray, max_degree: int
) -> int:
    """You return the degree of least training error, always the highest. Use the held-out error."""
    return choose_degree(x_train, y_train, x_train, y_train, max_degree)


@mistake(choose_degree)
def degree_search_stops_early(
    x_train: np.ndarray, y_train: np.ndarray, x_val: np.ndarray, y_val: np.ndarray, max_degree: int
) -> int:
    """You never choose max_degree, even when it is the best. The range includes it."""
    return choose_degree(x_train, y_train, x_val, y_val, max(max_degree - 1, 0))


@mistake(choose_degree)
def degree_search_skips_zero(
    x_train: np.ndarray, y_train: np.ndarray, x_val: np.ndarray, y_val: np.ndarray, max_degree: int
) -> int:
    """You never choose degree 0, even when a constant is the best. The range starts there."""
    _, errors = overfitting_curves(x_train, y_train, x_val, y_val, max(max_degree, 1))
    return 1 + int(np.argmin(errors[1:]))


@mistake(choose_degree)
def degree_at_first_dip(
    x_train: np.ndarray, y_train: np.ndarray, x_val: np.ndarray, y_val: np.ndarray, max_degree: int
) -> int:
    """You return the first degree that beats the next. The error can fall lower again later on."""
    _, errors = overfitting_curves(x_train, y_train, x_val, y_val, max_degree)
    return next((d for d in range(max_degree) if errors[d] < errors[d + 1]), max_degree)


@mistake(choose_degree)
def degree_of_greatest_error(
    x_train: np.ndarray, y_train: np.ndarray, x_val: np.ndarray, y_val: np.ndarray, max_degree: int
) -> int:
    """You return the degree with the greatest validation error. The least is wanted."""
    _, errors = overfitting_curves(x_train, y_train, x_val, y_val, max_degree)
    return int(np.argmax(errors))


@mistake(choose_lambda)
def lambda_chosen_on_training_error(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_val: np.ndarray,
    y_val: np.ndarray,
    degree: int,
    lams: np.ndarray,
) -> float:
    """You return the lam of least training error, always the smallest. Use the held-out error."""
    return choose_lambda(x_train, y_train, x_train, y_train, degree, lams)


@mistake(choose_lambda)
def lambda_index_returned(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_val: np.ndarray,
    y_val: np.ndarray,
    degree: int,
    lams: np.ndarray,
) -> float:
    """You return the position of the best lam in lams. Its value is wanted."""
    return lams.tolist().index(choose_lambda(x_train, y_train, x_val, y_val, degree, lams))


@mistake(choose_lambda)
def lambda_chosen_on_penalized_error(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_val: np.ndarray,
    y_val: np.ndarray,
    degree: int,
    lams: np.ndarray,
) -> float:
    """Your choice minimizes the validation error plus the penalty. Only the fit is penalized."""
    path = ridge_path(np.vander(x_train, degree + 1, increasing=True), y_train, lams)
    residuals = path @ np.vander(x_val, degree + 1, increasing=True).T - y_val
    objectives = np.mean(residuals**2, axis=1) / 2 + lams * np.sum(path[:, 1:] ** 2, axis=1)
    return float(lams[np.argmin(objectives)])


def _ridge_on_all(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    N, M = X.shape
    return np.linalg.solve(X.T @ X + 2 * N * lam * np.eye(M), X.T @ y)
