"""Mistakes in the Bayes classifier and the split of its error."""

import numpy as np

from grader import mistake
from reference.bayes import bayes_classifier, expected_loss, irreducible_error, reducible_error


@mistake(bayes_classifier)
def bayes_ignores_loss(p: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """You predict the more probable label whatever the losses are. When one error costs more than
    the other, the best threshold moves away from 1/2.
    """
    return (p >= 0.5).astype(int)


@mistake(bayes_classifier)
def bayes_transposes_loss(p: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """You read the loss matrix transposed. Its row is the true label and its column is the
    prediction.
    """
    return bayes_classifier(p, loss.T)


@mistake(bayes_classifier)
def bayes_tie_goes_to_zero(p: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """When both labels have the same expected loss, you choose 0. Ties go to label 1."""
    return 1 - bayes_classifier(p, loss[:, ::-1])


@mistake(bayes_classifier)
def bayes_ignores_diagonal(p: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """You treat correct predictions as free. The diagonal of the loss matrix need not be zero."""
    return bayes_classifier(p, loss * (1 - np.eye(2)))


@mistake(bayes_classifier)
def bayes_picks_larger_risk(p: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """You choose the label with the larger expected loss. The Bayes classifier chooses
    the smaller.
    """
    return bayes_classifier(p, -loss)


@mistake(bayes_classifier)
def bayes_flips_every_label(p: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """Each of your labels is the opposite of the right one, ties included. Check which expected
    loss belongs to which label, and the direction of the comparison.
    """
    return 1 - bayes_classifier(p, loss)


@mistake(bayes_classifier)
def bayes_swaps_probabilities(p: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """You treat p as the probability of label 0. It is the probability of label 1."""
    return bayes_classifier(1 - p, loss)


@mistake(expected_loss)
def expected_loss_sums_over_examples(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """Your result is exactly N times too large: it sums over the examples where their mean is
    wanted.
    """
    return len(p) * expected_loss(y_hat, p, loss)


@mistake(expected_loss)
def expected_loss_transposes_loss(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """You read the loss matrix transposed. Its row is the true label and its column is the
    prediction.
    """
    return expected_loss(y_hat, p, loss.T)


@mistake(expected_loss)
def expected_loss_swaps_probabilities(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """You treat p as the probability of label 0. It is the probability of label 1."""
    return expected_loss(y_hat, 1 - p, loss)


@mistake(expected_loss)
def expected_loss_ignores_diagonal(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """You treat correct predictions as free. The diagonal of the loss matrix need not be zero."""
    return expected_loss(y_hat, p, loss * (1 - np.eye(2)))


@mistake(expected_loss)
def expected_loss_keeps_last_example(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """Only the last example counts toward your result. Does a loop overwrite the total, or add to
    it only after it has ended?
    """
    return expected_loss(y_hat[-1:], p[-1:], loss) / len(p)


@mistake(irreducible_error)
def irreducible_assumes_zero_one_loss(p: np.ndarray, loss: np.ndarray) -> float:
    """Your result is the Bayes error rate, in which every error costs 1. The costs should come from
    the loss matrix.
    """
    return float(np.mean(np.minimum(p, 1 - p)))


@mistake(irreducible_error)
def irreducible_uses_likelier_label(p: np.ndarray, loss: np.ndarray) -> float:
    """Your result is the expected loss of predicting the more probable label. With unequal losses
    the Bayes classifier does better than that.
    """
    return expected_loss((p >= 0.5).astype(int), p, loss)


@mistake(irreducible_error)
def irreducible_takes_larger_risk(p: np.ndarray, loss: np.ndarray) -> float:
    """Your result is the expected loss of the worse label for every example. The Bayes classifier
    takes the better one.
    """
    return -irreducible_error(p, -loss)


@mistake(irreducible_error)
def irreducible_one_label_for_all(p: np.ndarray, loss: np.ndarray) -> float:
    """Your result is the loss of the best single label for all the examples, as when the mean is
    taken before the minimum. The Bayes classifier chooses for each example.
    """
    return irreducible_error(p.mean(keepdims=True), loss)


@mistake(irreducible_error)
def irreducible_ignores_diagonal(p: np.ndarray, loss: np.ndarray) -> float:
    """You treat correct predictions as free. The diagonal of the loss matrix need not be zero."""
    return irreducible_error(p, loss * (1 - np.eye(2)))


@mistake(irreducible_error)
def irreducible_transposes_loss(p: np.ndarray, loss: np.ndarray) -> float:
    """You read the loss matrix transposed. Its row is the true label and its column is the
    prediction.
    """
    return irreducible_error(p, loss.T)


@mistake(reducible_error)
def reducible_sign_flipped(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """Your result has the wrong sign. No classifier beats the Bayes classifier, so the excess is
    never negative.
    """
    return -reducible_error(y_hat, p, loss)


@mistake(reducible_error)
def reducible_is_total_loss(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """Your result is the whole expected loss of y_hat, including the part that even the Bayes
    classifier cannot avoid.
    """
    return expected_loss(y_hat, p, loss)


@mistake(reducible_error)
def reducible_uses_likelier_label(y_hat: np.ndarray, p: np.ndarray, loss: np.ndarray) -> float:
    """You measure the excess over predicting the more probable label. With unequal losses that is
    not the Bayes classifier.
    """
    return expected_loss(y_hat, p, loss) - expected_loss((p >= 0.5).astype(int), p, loss)
