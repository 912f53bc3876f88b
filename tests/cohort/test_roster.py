import io
import tracemalloc
from datetime import datetime, timezone

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from grader.cohort import roster
from grader.cohort.policies import Student
from grader.cohort.roster import read_roster
from grader.cohort.tables import Grade

EXPORT = """\
---
submission_1:
  :submitters:
  - &1
    :name: Ada Example
    :sid: 00123456
    :email: ada@example.edu
  - :name: !binary |-
      Wm/Dqw==
    :sid:
    :email: no
  :created_at: 2024-02-03 04:05:06.123456000 Z
  :score: 1.5
  :results: &2
    score: 1.5
    tests:
    - name: first
      score: 1.5
      output: 'submission_9: 2 * 3 &1

'
  :history:
  - :created_at: &3 2024-02-04 00:00:00.000000000 -08:00
    :results: *2
...
submission_2:
  :submitters:
  - *1
  :history: []
  :created_at: *3
  :score: '7'
"""


def read(text):
    return dict(read_roster(lambda: io.BytesIO(text.encode())))


@pytest.mark.parametrize("block", [7, 1 << 20])
def test_rubys_yaml_is_read_as_meant(block, monkeypatch):
    monkeypatch.setattr(roster, "_BLOCK", block)
    first, second = read(EXPORT).values()
    ada = Student("Ada Example", "00123456", "ada@example.edu")
    assert (first.students, second.students) == ([ada, Student("Zoë", "", "no")], [ada])
    assert first.created == datetime(2024, 2, 3, 4, 5, 6, 123456, timezone.utc)
    assert second.created == datetime(2024, 2, 4, 8, tzinfo=timezone.utc)
    assert (first.exported, second.exported) == (Grade(1.5, {"first": 1.5}), Grade(7))
    assert first.notes == second.notes == []


@pytest.mark.parametrize("damage", ["name: [first", "name: \x01", "name: !binary a", "name: 'a"])
def test_a_damaged_entry_keeps_its_names_and_spares_the_next(damage):
    first, second = read(EXPORT.replace("name: first", damage)).values()
    assert "damaged" in first.notes[0]
    assert first.students[0].sid == second.students[0].sid == "00123456"
    assert (second.exported.score, second.notes) == (7, [])


def test_memory_does_not_grow_with_results_and_history(monkeypatch):
    monkeypatch.setattr(roster, "_BLOCK", 1 << 16)
    entry = EXPORT[4:].partition("...")[0].replace("2 * 3", "x" * 100_000)
    text = "".join(entry.replace("_1:", f"_{n}:").replace("2\n", f"r{n}\n") for n in range(100))
    files = [io.BytesIO(text.encode()), io.BytesIO(text.encode())]
    tracemalloc.start()
    try:
        entries = dict(read_roster(files.pop))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [entry.exported.points for entry in entries.values()] == [{"first": 1.5}] * 100
    assert peak < len(text) / 5


KEYS = [":submitters", ":name", ":sid", ":created_at", ":score", ":results", ":history"]
KEYS += ["tests", "score", "name", "extra_data", "carried_forward"]
values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8) | st.datetimes(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=10,
)
LAST = "\nsubmission_3:\n  :submitters:\n  - :name: Last\n"


@given(st.dictionaries(st.sampled_from(KEYS), values) | values)
def test_an_entry_of_any_shape_is_listed(value):
    listings = read(yaml.safe_dump({"submission_1": value}) + LAST)
    assert list(listings) == ["submission_1", "submission_3"]
    assert listings["submission_3"].students == [Student("Last")]


@given(st.integers(0, len(EXPORT)), st.integers(0, 30), st.text("\n :-*&1!'\"[{|?#%\t\x00é."))
def test_no_edit_of_one_entry_reaches_another(start, length, junk):
    listings = read(EXPORT[:start] + junk + EXPORT[start + length :] + LAST)
    assert listings["submission_3"].students == [Student("Last")]
