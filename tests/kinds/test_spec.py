"""Which cases are at an edge."""

import numpy as np

from grader.kinds.spec import edges_of


def test_a_count_of_zero_is_an_edge_however_often_it_is_drawn():
    cases = [{"steps": steps, "flag": steps % 2} for steps in (0, 0, 0, 0, 1, 2, 3)]
    assert edges_of(cases, cases) == [["steps is 0"]] * 4 + [[]] * 3


def test_secret_cases_have_the_edges_of_the_public_ones():
    def cases(*rows):
        return [{"X": np.ones((count, 2))} for count in rows]

    assert edges_of(cases(1, 1, 1, 2), cases(1, 2, 3, 4)) == [["X has one row"]] * 3 + [[]]
    assert edges_of(cases(1, 2, 3, 4), cases(1, 1, 1, 2)) == [[]] * 4
