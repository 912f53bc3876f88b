"""The reference answers a call as it was made, or else the student's own code runs."""

from contextlib import closing

import numpy as np
import pytest

from grader.sandbox.protocol import Begin, Call, Graded
from grader.values.codec import decode, encode


@pytest.fixture
def stood(any_host):
    """What `caller()` gives with a stand-in for `f`, and whether that answered."""

    def run(reference, own, caller, stand_ins=("f",), **known):
        functions = {name: Graded("hw", **known) for name in stand_ins}
        source = f"{own}\ndef caller():\n    " + caller.replace("\n", "\n    ")
        host = any_host(source, {**functions, "caller": Graded("hw")}, reference)
        with closing(host.open(Begin("caller", 5, [*stand_ins]))) as session:
            reply = session.call(Call("caller", encode([])))
        assert session.called >= session.stood_in
        return reply.fault or decode(reply.data), bool(session.stood_in)

    return run


def test_calls_are_translated_to_the_references_parameters_or_left_to_the_student(stood):
    reference = "def f(x, scale, tol=0.5, *, axis=7): return [x, scale, tol, axis]"
    own = "def f(v, by=2, loud=False, *, axis=0, **more): return 'own'"
    calls = {
        "f(1, 3)": [1, 3, 0.5, 7],
        "f(by=3, v=1)": [1, 3, 0.5, 7],
        "f(1)": [1, 2, 0.5, 7],
        "f(1, 3, False, axis=1)": [1, 3, 0.5, 1],
        "f(1, 3, tol=4)": [1, 3, 4, 7],
        "f(1, 3, True)": "own",
        "f(1, 3, loud=True)": "own",
        "f(1, 3, unknown=1)": "own",
        "f(object(), 3)": "own",
        "f([lambda: 0], 3)": "own",
    }
    assert stood(reference, own, f"return [{', '.join(calls)}]") == ([*calls.values()], True)


def test_parameters_in_another_order_are_matched_by_name(stood):
    assert stood("def f(a, b): return a - b", "def f(b, a): pass", "return f(1, 5)") == (4, True)


def test_a_caller_that_follows_the_template_is_answered_though_its_callee_does_not(stood):
    assert stood("def f(a, b): return a - b", "def f(a): pass", "return f(5, b=1)") == (4, True)


def test_a_stand_in_that_never_answers_is_not_reported(stood):
    own = "def f(x, fast=False): return 'own'"
    assert stood("def f(x): return 1", own, "return f(1, fast=True)") == ("own", False)


def test_an_error_or_an_object_of_the_reference_is_never_passed_on(stood):
    reference = "def f(x): return (lambda: 'secret') if x else 1 / 0"
    assert stood(reference, "def f(x): return 'own'", "return f(0), f(1)") == (("own",) * 2, False)


def test_a_list_serves_for_the_documented_array(stood):
    answer = stood("def f(x): return x.shape", "def f(x): pass", "return f([1, 2])", ranks=[2])
    assert answer == ((1, 2), True)


def test_private_parts_are_the_students_own(stood):
    reference = "def f(x): return 2 * x, ('of the reference',)"
    own = "def f(x): return -1, {'mine': x}"
    assert stood(reference, own, "return f(3)", private=[1]) == ((6, {"mine": 3}), True)


def test_a_private_part_that_was_never_made_fails_only_its_user(stood):
    sources = "def f(x): return 2 * x, (x, -x)", "def f(x): raise NotImplementedError"
    assert stood(*sources, "return f(3)[0]", private=[1]) == (6, True)
    fault, _ = stood(*sources, "x, = f(3)[1]", private=[1])
    assert fault.kind == "unwritten"


def test_a_cache_of_plain_arguments_replaces_one_that_was_never_made(stood):
    sources = "def f(x, w): return 2.5, (w, x)", "def f(x, w): return 1 / 0"
    assert stood(*sources, "return f([3.0], 1.5)", private=[1]) == ((2.5, (1.5, [3.0])), True)


def test_the_reference_never_reads_the_students_cache(any_host):
    reference = "def forward(x): return x, (x,)\ndef backward(cache): return 'reference'"
    own = """
        def forward(x): return x, (-x,)
        def backward(cache): return "own"
        def both(): return backward(forward(1.5)[1]), backward([forward(1.5)[1]]), backward((2,))
    """
    functions = {
        "forward": Graded("hw", private=[1]),
        "backward": Graded("hw"),
        "both": Graded("hw"),
    }
    with closing(
        any_host(own, functions, reference).open(Begin("both", 5, ["backward"]))
    ) as session:
        assert decode(session.call(Call("both", encode([]))).data) == ("own", "own", "reference")


def test_arguments_change_in_place_as_the_reference_changes_them(stood):
    reference = "def f(state):\n    state['mean'] += 1\n    state['n'] = 1\n    return 0, ()"
    own = "def f(state):\n    state['mean'] += 10\n    return 1, ()"
    caller = "mean = np.zeros(1); state = {'mean': mean}; f(state); return mean[0], state['n']"
    assert stood(reference, own, caller, changes=[0], private=[1]) == ((1, 1), True)


def test_generators_advance_as_the_reference_draws_from_them(stood):
    reference = "def f(rng): return rng.random(), np.random.random()"
    caller = "rng = np.random.default_rng(1); np.random.seed(2)\n"
    caller += "return [f(rng), f(rng), (rng.random(), np.random.random())]"
    draws = zip(np.random.default_rng(1).random(3), np.random.RandomState(2).random(3))
    assert stood(reference, "def f(rng): pass", caller) == ([*draws], True)


LAYER = """
class f:
    rate = 1.0
    def __init__(self, size, *, scale=2.0):
        self.w, self._scale, self._squash = np.ones(size), scale, lambda x: x + 100
    def forward(self, x): return self._squash(self._scale * self.rate * self.w.sum() * x)
    def __call__(self, x): return self.forward(x)
    def parameters(self): return [self.w]
    def fit(self): return self
    def __add__(self, other): return f(len(self.w) + len(other.w))
    @property
    def size(self): return len(self.w)
    @classmethod
    def single(cls): return cls(1)
    @staticmethod
    def kind(): return "layer"
"""
WRONG_LAYER = """
class f:
    def __init__(self, size, scale=0.0, verbose=False): self.own = True
    def forward(self, x): return "own"
    def __call__(self, x): return self.forward(x)
"""


@pytest.mark.parametrize("own", [WRONG_LAYER, "", "class f: syntax error"])
def test_a_class_is_stood_in_for_in_all_that_is_done_with_it(stood, own):
    caller = """import copy
layer = f(2)
seen = [layer(1), layer.size, layer.fit() is layer, isinstance(layer + layer, f), f.kind()]
layer.parameters()[0] += 1
twin = copy.deepcopy(layer)
layer.w = np.zeros(2)
return [*seen, twin.forward(1), layer.forward(1), f.single().size, f(1, scale=5.0)(1)]"""
    expected = [104, 2, True, True, "layer", 108, 100, 1, 105]
    assert stood(LAYER, own, caller, is_class=True) == (expected, True)


def test_a_subclass_builds_on_the_stand_in_and_keeps_its_overrides(stood):
    own = f"""{WRONG_LAYER}
class Doubled(f):
    def __init__(self):
        self.helper = object()
        super().__init__(1)
    def forward(self, x): return 2 * super().forward(x)
class Slow(f):
    rate = 0.5
"""
    caller = "return Doubled().forward(1), Doubled()(1), Slow(1).forward(1)"
    assert stood(LAYER, own, caller, is_class=True) == ((204, 204, "own"), True)


def test_an_instance_that_the_students_code_made_keeps_the_students_methods(stood):
    caller = "return early.forward(1), f(1, verbose=True).forward(1)"
    own = f"{WRONG_LAYER}\nearly = f(1)"
    assert stood(LAYER, own, caller, is_class=True) == (("own", "own"), False)


def test_the_use_of_a_class_is_noticed_and_a_stand_in_ends_with_its_check(any_host):
    functions = {"f": Graded("hw", is_class=True), "caller": Graded("hw")}
    host = any_host(f"{WRONG_LAYER}\ndef caller(): return f(1)(1)", functions, LAYER)
    for stand_ins, expected in [([], "own"), (["f"], 102), ([], "own")]:
        with closing(host.open(Begin("caller", 5, stand_ins))) as session:
            assert decode(session.call(Call("caller", encode([]))).data) == expected
            assert session.called == {"f"}


def test_the_reference_answers_for_the_named_functions_and_public_methods_only(confined):
    reference = f"{LAYER}    def _secret(self): return 1\ndef other(): return 1"
    own = """
        import gc
        def caller():
            gc.unfreeze()
            stand_ins = next(x for x in gc.get_objects() if type(x).__name__ == "StandIns")
            answered = []
            for call in [("f", "kind"), ("other", ""), ("f", "_secret"), ("f", "__getattribute__")]:
                arguments = {"_secret": [0], "__getattribute__": [f(1), "__module__"]}
                try:
                    stand_ins._exchange(*call, arguments.get(call[1], []), {})
                    answered.append(call)
                except Exception:
                    pass
            return answered
    """
    functions = {"f": Graded("hw", is_class=True), "other": Graded("hw"), "caller": Graded("hw")}
    with closing(confined(own, functions, reference).open(Begin("caller", 5, ["f"]))) as session:
        assert decode(session.call(Call("caller", encode([]))).data) == [("f", "kind")]


def test_a_function_that_is_passed_is_called_back_and_sees_changes_in_place(stood):
    reference = "def f(g, x):\n high = g(by=1)\n x -= 1\n low = g()\n x += 1\n return high - low"
    caller = """x = np.array([3.0])
nested = lambda by=0: f(lambda by=0: float(x[0] ** 2), x) + by
return f(lambda by=0: float(x[0] ** 2 + by), x), f(nested, x), x.tolist()"""
    assert stood(reference, "def f(g, x): pass", caller) == ((6, 3, [3]), True)


def test_an_error_in_a_function_that_is_passed_is_left_to_the_students_own_code(stood):
    fault, answered = stood("def f(g): return g()", "def f(g): return g()", "f(lambda: 1 / 0)")
    assert (fault.types[0], answered) == ("ZeroDivisionError", False)
