"""What suites commonly do works through proxies."""

import pytest

from tests.suite.courses import by_name, course, graded, lost, outputs

REFERENCE = """
    import collections, dataclasses, sys
    import numpy as np
    RATE = 0.5
    SIZES = [2, 3]
    Fit = collections.namedtuple("Fit", "w loss")

    class Problem(ValueError):
        def __init__(self, code):
            super().__init__(code)
            self.code = code
        def __str__(self):
            return f"problem {self.code}"
    class Worse(Problem): pass

    @dataclasses.dataclass
    class Vector:
        x: float
        def __add__(self, other): return Vector(self.x + other.x)
        def __len__(self): return 1

    class Layer:
        def __init__(self, params): self.params, self.w = params, np.ones(3)
        def total(self): return self.w.sum()
        def head(self): return self.w[:2]
        def step(self): self.params["b"] -= 1
    class Dense(Layer): pass
    class Big:
        def __init__(self): self.data = np.empty(2**21)
        def size(self): return self.data.size

    def same(value): return value
    def copied(value): return value.copy()
    def fit(*, w): return Fit(w, np.float32(1))
    def fail(): raise Worse(7)
    def invert(a): return np.linalg.inv(a)
    def leave(): sys.exit(3)
    def push(items, frame):
        items.append([1])
        frame["z"] = 2
    def greet(): print("hello", input())
    def draw(rng=None): return (rng or np.random).normal()
    def pick():
        import random
        return random.random()
    def count(n): yield from range(n)
    def first_line(path): return open(path).readline()
    def rate(): return RATE
"""
TESTS = """
    import copy, fractions, collections
    import pandas as pd
    import hw
    from hw import *
    from shapes.flat import area

    class Habits(unittest.TestCase):
        def setUp(self):
            from hw import Dense
            self.params = {"b": np.zeros(2)}
            self.layer = Dense(self.params)

        def test_types(self):
            for value in [np.float64(2), np.int32(1), np.bool_(True), (1, [2]), {1: {2}}, 2**80, 1j,
                          range(3), fractions.Fraction(1, 3), collections.Counter("aab"), float]:
                back = same([value])[0] if type(value) is type else copied([value])[0]
                self.assertEqual((type(back), back), (type(value), value))
            self.assertEqual(self.layer.total().shape, ())
            self.assertEqual(fit(w=2).loss.dtype, np.float32)

        def test_tables(self):
            frame = pd.DataFrame(
                {"n": [1, 2], "s": ["a", None], "c": pd.Categorical(["x", "y"]),
                 "i": pd.array([1, None], "Int64")},
                pd.date_range("2020", periods=2, name="day"))
            for table in frame, frame.reset_index(), frame.set_index(["n", "c"]):
                pd.testing.assert_frame_equal(copied(table), table)
            pd.testing.assert_series_equal(copied(frame.s), frame.s)

        def test_identity(self):
            x = np.zeros(2)
            self.assertIs(same(x), x)
            self.assertIsNot(copied(x), x)
            self.assertIs(same(self.layer), self.layer)

        def test_in_place(self):
            items, frame = [0], pd.DataFrame({"y": [1]})
            push(items, frame)
            self.assertEqual((items, list(frame)), ([0, [1]], ["y", "z"]))

        def test_shared_state(self):
            self.layer.w[0] += 1
            self.layer.head()[1] += 1
            self.assertEqual(self.layer.total(), 5)
            self.layer.step()
            self.assertEqual(self.params["b"].tolist(), [-1, -1])
            twin = copy.deepcopy(self.layer)
            self.layer.w = np.zeros(1)
            self.assertEqual((self.layer.total(), twin.total()), (0, 5))

        def test_classes(self):
            self.assertIsInstance(self.layer, Layer)
            self.assertNotIsInstance(self.layer, Vector)
            self.assertTrue(issubclass(Dense, Layer))
            self.assertEqual(Vector(1) + Vector(2), Vector(3))
            self.assertEqual((len(Vector(1)), vars(Vector(1))), (1, {"x": 1}))
            self.assertFalse(hasattr(hw, "nothing") or callable(self.layer))
            self.assertEqual([hasattr(x, "__len__") for x in (Vector(1), self.layer)], [1, 0])

        def test_objects_are_freed(self):
            for _ in range(40):
                self.assertEqual(Big().size(), 2**21)

        def test_exceptions(self):
            for kind in Worse, Problem, ValueError:
                with self.assertRaisesRegex(kind, "problem 7") as caught:
                    fail()
            self.assertEqual(caught.exception.code, 7)
            self.assertRaises(np.linalg.LinAlgError, invert, np.zeros((2, 2)))
            self.assertRaises(SystemExit, leave)

        @mock.patch("sys.stdout", new_callable=io.StringIO)
        def test_streams(self, out):
            with mock.patch("sys.stdin", io.StringIO("a\\nb\\n")):
                greet(), greet()
            self.assertEqual(out.getvalue(), "hello a\\nhello b\\n")

        def test_seeds(self):
            np.random.seed(3)
            drawn = [draw(), np.random.normal(), draw()]
            self.assertEqual(drawn, list(np.random.RandomState(3).normal(size=3)))
            random.seed(4)
            self.assertEqual(pick(), random.Random(4).random())
            for make in np.random.default_rng, np.random.RandomState:
                rng = make(5)
                drawn = [draw(rng), rng.normal(), draw(rng=rng)]
                self.assertEqual(drawn, list(make(5).normal(size=3)))

        def test_constants(self):
            self.assertEqual((RATE, hw.SIZES, list(count(2))), (0.5, [2, 3], [0, 1]))
            with mock.patch("hw.RATE", 2):
                self.assertEqual(rate(), 2)
            self.assertEqual(rate(), 0.5)

        def test_files(self):
            self.assertEqual(first_line("tests/data.txt"), open("data.txt").read())
            self.assertEqual(open("extra.txt").read(), "more")
            wanted = ["hw.py", "shapes/flat.py", "other.py"]
            self.assertEqual(check_submitted_files(wanted, "/autograder/submission"), ["other.py"])

        def test_package(self):
            import shapes.flat
            self.assertEqual((area(2), shapes.flat.area(3)), (4, 9))

        def test_state_1(self):
            hw.SIZES.append(4)

        @visibility("hidden")
        def test_state_2(self):
            self.assertEqual(hw.SIZES, [2, 3, 4])
"""
PACKAGE = {
    "shapes/__init__.py": "",
    "shapes/flat.py": "from .tools import square\ndef area(side): return square(side)",
    "shapes/tools.py": "def square(x): return x * x",
}


def test_habits(tmp_path, grader_for):
    others = {f"reference/{name}": text for name, text in PACKAGE.items()}
    others |= {"tests/data.txt": "line", "extra.txt": "more"}
    settings = 'limits.call_seconds = 10\ndata.extra = "extra.txt"'
    grader = grader_for(course(tmp_path / "a", REFERENCE, TESTS, others, settings))
    result = graded(grader, tmp_path / "right", {"hw.py": REFERENCE, **PACKAGE})
    assert (len(result.rows), lost(result)) == (15, set()), [row.output for row in result.rows]

    wrong = REFERENCE.replace(
        "def __len__", "def __eq__(self, other): return True\n        def __len__"
    )
    wrong += "\n    del count\n"
    result = graded(grader, tmp_path / "wrong", {"hw.py": wrong, "flat.py": "area = abs"})
    assert lost(result) == {"classes", "constants", "package"}


LAYOUT = """
    sys.path.insert(0, "/autograder/submission")
    from .helpers import EXPECTED
    try:
        from hw import answer
        IMPORTED = True
    except ImportError:
        IMPORTED = False

    class Layout(unittest.TestCase):
        def test_imported(self): self.assertTrue(IMPORTED)
        def test_inner_import(self): from hw import answer
        def test_answer(self): self.assertEqual(answer(), EXPECTED)
        def test_present(self): self.assertTrue(os.path.isfile("/autograder/submission/hw.py"))
"""


def test_relative_and_guarded_imports(tmp_path, grader_for):
    helpers = {"tests/helpers.py": "EXPECTED = 42"}
    grader = grader_for(course(tmp_path / "a", "def answer(): return 42", LAYOUT, helpers))
    assert lost(graded(grader, tmp_path / "right", {"hw.py": "answer = lambda: 42"})) == set()
    result = graded(grader, tmp_path / "wrong", {"hw.py": "other = 1"})
    assert lost(result) == {"imported", "inner_import", "answer"}


@pytest.mark.parametrize("home", ["helpers", "tests.helpers"])
def test_a_helper_that_the_reference_imports_is_shared_and_no_other(home, tmp_path, grader_for):
    reference = f"from {home} import twice\ndef four(): return twice(2)"
    tests = """
        import answers, helpers, hw
        class T(unittest.TestCase):
            def test_four(self): self.assertEqual(hw.four(), helpers.twice(answers.HALF))
    """
    others = {"tests/helpers.py": "from scale import BY\ndef twice(x): return BY * x"}
    others |= {"tests/scale.py": "BY = 2", "tests/answers.py": "HALF = 2"}
    grader = grader_for(course(tmp_path / "a", reference, tests, others))
    assert graded(grader, tmp_path / "right", {"hw.py": reference}).score == 100
    peeking = "def four():\n import answers\n return 2 * answers.HALF"
    assert graded(grader, tmp_path / "wrong", {"hw.py": peeking}).score == 0


INSPECTED = """
    import math

    def mean(xs, weights=None, *, trim: int = 0) -> float:
        \'\'\'The mean.\'\'\'
        return math.fsum(xs) / len(xs)

    class Model:
        def fit(self, X): return self
"""
INSPECTING = """
    import ast, glob, importlib.util, pathlib, types
    import hw

    class Looking(unittest.TestCase):
        def test_vars(self): self.assertNotIn("numpy", vars(hw))
        def test_dict(self):
            modules = [v.__name__ for v in hw.__dict__.values() if isinstance(v, types.ModuleType)]
            self.assertNotIn("numpy", modules)
        def test_borrowed(self):
            for name, value in inspect.getmembers(hw, callable):
                self.assertFalse(value.__module__.startswith("numpy"))
        def test_loaded(self): self.assertFalse("tqdm.contrib" in sys.modules)
        def test_functions(self):
            for _, function in inspect.getmembers(hw, inspect.isfunction):
                self.assertNotIn("while", inspect.getsource(function))
        def test_source(self):
            self.assertIn("def fit", inspect.getsource(hw.Model))
            self.assertIn("def mean", inspect.getsource(hw))
            self.assertEqual(os.path.basename(inspect.getfile(hw.mean)), "hw.py")
        def test_signature(self):
            signature = inspect.signature(hw.mean)
            self.assertEqual(str(signature), "(xs, weights=None, *, trim: int = 0) -> float")
            self.assertIs(signature.parameters["xs"].default, inspect.Parameter.empty)
            self.assertEqual(inspect.getfullargspec(hw.Model().fit).args[-1], "X")
        def test_code(self): self.assertIn("weights", hw.mean.__code__.co_varnames)
        def test_class(self):
            self.assertTrue(isinstance(hw.Model, type) and inspect.isclass(hw.Model))
        def test_ast(self):
            tree = ast.parse(open("/autograder/submission/hw.py").read())
            self.assertFalse(any(isinstance(node, ast.While) for node in ast.walk(tree)))
        def test_size(self):
            self.assertTrue(0 < os.path.getsize("hw.py") == os.stat(hw.__file__).st_size < 235)
        def test_every_file(self):
            for path in pathlib.Path("/autograder/submission").glob("*.py"):
                self.assertNotIn("sorted", path.read_text(), f"in {path}")
        def test_by_path(self):
            spec = importlib.util.spec_from_file_location("theirs", "/autograder/source/hw.py")
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            with open("/autograder/source/numbers.txt") as file:
                self.assertEqual(module.mean(list(map(int, file))), 2)
"""


def test_a_suite_sees_the_students_names_and_text(tmp_path, grader_for):
    others, settings = {"numbers.txt": "1\n3\n"}, 'data.numbers = "numbers.txt"'
    grader = grader_for(course(tmp_path / "a", INSPECTED, INSPECTING, others, settings))
    helped = INSPECTED + "\n    def helper(): pass\n    import json as js"
    result = graded(grader, tmp_path / "right", {"work/HW (1).py": helped})
    assert lost(result) == set(), outputs(result)

    wrong = INSPECTED.replace("weights=None", "w=None") + """
    import numpy, tqdm.contrib
    from numpy import median
    def helper(xs):
        while xs: xs.pop()
    """  # fmt: skip
    result = graded(grader, tmp_path / "wrong", {"hw.py": wrong, "more.py": "order = sorted"})
    assert {"source", "class", "by_path"} == set(by_name(result)) - lost(result), outputs(result)
    assert "in /autograder/submission/more.py" in by_name(result)["every_file"].output


PASSED = """
    import numpy as np
    import grid

    def slope(f, x): return (f(x + 1e-6) - f(x - 1e-6)) / 2e-6
    def total(x): return np.sum(x)
    def walk(world): return [world.move(1) for _ in range(world.steps)]
    def area(cell): return cell.side * grid.SCALE
    def solve(a, b): return np.linalg.solve(a, b)
    def ask(): print("twice", 2 * int(input("number?")))
    def helper(): return 1
    def outer(): return helper() + 1
    def softplus(x): return np.logaddexp(0, x)
    def inverse(x): return 1 / np.float64(x)
    def head(x): return x[:1].copy()

    class Model:
        def gradient(self, x): return 0
        def step(self, x): return x - self.gradient(x)
"""
PASSING = """
    import grid, hw, warnings

    class Dataset:
        def __array__(self, dtype=None, copy=None): return np.arange(3.0)

    class World:
        steps, place = 2, 0
        def move(self, by):
            self.place += by
            return self.place

    class Passing(unittest.TestCase):
        def test_callbacks(self):
            self.assertAlmostEqual(hw.slope(lambda x: x * x, 3), 6, places=4)
            self.assertAlmostEqual(hw.slope(np.sin, 0), 1, places=4)
        def test_array_like(self): self.assertEqual(hw.total(Dataset()), 3)
        def test_own_object(self):
            world = World()
            self.assertEqual((hw.walk(world), world.place), ([1, 2], 2))
        def test_helper_module(self): self.assertEqual(hw.area(grid.Cell(2)), 2 * grid.SCALE)
        def test_mock(self):
            model = hw.Model()
            model.gradient = mock.Mock(return_value=1.0)
            self.assertEqual(model.step(3), 2)
            model.gradient.assert_called_once_with(3)
        def test_patch_student(self):
            with mock.patch("hw.helper", return_value=5): self.assertEqual(hw.outer(), 6)
            self.assertEqual(hw.outer(), 2)
        def test_patch_library(self):
            with mock.patch("numpy.linalg.inv", side_effect=AssertionError("no inverse")):
                self.assertEqual(hw.solve(np.eye(1), np.ones(1)), [1])
            self.assertEqual(hw.solve(np.eye(1), np.ones(1)), [1])
        def test_no_warning(self):
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                hw.softplus(1000.0)
        def test_errstate(self):
            with np.errstate(over="raise"): hw.softplus(1000.0)
        def test_warning(self):
            with self.assertWarnsRegex(RuntimeWarning, "divide"): hw.inverse(0)
        def test_copy(self):
            x = np.ones(2)
            self.assertFalse(np.shares_memory(hw.head(x), x))
        @mock.patch("builtins.print")
        @mock.patch("builtins.input", side_effect=["4"])
        def test_patch_input(self, asked, printed):
            hw.ask()
            printed.assert_called_once_with("twice", 8)
"""
GRID = "SCALE = 10\nclass Cell:\n    def __init__(self, side): self.side = side"


def test_a_suite_passes_its_own_objects_and_patches(tmp_path, grader_for):
    folder = course(tmp_path / "a", PASSED, PASSING, {"grid.py": GRID}, 'given = ["grid.py"]')
    result = graded(grader_for(folder), tmp_path / "right", {"hw.py": PASSED})
    assert (len(result.rows), lost(result)) == (12, set()), outputs(result)

    wrong = PASSED.replace("np.linalg.solve(a, b)", "np.linalg.inv(a) @ b")
    wrong = wrong.replace("self.gradient(x)", "1").replace("cell.side * grid.SCALE", "0")
    wrong = wrong.replace("np.logaddexp(0, x)", "np.log(1 + np.exp(x))").replace(".copy()", "")
    files = {"hw.py": wrong, "grid.py": GRID.replace("10", "0")}
    result = graded(grader_for(folder), tmp_path / "wrong", files)
    losers = {"patch_library", "mock", "helper_module", "no_warning", "errstate", "copy"}
    assert lost(result) == losers, outputs(result)
