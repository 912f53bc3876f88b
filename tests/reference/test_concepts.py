"""Each test runs the question's experiment and looks up the option that describes the result."""

import inspect
import re

import numpy as np
import pytest
from scipy.special import expit

from reference import concepts
from reference.linear import fit_ridge, lms_step, logistic_step, perceptron_step, squared_error
from reference.logistic import nll_gradient
from reference.optimizers import minibatch_sgd, newton

STEPS = (lms_step, perceptron_step, logistic_step)
EXAMPLE = np.array([1.0, 2.0])
QUESTIONS = [function for _, function in inspect.getmembers(concepts, inspect.isfunction)]


@pytest.fixture
def dataset():
    """Ten examples, eight of them positive."""
    X = np.column_stack([np.ones(10), np.random.default_rng(0).normal(size=(10, 2))])
    return X, np.array([1.0] * 8 + [0.0] * 2)


def options(question):
    return dict(re.findall(r"^\s*([A-Z])\. (.+)$", question.__doc__, re.MULTILINE))


def chosen(question):
    return options(question)[question()]


def test_every_question_has_four_options_and_no_letter_is_favored():
    assert all(list(options(question)) == list("ABCD") for question in QUESTIONS)
    assert sorted(question() for question in QUESTIONS) == list("AABBCCDD")


def test_steps_on_a_confidently_right_example():
    theta = np.array([1.0, 1.0])
    verbs = {-1: "lowers", 0: "leaves", 1: "raises"}
    effects = [verbs[np.sign(step(theta, EXAMPLE, 1, 0.01) @ EXAMPLE - 3)] for step in STEPS]
    assert chosen(concepts.question_1) == "LMS {} it, the perceptron {} it, logistic {} it.".format(
        *effects
    )


def test_step_lengths_on_an_ever_more_wrong_example():
    def length(step, scale):
        theta = -scale * np.ones(2)
        return np.linalg.norm(step(theta, EXAMPLE, 1, 0.01) - theta)

    unbounded = tuple(length(step, 1e6) > 1000 * length(step, 1.0) for step in STEPS)
    wording = {
        (False, False, True): "That of logistic, and no other.",
        (True, False, True): "Those of LMS and logistic.",
        (True, True, False): "Those of LMS and the perceptron.",
        (True, False, False): "That of LMS, and no other.",
    }
    assert chosen(concepts.question_2) == wording[unbounded]


def test_what_one_sgd_step_reads_and_changes(dataset):
    X, y = dataset

    def step(labels):
        return minibatch_sgd(np.zeros(3), X, labels, 0.1, 1, 1, 0.0, np.random.default_rng(0))

    read = sum(np.any(step(np.abs(y - flip)) != step(y)) for flip in np.eye(10))
    examples = {1: "one", 10: "every"}[read]
    parameters = {1: "one", 3: "every"}[np.count_nonzero(step(y))]
    expected = f"It reads {examples} example and changes {parameters} parameter."
    assert chosen(concepts.question_3) == expected


def test_the_expected_sgd_step(dataset):
    X, y = dataset
    theta = np.array([0.3, -1.0, 0.5])
    mean_step = np.mean([logistic_step(theta, *example, 0.1) for example in zip(X, y)], 0) - theta
    descent = -0.1 * nll_gradient(theta, X, y)
    factors = {"N times the length": 10, "1 / N times the length": 0.1, "the same length": 1}
    (length,) = (name for name in factors if np.allclose(mean_step, factors[name] * descent))
    assert chosen(concepts.question_4) == f"It has the same direction and {length}."


@pytest.mark.parametrize("score", [-5, -0.1, 0.1, 5])
def test_steps_on_a_correctly_classified_example(score):
    theta = np.array([score, 0.0])
    moved = (
        np.any(perceptron_step(theta, EXAMPLE, np.sign(score), 0.1) != theta),
        np.any(logistic_step(theta, EXAMPLE, float(score > 0), 0.1) != theta),
    )
    wording = {
        (False, False): "Neither the perceptron's nor that of logistic.",
        (True, False): "The perceptron's, but not that of logistic.",
        (True, True): "Both the perceptron's and that of logistic.",
        (False, True): "That of logistic, but not the perceptron's.",
    }
    assert chosen(concepts.question_5) == wording[moved]


def test_endless_training_on_separable_data():
    X = np.array([[1.0, -2], [1, -1], [1, 1], [1, 3]])

    def fate(step, labels):
        theta, norms = np.zeros(2), []
        for _ in range(3000):
            for x, label in zip(X, labels):
                theta = step(theta, x, label, 0.2)
            norms.append(np.linalg.norm(theta))
        # A norm that gains as much in every tenfold stretch of time grows like a logarithm.
        early, late = np.diff([norms[29], norms[299], norms[2999]])
        return "grows without bound" if late > 0.9 * early > 0 else "stays bounded"

    perceptron, logistic = fate(perceptron_step, [-1, -1, 1, 1]), fate(logistic_step, [0, 0, 1, 1])
    expected = f"It {perceptron} for the perceptron and {logistic} for logistic."
    assert chosen(concepts.question_6) == expected


def test_predictions_under_an_overwhelming_penalty(dataset):
    X, y = dataset
    theta = newton(np.zeros(3), X, y, 20, 1e8, 1e-12)
    assert expit(X @ theta) == pytest.approx(float(chosen(concepts.question_7)))


def test_loss_and_penalty_as_lambda_grows(dataset):
    path = [fit_ridge(*dataset, lam) for lam in np.logspace(-2, 2, 9)]

    def trend(values):
        (sign,) = set(np.sign(np.diff(values)))
        return {1: "rises", -1: "falls"}[sign]

    loss = trend([squared_error(theta, *dataset) for theta in path])
    penalty = trend([theta[1:] @ theta[1:] for theta in path])
    assert chosen(concepts.question_8) == f"J {loss} and r {penalty}."
