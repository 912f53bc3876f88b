"""The class report, used in a browser as staff would use it."""

import io
import json
import shutil
from types import SimpleNamespace

import pypdf
import pytest
from playwright.sync_api import expect, sync_playwright

from grader.assignment import Assignment
from grader.cohort.batch import run_batch
from grader.cohort.policies import Student
from grader.cohort.report import ClassReport, histogram, misconception
from grader.cohort.roster import RosterEntry
from grader.cohort.store import SubmissionRecord
from grader.cohort.tables import ClassTables
from grader.report.gradescope import results_json
from tests.cohort.course import (
    GRADIENT,
    LOSS,
    RIGHT,
    SUMMED_GRADIENT,
    SUMMED_LOSS,
    with_loss,
    write_course,
)
from tests.cohort.exports import MARKUP, listing, person, write_export
from tests.support import notebook

CLASS = {
    "Zoë Müller-Lüdenscheid": RIGHT,
    "Late": RIGHT,
    "Sums loss": SUMMED_LOSS,
    "Sums gradient": SUMMED_GRADIENT,
    "Sums both": {**SUMMED_LOSS, "slope.py": SUMMED_GRADIENT["slope.py"]},
    "Sine A": with_loss("return float(np.sin(residuals.sum()) + 7)"),
    "Sine B": with_loss("return float(7 + np.sin(sum(residuals)))"),
    MARKUP: with_loss(f"raise ValueError({MARKUP!r})"),
    "Other error": with_loss("raise ValueError('something else')"),
    "Unwritten": with_loss("raise NotImplementedError"),
    "One file": {"squares.py": LOSS},
    "Truncated": {"work.zip": "PK\x03\x04"},
    "No files": None,
    "Was fine": with_loss("return float(np.cos(residuals.sum()) + 9)"),
    "Was poor": RIGHT,
    "Helper": with_loss(
        "return power(residuals)\n\ndef power(e):\n    return float(np.mean(e**3))"
    ),
    "Notebook": {
        "work.ipynb": notebook(GRADIENT, LOSS.replace("residuals", "r").replace("**2", "**3"))
    },
}


@pytest.fixture(scope="module")
def report(graded, tmp_path_factory):
    """Its export has only totals, but for one student. Ids are 1, 11, 111, 4, 5 and so on."""
    folder = tmp_path_factory.mktemp("report")
    course = Assignment(write_course(folder / "course", "[late]\npercent_per_day = 10\n"))
    listings, files = {}, {}
    for number, (name, own) in enumerate(CLASS.items(), 1):
        entry = listings[f"submission_{number}"] = listing(
            person(name, "1" * number if number < 4 else str(number + 1000)), score=100
        )
        entry[":submitters"][0][":email"] = f"s{number}@example.edu"
        if own:
            files[f"submission_{number}"] = own
    listings["submission_2"][":created_at"] = "2027-02-06 01:00:00 Z"
    listings["submission_14"][":results"] = json.loads(results_json(graded.alone["submission_1"]))
    listings["submission_15"][":score"] = 10
    export = write_export(folder, files, listings)
    run_batch(course, export, folder / "out", due="2027-02-03T12:00Z")
    return (folder / "out" / "report.html").as_uri()


@pytest.fixture(scope="module")
def tab(report):
    """One for all tests, with the errors that it met and the addresses that it asked for."""
    path = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"]).new_page()
        tab = SimpleNamespace(page=page, errors=[], requests=set())
        page.on("pageerror", lambda error: tab.errors.append(error))
        page.on("request", lambda request: tab.requests.add(request.url.partition("#")[0]))
        yield tab


@pytest.fixture
def page(tab, report):
    tab.page.set_viewport_size({"width": 1200, "height": 800})
    tab.page.goto(report)
    yield tab.page
    assert (tab.errors, tab.requests, tab.page.title()) == ([], {report}, "Least squares")


def groups(page, section):
    """Each group's heading, with the names in it."""
    return [
        (
            " ".join(group.locator("summary").inner_text().split()),
            group.locator(".who a").all_text_contents(),
        )
        for group in page.locator(f"{section} details").all()
    ]


def open_feedback(page, name):
    page.locator("#students").get_by_role("link", name=name, exact=True).click()
    expect(page.locator("#whose")).to_contain_text(name)
    return page.locator("dialog")


def test_markup_in_names_messages_and_code_stays_text(page):
    dialog = open_feedback(page, MARKUP)
    expect(dialog.locator(".row").first).to_contain_text(f"ValueError: {MARKUP}")
    expect(dialog.locator(".code")).to_contain_text(MARKUP)


def test_a_students_link_can_be_shared_and_their_heading_says_who_they_are(page):
    open_feedback(page, "Sums loss")
    address = page.url
    page.keyboard.press("Escape")
    page.wait_for_function("!location.hash")
    page.goto(address)
    page.reload()
    expect(page.locator("#whose")).to_have_text("Sums loss: 50 / 100")
    expect(page.locator("#identity")).to_have_text("Id 111 · s3@example.edu · submission_3")
    expect(page.locator("#feedback")).to_contain_text("Take their mean")
    expect(page.locator("#feedback")).not_to_contain_text("gradient")


def test_the_code_is_shown_with_the_located_line_and_the_fix(page):
    dialog = open_feedback(page, "Helper")
    assert dialog.locator(".code small").all_inner_texts() == ["squares.py, line 10", "squares.py"]
    expect(dialog.locator("mark[data-number='10']")).to_have_text("return float(np.mean(e**3))")
    expect(dialog.locator(".code").last).to_contain_text("def loss(w, X, y):")
    expect(dialog.locator(".fix .new")).to_have_text("return float(np.mean(e**2))")
    page.keyboard.press("Escape")
    dialog = open_feedback(page, "Notebook")
    expect(dialog.locator(".code small")).to_have_text("work.ipynb, cell 3, line 7")
    expect(dialog.locator("mark[data-number='7']")).to_contain_text("r**3")


def test_one_misconception_is_ranked_once_across_functions(page):
    [(heading, names)] = groups(page, "#mistakes")
    assert heading.startswith("3 sums-over-examples in loss, gradient")
    assert names == ["Sums loss", "Sums gradient", "Sums both"]
    assert misconception("loss-overflows", "loss") != misconception("step-overflows", "step")


def test_unnamed_failures_are_grouped_only_if_they_are_alike(page):
    mended, alike = groups(page, "#clusters")
    assert (alike[1], mended[1]) == (["Sine A", "Sine B"], ["Helper", "Notebook"])
    assert mended[0].startswith("2 mended by the same fix in loss")
    singles = {names[0]: heading for heading, names in groups(page, "#singles")}
    assert singles.keys() == {MARKUP, "Other error", "Was fine"}
    assert "in loss" in singles["Other error"] and "something else" in singles["Other error"]
    page.locator("#singles summary", has_text="Was fine").click()
    expect(page.locator("#singles [open] .code")).to_contain_text("np.cos(residuals.sum())")


def test_missing_files_and_unwritten_functions_have_a_summary(page):
    assert groups(page, "#unwritten") == [
        ("1 without the file slope.py", ["One file"]),
        ("1 did not write loss", ["Unwritten"]),
    ]


def test_every_change_has_its_reason_and_a_lost_score_comes_first(page):
    expect(page.locator("#changes .note")).to_contain_text("2 lost their score, 13 down, 1 up")
    page.locator("#changes").get_by_role("button", name="Show all 16 changes").click()
    lines = [
        line.locator("td").all_inner_texts() for line in page.locator("#changes tbody tr").all()
    ]
    reasons = {line[0]: " ".join(line[4].split()) for line in lines}
    assert list(reasons)[:3] == ["Truncated", "No files", "Sums both"]
    assert all(reasons.values())
    assert "could not be read" in reasons["Truncated"]
    assert reasons["Late"].startswith("−30 Late penalty of 30%")
    assert reasons["Sums loss"].endswith("It now loses points on: −50 loss")
    assert reasons["One file"].endswith("−50 slope.py, which is not in the upload")
    assert "loss matches the reference" in reasons["Was fine"]
    assert reasons["Was poor"].endswith("It now passes every check.")


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("11", ["Late"]),
        ("0011", ["Late"]),
        ("submission_1", ["Zoë Müller-Lüdenscheid"]),
        ("muller, ZOE", ["Zoë Müller-Lüdenscheid"]),
        ("sine", ["Sine A", "Sine B"]),
        ("nobody", []),
    ],
)
def test_search(page, query, names):
    page.get_by_role("searchbox").fill(query)
    assert page.locator("#students a:visible").all_inner_texts() == names
    said = f"{len(names)} of 17" if names else "No student matches “nobody”"
    expect(page.get_by_role("status")).to_contain_text(said)


def test_nothing_scrolls_inside_the_page_or_leaves_a_phones_screen(page):
    page.set_viewport_size({"width": 390, "height": 800})
    for summary in page.locator("summary").all():
        summary.click()
    measured = page.evaluate("""() => ({
        width: document.documentElement.scrollWidth,
        boxes: [...document.querySelectorAll("section *")].filter(
            (box) => /auto|scroll/.test(getComputedStyle(box).overflowY)).length,
        score: Math.max(...[...document.querySelectorAll("td.n")].map(
            (cell) => cell.getBoundingClientRect().right)),
    })""")
    assert measured["boxes"] == 0 and measured["score"] <= measured["width"] <= 390
    pieces_of_a_word = """(link) => {
        const range = new Range(), text = link.firstChild;
        range.setStart(text, text.data.indexOf("Lüdenscheid"));
        range.setEnd(text, text.length);
        return range.getClientRects().length;
    }"""
    assert page.locator("#students a", has_text="Zoë").evaluate(pieces_of_a_word) == 1
    assert open_feedback(page, MARKUP).evaluate("(box) => box.scrollWidth <= box.clientWidth")


def test_printing_shows_every_list_whole(page):
    def printed():
        pages = pypdf.PdfReader(io.BytesIO(page.pdf())).pages
        return " ".join(" ".join(sheet.extract_text() for sheet in pages).split())

    text = printed()
    assert "It now passes every check" in text  # the last change, which the screen folds away
    assert text.count("Sums both") >= 3  # as a change, in its group and as a student
    assert "np.cos(residuals.sum())" in text
    assert page.locator("details[open]").count() == 0
    open_feedback(page, "Sums loss")
    text = printed()
    assert "Sums loss: 50 / 100" in text and "np.sum" in text and "Sine A" not in text


def test_it_works_by_keyboard(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Enter", "Tab")
    page.keyboard.type("sine b")
    for _ in range(2):
        if page.locator("input:focus").count():
            press("Tab")
        press("Enter")
        expect(page.locator("#whose")).to_be_visible()
        press("Escape")
        page.wait_for_function("!location.hash")
        expect(page.locator("#students a:focus")).to_have_text("Sine B")
    page.locator("#changes button").focus()
    press("Enter", "Tab")
    expect(page.locator("#changes tbody tr").nth(12).locator("a")).to_be_focused()
    page.locator("#mistakes summary").focus()
    press("Enter", "Tab", "Enter")
    expect(page.locator("#whose")).to_contain_text("Sums loss")


def test_the_histogram_has_axes_and_every_score(page):
    bars = page.locator(".histogram [role=img]").evaluate_all("(all) => all.map((b) => b.title)")
    assert (sum(int(bar.split()[-1]) for bar in bars), bars[-1]) == (15, "95 to 100 points: 2")
    assert page.locator(".histogram .x").all_inner_texts() == ["0", "20", "40", "60", "80", "100"]
    assert page.locator(".histogram .y").all_text_contents() == ["0", "5", "10", "15"]


@pytest.mark.parametrize(
    ("scores", "top", "ends"),
    [
        ([81, 93, 100], 100, (81, 100)),
        ([100], 100, (97.5, 100)),
        ([0, 12], 10, (0, 12)),
        ([0], 0, (0, 1)),
    ],
)
def test_the_histograms_range_fits_the_scores(scores, top, ends):
    found = histogram(scores, top)
    assert ((found.edges[0], found.edges[-1]), sum(found.counts)) == (ends, len(scores))
    assert found.count_marks[-1] >= max(found.counts)


def test_feedback_that_a_class_shares_is_stored_once(graded):
    report = ClassReport("Title")
    for number in range(1000):
        entry = RosterEntry([Student(f"S{number}")])
        report.add(SubmissionRecord(str(number), entry, final=graded.alone["submission_2"]))
    page = report.html([], ClassTables(None))
    assert page.count(b"Take their mean") < 5
    assert len(page) < 300 * 1000
