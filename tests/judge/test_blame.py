"""Blame as a pure function, played against simulated submissions without any process."""

from hypothesis import given, settings
from hypothesis import strategies as st

from grader.judge.blame import Observation, blame, first_causes, reachable

NAMES = "abcdef"
subsets = st.frozensets(st.sampled_from(NAMES))
any_calls = st.fixed_dictionaries(dict.fromkeys(NAMES, subsets))
# Here a function calls only earlier ones, so there is no circle.
layered_calls = any_calls.map(lambda calls: {f: {g for g in calls[f] if g < f} for f in calls})


def run(function, calls, bugs, stand_ins):
    """The failure of a function's check, or None. It fails if it runs any code with a bug."""
    own = {name: callees for name, callees in calls.items() if name not in stand_ins}
    called = reachable(own, calls[function])
    if bugs & (called - stand_ins | {function}):
        return Observation(function, frozenset(called - {function}), stand_ins)
    return None


def settle(calls, bugs, order=NAMES):
    """Who is charged in the end, and each rerun with the stand-ins that it had."""
    latest = {name: run(name, calls, bugs, frozenset()) for name in order}
    charged, reruns = frozenset(), []
    while True:
        failures = list(filter(None, latest.values()))
        charged, due = blame(failures, charged)
        if not due:
            assert charged == {failure.function for failure in failures}
            return charged, reruns
        for function in (failures[index].function for index in due):
            latest[function] = run(function, calls, bugs, charged)
            reruns.append((function, charged))
        assert len(reruns) <= len(NAMES) ** 2


@given(layered_calls, subsets)
def test_exactly_the_functions_with_a_bug_are_charged(calls, bugs):
    assert settle(calls, bugs)[0] == bugs


@given(layered_calls, subsets)
def test_a_caller_is_run_again_only_once(calls, bugs):
    rerun = [function for function, _ in settle(calls, bugs)[1]]
    assert len(rerun) == len(set(rerun))


@settings(max_examples=300)
@given(any_calls, subsets)
def test_no_bug_goes_free_and_only_a_circle_costs_more(calls, bugs):
    charged, _ = settle(calls, bugs)
    assert bugs <= charged
    assert all(name in reachable(calls, calls[name]) for name in charged - bugs)


@given(any_calls, subsets)
def test_a_function_never_runs_once_it_has_a_stand_in(calls, bugs):
    assert all(function not in stand_ins for function, stand_ins in settle(calls, bugs)[1])


@given(any_calls, subsets, st.permutations(NAMES))
def test_the_order_of_the_checks_does_not_matter(calls, bugs, order):
    assert settle(calls, bugs, order)[0] == settle(calls, bugs)[0]


@given(layered_calls, subsets)
def test_without_stand_ins_only_real_bugs_are_named_as_causes(calls, bugs):
    failures = list(filter(None, (run(name, calls, bugs, frozenset()) for name in NAMES)))
    for failure, causes in zip(failures, first_causes(failures)):
        assert causes <= bugs
        assert causes or failure.function in bugs


def test_in_a_circle_the_function_that_also_fails_alone_is_charged():
    failures = [
        Observation("a", frozenset("b")),
        Observation("b", frozenset("a")),
        Observation("b", frozenset()),
    ]
    assert blame(failures) == ({"b"}, [0])
