"""BERT + MLP and Weighted BERT: a classifier over the vectors of A, B and the pronoun."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.batching.gap import Features, GapDataModule
from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.gap_example import GapExample
from lightning_modules.encoders.frozen_inputs import Masking
from lightning_modules.encoders.frozen_source import EncoderSource
from lightning_modules.gap import inputs
from lightning_modules.gap.layer_mix import LayerMix
from lightning_modules.gap.settings import MlpSettings, layer_index
from lightning_modules.gap.system import Assets, GapNetwork
from lightning_modules.gap.tag_reader import TagReader
from lightning_modules.gap.top_layers import TopLayers


class MentionMlp(GapNetwork):
    """A feed-forward classifier over one encoder layer, or a learned mix of them."""

    settings: MlpSettings

    def __init__(self, settings: MlpSettings, assets: Assets) -> None:
        super().__init__(settings, assets)
        self.layers = _layers(settings, self.source)
        self.last_frozen = self.source.layers - settings.finetuned_layers
        self.mix = LayerMix(self.layers)
        size = (5 if settings.products else 3) * self.source.width
        if settings.products:
            self.centre = nn.BatchNorm1d(3 * self.source.width, affine=False)
        if settings.finetuned_layers:
            self.top = TopLayers(self.source, settings.finetuned_layers)
        if settings.syntax:
            self.tags = inputs.Vocabulary(assets["tags"])
            self.tag_reader = TagReader(len(self.tags), settings.tag_size)
            size += self.tag_reader.size
        self.classifier = nn.Sequential(
            nn.BatchNorm1d(size),
            nn.Dropout(settings.dropout),
            nn.Linear(size, settings.hidden_size),
            nn.BatchNorm1d(settings.hidden_size),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            nn.Linear(settings.hidden_size, 3),
        )

    @classmethod
    def check(cls, settings: MlpSettings) -> None:
        super().check(settings)
        _layers(settings, EncoderSource.find(settings.encoder))

    @classmethod
    def create(cls, settings: MlpSettings, corpus: Corpus[GapExample]) -> Self:
        system = super().create(settings, corpus)
        if settings.finetuned_layers:
            system.top.load_pretrained(system.source)
        return system

    def datamodule(self, corpus: Corpus[GapExample]) -> GapDataModule:
        settings = self.settings
        masked = partial(self.features, masking=Masking(settings.mask_rate, settings.mask_token))
        return GapDataModule(
            corpus,
            self.features,
            seed=settings.seed,
            batch_size=settings.batch_size,
            augment=masked if settings.mask_rate else None,
        )

    def layer_weights(self) -> dict[int, float]:
        return self.mix.weights() if len(self.layers) > 1 else {}

    def special_rates(self) -> dict[str, dict[str, float]]:
        return {
            "mix": {"lr": self.settings.layer_lr, "weight_decay": 0.0},
            "top": {"lr": self.settings.encoder_lr, "weight_decay": 0.01},
        }

    def features(
        self, examples: Sequence[GapExample], masking: Masking | None = None
    ) -> list[Features]:
        pooling, below = self.settings.pooling, f"layer-{self.last_frozen}"
        parts = [pooling, below, "offsets"] if self.settings.finetuned_layers else [pooling]
        frozen = slice(self.layers.start, min(self.layers.stop, self.last_frozen + 1))
        outputs = self.encoded(examples, parts, masking)
        items = []
        for example, output in zip(examples, outputs, strict=True):
            item = {"vectors": inputs.loaded(output[pooling][frozen])}
            if self.settings.finetuned_layers:
                item["states"] = inputs.loaded(output[below])
                item["token_count"] = torch.tensor(len(output[below]))
                item["pooling"] = _pooling(example, output["offsets"], self.settings)
            items.append(item)
        if self.settings.syntax:
            for item, example, words in zip(items, examples, inputs.parses(examples), strict=True):
                item["tags"] = inputs.tag_ids(words, self.tags)
                item["word_count"] = torch.tensor(len(item["tags"]))
                item["heads"] = torch.tensor([words.head_of(span) for span in example.spans])
        return items

    def forward(self, batch: Features) -> Tensor:
        vectors = batch["vectors"].float()  # [batch, layers, mentions, width]
        if self.settings.finetuned_layers:
            tuned = self.top(batch["states"].float(), batch["token_count"], batch["pooling"])
            vectors = torch.cat([vectors, tuned], 1)[:, -len(self.layers) :]
        joined = self.mix(vectors.flatten(2))
        if self.settings.products:
            a, b, pronoun = self.centre(joined).chunk(3, 1)
            joined = torch.cat([joined, a * pronoun, b * pronoun], 1)
        if self.settings.syntax:
            tags = self.tag_reader(batch["tags"], batch["word_count"], batch["heads"])
            joined = torch.cat([joined, tags], 1)
        return self.classifier(joined)


def _layers(settings: MlpSettings, source: EncoderSource) -> range:
    """The layers that the classifier reads."""
    if settings.finetuned_layers > source.layers:
        raise InputError(f"finetuned_layers must be at most {source.layers} for this encoder")
    if settings.layer == "weighted":
        return range(1, source.layers + 1)
    layer = layer_index(settings.layer, source.layers)
    if settings.finetuned_layers and layer != source.layers:
        raise InputError("with finetuned_layers, layer must be 'weighted' or the last")
    return range(layer, layer + 1)


def _pooling(example: GapExample, offsets: np.ndarray, settings: MlpSettings) -> Tensor:
    """Each token's share in each mention's vector: [tokens, mentions]."""
    members = np.stack([inputs.tokens_in(offsets, span) for span in example.spans], 1)
    if settings.pooling == "markers":
        places = members.argmax(0).tolist()
        if settings.encode_markers:  # right before a mention, in order where two start together
            places = [first - places[mention:].count(first) for mention, first in enumerate(places)]
        members = np.eye(len(offsets))[:, places]
    return torch.tensor(members / members.sum(0), dtype=torch.float32)
