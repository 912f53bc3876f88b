import html
import json
import os
import re
import shutil
import subprocess

import pytest

from grader.cohort.changes import against_export
from grader.cohort.lateness import Student
from grader.cohort.marks import Condenser, Mark
from grader.cohort.report import report_html
from grader.cohort.roster import Roster
from grader.cohort.tables import grades_table
from tests.cohort.exports import MARKUP

# Appended to the page: it uses it as a reader would, and leaves what it saw in place of it.
READER = """<script>addEventListener("load", () => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const groups = (id) => all(`${id} details`).map((group) =>
    [group.querySelector("summary").textContent, all("a", group).map((a) => a.textContent)]);
  const seen = {mistakes: groups("#mistakes"), clusters: groups("#clusters"), feedback: {}};
  for (const link of all("#students a")) {
    link.click();
    seen.feedback[link.textContent] = document.querySelector("dialog[open]").innerText;
    document.querySelector("dialog button").click();
  }
  const filter = document.querySelector("input");
  filter.value = "00124";
  filter.dispatchEvent(new Event("input"));
  seen.filtered = all("#students a").filter((a) => a.checkVisibility()).map((a) => a.textContent);
  seen.bars = all(".histogram div").map((bar) => Number(bar.textContent));
  seen.rates = all("#checks .n").map((cell) => cell.textContent);
  seen.loads = all("[src], link").length + performance.getEntriesByType("resource").length;
  seen.title = document.title;
  document.body.textContent = JSON.stringify(seen);
})</script>"""
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --dump-dom"""


@pytest.fixture(scope="module")
def seen(graded, tmp_path_factory):
    browser = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    folder = tmp_path_factory.mktemp("browser")
    page = folder / "report.html"
    page.write_bytes((graded.out / "report.html").read_bytes() + READER.encode())
    flags = [*FLAGS.split(), f"--user-data-dir={folder / 'profile'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    dom = subprocess.run([browser, *flags, page.as_uri()], capture_output=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<body.*?>(.*)</body>", dom.decode(), re.S)[1]))


def test_markup_in_names_and_messages_stays_text(seen, bayes):
    assert f"ValueError: {MARKUP}" in seen["feedback"][MARKUP]
    assert (seen["title"], seen["loads"]) == (bayes.settings.title, 0)


def test_one_click_shows_a_students_own_feedback(seen):
    assert "wrong sign" in seen["feedback"]["=cmd|'/c calc'!A1"]
    assert "reducible_error" not in seen["feedback"]["Ada, Zoë"]
    assert "no files" in seen["feedback"]["Ivy"]
    assert seen["filtered"] == ["Ada, Zoë"]


def test_mistakes_and_clusters_name_their_students(seen):
    [makers] = [names for title, names in seen["mistakes"] if "reducible-sign-flipped" in title]
    assert makers == ["=cmd|'/c calc'!A1"]
    cluster, alone = (names for _, names in seen["clusters"])
    assert cluster == ["Cy", "Di"]
    assert "Ed" in alone


def test_distribution_and_pass_rates(seen):
    assert (sum(seen["bars"]), seen["bars"][-1]) == (8, 2)
    assert (seen["rates"][0], seen["rates"][-1]) == ("25.0%", "100.0%")


def test_feedback_that_a_class_shares_is_stored_once(graded):
    marks, condenser = [Mark(str(n), [Student(f"S{n}")], []) for n in range(1000)], Condenser()
    for mark in marks:
        condenser.fill(mark, graded.alone["submission_2"])
    page = report_html("Title", marks, [], against_export(grades_table(marks), marks, Roster()))
    assert page.count(b"wrong sign") < 5
    assert len(page) < 300 * len(marks)
