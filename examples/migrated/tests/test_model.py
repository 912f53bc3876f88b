import unittest

import knn
import numpy as np
from gradescope_utils.autograder_utils.decorators import (
    hide_errors,
    leaderboard,
    number,
    partial_credit,
    visibility,
    weight,
)


class TestModel(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        table = np.loadtxt("tests/points.csv", delimiter=",", skiprows=1)
        cls.X, cls.y = table[:, :2], table[:, 2].astype(int)
        cls.model = knn.KNN().fit(cls.X[::2], cls.y[::2])

    @weight(1)
    @number("2.1")
    def test_defaults(self):
        """fit returns the model, and k has its default"""
        self.assertIsInstance(self.model, knn.KNN)
        self.assertEqual(self.model.k, knn.DEFAULT_K)

    @weight(1)
    @number("2.2")
    def test_unfitted(self):
        """predict before fit raises NotFittedError"""
        with self.assertRaises(knn.NotFittedError):
            knn.KNN(k=1).predict(self.X)

    @partial_credit(5)
    @number("2.3")
    def test_held_out(self, set_score=None):
        """predict labels points it has not seen"""
        set_score(5 * np.mean(self.model.predict(self.X[1::2]) == self.y[1::2]))

    @weight(3)
    @number("2.4")
    @visibility("after_published")
    @hide_errors("The majority of the k neighbours should win.")
    def test_outlier(self):
        """one mislabelled neighbour is outvoted"""
        model = knn.KNN(k=3).fit(np.array([[0.0], [1.0], [2.0], [9.0]]), np.array([0, 1, 0, 1]))
        self.assertEqual(model.predict(np.array([[1.1]])).tolist(), [0])

    @leaderboard("accuracy")
    def test_leaderboard(self, set_leaderboard_value=None):
        set_leaderboard_value(float(np.mean(self.model.predict(self.X) == self.y)))
