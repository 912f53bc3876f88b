"""The example suite gives the rows that plain gradescope-utils gives."""

import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from grader.report.gradescope import results_json
from tests.suite.courses import EXAMPLE, graded, natively, write
from tests.support import cli, notebook

SOLUTION = (EXAMPLE / "reference" / "knn.py").read_text()
CHANGES = {
    "right": ("", "", 15),
    "not in place": ("X -= X.mean(axis=0)", "X = X - X.mean(axis=0)", 13),
    "own generator": ("np.random.permutation(n)", "np.random.default_rng(1).permutation(n)", 13),
    "other exception": ("raise NotFittedError", "raise RuntimeError", 14),
    "one neighbour": (": self.k]", ":1]", 12),
    "half right": ("np.bincount(votes).argmax()", "0", 12.5),
    "unwritten": ("    if len(y)", "    raise NotImplementedError\n    if len(y)", 14),
}


def essentials(results):
    keys = ("name", "number", "score", "max_score", "status")
    rows = [[*map(test.get, keys), test.get("visibility", "visible")] for test in results["tests"]]
    return rows, results["score"], results["leaderboard"]


@pytest.mark.parametrize("change", CHANGES)
def test_same_rows_as_gradescope_utils(change, example, grader_for, tmp_path):
    old, new, score = CHANGES[change]
    result = graded(grader_for(example), tmp_path / "s", {"knn.py": SOLUTION.replace(old, new)})
    native = natively(example, tmp_path / "s", tmp_path / "native")
    assert essentials(json.loads(results_json(result))) == essentials(native)
    assert (result.score, result.notices) == (score, [])
    assert [row.tags for row in result.rows] == [test.get("tags", []) for test in native["tests"]]


def test_nothing_submitted_keeps_every_row(example, grader_for, tmp_path):
    result = graded(grader_for(example), tmp_path, {"notes.txt": "sorry"})
    assert (len(result.rows), result.score, result.max_score) == (8, 0, 15)
    assert all(row.outcome == "failed" and row.leading for row in result.rows)
    assert "knn.py is missing" in result.rows[0].output


def test_a_renamed_file_in_a_folder_is_the_one_submitted(example, grader_for, tmp_path):
    result = graded(grader_for(example), tmp_path, {"hw/KNN (1).py": SOLUTION})
    assert {row.outcome for row in result.rows} == {"passed"}


def test_threads_share_a_marker(example, grader_for, tmp_path):
    grader, names = grader_for(example), ["right", "half right", "one neighbour"]

    def score(name):
        files = {"knn.py": SOLUTION.replace(*CHANGES[name][:2])}
        return graded(grader, tmp_path / name, files).score

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(score, names)) == [CHANGES[name][2] for name in names]


def test_the_built_zip_grades(example, tmp_path):
    built = cli("build", "--assignment", example, "--out", tmp_path / "out")
    assert built.returncode == 0, built.stdout + built.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["autograder.zip"]
    with zipfile.ZipFile(tmp_path / "out" / "autograder.zip") as archive:
        archive.extractall(tmp_path / "source")
    submission = write(tmp_path / "s", {"knn.py": SOLUTION.replace(": self.k]", ":1]")})
    report = tmp_path / "results.json"
    cli("grade", submission, "--assignment", ".", "--json", report, cwd=tmp_path / "source")
    results = json.loads(report.read_text())
    unfinished = json.loads((tmp_path / "source" / "unfinished.json").read_text())
    assert results["score"] == 12
    assert [test["name"] for test in unfinished["tests"]] == [t["name"] for t in results["tests"]]


def test_a_notebook_stands_for_the_module(example, grader_for, tmp_path):
    result = graded(grader_for(example), tmp_path, {"knn.ipynb": notebook(SOLUTION)})
    assert (result.score, result.notices) == (15, [])
