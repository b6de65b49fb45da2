"""The one training function and the one prediction function. Each runs on every worker."""

import logging
import math
import time
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from pytorch_lightning import Callback, Trainer, seed_everything
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from jobs.events import Epoch, Progress, Report
from jobs.models import Model, save_model
from jobs.systems import Recipe


def fit(recipe: Recipe, corpus: Corpus[Any], folder: Path, report: Report) -> None:
    """Train, keeping the best epoch's model and dev predictions in `folder`."""
    _quieten()
    seed_everything(recipe.settings.seed, verbose=False)
    resolver = recipe.system.resolver_class.create(recipe.settings, corpus)
    trainer = _trainer(
        recipe.settings.precision,
        max_epochs=recipe.settings.epochs,
        callbacks=[_ProgressReporter(report), _EpochKeeper(recipe, corpus, folder, report)],
    )
    if trainer.global_rank:  # the same weights on every worker, but other dropout masks
        torch.manual_seed(recipe.settings.seed + trainer.global_rank)
    trainer.fit(resolver, datamodule=resolver.datamodule(corpus))


def resolve(model: Model, corpus: Corpus[Any], split: str, report: Report) -> list[Any]:
    """One prediction for each example of a split, in order."""
    _quieten()
    resolver = model.load(corpus)
    data = resolver.datamodule(corpus)
    data.evaluated_split = split
    trainer = _trainer(model.recipe.settings.precision, callbacks=[_ProgressReporter(report)])
    trainer.validate(resolver, datamodule=data, verbose=False)
    return resolver.predictions()


def _trainer(precision: str, **options: Any) -> Trainer:
    if torch.distributed.is_initialized():
        from ray.train.lightning import RayDDPStrategy, RayLightningEnvironment

        options["strategy"] = RayDDPStrategy(find_unused_parameters=True)
        options["plugins"] = [RayLightningEnvironment()]
    else:
        # Named, or Lightning would take a surrounding Slurm job for this trainer's own cluster.
        options |= {"devices": 1, "plugins": [LightningEnvironment()]}
    return Trainer(
        accelerator="cuda" if torch.cuda.is_available() else "cpu",
        precision=precision,  # type: ignore[arg-type]
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
        reload_dataloaders_every_n_epochs=1,
        use_distributed_sampler=False,
        **options,
    )


def _quieten() -> None:
    """Progress and results come through `report`, so the libraries' own chatter is noise."""
    for name in ("pytorch_lightning", "lightning_fabric", "pytorch_lightning.utilities.rank_zero"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", message=".*LeafSpec.*")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


class _ProgressReporter(Callback):
    def __init__(self, report: Report) -> None:
        self.report, self.last = report, 0.0

    def on_train_batch_end(self, trainer: Trainer, *step: Any) -> None:
        label = f"epoch {trainer.current_epoch + 1}/{trainer.max_epochs}"
        self._tick(trainer, Progress(label, step[-1] + 1, int(trainer.num_training_batches)))

    def on_validation_batch_end(self, trainer: Trainer, *step: Any, **_: Any) -> None:
        self._tick(trainer, Progress("evaluating", step[-1] + 1, int(trainer.num_val_batches[0])))

    def _tick(self, trainer: Trainer, progress: Progress) -> None:
        if trainer.is_global_zero and time.monotonic() - self.last > 0.25:
            self.last = time.monotonic()
            self.report(progress)


class _EpochKeeper(Callback):
    """Reports each epoch, saves the best, and stops when `patience` epochs brought no better."""

    def __init__(self, recipe: Recipe, corpus: Corpus[Any], folder: Path, report: Report) -> None:
        self.recipe, self.corpus, self.folder, self.report = recipe, corpus, folder, report
        self.best_epoch, self.best_scores = 0, dict[str, float]()

    def on_train_epoch_start(self, trainer: Trainer, resolver: Any) -> None:
        self.losses: list[float] = []
        self.started = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, resolver: Any, outputs: Any, *_: Any) -> None:
        if outputs and "loss" in outputs:
            self.losses.append(float(outputs["loss"]))
            if not math.isfinite(self.losses[-1]):
                raise InputError(
                    f"the loss became {self.losses[-1]} in epoch {trainer.current_epoch + 1};"
                    " try lower learning rates, or precision=32"
                )

    def on_train_epoch_end(self, trainer: Trainer, resolver: Any) -> None:
        system, epoch = self.recipe.system, trainer.current_epoch + 1
        best = not self.best_epoch or system.merit(resolver.scores) > system.merit(self.best_scores)
        if best:
            self.best_epoch, self.best_scores = epoch, resolver.scores
            self._save(trainer, resolver)
        if 0 < getattr(self.recipe.settings, "patience", 0) <= epoch - self.best_epoch:
            trainer.should_stop = True

        metrics = {f"dev/{name}": value for name, value in resolver.scores.items()}
        metrics[f"dev/best_{system.objective}"] = self.best_scores[system.objective]
        metrics["dev/best_epoch"] = self.best_epoch
        metrics["train/seconds"] = time.monotonic() - self.started
        if self.losses:
            mean = torch.tensor(sum(self.losses) / len(self.losses), device=resolver.device)
            metrics["train/loss"] = float(trainer.strategy.reduce(mean))
        if trainer.is_global_zero:
            self.report(Epoch(epoch, metrics, best))

    def _save(self, trainer: Trainer, resolver: Any) -> None:
        predictions, task = resolver.predictions(), self.recipe.system.task
        if trainer.is_global_zero:
            save_model(resolver, self.recipe, self.corpus, self.best_epoch, self.folder / "model")
            path = self.folder / "predictions" / f"dev{task.suffix}"
            task.write(self.corpus.split("dev"), predictions, path)
