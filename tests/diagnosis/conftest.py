"""Most messages do not depend on the search for a repair, which takes most of a grading's time."""

import pytest

from grader.diagnosis.repair import RepairFinder


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr(RepairFinder, "find", lambda self, function: None)
