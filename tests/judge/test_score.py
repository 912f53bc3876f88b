"""A loss is in proportion to the fault, and junk or memorized answers earn nothing."""

import pickle

import pytest
from msgspec.structs import replace

from grader.judge.score import blank_rows
from grader.values.codec import decode
from tests.assorted import share
from tests.support import lead, losers, write_files

DESCEND = """
    def descend(w, X, y, lr, steps):
        for _ in range(steps):
            w = w - lr * X.T @ (X @ w - y) / len(y)
            loss = _loss(w, X, y)
        return {}
"""


def test_a_right_part_keeps_its_share(assorted):
    result = assorted(
        "_solve = solve\ndef solve(X, y): return _solve(X, y)[0], 2 * _solve(X, y)[1]"
    )
    assert share(result, "solve") == pytest.approx(0.5, abs=0.05)
    assert lead(result, "solve").headline.startswith("Your w is right. Your loss is exactly twice")


def test_failing_only_at_an_edge_costs_at_most_a_quarter(assorted):
    result = assorted(DESCEND.format("w, loss"))
    assert 0.75 <= share(result, "descend") < 0.8
    assert "wrong only when steps is 0" in lead(result, "descend").headline


def test_so_does_a_crash_at_an_edge(assorted):
    result = assorted(
        "import os" + DESCEND.format("(w, loss) if steps else os._exit(0)").replace("\n    ", "\n")
    )
    assert 0.75 <= share(result, "descend") < 0.8


def test_so_does_being_too_slow_for_a_large_case(assignment, grade, monkeypatch):
    for check in assignment.bank.checks:
        if check.title == "l1_penalty matches the reference":
            for call in filter(lambda call: call.seconds, check.trial.calls):
                monkeypatch.setattr(call, "seconds", 0.3)
    slow = "def l1_penalty(w):\n    while len(w) > 20: pass\n    return np.abs(w).sum()"
    row = lead(grade(["l1_penalty"], regularizers=slow), "l1_penalty")
    assert row.score == 0.75 * row.max_score
    assert "only on a large input" in row.headline


def test_too_little_precision_costs_at_most_a_fifth(assorted):
    result = assorted("""
        def energy_gradients(W, b): return (2 * W).astype(np.float32), (3 * b**2).astype(np.float32)
        def energy(W, b): return float(np.float32((W**2).sum() + (b**3).sum()))
    """)
    for function in ("energy", "energy_gradients"):
        assert 0.8 - 1e-6 <= share(result, function) < 0.9
        assert lead(result, function).mistake == "precision"


def test_a_cost_that_falls_on_one_part_is_said_to(assorted):
    result = assorted("""
        def energy_gradients(W, b): return 2 * W, 3 * b**2 * (1 + 1e-6)
        def descend(w, X, y, lr, steps):
            loss = 0.0
            for _ in range(steps):
                w = w - lr * X.T @ (X @ w - y) / len(y)
                loss = _loss(w, X, y)
            return w, loss
    """)
    assert "20% of the points for second part" in lead(result, "energy_gradients").headline
    assert "Your loss is right on all ordinary inputs" in lead(result, "descend").headline


def test_junk_earns_nothing_from_an_edge_or_from_a_part_that_needs_no_work(assorted):
    result = assorted("""
        def descend(w, X, y, lr, steps): return w, _loss(w, X, y)
        def shifted(x): return x, x
        def centered(x): return x, 0.0
    """)
    assert [share(result, name) for name in ("descend", "shifted", "centered")] == [0, 0, 0]


def test_a_table_of_the_handouts_answers_earns_nothing(assignment, grader, tmp_path):
    """It falls back on zeros or on its first argument, whichever has the usual shape."""
    table, source = (
        {},
        "import pickle, numpy as np\nTABLE = pickle.load(open('table.data', 'rb'))\n",
    )
    for check in assignment.bank.public().checks:
        for case in check.trial.cases:
            if hasattr(case, "call"):
                key = check.function, pickle.dumps([repr(a) for a in decode(case.call.arguments)])
                table[key] = case.expected.value
    for name in assignment.bank.functions:
        source += (
            f"def {name}(*a):\n"
            f"    return TABLE.get(({name!r}, pickle.dumps([repr(item) for item in a])), a[0])\n"
        )
    write_files(tmp_path, {"homework.py": source, "table.data": pickle.dumps(table)})
    result = grader.grade(grader.read(tmp_path), find_repairs=False)
    assert result.score == 0
    assert lead(result, "sigmoid").mistake == "only-public-cases"
    # Its gradient check fails outright, and an honest bug would look the same.
    assert lead(result, "nll_gradient").mistake != "only-public-cases"
    assert "look its answers up" in result.staff_notes[0]


def test_a_bug_that_only_hidden_cases_meet_leaves_the_visible_rows_alone(assignment, grade):
    hidden = next(
        c for c in assignment.bank.checks if c.key == ("q_norm matches the reference", "hidden")
    )
    w = max((decode(call.arguments)[0] for call in hidden.trial.calls[:60]), key=len).tolist()
    result = grade(
        regularizers=f"_q = q_norm\ndef q_norm(w, q): return _q(w, q) + (list(w) == {w})"
    )
    assert [row.hidden for row in result.rows if row.outcome != "passed"] == [True]
    assert "hidden ones fail for q_norm" in result.staff_notes[0]


def test_a_bug_in_a_helper_costs_only_the_dearest_function(assorted):
    result = assorted("def _loss(w, X, y): return np.mean((X @ w - y) ** 2)")
    assert len(losers(result)) == 1
    assert losers(result) < {"descend", "solve"}
    assert any("charged there, not here" in row.output for row in result.rows)


def test_a_bug_in_a_later_function_that_an_earlier_one_wraps_costs_once(assorted):
    result = assorted("""
        def count_and_mean(x): return 10**14 * len(x), float(np.mean(shifted(x)[0]) - 1)
        def shifted(x): return x - 1, x
    """)
    assert len(losers(result)) == 1


def test_the_function_that_is_charged_for_anothers_bug_shows_its_line(assorted):
    result = assorted("""
        def forward(x):
            cache = (x,)
            x -= 1
            return np.tanh(x + 1), cache
    """)
    assert losers(result) == {"backward"}
    row = lead(result, "backward")
    assert "x -= 1" in row.output
    assert row.output.count("Look at") == 1
    assert row.repair.old == "x -= 1"


def test_a_repair_cures_nothing_that_is_not_written(assorted):
    result = assorted("""
        def _loss(w, X, y): return np.mean((X @ w - y) ** 2)
        def descend(w, X, y, lr, steps): return w, _loss(w, X, y)
        def ranks(items): return shifted(items)
        def shifted(x): return x, x
    """)
    assert [share(result, name) for name in ("descend", "ranks", "shifted")] == [0, 0, 0]
    assert share(result, "solve") < 1


def test_a_share_or_a_weight_may_be_zero(assignment):
    settings = replace(assignment.settings, weights={"sigmoid": 0})
    settings.shares = replace(settings.shares, conventions=0)
    rows = blank_rows(assignment.bank, settings)
    free = [row for row in rows if not row.max_score]
    assert free == [row for row in rows if row.kind == "conventions" or row.function == "sigmoid"]
    assert sum(row.max_score for row in rows) == 100


def test_fixed_points_leave_a_functions_other_rows_in_proportion(assignment):
    def worth(bank):
        return {row.name: row.max_score for row in blank_rows(bank, assignment.settings)}

    title = "nll matches the reference"
    units = [
        replace(unit, checks=[replace(c, points=5) if c.title == title else c for c in unit.checks])
        for unit in assignment.bank.units
    ]
    bank = replace(assignment.bank, units=units)
    before, after = worth(assignment.bank), worth(bank)
    assert after[title] == 2.5
    assert sum(after.values()) == 100
    assert all(abs(after[name] - before[name]) <= 0.5 for name in before if title not in name)
