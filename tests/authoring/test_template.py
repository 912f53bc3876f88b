"""What students get of the reference."""

import json
import textwrap

import pytest

from grader.authoring.template import Cut, handed_out, template
from grader.errors import AuthorError
from tests.support import notebook


@pytest.mark.parametrize(
    ("source", "opening"),
    [
        ('\x0c\ndef f(w):\n    """A\u2028B."""\n    return w', 'def f(w):\n    """A\u2028B."""'),
        ("def f(θ, λ): return θ", "def f(θ, λ):"),
        ("def f(\n    w,\n): return w", "def f(\n    w,\n):"),
        ('def f(w): "Copy."; return w', 'def f(w):\n    "Copy."'),
        ("@cache\ndef f(w):\n    # a hint\n\n    return w", "@cache\ndef f(w):"),
    ],
)
def test_a_template_keeps_the_signature_and_docstring_and_no_more(source, opening):
    assert template(source, Cut(["f"])) == f"{opening}\n    raise NotImplementedError\n"


def test_a_template_follows_the_indentation_of_the_reference():
    cut = template('def f(w):\n  """Copy."""\n  return w', Cut(["f"]))
    assert cut == 'def f(w):\n  """Copy."""\n  raise NotImplementedError\n'


MARKED = """\
import numpy as np
from .core import check_shapes

EPS = 1e-5


def helper(x):
    return x + EPS


def f(x):
    "Doubles."
    out = None
    for row in x:
        ### BEGIN SOLUTION
        out = 2 * row  # hint
        ### END SOLUTION
    return out


def g(x):
    return helper(x) ** 2


class Model:
    def __init__(self):
        self.w = 0

    # BEGIN SOLUTION
    def fit(self, x):
        "Fits."
        self.w = self._solve(x)

    def _solve(self, x):
        return 1
    # END SOLUTION


# begin solution
def secret(x):
    return 3
rates = [1, 2]
best = max(rates)
# end solution
"""


def test_only_what_lies_between_markers_is_cut():
    cut = template(MARKED, Cut(["f", "g", "Model", "best"], is_marked=True))
    assert cut == textwrap.dedent("""\
        import numpy as np
        from .core import check_shapes

        EPS = 1e-5


        def helper(x):
            return x + EPS


        def f(x):
            "Doubles."
            out = None
            for row in x:
                # YOUR CODE HERE
                raise NotImplementedError
            return out


        def g(x):
            raise NotImplementedError


        class Model:
            def __init__(self):
                self.w = 0

            # YOUR CODE HERE
            def fit(self, x):
                "Fits."
                raise NotImplementedError


        # YOUR CODE HERE
        best = ...
        """)


def test_without_markers_an_answer_is_left_blank_and_a_sibling_is_not_named():
    source = "import os\nfrom helpers import best_of\nrates = [1]\nbest = best_of(rates)\n"
    assert template(source, Cut(["best"], siblings=["helpers"])) == "import os\n\n\nbest = ...\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def f():\n    # BEGIN SOLUTION\n    return 1", "line 2: BEGIN SOLUTION is not closed"),
        ("# BEGIN SOLUTION\n# BEGIN SOLUTION\n# END SOLUTION", "line 1: BEGIN SOLUTION is not"),
        ("a = 1\n# END SOLUTION", "line 2: END SOLUTION has no BEGIN"),
        ("a = 1  # BEGIN SOLUTION\nb = 2", "line 1: this looks like a solution marker"),
        ("# BEGIN_SOLUTION\na = 1\n# END_SOLUTION", "line 1: this looks like"),
        ("### BEGIN HIDDEN TESTS\nassert a == 1", "line 1: this looks like"),
        ("a = 1\nb = 2 # SOLUTION", "line 2: this looks like"),
        (
            "def f():\n    return [\n        # BEGIN SOLUTION\n        1,\n        # END SOLUTION\n    ]",
            "line 3: without this solution, the template is not valid Python",
        ),
    ],
)
def test_a_marker_that_would_not_cut_is_refused_with_its_line(source, message):
    with pytest.raises(AuthorError, match=message):
        template(source, Cut(["f"], is_marked=True))


def test_a_notebook_keeps_its_text_and_loses_solutions_outputs_and_metadata():
    task = "def f(x):\n    # BEGIN SOLUTION\n    return 2 * x\n    # END SOLUTION"
    text = "Why?\n### BEGIN SOLUTION\nBecause.\n### END SOLUTION"
    saved = json.loads(notebook("%matplotlib inline", task, "f(2)", text=text))
    saved["cells"][3].update(outputs=[{"text": "4444"}], metadata={"user": "Author"})
    saved["metadata"] = {"widgets": "4444"}
    data = handed_out("hw.ipynb", json.dumps(saved).encode(), Cut(["f"], True), ["f"])
    setup, *cells = ["".join(cell["source"]) for cell in json.loads(data)["cells"]]
    assert setup.endswith("from grader import check")
    assert cells == [
        "Why?\nYOUR ANSWER HERE",
        "%matplotlib inline",
        "def f(x):\n    # YOUR CODE HERE\n    raise NotImplementedError",
        'check("f")',
        "f(2)",
    ]
    assert b"4444" not in data
    assert b"Author" not in data


def test_an_open_marker_in_a_notebook_is_placed_by_cell():
    with pytest.raises(AuthorError, match=r"hw\.ipynb, cell 3, line 2: BEGIN"):
        handed_out("hw.ipynb", notebook("a", "b\n# BEGIN SOLUTION").encode(), Cut([], True), [])


def test_a_comment_in_a_file_without_markers_goes_with_the_body():
    cut = template("def f(w):\n    # SOLUTION\n    return w", Cut(["f"]))
    assert cut == "def f(w):\n    raise NotImplementedError\n"


def test_a_cell_that_nbgrader_flags_as_a_solution_is_cut_whole():
    saved = json.loads(notebook("def f(x):\n    return 2 * x\nrate = 3", text="Because."))
    for cell in saved["cells"]:
        cell["metadata"] = {"nbgrader": {"solution": True}}
    data = handed_out("hw.ipynb", json.dumps(saved).encode(), Cut(["f"], True), [])
    assert ["".join(cell["source"]) for cell in json.loads(data)["cells"][1:]] == [
        "YOUR ANSWER HERE",
        "# YOUR CODE HERE\ndef f(x):\n    raise NotImplementedError",
    ]
