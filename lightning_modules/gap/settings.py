"""The settings of each kind of GAP system."""

from dataclasses import dataclass
from typing import Literal

from datamodules.errors import InputError
from lightning_modules.settings import Settings, setting

BERT_BASE = "google-bert/bert-base-uncased"
BERT_LARGE = "google-bert/bert-large-uncased"
NO_ENCODER = "none"


@dataclass(frozen=True, kw_only=True)
class HeuristicSettings(Settings):
    heuristic: Literal["random", "token-distance", "syntactic-distance", "parallelism"] = "random"
    epochs: int = setting(1, least=1)


@dataclass(frozen=True, kw_only=True)
class TreeSettings(Settings):
    encoder: str = setting(BERT_LARGE, path=True)
    layer: int = -1
    """0 is the embeddings, and -1 the last layer."""
    trees_per_epoch: int = setting(50, least=1)
    """For each of the three classes."""
    patience: int = setting(2, least=0)
    task_lr: float = setting(0.05, above=0)
    depth: int = setting(3, least=1, most=16)
    example_fraction: float = setting(0.8, above=0, most=1)
    feature_fraction: float = setting(0.2, above=0, most=1)


@dataclass(frozen=True, kw_only=True)
class ProbeSettings(Settings):
    encoder: str = setting(BERT_LARGE, path=True)
    epochs: int = setting(1, least=1)
    first_layer: int = 18
    last_layer: int = 20
    """A mention's vector is its mean over these layers. Attention is read from every layer."""
    penalty: float = setting(0.2, least=0)
    """On the sum of the squared weights."""
    vector_scale: float = setting(0.7, least=0)
    """Of the vectors beside the attention: less makes the penalty harder on them."""


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    encoder: str = setting(BERT_LARGE, path=True)
    patience: int = setting(3, least=0)
    """Stop after this many epochs without a better dev score; 0 never stops."""
    batch_size: int = setting(32, least=2)
    task_lr: float = setting(1e-3, above=0)
    lr_decay: bool = False
    """Lower every learning rate linearly over the epochs."""
    weight_decay: float = setting(0.01, least=0)
    dropout: float = setting(0.5, least=0, most=0.99)
    hidden_size: int = setting(128, least=1)


@dataclass(frozen=True, kw_only=True)
class LstmSettings(NetworkSettings):
    embedding_size: int = setting(128, least=1)
    """Of the word embeddings that are learned where the encoder is `none`."""
    syntax: bool = False
    tag_size: int = setting(30, least=1)


@dataclass(frozen=True, kw_only=True)
class MlpSettings(NetworkSettings):
    layer: str = "weighted"
    """A learned mix of all layers, or one layer's number: 0 is the embeddings, -1 the last."""
    layer_lr: float = setting(0.2, above=0)
    """Of the mix's weights."""
    pooling: Literal["markers", "mentions"] = "markers"
    """The vectors of the [UNK] before each mention, or the mean over the mention itself."""
    products: bool = False
    """Also read each candidate's vector multiplied by the pronoun's."""
    syntax: bool = False
    tag_size: int = setting(30, least=1)
    finetuned_layers: int = setting(0, least=0)
    encoder_lr: float = setting(2e-5, above=0)
    mask_rate: float = setting(0.0, least=0, most=1)
    """Above 0, training also sees a copy of each example with this share of its tokens hidden."""
    mask_token: Literal["mask", "unk"] = "mask"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layer != "weighted" and not self.layer.removeprefix("-").isdecimal():
            raise InputError(f"layer must be 'weighted' or a whole number, not {self.layer!r}")


def layer_index(layer: int | str, layers: int) -> int:
    if not -layers - 1 <= int(layer) <= layers:
        raise InputError(f"the encoder has {layers} layers, so it has no layer {layer}")
    return int(layer) % (layers + 1)
