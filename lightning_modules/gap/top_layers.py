"""The last layers of a BERT-like encoder, trained on the cached output of the layers below."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from datamodules.errors import InputError
from lightning_modules.encoders.frozen_source import EncoderSource

_FAMILIES = ("bert", "roberta", "xlm-roberta", "electra")


class TopLayers(nn.Module):
    def __init__(self, source: EncoderSource, count: int) -> None:
        super().__init__()
        if source.config["model_type"] not in _FAMILIES:
            raise InputError(f"finetuned_layers needs an encoder of type {', '.join(_FAMILIES)}")
        shape: dict[str, Any] = source.config | {"num_hidden_layers": count}
        config = AutoConfig.for_model(**shape)
        self.layers = AutoModel.from_config(config, attn_implementation="eager").encoder.layer

    def load_pretrained(self, source: EncoderSource) -> None:
        pretrained = source.model().encoder.layer[-len(self.layers) :]
        self.layers.load_state_dict(pretrained.state_dict())

    def forward(self, states: Tensor, lengths: Tensor, pooling: Tensor) -> Tensor:
        """Each layer's pooled output, [batch, layers, mentions, width].

        `states` is [batch, tokens, width], and `pooling` is [batch, tokens, mentions].
        """
        padding = torch.arange(states.shape[1], device=states.device) >= lengths[:, None]
        bias = states.new_zeros(padding.shape).masked_fill(padding, -torch.inf)[:, None, None]
        pooled = []
        for layer in self.layers:
            states = layer(states, bias)
            pooled.append(pooling.mT @ states)
        return torch.stack(pooled, 1)
