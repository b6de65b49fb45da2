"""Pretrained word vectors, and which words training may tune."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from datamodules.batching.vectors import Vectors, warn_if_foreign
from datamodules.spelling import folded
from lightning_modules.encoders.static import load_vectors, restore_vectors
from lightning_modules.ranker.settings import RankerSettings

UNTUNED, NO_WORD = range(2)
"""Rows of the table of learned changes: one that stays zero, and one for past a sentence's edge."""


class Lexicon:
    """Word vectors, with a row number for each word that training may tune."""

    def __init__(self, vectors: Vectors, tuned: Sequence[str]) -> None:
        self.vectors = vectors
        self.tuned = {word: row for row, word in enumerate(tuned, NO_WORD + 1)}
        self.rows = NO_WORD + 1 + len(tuned)

    @classmethod
    def pretrained(cls, settings: RankerSettings, training_words: Iterable[str]) -> Self:
        counts = Counter(map(folded, training_words))
        vectors = load_vectors("vectors", settings.vectors, settings.stand_in_size, fold=True)
        warn_if_foreign("vectors", vectors, counts)
        return cls(vectors, [word for word, _ in counts.most_common(settings.tuned_words or None)])

    @classmethod
    def restore(cls, folder: Path) -> Self:
        return cls(restore_vectors(folder / "vectors"), read_names(folder / "tuned_words.json"))

    def save(self, folder: Path) -> None:
        self.vectors.save(folder / "vectors")
        (folder / "tuned_words.json").write_text(json.dumps(list(self.tuned)))

    def look_up(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each word's vector, and its row in the table of learned changes.

        Both have one more entry at the end, so index -1 means no word.
        """
        spellings = list(map(folded, words))
        vectors = np.zeros((len(words) + 1, self.vectors.size), np.float32)
        if words:
            vectors[:-1] = self.vectors.lookup(spellings)
        return vectors, np.array([*(self.tuned.get(word, UNTUNED) for word in spellings), NO_WORD])


def read_names(path: Path) -> list[str]:
    names = json.loads(path.read_bytes())
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{path.name} is not a list of strings")
    return names
