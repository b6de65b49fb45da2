"""Lays sentences out step by step with no padding, for both directions at once."""

import torch
from torch import Tensor


class Packing:
    """The order of words in a recurrent network's steps.

    Step t holds the t-th word of each sentence that has one, the longest sentence first.

    Going backward, words count from the sentence's end, so the two directions' steps are equal in
    size and one batched product serves both.
    """

    def __init__(self, lengths: list[int], device: torch.device) -> None:
        sizes = torch.tensor(lengths)
        firsts = sizes.cumsum(0) - sizes
        sizes, order = sizes.sort(descending=True, stable=True)
        steps, sentences = (torch.arange(max(lengths))[:, None] < sizes).nonzero(as_tuple=True)
        words = firsts[order][sentences] + torch.stack([steps, sizes[sentences] - 1 - steps])
        self.step_sizes: list[int] = steps.bincount().tolist()
        self._words = words.flatten().to(device)  # [2 * words]
        places = words.argsort(1) + torch.tensor([[0], [len(steps)]])
        self._places = places.T.flatten().to(device)  # [words * 2]

    def pack(self, rows: Tensor) -> Tensor:
        """Order words by step, for each direction: [words, size] -> [2, words, size]."""
        return rows.index_select(0, self._words).view(2, *rows.shape)

    def unpack(self, packed: Tensor) -> Tensor:
        """Restore word order: [2, words, size] -> [words, 2 * size], as [forward; backward]."""
        return packed.flatten(0, 1).index_select(0, self._places).view(packed.shape[1], -1)
