import json
import math
import subprocess
import sys
import time
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from grader.cohort.policies import under_policies
from grader.config import Attempts, Late, Settings
from grader.report.gradescope import results_json
from grader.result import LeaderboardEntry, Result, Row
from tests.cohort.course import RIGHT, with_loss, write_course
from tests.support import ROOT, cli, write_files

DUE = datetime(2027, 2, 26, 23, 59, tzinfo=timezone(timedelta(hours=-5)))
ADA = {"name": "Ada", "email": "ada@example.edu", "sid": "0042"}
BOB = {"name": "Bob", "email": "bob@example.edu", "sid": 7}
DOCUMENTED_USER = {"email": "student@example.com", "id": 1234, "name": "Student User"}
LATE = Late(percent_per_day=10, grace_minutes=15, max_percent=50)
TWICE = Attempts(limit=2)


def at(hours):
    return (DUE + timedelta(hours=hours)).isoformat()


def outcome(hidden="passed"):
    """Worth 100 if the hidden row passes, and 60 if not."""
    shown = Row("shown", "01", "unit", "f", "values", 60, "visible", score=60, outcome="passed")
    wrong = Row("wrong", "02", "unit", "g", "values", 5, "visible", outcome="failed", leading=True)
    wrong.output, wrong.picture, wrong.mistake = "a < b\n</pre>", b"\x89PNG", "slip"
    secret = Row("secret", "03", "unit", "f", "values", 40, "after_published", outcome=hidden)
    secret.score, secret.output = 40 * (hidden == "passed"), "hidden words"
    return Result(
        "Title", "bank", [shown, wrong, secret], leaderboard=[LeaderboardEntry("fit", 0.5)]
    )


def fault():
    result = outcome()
    for row in result.rows:
        row.score, row.outcome, row.picture = 0, "error", None
    result.staff_notes.append("fork: no process left")
    return result


def upload(hours, result=None, **fields):
    results = json.loads(results_json(result or outcome("failed")))
    results["visibility"] = results["tests"][0]["output_format"] = None  # unset keys come back null
    entry = {"submission_time": at(hours), "score": str(results["score"]), "results": results}
    return {**entry, "autograder_error": False, **fields}


def metadata(hours, *history, **fields):
    data = {"created_at": at(hours), "assignment": {"due_date": at(0)}, "users": [ADA]}
    return {**data, "previous_submissions": list(history), **fields}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("policies") / "submission_metadata.json"

    def run(data, grade=outcome, save=lambda result: None, **policies):
        path.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        return under_policies(path, Settings(title="Title", **policies), grade, save)

    return run


@pytest.mark.parametrize(
    ("hours", "score"), [(-1, 100), (0.25, 100), (0.26, 90), (24.25, 90), (24.26, 80), (999, 50)]
)
def test_each_day_begun_after_the_grace_costs_points(run, hours, score):
    result = run(metadata(hours), late=LATE)
    assert (result.score, bool(result.notices), result.staff_notes) == (score, score < 100, [])


def test_offsets_are_honoured(run):
    assert run(metadata(0, created_at="2027-02-27T05:10:00.000000Z"), late=LATE).score == 100
    assert run(metadata(0, created_at="2027-02-26T22:10:00-08:00"), late=LATE).score == 90


@pytest.mark.parametrize(
    ("extensions", "own", "score"),
    [
        ({"ADA@example.edu": 24}, None, 80),
        ({"42": 24, "7": 48}, None, 90),
        ({"42": 24}, at(72), 100),
        ({"42": 48}, at(-100), 90),
        ({"someone@else.edu": 100}, None, 70),
    ],
)
def test_a_group_has_its_latest_deadline(run, extensions, own, score):
    users = [ADA, {**BOB, "assignment": {"due_date": own}}]
    policy = Late(percent_per_day=10, extension_hours=extensions)
    assert run(metadata(60, users=users), late=policy).score == score


@pytest.mark.parametrize(
    "odd",
    [
        {"created_at": None},
        {"created_at": "2027-03-01T00:00:00"},
        {"created_at": "9999-12-31T23:59:59-05:00"},
        {"created_at": 1803859200},
        {"assignment": None},
        {"assignment": {"due_date": "1970-01-01T00:00:00Z"}},
        {"assignment": {"due_date": at(-24 * 400)}},
        {"users": None},
        {"users": [{"name": "Ada"}]},
        {"users": [{**ADA, "assignment": {"due_date": "soon"}}]},
    ],
)
def test_odd_metadata_costs_nothing_and_is_flagged(run, odd):
    result = run(metadata(30, **odd), late=Late(10, extension_hours={"99": 48}))
    assert (result.score, result.notices) == (100, [])
    assert "not applied" in result.staff_notes[0]


@pytest.mark.parametrize("data", [b"", b"[]", b"\xff{", b"[" * 100_000])
def test_unreadable_metadata_costs_nothing_and_is_flagged(run, data):
    result = run(data, late=LATE, attempts=TWICE)
    assert result.score == 100
    assert "unreadable" in result.staff_notes[0]


def test_over_the_limit_the_latest_results_stand_whole_with_their_own_penalty(run):
    earlier = run(metadata(23), lambda: outcome("failed"), late=LATE)
    data = metadata(30, upload(23, earlier), upload(20, outcome()))
    carried = json.loads(results_json(run(data, pytest.fail, late=LATE, attempts=TWICE)))
    original = json.loads(results_json(earlier))
    assert carried["score"] == 54
    assert (carried["tests"], carried["leaderboard"]) == (
        original["tests"],
        original["leaderboard"],
    )
    assert all(part in carried["output"] for part in original["output"].split("\n\n"))
    assert "try again from 2027-02-28 19:59 UTC-05:00" in carried["output"]


def test_visible_text_does_not_depend_on_hidden_rows(run):
    def visible(hidden):
        first = run(metadata(1), lambda: outcome(hidden), late=LATE, attempts=Attempts(1))
        second = run(metadata(2, upload(1, first)), late=LATE, attempts=Attempts(1))
        return [json.loads(results_json(result))["output"] for result in (first, second)]

    assert visible("passed") == visible("failed")


@pytest.mark.parametrize(
    "free",
    [
        upload(-2, autograder_error=True),
        upload(-2, fault()),
        upload(-2, results={"score": 0, "output": "The autograder timed out."}),
        upload(-2, results={"tests": "odd"}),
        upload(-2, submission_time="Tuesday"),
        upload(-24),
        upload(0),
        upload(5),
        None,
    ],
)
def test_what_uses_no_attempt(run, free):
    result = run(metadata(0, upload(-3), free), attempts=TWICE)
    assert (result.score, result.notices) == (100, ["This is attempt 2 of 2 in any 24 hours."])


@pytest.mark.parametrize("results_kept", [True, False])
def test_a_refused_upload_uses_no_attempt(run, results_kept):
    history = [upload(-25), upload(-20)]
    refused = run(metadata(-10, *history), pytest.fail, attempts=TWICE)
    history.append(upload(-10, refused) if results_kept else upload(-10, results=None))
    assert run(metadata(0, *history), attempts=TWICE).notices[0].startswith("This is attempt 2")
    assert run(metadata(-5, *history), pytest.fail, attempts=TWICE).score == 60


@pytest.fixture
def submit(run):
    """Uploads in turn, with metadata of exactly the form that Gradescope documents."""
    history = []

    def submit(hours, grade, **policies):
        data = metadata(hours, *history, users=[DOCUMENTED_USER])
        result = run(data, grade, **policies)
        for entry in history:
            entry.pop("results", None)  # only the latest has them
        history.append(upload(hours, result, score=result.score))
        return json.loads(results_json(result))

    submit.history = history
    return submit


def test_uploading_again_and_again_does_not_beat_the_limit(submit):
    submit(-10, outcome, attempts=TWICE)
    second = submit(-9, lambda: outcome("failed"), attempts=TWICE)
    refusals = [submit(hours, pytest.fail, attempts=TWICE) for hours in (-8, -7, -6)]
    for refusal in refusals:
        assert (refusal["score"], refusal["tests"]) == (60, second["tests"])
        assert refusal["output"] == refusals[0]["output"]
    assert "attempt 2 of 2" in submit(14.5, outcome, attempts=TWICE)["output"]


def test_a_fault_uses_no_attempt_even_once_its_results_are_gone(submit):
    submit(-10, fault, attempts=TWICE)
    submit(-9, fault, attempts=TWICE)
    assert "attempt 1 of 2" in submit(-8, outcome, attempts=TWICE)["output"]
    submit(-7, fault, attempts=TWICE)
    assert "attempt 2 of 2" in submit(-6, outcome, attempts=TWICE)["output"]
    assert "was not graded" in submit(-5, pytest.fail, attempts=TWICE)["output"]


@pytest.mark.parametrize("grade", [pytest.fail, fault])
def test_without_the_earlier_results_their_score_stands_unseen(submit, grade):
    policy = {"attempts": Attempts(1)} if grade is pytest.fail else {}
    submit(-10, lambda: outcome("failed"), **policy)
    del submit.history[0]["results"]
    submit.history.append({"submission_time": at(-9), "score": 0.0, "autograder_error": True})
    for hours in (-8, -7):
        written = submit(hours, grade, **policy)
        assert written["score"] == 60
        assert [test["visibility"] for test in written["tests"]] == ["after_published"]
        assert "60" not in written["output"]


def test_over_the_limit_with_no_score_to_keep_it_is_graded_and_flagged(run):
    result = run(metadata(0, upload(-1, results=None, score=None)), attempts=Attempts(1))
    assert result.score == 100
    assert "no earlier score is known" in result.staff_notes[0]


def test_an_extension_by_id_leaves_the_penalty_on_for_others(submit):
    written = submit(30, outcome, late=Late(10, extension_hours={"00123456": 48}))
    assert written["score"] == 80
    assert "Prefer emails" in written["extra_data"]["staff_notes"][0]
    by_email = Late(10, extension_hours={"00123456": 1, "student@example.com": 48})
    assert submit(31, outcome, late=by_email)["score"] == 100


@pytest.mark.parametrize("policies", [{}, {"late": LATE, "attempts": TWICE}])
def test_a_fault_keeps_the_last_graded_results(submit, policies):
    first = submit(-1, outcome, **policies)
    for hours in (30, 31):
        written = submit(hours, fault, **policies)
        assert (written["score"], written["tests"]) == (100, first["tests"])
        assert written["output"].count("The grader failed on this upload") == 1
        assert "fork: no process left" in written["extra_data"]["staff_notes"]


def test_a_fault_in_hidden_rows_alone_costs_nothing_and_shows_nowhere(run):
    def seen(hidden):
        first = run(
            metadata(-2, upload(-3, outcome())), lambda: outcome(hidden), attempts=Attempts(9)
        )
        second = run(
            metadata(-1, upload(-3, results=None), upload(-2, first)), attempts=Attempts(9)
        )
        return first.score, [json.loads(results_json(r))["output"] for r in (first, second)]

    assert seen("error") == seen("passed")


def test_a_partial_fault_does_not_bring_back_a_worse_upload(submit):
    def with_row(place, **changes):
        result = outcome()
        result.rows[place] = replace(result.rows[place], score=0, **changes)
        return result

    submit(-2, lambda: with_row(0, outcome="failed"))
    assert submit(-1, lambda: with_row(1, outcome="error"))["score"] == 100


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.just("nan")
    | st.datetimes().map(lambda time: f"{time.isoformat()}+14:00"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("due_date"), inner),
    max_leaves=3,
)  # fmt: skip


@given(st.lists(st.tuples(st.integers(0, 999), junk), min_size=1, max_size=3))
def test_damaged_metadata_always_gives_a_whole_result(run, damages):
    data = json.loads(json.dumps(metadata(30, upload(20), upload(23))))
    for number, value in damages:
        spots = list(places(data))
        holder, key = spots[number % len(spots)]
        holder[key] = value
    document = json.loads(results_json(run(data, late=LATE, attempts=TWICE)))
    assert document["tests"] and math.isfinite(document["score"])
    assert all(isinstance(test["score"], int | float) for test in document["tests"])


def test_the_command_line_applies_both_policies(tmp_path):
    policies = "[late]\npercent_per_day = 10\n[attempts]\nlimit = 1\n"
    folder = write_course(tmp_path / "course", policies)
    code, given, written = (tmp_path / name for name in ("code", "given.json", "results.json"))

    def submit(files, data):
        write_files(code, files)
        given.write_text(json.dumps(data))
        done = cli("grade", code, "--assignment", folder, "--metadata", given, "--json", written)
        assert done.returncode == 0, done.stderr
        return json.loads(written.read_text())

    first = submit(RIGHT, metadata(20))
    second = submit(with_loss("return 0"), metadata(30, upload(20, results=first)))
    assert first["score"] == second["score"] == 90
    assert first["tests"] == second["tests"]


def test_a_grader_that_is_killed_leaves_the_last_graded_results(course, tmp_path):
    given, written, started = (tmp_path / name for name in ("given", "results.json", "started"))
    given.write_text(json.dumps(metadata(0, upload(-1))))
    waiting = f"open({str(started)!r}, 'w').close(); import time; time.sleep(5)"
    code = write_files(tmp_path / "code", with_loss(waiting))
    command = [sys.executable, "-m", "grader", "grade", code, "--assignment", course.folder]
    command += ["--trusted", "--metadata", given, "--json", written]
    with subprocess.Popen(command, cwd=ROOT) as grader:
        while grader.poll() is None and not started.exists():
            time.sleep(0.005)
        grader.kill()
    assert grader.returncode < 0
    left = json.loads(written.read_text())
    assert (left["score"], left["extra_data"]["carried_because"]) == (60, "grader_fault")


def test_the_policies_import_nothing_else_of_the_batch():
    code = "import sys, grader.cohort.policies; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    heavy = [name for name in modules if name.startswith(("grader.cohort.", "pandas", "yaml"))]
    assert heavy == ["grader.cohort.policies"]
