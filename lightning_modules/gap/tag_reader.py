"""A bidirectional GRU over each of three kinds of tag, read off at the mentions' heads.

The six small GRUs step together as batched products. On a CPU their time goes to the number of
operations, not their size, so this is several times quicker than three `nn.GRU`s.
"""

import torch
from torch import Tensor, nn

_KINDS, _MENTIONS = 3, 3
_GRUS = 2 * _KINDS  # every kind forwards, then every kind backwards


class TagReader(nn.Module):
    def __init__(self, vocabulary_size: int, size: int) -> None:
        super().__init__()
        self.embeddings = nn.ModuleList(nn.Embedding(vocabulary_size, size) for _ in range(_KINDS))

        def gates(rows: int) -> nn.Parameter:
            """Parameters of the reset, update and new gates, initialised as in `nn.GRU`."""
            return nn.Parameter(torch.empty(_GRUS, rows, 3 * size).uniform_(-1, 1) / size**0.5)

        self.input_weight, self.input_bias = gates(size), gates(1)
        self.state_weight, self.state_bias = gates(size), gates(1)
        self.size = _GRUS * _MENTIONS * size

    def forward(self, tags: Tensor, lengths: Tensor, heads: Tensor) -> Tensor:
        """The GRUs' states at the mentions' heads: [batch, self.size].

        `tags` is [batch, words, kinds], `lengths` [batch] and `heads` [batch, mentions].
        """
        last = lengths[:, None] - 1
        backwards = (last - torch.arange(tags.shape[1], device=tags.device)).clamp(min=0)
        places = torch.stack([heads, last - heads]).repeat_interleave(_KINDS, 0)
        steps = int(places.max()) + 1  # no later state is read
        inputs = torch.stack(  # [grus, steps, batch, size]
            [
                embedding(ordered[:, :steps, kind].T)
                for ordered in (tags, tags.take_along_dim(backwards[..., None], 1))
                for kind, embedding in enumerate(self.embeddings)
            ]
        )
        with torch.autocast(tags.device.type, enabled=False):  # such small products are slow in it
            states = self._run(inputs)  # [grus, batch, steps, size]
        return states.take_along_dim(places[..., None], 2).transpose(0, 1).flatten(1)

    def _run(self, inputs: Tensor) -> Tensor:
        _, steps, batch, size = inputs.shape
        projected = self.input_bias.baddbmm(inputs.flatten(1, 2), self.input_weight)
        state, states = torch.zeros_like(projected[:, :batch, :size]), []
        for step in projected.unflatten(1, (steps, batch)).unbind(1):
            input_gates, input_new = step.split(2 * size, -1)
            recurrent = self.state_bias.baddbmm(state, self.state_weight)
            state_gates, state_new = recurrent.split(2 * size, -1)
            reset, update = (input_gates + state_gates).sigmoid().chunk(2, -1)
            state = input_new.addcmul(reset, state_new).tanh().lerp(state, update)
            states.append(state)
        return torch.stack(states, 2)
