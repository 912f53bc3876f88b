"""Multiple-choice questions on linear models, SGD and regularization.

Each function is one question with exactly one right option. Return that option's letter as a
string; case, spaces and brackets around it do not matter. The self-check does not look at these
answers, and their results stay hidden until the grades are published.

The score of an example x is the dot product of theta and x. "LMS" is least mean squares, and
"logistic" is SGD for logistic regression. Learning rates are small, positive and constant,
arithmetic is exact, and there is no penalty unless a question names one.
"""

from __future__ import annotations


def question_1() -> str:
    """An example has the label 1 and the score 3. What does one step on it do to that score?

    A. LMS raises it, the perceptron leaves it, logistic raises it.
    B. LMS lowers it, the perceptron leaves it, logistic raises it.
    C. LMS lowers it, the perceptron raises it, logistic leaves it.
    D. LMS lowers it, the perceptron leaves it, logistic lowers it.
    """
    raise NotImplementedError


def question_2() -> str:
    """An example has the label 1 and a negative score. Whose step on it can be arbitrarily long?

    The example and the learning rate stay fixed, while theta is scaled by ever larger factors.

    A. That of logistic, and no other.
    B. Those of LMS and logistic.
    C. Those of LMS and the perceptron.
    D. That of LMS, and no other.
    """
    raise NotImplementedError


def question_3() -> str:
    """No feature of any example is zero. What does a single logistic step read and change?

    A. It reads one example and changes every parameter.
    B. It reads one example and changes one parameter.
    C. It reads every example and changes one parameter.
    D. It reads every example and changes every parameter.
    """
    raise NotImplementedError


def question_4() -> str:
    """SGD draws uniformly from N examples. What is its expected step from a given theta?

    Compare it with the step of gradient descent on the mean objective, from the same theta and
    with the same learning rate.

    A. It has the same direction and N times the length.
    B. It has the same direction and 1 / N times the length.
    C. It has the same direction and the same length.
    D. It generally has a different direction.
    """
    raise NotImplementedError


def question_5() -> str:
    """A nonzero score classifies an example correctly. Whose step on it changes theta?

    A. Neither the perceptron's nor that of logistic.
    B. The perceptron's, but not that of logistic.
    C. Both the perceptron's and that of logistic.
    D. That of logistic, but not the perceptron's.
    """
    raise NotImplementedError


def question_6() -> str:
    """Training never ends, on two classes that a line separates. What becomes of theta's norm?

    A. It stays bounded for the perceptron and grows without bound for logistic.
    B. It grows without bound for the perceptron and stays bounded for logistic.
    C. It stays bounded for the perceptron and also stays bounded for logistic.
    D. It grows without bound for the perceptron and does the same for logistic.
    """
    raise NotImplementedError


def question_7() -> str:
    """As lam grows without bound, what does L2-regularized logistic regression come to predict?

    The intercept is not penalized, and 80% of the training labels are 1. For every x, the
    fitted probability of the label 1 approaches

    A. 0.0
    B. 0.5
    C. 0.8
    D. 1.0
    """
    raise NotImplementedError


def question_8() -> str:
    """Raising lam moves the minimizer of J + lam * r. How do J and r change from old to new?

    J is the mean training loss of linear regression, and r is the L2 penalty.

    A. J falls and r falls.
    B. J rises and r falls.
    C. J falls and r rises.
    D. J rises and r rises.
    """
    raise NotImplementedError
