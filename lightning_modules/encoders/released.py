"""Where the released GloVe and ELMo files are looked for, and where a user gets them."""

from pathlib import Path

from datamodules.errors import InputError
from datamodules.files.storage import data_folder

CONTEXT_VECTORS = "glove.840B.300d.txt"
HEAD_VECTORS = "glove_50_300_2.txt"
ELMO_OPTIONS = "elmo_2x4096_512_2048cnn_2xhighway_options.json"
ELMO_WEIGHTS = "elmo_2x4096_512_2048cnn_2xhighway_weights.hdf5"

_SUFFIXES = (".txt", ".vec", ".zip", ".gz", ".json", ".hdf5")
_ELMO = "https://s3-us-west-2.amazonaws.com/allennlp/models/elmo/2x4096_512_2048cnn_2xhighway"
_SOURCES = {
    CONTEXT_VECTORS: "Unpack https://nlp.stanford.edu/data/glove.840B.300d.zip",
    HEAD_VECTORS: "Get it as setup_all.sh of https://github.com/kentonl/e2e-coref does",
    "w2v_50d.txt": "Get the English vectors that https://github.com/clarkkev/deep-coref links to",
    ELMO_OPTIONS: f"Download {_ELMO}/{ELMO_OPTIONS}",
    ELMO_WEIGHTS: f"Download {_ELMO}/{ELMO_WEIGHTS}",
}


def place_of(name: str) -> Path:
    """The path of a setting's file: its own, which is absolute by now, or in the vectors folder."""
    return data_folder() / "vectors" / name


def names_a_file(name: str) -> bool:
    """Whether a setting names a file, not a Hugging Face model. The file need not exist."""
    return place_of(name).is_file() or name.lower().endswith(_SUFFIXES)


def find_file(key: str, name: str, other: str = "another file") -> Path:
    path = place_of(name)
    if not path.is_file():
        advice = f"{_SOURCES[name]}, and put the file there" if name in _SOURCES else "Put it there"
        raise InputError(f"no such file. {advice}; or name {other} with --set {key}=...", path)
    return path
