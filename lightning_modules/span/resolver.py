"""The span resolver as a LightningModule."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import nn

from datamodules.batching.coref import CorefDataModule
from datamodules.batching.segments import Segmenter
from datamodules.corpus import Corpus
from datamodules.document import Document
from datamodules.errors import InputError
from lightning_modules.encoders.transformer import TransformerEncoder, load_config, max_length
from lightning_modules.metrics.distributed import ChainMetric
from lightning_modules.span.head import SpanHead
from lightning_modules.span.model import SpanModel
from lightning_modules.span.optimization import make_optimizer, make_schedule
from lightning_modules.span.settings import SpanSettings
from lightning_modules.span.start_to_end import StartToEndHead

HEADS = {"coarse-to-fine": SpanHead, "start-to-end": StartToEndHead}


class SpanResolver(SpanModel):
    settings: SpanSettings
    encoder: TransformerEncoder

    def __init__(
        self, settings: SpanSettings, encoder: TransformerEncoder, genres: Sequence[str]
    ) -> None:
        super().__init__(ChainMetric())
        self.settings, self.genres = settings, list(genres)
        self.encoder = encoder.requires_grad_(settings.encoder_lr > 0)
        self.head = HEADS[settings.head](encoder.size, len(genres), settings)
        if settings.frozen_layers:
            encoder.freeze(settings.frozen_layers)
        if not settings.encoder_dropout:
            encoder.remove_dropout()
        if settings.gradient_checkpointing:
            encoder.model.activation_checkpointing_enable()

    @classmethod
    def check(cls, settings: SpanSettings) -> None:
        _check_length(settings, settings.encoder)
        layers = load_config(settings.encoder, settings.encoder_layers).num_hidden_layers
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
        encoder = TransformerEncoder.restore(folder / "encoder")
        _check_length(settings, str(folder / "encoder"))
        return cls(settings, encoder, json.loads((folder / "genres.json").read_bytes()))

    def save_assets(self, folder: Path) -> None:
        self.encoder.save(folder / "encoder")
        (folder / "genres.json").write_text(json.dumps(self.genres))

    def datamodule(self, corpus: Corpus[Document]) -> CorefDataModule:
        return CorefDataModule(
            corpus,
            Segmenter(self.encoder.tokenizer, self.settings.max_segment_length),
            genres=self.genres,
            window_segments=self.settings.max_training_segments,
            windows=self.settings.training_windows,
            seed=self.settings.seed,
            zeros=self.settings.zeros,
        )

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
        raise InputError(
            f"max_segment_length is {settings.max_segment_length}, but {settings.encoder} reads at"
            f" most {limit} subtokens"
        )
