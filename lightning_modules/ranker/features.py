"""A document's mentions, and what the networks read about each one and each pair."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from datamodules.document import Mention
from lightning_modules.ranker.detector import is_inside
from lightning_modules.ranker.lexicon import Lexicon
from lightning_modules.ranker.speakers import find_speakers
from lightning_modules.ranker.tree import Tree
from lightning_modules.span.layers import DISTANCE_BUCKETS, distance_buckets

SLOTS, AVERAGES = 8, 5
MENTION_FEATURES, PAIR_FEATURES = 17, 29
PRONOMINAL, NOMINAL, PROPER, LIST = range(4)
_CONTEXT = 5
_FAR = 64
_BINS = np.column_stack(  # [distance, 11]: its bucket, one-hot, and its share of _FAR
    [
        np.eye(DISTANCE_BUCKETS)[distance_buckets(torch.arange(_FAR + 1))],
        np.linspace(0, 1, _FAR + 1),
    ]
).astype(np.float32)


@dataclass
class MentionInputs:
    slots: Tensor  # [mentions, SLOTS, size]: pretrained vectors
    tuned_rows: Tensor  # [mentions, SLOTS]: where training keeps its change to each
    averages: Tensor  # [mentions, AVERAGES, size]
    features: Tensor  # [mentions, MENTION_FEATURES]
    genre: Tensor  # [genres]: all zero for one that training never saw


@dataclass
class Pairs:
    """A table with a row for each of some anaphors, and a column for each possible antecedent."""

    anaphors: Tensor  # [rows]
    antecedents: Tensor  # [columns]
    mask: Tensor  # [rows, columns]: which cells are pairs
    features: Tensor  # [pairs, PAIR_FEATURES], row by row

    def only(self, kept: Tensor) -> Self:
        return replace(self, mask=self.mask & kept, features=self.features[kept[self.mask]])


class Mentions:
    """A document's mentions and their features, which use no gold chain.

    With a `limit`, antecedents farther away than that must share a noun with the anaphor.
    """

    def __init__(
        self,
        tree: Tree,
        spans: Sequence[Mention],
        lexicon: Lexicon,
        genres: Sequence[str],
        limit: int = 0,
    ) -> None:
        self.spans, self.limit = spans, limit or len(spans)
        self.vectors, self.tuned_rows = lexicon.look_up(tree.words)
        self.genre = np.array([genre == tree.document.genre for genre in genres], np.float32)
        heads = [tree.head_of(mention) for mention in spans]
        self.starts, self.ends = _table((mention.span for mention in spans), 2).T
        self.sentences = np.array(tree.parse.sentences, int)[self.starts]
        self.slots = _table((_slots(tree, mention) for mention in spans), SLOTS)
        self.averaged = _table((_averaged(tree, mention) for mention in spans), AVERAGES, 2)
        self.features = np.column_stack(
            [
                np.eye(4)[[mention_type(tree, mention) for mention in spans]],
                _binned(self.ends - self.starts),
                np.arange(len(spans)) / max(len(spans), 1),
                _nested(spans),
            ]
        ).astype(np.float32)

        speakers = find_speakers(tree)
        self.speakers = np.array([speakers.of_word[head] for head in heads], float)
        self.named = np.array([speakers.named_by.get(head, np.nan) for head in heads], float)
        self.heads = _numbered(tree.words[head] for head in heads)
        self.texts = _numbered(tuple(tree.words[m.start : m.end + 1]) for m in spans)
        self.shared_nouns = _shared_nouns(tree, spans)

    def __len__(self) -> int:
        return len(self.spans)

    def inputs(self, mentions: np.ndarray) -> MentionInputs:
        sums = np.pad(self.vectors.cumsum(0, dtype=float), ((1, 0), (0, 0)))
        first, stop = np.moveaxis(self.averaged[mentions], 2, 0)  # 2 x [mentions, AVERAGES]
        averages = (sums[stop] - sums[first]) / np.maximum(stop - first, 1)[..., None]
        slots = self.slots[mentions]
        parts = self.vectors[slots], self.tuned_rows[slots], averages.astype(np.float32)
        return MentionInputs(*map(torch.from_numpy, (*parts, self.features[mentions], self.genre)))

    def pair_counts(self) -> np.ndarray:
        """How many candidate antecedents each mention has: [mentions]."""
        far = sparse.tril(self.shared_nouns, -self.limit - 1).sum(1) if len(self) else 0
        return np.minimum(np.arange(len(self)), self.limit) + far

    def blocks(self, most_pairs: int) -> list[range]:
        """Split the anaphors into runs with at most so many pairs, or of one anaphor.

        There is always at least one run.
        """
        blocks, first, pairs = [], 0, 0
        for anaphor, count in enumerate(self.pair_counts().tolist()):
            if pairs and pairs + count > most_pairs:
                blocks.append(range(first, anaphor))
                first, pairs = anaphor, 0
            pairs += count
        return [*blocks, range(first, len(self))]

    def pairs(self, block: range) -> Pairs:
        """The pairs of a block of anaphors. The last columns are the block's own mentions."""
        anaphors = np.arange(block.start, block.stop)
        gaps = anaphors[:, None] - np.arange(block.stop)  # [rows, mentions so far]
        shared = self.shared_nouns[block.start : block.stop, : block.stop].toarray()
        mask = (gaps > 0) & ((gaps <= self.limit) | shared)
        antecedents = np.flatnonzero((mask | (gaps == 0)).any(0))
        rows, earlier = mask.nonzero()
        features = self._pair_features(earlier, anaphors[rows], shared[mask])
        return Pairs(
            *map(torch.from_numpy, (anaphors, antecedents, mask[:, antecedents], features))
        )

    def _pair_features(
        self, first: np.ndarray, second: np.ndarray, shared: np.ndarray
    ) -> np.ndarray:
        features = np.empty((len(first), PAIR_FEATURES), np.float32)
        features[:, :7] = np.transpose(
            [
                self.speakers[first] == self.speakers[second],
                self.named[first] == self.speakers[second],
                self.named[second] == self.speakers[first],
                self.heads[first] == self.heads[second],
                self.texts[first] == self.texts[second],
                shared,
                self.ends[first] >= self.starts[second],
            ]
        )
        features[:, 7:18] = _binned(self.sentences[second] - self.sentences[first])
        features[:, 18:] = _binned(second - first - 1)
        return features


def mention_type(tree: Tree, mention: Mention) -> int:
    head = tree.head_of(mention)
    if any(head < conjunct <= mention.end for conjunct in tree.dependents(head, "conj")):
        return LIST
    if tree.is_pronoun(head):
        return PRONOMINAL
    return PROPER if tree.tags[head].startswith("NNP") else NOMINAL


def _slots(tree: Tree, mention: Mention) -> list[int]:
    """The words whose vectors describe a mention, with -1 where there is none.

    They are its head, first and last, the two before, the two after and the head's parent.
    """
    head, (start, end) = tree.head_of(mention), mention.span
    before = [word if word in tree.sentence_of(start) else -1 for word in (start - 1, start - 2)]
    after = [word if word in tree.sentence_of(end) else -1 for word in (end + 1, end + 2)]
    return [head, start, end, *before, *after, -1 if tree.heads[head] == head else tree.heads[head]]


def _averaged(tree: Tree, mention: Mention) -> list[tuple[int, int]]:
    """The half-open ranges of words whose vectors are averaged.

    They are the mention, the words before, those after, its sentence and the document.
    """
    start, stop = mention.start, mention.end + 1
    opening, closing = tree.sentence_of(start).start, tree.sentence_of(mention.end).stop
    before, after = max(start - _CONTEXT, opening), min(stop + _CONTEXT, closing)
    return [(start, stop), (before, start), (stop, after), (opening, closing), (0, len(tree.words))]


def _nested(spans: Sequence[Mention]) -> list[bool]:
    by_head = defaultdict(list)
    for mention in spans:
        by_head[mention.head].append(mention)
    return [any(is_inside(mention, other) for other in by_head[mention.head]) for mention in spans]


def _shared_nouns(tree: Tree, spans: Sequence[Mention]) -> sparse.csr_array:
    """Whether two mentions share a noun: [mentions, mentions]."""
    held = [
        (row, word)
        for row, mention in enumerate(spans)
        for word in range(mention.start, mention.end + 1)
        if tree.is_noun(word)
    ]
    rows, words = _table(held, 2).T
    cells = np.ones(len(rows), bool), (rows, _numbered(tree.words)[words])
    holds = sparse.csr_array(cells, shape=(len(spans), len(tree.words)))
    return holds @ holds.T


def _binned(distances: np.ndarray) -> np.ndarray:
    return _BINS.take(distances, axis=0, mode="clip")


def _table(rows: Iterable[object], *shape: int) -> np.ndarray:
    return np.array(list(rows), int).reshape(-1, *shape)


def _numbered(values: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], int)
