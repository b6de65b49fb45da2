"""The one training function and the one prediction function. Each runs on every worker."""

import logging
import time
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint, ProgressBar
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from datamodules.corpus import Corpus
from datamodules.files.storage import COPIES, staged
from jobs.events import Epoch, Event, Progress, Report
from jobs.models import Model
from jobs.runners.building import build
from jobs.runners.epochs import EpochKeeper, IsDue
from jobs.runners.memory import advising_on_memory
from jobs.systems import Recipe
from lightning_modules.precision import for_prediction, for_training, using_tf32


def fit(
    recipe: Recipe,
    corpus: Corpus[Any],
    folder: Path,
    report: Report,
    checkpoint: Path | None = None,
    resume_from: Path | None = None,
    *,
    callbacks: Sequence[Callback] = (),
    logger: Any = False,
    pause_at: int = 0,
    is_due: IsDue | None = None,
) -> None:
    """Train, keeping the best epoch's model and dev predictions in `folder`.

    A `checkpoint` is written after each epoch but the last, or only when it `is_due`. Training
    resumes from `resume_from`, or else from that checkpoint if it exists. The first worker writes,
    before it reports the epoch. Every worker returns after the epoch `pause_at`.
    """
    _quieten()
    if resume_from is None and checkpoint and checkpoint.exists():
        resume_from = checkpoint

    def report_epoch(event: Event) -> None:
        if isinstance(event, Epoch):
            report(replace(event, metrics=event.metrics | built.metrics))

    keeper = EpochKeeper(recipe, corpus, folder, report_epoch, checkpoint, pause_at, is_due)
    with advising_on_memory(recipe.settings), using_tf32(recipe.settings.tf32, _accelerator()):
        built = build(recipe, corpus)
        built.resolver.checkpoints_hold_assets = bool(callbacks)  # for a user's own checkpoints
        trainer = _trainer(
            for_training(recipe.settings.precision, _accelerator()),
            [_ProgressReporter(report), *callbacks, keeper],
            max_epochs=recipe.settings.epochs,
            logger=logger,
        )
        if trainer.global_rank:  # the same weights on every worker, but other dropout masks
            torch.manual_seed(recipe.settings.seed + trainer.global_rank)
        trainer.fit(
            built.resolver,
            datamodule=built.data,
            ckpt_path=resume_from,
            weights_only=True,  # a checkpoint from shared storage can run no code
        )


def resolve(model: Model, corpus: Corpus[Any], split: str, report: Report) -> list[Any]:
    """Return one prediction for each example of a split, in order."""
    _quieten()
    folder = model.folder and Path(COPIES.get(str(model.folder), model.folder))
    resolver = replace(model, folder=folder).load(corpus)
    data = resolver.datamodule(corpus)
    data.test_split = split
    settings = model.recipe.settings
    precision = for_prediction(settings.precision, _accelerator())
    trainer = _trainer(precision, [_ProgressReporter(report)], logger=False)
    with advising_on_memory(settings), using_tf32(settings.tf32, _accelerator()):
        trainer.test(resolver, datamodule=data, verbose=False)
    return resolver.predictions()


def _trainer(precision: str, callbacks: list[Callback], **options: Any) -> Trainer:
    if torch.distributed.is_initialized():
        from jobs.cluster.ddp import RayDDP, RayEnvironment

        options |= {"strategy": RayDDP(find_unused_parameters=True), "plugins": [RayEnvironment()]}
    else:
        # Named, or Lightning would take a surrounding Slurm job for this trainer's own cluster.
        options |= {"devices": 1, "plugins": [LightningEnvironment()]}
    options["plugins"].append(_StreamedCheckpoints())
    return Trainer(
        accelerator=_accelerator(),
        precision=precision,  # type: ignore[arg-type]
        callbacks=callbacks,
        enable_checkpointing=any(isinstance(each, Checkpoint) for each in callbacks),
        enable_progress_bar=any(isinstance(each, ProgressBar) for each in callbacks),
        enable_model_summary=False,
        num_sanity_val_steps=0,
        **options,
    )


def _accelerator() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def _quieten() -> None:
    """Silence the libraries' own messages, as progress and results come through `report`."""
    for name in ("pytorch_lightning", "lightning_fabric", "pytorch_lightning.utilities.rank_zero"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", message=".*LeafSpec.*")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


class _StreamedCheckpoints(TorchCheckpointIO):
    """Streams a checkpoint to its folder. Lightning's goes by memory and the temporary folder."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        if "://" in str(path):  # a user's own callback may name a bucket
            return super().save_checkpoint(checkpoint, path, storage_options)
        with staged(Path(path)) as draft, draft.open("wb") as file:
            torch.save(checkpoint, file)


class _ProgressReporter(Callback):
    def __init__(self, report: Report) -> None:
        self.report, self.last = report, 0.0

    def on_train_batch_end(self, trainer: Trainer, *step: Any) -> None:
        label = f"epoch {trainer.current_epoch + 1}/{trainer.max_epochs}"
        self._tick(trainer, Progress(label, step[-1] + 1, int(trainer.num_training_batches)))

    def on_validation_batch_end(self, trainer: Trainer, *step: Any, **_: Any) -> None:
        self._tick(trainer, Progress("evaluating", step[-1] + 1, int(trainer.num_val_batches[0])))

    def on_test_batch_end(self, trainer: Trainer, *step: Any, **_: Any) -> None:
        self._tick(trainer, Progress("evaluating", step[-1] + 1, int(trainer.num_test_batches[0])))

    def _tick(self, trainer: Trainer, progress: Progress) -> None:
        if trainer.is_global_zero and time.monotonic() - self.last > 0.25:
            self.last = time.monotonic()
            self.report(progress)
