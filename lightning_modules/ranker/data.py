"""Documents as the ranker's batches: a block of anaphors to train, a whole one to evaluate."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from datamodules.batching.base import CorpusDataModule
from datamodules.corpus import Corpus
from datamodules.document import Document
from lightning_modules.ranker.features import MentionInputs, Mentions, Pairs
from lightning_modules.ranker.settings import RankerSettings
from lightning_modules.ranker.tree import Tree, trees


class Labelled:
    """Mentions with the key's chains. A mention is in a chain only if its span is exact."""

    def __init__(self, mentions: Mentions, document: Document) -> None:
        self.mentions = mentions
        chains = [chain for chain in document.spans if len(chain) > 1]
        numbers = {span: number for number, chain in enumerate(chains) for span in chain}
        self.gold = np.array([numbers.get(mention.span, -1) for mention in mentions.spans], int)
        self.gold_sizes = np.array([len(chain) for chain in chains], int)


@dataclass
class Step:
    """A block of anaphors, which are the last of `inputs`, with their candidates."""

    inputs: MentionInputs
    pairs: Pairs
    correct: Tensor  # [rows, columns]
    document: Labelled
    places: np.ndarray  # [columns]: of `inputs` among the document's mentions
    mean_anaphors: float
    """The mean over an epoch's steps, which divides a loss so that a short step counts for less."""
    mean_pairs: float

    @property
    def first_anaphor(self) -> int:
        return len(self.places) - len(self.correct)


@dataclass
class Unresolved:
    """A whole document's mentions, as one evaluation batch."""

    mentions: Mentions
    singletons: bool


class RankerDataModule(CorpusDataModule[Document]):
    """Parses each split once, and serves its mentions as the ranker's batches."""

    def __init__(
        self,
        corpus: Corpus[Document],
        describe: Callable[[Tree], Mentions],
        settings: RankerSettings,
    ) -> None:
        super().__init__(corpus, seed=settings.seed)
        self.describe, self.settings = describe, settings
        self._described: dict[str, list[Mentions]] = {}

    def training_size(self) -> int:
        return len(self._blocks)

    def training_inputs(self, indices: list[int], epoch: int) -> Step:
        (index,) = indices
        document, block = self._blocks[index]
        pairs = document.mentions.pairs(block)
        places = pairs.antecedents.numpy()
        chains = document.gold[block.start : block.stop, None]
        correct = pairs.mask & torch.from_numpy((chains == document.gold[places]) & (chains >= 0))
        own = replace(
            pairs, anaphors=torch.arange(len(block)), antecedents=torch.arange(len(places))
        )
        return Step(document.mentions.inputs(places), own, correct, document, places, *self._means)

    def evaluation_inputs(self, split: str, indices: list[int]) -> Unresolved:
        (index,) = indices
        return Unresolved(self.mentions(split)[index], self.corpus.singletons)

    def mentions(self, split: str) -> list[Mentions]:
        if split not in self._described:
            documents = self.corpus.split(split)
            if self.settings.gold_mentions and not any(d.chains for d in documents):
                logging.getLogger("corefgrid").warning(
                    "with mentions=gold the input must mark its mentions, and %s marks none",
                    self.corpus.name,
                )
            # A text to predict on has no fingerprint, and is seldom read twice.
            parsed = trees(documents, cached=bool(self.corpus.fingerprint))
            self._described[split] = list(map(self.describe, parsed))
        return self._described[split]

    @cached_property
    def _blocks(self) -> list[tuple[Labelled, range]]:
        """The training steps, each a document and a block of its anaphors.

        A document with no mention has one empty block, whose loss is zero.
        """
        documents = map(Labelled, self.mentions("train"), self.corpus.split("train"))
        most = self.settings.pairs_per_step
        return [(d, block) for d in documents for block in d.mentions.blocks(most)]

    @cached_property
    def _means(self) -> tuple[float, float]:
        counts = np.concatenate([mentions.pair_counts() for mentions in self.mentions("train")])
        steps = len(self._blocks)
        return max(len(counts), 1) / steps, max(int(counts.sum()), 1) / steps
