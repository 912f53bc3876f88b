"""What is cut out of a checks file runs on every supported Python, whichever one cut it."""

import pytest

from grader.errors import AuthorError
from grader.kinds.slicing import for_students
from grader.upload.versions import newer_than
from grader.values.functions import compiled

BODY = """
def body(row, width):
    return f"{{it}} is {row['least']:{width}.3g}, not {row['name']!r}"
"""


def test_an_f_string_with_quotes_inside_is_written_for_the_oldest_python(tmp_path):
    (tmp_path / "checks.py").write_text(BODY)
    source = for_students(str(tmp_path / "checks.py"), "body")
    assert newer_than("3.10", source) == []
    assert compiled(source, "body")({"least": 2 / 3, "name": "w"}, 6) == "{it} is  0.667, not 'w'"


def test_a_body_that_needs_a_newer_library_is_refused(tmp_path):
    (tmp_path / "checks.py").write_text("import math\ndef body(x): return math.cbrt(x)")
    with pytest.raises(AuthorError, match=r"`math.cbrt` needs Python 3.11"):
        for_students(str(tmp_path / "checks.py"), "body")
