"""Train logistic regression by SGD, and report its labels and error rates.

python lr.py train val test train_labels_out test_labels_out metrics_out num_epochs learning_rate

The first three arguments are files to read, formatted as feature.py writes them. A file may
have a single line, or thousands. A line is a label (0 or 1, possibly as 1.000000) and then D >= 1
feature values, separated by tabs. The three files share D, which differs from run to run. The
val file is for your own experiments: no output depends on it.

An example x is a 1, for the intercept, followed by its D values as they are. The D + 1 weights
theta start at zero. Each of the num_epochs >= 0 epochs visits the training examples in file
order, with no shuffling and no penalty, and after each example sets

    theta = theta - learning_rate * (sigmoid(dot(theta, x)) - y) * x

The final theta labels an example 1 if dot(theta, x) >= 0, so a tie goes to 1, and 0 otherwise.

train_labels_out and test_labels_out receive those labels for train and for test, one a line, in
file order. metrics_out receives the fraction of each that is wrong, with six decimals, as in

    error(train): 0.125000
    error(test): 0.300000

Output is compared as numbers, not as bytes. A run may take at most 5 CPU seconds.
"""

from __future__ import annotations

import sys

import numpy as np


def main() -> None:
    """Train as sys.argv says, and write the two label files and the metrics file."""
    raise NotImplementedError


if __name__ == "__main__":
    main()
