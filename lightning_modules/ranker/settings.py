"""The mention ranker's settings. The defaults are Clark and Manning's on OntoNotes."""

from dataclasses import dataclass
from typing import Literal

from datamodules.errors import InputError
from lightning_modules.chain_settings import ChainSettings
from lightning_modules.settings import setting

Stage = Literal["all-pairs", "top-pairs", "ranking"]


@dataclass(frozen=True, kw_only=True)
class RankerSettings(ChainSettings):
    """`docs/systems/stanford.md` explains each."""

    mentions: Literal["detected", "gold"] = "detected"
    mention_filters: Literal["all", "basic"] = "all"
    possessive_endings: bool = True
    max_top_antecedents: int = setting(0, least=0)

    vectors: str = setting("w2v_50d.txt", path=True)
    stand_in_size: int = setting(50, least=1)
    tuned_words: int = setting(0, least=0)
    first_layer_size: int = setting(1000, least=1)
    ffnn_size: int = setting(500, least=1)
    ffnn_depth: int = setting(3, least=1, most=10)
    dropout: float = setting(0.5, least=0, most=0.95)
    embedding_dropout: float = setting(0.5, least=0, most=0.95)

    ranking_loss: Literal["slack-rescaled", "reward-rescaled"] = "slack-rescaled"
    alpha_wl: float = setting(1.0, above=0)
    alpha_fa: float = setting(0.5, above=0)
    alpha_fn: float = setting(0.8, above=0)
    margin: float = setting(3.0, above=0)

    epochs: int = setting(300, least=1)
    top_pairs_share: float = setting(1 / 6, least=0, most=1)
    ranking_share: float = setting(1 / 3, above=0, most=1)
    all_pairs_lr: float = setting(2e-3, above=0, most=1)
    top_pairs_lr: float = setting(2e-4, above=0, most=1)
    ranking_lr: float = setting(2e-6, above=0, most=1)
    reward_lr: float = setting(2e-5, above=0, most=1)
    all_pairs_l2: float = setting(1e-6, least=0, most=1)
    l2: float = setting(1e-5, least=0, most=1)
    rms_epsilon: float = setting(1e-5, above=0, most=1)
    pairs_per_step: int = setting(10_000, least=1)
    shortlist: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top_pairs_share + self.ranking_share > 1:
            raise InputError("top_pairs_share and ranking_share must add up to at most 1")

    @property
    def gold_mentions(self) -> bool:
        return self.mentions == "gold" or super().gold_mentions

    @property
    def first_stopping_epoch(self) -> int:
        """The alphas act only in the ranking stage. Until then, trials differ by noise alone."""
        return self.stages().index("ranking") + 1

    def stages(self) -> list[Stage]:
        """One an epoch. However few they are, ranking gets one, then all-pairs, then top-pairs."""
        ranking = max(round(self.epochs * self.ranking_share), 1)
        if self.ranking_share < 1:
            ranking = max(min(ranking, self.epochs - 1), 1)
        top = max(round(self.epochs * self.top_pairs_share), 1) if self.top_pairs_share else 0
        has_all_pairs = self.top_pairs_share + self.ranking_share < 1
        top = max(min(top, self.epochs - ranking - has_all_pairs), 0)
        counts: dict[Stage, int] = {
            "all-pairs": self.epochs - ranking - top,
            "top-pairs": top,
            "ranking": ranking,
        }
        return [stage for stage, count in counts.items() for _ in range(count)]

    def learning_rate(self, stage: Stage) -> float:
        ranking = self.reward_lr if self.ranking_loss == "reward-rescaled" else self.ranking_lr
        rates = {"all-pairs": self.all_pairs_lr, "top-pairs": self.top_pairs_lr, "ranking": ranking}
        return rates[stage]
