"""spaCy's tags, heads and sentences for raw text. Each text is parsed once and kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any, Self

import numpy as np

from datamodules.cache import ArrayCache, digest
from datamodules.errors import InputError

MODEL = "en_core_web_sm"


@dataclass(frozen=True)
class Parse:
    """Each field has one value a word."""

    starts: list[int]
    ends: list[int]
    pos: list[str]
    dependencies: list[str]
    entities: list[str]
    """The type of the entity that holds the word, or nothing."""
    entity_starts: list[bool]
    heads: list[int]
    """A sentence's root is its own head."""
    sentences: list[int]

    @classmethod
    def from_array(cls, words: np.ndarray) -> Self:
        return cls(*(words[name].tolist() for name in _WORD.names or ()))

    def words_in(self, span: tuple[int, int]) -> list[int]:
        """The words that overlap a range of characters."""
        bounds = enumerate(zip(self.starts, self.ends, strict=True))
        return [word for word, (start, end) in bounds if start < span[1] and span[0] < end]

    def head_of(self, span: tuple[int, int]) -> int:
        """The span's word nearest to the root; the last of them on a tie."""
        return min(reversed(self.words_in(span)), key=lambda word: len(self.ancestry(word)))

    def ancestry(self, word: int) -> list[int]:
        """From a word up to its sentence's root."""
        path = [word]
        while self.heads[path[-1]] != path[-1]:
            path.append(self.heads[path[-1]])
        return path

    def tree_distance(self, first: int, second: int) -> int:
        """Edges between two words, where an edge joins the roots of neighbouring sentences."""
        one, other = set(self.ancestry(first)), set(self.ancestry(second))
        if one & other:
            return len(one ^ other)
        return len(one) + len(other) - 2 + abs(self.sentences[first] - self.sentences[second])


_WORD = np.dtype("i4,i4,U12,U12,U12,?,i4,i4")


def model_version() -> str:
    try:
        return metadata.version(MODEL)
    except metadata.PackageNotFoundError:
        raise InputError(
            f"spaCy's English model {MODEL} is not installed; run `corefgrid install-spacy-model`"
        ) from None


def parse(texts: Sequence[str]) -> list[Parse]:
    store = ArrayCache("parses", MODEL, model_version())
    keys = [digest(text) for text in texts]
    by_key = dict(zip(keys, texts, strict=True))
    missing = [key for key in by_key if not store.has(key, "words")]
    # Processes share the work out by a key's first digit.
    for digit in store.claim(sorted({key[0] for key in missing})):
        mine = [key for key in missing if key[0] == digit and not store.has(key, "words")]
        documents = _pipeline().pipe((by_key[key] for key in mine), batch_size=32) if mine else ()
        for key, document in zip(mine, documents, strict=True):
            store.write(key, "words", _words(document))
    return [Parse.from_array(store.read(key, "words")) for key in keys]


@cache
def _pipeline() -> Any:
    import spacy

    return spacy.load(MODEL, exclude=["lemmatizer"])


def _words(document: Any) -> np.ndarray:
    rows = [
        (w.idx, w.idx + len(w), w.pos_, w.dep_, w.ent_type_, w.ent_iob_ == "B", w.head.i, number)
        for number, sentence in enumerate(document.sents)
        for w in sentence
    ]
    return np.array(rows, dtype=_WORD)
