"""One result, as each report shows it."""

import io
import json

import pytest

from grader.report.gradescope import results_json
from grader.report.html import fragment, page
from grader.report.summary import by_function, state, summary
from grader.report.terminal import Terminal
from grader.result import Location, Result, Row

MARKED = "Look at hw.ipynb, cell 3, line 2:\n    return a < b\n           ^^^^^"


def row(name, function, score, outcome, **fields):
    return Row(name, "", "hw", function, "values", 2, "visible", False, score, outcome, **fields)


def failure(name, function, score, headline, **fields):
    output = f"{headline}\n\n{MARKED}"
    fields |= {"headline": headline, "output": output, "leading": True}
    return row(name, function, score, "failed", **fields)


@pytest.fixture
def result():
    place = Location("hw.ipynb", 2, 3)
    rows = [
        failure("fit is right", "fit", 1.5, "It raised E: one\ntwo.", location=place),
        failure("fit stops", "fit", 0, "It stops late."),
        failure("loss is right", "loss", 0, "It is wrong."),
        row("loss is tidy", "loss", 0, "failed", is_skipped=True, output="Not run."),
        row("train is right", "train", 0, "blocked", blocked_by=["loss"], output="Any words."),
        row("scan is right", "scan", 2, "passed", excused_by=["fit"], output="Any words."),
    ]
    return Result("Homework", "", rows, withheld={"fit": 3, "loss": 1})


def test_a_function_is_in_the_state_of_its_most_urgent_row(result):
    states = {name: state(rows) for name, rows in by_function(result.rows).items()}
    assert states == {"fit": "partial", "loss": "failed", "train": "blocked", "scan": "passed"}
    assert [state([row]) for row in result.rows[:4]] == ["partial", "failed", "failed", "skipped"]


def test_the_summary_gives_the_whole_headline_the_line_and_every_kind_of_point(result):
    start, totals, blocked = summary(result)
    assert start == (
        "Start here: fit. It raised E: one\ntwo. Look at hw.ipynb, cell 3, line 2. "
        "Also failing: loss."
    )
    assert "3.5 of 12 points. Another 4 points" in totals and "16 in all" in totals
    assert "2 are only blocked" in blocked and "up to 5.5 visible points" in blocked


def test_the_terminal_gives_a_function_one_heading_over_all_its_messages(result):
    stream = io.StringIO()
    Terminal(stream).show_self_check(result)
    text = stream.getvalue()
    words = " ".join(text.split())
    assert words.count("◐ fit 1.5 / 7 (3 hidden) Failed check: fit is right") == 1
    assert words.index("Another failed check: fit stops It stops late.") < words.index("✗ loss")
    assert "      return a < b\n             ^^^^^" in text
    assert "Blocked until you fix loss: train." in text
    assert "Not charged, because the bug is charged to fit: scan." in text


@pytest.mark.parametrize("render", [page, fragment])
def test_html_keeps_the_marks_under_their_line_and_shows_partial_credit(result, render):
    html = render(result, [("A <plot>", "Not drawn.")])
    assert html.count("    return a &lt; b\n           ^^^^^</pre>") == 3
    assert html.count("◐ partly right") == 2
    assert "1.5 / 7 (3 hidden)" in html and "A &lt;plot&gt;" in html


def test_results_json_has_the_partial_score_the_line_and_both_messages(result):
    written = json.loads(results_json(result))
    first = written["tests"][0]
    assert (first["score"], first["status"]) == (1.5, "failed")
    assert first["extra_data"]["location"] == {"file": "hw.ipynb", "line": 2, "cell": 3}
    assert written["extra_data"]["leading"][:2] == ["fit is right", "fit stops"]
