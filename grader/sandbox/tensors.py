"""Letting PyTorch's backward pass go on in the other process.

A tensor crosses as a copy. If it is the result of a computation, the copy is tied to that call's
inputs by a node whose backward pass runs where the computation did. So `model(x).sum().backward()`
fills in `x.grad` here and the gradients of the parameters there.
"""

from __future__ import annotations

import importlib
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ..values.types import adapter_name

# Given a result, the gradient at it and the inputs, it gives the gradient at each input.
Backward = Callable[[Any, Any, Sequence[Any]], Sequence[Any]]


def is_tracked(value: Any) -> bool:
    return adapter_name(value) == "tensor" and value.requires_grad


def is_result(value: Any) -> bool:
    """Whether it is a tensor from which a backward pass would go on."""
    return is_tracked(value) and not value.is_leaf


def tied(result: Any, inputs: Sequence[Any], backward: Backward) -> Any:
    """A tensor equal to `result`, whose gradient is passed on by `backward`."""
    return _node().apply(backward, result.detach().requires_grad_(), *inputs)


def inputs_of(result: Any) -> Sequence[Any]:
    """Those that it is tied to, if it is tied."""
    return getattr(result.grad_fn, "inputs", ())


def gradients(result: Any, upstream: Any, *inputs: Any) -> list[Any]:
    """Runs the backward pass. The inputs' gradients are returned, and all others accumulate."""
    before = [each.grad for each in inputs]
    for each in inputs:
        each.grad = None
    try:
        with importlib.import_module("torch").enable_grad():
            total = (result * upstream.conj()).real.sum()  # `backward(upstream)` imports SymPy
        total.backward(retain_graph=True)  # another result may share the graph
        return [each.grad for each in inputs]
    finally:
        for each, grad in zip(inputs, before):
            each.grad = grad


@lru_cache
def _node() -> Any:
    torch = importlib.import_module("torch")

    def forward(context: Any, backward: Backward, value: Any, *inputs: Any) -> Any:
        result = value.clone()
        # The result holds this node, and the conversation holds the result.
        context.onward, context.inputs, context.result = backward, inputs, weakref.ref(result)
        return result

    def backward(context: Any, upstream: Any) -> tuple[Any, ...]:
        return None, None, *context.onward(context.result(), upstream.detach(), context.inputs)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("InAnotherProcess", (torch.autograd.Function,), methods)
