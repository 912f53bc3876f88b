"""The body of a check sees what student code does to its arguments, and is not fooled by it."""

from types import SimpleNamespace

import numpy as np

from grader import close, holds, matches
from grader.sandbox.local import LocalSession
from grader.sandbox.protocol import Begin
from tests.sandbox.conftest import confined, server  # noqa: F401


def energy(x):
    return float(x @ x)


def by_formula(student, x):
    """energy is the sum of squares."""
    assert close(student.energy(x), x @ x), "It is another number."


def leaves_alone(student, x):
    """energy leaves x alone."""
    before = x.copy()
    student.energy(x)
    assert (x == before).all(), "It changed x."


def repeats_with_a_seed(student, x):
    """energy draws from NumPy's global generator only."""
    np.random.seed(3)
    student.energy(x)
    assert np.random.random() == np.random.RandomState(3).random(), "It drew a number."


def claims(body, session):
    spec = holds(energy, examples=[{"x": np.array([1.0, 2.0])}])(body)
    reference = SimpleNamespace(session=lambda: LocalSession({"energy": energy}), given={})
    verdict = spec.prepare(list(spec.examples), reference).judge(session)
    return [case.claim for case in verdict.cases if case.claim], verdict.breach


def session_of(host):
    return host.open(Begin("energy", 5))


def test_zeroing_an_argument_does_not_make_a_formula_agree(confined):  # noqa: F811
    host = confined("def energy(x):\n    x[:] = 0\n    return 0.0", "energy")
    assert claims(by_formula, session_of(host))[0] == ["It is another number."]
    assert claims(leaves_alone, session_of(host))[0] == ["It changed x."]


def test_a_harmless_change_costs_only_the_convention(confined):  # noqa: F811
    host = confined("def energy(x):\n    x *= -1\n    return x @ x", "energy")
    failed, breach = claims(by_formula, session_of(host))
    assert (failed, breach.changed) == ([], 0)


def test_a_body_that_sets_a_seed_shares_the_generator(confined):  # noqa: F811
    for draws, failed in ("0", []), ("np.random.random()", ["It drew a number."]):
        host = confined(f"def energy(x): return {draws}", "energy")
        assert claims(repeats_with_a_seed, session_of(host))[0] == failed


class Line:
    def __init__(self):
        self.params = {"slope": 0.0, "offset": 0.0}

    def at(self, x):
        return self.params["slope"] * x + self.params["offset"]


def takes_its_parameters(student):
    """Line uses its parameters."""
    line = student.Line()
    line.params["slope"] = 2.0
    line.params["offset"] = 1.0
    assert line.at(3.0) == 7, "It is another number."


def test_an_attribute_that_the_body_fills_is_printed_with_its_contents():
    spec = holds(Line)(takes_its_parameters)
    reference = SimpleNamespace(session=lambda: LocalSession({"Line": Line}), given={})
    trial = spec.prepare([{}], reference)
    assert trial.call_text(trial.judge(reference.session()).cases[0]).splitlines() == [
        "line = Line()",
        "line.params = {'slope': 2.0, 'offset': 1.0}",
        "line.at(3.0)",
    ]


class Product:
    """A layer that is only a namespace for its functions."""

    @staticmethod
    def forward(x, w):
        return x * w, (x, w)

    @staticmethod
    def backward(dout, cache):
        x, w = cache
        dx, dw = dout * w, dout * x
        return dx, dw


def passes_on_the_gradients(student, x):
    """Product.backward gives the gradients."""
    return student.Product.backward(2.0, student.Product.forward(x, 3.0)[1])


def test_a_static_method_is_reached_printed_and_named_without_an_instance():
    spec = matches(Product)(passes_on_the_gradients)
    reference = SimpleNamespace(
        session=lambda: LocalSession({"Product": Product}),
        given={},
        approximations_in=lambda functions: [],
    )
    trial = spec.prepare([{"x": 1.0}, {"x": 5.0}], reference)
    [first, _] = trial.judge(reference.session()).cases
    assert trial.call_text(first).splitlines() == [
        "result3 = Product.forward(1.0, 3.0)",
        "Product.backward(2.0, result3[1])",
    ]
    assert [part.name for part in trial.parts] == ["dx", "dw"]
