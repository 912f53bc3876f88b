import pytest

from grader.config import choices, read_settings
from grader.errors import AuthorError
from tests.support import HOMEWORK, cli

LATE = "[late]\npercent_per_day = 1\n"


@pytest.mark.parametrize(
    ("text", "key", "fix"),
    [
        ("pionts = 1", "`pionts`", "Did you mean `points`?"),
        ("[late]\npercent_per_dya = 1", "`late.percent_per_dya`", "`percent_per_day`?"),
        ("[limits]\nzzz = 1", "`limits.zzz`", "Use one of: call_seconds, total_seconds"),
        ("[limits]\npoints = 3", "`limits.points`", "Move it above the first table."),
        ('[weights]\nnll = 1\nunits = ["a"]', "`units`", "Move it above the first table."),
        ("memory_mb = 3", "`memory_mb`", "Move it under [limits]."),
        ('[visibility]\nhidden = "later"', "`visibility.hidden`", '"visible", "hidden"'),
        ("[visibility]\nhidden = true", "`visibility.hidden`", 'Use one of: "visible"'),
        ("points = -1", "`points`", "a number above 0 up to 1,000,000."),
        ("points = nan", "`points`", "a number above 0 up to 1,000,000."),
        ('points = "5"', "`points`", 'cannot be "5". Write a number'),
        (
            "[weights]\nsgd = 1\nnll = -1\nnewton = 1",
            "`weights.nll`",
            "from 0 up to 1,000,000.",
        ),
        (
            LATE + 'extension_hours = {"a@b.c" = -1}',
            "`late.extension_hours.a@b.c`",
            "from 0 up to",
        ),
        ("[late]\npercent_per_day = 110", "`late.percent_per_day`", "up to 100."),
        ("[late]", "`late.percent_per_day`", "Add it under [late]."),
        ("late = true", "`late`", "cannot be true. Write a table."),
        ("[attempts]\nlimit = 0", "`attempts.limit`", "a whole number from 1."),
        ('units = "bayes"', "`units`", "Write a list"),
        ("format = 2", "`format`", "Use one of: 1."),
        ('format = "1"', "`format`", 'cannot be "1". Use one of: 1.'),
        ("python = 3.12", "`python`", 'Use one of: "3.10", "3.11", "3.12"'),
        ("given = [1]", "`given`", "a list of names in quotes"),
        ("title = 'a'\npoints 3", "line 2", "not valid TOML"),
        ("[limits]\ncall_seconds = 1,5\n", "line 2", "call_seconds = 1,5"),
        ("points =\xa05", "line 1", "NO-BREAK SPACE"),
        ("title = “Week 3”", "line 1", "LEFT DOUBLE QUOTATION MARK"),
        ('[data]\nexamples = "data\\points.csv"', "line 2", "write / in place of"),
        ('title = "Week', "end of document", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_refused_with_the_key_and_the_fix(tmp_path, text, key, fix):
    (tmp_path / "assignment.toml").write_text(text, encoding="utf-8")
    with pytest.raises(AuthorError) as refusal:
        read_settings(tmp_path)
    assert key in str(refusal.value)
    assert fix in str(refusal.value)


def test_an_unknown_unit_is_refused_without_a_traceback(tmp_path):
    for folder in ("reference", "checks"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "bayes.py").touch()
    (tmp_path / "assignment.toml").write_text('units = ["bays"]')
    done = cli("grade", tmp_path / "reference", "--assignment", tmp_path)
    assert done.returncode == 2
    assert done.stderr.endswith("`units` names the unknown unit `bays`. Did you mean `bayes`?\n")


def test_no_empty_list_of_choices_is_offered():
    assert choices("bayes", []) == "There are none to choose from."


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = (HOMEWORK / "assignment.toml").read_text()
    (tmp_path / "assignment.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_settings(tmp_path) == read_settings(HOMEWORK)
    (tmp_path / "assignment.toml").write_text(text, encoding="utf-16")
    with pytest.raises(AuthorError, match="Save it as UTF-8"):
        read_settings(tmp_path)


def test_policies_are_off_by_default():
    settings = read_settings(HOMEWORK)
    assert (settings.late, settings.attempts) == (None, None)
