import pytest

from grader.cohort.tables import cell, headings


@pytest.mark.parametrize("text", ["=1", "+1", "-1", "@a", " =1", "\t=1", "\r=1", "a;=1", 'a;"=1'])
def test_no_cell_starts_a_formula(text):
    assert not any(part.strip(' "').startswith(tuple("=+-@")) for part in cell(text).split(";"))


def test_a_check_cannot_take_another_columns_name():
    assert headings(("score", "a", "a", "=b")) == ["score_", "a", "a_", "'=b"]
