"""A learned weighted sum of an encoder's layers, as in ELMo."""

import torch
from torch import Tensor, nn


class LayerMix(nn.Module):
    def __init__(self, layers: range) -> None:
        super().__init__()
        self.layers = layers
        # The softmax of one logit is always 1.
        self.logits = nn.Parameter(torch.zeros(len(layers)), requires_grad=len(layers) > 1)

    def forward(self, vectors: Tensor) -> Tensor:
        """Sum the weighted layers: [batch, layers, size] -> [batch, size]."""
        # Not `bmm`: on CUDA some of its shapes go to Triton, which needs a C compiler.
        return (self.logits.softmax(0)[:, None] * vectors).sum(1)

    def weights(self) -> dict[int, float]:
        return dict(zip(self.layers, self.logits.softmax(0).tolist(), strict=True))
