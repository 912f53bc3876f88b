"""Every sort of result and argument, from the author's check to the student's row."""

from types import SimpleNamespace

import pytest

from grader import compare
from grader.values import tree
from grader.values.tree import leaves
from tests.assorted import share
from tests.support import lead, losers


def test_other_correct_code_earns_full_marks(assorted):
    result = assorted("""
        from collections import namedtuple
        Cache = namedtuple("Cache", "out")
        def softmax32(x): return np.exp(x) / np.exp(x).sum()
        def subsets(n): return math.factorial(n) // math.factorial(n // 2) // math.factorial(n - n // 2)
        def centered(x):
            values = [item - sum(x) / len(x) for item in x]
            return values, math.fsum(values) / len(x)
        def dft(x):
            n = np.arange(len(x))
            return np.exp(-2j * np.pi * np.outer(n, n) / len(x)) @ x
        def masked(x, *, unused=None, scale): return [-math.inf if v > 0 else v * scale for v in x]
        def forward(x): return np.tanh(x), Cache(np.tanh(x))
        def backward(dout, cache): return dout * (1 - cache.out**2)
    """)
    assert (losers(result), result.score) == (set(), 100)


def test_wrong_code_of_each_sort_loses(assorted):
    result = assorted("""
        def softmax32(x): return np.exp(x) / np.exp(x).sum() * 1.0005
        def subsets(n): return math.comb(n, n // 2) + 1
        def count_and_mean(x): return 10**14 * len(x), 999.0
        def dft(x): return np.fft.fft(x).conj()
        def masked(x, *, scale): return np.where(x > 0, -1e9, scale * x)
        def ranks(items): return [0, *sorted(items)]
    """)
    for function in ("softmax32", "subsets", "dft", "masked", "ranks"):
        assert share(result, function) == 0
    assert "precision" not in lead(result, "subsets").output
    assert "Your count is right. Your mean is 999" in lead(result, "count_and_mean").output
    assert "array" not in lead(result, "ranks").output


def test_an_argument_that_must_change_is_part_of_the_result(assorted):
    result = assorted("def track(x, state): return x - (0.9 * state['mean'] + 0.1 * x.mean())")
    assert losers(result) == {"track"}
    assert share(result, "track") == pytest.approx(0.5, abs=0.05)
    assert "state after the call" in lead(result, "track").headline


def test_each_gradient_of_a_tuple_is_held_against_its_own_argument(assorted):
    result = assorted("def energy_gradients(W, b): return 2 * W, 3 * b")
    rows = [row for row in result.rows if row.function == "energy_gradients"]
    assert [row.outcome for row in rows if row.kind == "property"] == ["failed", "failed"]


def test_points_on_a_check_are_exact_and_the_others_share_the_rest(assorted):
    result = assorted()
    rows = [row for row in result.rows if row.function == "energy_gradients"]
    assert [row.max_score for row in rows] == [3, 3, 1.5, 1.5, 0]
    assert result.max_score == 100


def test_an_argument_that_may_change_is_the_students_choice(assorted):
    in_place = "def stepped(w, options):\n    w -= options['rate']\n    return w"
    assert not losers(assorted(in_place))
    result = assorted("def stepped(w, options): return w - options.pop('rate')")
    assert "It changes the caller's options" in lead(result, "stepped").headline


def test_an_option_in_a_dict_can_be_at_an_edge(assorted):
    result = assorted("def trimmed(x, options): return 2 * x[options['cut'] : -options['cut']]")
    assert share(result, "trimmed") == pytest.approx(0.75, abs=0.05)
    assert "options['cut'] is 0" in lead(result, "trimmed").headline


def test_a_cache_is_printed_by_name(assorted):
    output = lead(assorted("def backward(dout, cache): return dout"), "backward").output
    assert "result1 = forward(" in output
    assert "result1[1]" in output


def test_a_part_of_another_shape_is_named(assorted):
    result = assorted("def energy_gradients(W, b): return 2 * W, 3 * b[None] ** 2")
    assert "your second part has shape (1, 2)" in lead(result, "energy_gradients").headline


def test_a_stand_in_is_not_said_to_have_made_the_cache(assorted):
    result = assorted("def forward(x): return np.cos(x) + len(x), (np.sin(x),)")
    assert "its cache is your own, so the cause may lie there" in lead(result, "backward").headline


def test_preparing_a_case_walks_its_result_a_fixed_number_of_times(monkeypatch):
    def words(n):
        return [f"w{index}" for index in range(n)]

    def walks(n):
        calls = []
        monkeypatch.setattr(tree, "leaves", lambda value: calls.append(1) or leaves(value))
        spec = compare(words, examples=[{"n": n}])
        monkeypatch.setattr(type(spec), "run_reference", lambda self, case, _: words(**case))
        spec.prepare([{"n": n}], SimpleNamespace(approximations_in=lambda names: []))
        return len(calls)

    assert 0 < walks(40) == walks(4)
