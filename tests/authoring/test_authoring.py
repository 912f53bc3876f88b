"""Bringing one's own assignment: the tutorial, the examples, and authors' errors."""

import json
import re
import shlex
import textwrap

import pytest

from grader.kinds.body import compiled
from grader.kinds.slicing import for_students
from tests.support import ROOT, cli, functions_with, submission

API = "arguments, compare, gradient, holds, legal_schedules, mistake, one_of, seeded, variant, vectors"
DOUBLE = "def f(w):\n    return 2 * w"
CASES = "arguments(w=vectors())"


def homework(folder, reference, checks):
    files = {
        "assignment.toml": 'units = ["unit"]',
        "reference/unit.py": "import numpy as np\n" + textwrap.dedent(reference),
        "checks/unit.py": f"import numpy as np\nfrom hypothesis import strategies as st\nfrom grader import {API}\nfrom reference.unit import f\n{textwrap.dedent(checks)}",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def graded(course, source):
    (course / "work").mkdir(exist_ok=True)
    (course / "work" / "unit.py").write_text(source)
    run = cli("grade", "work", "--json", "r.json", cwd=course)
    assert run.returncode == 0, run.stderr
    return json.loads((course / "r.json").read_text())


def test_the_tutorial_leads_to_a_validated_zip(tmp_path):
    folder, text = tmp_path, (ROOT / "docs" / "authoring.md").read_text()
    for file, language, code in re.findall(r"(?:`(\S+\.py)`:\n\n)?```(\w+)\n(.*?)```", text, re.S):
        if language == "python":
            (folder / file).write_text(f"{(folder / file).read_text()}\n\n{code}")
        for program, *arguments in map(shlex.split, code.splitlines()) if language == "sh" else ():
            if program == "cd":
                folder /= arguments[0]
            else:
                run = cli(*arguments, cwd=folder)
                assert run.returncode == 0, run.stdout + run.stderr
    assert "def descend" in (folder / "reference" / "regression.py").read_text()
    assert {path.name for path in (folder / "dist").iterdir()} == {"autograder.zip", "handout.zip"}


@pytest.mark.parametrize("example", ["implementations"])
def test_the_examples_validate(example):
    run = cli("validate", cwd=ROOT / "examples" / example)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "mistakes are caught, charged once and named" in run.stdout


@pytest.mark.parametrize("example", ["attention", "clustering", "implementations", "layers"])
def test_an_examples_checks_are_short_and_hold_no_tolerance(example):
    checks = (ROOT / "examples" / example / "checks" / f"{example}.py").read_text()
    assert len(checks.splitlines()) <= 60
    assert not re.search(r"\de-\d|tol", checks)


def test_a_copy_of_the_built_in_homework_follows_an_edited_convention(tmp_path):
    course = tmp_path / "course"
    assert cli("new", course, "--from-built-in").returncode == 0
    path = course / "reference" / "logistic.py"
    summed = path.read_text().replace("np.mean(", "np.sum(").replace(" / len(y)", "")
    path.write_text(summed.replace("the mean negative", "the summed negative"))
    arguments = [
        "--assignment",
        course,
        "--units",
        "regularizers,logistic",
        "--json",
        tmp_path / "r.json",
    ]
    assert "100 / 100" in cli("grade", course / "reference", *arguments).stdout
    cli("grade", submission(tmp_path / "averaged"), *arguments)
    failed = functions_with(json.loads((tmp_path / "r.json").read_text()), "failed")
    assert failed == {"nll", "nll_gradient", "nll_hessian"}
    cli("template", "--out", tmp_path / "template", *arguments[:4])
    assert "the summed negative" in (tmp_path / "template" / "logistic.py").read_text()


def test_tables_dicts_and_strings_cross_in_both_directions(tmp_path):
    solution = """
def f(table, column):
    return table.assign(double=2 * table[column]), {"name": column.upper(), "rows": len(table)}
"""
    checks = """
        import pandas as pd
        tables = seeded(lambda numbers, n: pd.DataFrame({"a": numbers.reals(n), "b": numbers.reals(n), "tag": ["x"] * n}), n=(1, 4))
        check = compare(f, arguments(table=tables, column=st.sampled_from(["a", "b"])), count=10)
    """
    course = homework(tmp_path, solution, checks)
    assert graded(course, solution)["score"] == 100
    assert graded(course, solution.replace("2 *", "3 *"))["score"] == 53  # one of two parts
    assert graded(course, solution.replace(".upper()", ""))["score"] == 53


def test_any_of_several_answers_is_accepted(tmp_path):
    checks = """
        ties = arguments(w=seeded(lambda numbers, n: numbers.integers(0, 3, n), n=(3, 6)))
        check = one_of(f, ties, lambda w: np.flatnonzero(w == w.max()))
    """
    course = homework(tmp_path, "def f(w): return int(np.argmax(w))", checks)
    assert graded(course, "def f(w): return len(w) - 1 - w[::-1].argmax()")["score"] == 100
    assert graded(course, "def f(w): return w.argmin()")["score"] == 0


@pytest.mark.parametrize(
    ("reference", "checks", "message"),
    [
        (
            "def f(w): return w[100]",
            f"c = compare(f, {CASES})",
            "the reference raised IndexError at unit.py, line 2",
        ),
        (
            "def f(w): return w + np.random.default_rng().random()",
            f"c = compare(f, {CASES})",
            "not deterministic",
        ),
        ("def f(w): return w / 0", f"c = compare(f, {CASES})", "gives NaN"),
        (
            "def f(w):\n w *= 2\n return w",
            f"c = compare(f, {CASES})",
            "changes one of its arguments",
        ),
        (DOUBLE, "c = compare(f, arguments(w=np.ones(2)))", "only degenerate cases"),
        (
            "def f(w): return 0 * len(w)",
            f"c = compare(f, {CASES})",
            "every case has the same answer",
        ),
        (DOUBLE, "c = compare(f, arguments(v=vectors()))", "the cases give no `w`"),
        (DOUBLE, "from reference.unit import g", "that name is not in the reference"),
        (DOUBLE, f"c = compare(np.sum, {CASES})", "sum is not in the reference"),
        (DOUBLE, f"c = compare(f, {CASES}, cuont=3)", "cuont"),
        (
            DOUBLE,
            f"c = compare(f, {CASES})\n@holds(f, {CASES})\ndef p(student, w):\n 'Vacuous'\n assert True",
            "so the template passes it",
        ),
        (
            DOUBLE,
            f"c = compare(f, {CASES})\n@holds(f, {CASES})\ndef p(student, w):\n 'Typo'\n student.g(w)",
            "the reference has no g",
        ),
        (
            DOUBLE,
            f"c = compare(f, {CASES})\n@holds(f, {CASES})\ndef p(student, w):\n 'Leaks'\n assert all(student.f(w) == f(w))",
            "it runs in the handout",
        ),
        (
            DOUBLE,
            f"@holds(f, {CASES})\ndef p(student, w):\n 'Alone'\n student.f(w)",
            "no check of its values",
        ),
        (
            DOUBLE,
            f"@holds(f, {CASES}, kind='values')\ndef p(student, w):\n 'Weak'\n student.f(w)",
            "FAILED zero functions",
        ),
        (
            DOUBLE,
            f"c = compare(f, {CASES})\n@mistake(f)\ndef harmless(w):\n 'Hint'\n return w + w",
            "harmless: it passes every public check",
        ),
        (
            DOUBLE,
            f"c = compare(f, {CASES})\n@variant(f, approximate=True)\ndef loose(w): return 3 * w",
            "too far from the reference",
        ),
    ],
)
def test_an_authors_error_stops_the_build_in_their_terms(tmp_path, reference, checks, message):
    run = cli("build", "--out", "dist", cwd=homework(tmp_path, reference, checks))
    assert message in run.stdout + run.stderr
    assert "Traceback" not in run.stderr
    assert run.returncode != 0
    assert not (tmp_path / "dist").exists()


def test_validate_shows_a_surviving_mutant_and_a_failing_variant(tmp_path):
    checks = "c = compare(f, arguments(w=vectors(low=1, high=3)))\n@variant(f)\ndef tripled(w): return 3 * w"
    run = cli("validate", cwd=homework(tmp_path, "def f(w):\n    return 2 * np.abs(w)", checks))
    assert run.returncode == 1
    assert re.search(r"- +return 2 \* np.abs\(w\)\n +\+ +return 2 \* w", run.stdout)
    assert "FAILED tripled: loses 100 points" in run.stdout


def test_the_entry_offered_for_a_surviving_mutant_can_be_pasted(tmp_path):
    reference = "def f(w):\n    return 2 * w + 0 * len('\\t\"')"
    course = homework(tmp_path, reference, f"c = compare(f, {CASES})")
    entries = re.findall(r'^ +(".*" = "the reason")$', cli("validate", cwd=course).stdout, re.M)
    (course / "checks" / "equivalent.toml").write_text("\n".join(["[f]", *entries]))
    run = cli("validate", cwd=course)
    assert entries
    assert run.returncode == 0, run.stdout + run.stderr


def test_two_units_can_share_a_file(tmp_path):
    course = homework(
        tmp_path, f"{DOUBLE}\ndef g(w):\n    return w + 1", f"c = compare(f, {CASES})"
    )
    (course / "assignment.toml").write_text('units = ["unit", "other"]')
    (course / "checks" / "other.py").write_text(
        f"from grader import {API}\nfrom reference.unit import g\nc = compare(g, {CASES})"
    )
    cli("template", "--out", "template", cwd=course)
    assert re.findall(r"def (\w+)", (course / "template" / "unit.py").read_text()) == ["f", "g"]
    run = cli("validate", cwd=course)
    assert run.returncode == 0, run.stdout + run.stderr


def test_schedules_may_give_results_of_different_lengths(tmp_path):
    solution = "def f(w): return np.unique(np.random.choice(w, len(w)))"
    checks = """
        from grader import every_schedule
        pairs = arguments(w=seeded(lambda numbers: numbers.reals(2), grid=False))
        check = every_schedule(f, pairs)
    """
    course = homework(tmp_path, solution, checks)
    assert graded(course, f"import numpy as np\n{solution}")["score"] == 100
    assert graded(course, "def f(w): return sorted(w)")["score"] == 0


@pytest.mark.parametrize(
    "helper",
    [
        "def helper(*, scale=SCALE): return scale",
        "def helper(SCALE=SCALE): return SCALE",
        "def helper(): return max(SCALE for SCALE in [1]) * SCALE",
    ],
)
def test_a_body_takes_along_the_constants_that_its_helpers_use(tmp_path, helper):
    file = tmp_path / "checks.py"
    file.write_text(f"SCALE = 3\nSECRET = 4\n{helper}\ndef body(SECRET: SECRET): return helper()")
    source = for_students(str(file), "body")
    assert compiled(source, "body")(None) == 3
    assert "SECRET = 4" not in source
