"""One tracked training run."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from jobs import workers as distributed
from jobs.console import showing_progress
from jobs.evaluate import Evaluation, evaluate, log_evaluation
from jobs.events import Epoch, Event
from jobs.models import Model
from jobs.systems import Recipe
from jobs.tracking import DEFAULT_OUT, Run


@dataclass(frozen=True)
class Trained:
    run: Run
    model: Path
    best: Epoch
    test: Evaluation | None


def train(
    recipe: Recipe,
    out: Path | None = None,
    *,
    workers: int = 1,
    test: bool = False,
    parent: Run | None = None,
) -> Trained:
    """Write the best epoch to `out/model`, or without `out` to a new folder under `runs`."""
    name = unique_name(recipe.preset)
    folder = (out or DEFAULT_OUT / name).resolve()
    _refuse_to_replace(folder / "model")
    corpus = checked_corpus(recipe, workers, test=test)
    recipe.system.resolver_class.check(recipe.settings)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".training", blocking=False):
            _refuse_to_replace(folder / "model")
            run = parent.child(name) if parent else Run.start(out or DEFAULT_OUT, name)
            with run.running():
                best = _fit(recipe, corpus, folder, workers, run)
                scored = None
                if test:
                    scored = evaluate(Model.open(folder / "model"), corpus, "test", workers)
                    log_evaluation(scored, folder, run, step=best.number)
    except Timeout:
        raise InputError("another run is training into this folder", folder) from None
    return Trained(run, folder / "model", best, scored)


def checked_corpus(recipe: Recipe, workers: int, *, test: bool) -> Corpus[Any]:
    """The recipe's corpus, once all that can be checked before training has been."""
    corpus = recipe.load_corpus()
    for split in ("train", "dev", "test") if test else ("train", "dev"):
        corpus.split(split)
    if workers > 1 and not recipe.system.resolver_class.parallel:
        raise InputError(f"{recipe.preset} has no gradients to share, so it takes one worker")
    return corpus


def unique_name(prefix: str) -> str:
    """Never the same twice, even within a second."""
    return f"{prefix}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def keep_best(run: Run, folder: Path) -> None:
    """Log what `fit` left in a folder."""
    run.keep_subfolders(folder, "model", "predictions")


def _fit(recipe: Recipe, corpus: Corpus[Any], folder: Path, workers: int, run: Run) -> Epoch:
    from jobs.loops import fit

    run.describe(recipe, corpus, workers)
    improvements = []
    with showing_progress(recipe.system.task.headline) as show:

        def report(event: Event) -> None:
            show(event)
            if isinstance(event, Epoch):
                run.log(event.metrics, event.number)
                if event.best:
                    improvements.append(event)

        distributed.run(partial(fit, recipe, corpus, folder), workers, report)
    keep_best(run, folder)
    return improvements[-1]


def _refuse_to_replace(model: Path) -> None:
    if model.exists():
        raise InputError("a model is already here: move it, or give another --out", model)
