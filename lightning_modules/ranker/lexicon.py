"""Pretrained word vectors, and which words training may move."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from datamodules.vectors import Vectors
from lightning_modules.encoders.static import load_vectors, restore_vectors
from lightning_modules.ranker.settings import RankerSettings

UNTUNED, NO_WORD = range(2)
"""Rows of the table of learned changes: one that stays zero, and one for past a sentence's edge."""


class Lexicon:
    def __init__(self, vectors: Vectors, tuned: Sequence[str]) -> None:
        self.vectors = vectors
        self.tuned = {word: row for row, word in enumerate(tuned, NO_WORD + 1)}
        self.rows = NO_WORD + 1 + len(tuned)

    @classmethod
    def pretrained(cls, settings: RankerSettings, training_words: Iterable[str]) -> Self:
        common = Counter(map(_spelling, training_words)).most_common(settings.tuned_words or None)
        vectors = load_vectors("vectors", settings.vectors, settings.stand_in_size)
        return cls(vectors, [word for word, _ in common])

    @classmethod
    def restore(cls, folder: Path) -> Self:
        tuned = json.loads((folder / "tuned_words.json").read_bytes())
        return cls(restore_vectors(folder / "vectors"), tuned)

    def save(self, folder: Path) -> None:
        self.vectors.save(folder / "vectors")
        (folder / "tuned_words.json").write_text(json.dumps(list(self.tuned)))

    def look_up(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Vectors and rows. Both have one more entry at the end, so index -1 means no word."""
        spellings = list(map(_spelling, words))
        vectors = np.zeros((len(words) + 1, self.vectors.size), np.float32)
        if words:
            vectors[:-1] = self.vectors.lookup(spellings)
        return vectors, np.array([*(self.tuned.get(word, UNTUNED) for word in spellings), NO_WORD])


def _spelling(word: str) -> str:
    return re.sub(r"\d", "0", word.lower())
