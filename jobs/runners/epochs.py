"""What happens between two epochs: keep the best model, write a checkpoint, report."""

import logging
import math
import random
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import Checkpoint

from datamodules.corpus import Corpus
from datamodules.errors import InputError, listed
from jobs.events import DIVERGED, DIVERGENCE_ADVICE, Epoch, Report
from jobs.models import save_model
from jobs.runners.dev_counts import packed_counts
from jobs.systems import Recipe

IsDue = Callable[[int, int], bool]
"""From an epoch and a checkpoint's size in bytes, whether to write one now."""


class EpochKeeper(Checkpoint):
    """Keeps and reports each epoch, and stops a training that has run out of patience or diverged.

    Lightning calls a `Checkpoint` last, so it sees all that the module logs at an epoch's end.

    Lightning's checkpoint holds the weights, optimisers, schedules and its place in the loop. This
    adds the best epoch so far and every worker's random state. Data order follows from the epoch.
    """

    def __init__(
        self,
        recipe: Recipe,
        corpus: Corpus[Any],
        folder: Path,
        report: Report,
        checkpoint: Path | None,
        pause_at: int = 0,
        is_due: IsDue | None = None,
    ) -> None:
        self.recipe, self.corpus, self.report = recipe, corpus, report
        self.folder, self.checkpoint, self.pause_at = folder, checkpoint, pause_at
        self.is_due = is_due
        self.best_epoch, self.best_scores = 0, dict[str, float]()
        self.random_states: list[Any] = []
        self.divergence = ""
        """The name of what stopped being finite, if anything did."""

    @property
    def state_key(self) -> str:
        return "corefgrid"  # stored checkpoints carry it, so it must not follow the class's name

    def state_dict(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("best_epoch", "best_scores", "random_states")
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def on_train_start(self, trainer: Trainer, resolver: Any) -> None:
        """Warn if a plugin's own `configure_optimizers` leaves out a trainable parameter."""
        groups = (group for optimizer in trainer.optimizers for group in optimizer.param_groups)
        held = {weight for group in groups for weight in group["params"]}
        named = resolver.named_parameters()
        left = [name for name, weight in named if weight.requires_grad and weight not in held]
        if left and resolver.parallel and trainer.is_global_zero:
            logging.getLogger("corefgrid").warning("no optimiser trains %s", listed(left))

    def on_train_epoch_start(self, trainer: Trainer, resolver: Any) -> None:
        if self.random_states:
            _set_random_state(self.random_states[trainer.global_rank], resolver.device)
        self.losses: list[float] = []
        self.started = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, resolver: Any, outputs: Any, *_: Any) -> None:
        if outputs and "loss" in outputs:
            # Lightning has divided it by the number of batches in a step.
            self.losses.append(float(outputs["loss"]) * trainer.accumulate_grad_batches)
            if not math.isfinite(self.losses[-1]):
                self.divergence = "the loss"
        if trainer.is_last_batch and not resolver.has_finite_weights():
            self.divergence = self.divergence or "a weight"
        if trainer.strategy.reduce_boolean_decision(bool(self.divergence), all=False):
            self.divergence = self.divergence or "another worker's loss"
            trainer.should_stop, trainer.limit_val_batches = True, 0

    def on_train_epoch_end(self, trainer: Trainer, resolver: Any) -> None:
        system, epoch = self.recipe.system, trainer.current_epoch + 1
        if not self.divergence and not math.isfinite(resolver.scores[system.objective]):
            self.divergence = f"dev/{system.objective}"
        if self.divergence and not self.best_epoch:
            raise InputError(
                f"training diverged: {self.divergence} was not finite in epoch {epoch};"
                f" {DIVERGENCE_ADVICE}"
            )
        best = not self.divergence and (
            not self.best_epoch
            or system.signed_objective(resolver.scores) > system.signed_objective(self.best_scores)
        )
        counts = ""
        if best:
            self.best_epoch, self.best_scores = epoch, resolver.scores
            predictions = resolver.predictions()  # every worker must ask
            if trainer.is_global_zero:
                self._save(resolver, predictions)
                counts = packed_counts(system, self.corpus.split("dev"), predictions)
        patience = getattr(self.recipe.settings, "patience", 0)
        if self.divergence or 0 < patience <= epoch - self.best_epoch:
            trainer.should_stop = True
        last = trainer.should_stop or epoch == trainer.max_epochs
        metrics = self._metrics(trainer, resolver)
        sizes = _sizes(resolver)
        if self.checkpoint and not last and self._is_due(trainer, epoch, sizes[1]):
            self.random_states = _from_every_worker(trainer, _random_state(resolver.device))
            trainer.save_checkpoint(self.checkpoint, weights_only=False)
        if trainer.is_global_zero:
            device = _describe(resolver.device, trainer.precision)
            self.report(
                Epoch(epoch, metrics, best, last, dev_counts=counts, device=device, sizes=sizes)
            )
        if epoch == self.pause_at:
            trainer.should_stop = True

    def _is_due(self, trainer: Trainer, epoch: int, size: int) -> bool:
        """Return the first worker's decision, since all must write a checkpoint together."""
        if self.is_due is None:
            return True
        return bool(trainer.strategy.broadcast(trainer.is_global_zero and self.is_due(epoch, size)))

    def _metrics(self, trainer: Trainer, resolver: Any) -> dict[str, float]:
        objective = self.recipe.system.objective
        metrics = {
            f"dev/best_{objective}": self.best_scores[objective],
            "dev/best_epoch": self.best_epoch,
            "train/seconds": time.monotonic() - self.started,
        }
        if self.divergence:
            return metrics | {DIVERGED: 1}
        if self.losses:
            mean = torch.tensor(sum(self.losses) / len(self.losses), device=resolver.device)
            metrics["train/loss"] = float(trainer.strategy.reduce(mean))
        scores = {f"dev/{name}": value for name, value in resolver.scores.items()}
        ours = scores | metrics
        return ours | {k: v for k, v in _logged(trainer, resolver).items() if k not in ours}

    def _save(self, resolver: Any, predictions: list[Any]) -> None:
        task = self.recipe.system.task
        save_model(resolver, self.folder / "model")
        path = self.folder / "predictions" / f"dev{task.suffix}"
        task.write(self.corpus.split("dev"), predictions, path)


def _logged(trainer: Trainer, resolver: Any) -> dict[str, float]:
    """Return the finite values that the module logged in this epoch, as means over the workers.

    A name need not be logged on every worker, so they are gathered and not reduced.
    """
    values = trainer.callback_metrics
    own = {name: float(values[name]) for name in resolver.logged_names if name in values}
    resolver.logged_names.clear()
    shares = _from_every_worker(trainer, own)
    names = sorted({name for share in shares for name in share})
    means = {name: fmean(share[name] for share in shares if name in share) for name in names}
    return {name: mean for name, mean in means.items() if math.isfinite(mean)}


def _sizes(resolver: Any) -> tuple[int, int]:
    """Return the bytes of a model and of a checkpoint, which has two moments a trained weight."""
    sizes = {name: weight.nbytes for name, weight in resolver.state_dict().items()}
    model, left_out = sum(sizes.values()), sum(map(sizes.__getitem__, resolver.untrained_weights()))
    moments = 2 * sum(weight.nbytes for weight in resolver.parameters() if weight.requires_grad)
    return model, model - left_out + moments


def _describe(device: torch.device, precision: str) -> str:
    name = f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type
    return name if precision == "32-true" else f"{name} in {precision}"


def _from_every_worker(trainer: Trainer, own: Any) -> list[Any]:
    gathered = [own] * trainer.world_size
    if trainer.world_size > 1:
        torch.distributed.all_gather_object(gathered, own)
    return gathered


def _random_state(device: torch.device) -> dict[str, Any]:
    """Return every generator's state, in lists and tensors, which load without running code."""
    kind, keys, *rest = np.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": (kind, np.asarray(keys).tolist(), *rest),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
    }


def _set_random_state(state: dict[str, Any], device: torch.device) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    if device.type == "cuda" and state["cuda"] is not None:
        torch.cuda.set_rng_state(state["cuda"], device)
