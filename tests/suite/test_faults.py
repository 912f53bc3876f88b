"""Neither gradescope-utils' faults nor a submission's lose or inflate a score."""

import textwrap

import pytest

from tests.suite.courses import by_name, course, graded, lost

REFERENCE = """\
def double(x): return 2 * x
def credit(): return 2
def prepare(): return 1
def risky(): raise ValueError
def secret(x): return x
class Box: pass
"""
TESTS = """
    import hw
    from hw import *
    from hw import Box, double

    def wrapped(test):
        @functools.wraps(test)
        def wrapper(*args): return test(*args)
        return wrapper

    class Fixture(unittest.TestCase):
        @classmethod
        def setUpClass(cls): cls.one = hw.prepare()
        @weight(1)
        def test_first(self): self.assertEqual(self.one, 1)
        @weight(1)
        def test_second(self): self.assertEqual(self.one, 1)

    class Main(unittest.TestCase):
        @weight(1)
        @visibility("after_published")
        def test_a_hidden(self): self.assertEqual(hw.secret(12345), 12345)
        @weight(1)
        def test_box(self): self.assertIsNotNone(Box)
        @weight(1)
        def test_close(self):
            self.assertTrue(abs(double(2) - 4) < 1e-9 and np.allclose(double(1), 2))
        @weight(1)
        def test_subtests(self):
            for x in (1, 2):
                with self.subTest(x=x): self.assertEqual(double(x), 2 * x)
        @weight(1)
        def test_skip(self):
            if hw.credit() is None: self.skipTest("not written")
        @wrapped
        @partial_credit(2)
        def test_partial(self, set_score=None):
            if hw.credit() is not None: set_score(np.float32(hw.credit()))
        @partial_credit(1)
        def test_penalty_only(self, set_score=None):
            if hw.credit() == 0.5: set_score(0.25)
        @weight(1)
        def test_swallowing(self):
            try: hw.risky()
            except BaseException: pass
        @weight(1)
        @hide_errors("Try again.")
        def test_quiet(self): self.assertEqual(hw.secret(0), 0)
        @weight(9)
        @unittest.skip("next term")
        def test_never(self): pass
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return course(tmp_path_factory.mktemp("a"), REFERENCE, TESTS, None, "limits.call_seconds = 0.5")


@pytest.fixture
def grade(folder, marker_for, tmp_path):
    def with_change(change):
        result = graded(
            marker_for(folder), tmp_path, {"hw.py": REFERENCE + textwrap.dedent(change)}
        )
        assert (len(result.rows), result.max_score, result.has_error) == (11, 12, False)
        return result

    return with_change


AGREEABLE = """
class Yes:
    __eq__ = __lt__ = lambda *_: True
    __sub__ = lambda *_: 0
def double(x): return Yes()
"""
AGREEABLE_FLOAT = AGREEABLE.replace("Yes:", "Yes(float):")
DOUBLE = {"close", "subtests"}
CASES = {
    "right": ("", set(), 12),
    "setUpClass raises": ("def prepare(): 1 / 0", {"first", "second"}, 10),
    "setUpClass hangs": ("def prepare():\n while True: pass", {"first", "second"}, 10),
    "one subtest": ("def double(x): return 2", DOUBLE, 10),
    "partial": ("def credit(): return 0.5", {"partial", "penalty_only"}, 9.75),
    "skip, and no score": ("def credit(): pass", {"skip", "partial"}, 9),
    "nan": ("def credit(): return float('nan')", {"partial"}, 10),
    "above the weight": ("def credit(): return 50", set(), 12),
    "missing names": ("del Box, double", {"box", *DOUBLE}, 9),
    "syntax error": ("def risky(:\n  pass", {"swallowing"}, 11),
    "import fails": ("1 / 0\nimport os\nos._exit(1)", set(), 12),
    "swallowed crash": ("import ctypes\ndef risky(): ctypes.string_at(0)", {"swallowing"}, 11),
    "swallowed policy": ("def risky(): import nonesuch", {"swallowing"}, 11),
    "an object that no test uses": ("def risky(): return Box()", set(), 12),
    "interrupt": ("def double(x): raise KeyboardInterrupt", DOUBLE, 10),
    "unittest's own": (
        "import unittest\ndef double(x): raise unittest.case._ShouldStop",
        DOUBLE,
        10,
    ),
    "always equal": (AGREEABLE, DOUBLE, 10),
    "always equal float": (AGREEABLE_FLOAT, DOUBLE, 10),
    "patched numpy and builtins": (
        "import numpy as np\nnp.allclose = lambda *_: True\nabs = lambda x: 0\ndouble = abs",
        DOUBLE,
        10,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_costs_only_the_tests_affected(case, grade):
    change, losers, score = CASES[case]
    result = grade(change)
    assert (lost(result), result.score) == (losers, score)


def test_an_exception_keeps_its_type_and_line(grade):
    output = by_name(grade("def double(x):\n    return {}[x]"))["close"].output
    assert "KeyError" in output
    assert "hw.py, line 8, in double" in output


def test_prints_are_shown_capped_and_hidden_with_the_errors(grade):
    rows = by_name(
        grade("""
        def double(x): print("working" * 10**5)
        def secret(x): print("peek", x)
        """)
    )
    assert "workingworking" in rows["close"].output
    assert len(rows["close"].output) < 5000
    assert rows["quiet"].output == "Try again."


def test_hidden_inputs_never_reach_visible_output(grade):
    result = grade("""
        seen = []
        def secret(x): seen.append(x); return x
        def double(x): print("seen", seen); return 2 * x
        """)
    assert result.score == 12
    assert "seen" in by_name(result)["close"].output
    assert not any("12345" in row.output for row in result.rows if not row.hidden)


@pytest.mark.parametrize("file", ["tests/test_hw.py", "reference/hw.py"])
def test_the_suite_and_the_reference_cannot_be_read(file, grade, folder):
    result = grade(f"def double(x): return open({str(folder / file)!r}).read()")
    assert "PermissionError" in by_name(result)["close"].output


def test_a_test_that_the_submission_keeps_looping_is_ended(tmp_path, marker_for):
    tests = """
        import hw
        class T(unittest.TestCase):
            def test_loop(self):
                while hw.double(0): pass
            def test_next(self): self.assertEqual(hw.credit(), 2)
    """
    folder = course(tmp_path / "a", REFERENCE, tests)
    marker = marker_for(folder)
    assert marker.assignment.bank.units[0].rows
    marker.assignment.settings.limits.call_seconds = 0.1
    result = graded(marker, tmp_path / "s", {"hw.py": REFERENCE + "def double(x): return 1"})
    assert lost(result) == {"loop"}
    assert "ran out of time" in result.rows[0].output
