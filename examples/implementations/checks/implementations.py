"""All the checks of this homework."""

from hypothesis import strategies as st

from grader import (
    arguments,
    classification_problems,
    compare,
    every_schedule,
    legal_schedules,
    reals,
    regression_problems,
)
from reference.implementations import (
    least_squares,
    logistic_regression,
    mean_squared_error_gd,
    mean_squared_error_sgd,
    reg_logistic_regression,
    ridge_regression,
)

NAMES = ("initial_w", "tx", "y")
steps = arguments(max_iters=st.sampled_from([1, 2, 3, 0]), gamma=reals(0.1, 0.02))
strengths = reals(0.5, 0.01)

regressions = regression_problems(names=NAMES, full_rank=True)
classifications = arguments(classification_problems(names=NAMES, max_score=3), steps)
few_rows = regression_problems(rows=(2, 4), names=NAMES)
three_rows = regression_problems(rows=(3, 3), names=NAMES, grid=False)

checks = [
    compare(mean_squared_error_gd, arguments(regressions, steps)),
    legal_schedules(mean_squared_error_sgd, arguments(few_rows, steps)),
    every_schedule(mean_squared_error_sgd, arguments(three_rows, max_iters=2, gamma=0.1)),
    compare(least_squares, regressions),
    compare(ridge_regression, arguments(regressions, lambda_=strengths)),
    compare(logistic_regression, classifications),
    compare(reg_logistic_regression, arguments(classifications, lambda_=strengths)),
]
