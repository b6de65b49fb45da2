"""The settings that a span resolver has whatever its encoder."""

from dataclasses import dataclass
from typing import Literal

from lightning_modules.chain_settings import ChainSettings
from lightning_modules.settings import setting


@dataclass(frozen=True, kw_only=True)
class HeadSettings(ChainSettings):
    """`docs/reference/settings.md` explains each."""

    max_span_width: int = setting(30, least=1, most=1000)
    top_span_ratio: float = setting(0.4, above=0, most=1)
    max_top_antecedents: int = setting(50, least=1)
    coref_depth: int = setting(2, least=1, most=10)
    ffnn_size: int = setting(3000, least=1)
    ffnn_depth: int = setting(1, least=1, most=10)
    feature_size: int = setting(20, least=1)
    dropout: float = setting(0.3, least=0, most=0.95)
    priors: bool = True
    link_mention_scores: Literal["logit", "log-probability"] = "logit"
    word_match: bool = False
    decoding: Literal["best-link", "best-chain"] = "best-link"
    mention_loss_weight: float = setting(1.0, least=0)

    @property
    def segment_distances(self) -> int:
        """How many distances in segments a pair's features tell apart: all that training sees."""
        return getattr(self, "max_training_segments", 0)
