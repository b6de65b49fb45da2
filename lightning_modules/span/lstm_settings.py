"""The BiLSTM resolvers' settings. The defaults are those of Lee et al. (2018) on OntoNotes."""

from dataclasses import dataclass
from typing import Literal

from lightning_modules.encoders import released
from lightning_modules.settings import setting
from lightning_modules.span.head_settings import HeadSettings


@dataclass(frozen=True, kw_only=True)
class GloveSettings(HeadSettings):
    context_vectors: str = setting(released.CONTEXT_VECTORS, path=True, role="weights")
    """What the BiLSTM reads: a path, a file in `$COREFGRID_DATA/vectors`, or a Hugging Face model,
    whose input embeddings are then a stand-in."""
    head_vectors: str = setting(released.HEAD_VECTORS, path=True, role="weights")
    """What a span's head attention averages, given as `context_vectors` is."""
    stand_in_size: int = setting(300, least=1, role="weights")
    """The most components kept of a Hugging Face model's embeddings. A file's vectors stay
    whole."""
    vector_length: float = setting(1.0, above=0, role="weights")
    """The length of each frozen vector. The model learns sooner from longer ones."""
    character_size: int = setting(8, least=1, role="weights")
    """The size of a character's embedding."""
    character_filters: int = setting(50, least=1, role="weights")
    """The character CNN's filters of each width."""
    lexical_dropout: float = setting(0.5, least=0, most=0.95)
    """The dropout on the context and head inputs."""
    lstm_size: int = setting(200, least=1, role="weights")
    """The size of one direction's state."""
    lstm_layers: int = setting(3, least=1, most=10, role="weights")
    """The BiLSTM's layers."""
    lstm_dropout: float = setting(0.4, least=0, most=0.95)
    """The dropout on each layer's output, and on its state with one mask a sentence."""
    max_segment_length: int = setting(512, least=1, role="inference", memory="costs")
    """A sentence of more words is read in even pieces, each counted as a sentence in a window."""

    ffnn_size: int = 150
    ffnn_depth: int = 2
    dropout: float = 0.2
    priors: bool = False
    sentence_distances: int = setting(0, least=0, most=10_000, role="weights")
    """Above 0, a pair feature that is not in the papers: the distance in sentences, of which it
    tells this many apart."""

    max_training_sentences: int = setting(50, least=1, memory="costs")
    """Consecutive sentences in a training window. Evaluation reads whole documents."""
    training_windows: Literal["random", "all"] = "random"
    """`random`: one window a document an epoch, as in the papers. `all`: windows cover each
    document."""
    task_lr: float = setting(1e-3, least=0, most=1, rate=True)
    """The learning rate at the first step."""
    lr_schedule: Literal["exponential", "linear"] = "exponential"
    """`exponential` falls by 0.1% every 100 steps, and `linear` to zero at the last step."""
    max_grad_norm: float = setting(5.0, above=0)
    """All gradients are clipped together."""
    epochs: int = 150
    patience: int = setting(0, least=0)
    """Stop after this many epochs with no better dev score; 0 never stops."""

    @property
    def segment_distances(self) -> int:
        return self.sentence_distances


@dataclass(frozen=True, kw_only=True)
class ElmoSettings(GloveSettings):
    elmo_options: str = setting(released.ELMO_OPTIONS, path=True, role="weights")
    """ELMo's JSON file: a path, or a name in `$COREFGRID_DATA/vectors`."""
    elmo_weights: str = setting(released.ELMO_WEIGHTS, path=True, role="weights")
    """ELMo's HDF5 file, given in the same way."""
