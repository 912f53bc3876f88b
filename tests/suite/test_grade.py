"""Neither gradescope-utils' faults nor a submission's lose or inflate a score."""

import textwrap

import pytest

from tests.suite.courses import by_name, course, graded, lost, outputs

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
            if hw.credit() is not None: set_score(np.float64(hw.credit()))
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
def grade(folder, grader_for, tmp_path):
    def with_change(change):
        result = graded(
            grader_for(folder), tmp_path, {"hw.py": REFERENCE + textwrap.dedent(change)}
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
    "extra credit": ("def credit(): return 5", set(), 15),
    "twenty tenths": ("def credit(): return sum([0.1] * 10) * 2", set(), 12),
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


def test_a_test_that_the_submission_keeps_looping_is_ended(tmp_path, grader_for):
    tests = """
        import hw
        class T(unittest.TestCase):
            def test_loop(self):
                while hw.double(0): pass
            def test_next(self): self.assertEqual(hw.credit(), 2)
    """
    folder = course(tmp_path / "a", REFERENCE, tests)
    grader = grader_for(folder)
    assert grader.assignment.bank.units[0].rows
    grader.assignment.settings.limits.call_seconds = 0.03
    result = graded(grader, tmp_path / "s", {"hw.py": REFERENCE + "def double(x): return 1"})
    assert lost(result) == {"loop"}
    assert "ran out of time" in result.rows[0].output


def test_a_bonus_is_kept_and_ten_tenths_pass(tmp_path, grader_for):
    tests = """
        import hw
        class T(unittest.TestCase):
            @partial_credit(1)
            def test_tenths(self, set_score=None):
                score = 0
                for x in range(10): score += 0.1 * (hw.double(x) == 2 * x)
                set_score(score)
            @partial_credit(0)
            def test_bonus(self, set_score=None): set_score(np.float32(2 * (hw.double(-3) == -6)))
            def test_unweighted(self): pass
    """
    grader = grader_for(course(tmp_path / "a", REFERENCE, tests))
    result = graded(grader, tmp_path / "s", {"hw.py": REFERENCE})
    assert [(row.score, row.max_score) for row in result.rows] == [(2, 0), (1, 1), (0, 0)]
    assert (result.score, result.max_score, lost(result)) == (3, 1, set())


CHANGING = """\
import numpy as np
def mse(X, y, w): return float(np.mean((X @ w - y) ** 2))
def step(w, g): return w - g
def clip(w, limit): np.clip(w, -limit[0], limit[0], out=w)
"""
WATCHING = """
    import hw
    class T(unittest.TestCase):
        def setUp(self): self.X, self.y, self.w = np.eye(2), np.ones(2), np.full(2, 3.0)
        def test_formula(self):
            X, y, w = self.X, self.y, self.w
            self.assertAlmostEqual(hw.mse(X, y, w), np.mean((X @ w - y) ** 2))
        def test_untouched(self):
            hw.mse(self.X, self.y, self.w)
            self.assertEqual(self.y.tolist(), [1, 1])
        def test_step(self): self.assertEqual(hw.step(self.w, self.y).tolist(), [2, 2])
        def test_clip(self):
            hw.clip(self.w, self.y)
            self.assertEqual(self.w.tolist(), self.y.tolist())
"""
CHANGES = {
    "zeroes the data": ("def mse(X, y, w):\n X[:] = y[:] = 0\n return 0.0", {"formula", "untouched"}),
    "right but untidy": ("def mse(X, y, w):\n y -= X @ w\n return float(np.mean(y**2))", {"formula", "untouched"}),
    "harmless": ("def step(w, g):\n w -= g\n return w", set()),
    "changes the other argument": ("def clip(w, limit): limit[:] = w", {"clip"}),
}  # fmt: skip


@pytest.fixture(scope="module")
def watching(tmp_path_factory, grader_for):
    return grader_for(course(tmp_path_factory.mktemp("a"), CHANGING, WATCHING))


@pytest.mark.parametrize("case", CHANGES)
def test_changing_an_argument_never_helps_and_is_still_seen(case, watching, tmp_path):
    change, losers = CHANGES[case]
    result = graded(watching, tmp_path, {"hw.py": CHANGING + change})
    assert lost(result) == losers, outputs(result)
    assert result.score == 100 - 25 * len(losers)
    if case == "zeroes the data":
        assert "changes an argument" in by_name(result)["formula"].output


def test_waiting_is_not_charged_to_a_test(tmp_path, grader_for):
    """A busy machine is like a suite that sleeps: neither side gets to use its CPU time."""
    tests = """
        import hw, time
        class T(unittest.TestCase):
            def test_many(self):
                for x in range(20):
                    time.sleep(float(os.environ.get("PAUSE", 0)))
                    self.assertEqual(hw.double(x), 2 * x)
    """
    grader = grader_for(course(tmp_path / "a", REFERENCE, tests))
    assert grader.assignment.bank.units[0].rows
    grader.assignment.settings.limits.call_seconds = 0.05
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAUSE", "0.1")
        assert graded(grader, tmp_path / "s", {"hw.py": REFERENCE}).score == 100


def test_a_call_may_be_as_slow_as_the_reference_is(tmp_path, grader_for):
    slow = """
        import time
        def train():
            start = time.process_time()
            while time.process_time() < start + 0.5: pass
    """
    tests = "import hw\nclass T(unittest.TestCase):\n def test_train(self): hw.train()"
    grader = grader_for(course(tmp_path / "a", slow, tests, None, "limits.call_seconds = 0.2"))
    assert graded(grader, tmp_path / "s", {"hw.py": slow}).score == 100
