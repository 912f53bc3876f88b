"""The usual recipe, for comparison: gradescope-utils and live Hypothesis in one process.

    python -m benchmarks.recipe SUBMISSION CASES

It draws with the homework's own strategies, which are cheaper than entry-by-entry arrays, and it
only compares values. Both choices favour it.
"""

from __future__ import annotations

import importlib
import io
import json
import sys
import unittest
from collections.abc import Callable

import numpy as np
from gradescope_utils.autograder_utils.decorators import weight
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner
from hypothesis import HealthCheck, given, settings

from grader.assignment import Assignment
from grader.kinds.spec import Case, Spec
from grader.locating import BUILT_IN
from grader.values.codec import Rng


def live_test(spec: Spec, module: str, cases: int) -> Callable[..., None]:
    student = getattr(importlib.import_module(module), spec.function)

    def values(case: Case) -> list[object]:
        chosen = Spec.used(spec, {"rng": Rng(0), **case}).values()
        return [np.random.default_rng(v.seed) if isinstance(v, Rng) else v for v in chosen]

    @weight(1)
    @settings(
        max_examples=cases, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(spec.cases)
    def test(self: object, case: Case) -> None:
        np.testing.assert_allclose(student(*values(case)), spec.target(*values(case)), atol=1e-9)

    return test


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    units = Assignment(BUILT_IN).unit_sources()
    functions = [graded for unit in units for graded in unit.graded.values()]
    each = int(sys.argv[2]) // len(functions)
    tests = {f"test_{f.name}": live_test(f.specs[0], f.module, each) for f in functions}
    suite = unittest.defaultTestLoader.loadTestsFromTestCase(
        type("Tests", (unittest.TestCase,), tests)
    )
    results = io.StringIO()
    JSONTestRunner(results).run(suite)
    sys.exit(json.loads(results.getvalue())["score"] != len(functions))
