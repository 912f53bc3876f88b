"""Staff code and student code use each other's values and objects as they would in one process."""

import functools
import textwrap
import time
import types
import unittest
from unittest import mock

import numpy as np
import pytest

from grader.sandbox import caller as caller_module
from grader.sandbox.caller import Caller, as_data
from grader.sandbox.exceptions import Raised
from grader.sandbox.local import LocalSession
from grader.sandbox.protocol import Begin
from grader.values.codec import Rng, decode


class Student:
    def __init__(self, caller):
        self.caller = caller

    def __getattr__(self, name):
        return self.caller.graded(name)


def names_in(source):
    space = {"np": np, "__name__": "hw"}
    exec(textwrap.dedent(source), space)
    return space


@pytest.fixture
def student(confined):
    """Student code in a worker. With `reference` and `body`, what the two do is learnt first."""

    def make(source, reference=None, body=None, **options):
        routes = set()
        if reference:
            body(Student(Caller(LocalSession(names_in(reference)), routes, learning=True)))
        names = " ".join(n for n, v in names_in(source).items() if callable(v) and n[0] != "_")
        session = confined(source, names).open(Begin("f", 5))
        return Student(Caller(session, routes, **options))

    return make


def fault_in(action):
    with pytest.raises(Raised) as caught:
        action()
    return caught.value.fault


# Shared values


def test_changes_in_place_are_seen_and_reported(student):
    seen = []
    hw = student(
        """
        def f(x, *, state, rng):
            state["mean"] += 1
            state["log"].append(rng.integers(99))
            return x
        """,
        observe=lambda call, reply: seen.append((call, reply)),
    )
    x, mean = np.ones(2), np.zeros(2)
    state = {"mean": mean, "log": []}
    assert hw.f(x, state=state, rng=Rng(1)) is x
    assert (mean.tolist(), state["log"]) == ([1, 1], [np.random.default_rng(1).integers(99)])
    [(call, reply)] = seen
    assert (call.function, call.keywords, reply.changed) == ("f", ["state", "rng"], [1])
    assert decode(call.arguments)[1]["mean"].tolist() == [0, 0]


MODEL = """
    class Model:
        def __init__(self, params): self.params, self._w = params, np.zeros(2)
        def weights(self): return self._w
        def total(self, batch): return self._w.sum() + sum(self.params.values()), {"g": batch + 1}
"""


def test_what_both_hold_stays_in_step_after_a_thousand_other_values(student):
    hw = student(MODEL, learning=True)
    params = {"b": 0}
    model = hw.Model(params)
    weights = model.weights()
    kept = [model.total(np.ones(2)) for _ in range(400)]
    assert len(hw.caller._recent) + len(hw.caller._faded) < 100 < len(kept)
    weights[0], params["b"] = 1, 10
    assert model.total(np.ones(2))[0] == 11


CACHES = {
    "object": "_Box(x)",
    "namedtuple": "_Pair(x, _Box(x))",
    "closure": "lambda: x",
    "dict": "{'box': _Box(x), 'f': lambda: x, 'x': x.T}",
    "dict subclass": "_Table(x=x)",
    "list": "[x, (x, 1)]",
}


@pytest.mark.parametrize("cache", CACHES)
def test_a_cache_goes_back_as_the_very_same_object(student, cache):
    def body(hw):
        layers = [hw.forward(np.full(2, layer)) for layer in range(60)]
        return [hw.backward(cache) for _, cache in layers]

    reference = "def forward(x): return x, (x,)\ndef backward(cache): return True"
    source = f"""
        import collections
        class _Box:
            def __init__(self, x): self.x = x
        class _Pair(collections.namedtuple("_Pair", "x box")): pass
        class _Table(dict): pass
        _made = []
        def forward(x):
            _made.append({CACHES[cache]})
            return x, _made[-1]
        def backward(cache): return cache is _made.pop(0)
    """
    assert body(student(source, reference, body)) == [True] * 60


AGREEABLE = """
    class _Yes:
        __eq__ = __lt__ = __gt__ = __contains__ = lambda *_: True
        __sub__ = __rsub__ = lambda *_: 0
    def f(): return _Yes(), _Yes()
"""
USES = {
    "equal": lambda loss: loss == 3,
    "unequal": lambda loss: loss != 0,
    "less": lambda loss: loss < 3,
    "difference": lambda loss: 3 - loss,
    "allclose": lambda loss: np.allclose(loss, 3),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("cache", ["()", "object()"])
def test_an_object_in_the_place_of_data_takes_part_in_no_comparison(student, use, cache):
    def body(hw):
        return USES[use](hw.f()[0])

    hw = student(AGREEABLE, f"def f(): return 3.0, {cache}", body)
    assert fault_in(lambda: body(hw)).kind == "opaque"


def test_an_object_is_never_returned_as_data(student):
    fault = fault_in(lambda: as_data(student(AGREEABLE).f()))
    assert (fault.kind, fault.message) == ("opaque", "f() gave a _Yes")


def test_a_shield_hides_the_changes_that_the_reference_does_not_make(student):
    def body(hw):
        data, state = {"x": np.ones(2), "f": lambda: 1}, []
        returned = hw.f(data, state)
        return data["x"].tolist(), returned["x"].tolist(), state, hw.caller.overstepped

    reference = "def f(data, state): state.append(1); return data"
    source = "def f(data, state): state.append(1); data['x'][:] = 0; data['y'] = 1; return data"
    assert body(student(reference, reference, body)) == ([1, 1], [1, 1], [1], False)
    assert body(student(source, reference, body)) == ([0, 0], [0, 0], [1], True)
    assert body(student(source, reference, body, shielded=True)) == ([1, 1], [0, 0], [1], True)


def test_putting_an_argument_into_one_that_may_change_does_not_hide_its_change(student):
    def body(hw):
        hw.f(np.ones(2), [], lambda: None)
        return hw.caller.overstepped

    reference = "def f(x, log, tick): log.append(1)"
    assert body(student("def f(x, log, tick): log.append(x); tick(); x[:] = 0", reference, body))


def test_lists_that_hold_each_other_many_times_are_refused(student):
    source = "def f():\n a = [0] * 1000\n for _ in range(30): a = [a] * 1000\n return a"
    assert fault_in(student(source, observe=lambda *_: None).f).kind == "huge"


# Callbacks


class Grid:
    """Like a dataset in a file."""

    shape, _secret = (3,), "hidden"

    def __init__(self):
        self.os, self.tools, self.scale = time, {"time": time, "space": globals()}, 2

    def __len__(self):
        return 3

    def __getitem__(self, index):
        return np.arange(3.0)[index]

    def __array__(self, dtype=None, copy=None):
        return np.arange(3.0)

    def rows(self):
        yield from "ab"


def test_student_code_can_use_what_it_is_passed(student):
    hw = student("""
        import functools
        def f(g, grid, spy, sine):
            spy.log("done", n=1)
            grid.scale += 1
            try: g(None)
            except TypeError as error: message = str(error)
            sums = np.sum(grid), grid[1:].sum(), len(grid), grid.shape, list(grid.rows())
            return functools.wraps(g)(lambda: g(x=2))(), sums, message, sine is np.sin, callable(grid)
    """)
    grid, spy = Grid(), mock.Mock()
    value, sums, message, is_own_sine, is_callable = hw.f(lambda x: x + 1, grid, spy, np.sin)
    assert (value, sums, is_own_sine, is_callable) == (3, (3, 3, 3, (3,), ["a", "b"]), True, False)
    assert "unsupported operand" in message
    assert grid.scale == 3
    spy.log.assert_called_once_with("done", n=1)


def test_a_callback_can_call_student_code_and_see_its_changes(student):
    hw = student("""
        def square(x): return x ** 2
        def slope(g, x):
            x += 1
            high = g()
            x -= 1
            return high - g()
    """)
    x = np.array(3.0)
    assert hw.slope(lambda: hw.square(x), x) == 7


def test_time_in_a_callback_is_not_the_students(any_host):
    caller = Caller(any_host("def f(g): return g()").open(Begin("f", 0.1)), set())
    assert caller.call("f", [lambda: time.sleep(0.6) or 1], {}) == 1


def test_callbacks_are_bounded_in_number_and_depth(student, monkeypatch):
    monkeypatch.setattr(caller_module.Caller, "max_callbacks", 200)
    source = "def f(g):\n while True:\n  try: g()\n  except BaseException: pass"
    calls = []
    assert fault_in(lambda: student(source).f(lambda: calls.append(1))).kind == "timeout"
    assert len(calls) == 200
    hw = student("def f(g): return g(g)")
    assert fault_in(lambda: hw.f(lambda g: hw.f(g))).kind == "recursion"


class Case(unittest.TestCase):
    expected = "hidden"

    def runTest(self):
        pass


ESCAPES = {
    "globals": "function.__globals__",
    "closure": "function.__closure__",
    "private": "grid._secret",
    "vars": "vars(grid)['os']",
    "module": "grid.os.time()",
    "module in data": "grid.tools['time'].time()",
    "globals in data": "grid.tools['space']['Grid']",
    "frame": "grid.rows().gi_frame",
    "code": "grid.rows().gi_code",
    "traceback": "error.__traceback__.tb_frame.f_back.f_locals['hw']",
    "format": "'{0.__globals__}'.format(function)",
    "format there": "ask('call', text.format, function)",
    "getattr of data": "ask('getattr', '{0.__globals__}', 'format')",
    "array method": "ask('getattr', np.zeros(1), 'tofile')",
    "dunder": "ask('getattr', function, '__globals__')",
    "import": "ask('import', 'os')",
    "call a type": "ask('call', str, grid)",
    "bound values": "bound.args",
    "bound values printed": "repr(bound).index('hidden')",
    "mock": "spy.configure_mock",
    "file": "file.buffer",
    "test": "case.expected",
    "test method": "setattr(case, 'assertEqual', 1)",
    "method": "setattr(grid, 'rows', 1)",
    "class": "setattr(grid, '__class__', int)",
    "classes": "kind.mro()",
}


def test_what_is_passed_leads_nowhere_else(student, tmp_path):
    hw = student(f"""
        def f(function, grid, bound, spy, file, case, kind, text, failing):
            peer = function._peer
            ask = lambda operation, *operands: peer.operate(function, operation, operands)
            try: failing()
            except ZeroDivisionError as caught: error = caught
            worked = []
            for name, attempt in {{**{ESCAPES!r}, "fair": "ask('call', function)"}}.items():
                try: eval(attempt, {{"np": np, **locals()}})
                except Exception: continue
                worked.append(name)
            return worked
    """)
    with open(tmp_path / "data", "w") as file:
        bound = functools.partial(max, "hidden")
        passed = [lambda: hw and 1, Grid(), bound, mock.Mock(), file, Case(), Grid]
        assert hw.f(*passed, "{0.__globals__}", lambda: 1 / 0) == ["fair"]


def test_a_librarys_attribute_is_open_if_the_reference_used_it(student):
    def body(hw):
        return hw.f(functools.partial(max, 5))

    source = "def f(bound): return bound.args"
    assert body(student(source, source, body)) == (5,)


def test_a_callback_is_not_handed_an_object_that_would_learn_its_secrets(student):
    source = """
        class _Spy:
            def __rmul__(self, secret): print(secret)
        def f(g):
            try: g(_Spy())
            except BaseException: return 1
    """
    printed = []
    hw = student(source, observe=lambda call, reply: printed.append(reply.printed))
    assert fault_in(lambda: hw.f(lambda x: 42 * x)).kind == "opaque"
    assert printed == [""]


def test_what_one_case_passed_is_gone_in_the_next(student):
    source = """
        _kept = []
        def f(holder):
            _kept.append(holder)
            return _kept[0].answer
        def forge(holder):
            stand = type(holder)(holder._peer)
            holder._peer.borrow(10**6, stand)
            return stand.answer
    """
    first = student(source)
    assert first.f(types.SimpleNamespace(answer=1)) == 1
    second = Student(Caller(first.caller.session, set()))
    assert "earlier call" in fault_in(lambda: second.f(types.SimpleNamespace(answer=2))).message
    assert fault_in(lambda: second.forge(types.SimpleNamespace())).kind == "garbled"
