"""The span resolver as a LightningModule."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import nn

from datamodules.batching.coref import CorefDataModule
from datamodules.batching.mix_weights import parse_weights
from datamodules.batching.segments import Segmenter
from datamodules.batching.subtokens import SEGMENTERS, SubtokenDataModule
from datamodules.corpus import Corpus
from datamodules.document import Document
from datamodules.errors import InputError
from lightning_modules.checkpoints import annotated_settings
from lightning_modules.encoders.frozen_layers import FAMILIES
from lightning_modules.encoders.loading import load_tokenizer
from lightning_modules.encoders.transformer import (
    GRAPH,
    TransformerEncoder,
    load_config,
    max_length,
)
from lightning_modules.metrics.distributed import ChainMetric
from lightning_modules.span.entity_types import EntityTyper
from lightning_modules.span.head import Head, HeadInputs
from lightning_modules.span.heads import head_class
from lightning_modules.span.model import SpanModel
from lightning_modules.span.optimization import make_optimizer, make_schedule
from lightning_modules.span.schemes import Schemes, check_scheme
from lightning_modules.span.settings import SpanSettings


class SpanResolver(SpanModel):
    """A transformer under the head that the setting `head` names."""

    settings: SpanSettings
    encoder: TransformerEncoder
    pretrained = ("encoder.model.",)

    def __init__(
        self, settings: SpanSettings, encoder: TransformerEncoder, genres: Sequence[str]
    ) -> None:
        super().__init__(ChainMetric())
        check_scheme(settings.schemes.split(), settings.scheme)
        self.settings, self.genres = settings, list(genres)
        self.encoder = encoder.requires_grad_(settings.encoder_lr > 0)
        kind, head_settings = _chosen_head(settings)
        inputs = HeadInputs(encoder.size, len(genres), encoder_config=encoder.model.config)
        self.head = kind(head_settings, inputs)
        if settings.frozen_layers:
            encoder.freeze(settings.frozen_layers)
        if settings.adapter_rank:
            encoder.add_adapters(settings.adapter_rank, settings.frozen_layers)
            if not settings.encoder_lr:
                encoder.requires_grad_(False)
        if settings.schemes:
            self.schemes = Schemes(settings.schemes.split(), settings.scheme, encoder.size)
        if settings.predicted_types:
            self.typer = EntityTyper(settings, encoder.size)
        if not settings.encoder_dropout:
            encoder.remove_dropout()
        if settings.layer_dropout:
            encoder.drop_outputs(settings.layer_dropout)
        if settings.gradient_checkpointing:
            encoder.model.activation_checkpointing_enable()

    @classmethod
    def check(cls, settings: SpanSettings) -> None:
        encoder = str(Path(settings.init, "encoder")) if settings.init else settings.encoder
        check_scheme(settings.schemes.split(), settings.scheme)
        parse_weights(settings.mix_weights)
        _check_length(settings, encoder)
        config = load_config(encoder, settings.encoder_layers)
        kind, head_settings = _chosen_head(settings)
        kind.check(head_settings, config)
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
        train = corpus.split("train") if settings.genre_feature else ()
        genres = sorted({document.genre for document in train if document.genre})
        encoder = TransformerEncoder.pretrained(settings.encoder, settings.encoder_layers)
        resolver = cls(settings, encoder, genres)
        resolver.initialise_from(corpus)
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

    def fix_weights(self) -> None:
        for part in self.modules():
            if isinstance(part, TransformerEncoder):
                part.merge_adapters()

    def datamodule(self, corpus: Corpus[Document]) -> CorefDataModule:
        settings = self.settings
        subtokens = SEGMENTERS.get(settings.rows)
        if subtokens and not settings.mention_loss_weight:  # a score above zero means nothing
            corpus = replace(corpus, singletons=False)
        return (SubtokenDataModule if subtokens else CorefDataModule)(
            corpus,
            (subtokens or Segmenter)(self.encoder.tokenizer, settings.max_segment_length),
            genres=self.genres,
            window_segments=settings.max_training_segments,
            windows=settings.training_windows,
            seed=settings.seed,
            zeros=settings.zeros,
            gives_mentions=settings.gold_mentions,
            spellings=next((head.spellings for head in self.heads if head.spellings), ()),
            cut_by=(settings.rows, settings.max_segment_length, len(self.encoder.tokenizer)),
            mix_weights=settings.mix_weights,
        )

    def recall_limit(self, examples: Sequence[Document], training: bool) -> float | None:
        rows = self.datamodule(Corpus("", {}, "")).rows
        return super().recall_limit(list(map(rows, examples)), training)

    def on_train_start(self) -> None:
        if room := self.settings.frozen_cache_bytes:
            self.encoder.cache_frozen(self.settings.frozen_layers, room)

    def on_train_end(self) -> None:
        self.encoder.frozen_cache = None

    def configure_optimizers(self) -> OptimizerLRScheduler:
        encoder, others = self.clipped_groups()
        fused, idle = self.can_fuse_optimizer(), self.encoder.frozen_positions
        optimizer = make_optimizer(encoder, others, self.settings, fused, idle)
        schedule = make_schedule(optimizer, self.total_steps(), self.settings.warmup_ratio)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def clipped_groups(self) -> list[list[nn.Parameter]]:
        """Return the encoder's parameters, and all the others."""
        encoder = dict.fromkeys(self.encoder.parameters())
        return [list(encoder), [weight for weight in self.parameters() if weight not in encoder]]


def _chosen_head(settings: SpanSettings) -> tuple[type[Head], Any]:
    """Return the head's class and its settings. Those that the system lacks have their defaults."""
    kind = head_class(settings.head)
    if not (isinstance(kind, type) and issubclass(kind, Head)):
        raise InputError(f"the head {settings.head!r} is not a subclass of corefgrid.Head")
    own, *_ = annotated_settings(kind)
    if isinstance(settings, own):
        return kind, settings
    names = own.named()
    return kind, own(**{key: value for key, value in settings.flat().items() if key in names})


def _check_length(settings: SpanSettings, encoder: str) -> None:
    if settings.max_segment_length > (limit := max_length(encoder)):
        name = settings.encoder or "its encoder"
        raise InputError(
            f"max_segment_length is {settings.max_segment_length}, but {name} reads at"
            f" most {limit} subtokens"
        )
