"""Runs an encoder's frozen layers once for each batch: every epoch would get the same from them."""

from typing import Any

import torch
from torch import Tensor
from transformers.masking_utils import create_bidirectional_mask

FAMILIES = ("bert", "roberta", "xlm-roberta")
"""The model types whose layers pass on nothing but the states, and so can be cached."""


class FrozenLayers:
    """Caches the output of a network's lowest layers, which must have no dropout.

    Once `free_bytes` are used up, other batches run through all layers.
    """

    def __init__(self, network: Any, layers: int, free_bytes: int) -> None:
        self.network, self.layers, self.free_bytes = network, layers, free_bytes
        self.kept: dict[tuple[bytes, bytes, int], Tensor] = {}

    def states(self, token_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The network's last layer: [segments, length, size]."""
        key = token_ids.numpy().tobytes(), attention_mask.numpy().tobytes(), len(token_ids)
        stack = list(self.network.encoder.layer)
        if (states := self.kept.get(key)) is None:
            with torch.no_grad():
                states = self.network.embeddings(input_ids=token_ids)
                states = self._through(stack[: self.layers], states, attention_mask)
            if states.nbytes <= self.free_bytes:
                self.kept[key], self.free_bytes = states, self.free_bytes - states.nbytes
        return self._through(stack[self.layers :], states, attention_mask)

    def _through(self, layers: list[Any], states: Tensor, attention_mask: Tensor) -> Tensor:
        mask = create_bidirectional_mask(self.network.config, states, attention_mask)
        for layer in layers:
            states = layer(states, mask)
        return states
