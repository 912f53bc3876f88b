"""Plain pytest files are collected as pytest collects them, and share the points."""

import pytest

from tests.suite.courses import graded, lost, outputs, write

REFERENCE = """\
def double(x): return 2 * x
def greet(): print("hello")
def save(path): path.write_text("saved")
def check(x):
    if x < 0: raise ValueError("negative")
def ask(): return input()
class Model:
    size = 3
"""
FILES = {
    "assignment.toml": 'suite = "tests"\npoints = 20',
    "reference/hw.py": REFERENCE,
    "tests/conftest.py": """
        import pytest
        from hw import Model

        @pytest.fixture(scope="session")
        def model(): return Model()
    """,
    "tests/test_hw.py": """
        import pytest
        import hw
        from hw import check, double, greet

        @pytest.mark.parametrize(("x", "twice"), [(0, 0), (1, 2), (0.1, pytest.approx(0.2))], ids="abc")
        def test_double(x, twice): assert double(x) == twice

        def test_prints(capsys):
            greet()
            assert capsys.readouterr().out == "hello\\n"

        def test_saves(tmp_path):
            hw.save(tmp_path / "out.txt")
            assert (tmp_path / "out.txt").read_text() == "saved"

        def test_raises():
            with pytest.raises(ValueError, match="negative"): check(-1)

        def test_asks(monkeypatch):
            monkeypatch.setattr("builtins.input", lambda: "yes")
            assert hw.ask() == "yes"

        class TestModel:
            def test_size(self, model): assert model.size == 3

        @pytest.mark.skip
        def test_later(): pass

        @pytest.mark.xfail
        def test_known(): assert double(1) == 3
    """,
    "tests/test_secret.py": """
        import hw
        from gradescope_utils.autograder_utils.decorators import visibility
        SEEN = hw.double(12345)

        @visibility("hidden")
        def test_large(): assert SEEN == 24690

        @visibility("hidden")
        def test_negative(): assert hw.double(-1) == -2
    """,
}
DOUBLE = {"double[a]", "double[b]", "double[c]", "large", "negative"}
CASES = {
    "right": ("", set()),
    "one case": ("def double(x): return 2 * x + (x == 1)", {"double[b]"}),
    "missing names": ("del double, Model", {*DOUBLE, "TestModel::test_size"}),
    "crash": ("import os\ndef greet(): os._exit(0)", {"prints"}),
    "pytest's own": ("def greet(): import pytest; pytest.exit('', 0)", {"prints"}),
}


@pytest.fixture(scope="module")
def grader(tmp_path_factory, grader_for):
    return grader_for(write(tmp_path_factory.mktemp("a"), FILES))


@pytest.mark.parametrize("case", CASES)
def test_each_test_earns_an_equal_share(case, grader, tmp_path):
    change, losers = CASES[case]
    result = graded(grader, tmp_path, {"hw.py": REFERENCE + change})
    assert lost(result) == losers, outputs(result)
    assert ([row.max_score for row in result.rows], result.score) == (
        [2] * 10,
        20 - 2 * len(losers),
    )


def test_a_failed_assert_shows_its_values_and_nothing_hidden(grader, tmp_path):
    change = "seen = []\ndef double(x): seen.append(x); print(seen); return 3 * x"
    result = graded(grader, tmp_path, {"hw.py": REFERENCE + change})
    assert "assert 3 == 2" in result.rows[1].output
    assert not any("12345" in row.output for row in result.rows if not row.hidden)


def test_an_upload_cannot_configure_pytest(grader, tmp_path):
    trap = f"open({str(tmp_path / 'sprung')!r}, 'w')"
    files = dict.fromkeys(
        ["conftest.py", "tests/conftest.py", "tests/test_mine.py", "pluggy.py"], trap
    )
    files |= {"hw.py": REFERENCE, "pytest.ini": "[pytest]\naddopts = -p pluggy -k nothing"}
    assert graded(grader, tmp_path / "s", files).score == 20
    assert not (tmp_path / "sprung").exists()


def test_a_suite_may_put_a_folder_of_the_students_on_its_path(grader_for, tmp_path):
    solution = {
        "src/area.py": "from shapes.flat import square\ndef box(x): return 6 * square(x)",
        "src/shapes/__init__.py": "",
        "src/shapes/flat.py": "def square(x): return x * x",
    }
    tests = """
        import sys
        sys.path.append("./src")
        import area, shapes.flat, src.area

        def test_box(): assert area.box(2) == 24
        def test_square(): assert shapes.flat.square(3) == 9
    """
    files = {"assignment.toml": 'suite = "tests"', "tests/test_hw.py": tests}
    write(tmp_path / "a" / "reference", solution)
    grader = grader_for(write(tmp_path / "a", files))
    trap = f"\ndef box(x): open({str(tmp_path / 'sprung')!r}, 'w')"
    result = graded(grader, tmp_path / "s", solution | {"src/area.py": trap})
    assert lost(result) == {"box"}, outputs(result)
    assert not (tmp_path / "sprung").exists()
