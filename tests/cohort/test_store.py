"""What a batch's folder keeps from one run to the next."""

import json
import shutil
from pathlib import Path

import pytest

from grader.cohort.batch import run_batch
from grader.cohort.store import open_store
from tests.cohort.course import RIGHT, SUMMED_LOSS
from tests.cohort.exports import (
    everything,
    listing,
    manifest,
    person,
    results,
    scores,
    table,
    write_class,
    write_export,
)
from tests.support import cli

# Written by numgrade 0.1.0 for the assignment of course.py, with a late penalty for submission_3.
RELEASED = Path(__file__).with_name("released_batch")


def only_results(out):
    return {name: data for name, data in everything(out).items() if name.endswith("results.json")}


def test_a_second_batch_on_one_folder_is_refused(course, graded, copy):
    with open_store(copy.out):
        done = cli("batch", copy.export, "--out", copy.out, "--assignment", course.folder)
    assert (done.returncode, "Another batch is writing" in done.stderr) == (2, True)
    assert everything(copy.out) == everything(graded.out)


def test_a_late_student_joins_a_finished_batch(course, graded, copy, tmp_path, capsys):
    run_batch(course, write_class(tmp_path / "late", {"zed": SUMMED_LOSS}), copy.out)
    assert "Kept from earlier runs into this folder: 8." in capsys.readouterr().out
    assert table(copy.out)[:-1] == table(graded.out)
    assert table(copy.out, "changes.csv")[:-1] == table(graded.out, "changes.csv")
    assert table(copy.out)[-1]["name"] == "zed"
    assert only_results(copy.out).items() > only_results(graded.out).items()
    assert manifest(copy.out)["flagged"] == manifest(graded.out)["flagged"]
    assert "Zoë" in (copy.out / "report.html").read_text()

    run_batch(course, copy.export, copy.out)
    assert "zed" in scores(copy.out)
    shutil.rmtree(copy.out / "submissions" / "zed")  # how staff withdraw one
    run_batch(course, copy.export, copy.out)
    assert everything(copy.out) == everything(graded.out)


def test_metadata_alone_does_not_take_a_score_away(course, graded, copy):
    shutil.rmtree(copy.export / "submission_2")
    run_batch(course, copy.export, copy.out)
    assert table(copy.out) == table(graded.out)


def test_one_folder_of_an_export_keeps_its_students(course, graded, copy, tmp_path):
    run_batch(course, write_class(tmp_path / "again", {"submission_3": RIGHT}), copy.out)
    [line] = [row for row in table(copy.out) if row["submission"] == "submission_3"]
    assert (line["name"], line["score"]) == ("Cy", "100.0")


def test_an_unreadable_upload_does_not_overwrite_a_graded_one(course, graded, copy, tmp_path):
    damaged = write_class(tmp_path / "again", {"submission_1": {"work.zip": "PK"}})
    for _ in range(2):
        run_batch(course, damaged, copy.out)
    assert scores(copy.out)["submission_1"] is None
    kept = (copy.out / "submissions" / "submission_1" / "last-graded.json").read_text()
    assert json.loads(kept) == results(graded.out, "submission_1")


def test_a_new_submission_takes_its_students_place(course, graded, copy, tmp_path):
    later = "2027-02-05 00:00:00 Z"
    listings = {
        "submission_30": listing(person("Cy", "003"), created=later),
        "submission_31": listing(person("Ada", "123"), created=later),
        "submission_32": listing(person("Di", "4"), created="2027-01-01 00:00:00 Z"),
    }
    export = write_export(tmp_path / "new", dict.fromkeys(listings, RIGHT), listings)
    for source in (export, write_class(tmp_path / "late", {"zed": RIGHT})):
        run_batch(course, source, copy.out)
        lines = [(row["name"], row["submission"][-2:]) for row in table(copy.out)]
        assert sorted(line for line in lines if line[0] in ("Ada", "Zoë", "Cy", "Di")) == [
            ("Ada", "31"),
            ("Cy", "30"),
            ("Di", "32"),  # older than the one that was there, so staff must choose
            ("Di", "_4"),
            ("Zoë", "_1"),
        ]
        assert "also in submission_32" in manifest(copy.out)["flagged"]["submission_4"][0]
        assert "leave out submission_3," in manifest(copy.out)["notes"][0]
        assert only_results(copy.out).items() > only_results(graded.out).items()


@pytest.mark.parametrize("has_tables", [True, False])
def test_results_outlive_their_private_records(course, graded, copy, tmp_path, has_tables):
    for record in copy.out.glob("submissions/submission_[1-8]/.record"):
        record.write_bytes(b"damaged")
    if not has_tables:
        (copy.out / "grades.csv").write_text("edited;by;hand")
    run_batch(course, write_class(tmp_path / "late", {"zed": RIGHT}), copy.out)
    assert scores(copy.out) == {**scores(graded.out), "zed": 100}
    assert (table(copy.out)[:-1] == table(graded.out)) == has_tables
    assert "The fix that the grader found" in (copy.out / "report.html").read_text()


def test_a_released_batch_opens_whole_as_out(course, tmp_path):
    out = shutil.copytree(RELEASED, tmp_path / "out")
    for _ in range(2):
        run_batch(course, write_class(tmp_path / "late", {"zed": RIGHT}), out)
        for name in ("grades.csv", "changes.csv"):
            now = {row["sid"]: row for row in table(out, name) if row["sid"]}
            for row in table(RELEASED, name):
                assert not row["sid"] or now[row["sid"]].items() >= row.items()
        assert scores(out) == {**scores(RELEASED), "zed": 100}
        assert only_results(out).items() > only_results(RELEASED).items()
        assert manifest(out)["flagged"] == manifest(RELEASED)["flagged"]
        assert "which used other cases" in manifest(out)["notes"][0]
        page = (out / "report.html").read_text()
        assert all(
            words in page for words in ["Student 11", "sums-over-examples", "Late by 2 days"]
        )


def test_a_released_batch_opens_whole_as_against(course, tmp_path):
    listings = {f"new_{n}": listing(person(f"Student {n}", f"00{n}")) for n in (1, 2, 3, 5)}
    export = write_export(tmp_path, dict.fromkeys(listings, RIGHT), listings)
    run_batch(course, export, tmp_path / "out", against=RELEASED)
    moves = [
        (row["sid"], row["before"], row["change"]) for row in table(tmp_path / "out", "changes.csv")
    ]
    assert moves == [("003", "80.0", "20.0"), ("002", "50.0", "50.0"), ("005", "", "")]
    assert "Student 11, Student 4 and submission_6" in manifest(tmp_path / "out")["notes"][1]
    assert "No late penalty; it was 20%" in (tmp_path / "out" / "report.html").read_text()
