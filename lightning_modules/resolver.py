"""What a system provides, so that one training and one evaluation function serve them all."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import torch
from pytorch_lightning import LightningModule
from torchmetrics import Metric

from datamodules.batching.base import Batch, CorpusDataModule
from datamodules.corpus import Corpus, Example

Prediction = TypeVar("Prediction")


class Resolver(LightningModule, ABC, Generic[Example, Prediction]):
    """A subclass adds `training_step`, which returns its loss, and `configure_optimizers`."""

    settings: Any
    parallel: ClassVar[bool] = True
    """False for a system with no gradients to share, which takes one worker."""

    def __init__(self, metric: Metric) -> None:
        """`metric.update` takes a batch's examples and predictions; `compute` gives flat scores."""
        super().__init__()
        self.metric = metric
        self.scores: dict[str, float] = {}
        """The last evaluation's scores, over all workers."""
        self._predictions: dict[int, Prediction] = {}

    @classmethod
    def check(cls, settings: Any) -> None:
        """Raise InputError, cheaply, where `create` is sure to fail. A sweep asks first."""

    @classmethod
    @abstractmethod
    def create(cls, settings: Any, corpus: Corpus[Example]) -> Self:
        """An untrained system for a corpus. It may download pretrained weights."""

    @classmethod
    @abstractmethod
    def restore(cls, settings: Any, folder: Path) -> Self:
        """The system that `save_assets` described, ready for its `state_dict`."""

    @abstractmethod
    def save_assets(self, folder: Path) -> None:
        """Write what `restore` needs beside settings and weights: a tokenizer, a vocabulary."""

    @abstractmethod
    def datamodule(self, corpus: Corpus[Example]) -> CorpusDataModule[Example]:
        """The corpus as this system's batches. A split is prepared only when it is asked for."""

    @abstractmethod
    def resolve(self, examples: Sequence[Example], inputs: Any) -> list[Prediction]:
        """One prediction an example."""

    def recall_limit(self, examples: Sequence[Example], training: bool) -> float | None:
        """The share of the mentions that its settings let it find, where they set a limit."""
        return None

    def has_finite_weights(self) -> bool:
        return all(bool(weight.isfinite().all()) for weight in self.state_dict().values())

    def on_validation_epoch_start(self) -> None:
        self.metric.reset()
        self._predictions = {}

    def validation_step(self, batch: Batch[Example], batch_index: int) -> None:
        predictions = self.resolve(batch.examples, batch.inputs) if batch.examples else []
        self.metric.update(batch.examples, predictions)
        self._predictions.update(zip(batch.indices, predictions, strict=True))

    def on_validation_epoch_end(self) -> None:
        self.scores = {name: float(value) for name, value in self.metric.compute().items()}

    def predictions(self) -> list[Prediction]:
        """The last evaluation's predictions in the split's order. Every worker must call it."""
        shares: list[Any] = [self._predictions]
        if self.trainer.world_size > 1:
            shares *= self.trainer.world_size
            torch.distributed.all_gather_object(shares, self._predictions)
        merged = {index: prediction for share in shares for index, prediction in share.items()}
        return [merged[index] for index in sorted(merged)]
