"""The mention ranker's settings. The defaults are Clark and Manning's on OntoNotes."""

from dataclasses import dataclass
from typing import Literal

from datamodules.errors import InputError
from lightning_modules.chain_settings import ChainSettings
from lightning_modules.settings import setting

Stage = Literal["all-pairs", "top-pairs", "ranking"]
_BY_REWARD = {"ranking_loss": ["reward-rescaled"]}
_BY_SLACK = {"ranking_loss": ["slack-rescaled"]}


@dataclass(frozen=True, kw_only=True)
class RankerSettings(ChainSettings):
    mentions: Literal["detected", "gold"] = setting("detected", role="weights")
    """`gold` takes the key's mention boundaries, in training and in prediction, so the input must
    mark its mentions. Prediction reads neither their chains nor their labels. The oracle
    `gold-mentions` has the same effect."""
    mention_filters: Literal["all", "basic"] = setting("all", from_model=True)
    """`all` nine rules that reject a candidate, or the `basic` five."""
    possessive_endings: bool = setting(True, from_model=True)
    """Whether *Mary 's* is the mention, as in OntoNotes, or *Mary*, as in LitBank."""
    max_top_antecedents: int = setting(0, least=0, role="inference", memory="costs")
    """A mention's candidates are this many nearest mentions, and all earlier ones that share a noun
    with it. 0 takes all, in time that grows with the square of a document's length."""

    vectors: str = setting("w2v_50d.txt", path=True, role="weights")
    """A word2vec or GloVe text file, as a path or a name in `$COREFGRID_DATA/vectors`. Or a Hugging
    Face model, whose input embeddings are then a stand-in."""
    stand_in_size: int = setting(50, least=1, role="weights")
    """How many principal components of a Hugging Face model's embeddings are kept."""
    tuned_words: int = setting(0, least=0, role="weights")
    """Only this many of the commonest training words are tuned; 0 tunes all."""
    first_layer_size: int = setting(1000, least=1, role="weights")
    """The size of each network's first hidden layer."""
    ffnn_size: int = setting(500, least=1, role="weights", memory="costs")
    """The size of its other hidden layers."""
    ffnn_depth: int = setting(3, least=1, most=10, role="weights")
    """Hidden layers, the first included."""
    dropout: float = setting(0.5, least=0, most=0.95)
    """The dropout on hidden layers."""
    embedding_dropout: float = setting(0.5, least=0, most=0.95)
    """The dropout on word vectors and their means."""

    ranking_loss: Literal["slack-rescaled", "reward-rescaled"] = "slack-rescaled"
    """The last stage's loss. `reward-rescaled` ignores the alphas."""
    alpha_wl: float = setting(1.0, above=0, ignored_when=_BY_REWARD)
    """The cost of a wrong link for a mention that has an antecedent."""
    alpha_fa: float = setting(0.5, above=0, ignored_when=_BY_REWARD)
    """The cost of any link for a mention that has no antecedent."""
    alpha_fn: float = setting(0.8, above=0, ignored_when=_BY_REWARD)
    """The cost of a new chain for a mention that has an antecedent."""
    margin: float = setting(3.0, above=0)
    """The margin of the ranking loss, as in Clark and Manning's code."""

    epochs: int = 300
    """The epochs of all three stages together. All-pairs has those that the two shares leave."""
    top_pairs_share: float = setting(1 / 6, least=0, most=1)
    """The top-pairs stage's share of the epochs."""
    ranking_share: float = setting(1 / 3, above=0, most=1)
    """The ranking stage's share of the epochs."""
    all_pairs_lr: float = setting(2e-3, least=0, most=1, rate=True)
    """The all-pairs stage's learning rate."""
    top_pairs_lr: float = setting(2e-4, least=0, most=1, rate=True)
    """The top-pairs stage's learning rate."""
    ranking_lr: float = setting(2e-6, least=0, most=1, rate=True, ignored_when=_BY_REWARD)
    """The ranking stage's learning rate, with the slack-rescaled loss."""
    reward_lr: float = setting(2e-5, least=0, most=1, rate=True, ignored_when=_BY_SLACK)
    """The ranking stage's learning rate, with the reward-rescaled loss."""
    all_pairs_l2: float = setting(1e-6, least=0, most=1)
    """The L2 penalty in the all-pairs stage."""
    l2: float = setting(1e-5, least=0, most=1)
    """The L2 penalty in the later stages."""
    rms_epsilon: float = setting(1e-5, above=0, most=1)
    """RMSprop's epsilon, added under the root."""
    pairs_per_step: int = setting(10_000, least=1)
    """The most pairs in a step. One mention's pairs are never divided."""
    shortlist: bool = False
    """In the last two stages, find the two pairs that each mention's loss depends on without
    dropout or gradients, and train on those alone. With no dropout, the result is the same."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top_pairs_share + self.ranking_share > 1:
            raise InputError("top_pairs_share and ranking_share must add up to at most 1")

    @property
    def parses(self) -> bool:
        return True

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
