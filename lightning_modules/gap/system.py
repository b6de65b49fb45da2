"""What every GAP system shares, and what the neural ones add to that."""

import json
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from datamodules.corpus import Corpus
from datamodules.gap import Features, GapDataModule
from datamodules.gap_example import GapAnswer, GapExample
from datamodules.text import read_text
from lightning_modules.metrics.gap_metric import GapMetric
from lightning_modules.resolver import Resolver

Assets = dict[str, Any]
"""Plain data that fixes a system's shape: its vocabularies, and which encoder it stands on."""


class GapSystem(Resolver[GapExample, GapAnswer]):
    def __init__(self, settings: Any, assets: Assets) -> None:
        super().__init__(GapMetric())
        self.settings, self.assets = settings, assets

    @classmethod
    @abstractmethod
    def gather_assets(cls, settings: Any, corpus: Corpus[GapExample]) -> Assets: ...

    @abstractmethod
    def features(self, examples: Sequence[GapExample]) -> list[Features]: ...

    @classmethod
    def create(cls, settings: Any, corpus: Corpus[GapExample]) -> Self:
        return cls(settings, cls.gather_assets(settings, corpus))

    @classmethod
    def restore(cls, settings: Any, folder: Path) -> Self:
        return cls(settings, json.loads(read_text(folder / "assets.json")))

    def save_assets(self, folder: Path) -> None:
        (folder / "assets.json").write_text(json.dumps(self.assets), encoding="utf-8")

    def datamodule(self, corpus: Corpus[GapExample]) -> GapDataModule:
        """One batch a split, which suits a system that takes no gradient steps."""
        size = len(corpus.splits.get("train", ())) or max(map(len, corpus.splits.values()))
        return GapDataModule(corpus, self.features, seed=self.settings.seed, batch_size=size or 1)


class GapNetwork(GapSystem):
    """`forward` gives the logits of A, B and neither: [batch, 3]."""

    def datamodule(self, corpus: Corpus[GapExample]) -> GapDataModule:
        seed, batch_size = self.settings.seed, self.settings.batch_size
        return GapDataModule(corpus, self.features, seed=seed, batch_size=batch_size)

    def training_step(self, inputs: Features, batch_index: int) -> Tensor:
        return cross_entropy(self(inputs), inputs["label"])

    def resolve(self, examples: Sequence[GapExample], inputs: Features) -> list[GapAnswer]:
        return [GapAnswer.weighing(row) for row in self(inputs).double().softmax(-1).tolist()]

    def special_rates(self) -> dict[str, dict[str, float]]:
        """Optimiser options for the children that do not take the common ones."""
        return {}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        special = self.special_rates()
        groups = [
            {"params": weights, **special.get(name, {})}
            for name, child in self.named_children()
            if (weights := list(child.parameters()))
        ]
        # The fused step is several times quicker on a CPU, but 16-bit clipping cannot use it.
        return torch.optim.AdamW(
            groups,
            lr=self.settings.task_lr,
            weight_decay=self.settings.weight_decay,
            fused=self.settings.precision == "32",
        )
