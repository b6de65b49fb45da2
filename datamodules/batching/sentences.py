"""Cuts a document into the sentences that a BiLSTM reads, and looks up their frozen vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np
import torch
from torch import Tensor

from datamodules.batching.segments import Segment
from datamodules.batching.vectors import Vectors
from datamodules.document import Document
from datamodules.spelling import plain

Sentence = Sequence[str]
_MAX_CHARACTERS = 50
_NUMBERING = Lock()  # threads that share a model must not give two words one number


@dataclass
class Sentences:
    """Consecutive sentences. What depends only on a word's spelling is held once a spelling."""

    texts: list[Sentence]
    spellings: Tensor  # [words]
    characters: Tensor  # [spellings, longest]: 0 for padding, or for one that training never saw
    character_counts: Tensor  # [spellings]
    context_vectors: Tensor  # [spellings, size]
    head_vectors: Tensor  # [spellings, size]

    @property
    def lengths(self) -> list[int]:
        return list(map(len, self.texts))

    @property
    def word_count(self) -> int:
        return len(self.spellings)


class SentenceSegmenter:
    """Makes a segment of each sentence, or of each even piece of one that is too long."""

    def __init__(
        self, alphabet: str, context_vectors: Vectors, head_vectors: Vectors, max_length: int
    ) -> None:
        self.alphabet = {character: number for number, character in enumerate(alphabet, start=1)}
        self.context_vectors, self.head_vectors = context_vectors, head_vectors
        self.max_length = max_length
        self._ids: dict[str, int] = {}
        self._spellings: list[str] = []

    def segments(self, document: Document) -> list[Segment]:
        with _NUMBERING:
            token_ids = list(map(self._id, document.words))
        segments, start = [], 0
        for sentence in filter(None, document.sentences):
            words = np.arange(start, start + len(sentence))
            for piece in np.array_split(words, -(-len(sentence) // self.max_length)):
                segments.append(Segment(token_ids[piece[0] : piece[-1] + 1], piece.tolist()))
            start += len(sentence)
        return segments

    def texts(self, segments: Sequence[Segment]) -> list[Sentence]:
        return [[self._spellings[token] for token in segment.token_ids] for segment in segments]

    def pad(self, segments: Sequence[Segment]) -> Sentences:
        token_ids = torch.tensor([token for segment in segments for token in segment.token_ids])
        distinct, spellings = token_ids.unique(return_inverse=True)
        words = [self._spellings[token] for token in distinct.tolist()]
        spelt = [[self.alphabet.get(c, 0) for c in word[:_MAX_CHARACTERS]] for word in words]
        longest = max(1, *map(len, spelt))
        return Sentences(
            texts=self.texts(segments),
            spellings=spellings,
            characters=torch.tensor([row + [0] * (longest - len(row)) for row in spelt]),
            character_counts=torch.tensor([len(row) for row in spelt]),
            context_vectors=torch.from_numpy(self.context_vectors.lookup(words)),
            head_vectors=torch.from_numpy(self.head_vectors.lookup(words)),
        )

    def _id(self, word: str) -> int:
        if word not in self._ids:
            self._ids[word] = len(self._spellings)
            self._spellings.append(plain(word))
        return self._ids[word]
