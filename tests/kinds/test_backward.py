"""`gradient` holds a backward pass against the slopes of the student's own forward pass."""

import collections
from types import SimpleNamespace

import numpy as np
import pytest

from grader import AuthorError, gradient
from grader.sandbox.local import LocalSession


def forward(x, w, labels):
    return np.tanh(x @ w), (x, w)


def backward(dout, cache):
    x, w = cache
    inner = dout / np.cosh(x @ w) ** 2
    return inner @ w.T, x.T @ inner


def without_cache(dout, x, w):
    return backward(dout, (x, w))


def cases(convert=lambda array: array):
    numbers = np.random.default_rng(0)
    shapes = {"x": (3, 2), "w": (2, 2)}
    return [
        {name: convert(numbers.normal(size=shape)) for name, shape in shapes.items()}
        | {"labels": np.arange(3)}
        for _ in range(3)
    ]


def prepared(spec, drawn, **functions):
    reference = SimpleNamespace(session=lambda: LocalSession(functions))
    return spec.prepare([spec.used(case) for case in drawn], reference)


def verdict_of(trial, **functions):
    session = LocalSession(functions)
    session.submit(trial.calls)
    return trial.judge(session)


@pytest.fixture(scope="module")
def trial():
    return prepared(
        gradient(backward, forward, "cases"), cases(), forward=forward, backward=backward
    )


def test_a_cache_of_the_students_own_design_is_handed_back(trial):
    Saved = collections.namedtuple("Saved", "out gradients")

    def own_forward(x, w, labels):
        return np.tanh(x @ w), Saved(None, lambda dout: list(backward(dout, (x, w))))

    assert not verdict_of(trial, forward=own_forward, backward=lambda d, c: c.gradients(d)).wrong


WRONG = {
    "ignores the upstream gradient": (lambda d, c: backward(np.ones_like(d), c), "x does not fit"),
    "a thousandth off": (lambda d, c: (backward(d, c)[0], backward(d, c)[1] * 1.001), "w does not"),
    "one is missing": (
        lambda d, c: (backward(d, c)[0], None),
        "w, or the result of forward, lacks",
    ),
}


@pytest.mark.parametrize("mistake", WRONG)
def test_a_wrong_gradient_is_named(trial, mistake):
    wrong, words = WRONG[mistake]
    verdict = verdict_of(trial, forward=forward, backward=wrong)
    assert verdict.wrong == [0, 1, 2]
    evidence = trial.evidence(verdict, 0)
    assert f"with respect to {words}" in evidence.summary
    exec(evidence.call, space := {"np": np, "forward": forward, "backward": backward})
    assert space["out"].shape == (3, 2)


def test_a_backward_pass_may_take_the_arguments_again():
    functions = {"forward": forward, "without_cache": without_cache}
    trial = prepared(gradient(without_cache, forward, "cases"), cases(), **functions)
    assert [varied.name for varied in trial.cases[0].varied] == ["x", "w"]
    assert not verdict_of(trial, **functions).wrong


def test_a_reference_with_one_wrong_gradient_is_refused():
    def half_right(dout, cache):
        return backward(dout, cache)[0], cache[1]

    with pytest.raises(AuthorError, match="does not fit the slopes"):
        prepared(
            gradient(backward, forward, "cases"), cases(), forward=forward, backward=half_right
        )


def test_an_autograd_function_is_its_own_forward_pass():
    torch = pytest.importorskip("torch")

    def product(factor):
        class Product(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, w):
                ctx.save_for_backward(x, w)
                return x @ w

            @staticmethod
            def backward(ctx, upstream):
                x, w = ctx.saved_tensors
                return upstream @ w.T, factor * x.T @ upstream

        return Product

    right, drawn = product(1), cases(lambda array: torch.tensor(array).float())
    trial = prepared(gradient(right, "cases"), drawn, Product=right)
    assert not verdict_of(trial, Product=right).wrong
    verdict = verdict_of(trial, Product=product(1.05))
    evidence = trial.evidence(verdict, 0)
    assert "with respect to w does not fit your own Product.forward" in evidence.summary
    exec(evidence.call, space := {"torch": torch, "Product": right})
    assert space["inputs"][1].grad.shape == (2, 2)
