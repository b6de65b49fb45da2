"""The span resolver's settings. The defaults are SpanBERT-base's on OntoNotes."""

from dataclasses import dataclass
from typing import Literal

from lightning_modules.settings import setting
from lightning_modules.span.head_settings import HeadSettings


@dataclass(frozen=True, kw_only=True)
class SpanSettings(HeadSettings):
    """`docs/reference/settings.md` explains each."""

    head: Literal["coarse-to-fine", "start-to-end"] = "coarse-to-fine"
    encoder: str = setting("SpanBERT/spanbert-base-cased", path=True)
    encoder_layers: int = setting(0, least=0)
    frozen_layers: int = setting(0, least=0)
    max_segment_length: int = setting(384, least=3)
    max_training_segments: int = setting(3, least=1, most=10_000)
    training_windows: Literal["random", "all"] = "random"
    encoder_dropout: bool = True

    encoder_lr: float = setting(2e-5, least=0, most=1)
    task_lr: float = setting(1e-4, above=0, most=1)
    warmup_ratio: float = setting(0.1, least=0, most=1)
    weight_decay: float = setting(0.01, least=0, most=1)
    max_grad_norm: float = setting(1.0, above=0)
    gradient_checkpointing: bool = False
    patience: int = setting(0, least=0)
