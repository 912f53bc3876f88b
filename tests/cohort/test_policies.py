import json
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.assignment import Assignment
from grader.cohort.policies import under_policies
from grader.config import Attempts, Late, Settings
from grader.report.gradescope import results_json
from grader.result import Result, Row, Standing
from tests.cohort.exports import RIGHT, course
from tests.support import HOMEWORK, cli

DUE = datetime(2027, 2, 26, 23, 59, tzinfo=timezone(timedelta(hours=-5)))
ADA = {"name": "Ada", "email": "ada@example.edu", "sid": "0042"}
BOB = {"name": "Bob", "email": "bob@example.edu", "sid": 7}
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
    return Result("Title", "bank", [shown, wrong, secret], leaderboard=[Standing("fit", 0.5)])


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

    def run(data, grade=outcome, **policies):
        path.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        return under_policies(path, SimpleNamespace(settings=Settings(**policies)), grade)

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
        {"users": [{**ADA, "sid": None}]},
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
        upload(-2, outcome("error")),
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


@pytest.mark.parametrize("results", [None, {**upload(0)["results"], "score": 3}])
def test_without_the_earlier_results_it_is_graded_and_flagged(run, results):
    result = run(metadata(0, upload(-2), upload(-1, results=results)), attempts=TWICE)
    assert result.score == 100
    assert "earlier results are unavailable" in result.staff_notes[0]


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
    assert 50 <= document["score"] <= 100
    assert all(isinstance(test["score"], int | float) for test in document["tests"])


def test_the_command_line_applies_both_policies(tmp_path):
    policies = "[late]\npercent_per_day = 10\n[attempts]\nlimit = 1\n"
    folder = course(tmp_path / "course", Assignment(HOMEWORK, "bayes"), policies)
    code, given, written = (tmp_path / name for name in ("bayes.py", "given.json", "results.json"))

    def submit(source, data):
        code.write_text(source)
        given.write_text(json.dumps(data))
        done = cli("grade", code, "--assignment", folder, "--metadata", given, "--json", written)
        assert done.returncode == 0, done.stderr
        return json.loads(written.read_text())

    first = submit(RIGHT, metadata(20))
    second = submit("", metadata(30, upload(20, results=first)))
    assert first["score"] == second["score"] == 90
    assert first["tests"] == second["tests"]
