"""Runs a grid's trials under Ray Tune, and follows each in an MLflow run of its own."""

import gc
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ray import cloudpickle, tune
from ray.tune.schedulers import ASHAScheduler

from datamodules.corpus import Corpus
from jobs.cluster import Share
from jobs.console import messages, progress_bar, summary
from jobs.events import Epoch, Event
from jobs.sweep.grid import Grid
from jobs.sweep.results import Trial, ranked
from jobs.tracking import Run, describe_error
from jobs.train import keep_best
from jobs.workers import run_distributed

_TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # MLflow is the record
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # or an interrupted sweep would look finished
    "RAY_AIR_NEW_OUTPUT": "0",  # that output prints even at verbose=0
}


def run_trials(
    grid: Grid, corpus: Corpus[Any], folder: Path, parent: Run, share: Share, asha: bool
) -> list[Trial]:
    """Every trial. Only the leader's files stay in `folder`."""
    os.environ.update(_TUNE_ENVIRONMENT)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # the tracker reports failures
    # With several workers a trial only supervises them, and must leave them the cores.
    resources = share.per_worker if share.workers == 1 else {"CPU": 0.0, "memory": 1.0}
    trainable = tune.with_parameters(_trial, grid=grid, corpus=corpus, folder=folder, share=share)
    epochs = max(grid.axes.get("epochs", [grid.base.settings.epochs]))
    scheduler = ASHAScheduler("epoch", "merit", "max", max_t=epochs + 1, reduction_factor=3)
    tracker = _Tracker(grid, corpus, folder, parent, share.workers)
    try:
        with tracker.bar:
            tune.Tuner(
                tune.with_resources(trainable, tune.PlacementGroupFactory([resources])),
                param_space={key: tune.grid_search(values) for key, values in grid.axes.items()},
                tune_config=tune.TuneConfig(
                    max_concurrent_trials=share.concurrent,
                    reuse_actors=share.workers == 1,  # saves each trial the imports
                    scheduler=scheduler if asha else None,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    name="ray", storage_path=str(folder), callbacks=[tracker], verbose=0
                ),
            ).fit()
    finally:
        for trial in tracker.trials.values():
            if not trial.ended:
                trial.run.end("KILLED")
    return list(tracker.trials.values())


def _trial(
    point: dict[str, Any], grid: Grid, corpus: Corpus[Any], folder: Path, share: Share
) -> None:
    from jobs.loops import fit

    def report(event: Event) -> None:
        if isinstance(event, Epoch):
            best = event.metrics[f"dev/best_{grid.base.system.objective}"]
            merit = grid.base.system.merit({grid.base.system.objective: best})
            # Tune flattens a result's tables at "/", so the event travels whole.
            tune.report({"epoch": event.number, "merit": merit, "event": event})

    gc.collect()  # the last trial in this process may still hold its model
    own_folder = folder / "trials" / tune.get_context().get_trial_id()
    work = partial(fit, grid.recipe(point), corpus, own_folder)
    if share.workers == 1:
        work(report)
    else:
        run_distributed(work, share, report)


@dataclass
class _Tracker(tune.Callback):
    """Runs in the sweep's own process, so no trial ever talks to MLflow."""

    grid: Grid
    corpus: Corpus[Any]
    folder: Path
    parent: Run
    workers: int
    trials: dict[str, Trial] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.bar = progress_bar()
        self.counter = self.bar.add_task("trials", total=len(self.grid))

    def __reduce__(self) -> tuple[Any, ...]:
        return tune.Callback, ()  # Tune pickles its configuration, and a live bar cannot be

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        self._follow(trial)

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **_: Any
    ) -> None:
        self._record(self._follow(trial), result["event"])

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        followed = self._follow(trial)
        self._record(followed, trial.last_result["event"])
        self._end(followed)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        # From Tune's local files: `get_error` reads a copy that has not been made yet.
        followed, details = self._follow(trial), Path(trial.error_file).read_text()
        followed.failure = details
        if trial.pickled_error_file:
            error = cloudpickle.loads(Path(trial.pickled_error_file).read_bytes())
            followed.failure = describe_error(getattr(error, "cause", None) or error)
        with _tolerating_mlflow(followed):
            followed.run.write("error.txt", details)
        self._end(followed)

    def _follow(self, trial: Any) -> Trial:
        if trial.trial_id not in self.trials:
            number, point = int(trial.trial_id.rpartition("_")[2]) + 1, dict(trial.config)
            run = self.parent.child(f"trial-{number} {self.grid.label(point)}".strip())
            folder = self.folder / "trials" / trial.trial_id
            self.trials[trial.trial_id] = Trial(number, point, run, folder)
            run.describe(self.grid.recipe(point), self.corpus, self.workers)
        return self.trials[trial.trial_id]

    def _record(self, trial: Trial, epoch: Epoch) -> None:
        if epoch.number > trial.epochs:
            trial.epochs, trial.best = epoch.number, epoch if epoch.best else trial.best
            with _tolerating_mlflow(trial):
                trial.run.log(epoch.metrics, epoch.number)
            scores = summary(epoch.metrics, self.grid.base.system.task.headline)
            messages.print(f"trial {trial.number}  epoch {epoch.number}  {scores}")

    def _end(self, trial: Trial) -> None:
        trial.ended = True
        with _tolerating_mlflow(trial):
            keep_best(trial.run, trial.folder)
            trial.uploaded = True
        with _tolerating_mlflow(trial):
            trial.run.end("FAILED" if trial.failure else "FINISHED", trial.failure)
        if trial.failure:
            messages.print(f"trial {trial.number} failed: {trial.failure}")
        self.bar.advance(self.counter)
        leaders = ranked(self.trials.values(), self.grid.base.system)
        for other in (trial, *leaders[1:2]):  # this trial, or the leader that it has just passed
            if other.uploaded and other not in leaders[:1]:
                shutil.rmtree(other.folder, ignore_errors=True)


@contextmanager
def _tolerating_mlflow(trial: Trial) -> Iterator[None]:
    """An error in a callback would end every trial of the sweep."""
    try:
        yield
    except Exception as error:
        cause = describe_error(error)
        messages.print(f"warning: MLflow missed part of trial {trial.number}: {cause}")
