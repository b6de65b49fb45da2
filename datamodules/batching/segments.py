"""Cuts a document into the pieces that a transformer reads independently."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from datamodules.document import Document
from datamodules.errors import InputError
from datamodules.files.text import encodable
from datamodules.spelling import TREEBANK

NO_WORD = -1
_MOST_WORDS = 500_000  # about 100 MB


@dataclass(frozen=True)
class Segment:
    """Subtokens without the special ones, and the word of the document that each belongs to."""

    token_ids: list[int]
    words: list[int]


@dataclass
class Tokens:
    """Consecutive segments, padded. Words count from the first segment's first."""

    token_ids: Tensor  # [segments, length]
    attention_mask: Tensor  # [segments, length]
    token_words: Tensor  # [segments, length], NO_WORD for special tokens and padding
    word_count: int


class SegmentSource(Protocol):
    """How an encoder wants a document cut up, and a run of the pieces handed to it."""

    def segments(self, document: Document) -> list[Segment]: ...

    def pad(self, segments: Sequence[Segment]) -> Any: ...


class KnownWords:
    """Gives words' subtokens, and calls the tokenizer only on words that it has not met."""

    def __init__(self, tokenizer: Any, respelt: Mapping[str, str]) -> None:
        self.tokenizer, self.respelt = tokenizer, respelt
        self._known: dict[str, list[int]] = {}

    def subtokens(self, words: Sequence[str]) -> list[list[int]]:
        if len(self._known) > _MOST_WORDS:
            self._known = {}
        known = self._known
        new = list(set(words).difference(known))
        known.update(zip(new, subtokens(self.tokenizer, new, self.respelt), strict=True))
        return list(map(known.__getitem__, words))


class Segmenter:
    """Cuts greedy segments that end at a sentence's end, else at a word's, else inside a word."""

    def __init__(
        self, tokenizer: Any, max_length: int, respelt: Mapping[str, str] = TREEBANK
    ) -> None:
        self.tokenizer, self.known = tokenizer, KnownWords(tokenizer, respelt)
        self.prefix, self.suffix = special_tokens(tokenizer)
        self.room = max_length - len(self.prefix) - len(self.suffix)
        if self.room < 1:
            raise InputError(f"max_segment_length {max_length} leaves no room for words")

    def segments(self, document: Document) -> list[Segment]:
        pieces = self.known.subtokens(document.words)
        token_ids = [token for word in pieces for token in word]
        words = [index for index, word in enumerate(pieces) for _ in word]
        word_ends = list(accumulate(map(len, pieces), initial=0))
        sentence_ends = {word_ends[end] for end in accumulate(map(len, document.sentences))}
        return [
            Segment(token_ids[start:end], words[start:end])
            for start, end in self._cuts(len(token_ids), sentence_ends, set(word_ends))
        ]

    def pad(self, segments: Sequence[Segment]) -> Tokens:
        return padded_tokens(segments, self.tokenizer.pad_token_id or 0, self.prefix, self.suffix)

    def _cuts(self, total: int, *boundaries: set[int]) -> Iterator[tuple[int, int]]:
        start = 0
        while start < total:
            fitting = range(min(start + self.room, total), start, -1)
            end = next((end for ends in boundaries for end in fitting if end in ends), fitting[0])
            yield start, end
            start = end


def padded_tokens(
    segments: Sequence[Segment], filler: int, prefix: Sequence[int] = (), suffix: Sequence[int] = ()
) -> Tokens:
    first, last = segments[0].words[0], segments[-1].words[-1]
    before, after = [NO_WORD] * len(prefix), [NO_WORD] * len(suffix)
    ids = [[*prefix, *segment.token_ids, *suffix] for segment in segments]
    words = [[*before, *(word - first for word in s.words), *after] for s in segments]
    return Tokens(
        token_ids=_padded(ids, filler),
        attention_mask=_padded([[1] * len(row) for row in ids], 0),
        token_words=_padded(words, NO_WORD),
        word_count=last - first + 1,
    )


def subtokens(
    tokenizer: Any, words: Sequence[str], respelt: Mapping[str, str] = TREEBANK
) -> list[list[int]]:
    """Return at least one subtoken a word, so that every word has a vector."""
    distinct = list(dict.fromkeys(words))
    if not distinct:
        return []
    # Byte-level vocabularies mark a word's start with its space; the others ignore the space.
    texts = [" " + encodable(respelt.get(word, word)) for word in distinct]
    only_ids = {"return_attention_mask": False, "return_token_type_ids": False}
    encoded = tokenizer(
        texts, add_special_tokens=False, split_special_tokens=True, verbose=False, **only_ids
    )
    pieces = dict(zip(distinct, encoded["input_ids"], strict=True))
    filler = tokenizer.unk_token_id or tokenizer.pad_token_id or 0
    return [pieces[word] or [filler] for word in words]


def special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Return what this tokenizer puts before and after a text."""
    encoded = tokenizer("a", return_special_tokens_mask=True)
    ids, special = encoded["input_ids"], encoded["special_tokens_mask"]
    return ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]


def _padded(rows: list[list[int]], filler: int) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=filler)
