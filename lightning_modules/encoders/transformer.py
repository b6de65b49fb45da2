"""Any Hugging Face encoder, run over independent segments."""

import warnings
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.ao import quantization
from transformers import AutoConfig, AutoModel
from transformers.initialization import no_init_weights

from datamodules.batching.segments import NO_WORD, Tokens
from datamodules.errors import InputError
from lightning_modules.encoders.base import Encoder
from lightning_modules.encoders.frozen_layers import FAMILIES, FrozenLayers
from lightning_modules.encoders.hub import pinned
from lightning_modules.encoders.int8 import rescale
from lightning_modules.encoders.loading import (
    NO_CODE,
    input_limit,
    load_model,
    load_tokenizer,
    loading,
)
from lightning_modules.precision import fused_attention_is_slow

# Subtokens at once, padding included. A CPU gains nothing from more; a GPU wants large kernels.
_CPU_TOKENS, _GPU_TOKENS = 512, 8192
# These keep relative positions, which feed every layer, after the layers in the order of weights.
_POSITIONS_LAST = ("deberta", "deberta-v2", "mpnet")
GRAPH = "model.onnx"
"""The ONNX graph's file, in the folder of an exported encoder."""


class TransformerEncoder(Encoder):
    """Encodes each word as the mean of its subtokens' last-layer vectors."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        if getattr(model, "pooler", None) is not None:
            model.pooler = None  # it would never get a gradient
        self.model, self.tokenizer = model.train(), tokenizer
        self.size: int = model.config.hidden_size
        self.quantized = False
        self.can_fuse_attention = model.config._attn_implementation == "sdpa"
        self.frozen_cache: FrozenLayers | None = None
        self.frozen_positions: set[nn.Parameter] = set()
        """The weights after the layers that `freeze` stopped training."""

    @classmethod
    def pretrained(cls, name: str, layers: int = 0, commit: str | None = None) -> Self:
        """Load a pretrained encoder; with `layers`, only that many of the lowest."""
        tokenizer = load_tokenizer(name, commit)
        return cls(load_model(name, commit, config=load_config(name, layers, commit)), tokenizer)

    @classmethod
    def restore(cls, folder: Path) -> Self:
        """The architecture and tokenizer that `save` wrote, with weights still to be loaded."""
        with loading(str(folder)), no_init_weights():
            config = AutoConfig.from_pretrained(folder, local_files_only=True, **NO_CODE)
            model = AutoModel.from_config(config, dtype=torch.float32, **NO_CODE)
            model.tie_weights()
        return cls(model, load_tokenizer(str(folder)))

    @property
    def network(self) -> Any:
        return self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model

    def save(self, folder: Path) -> None:
        self.model.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def remove_dropout(self) -> None:
        """Turn off all dropout. On a CPU, attention is fused only where it has none."""
        for module in self.model.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0.0

    def drop_outputs(self, rate: float) -> None:
        """Set the dropout after each trained layer's attention and feed-forward network."""
        for name, part in self.model.named_modules():
            if name.endswith(".output") and any(w.requires_grad for w in part.parameters()):
                part.dropout.p = rate

    def freeze(self, layers: int) -> None:
        """Stop training the embeddings and that many layers, which then need no backward pass."""
        stack = self._stack("frozen_layers")
        lowest_trained = next(stack[layers].parameters())
        for weight in takewhile(lambda w: w is not lowest_trained, self.network.parameters()):
            weight.requires_grad_(False)
        if self.model.config.model_type in _POSITIONS_LAST:
            beside = set(self.network.encoder.parameters()) - set(stack.parameters())
            self.frozen_positions = {weight for weight in beside if weight.requires_grad}
            for weight in beside:
                weight.requires_grad_(False)

    def add_adapters(self, rank: int, lowest: int) -> None:
        """Train only adapters (LoRA), one for each linear map from the layer `lowest` up."""
        from peft import LoraConfig, inject_adapter_in_model

        above = set(self._stack("adapter_rank")[lowest:].modules())
        parts = self.model.named_modules()
        linear = [name for name, part in parts if part in above and isinstance(part, nn.Linear)]
        if not linear:
            raise InputError("adapter_rank must be 0: this encoder's layers have no linear maps")
        config = LoraConfig(r=rank, lora_alpha=rank, target_modules=linear)
        inject_adapter_in_model(config, self.model)

    def merge_adapters(self) -> None:
        """Add the adapters into the encoder's own weights, so that they cost no time."""
        for name, part in list(self.model.named_modules()):
            if hasattr(part, "base_layer"):
                part.merge()
                self.model.set_submodule(name, part.base_layer)

    def _stack(self, setting: str) -> nn.ModuleList:
        """Return the layers, or refuse the setting that needs them."""
        depth = self.model.config.num_hidden_layers
        lists = (part for part in self.network.modules() if isinstance(part, nn.ModuleList))
        if (stack := next((part for part in lists if len(part) == depth), None)) is None:
            raise InputError(f"{setting} must be 0: this encoder's layers share their weights")
        return stack

    def cache_frozen(self, layers: int, max_bytes: int) -> None:
        """Cache the output of that many frozen layers in up to `max_bytes`, where that is exact."""
        config = self.model.config
        plain = config.model_type in FAMILIES and not config.is_decoder
        if plain and self.model.device.type == "cpu":
            self.frozen_cache = FrozenLayers(self.network, layers, max_bytes)

    def quantize(self) -> None:
        """Multiply in 8-bit integers from now on. It can then be neither trained nor saved."""
        if self.model.device.type != "cpu":
            raise InputError("int8 is for a CPU; on a GPU, use precision=bf16-mixed")
        if self.quantized:
            return
        rescale(self.network, self.tokenizer, input_limit(self.model.config, self.tokenizer))
        with warnings.catch_warnings(action="ignore"):  # that this interface is deprecated
            linear = {nn.Linear: quantization.per_channel_dynamic_qconfig}
            quantization.quantize_dynamic(self.model, linear, inplace=True)
        self.quantized = True

    def states(self, token_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The last layer's subtoken vectors: [segments, length, size]."""
        if self.can_fuse_attention:
            slow = fused_attention_is_slow(token_ids.device.type)
            self.model.set_attn_implementation("eager" if slow else "sdpa")
        if self.frozen_cache:
            return self.frozen_cache.states(token_ids, attention_mask)
        return self.network(input_ids=token_ids, attention_mask=attention_mask).last_hidden_state

    def forward(self, tokens: Tokens) -> Tensor:
        """Encode the words: [words, size]."""
        sums = torch.zeros(tokens.word_count, self.size, device=tokens.token_ids.device)
        # Integers are scaled to a whole batch, so a segment's neighbours would change its vectors.
        max_tokens = 0 if self.quantized else _GPU_TOKENS if sums.is_cuda else _CPU_TOKENS
        for rows, length in _batches(tokens.attention_mask, max_tokens):
            inputs = tokens.token_ids[rows, :length], tokens.attention_mask[rows, :length]
            states = self.states(*inputs)
            words = tokens.token_words[rows, :length]
            sums.index_add_(0, words[words != NO_WORD], states[words != NO_WORD].float())
        return sums / tokens.token_words[tokens.token_words != NO_WORD].bincount()[:, None]


def _batches(attention_mask: Tensor, max_tokens: int) -> Iterator[tuple[Tensor, int]]:
    """Yield batches of segments of like length, each with its longest, to save on padding."""
    ordered = attention_mask.sum(1).sort(descending=True, stable=True)
    lengths, first = ordered.values.tolist(), 0
    while first < len(lengths):
        count = max(max_tokens // lengths[first], 1)
        yield ordered.indices[first : first + count], lengths[first]
        first += count


def load_config(name: str, layers: int = 0, commit: str | None = None) -> Any:
    """The encoder's architecture, with `layers` cut down to that many."""
    with loading(name):
        config = AutoConfig.from_pretrained(name, **pinned(name, commit), **NO_CODE)
    if layers > config.num_hidden_layers:
        raise InputError(f"encoder_layers is {layers}, but {name} has {config.num_hidden_layers}")
    if layers:
        config.num_hidden_layers = layers
        for key in ("layer_types", "attention_window"):  # ModernBERT's and Longformer's
            if isinstance(each_layer := getattr(config, key, None), list):
                setattr(config, key, each_layer[:layers])
    return config


def max_length(name: str) -> int:
    """How many subtokens the encoder reads at once. Loads no weights."""
    tokenizer, config = load_tokenizer(name), load_config(name)
    with loading(name):
        return input_limit(config, tokenizer)
