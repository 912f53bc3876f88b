"""Tensors in and out, an nn.Module, and a torch.autograd.Function."""

from hypothesis import strategies as st

from grader import arguments, compare, gradient, growing, matches, seeded, tensors
from reference.attention import SelfAttention, Swish, attend

LAYERS = ("query", "key", "value", "out")


def _sequences(numbers, batch, n, d, e):
    shapes = {"q": (batch, n, d), "k": (batch, n, d), "v": (batch, n, e)}
    return {name: numbers.reals(shape) for name, shape in shapes.items()}


def _layer(numbers, batch, n, heads, d):
    width = heads * d
    weights = {f"{name}.weight": numbers.reals((width, width), -1, 1) for name in LAYERS}
    x, upstream = numbers.reals((2, batch, n, width), -1, 1)
    return {"heads": heads, "weights": weights, "x": x, "upstream": upstream}


def _activations(numbers, n, d):
    return {"x": numbers.reals((n, d)), "beta": numbers.reals(d, 0.5, 2)}


lengths = growing((2, 4), wide=True)
sequences = tensors(seeded(_sequences, batch=(1, 2), n=lengths, d=(2, 3), e=(1, 3)))
layers = tensors(seeded(_layer, grid=False, batch=(1, 2), n=(2, 3), heads=(1, 3), d=(1, 2)))
activations = tensors(seeded(_activations, grid=False, n=(2, 3), d=(2, 3)))

checks = [
    compare(attend, arguments(sequences, causal=st.booleans()), count=40),
    compare(Swish, activations, count=20),
    gradient(Swish, activations),
]


@matches(SelfAttention, layers, count=10)
def output(student, heads, weights, x):
    """SelfAttention gives the right output."""
    layer = student.SelfAttention(x.shape[-1], heads)
    layer.load_state_dict(weights)
    return layer(x)


@matches(SelfAttention, layers, count=6)
def gradients(student, heads, weights, x, upstream):
    """Gradients flow back through SelfAttention."""
    layer = student.SelfAttention(x.shape[-1], heads)
    layer.load_state_dict(weights)
    (layer(x.requires_grad_()) * upstream).sum().backward()
    return {"x": x.grad} | {name: weight.grad for name, weight in layer.named_parameters()}
