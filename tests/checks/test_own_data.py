"""An instructor's table, from the file to the leaderboard."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_breast_cancer

from grader import AuthorError
from grader.assignment import Assignment
from grader.checks.datasets import from_file
from grader.checks.spreadsheet import read_table
from grader.release.handout import handout_files
from grader.values import codec
from tests.support import ROOT, losers

SPELLINGS = {
    "plain": "a,b,label\n1.5,-2,0\n1200.25,3,1\n0.125,4,1\n",
    "no header": "0\t1.5\t-2\n1\t1200.25\t3\n1\t.125\t4",
    "german": "\ufeffa;b;Befund\r\n1,5;-2;böse\r\n;;\r\n1.200,25;3;gut\r\n\r\n0,125;4; Gut \r\n",
    "title": 'Results,,,\n,,,\n,a,b,y\n,1.5,-2,FALSE\n,"1,200.25",3,TRUE\n,1.25E-01,4,TRUE\n',
    "index": ",a,b,Class\n0,1.5,-2,-1\n1,1200.25,3,1.0\n2,0.125,4,+1\n",
    "id": "ID;2019;2020;target\np1;1,5;−2;no\np2;1\xa0200,25;3;yes\np3;0,125;4;yes\n",
}


def written(folder, text, encoding="utf-8"):
    (folder / "data.csv").write_bytes(text.encode(encoding))
    return folder / "data.csv"


@pytest.mark.parametrize("name", SPELLINGS)
def test_spreadsheet_spellings_give_one_table(tmp_path, name):
    # Enough different values that no feature could be the labels.
    filler = "".join(f"\n1\t{n}\t{n}" for n in range(5, 15)) * (name == "no header")
    X, y = read_table(written(tmp_path, SPELLINGS[name] + filler))
    assert_array_equal(X[:3], [[1.5, -2], [1200.25, 3], [0.125, 4]])
    assert_array_equal(y[:3], [0, 1, 1])


def test_a_windows_code_page_is_read(tmp_path):
    _, y = read_table(written(tmp_path, "Größe;Art\n1;süß\n2;herb\n", "cp1252"))
    assert_array_equal(y, [1, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,label\n1,x\n\nn/a,y\n", "line 4: `n/a` in column 1 is not a number"),
        ('"a\n(cm)",label\n1,x\n,y\n2,x\n', "line 4: the empty cell in column 1"),
        ("?,2,x\n1,3,y\n4,5,x\n", r"line 1: `\?` in column 1"),
        ("a;label\n1,234;x\n12,500;y\n", "line 2: `1,234` in column 1 could hold decimals or"),
        ("a;label\n1,5;x\n2,5;y\n3.5;x\n", "line 4: `3.5` in column 1 is not a number"),
        ("a,kind\n1,yes\n2,no\n3,yes\n4,no\n5,yse\n", "line 6: .* `yse` is one of 3"),
        ("a,label\n1,x\n2,y\n3,\n", "line 4: the label in column 2 is missing"),
        ("0,1\n1,2\n0,0\n", "columns 1, 2 could each be the labels"),
        ('a,label\n1,"x\n2,y\n', "quotation mark"),
        ("a,label\n", "no rows"),
        ("", "no columns"),
        ("a\0,\0b\0", "CSV UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(AuthorError, match=f"^data.csv.*{message}"):
        read_table(written(tmp_path, text))


@pytest.mark.parametrize(("rows", "message"), [(10, "needs 20 rows"), (100, "from a guess")])
def test_data_that_cannot_rank_classifiers_is_refused(tmp_path, rows, message):
    with pytest.raises(AuthorError, match=message):
        from_file(written(tmp_path, "a,label\n" + "7,0\n7,1\n" * rows))


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """The built-in homework on the Wisconsin breast cancer data, as a German Excel saves it."""
    folder = tmp_path_factory.mktemp("course")
    for part in ("reference", "grader/checks"):
        shutil.copytree(ROOT / part, folder / part)
    settings = (ROOT / "assignment.toml").read_text(encoding="utf-8")
    (folder / "assignment.toml").write_text(f'{settings}\n[data]\nexamples = "cancer.csv"\n')
    data = load_breast_cancer(as_frame=True)
    table = data.data.assign(diagnosis=data.target_names[data.target]).sort_values("diagnosis")
    table.to_csv(folder / "cancer.csv", sep=";", decimal=",", encoding="utf-8-sig", index=False)
    return folder


def test_real_data_drives_the_leaderboard(grade_unit, course):
    result = grade_unit("program", course)
    assert result.score == 100
    assert result.leaderboard[0].value > 0.93


def test_the_commonest_label_earns_nothing_on_real_data(grade_unit, course):
    source = "def classify(X, y, X_test):\n    return np.full(len(X_test), round(y.mean()))"
    result = grade_unit("program", course, classifier=source)
    assert losers(result) == {"classify"}
    assert sum(row.score for row in result.rows if row.function == "classify") == 0


def test_held_out_rows_reach_neither_a_script_nor_the_handout(course):
    assignment, case = Assignment(course, "program"), from_file(course / "cancer.csv")
    X = case["X_train"]
    allowed = np.column_stack([case["y_train"], (X - X.mean(axis=0)) / X.std(axis=0)])
    calls = [call for check in assignment.bank.checks for call in check.trial.calls]
    inputs = [codec.decode(call.arguments)[2] for call in calls]
    runs = [files for files in inputs if "course_train.tsv" in files]
    assert len(runs) == 2
    for run in runs:
        for line in "".join(run.values()).splitlines():
            assert np.abs(allowed - np.array(line.split(), dtype=float)).max(axis=1).min() < 1e-6

    files = handout_files(assignment)
    assert not any(name.endswith(".csv") for name in files)
    for secret in (case["y_test"], case["X_test"][0]):
        assert not any(secret.tobytes() in data for data in files.values())
    assert course / "cancer.csv" in assignment.secrets
