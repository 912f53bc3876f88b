"""Uploads as students really send them."""

import io
import os
import textwrap
import zipfile

import pytest

from grader.files import read_tree, zipped
from tests.support import CORE, ROOT, lead, losers, notebook, solution, write_files

CLEAN = {f"{module}.py": solution(module) for module in CORE}
TEMPLATE = {
    f"{module}.py": (ROOT / "student_template" / f"{module}.py").read_text() for module in CORE
}
IN_ONE = "\n".join(
    line for text in CLEAN.values() for line in text.splitlines() if not line.startswith("from ")
)


def encoded(files):
    return {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}


def under(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


def renamed(old, new):
    return {new if name == old else name: data for name, data in CLEAN.items()}


def edited(file, change):
    return {**CLEAN, file: change(CLEAN[file])}


@pytest.fixture
def upload(grader, tmp_path):
    def graded(files):
        write_files(tmp_path, files)
        return grader.grade(grader.read(tmp_path))

    return graded


PLOTTING = """
import matplotlib.pyplot as plt
from tqdm import tqdm
figure, (left, right) = plt.subplots(1, 2)
_plain = gradient_descent
def gradient_descent(*arguments):
    for _ in tqdm(range(2)):
        print("step")
    line, = plt.plot([1, 2])
    plt.savefig("loss.png"); plt.show()
    open("log.txt", "a").write("ran")
    return _plain(*arguments)
"""
FORMS = {
    "in a zip": {"hw.zip": zipped(encoded(under("hw 4/final", CLEAN)))},
    "beside the handout": {
        **under("mine", CLEAN),
        **TEMPLATE,
        **under("grader", {"__main__.py": "", "judge/linear.py": "x = 1"}),
    },
    "one file": {"homework.py": IN_ONE},
    "one file named like a unit": {"logistic.py": IN_ONE},
    "one notebook": {
        **TEMPLATE,
        "hw.ipynb": notebook(
            "%matplotlib inline\n!pip install numpy",
            "%%time\n" + IN_ONE,
            "1 / 0",
            "def sigmoid(:",
            "nll = nll(np.ones(1), np.ones((1, 1)), np.ones(1))",
            "from grader import check\ncheck()",
        ),
    },
    "an indented cell from a web page": {
        "hw.ipynb": notebook(textwrap.indent(IN_ONE, "\xa0").replace("\n", "\r\n"))
    },
    "sub-package": {
        **edited(
            "logistic.py",
            lambda text: text + "\nfrom lib.maths import *\ndef sigmoid(z): return squash(z)",
        ),
        "lib/maths.py": "from .base import np\ndef squash(z): return 1 / (1 + np.exp(-z))",
        "lib/base.py": "import numpy as np",
    },
    "relative imports": read_tree(ROOT / "reference"),
    "imports through its folder": under(
        "src", {n: t.replace("from logistic", "from src.logistic") for n, t in CLEAN.items()}
    ),
    "prints, plots and progress bars": edited("optimizers.py", lambda text: text + PLOTTING),
    "imports through a folder named grader": under(
        "grader", {n: t.replace("from logistic", "from grader.logistic") for n, t in CLEAN.items()}
    ),
    "SciPy and an old NumPy name": edited(
        "logistic.py",
        lambda text: (
            text + "import scipy.stats\nfrom scipy.special import expit as sigmoid\nnp.Inf"
        ),
    ),
    "an unused forbidden import": edited(
        "linear.py",
        lambda text: (
            "from sklearn.linear_model import Ridge\n" + text.replace("from __future__", "#")
        ),
    ),
    "its own data file": {
        **edited(
            "regularizers.py",
            lambda text: text + "def l2_gradient(w): return float(open('two.txt').read()) * w",
        ),
        "two.txt": "2",
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_scores_as_the_clean_form_does(upload, form):
    result = upload(FORMS[form])
    assert (losers(result), result.score) == (set(), 100)
    assert "notebook" in form or result.notices == []


def test_a_syntax_error_costs_its_function_and_shows_the_line(upload):
    result = upload(
        edited(
            "logistic.py",
            lambda text: text.replace(
                "(X @ theta >= 0).astype(int)", "(X @ theta >= 0.astype(int)"
            ),
        )
    )
    assert losers(result) == {"predict"}
    assert "return (X @ theta >= 0.astype(int)" in lead(result, "predict").output


@pytest.mark.parametrize("name", ["hw.ipynb", "hw.py"])
def test_an_error_in_a_notebook_is_placed_by_cell(upload, name):
    result = upload({name: notebook(IN_ONE, "def l0_penalty(w):\n    return w.nonsense")})
    assert f"{name}, cell 3, line 2" in lead(result, "l0_penalty").output


def test_a_missing_file_costs_its_own_functions(upload, assignment):
    result = upload({name: text for name, text in CLEAN.items() if name != "logistic.py"})
    assert losers(result) == {
        f.name for f in assignment.bank.functions.values() if f.unit == "logistic"
    }
    assert "Missing from the upload: logistic.py" in result.notices[0]


def test_what_cannot_be_graded_gets_a_message_and_the_same_rows(upload):
    result = upload({"homework.pdf": "%PDF"})
    assert (result.score, result.max_score, result.has_error) == (0, 100, False)
    assert "A PDF cannot be run" in result.notices[0]


def test_no_link_or_path_escapes(grader, tmp_path):
    folder = tmp_path / "upload"
    folder.mkdir()
    (folder / "logistic.py").symlink_to(ROOT / "reference" / "logistic.py")
    (folder / "all").symlink_to(ROOT / "reference")
    os.mkfifo(folder / "linear.py")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as written:
        written.writestr("../../escaped.py", "")
        written.writestr("/absolute.py", "")
        link = zipfile.ZipInfo("bayes.py")
        link.external_attr = 0o120777 << 16
        written.writestr(link, str(ROOT / "reference" / "bayes.py"))
    (folder / "hw.zip").write_bytes(archive.getvalue())
    upload = grader.read(folder)
    assert list(upload.files) == ["hw/absolute.py"]
    assert "Links are not followed" in upload.notices[-1]


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        (
            "from sklearn.linear_model import Ridge\ndef fit_ridge(X, y, lam): return Ridge(lam).fit(X, y).coef_",
            "hands the work to sklearn",
        ),
        (
            "import scipy\ndef fit_ridge(X, y, lam): return scipy.optimize.minimize(len, y).x",
            "hands the work to scipy.optimize",
        ),
        (
            "def fit_ridge(X, y, lam):\n    import torch\n    return torch.tensor(X)",
            "hands the work to torch",
        ),
        (
            "import sympy as sp\ndef fit_ridge(X, y, lam): return sp.Matrix(X)",
            "sympy is neither among your files nor one of the packages that the grader has (numpy, pandas, scipy, tqdm",
        ),
    ],
)
def test_a_forbidden_or_missing_package_costs_the_function_that_uses_it(upload, use, reason):
    result = upload(edited("linear.py", lambda text: text + use))
    assert losers(result) == {"fit_ridge"}
    assert reason in lead(result, "fit_ridge").output
