"""The span resolver as a LightningModule."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import nn

from datamodules.batching.coref import CorefDataModule
from datamodules.batching.segments import Segmenter
from datamodules.batching.subtokens import (
    CorefHoiRows,
    FastcorefRows,
    JoshiRows,
    SubtokenDataModule,
)
from datamodules.corpus import Corpus
from datamodules.document import Document
from datamodules.errors import InputError
from lightning_modules.encoders.frozen_layers import FAMILIES
from lightning_modules.encoders.loading import load_tokenizer
from lightning_modules.encoders.transformer import (
    GRAPH,
    TransformerEncoder,
    load_config,
    max_length,
)
from lightning_modules.metrics.distributed import ChainMetric
from lightning_modules.span.categories import SPELLINGS
from lightning_modules.span.fastcoref import EXPERTS, FastcorefHead
from lightning_modules.span.head import SpanHead
from lightning_modules.span.model import SpanModel
from lightning_modules.span.optimization import make_optimizer, make_schedule
from lightning_modules.span.pruning import Budget
from lightning_modules.span.settings import SpanSettings
from lightning_modules.span.start_to_end import StartToEndHead

HEADS = {"coarse-to-fine": SpanHead, "start-to-end": StartToEndHead}
_ROWS = {"fastcoref": FastcorefRows, "coref-hoi": CorefHoiRows, "joshi": JoshiRows}
_MOST_SPANS = 3900  # Joshi et al.'s limit, which coref-hoi keeps


class SpanResolver(SpanModel):
    settings: SpanSettings
    encoder: TransformerEncoder

    def __init__(
        self, settings: SpanSettings, encoder: TransformerEncoder, genres: Sequence[str]
    ) -> None:
        super().__init__(ChainMetric())
        self.settings, self.genres = settings, list(genres)
        self.encoder = encoder.requires_grad_(settings.encoder_lr > 0)
        if settings.head in EXPERTS:
            self.head = FastcorefHead(encoder.model.config, EXPERTS[settings.head], settings)
        else:
            self.head = HEADS[settings.head](encoder.size, len(genres), settings)
        if settings.frozen_layers:
            encoder.freeze(settings.frozen_layers)
        if not settings.encoder_dropout:
            encoder.remove_dropout()
        if settings.layer_dropout:
            encoder.drop_outputs(settings.layer_dropout)
        if settings.gradient_checkpointing:
            encoder.model.activation_checkpointing_enable()

    @classmethod
    def check(cls, settings: SpanSettings) -> None:
        encoder = str(Path(settings.init, "encoder")) if settings.init else settings.encoder
        _check_length(settings, encoder)
        config = load_config(encoder, settings.encoder_layers)
        if settings.head in EXPERTS and not {"hidden_act", "layer_norm_eps"} <= vars(config).keys():
            raise InputError(f"head={settings.head} cannot take a {config.model_type} encoder")
        if settings.layer_dropout and config.model_type not in FAMILIES:
            raise InputError(f"layer_dropout must be 0 for a {config.model_type} encoder")
        layers = config.num_hidden_layers
        if settings.frozen_layers >= layers:
            raise InputError(
                f"frozen_layers is {settings.frozen_layers}, which leaves none of the encoder's"
                f" {layers} layers to train; encoder_lr=0 freezes them all"
            )

    @classmethod
    def create(cls, settings: SpanSettings, corpus: Corpus[Document]) -> Self:
        cls.check(settings)
        genres = sorted({document.genre for document in corpus.split("train") if document.genre})
        encoder = TransformerEncoder.pretrained(settings.encoder, settings.encoder_layers)
        resolver = cls(settings, encoder, genres)
        resolver.start_at_the_mention_rate(corpus.split("train"))
        return resolver

    @classmethod
    def restore(cls, settings: SpanSettings, folder: Path) -> Self:
        name, graph = str(folder / "encoder"), folder / "encoder" / GRAPH
        encoder: TransformerEncoder
        if graph.is_file():
            from lightning_modules.encoders.onnx_encoder import OnnxEncoder

            encoder = OnnxEncoder(load_config(name), load_tokenizer(name), graph)
        else:
            encoder = TransformerEncoder.restore(folder / "encoder")
        _check_length(settings, name)
        return cls(settings, encoder, json.loads((folder / "genres.json").read_bytes()))

    def save_assets(self, folder: Path) -> None:
        self.encoder.save(folder / "encoder")
        (folder / "genres.json").write_text(json.dumps(self.genres))

    def datamodule(self, corpus: Corpus[Document]) -> CorefDataModule:
        rows = _ROWS.get(self.settings.rows)
        if rows and not self.settings.mention_loss_weight:  # a score above zero means nothing
            corpus = replace(corpus, singletons=False)
        return (SubtokenDataModule if rows else CorefDataModule)(
            corpus,
            (rows or Segmenter)(self.encoder.tokenizer, self.settings.max_segment_length),
            genres=self.genres,
            window_segments=self.settings.max_training_segments,
            windows=self.settings.training_windows,
            seed=self.settings.seed,
            zeros=self.settings.zeros,
            spellings=SPELLINGS if self.settings.head == "lingmess" else (),
        )

    def budget(self, words: int, extra_spans: int = 0) -> Budget:
        budget = super().budget(words, extra_spans)
        if self.settings.rows == "words":
            return budget
        if self.settings.rows == "fastcoref":  # it multiplies in 32 bits
            spans = int(np.float32(words) * np.float32(self.settings.top_span_ratio))
        else:
            spans = min(int(words * self.settings.top_span_ratio), _MOST_SPANS)
        return budget._replace(spans=max(spans, 1) + extra_spans)

    def recall_limit(self, examples: Sequence[Document], training: bool) -> float | None:
        rows = self.datamodule(Corpus("", {}, "")).rows
        return super().recall_limit(list(map(rows, examples)), training)

    def on_train_start(self) -> None:
        if room := self.settings.frozen_cache_bytes:
            self.encoder.cache_frozen(self.settings.frozen_layers, room)

    def on_train_end(self) -> None:
        self.encoder.frozen_cache = None

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = make_optimizer(
            self.encoder, self.head, self.settings, self.can_fuse_optimizer()
        )
        schedule = make_schedule(optimizer, self.total_steps(), self.settings.warmup_ratio)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def clipped_parts(self) -> Sequence[nn.Module]:
        return self.encoder, self.head


def _check_length(settings: SpanSettings, encoder: str) -> None:
    if settings.max_segment_length > (limit := max_length(encoder)):
        name = settings.encoder or "its encoder"
        raise InputError(
            f"max_segment_length is {settings.max_segment_length}, but {name} reads at"
            f" most {limit} subtokens"
        )
