import torch

from grader import variant
from reference.attention import SelfAttention, Swish, attend


@variant(attend)
def by_hand(q, k, v, causal):
    scores = torch.einsum("...id,...jd->...ij", q * q.shape[-1] ** -0.5, k)
    if causal:
        scores = scores - 1e9 * torch.ones(scores.shape[-2:]).triu(1)
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return weights @ v / weights.sum(-1, keepdim=True)


@variant(SelfAttention)
class HeadByHead(SelfAttention):
    def forward(self, x):
        blocks = (layer(x).chunk(self.heads, -1) for layer in (self.query, self.key, self.value))
        return self.out(torch.cat([attend(q, k, v, True) for q, k, v in zip(*blocks)], -1))


@variant(Swish)
class FromItsOutput(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, beta):
        gate = 1 / (1 + torch.exp(-beta * x))
        ctx.save_for_backward(x, beta, gate)
        return x * gate

    @staticmethod
    def backward(ctx, upstream):
        x, beta, gate = ctx.saved_tensors
        out = x * gate
        return upstream * (beta * out + gate * (1 - beta * out)), (upstream * out * (x - out)).sum(
            0
        )
