"""Ends a training with the mean of its last epochs' weights."""

from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from torch import Tensor


class EpochAveraging(Callback):
    """Sums the trained weights after each of the last epochs, and ends the last with their mean.

    Lightning's `WeightAveraging` copies the frozen weights too, and holds the mean only while it
    validates, which is before the best model is saved.
    """

    def __init__(self, epochs: int) -> None:
        self.epochs, self.count = epochs, 0
        self.sums: dict[str, Tensor] = {}

    def state_dict(self) -> dict[str, Any]:
        return {"count": self.count, "sums": self.sums}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def on_train_start(self, trainer: Trainer, resolver: Any) -> None:
        self.total = resolver.total_epochs()

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, resolver: Any, *_: Any) -> None:
        left = self.total - trainer.current_epoch - 1
        ends = trainer.is_last_batch or trainer.global_step == trainer.max_steps
        if not ends or left >= self.epochs:
            return
        self.count += 1
        for name, weight in resolver.named_parameters():
            if weight.requires_grad:
                self.sums[name] = self.sums.get(name, 0) + weight.cpu()
                if not left:
                    weight.copy_(self.sums[name] / self.count)
