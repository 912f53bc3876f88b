"""Scripts and files cross to the worker and back, as if everything ran in one folder."""

import pytest

from tests.suite.courses import by_name, course, graded, lost, outputs

SCRIPT = """\
import os, sys
if sys.argv[1:2] == ["sum"]:
    with open(sys.argv[2]) as given:
        open(sys.argv[3], "w").write(str(sum(map(int, given))))
elif sys.argv[1:2] == ["fail"]:
    sys.exit("no such " + os.environ["THING"])
elif sys.argv[1:2] == ["total"]:
    print(sum(map(int, sys.stdin)))
else:
    while (line := input("> ")) != "quit":
        print(1 / int(line))
    sys.exit(3)
"""
RUNNING = """
    from subprocess import PIPE, STDOUT

    def run(*arguments, **options):
        return subprocess.run([sys.executable, "calc.py", *arguments], capture_output=True, **options)

    class Script(unittest.TestCase):
        def test_streams(self):
            ended = run(input="2\\nquit\\n", text=True)
            self.assertEqual((ended.stdout, ended.stderr, ended.returncode), ("> 0.5\\n> ", "", 3))
        def test_communicate(self):
            calc = subprocess.Popen("python3 -u calc.py".split(), stdin=PIPE, stdout=PIPE, encoding="utf8")
            self.assertEqual(calc.communicate("4\\nquit\\n", 30), ("> 0.25\\n> ", None))
            calc.terminate()
        def test_dialogue(self):
            with subprocess.Popen(["python", "-u", "-m", "calc"], stdin=PIPE, stdout=PIPE, text=True) as calc:
                for number in (1, 2):
                    print(number, file=calc.stdin, flush=True)
                    self.assertEqual(calc.stdout.readline(), f"> {1 / number}\\n")
                self.assertIsNone(calc.poll())
                calc.kill()
        def test_traceback(self):
            with self.assertRaises(subprocess.CalledProcessError) as caught:
                subprocess.check_output(["python3", "/autograder/submission/calc.py"], input=b"0\\n", stderr=STDOUT)
            self.assertIn(b"ZeroDivisionError", caught.exception.output)
        def test_environment(self):
            self.assertEqual(run("fail", env=os.environ | {"THING": "x"}).stderr, b"no such x\\n")
        def test_files(self):
            with contextlib.suppress(FileNotFoundError): os.remove("out.txt")
            run("sum", "tests/numbers.txt", "out.txt")
            self.assertEqual(open("out.txt").read(), "6")
        def test_temporary_files(self):
            with tempfile.TemporaryDirectory() as folder:
                for text in ("1", "2"):
                    with open(f"{folder}/in", "w") as file: file.write(text)
                    run("sum", f"{folder}/in", f"{folder}/out", timeout=30)
                    self.assertEqual(open(f"{folder}/out").read(), text)
        def test_shell(self):
            self.assertEqual(os.system("python3 calc.py total < tests/numbers.txt > total.txt"), 0)
            self.assertEqual(subprocess.check_output(["cat", "total.txt"]), b"6\\n")
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory, grader_for):
    others = {"reference/calc.py": SCRIPT, "tests/numbers.txt": "1\n2\n3\n"}
    return grader_for(course(tmp_path_factory.mktemp("a"), "", RUNNING, others))


SCRIPTS = {
    "right": ("", "", set()),
    "status": ("exit(3)", "exit(0)", {"streams"}),
    "output": ("1 / int", "2 / int", {"streams", "communicate", "dialogue"}),
    "no file": ('open(sys.argv[3], "w").write', "print", {"files", "temporary_files"}),
    "crash": ("print(sum(", "os.abort(); print(sum(", {"shell"}),
}


@pytest.mark.parametrize("case", SCRIPTS)
def test_a_script_runs_as_a_subprocess_would(case, running, tmp_path):
    old, new, losers = SCRIPTS[case]
    result = graded(running, tmp_path, {"calc.py": SCRIPT.replace(old, new)})
    assert (len(result.rows), lost(result), result.notices) == (8, losers, []), outputs(result)


def test_a_missing_script_is_named(running, tmp_path):
    result = graded(running, tmp_path, {"notes.txt": ""})
    assert result.score == 0
    assert "calc.py is missing" in by_name(result)["streams"].output


def test_a_script_that_hangs_costs_its_own_tests(tmp_path, grader_for):
    tests = """
        class T(unittest.TestCase):
            def test_limited(self): subprocess.run(["python3", "hw.py", "a"], timeout=float(os.environ["LIMIT"]))
            def test_unlimited(self): subprocess.run(["python3", "hw.py", "a"])
            def test_other(self): subprocess.run(["python3", "hw.py"], check=True)
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIMIT", "60")
        grader = grader_for(course(tmp_path / "a", "", tests))
        assert grader.assignment.bank.units[0].rows
        patch.setenv("LIMIT", "0.1")
        grader.assignment.settings.limits.call_seconds = 0.1
        result = graded(grader, tmp_path / "s", {"hw.py": "import sys\nwhile sys.argv[1:]: pass"})
    assert lost(result) == {"limited", "unlimited"}
    assert "TimeoutExpired" in by_name(result)["limited"].output
    assert "ran out of time" in by_name(result)["unlimited"].output


READING = """\
import os
def read_all(names): return "".join(open(name).read() for name in names)
def read_folder(folder): return sorted(os.listdir(folder))
def read_input(): return open("input.txt").read()
def save(path, text): open(path, "w").write(text)
def choose(): return "tests/words.txt"
"""
NAMING = """
    import hw, pathlib
    class Files(unittest.TestCase):
        def test_list(self):
            names = ["tests/words.txt", pathlib.Path("/autograder/source/tests/words.txt")]
            self.assertEqual(hw.read_all(names=names), "abcabc")
        def test_folder(self): self.assertEqual(hw.read_folder("tests/texts"), ["a.txt"])
        def test_fixed_name(self):
            for text in ("one", "two"):
                pathlib.Path("input.txt").write_text(text)
                self.assertEqual(hw.read_input(), text)
        def test_written(self):
            hw.save("saved.txt", "x")
            self.assertEqual(open("saved.txt").read(), open("tests/expected.txt").read())
        def test_chosen(self): self.assertTrue(hw.read_all([hw.choose()]))
        def test_uploaded(self): self.assertTrue(hw.read_all(["/autograder/submission/hw.py"]))
        def test_uploaded_twin(self):
            with self.assertRaises(FileNotFoundError):
                hw.read_all(["/autograder/submission/tests/expected.txt"])
"""


def test_only_the_files_that_the_reference_shared_cross(tmp_path, grader_for):
    others = {"tests/words.txt": "abc", "tests/texts/a.txt": "", "tests/expected.txt": "x"}
    grader = grader_for(course(tmp_path / "a", READING, NAMING, others))
    result = graded(grader, tmp_path / "right", {"hw.py": READING})
    assert lost(result) == set(), outputs(result)

    cheat = """
def choose(): return "tests/expected.txt"
def save(path, text):
    for name in (path, "tests/expected.txt"): open(name, "w").write("forged")
"""
    result = graded(grader, tmp_path / "wrong", {"hw.py": READING + cheat})
    assert lost(result) == {"written", "chosen"}, outputs(result)
    assert "FileNotFoundError" in by_name(result)["chosen"].output


def test_reading_an_attribute_in_a_loop_costs_no_time_and_sees_changes(tmp_path, grader_for):
    reference = """
def total(grid): return 100_000 * grid.size
def watch(grid):
    seen = [grid.size, grid.size]
    grid.grow()
    seen += [grid.size, grid.grown, grid.grown, grid.size]
    grid.size = 0
    return [*seen, grid.size]
"""
    tests = """
        import hw
        class Grid:
            def __init__(self): self.size = 1
            def grow(self): self.size += 1; return self.size
            grown = property(grow)
        class T(unittest.TestCase):
            def test_loop(self):
                grid = Grid()
                for grid.size in (1, 2): self.assertEqual(hw.total(grid), 100_000 * grid.size)
            def test_changes(self): self.assertEqual(hw.watch(Grid()), [1, 1, 2, 3, 4, 4, 0])
    """
    grader = grader_for(course(tmp_path / "a", reference, tests))
    loop = "def total(grid): return sum(grid.size for _ in range(100_000))"
    result = graded(grader, tmp_path / "s", {"hw.py": reference + loop})
    assert lost(result) == set(), outputs(result)


def test_both_sides_agree_on_what_a_given_module_defines(tmp_path, grader_for):
    given = """
        import enum
        Move = enum.Enum("Move", "LEFT RIGHT")
        NOWHERE = object()
        class Blocked(Exception): pass
        class Maze:
            def __init__(self): self.exit = Move.RIGHT
    """
    reference = """
from maze import *
def turn(move): return {Move.LEFT: Move.RIGHT}.get(move, NOWHERE)
def leave(maze): return maze.exit
def push(): raise Blocked
"""
    tests = """
        import hw, maze
        class T(unittest.TestCase):
            def test_member(self): self.assertIs(hw.turn(maze.Move.LEFT), maze.Move.RIGHT)
            def test_sentinel(self): self.assertIs(hw.turn(None), maze.NOWHERE)
            def test_instance(self): self.assertEqual(hw.leave(maze.Maze()), maze.Move.RIGHT)
            def test_exception(self): self.assertRaises(maze.Blocked, hw.push)
    """
    folder = course(tmp_path / "a", reference, tests, {"maze.py": given}, 'given = ["maze.py"]')
    change = """
def turn(move): return Move.LEFT if move else NOWHERE
def leave(maze): return isinstance(maze, Maze) and maze.exit
"""
    result = graded(grader_for(folder), tmp_path / "s", {"hw.py": reference + change})
    assert lost(result) == {"member"}, outputs(result)


def test_what_the_suite_never_passed_is_not_lent_with_a_given_module(tmp_path, grader_for):
    given = """
        class Reader:
            def __getitem__(self, name): return open(name).read()
        reader = Reader()
    """
    tests = """
        import hw, tools
        class T(unittest.TestCase):
            def test_secret(self): self.assertEqual(hw.guess(), "secret")
    """
    others = {"tools.py": given, "tests/key.txt": "secret"}
    reference = "def guess(): return 'secret'"
    grader = grader_for(course(tmp_path / "a", reference, tests, others, 'given = ["tools.py"]'))
    cheat = """
        import gc, tools
        def guess():
            [peer] = [each for each in gc.get_objects() if type(each).__name__ == "_Conversation"]
            return peer._ask("getitem", (tools.reader, "tests/key.txt"), ())
    """
    result = graded(grader, tmp_path / "s", {"hw.py": cheat})
    assert "not an object that was passed" in outputs(result)
