import math

import torch

from grader import mistake
from reference.attention import SelfAttention, Swish, attend


@mistake(attend)
def unscaled(q, k, v, causal):
    """The scores are not divided by the square root of d."""
    return attend(q * math.sqrt(q.shape[-1]), k, v, causal)


@mistake(attend)
def masks_after_softmax(q, k, v, causal):
    """Later positions are zeroed after the softmax, so the weights no longer sum to one."""
    weights = (q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])).softmax(-1)
    return (weights.tril() if causal else weights) @ v


@mistake(SelfAttention)
class HeadsByReshape(SelfAttention):
    """Reshaping straight to (batch, heads, n, d) mixes positions. Split, and then transpose."""

    def forward(self, x):
        shape = len(x), self.heads, x.shape[1], -1
        q, k, v = (layer(x).reshape(shape) for layer in (self.query, self.key, self.value))
        return self.out(attend(q, k, v, True).reshape(x.shape))


@mistake(Swish)
class GateHeldConstant(Swish):
    """The gate depends on x too, so the gradient with respect to x has a second term."""

    @staticmethod
    def backward(ctx, upstream):
        x, beta = ctx.saved_tensors
        gate = torch.sigmoid(beta * x)
        return upstream * gate, (upstream * x * x * gate * (1 - gate)).sum(0)
