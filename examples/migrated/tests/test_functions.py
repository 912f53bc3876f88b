import unittest

import numpy as np
from gradescope_utils.autograder_utils.decorators import number, tags, weight
from gradescope_utils.autograder_utils.files import check_submitted_files
from knn import accuracy, split, standardize


class TestFunctions(unittest.TestCase):
    @weight(0)
    @number("1.0")
    def test_files(self):
        """knn.py was submitted"""
        self.assertEqual(check_submitted_files(["knn.py"]), [])

    @weight(2)
    @number("1.1")
    @tags("preprocessing")
    def test_standardize(self):
        """standardize works in place"""
        X = np.array([[1.0, 10.0], [3.0, 30.0]])
        standardize(X)
        np.testing.assert_allclose(X, [[-1, -1], [1, 1]])

    @weight(2)
    @number("1.2")
    @tags("preprocessing")
    def test_split(self):
        """split follows the seed"""
        np.random.seed(7)
        train, test = split(8, test_fraction=0.25)
        order = np.random.RandomState(7).permutation(8)
        np.testing.assert_array_equal(np.concatenate([test, train]), order)

    @weight(1)
    @number("1.3")
    def test_accuracy(self):
        """accuracy is a fraction, and checks its arguments"""
        self.assertAlmostEqual(accuracy(np.array([0, 1, 1, 0]), np.array([0, 1, 0, 0])), 0.75)
        with self.assertRaises(ValueError):
            accuracy(np.zeros(2), np.zeros(1))
