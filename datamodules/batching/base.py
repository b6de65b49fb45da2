"""What the two tasks' data modules share: how examples are divided among workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic

from pytorch_lightning import LightningDataModule
from pytorch_lightning.utilities import move_data_to_device

from datamodules.batching.sharding import evaluation_batches, training_batches
from datamodules.corpus import Corpus, Example


@dataclass
class Batch(Generic[Example]):
    """Examples to evaluate, their places in the split, and the model's inputs for them."""

    indices: list[int]
    examples: list[Example]
    inputs: Any
    """The inputs, or None for an empty batch that only keeps a worker in step with the others."""


class Batches:
    """A sized iterable, which is all that Lightning asks of a loader."""

    def __init__(
        self, batches: Callable[[], list[list[int]]], build: Callable[[list[int]], Any]
    ) -> None:
        self.batches, self.build = batches, build

    def __len__(self) -> int:
        return len(self.batches())

    def __iter__(self) -> Iterator[Any]:
        """Yield the batches lazily: Lightning asks before it restores a checkpoint's epoch."""
        yield from map(self.build, self.batches())


class CorpusDataModule(LightningDataModule, ABC, Generic[Example]):
    """A corpus as batches. Each epoch's order follows from the seed and the epoch's number."""

    def __init__(self, corpus: Corpus[Example], *, seed: int, batch_size: int = 1) -> None:
        super().__init__()
        self.corpus, self.seed, self.batch_size = corpus, seed, batch_size
        self.test_split = "test"
        """The split that `Trainer.test` and `Trainer.predict` read."""

    @abstractmethod
    def training_size(self) -> int:
        """Return how many items an epoch holds."""

    @abstractmethod
    def training_inputs(self, indices: list[int], epoch: int) -> Any:
        """Return what the system's `loss` receives for those items."""

    @abstractmethod
    def evaluation_inputs(self, split: str, indices: list[int]) -> Any:
        """Return what the model needs to resolve one or more examples of a split."""

    def train_dataloader(self) -> Batches:
        def epoch() -> int:
            return self.trainer.current_epoch if self.trainer else 0

        sizes = self.training_size(), self.batch_size
        return Batches(
            lambda: training_batches(*sizes, seed=self.seed, epoch=epoch(), **self._place()),
            lambda indices: self.training_inputs(indices, epoch()),
        )

    def val_dataloader(self) -> Batches:
        return self.evaluation_loader("dev")

    def test_dataloader(self) -> Batches:
        return self.evaluation_loader(self.test_split)

    def predict_dataloader(self) -> Batches:
        return self.test_dataloader()

    def evaluation_loader(self, split: str) -> Batches:
        examples = self.corpus.split(split)

        def build(indices: list[int]) -> Batch[Example]:
            inputs = self.evaluation_inputs(split, indices) if indices else None
            return Batch(indices, [examples[index] for index in indices], inputs)

        batches = evaluation_batches(len(examples), self.batch_size, **self._place())
        return Batches(lambda: batches, build)

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        if isinstance(batch, Batch):  # its examples are frozen, and hold no tensors
            return replace(batch, inputs=move_data_to_device(batch.inputs, device))
        return move_data_to_device(batch, device)

    def _place(self) -> dict[str, int]:
        if self.trainer is None:
            return {"rank": 0, "workers": 1}
        return {"rank": self.trainer.global_rank, "workers": self.trainer.world_size}
