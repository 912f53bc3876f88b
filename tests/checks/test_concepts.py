import json

import pytest
from msgspec import msgpack

from grader.assignment import Assignment
from grader.release.handout import handout_files
from grader.report.gradescope import results_json
from grader.student.handout import FILE
from reference import concepts
from tests.support import HOMEWORK, lead, losers

KEY = {f"question_{n}": getattr(concepts, f"question_{n}")() for n in range(1, 9)}


def answers(values):
    return "".join(f"def {name}():\n    return {value!r}\n" for name, value in zip(KEY, values))


def test_answers_may_be_typed_as_people_type_them(grade_unit):
    forms = ["{0}", " {1} ", "{0})", "({1})", "{1}.", "[{0}]", "{1}\n", "( {0} )"]
    typed = [form.format(key.lower(), key) for form, key in zip(forms, KEY.values())]
    assert grade_unit("concepts", concepts=answers(typed)).score == 100


def test_anything_but_one_letter_fails_and_says_why(grade_unit):
    typed = ["ABCD", "D or A", "", None, 3, ["A"], "E", "Both"]
    result = grade_unit("concepts", concepts=answers(typed))
    assert result.score == 0
    assert all("single letter" in lead(result, name).output for name in KEY)


@pytest.mark.parametrize("letter", "ABCD")
def test_one_letter_everywhere_earns_only_its_own_questions(grade_unit, letter):
    result = grade_unit("concepts", concepts=answers(letter * 8))
    assert losers(result) == {name for name, key in KEY.items() if key != letter}
    assert result.score == 25


def test_nothing_visible_depends_on_the_answers(grade_unit):
    right, wrong = (
        json.loads(results_json(grade_unit("concepts", concepts=answers(typed))))
        for typed in (KEY.values(), "A" * 8)
    )
    assert {row["visibility"] for row in right["tests"] + wrong["tests"]} == {"after_published"}
    assert right["output"] == wrong["output"]


def test_the_handout_holds_no_key():
    files = handout_files(Assignment(HOMEWORK, "concepts"))
    assert files["concepts.py"].count(b"raise NotImplementedError") == len(KEY)
    assert b'return "' not in files["concepts.py"] + files["README.md"]
    (unit,) = msgpack.decode(files[f"grader/student/{FILE}"])["bank"]["units"]
    assert unit["checks"] == []
    assert all(function["packed_mistakes"] == [] for function in unit["functions"])
