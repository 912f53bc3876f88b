"""A tiny assignment, and what students make of it."""

from tests.support import write_files

SETTINGS = """\
title = "Least squares"
units = ["fit"]
points = 100
cases = { scale = 0.25 }
"""
LOSS = '''\
import numpy as np


def loss(w, X, y):
    """Return the mean squared residual."""
    residuals = X @ w - y
    return float(np.mean(residuals**2))
'''
GRADIENT = '''\
def gradient(w, X, y):
    """Return the gradient of the mean squared residual."""
    residuals = X @ w - y
    return 2 * X.T @ residuals / len(y)
'''
CHECKS = '''\
from grader import compare, mistake, regression_problems
from reference.slope import gradient
from reference.squares import loss

problems = regression_problems(names=("w", "X", "y"))
checks = [compare(loss, problems), compare(gradient, problems)]


@mistake(loss)
def loss_sums_over_examples(w, X, y):
    """You add up the squares. Take their mean."""
    return loss(w, X, y) * len(y)


@mistake(gradient)
def gradient_sums_over_examples(w, X, y):
    """You add up the gradients. Take their mean."""
    return gradient(w, X, y) * len(y)
'''

RIGHT = {"squares.py": LOSS, "slope.py": GRADIENT}
SUMMED_LOSS = {**RIGHT, "squares.py": LOSS.replace("np.mean", "np.sum")}
SUMMED_GRADIENT = {**RIGHT, "slope.py": GRADIENT.replace(" / len(y)", "")}


def with_loss(statement):
    """A submission whose `loss` ends in this statement, on line 7."""
    return {**RIGHT, "squares.py": LOSS.replace("return float(np.mean(residuals**2))", statement)}


def write_course(folder, more_settings="", seed="not secret"):
    files = {f"reference/{name}": source for name, source in RIGHT.items()}
    files["assignment.toml"] = SETTINGS + more_settings
    return write_files(folder, {**files, "checks/fit.py": CHECKS, ".secret-seed": seed})
