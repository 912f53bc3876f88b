"""Attention, a module that is built on it, and an activation with a backward pass of its own."""

import math

import torch
from torch import nn


def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> torch.Tensor:
    """Return softmax(q kᵀ / sqrt(d)) v, of shape (..., n, e).

    q and k have shape (..., n, d), and v has shape (..., n, e). If `causal`, position i attends
    only to the positions up to i.
    """
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])
    if causal:
        later = torch.ones_like(scores, dtype=torch.bool).triu(1)
        scores = scores.masked_fill(later, -math.inf)
    return scores.softmax(-1) @ v


class SelfAttention(nn.Module):
    """Causal self-attention with several heads. Each head has its own block of the features."""

    def __init__(self, width: int, heads: int) -> None:
        """Keep `heads`, and make the layers `query`, `key`, `value` and `out`.

        Each is an nn.Linear from `width` to `width` features, without a bias.
        """
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.out = nn.Linear(width, width, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """For x of shape (batch, n, width): attend in each head, join the heads, apply `out`."""
        q, k, v = (
            layer(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        return self.out(attend(q, k, v, True).transpose(1, 2).flatten(2))


class Swish(torch.autograd.Function):
    """x * sigmoid(beta * x), for x of shape (n, d) and beta of shape (d,)."""

    @staticmethod
    def forward(ctx, x: torch.Tensor, beta: torch.Tensor) -> torch.Tensor:
        """Return the activation, and save what `backward` needs."""
        ctx.save_for_backward(x, beta)
        return x * torch.sigmoid(beta * x)

    @staticmethod
    def backward(ctx, upstream: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the gradients with respect to x and beta."""
        x, beta = ctx.saved_tensors
        gate = torch.sigmoid(beta * x)
        slope = upstream * x * gate * (1 - gate)
        return upstream * gate + slope * beta, (slope * x).sum(0)
