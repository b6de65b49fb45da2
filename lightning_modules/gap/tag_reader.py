"""A bidirectional GRU over each of three kinds of tag, read off at the mentions' heads."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

_KINDS = 3


class TagReader(nn.Module):
    def __init__(self, vocabulary_size: int, size: int) -> None:
        super().__init__()
        self.embeddings = nn.ModuleList(nn.Embedding(vocabulary_size, size) for _ in range(_KINDS))
        self.grus = nn.ModuleList(
            nn.GRU(size, size, batch_first=True, bidirectional=True) for _ in range(_KINDS)
        )
        self.size = _KINDS * 3 * 2 * size

    def forward(self, tags: Tensor, lengths: Tensor, heads: Tensor) -> Tensor:
        """[batch, words, kinds], [batch] and [batch, mentions] to [batch, size]."""
        read = []
        for kind, (embedding, gru) in enumerate(zip(self.embeddings, self.grus, strict=True)):
            packed = pack_padded_sequence(
                embedding(tags[..., kind]), lengths.cpu(), batch_first=True, enforce_sorted=False
            )
            states, _ = pad_packed_sequence(gru(packed)[0], batch_first=True)
            read.append(states.take_along_dim(heads[..., None], 1).flatten(1))
        return torch.cat(read, 1)
