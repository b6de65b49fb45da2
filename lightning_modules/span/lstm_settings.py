"""The BiLSTM resolvers' settings. The defaults are those of Lee et al. (2018) on OntoNotes."""

from dataclasses import dataclass
from typing import Literal

from lightning_modules.encoders import released
from lightning_modules.settings import setting
from lightning_modules.span.head_settings import HeadSettings


@dataclass(frozen=True, kw_only=True)
class GloveSettings(HeadSettings):
    """`docs/systems/lstm.md` explains each."""

    context_vectors: str = setting(released.CONTEXT_VECTORS, path=True)
    head_vectors: str = setting(released.HEAD_VECTORS, path=True)
    stand_in_size: int = setting(300, least=1)
    vector_length: float = setting(1.0, above=0)
    character_size: int = setting(8, least=1)
    character_filters: int = setting(50, least=1)
    lexical_dropout: float = setting(0.5, least=0, most=0.95)
    lstm_size: int = setting(200, least=1)
    lstm_layers: int = setting(3, least=1, most=10)
    lstm_dropout: float = setting(0.4, least=0, most=0.95)
    max_segment_length: int = setting(512, least=1)

    ffnn_size: int = setting(150, least=1)
    ffnn_depth: int = setting(2, least=1, most=10)
    dropout: float = setting(0.2, least=0, most=0.95)
    priors: bool = False
    sentence_distances: int = setting(0, least=0, most=10_000)

    max_training_sentences: int = setting(50, least=1)
    training_windows: Literal["random", "all"] = "random"
    task_lr: float = setting(1e-3, above=0, most=1)
    lr_schedule: Literal["exponential", "linear"] = "exponential"
    max_grad_norm: float = setting(5.0, above=0)
    epochs: int = setting(150, least=1)
    patience: int = setting(0, least=0)

    @property
    def segment_distances(self) -> int:
        return self.sentence_distances


@dataclass(frozen=True, kw_only=True)
class ElmoSettings(GloveSettings):
    elmo_options: str = setting(released.ELMO_OPTIONS, path=True)
    elmo_weights: str = setting(released.ELMO_WEIGHTS, path=True)
