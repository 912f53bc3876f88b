"""What a seed's cases may depend on, and which large cases a check gets."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import strategies as st

from grader import (
    always_small,
    arguments,
    classification_problems,
    growing,
    regression_problems,
    seeded,
    vectors,
)
from grader.authoring.draw import draw, draw_large
from grader.values.codec import encode
from tests.support import ROOT

DRAWING = """
import sys, types
from hypothesis import strategies as st
from grader.authoring.draw import draw
cases = st.fixed_dictionaries({"x": st.floats(0, 1), "n": st.integers(0, 10_000)})
spec = types.SimpleNamespace(title="title", cases=cases, used=dict)
before = draw(spec, "seed", 200)
sys.path.append(sys.argv[1])
import another_unit
assert draw(spec, "seed", 200) == before
"""


def spec(cases):
    return SimpleNamespace(title="title", cases=cases, used=dict)


def large(cases, body="pass", seed="seed", **options):
    """The large cases for a reference with this body, which sees the case as `case`."""
    module = {"__name__": "reference.unit", "np": np}
    exec(f"def run(case):\n    {body}", module)
    return draw_large(spec(cases), seed, module["run"], **options)


def shapes(cases):
    return [case["X"].shape for case in cases]


def test_cases_do_not_depend_on_what_else_is_imported(tmp_path):
    literals = [number for step in range(1, 100) for number in (step / 101, 101 * step)]
    (tmp_path / "another_unit.py").write_text(f"LITERALS = {literals}")
    subprocess.run([sys.executable, "-c", DRAWING, tmp_path], cwd=ROOT, check=True)


def test_a_seed_decides_the_large_cases():
    first, again, other = (encode(large(regression_problems(), seed=seed)) for seed in "aab")
    assert first == again != other


@pytest.mark.parametrize("problems", [regression_problems, classification_problems])
def test_problems_grow_tall_and_wide_through_map_and_filter(problems):
    found = shapes(large(arguments(problems().map(dict).filter(bool), lam=0.5)))
    assert any(n > 2048 and n % 2 and m <= 5 for n, m in found)
    assert any(m > 24 and m > n for n, m in found)


@pytest.mark.parametrize("options", [{"full_rank": True}, {"rows": (6, 12)}])
def test_columns_outnumber_rows_only_where_the_author_allows_it(options):
    found = shapes(large(regression_problems(**options)))
    assert max(m for _, m in found) > 24
    assert all(n > m for n, m in found)


def test_large_problems_keep_their_promises():
    for case in large(classification_problems(full_rank=True, max_score=3, labels=(-1, 1))):
        assert np.linalg.cond(case["X"]) < 20
        assert np.abs(case["X"] @ case["theta"]).max() <= 3
        assert set(case["y"]) == {-1, 1}


@pytest.mark.parametrize(
    "cases",
    [
        regression_problems(rows=(3, 3), columns=2),
        regression_problems(rows=st.integers(2, 5), columns=st.integers(2, 5)),
        always_small(regression_problems()),
        arguments(w=vectors((4, 4)), steps=3, epochs=st.just(2), stride=st.integers(1, 3)),
        arguments(steps=always_small(st.integers(1, 3))),
        seeded(lambda numbers, n: {"w": numbers.reals(n)}, n=(1, 8)),
    ],
)
def test_what_is_fixed_or_the_authors_own_does_not_grow(cases):
    assert large(cases) == []


@pytest.mark.parametrize("name", ["steps", "max_iters", "num_epochs", "n_iter"])
def test_a_count_of_steps_is_long_once_and_never_zero(name):
    cases = large(arguments(regression_problems(), **{name: st.sampled_from([0, 0, 0, 1])}))
    *short, long = sorted(case[name] for case in cases)
    assert set(short) == {1}
    assert 200 < long < 300


def test_the_authors_own_sizes_take_part():
    sizes = arguments(n=growing((1, 3), tall=True), steps=growing(2, wide=(7, 7), long=9))
    found = {(case["n"] > 2000, case["steps"]) for case in large(sizes)}
    assert found == {(True, 2), (False, 7), (False, 9)}


@pytest.mark.parametrize(
    "body",
    [
        "assert len(case['w']) < 1000",
        "np.subtract.outer(case['w'], case['w']).sum()",
        "for _ in range(300): case['w'] * 2",
        "for _ in range(10 * len(case['w'])): pass",
    ],
)
def test_a_case_shrinks_if_the_reference_fails_or_loops_would_be_slow(body):
    assert 100 < max(len(case["w"]) for case in large(arguments(w=vectors()), body)) < 1000


def test_a_case_is_left_out_if_no_size_will_do():
    assert large(arguments(w=vectors()), "raise ValueError") == []
    assert large(arguments(w=vectors()), "while case: abs(0)") == []
    assert large(arguments(w=vectors()).filter(lambda case: len(case["w"]) <= 8)) == []


def test_a_random_optimizer_gets_identical_rows_where_orders_are_too_many():
    cases = large(
        arguments(regression_problems((2, 4)), steps=st.integers(1, 2)), identical_rows=True
    )
    alike = [case for case in cases if len(case["y"]) > 4 or case["steps"] > 2]
    assert len(alike) == 2
    assert all(len(np.unique(np.column_stack([c["X"], c["y"]]), axis=0)) == 1 for c in alike)


def test_values_repeat_even_off_the_grid():
    drawn = [case["w"] for case in draw(spec(arguments(w=vectors((3, 8)))), "seed", 100)]
    assert sum(len(set(w)) < len(w) and (w % 0.5).any() for w in drawn) >= 5


def test_numbers_off_the_grid_hold_no_tie_and_no_kink():
    cases = seeded(lambda numbers: {"x": numbers.reals(900), "y": numbers.reals(900)}, grid=False)
    for case in draw(spec(cases), "seed", 5):
        magnitudes = np.abs([*case["x"], *case["y"], 0, 0.5, 1])
        assert len(set(magnitudes)) == len(magnitudes)


def test_many_sizes_are_drawn_apart_from_each_other():
    sizes = dict.fromkeys("abcdefgh", (1, 2))
    cases = seeded(lambda numbers, **drawn: {"x": numbers.reals(2), **drawn}, **sizes)
    drawn = np.array([[case[name] for name in sizes] for case in draw(spec(cases), "seed", 60)])
    kept = (drawn[1:] == drawn[:-1]).mean()
    assert 0.4 < kept < 0.6
