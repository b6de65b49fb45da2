"""A transformer that is never trained, so it reads each passage once and its output is kept.

What is kept of a passage, in parts that are asked for by name:

    markers    [layers + 1, mentions, width]  the vector of the marker before each mention
    mentions   [layers + 1, mentions, width]  the mean over each mention's tokens
    attention  [2, layers, heads, 2 * mentions, tokens]
               what each mention, then each marker, pays to every token, and is paid by it
    layer-N    [tokens, width]                layer N, where 0 is the embeddings
    offsets    [tokens, 2]                    each token's characters

In a passage without markers, a mention's first token takes its marker's place.
One pass keeps them all, whichever was asked for, except the layers below the last.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from torch import Tensor, nn

from datamodules.files.cache import ArrayCache
from lightning_modules.encoders.frozen_inputs import EncoderInput, MarkedTokens, mark
from lightning_modules.encoders.frozen_source import EncoderSource
from lightning_modules.precision import using_tf32

_BATCH_TOKENS = 1536


class FrozenEncoder:
    """Encodes passages through a disk cache.

    It is not a torch module, so that it stays out of a model's weights.
    """

    def __init__(self, source: EncoderSource, bf16: bool = False) -> None:
        self.source, self.bf16 = source, bf16
        precision = ["bf16"] if bf16 else []
        self.cache = ArrayCache("vectors", source.revision, "unk-markers", *precision)

    def read(
        self, passages: Sequence[EncoderInput], parts: Sequence[str], device: torch.device
    ) -> Iterator[dict[str, np.ndarray]]:
        """Each passage's parts, memory-mapped. The encoder is loaded only if one is missing."""
        missing = [passage for passage in passages if not self._has(passage.key, parts)]
        if missing:
            usual = {"markers", "mentions", "attention", "offsets", f"layer-{self.source.layers}"}
            self._fill(missing, sorted({*parts, *usual}), device)
        for passage in passages:
            yield {part: self.cache.read(passage.key, part) for part in parts}

    def _has(self, key: str, parts: Sequence[str]) -> bool:
        return all(self.cache.has(key, part) for part in parts)

    def _fill(
        self, passages: list[EncoderInput], parts: Sequence[str], device: torch.device
    ) -> None:
        tokenizer = self.source.tokenizer()
        limit = self.source.max_length()
        # A batch holds passages of one length: nothing is spent on padding.
        by_length: dict[int, dict[str, MarkedTokens]] = defaultdict(dict)
        for passage in passages:
            tokens = mark(passage, tokenizer, limit)
            by_length[len(tokens.ids)][passage.key] = tokens

        model, console = None, Console(stderr=True)
        # Loading draws random numbers, and a run must not depend on whether the cache was warm.
        with (
            torch.random.fork_rng(devices=[]),
            Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
        ):
            size = sum(length * len(group) for length, group in by_length.items())
            bar = progress.add_task("Encoding", total=size)
            for length in self.cache.claim(sorted(by_length)):
                group = by_length[length]
                keys = [key for key in group if not self._has(key, parts)]
                batches = min(len(keys), ceil(len(keys) * length / _BATCH_TOKENS))
                for start in range(batches):
                    model = model or self._model().to(device)
                    self._encode(model, {key: group[key] for key in keys[start::batches]}, parts)
                progress.advance(bar, length * len(group))

    def _model(self) -> Any:
        model = self.source.model()
        for layer in model.modules():
            if self.bf16 and isinstance(layer, nn.Linear):
                layer.bfloat16()  # once, and not for each batch
        return model

    @torch.inference_mode()
    def _encode(self, model: Any, batch: dict[str, MarkedTokens], parts: Sequence[str]) -> None:
        device = model.device.type
        ids = torch.tensor([tokens.ids for tokens in batch.values()], device=model.device)
        # Only what the cache's key knows may change the output, so not a caller's precision.
        with torch.autocast(device, enabled=False), using_tf32(False, device):
            with torch.autocast(device, torch.bfloat16, enabled=self.bf16):
                output = model(ids, output_hidden_states=True, output_attentions=True)
            for row, (key, tokens) in enumerate(batch.items()):
                states = torch.stack([layer[row].float() for layer in output.hidden_states])
                attention = [layer[row].float() for layer in output.attentions]
                for part in parts:
                    self.cache.write(key, part, _part(part, tokens, states, attention))


def _part(name: str, tokens: MarkedTokens, states: Tensor, attention: list[Tensor]) -> np.ndarray:
    """Compute one named part of a passage's output.

    `states` is [layers + 1, tokens, width], and a layer's attention is [heads, tokens, tokens].
    """
    groups = [*tokens.mentions, *([marker] for marker in tokens.markers)]
    members = states.new_zeros(len(groups), len(tokens.ids))
    for group, places in enumerate(groups):
        members[group, places] = 1
    means = members / members.sum(1, keepdim=True)  # [2 * mentions, tokens]
    match name:
        case "offsets":
            return np.array(tokens.offsets, dtype=np.int64)
        case "markers":
            values = states[:, tokens.markers]
        case "mentions":
            values = means[: len(tokens.mentions)] @ states
        case "attention":
            paid = torch.stack([means @ layer for layer in attention])
            values = torch.stack([paid, torch.stack([members @ layer.mT for layer in attention])])
        case _:
            values = states[int(name.removeprefix("layer-"))]
    return values.half().cpu().numpy()
