"""Tensors keep their types across the boundary, and a backward pass crosses it."""

import contextlib
import textwrap
import time

import numpy as np
import pytest

from grader.config import Imports
from grader.sandbox.caller import Caller
from grader.sandbox.confined import ConfinedHost
from grader.sandbox.forkserver import ForkServer
from grader.sandbox.generators import SharedGenerators
from grader.sandbox.libraries import late_imports
from grader.sandbox.protocol import Begin
from grader.values.codec import decode, encode
from grader.values.display import typed
from grader.values.types import mapped_floats, plain
from tests.sandbox.conftest import LIMITS, order_of

torch = pytest.importorskip("torch")

SOURCE = """
    import torch
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(2, 2)
        def forward(self, x): return self.layer(x).tanh()
    def cube(x): return x ** 3
    def halves(x): return x.sin() / 2, x.exp() / 2
    def joined(x): return torch.mul(*halves(3 * x))
    def noise(): return torch.rand(2)
    def train(net, loss, x):
        optimizer = torch.optim.SGD(net.parameters(), 0.1)
        loss(net(x)).backward()
        optimizer.step()
"""
NATIVE = {}
exec(textwrap.dedent(SOURCE), NATIVE)


@pytest.fixture(scope="module")
def host():
    wrong = SOURCE.replace("def halves(x): return x.sin() / 2,", "def halves(x): return x,")
    names, end = "Net cube noise train halves joined", time.monotonic() + 600
    with contextlib.ExitStack() as stack:
        server, host = stack.enter_context(contextlib.closing(ForkServer())), None
        server.protect([], ["numpy", "torch"])
        for source in SOURCE, wrong:
            order = order_of(source, names)
            order.available = ["numpy", "torch"]
            host = ConfinedHost(order, LIMITS, end, server, host)
        yield stack.enter_context(contextlib.closing(host))


@pytest.fixture
def caller(host):
    """Its calls have a third of a second, which no import of PyTorch's would fit into."""
    with contextlib.closing(host.open(Begin("f", LIMITS.call_seconds))) as session:
        yield Caller(session, set(), learning=True)


def with_gradient():
    tensor = torch.ones(2, requires_grad=True)
    tensor.sum().backward()
    return tensor


VALUES = [
    *(torch.tensor([0.1, -torch.inf]), torch.eye(2).T.double(), torch.tensor(3), torch.zeros(0, 2)),
    *(torch.tensor([True]), torch.ones(1).bfloat16(), torch.tensor([1j]), with_gradient()),
]


@pytest.mark.parametrize("tensor", VALUES)
def test_a_tensor_is_copied_and_printed_exactly(tensor):
    back, pasted = decode(encode(tensor)), eval(typed(tensor))
    assert repr(back) == repr(pasted) == repr(tensor)
    assert repr(back.grad) == repr(tensor.grad)


def test_pytorchs_other_values_are_copied():
    values = [
        torch.nn.Parameter(torch.ones(1)),
        torch.Size([2]),
        torch.float16,
        torch.device("cpu"),
    ]
    assert repr(decode(encode(values))) == repr(values)
    generator = torch.Generator().manual_seed(1)
    assert torch.rand(1, generator=decode(encode(generator))) == torch.rand(1, generator=generator)


def test_a_tensor_is_compared_and_nudged_as_an_array_of_its_dtype():
    assert plain(2 * with_gradient()).dtype == np.float32
    assert repr(mapped_floats(torch.ones(1), lambda x: x * np.float64(2))) == "tensor([2.])"


def test_gradients_flow_through_both_processes_as_through_one(caller):
    def run(net, cube):
        net.load_state_dict({"layer.weight": torch.eye(2) + 0.5, "layer.bias": torch.ones(2) / 4})
        x = torch.tensor([[0.1, -0.3]], requires_grad=True)
        hidden = net(2 * x)
        (cube(net(hidden.sin())) + cube(hidden) * x).sum().backward()
        return [x.grad, *(weight.grad for weight in net.parameters())]

    remote = run(caller.call("Net", [], {}), caller.graded("cube"))
    torch.testing.assert_close(remote, run(NATIVE["Net"](), NATIVE["cube"]))


def test_gradients_flow_through_a_stand_in(host):
    def gradient(joined):
        x = torch.tensor([0.1, 0.4], requires_grad=True)
        joined(x).sum().backward()
        return x.grad

    with contextlib.closing(host.open(Begin("joined", 1, ["halves"]))) as session:
        remote = gradient(Caller(session, set()).graded("joined"))
    torch.testing.assert_close(remote, gradient(NATIVE["joined"]))


def test_gradcheck_works_on_student_code(caller):
    x = torch.tensor([0.5, 2.0], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(caller.graded("cube"), [x])


def test_student_code_can_train_with_a_loss_of_the_staffs(caller):
    remote, native = caller.call("Net", [], {}), NATIVE["Net"]()
    native.load_state_dict(remote.state_dict())
    weight = remote.layer.weight
    for train, net in (caller.graded("train"), remote), (NATIVE["train"], native):
        train(net, lambda out: (out - 1).square().sum(), torch.ones(1, 2))
    torch.testing.assert_close(weight, native.layer.weight)
    torch.testing.assert_close(weight.grad, native.layer.weight.grad)


def test_the_generator_is_seeded_and_can_be_shared(caller):
    def drawn(seed):
        return torch.rand(2, generator=torch.Generator().manual_seed(seed))

    assert caller.call("noise", [], {}).equal(drawn(0))
    caller.generators = SharedGenerators()
    torch.manual_seed(5)
    assert caller.call("noise", [], {}).equal(drawn(5))


def test_listing_a_package_lifts_its_ban_and_nothing_else_brings_pytorch_in():
    assert "torch" in Imports().forbidden
    assert set(Imports().forbidden) - set(Imports(available=["torch"]).forbidden) == {"torch"}
    assert late_imports({"hw.py": b"torch.optim"}, ["numpy"]) == ()
