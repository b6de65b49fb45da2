"""GAP examples as batches. A system says which tensors it makes of an example."""

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from datamodules.batching.base import CorpusDataModule
from datamodules.corpus import Corpus
from datamodules.gap_example import GapExample

Features = dict[str, Tensor]
Featurizer = Callable[[Sequence[GapExample]], list[Features]]


def collate(items: Sequence[Features]) -> Features:
    """Stack each feature, padding its first dimension with zeros."""

    def stack(tensors: list[Tensor]) -> Tensor:
        ragged = len({tensor.shape for tensor in tensors}) > 1
        return pad_sequence(tensors, batch_first=True) if ragged else torch.stack(tensors)

    return {name: stack([item[name] for item in items]) for name in items[0]}


class GapDataModule(CorpusDataModule[GapExample]):
    """Batches the tensors that `featurize` makes of each example, once."""

    def __init__(
        self,
        corpus: Corpus[GapExample],
        featurize: Featurizer,
        *,
        seed: int,
        batch_size: int,
        augment: Featurizer | None = None,
    ) -> None:
        """`augment` makes a second view of every training example."""
        super().__init__(corpus, seed=seed, batch_size=batch_size)
        self.featurize = featurize
        self.views = [featurize, augment] if augment else [featurize]
        self._evaluation: dict[str, list[Features]] = {}

    def training_size(self) -> int:
        return len(self.corpus.split("train")) * len(self.views)

    def training_inputs(self, indices: list[int], epoch: int) -> Features:
        return collate([self._training[index] for index in indices])

    def evaluation_inputs(self, split: str, indices: list[int]) -> Features:
        if split not in self._evaluation:
            self._evaluation[split] = self.featurize(self.corpus.split(split))
        return collate([self._evaluation[split][index] for index in indices])

    @cached_property
    def _training(self) -> list[Features]:
        examples = self.corpus.split("train")
        return [
            {**features, "label": torch.tensor(example.label)}
            for view in self.views
            for example, features in zip(examples, view(examples), strict=True)
        ]
