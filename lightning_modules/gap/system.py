"""What every GAP system shares, and the two ways in which one is trained."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim.lr_scheduler import LinearLR

from datamodules.batching.gap import Features, GapDataModule
from datamodules.corpus import Corpus
from datamodules.files.text import read_text
from datamodules.gap_example import GapAnswer, GapExample
from datamodules.language.syntax import model_version
from lightning_modules.encoders.frozen import FrozenEncoder
from lightning_modules.encoders.frozen_inputs import EncoderInput, Masking, mark
from lightning_modules.encoders.frozen_source import EncoderSource
from lightning_modules.gap.inputs import tag_entries
from lightning_modules.gap.settings import NO_ENCODER
from lightning_modules.metrics.gap_metric import GapMetric
from lightning_modules.precision import for_prediction
from lightning_modules.resolver import Resolver

Assets = dict[str, Any]
"""Plain data that fixes a system's shape: its vocabularies, and which encoder it reads."""


class GapSystem(Resolver[GapExample, GapAnswer]):
    """Chooses A, B or neither for each pronoun."""

    def __init__(self, settings: Any, assets: Assets) -> None:
        super().__init__(GapMetric())
        self.settings, self.assets = settings, assets

    @property
    def source(self) -> EncoderSource:
        """The frozen encoder, for a system whose assets name one."""
        return EncoderSource(**self.assets["encoder"])

    def encoded(
        self, examples: Sequence[GapExample], parts: Sequence[str], masking: Masking | None = None
    ) -> Iterator[dict[str, np.ndarray]]:
        """Yield those parts of the frozen encoder's output, for A, B and the pronoun in order."""
        bf16 = for_prediction(self.settings.precision, self.device.type) == "bf16-mixed"
        passages = self._passages(examples, masking)
        return FrozenEncoder(self.source, bf16).read(passages, parts, self.device)

    def token_counts(self, examples: Sequence[GapExample]) -> list[int]:
        """Return how many tokens the frozen encoder reads of each example, without running it."""
        tokenizer, limit = self.source.tokenizer(), self.source.max_length()
        return [len(mark(passage, tokenizer, limit).ids) for passage in self._passages(examples)]

    def _passages(
        self, examples: Sequence[GapExample], masking: Masking | None = None
    ) -> list[EncoderInput]:
        marked = getattr(self.settings, "encode_markers", True)
        return [EncoderInput(each.text, each.spans, masking, each.id, marked) for each in examples]

    @abstractmethod
    def features(self, examples: Sequence[GapExample]) -> list[Features]:
        """Return each example's tensors."""

    def resolve(self, examples: Sequence[GapExample], inputs: Features) -> list[GapAnswer]:
        """Return the answers of a system whose `forward` gives logits."""
        with torch.autocast(self.device.type, enabled=False):  # bf16 has under three digits
            logits = self(inputs)
        return [GapAnswer.weighing(row) for row in logits.double().softmax(-1).tolist()]

    def layer_weights(self) -> dict[int, float]:
        """Return the weight of each of the encoder's layers, where the system learns a mix."""
        return {}

    @classmethod
    def check(cls, settings: Any) -> None:
        if getattr(settings, "syntax", False):
            model_version()
        if settings.encoder != NO_ENCODER:
            EncoderSource.find(settings.encoder)

    @classmethod
    def gather_assets(cls, settings: Any, corpus: Corpus[GapExample]) -> Assets:
        assets: Assets = {}
        if getattr(settings, "encoder", NO_ENCODER) != NO_ENCODER:
            assets["encoder"] = asdict(EncoderSource.find(settings.encoder))
        if getattr(settings, "syntax", False):
            assets["tags"] = tag_entries(corpus.split("train"))
        return assets

    @classmethod
    def create(cls, settings: Any, corpus: Corpus[GapExample]) -> Self:
        cls.check(settings)
        return cls(settings, cls.gather_assets(settings, corpus))

    @classmethod
    def restore(cls, settings: Any, folder: Path) -> Self:
        return cls(settings, json.loads(read_text(folder / "assets.json")))

    def save_assets(self, folder: Path) -> None:
        (folder / "assets.json").write_text(json.dumps(self.assets), encoding="utf-8")


class WholeBatchSystem(GapSystem):
    """A system whose epoch is one step, in which `loss` itself fits it to every example."""

    parallel = False

    def datamodule(self, corpus: Corpus[GapExample]) -> GapDataModule:
        size = len(corpus.splits.get("train", ())) or 1000
        return GapDataModule(corpus, self.features, seed=self.settings.seed, batch_size=size)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD([{"params": []}])  # Lightning warns of a module that has none

    def backward(self, *_: Any, **__: Any) -> None:
        return

    def optimizer_step(self, *step: Any, **__: Any) -> None:
        """Run `loss` alone. Under manual optimisation a Trainer would neither clip nor save."""
        *_, closure = step
        closure()


class GapNetwork(GapSystem):
    """A system trained by gradient steps. `forward` gives the logits of A, B and neither."""

    def datamodule(self, corpus: Corpus[GapExample]) -> GapDataModule:
        seed, batch_size = self.settings.seed, self.settings.batch_size
        return GapDataModule(corpus, self.features, seed=seed, batch_size=batch_size)

    def loss(self, inputs: Features, batch_index: int) -> Tensor:
        return cross_entropy(self(inputs), inputs["label"])

    def special_rates(self) -> dict[str, dict[str, float]]:
        """Return optimiser options for the children that do not take the common ones."""
        return {}

    def configure_optimizers(self) -> OptimizerLRScheduler:
        special = self.special_rates()
        by_child: dict[str, list[Tensor]] = {}
        for name, weight in self.named_parameters():  # the module's own too, and a shared one once
            by_child.setdefault(name.partition(".")[0], []).append(weight)
        groups = [{"params": own, **special.get(name, {})} for name, own in by_child.items()]
        rate, decay = self.settings.task_lr, self.settings.weight_decay
        optimizer = torch.optim.AdamW(
            groups, lr=rate, weight_decay=decay, fused=self.can_fuse_optimizer()
        )
        end = 0.0 if self.settings.lr_decay else 1.0
        return [optimizer], [LinearLR(optimizer, 1.0, end, total_iters=self.total_epochs())]

    def on_train_start(self) -> None:
        """Fit the schedule to this Trainer: a checkpoint's may have had fewer epochs."""
        schedule: Any = self.lr_schedulers()
        if schedule.total_iters != (epochs := self.total_epochs()):
            schedule.total_iters = epochs
            factor = 1 - (1 - schedule.end_factor) * min(self.current_epoch / epochs, 1)
            for group in schedule.optimizer.param_groups:
                group["lr"] = group["initial_lr"] * factor
