"""The text, vision and selection units, and what all five have in common."""

import re

import pytest

from grader.assignment import Assignment
from grader.release.handout import handout_files
from grader.release.subjects import templates
from tests.checks.conftest import FILES
from tests.support import HOMEWORK, ROOT, cli, lead, losers, submission


@pytest.mark.parametrize("unit", FILES)
def test_the_reference_earns_full_marks_with_one_unit_on(grade_unit, unit):
    assert grade_unit(unit).score == 100


@pytest.mark.parametrize("unit", FILES)
def test_the_template_earns_nothing(grade_unit, unit):
    files = templates(Assignment(HOMEWORK, unit))
    sources = {name.removesuffix(".py"): data.decode() for name, data in files.items()}
    result = grade_unit(unit, instead=sources)
    assert result.score == 0
    assert {row.outcome for row in result.rows} == {"not_attempted"}


def test_a_wrong_vocabulary_is_not_charged_to_the_tagger(grade_unit):
    source = """
    def build_vocabulary(documents, min_count):
        tokens = sum(documents, [])
        return sorted({token for token in tokens if tokens.count(token) > min_count})
    """
    result = grade_unit("text", text=source)
    assert losers(result) == {"build_vocabulary"}
    assert lead(result, "build_vocabulary").mistake == "vocabulary-threshold-strict"


def test_a_blur_in_plain_loops_passes(grade_unit):
    source = """
    import math

    def gaussian_blur(image, sigma):
        (H, W), R, pixels = image.shape, int(4 * sigma + 0.5), image.tolist()
        g = {i: math.exp(-i * i / 2 / sigma**2) for i in range(-R, R + 1)}
        out = np.zeros((H, W))
        for r, c in np.ndindex(H, W):
            for i in g:
                row = pixels[min(max(r + i, 0), H - 1)]
                out[r, c] += g[i] * sum(g[j] * row[min(max(c + j, 0), W - 1)] for j in g)
        return out / sum(g.values()) ** 2
    """
    assert grade_unit("vision", vision=source).score == 100


def test_a_blur_with_zeros_outside_is_charged_once(grade_unit):
    source = """
    _blur = gaussian_blur

    def gaussian_blur(image, sigma):
        return _blur(np.pad(image, 1), sigma)[1:-1, 1:-1]
    """
    result = grade_unit("vision", vision=source)
    assert losers(result) == {"gaussian_blur"}
    assert lead(result, "gaussian_blur").mistake == "blur-pads-with-zeros"


def test_lasso_weights_that_are_only_nearly_zero_fail(grade_unit):
    source = """
    def lasso_path(X, y, lams):
        return np.array([fit_lasso(X, y, lam) for lam in lams]) + 1e-9
    """
    result = grade_unit("selection", selection=source)
    assert losers(result) == {"lasso_path"}
    assert "should be exactly 0" in lead(result, "lasso_path").output


def test_choosing_on_the_training_error_is_named(grade_unit):
    source = """
    def choose_degree(x, y, x_val, y_val, max_degree):
        return overfitting_curves(x, y, x_val, y_val, max_degree)[0].argmin()
    """
    result = grade_unit("selection", selection=source)
    assert lead(result, "choose_degree").mistake == "degree-chosen-on-training-error"


def test_the_selection_report_draws_four_figures(tmp_path):
    for name, data in handout_files(Assignment(HOMEWORK, "selection")).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    submission(tmp_path, FILES["selection"])
    run = cli("check", "--html", "report.html", cwd=tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("data:image/png") == 4


def test_the_docs_name_every_graded_function():
    page = (ROOT / "docs" / "homework.md").read_text(encoding="utf-8")
    units = Assignment(HOMEWORK, "all").unit_sources()
    assert {name for unit in units for name in unit.graded} <= set(re.findall("`(.+?)`", page))
