"""A setting's word vectors: a text file's, or a transformer's input embeddings as a stand-in."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from datamodules.batching.glove import read_vectors
from datamodules.batching.segments import subtokens
from datamodules.batching.vectors import (
    Arrays,
    Vectors,
    WordVectors,
    cached_arrays,
    load_arrays,
    save_arrays,
    unit_length,
)
from lightning_modules.encoders.frozen_source import EncoderSource
from lightning_modules.encoders.loading import load_tokenizer
from lightning_modules.encoders.released import find_file, names_a_file
from lightning_modules.encoders.transformer import TransformerEncoder

_STAND_IN = "another file, or a Hugging Face model such as google-bert/bert-base-cased,"


class SubtokenVectors:
    """Word vectors that are the mean of a word's subtoken embeddings, with no context."""

    ARRAYS = ("subtokens",)

    def __init__(self, arrays: Arrays, tokenizer: Any) -> None:
        self.arrays, self.tokenizer = arrays, tokenizer
        self.size: int = arrays["subtokens"].shape[1]

    @classmethod
    def pretrained(cls, name: str, size: int) -> Self:
        """Build them from the leading `size` principal components of a model's input embeddings."""

        def build() -> Arrays:
            # A missing pooler is made up at random, and a cold cache must not change a run's draws.
            with torch.random.fork_rng(devices=[]):
                embeddings = TransformerEncoder.pretrained(name).model.get_input_embeddings()
            table = embeddings.weight.detach().double().numpy()
            table = table - table.mean(0)
            _, axes = np.linalg.eigh(table.T @ table)  # the least variance first
            axes *= np.sign(axes.sum(0))  # the solver's choice of sign may differ between nodes
            return {"subtokens": (table @ axes[:, -size:]).astype(np.float16)}

        source = EncoderSource.find(name)
        arrays = cached_arrays((source.name, source.revision, size), cls.ARRAYS, build)
        return cls(arrays, load_tokenizer(name))

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        pieces = subtokens(self.tokenizer, words)
        rows = np.asarray(self.arrays["subtokens"][np.concatenate(pieces)], np.float32)
        firsts = np.cumsum([0, *map(len, pieces[:-1])])
        return unit_length(np.add.reduceat(rows, firsts))

    def save(self, folder: Path) -> None:
        save_arrays(self.arrays, folder)
        self.tokenizer.save_pretrained(folder)


def check_vectors(key: str, name: str) -> None:
    """Check that vectors can be loaded, from one line of a file or a model's configuration."""
    if path := _text_file(key, name):
        next(read_vectors(path))
    else:
        EncoderSource.find(name)


def load_vectors(key: str, name: str, stand_in_size: int, *, fold: bool = False) -> Vectors:
    if path := _text_file(key, name):
        return WordVectors.from_text(path, fold=fold)
    return SubtokenVectors.pretrained(name, stand_in_size)


def restore_vectors(folder: Path) -> Vectors:
    if (folder / "subtokens.npy").exists():
        arrays = load_arrays(folder, SubtokenVectors.ARRAYS)
        return SubtokenVectors(arrays, load_tokenizer(str(folder)))
    return WordVectors(load_arrays(folder, WordVectors.ARRAYS))


def _text_file(key: str, name: str) -> Path | None:
    return find_file(key, name, _STAND_IN) if names_a_file(name) else None
