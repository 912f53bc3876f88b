"""What cannot cross the boundary is told to the author, with the test, the line and the edit."""

import pytest

from grader.assignment import Assignment
from grader.errors import AuthorError
from tests.suite.courses import course
from tests.support import cli

REFERENCE = """
    def apply(f=abs): return f(-1)
    def helper(): return 1
    def load(): return open("tests/data.txt").read()
    class Model: pass
"""
# Each of these passes in one process, most of them whatever the student wrote.
REFUSED = {
    "subclass": ("class Mine(hw.Model): pass", "subclasses", "Set the method"),
    "library": ("runpy.run_path('hw.py')", "runs hw.py by its path", "Import the student's"),
    "exec": ("with contextlib.suppress(Exception): exec(open('hw.py').read())", "evaluates", "Import"),
    "shell": ("subprocess.run('python3 hw.py | sort', shell=True)", "starts a program", "input="),
    "inline": ("subprocess.run([sys.executable, '-c', 'import hw'])", "starts a program", "input="),
    "doctest": ("doctest.testmod(hw)", "docstrings", "tests of your own"),
    "pickle": ("pickle.load(open('model.pkl', 'rb'))", "unpickles", "JSON"),
    "fork": ("os.fork() or os._exit(0)", "forks", "directly"),
    "unnamed_file": ("hw.load()", "FileNotFoundError", "`given`"),
    "wrong": ("self.assertEqual(hw.helper(), 2)", "1 != 2", "The reference fails it"),
    "no_data": ("open('absent.csv')", "absent.csv", "[data]"),
}  # fmt: skip


@pytest.fixture(scope="module")
def complaints(tmp_path_factory):
    tests = "import doctest, hw, pickle, runpy\nclass T(unittest.TestCase):\n"
    tests += " def test_fine(self): hw.apply(lambda x: x)\n"
    tests += "".join(f" def test_{name}(self):\n  {code}\n" for name, (code, *_) in REFUSED.items())
    others = {"tests/data.txt": "", "reference/model.pkl": "cbuiltins\nlist\n."}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(AuthorError) as caught:
        patch.setattr("grader.suite.survey.MAX_REPORTED", 99)
        _ = Assignment(course(tmp_path_factory.mktemp("a"), REFERENCE, tests, others)).bank
    parts = str(caught.value).split("\n\ntest_hw.T.test_")[1:]
    return dict(part.split("\n", 1) for part in parts)


@pytest.mark.parametrize("name", REFUSED)
def test_the_line_the_cause_and_the_edit_are_named(name, complaints):
    code, cause, edit = REFUSED[name]
    lines = complaints[name].split("\n")
    assert lines[0] == f"    tests/test_hw.py, line {10 + 2 * list(REFUSED).index(name)}: {code}"
    assert cause in lines[1]
    assert edit in lines[-1]


def test_only_those_are_refused(complaints):
    assert complaints.keys() == REFUSED.keys()


@pytest.mark.parametrize(
    ("tests", "message"),
    [
        ("import nonesuch", "No module named 'nonesuch'"),
        ("import nonesuch\ndef test_plain(): pass", "No module named 'nonesuch'"),
        ("", "no tests"),
    ],
)
def test_a_suite_that_cannot_run(tests, message, tmp_path):
    with pytest.raises(AuthorError, match=message):
        _ = Assignment(course(tmp_path, REFERENCE, tests)).bank


def test_the_reference_may_earn_partial_credit_but_no_less_than_in_one_process(tmp_path):
    tests = """
        import hw
        class T(unittest.TestCase):
            @partial_credit(10)
            def test_accuracy(self, set_score=None): set_score(hw.accuracy())
    """
    validated = cli(
        "validate", "--assignment", course(tmp_path / "a", "accuracy = lambda: 9", tests)
    )
    assert validated.returncode == 0, validated.stdout + validated.stderr

    unconfined = f"def accuracy(): return open({str(tmp_path / 'b.txt')!r}, 'w').write(9 * 'x')"
    validated = cli("validate", "--assignment", course(tmp_path / "b", unconfined, tests))
    assert "FAILED the reference" in validated.stdout
