"""A whole sweep: the trials on dev, then the winner alone on test."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from datamodules.corpus import Corpus
from jobs import cluster
from jobs.evaluate import Evaluation, log_evaluation
from jobs.models import Model
from jobs.sweep.grid import Grid
from jobs.sweep.results import Outcome, Trial, ranked
from jobs.tracking import Run
from jobs.train import checked_corpus, unique_name


def search(
    grid: Grid,
    out: Path,
    *,
    workers: int = 1,
    asha: bool = False,
    max_concurrent: int | None = None,
) -> Outcome:
    """The winner is left in a new folder under `out`, which no other sweep can share."""
    common = grid.common()
    corpus = checked_corpus(common, workers, test=True)
    if "encoder" not in grid.varying:
        # If even the smallest point cannot run, none can.
        smallest = grid.recipe({key: min(values) for key, values in grid.axes.items()})
        common.system.resolver_class.check(smallest.settings)
    folder = out.resolve() / unique_name(common.preset)
    with cluster.connected():
        from jobs.sweep.trials import run_trials

        share = cluster.share(workers, min(len(grid), max_concurrent or len(grid)))
        with Run.start(out, folder.name).running() as parent:
            folder.mkdir()
            axes = {key: grid.axes[key] for key in grid.varying}
            parent.describe(common, corpus, workers, trials=len(grid), asha=asha, **axes)
            # A search never sees the test split.
            blind = replace(corpus, splits={name: corpus.splits[name] for name in ("train", "dev")})
            trials = run_trials(grid, blind, folder, parent, share, asha)
            ranking = ranked(trials, common.system)
            outcome = Outcome(parent, ranking, [trial for trial in trials if trial.failure], None)
            # Before the test split, which can still fail.
            parent.write("ranking.json", json.dumps(outcome.as_json(), indent=2))
            if ranking:
                _crown(ranking[0], folder, parent)
                outcome = replace(outcome, test=_test(ranking[0], corpus, folder, parent))
                parent.write("ranking.json", json.dumps(outcome.as_json(), indent=2))
    if outcome.failed:
        cause = f"{len(outcome.failed)} of {len(trials)} trials failed"
        parent.end("FINISHED" if ranking else "FAILED", cause)
    return outcome


def _crown(winner: Trial, folder: Path, parent: Run) -> None:
    """Name the winner in MLflow, and move its files to the sweep's folder."""
    for name in ("model", "predictions"):
        (winner.folder / name).rename(folder / name)
    for emptied in (winner.folder, winner.folder.parent):
        with suppress(OSError):  # trials that MLflow could not take are still there
            emptied.rmdir()
    winner.run.log(tags={"winner": "true"})
    dev = {f"dev/{name}": value for name, value in winner.scores.items()}
    parent.log(dev, int(winner.scores["best_epoch"]), tags={"winner_run": winner.run.id})


def _test(winner: Trial, corpus: Corpus[Any], folder: Path, parent: Run) -> Evaluation:
    import ray

    from jobs.loops import resolve

    model = Model.open(folder / "model")
    work = partial(resolve, model, corpus, "test", lambda event: None)
    if cluster.share(workers=1).gpus:  # the process that leads a sweep may have none
        predictions = ray.get(ray.remote(num_gpus=1)(lambda: work()).remote())
    else:
        predictions = work()
    test = Evaluation(model, "test", corpus.split("test"), predictions)
    log_evaluation(test, folder, winner.run, parent, step=int(winner.scores["best_epoch"]))
    return test
