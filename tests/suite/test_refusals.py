"""What cannot cross the boundary is told to the author, by test and cause."""

import pytest

from grader.assignment import Assignment
from grader.errors import AuthorError
from tests.suite.courses import course

REFERENCE = """
    def apply(f=abs): return f(-1)
    def helper(): return 1
    class Model: pass
"""
# Each of these passes in one process, most of them whatever the student wrote.
REFUSED = {
    "patch": ("with mock.patch('hw.helper'): hw.apply()", "mock.patch"),
    "library": ("with mock.patch('numpy.linalg.inv'): hw.apply()", "mock.patch on `inv`"),
    "input": ("with mock.patch('builtins.input'): hw.apply()", "mock.patch on `input`"),
    "subclass": ("class Mine(hw.Model): pass", "subclasses"),
    "source": ("self.assertNotIn('for', inspect.getsource(hw.apply))", "inspect.getsource"),
    "open": (
        "with contextlib.suppress(Exception): exec(open('hw.py').read())",
        "hw.py by its path",
    ),
    "importlib": ("runpy.run_path('hw.py')", "hw.py by its path"),
    "subprocess": ("subprocess.run([sys.executable, 'hw.py'])", "subprocess"),
    "doctest": ("doctest.testmod(hw)", "inspects student code"),
    "signature": ("inspect.signature(hw.apply)", "inspect.signature"),
    "type": ("self.assertIs(type(hw.Model()), hw.Model)", "passes in one process"),
    "wrong": ("self.assertEqual(hw.helper(), 2)", "the reference fails it"),
}


@pytest.fixture(scope="module")
def complaints(tmp_path_factory):
    tests = (
        "import doctest, hw, runpy\nclass T(unittest.TestCase):\n def test_fine(self): hw.apply()\n"
    )
    tests += "".join(f" def test_{name}(self):\n  {code}\n" for name, (code, _) in REFUSED.items())
    with pytest.MonkeyPatch.context() as patch, pytest.raises(AuthorError) as caught:
        patch.setattr("grader.suite.survey.MAX_REPORTED", 99)
        _ = Assignment(course(tmp_path_factory.mktemp("a"), REFERENCE, tests)).bank
    return dict(part.split(": ", 1) for part in str(caught.value).split("\n\ntest_hw.T.test_")[1:])


@pytest.mark.parametrize("name", REFUSED)
def test_the_cause_is_named(name, complaints):
    assert REFUSED[name][1] in complaints[name]


def test_only_those_are_refused(complaints):
    assert complaints.keys() == REFUSED.keys()


@pytest.mark.parametrize(
    ("tests", "message"), [("import nonesuch", "No module named 'nonesuch'"), ("", "no tests")]
)
def test_a_suite_that_cannot_run(tests, message, tmp_path):
    with pytest.raises(AuthorError, match=message):
        _ = Assignment(course(tmp_path, REFERENCE, tests)).bank
