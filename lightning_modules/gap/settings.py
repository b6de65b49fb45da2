"""The settings of each kind of GAP system."""

from dataclasses import dataclass
from typing import Literal

from datamodules.errors import InputError
from lightning_modules.settings import Settings, setting

BERT_BASE = "google-bert/bert-base-uncased"
BERT_LARGE = "google-bert/bert-large-uncased"
ROBERTA_LARGE = "FacebookAI/roberta-large"
NO_ENCODER = "none"


@dataclass(frozen=True, kw_only=True)
class HeuristicSettings(Settings):
    heuristic: Literal["random", "token-distance", "syntactic-distance", "parallelism"] = setting(
        "random", role="weights"
    )
    """How the name is chosen."""
    epochs: int = 1

    @property
    def parses(self) -> bool:
        return self.heuristic != "random"


@dataclass(frozen=True, kw_only=True)
class TreeSettings(Settings):
    encoder: str = setting(BERT_LARGE, path=True, role="weights")
    """A Hugging Face model's name or folder. It is frozen."""
    layer: int = setting(-1, role="weights")
    """The encoder's layer that is read: 0 is the embeddings, and -1 the last."""
    trees_per_epoch: int = setting(50, least=1, role="weights")
    """Trees added each epoch, for each of the three classes."""
    patience: int = setting(2, least=0)
    """Stop after this many epochs with no better dev score; 0 never stops."""
    task_lr: float = setting(0.05, above=0, rate=True)
    """The learning rate."""
    depth: int = setting(3, least=1, most=16, role="weights")
    """The depth of each tree."""
    example_fraction: float = setting(0.8, above=0, most=1, role="weights")
    """The share of the examples that each tree samples."""
    feature_fraction: float = setting(0.2, above=0, most=1, role="weights")
    """The share of the features that each tree samples."""


@dataclass(frozen=True, kw_only=True)
class ProbeSettings(Settings):
    encoder: str = setting(BERT_LARGE, path=True, role="weights")
    """A Hugging Face model's name or folder. It is frozen."""
    epochs: int = 1
    encode_markers: bool = setting(True, role="weights")
    """False has the encoder read the text as it is, with no marker before each mention."""
    other_names: bool = setting(False, role="weights")
    """Also score `neither` by the pronoun's attention to the text's other names, and to other
    pronouns of its gender."""
    first_layer: int = setting(18, role="weights")
    """A mention's vector is its mean over the layers from this one to `last_layer`."""
    last_layer: int = setting(20, role="weights")
    """The last layer of that mean. Attention is read from every layer."""
    penalty: float = setting(0.2, least=0, role="weights")
    """The L2 penalty, on the sum of the squared weights."""
    vector_scale: float = setting(0.7, least=0, role="weights")
    """The vectors' scale beside the attention: less makes the penalty harder on them."""


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    encoder: str = setting(BERT_LARGE, path=True, role="weights")
    """A Hugging Face model's name or folder. The paper's cased experiment has
    `google-bert/bert-large-cased`."""
    patience: int = setting(3, least=0)
    """Stop after this many epochs with no better dev score; 0 never stops."""
    batch_size: int = setting(32, least=2, memory="costs")
    """Examples in a step."""
    task_lr: float = setting(1e-3, above=0, rate=True)
    """AdamW's learning rate."""
    lr_decay: bool = False
    """Lower every learning rate linearly over the epochs."""
    weight_decay: float = setting(0.01, least=0)
    """AdamW's weight decay."""
    dropout: float = setting(0.5, least=0, most=0.99)
    """The dropout in the network that reads the encoder's output."""
    hidden_size: int = setting(128, least=1, role="weights")
    """The size of the hidden layer, or of the LSTM's state."""


@dataclass(frozen=True, kw_only=True)
class LstmSettings(NetworkSettings):
    embedding_size: int = setting(128, least=1, role="weights")
    """The size of the word embeddings that are learned where the encoder is `none`."""
    syntax: bool = setting(False, role="weights")
    """Also read spaCy's part-of-speech and dependency tags."""
    tag_size: int = setting(30, least=1, role="weights", ignored_when={"syntax": [False]})
    """The size of those tags' embeddings."""

    @property
    def parses(self) -> bool:
        return self.syntax or self.encoder == NO_ENCODER


@dataclass(frozen=True, kw_only=True)
class MlpSettings(NetworkSettings):
    layer: str = setting("weighted", role="weights")
    """`weighted` learns a mix of all layers. A number reads one: 0 is the embeddings, -1 the
    last."""
    layer_lr: float = setting(0.2, above=0, rate=True)
    """The learning rate of the mix's weights."""
    encode_markers: bool = setting(True, role="weights")
    """False drops the markers before the encoder reads the text, and each mention's first token
    takes its marker's place."""
    pooling: Literal["markers", "mentions"] = setting("markers", role="weights")
    """`markers`, as in the paper: the vector at each mention's marker, an `[UNK]` before it.
    `mentions`: the mean over the mention's own tokens."""
    products: bool = setting(False, role="weights")
    """Also read each name's vector multiplied by the pronoun's. It is not in the paper."""
    syntax: bool = setting(False, role="weights")
    """Also read spaCy's part-of-speech, dependency and entity tags, through GRUs."""
    tag_size: int = setting(30, least=1, role="weights", ignored_when={"syntax": [False]})
    """The size of those tags' embeddings and GRUs."""
    finetuned_layers: int = setting(0, least=0, role="weights")
    """Train this many of the encoder's last layers too."""
    encoder_lr: float = setting(2e-5, above=0, rate=True, ignored_when={"finetuned_layers": [0]})
    """The learning rate of the fine-tuned layers."""
    mask_rate: float = setting(0.0, least=0, most=1)
    """Above 0, training also sees a copy of each example with this share of its tokens hidden."""
    mask_token: Literal["mask", "unk"] = setting("mask", ignored_when={"mask_rate": [0]})
    """What replaces a hidden token."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layer != "weighted" and not self.layer.removeprefix("-").isdecimal():
            raise InputError(f"layer must be 'weighted' or a whole number, not {self.layer!r}")

    @property
    def parses(self) -> bool:
        return self.syntax


def layer_index(layer: int | str, layers: int) -> int:
    if not -layers - 1 <= int(layer) <= layers:
        raise InputError(f"the encoder has {layers} layers, so it has no layer {layer}")
    return int(layer) % (layers + 1)
