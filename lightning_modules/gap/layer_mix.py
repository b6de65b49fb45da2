"""A learned weighted sum of an encoder's layers, as in ELMo."""

import torch
from torch import Tensor, nn


class LayerMix(nn.Module):
    def __init__(self, layers: range) -> None:
        super().__init__()
        self.layers = layers
        self.logits = nn.Parameter(torch.zeros(len(layers)))

    def forward(self, vectors: Tensor) -> Tensor:
        """[batch, layers, size] to [batch, size]."""
        weights = self.logits.softmax(0).expand(len(vectors), 1, -1)
        return torch.bmm(weights, vectors)[:, 0]

    def weights(self) -> dict[int, float]:
        return dict(zip(self.layers, self.logits.softmax(0).tolist(), strict=True))
