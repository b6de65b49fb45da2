"""Lee et al.'s highway BiLSTM, which reads each sentence alone."""

import torch
from torch import Tensor, nn

from lightning_modules.encoders.packing import Packing
from lightning_modules.encoders.recurrence import Recurrence


class BiLstmLayer(nn.Module):
    def __init__(self, input_size: int, size: int, dropout: float) -> None:
        super().__init__()
        # Each gate of each direction is orthonormal over [input; state].
        blocks = [nn.init.orthogonal_(torch.empty(input_size + size, size)) for _ in range(6)]
        weights = torch.stack([torch.cat(blocks[:3], dim=1), torch.cat(blocks[3:], dim=1)])
        self.input_weight = nn.Parameter(weights[:, :input_size].clone())
        self.state_weight = nn.Parameter(weights[:, input_size:].clone())
        self.bias = nn.Parameter(torch.zeros(2, 1, 3 * size))
        limit = (6 / (1 + size)) ** 0.5  # Glorot's, for one row
        self.initial = nn.Parameter(torch.empty(2, 2, 1, size).uniform_(-limit, limit))
        self.dropout = nn.Dropout(dropout)

    def forward(self, words: Tensor, packing: Packing) -> Tensor:
        """Run both directions: [words, input size] -> [words, 2 * size]."""
        inputs = torch.baddbmm(self.bias, packing.pack(words), self.input_weight)
        weight, steps = self.state_weight, packing.step_sizes
        mask = self.dropout(weight.new_ones(2, steps[0], weight.shape[1]))
        with torch.autocast(words.device.type, enabled=False):  # rounding would add up over steps
            states = Recurrence.apply(inputs.to(weight.dtype), weight, self.initial, mask, steps)
        return packing.unpack(states)


class HighwayBiLstm(nn.Module):
    """A stack of BiLSTM layers, with a highway gate around each but the first."""

    def __init__(self, input_size: int, size: int, layers: int, dropout: float) -> None:
        super().__init__()
        input_sizes = [input_size] + [2 * size] * (layers - 1)
        self.layers = nn.ModuleList(BiLstmLayer(inputs, size, dropout) for inputs in input_sizes)
        self.gates = nn.ModuleList(nn.Linear(2 * size, 2 * size) for _ in range(layers - 1))
        self.dropout = nn.Dropout(dropout)

    def forward(self, words: Tensor, lengths: list[int]) -> Tensor:
        """Encode sentences of these `lengths`: [words, input size] -> [words, 2 * size]."""
        if len(words) == 1:  # on CUDA its gradients would go to Triton, which needs a C compiler
            return self(words.expand(2, -1), [1, 1])[:1]
        packing = Packing(lengths, words.device)
        first, *rest = self.layers
        words = self.dropout(first(words, packing))
        for layer, gate in zip(rest, self.gates, strict=True):
            outputs = self.dropout(layer(words, packing))
            words = words.lerp(outputs, gate(outputs).sigmoid().to(words.dtype))
        return words
