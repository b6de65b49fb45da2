"""The span resolver's settings. The defaults are SpanBERT-base's on OntoNotes."""

from dataclasses import dataclass
from typing import Literal

from lightning_modules.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class SpanSettings(Settings):
    """`docs/settings.md` explains each."""

    encoder: str = setting("SpanBERT/spanbert-base-cased", path=True)
    max_segment_length: int = setting(384, least=3)
    max_training_segments: int = setting(3, least=1, most=10_000)
    training_windows: Literal["random", "all"] = "random"

    max_span_width: int = setting(30, least=1, most=1000)
    top_span_ratio: float = setting(0.4, above=0, most=1)
    max_top_antecedents: int = setting(50, least=1)
    coref_depth: int = setting(2, least=1, most=10)
    ffnn_size: int = setting(3000, least=1)
    ffnn_depth: int = setting(1, least=1, most=10)
    feature_size: int = setting(20, least=1)
    dropout: float = setting(0.3, least=0, most=0.95)
    encoder_dropout: bool = True
    link_mention_scores: Literal["logit", "log-probability"] = "logit"
    word_match: bool = False
    decoding: Literal["best-link", "best-chain"] = "best-link"
    mention_loss_weight: float = setting(1.0, least=0)

    encoder_lr: float = setting(2e-5, least=0, most=1)
    task_lr: float = setting(1e-4, above=0, most=1)
    warmup_ratio: float = setting(0.1, least=0, most=1)
    weight_decay: float = setting(0.01, least=0, most=1)
    max_grad_norm: float = setting(1.0, above=0)
    gradient_checkpointing: bool = False
    patience: int = setting(0, least=0)
