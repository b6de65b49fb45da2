"""One tracked training run, which the same command resumes."""

import secrets
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from datamodules.corpora import corpus_folders
from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.files.lock import sole_writer
from datamodules.files.storage import COPIES, refuse_to_write_into_corpus
from jobs.cluster import workers as distributed
from jobs.cluster.job_files import local_paths
from jobs.cluster.shared_file import SharedFile
from jobs.cluster.storage import scratch
from jobs.console import messages, showing_progress
from jobs.events import Epoch, Event, Report
from jobs.models import Model
from jobs.runners.evaluate import Evaluation, evaluate, log_evaluation, refuse_training_texts
from jobs.runners.identity import annotation, by_content
from jobs.runners.interventions import check_oracle
from jobs.runners.provenance import go_on_from, provenance
from jobs.runners.stand_ins import with_stand_ins
from jobs.runners.train_state import CHECKPOINT, FOLDER, TrainState
from jobs.systems import Recipe
from jobs.tracking.run import DEFAULT_OUT, Run

_LOCK = ".training"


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
    callbacks: Sequence[Any] = (),
    logger: Any = False,
) -> Trained:
    """Write the best epoch to `out/model`, or without `out` to a folder of its own under `runs`."""
    for source in corpus_folders(recipe.corpus):
        refuse_to_write_into_corpus(source, out or DEFAULT_OUT)
    if out:
        _stored_state(out.resolve())  # so that a refusal comes at once
    recipe, corpus = prepared(recipe, workers, test=test)
    if recipe.stand_in:
        messages.print(f"Stand-in for {recipe.preset}: {recipe.stand_in}")
    experiment, name = _experiment(recipe, corpus, workers), unique_name(recipe.preset)
    folder = (out or _interrupted(recipe.preset, experiment) or DEFAULT_OUT / name).resolve()
    if state := _stored_state(folder):
        _check_resumable(state, recipe, experiment)
    recipe.system.resolver_class.check(recipe.settings)
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        if (state := _stored_state(folder)) is None:
            state = TrainState(folder, experiment, provenance(recipe))
            state.delete()
        store = out or DEFAULT_OUT
        run = (state.run and Run.resume(store, state.run)) or Run.start(store, name)
        with run.running():
            run.describe(recipe, corpus, workers)
            run.log(tags=state.provenance)
            lightning = {"callbacks": callbacks, "logger": logger}
            best, scored = _fit(recipe, corpus, state, workers, run, lightning), None
            if test:
                scored = evaluate(Model.open(folder / "model"), corpus, "test", workers)
                log_evaluation(scored, folder, run, step=best.number)
        state.delete()
    return Trained(run, folder / "model", best, scored)


def prepared(recipe: Recipe, workers: int, *, test: bool) -> tuple[Recipe, Corpus[Any]]:
    """The recipe as it will be trained, and its corpus."""
    corpus = checked_corpus(recipe, workers, test=test)
    return with_stand_ins(recipe.fitted_to(corpus), corpus, workers), corpus


def checked_corpus(recipe: Recipe, workers: int, *, test: bool) -> Corpus[Any]:
    """The recipe's corpus, once all that can be checked before training has been."""
    corpus = recipe.load_corpus()
    for split in ("train", "dev", "test") if test else ("train", "dev"):
        corpus.split(split)
        if recipe.settings.init:
            refuse_training_texts(Model.open(Path(recipe.settings.init)), corpus, split)
    check_oracle(recipe.settings, corpus.split("dev"), corpus.name)
    if workers > 1 and not recipe.system.resolver_class.parallel:
        raise InputError(f"{recipe.preset} has no gradients to share, so it takes one worker")
    return corpus


def unique_name(prefix: str) -> str:
    """Never the same twice, even within a second."""
    return f"{prefix}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def _experiment(recipe: Recipe, corpus: Corpus[Any], workers: int) -> dict[str, Any]:
    labels = annotation(corpus, recipe.settings.flat().values())
    return by_content(recipe.settings) | {
        "system": recipe.system.name,
        "the corpus's fingerprint": "-".join([corpus.fingerprint, *labels]),
        "singletons": corpus.singletons,
        "--workers": workers,
    }


def _stored_state(folder: Path) -> TrainState | None:
    """Of the training that made the folder's model. Any other model is never replaced."""
    if (state := TrainState.read(folder)) and state.has_its_model:
        return state
    if (folder / "model").exists():
        raise InputError(
            "a model is already here: move it, or give another --out", folder / "model"
        )
    return None


def _check_resumable(state: TrainState, recipe: Recipe, experiment: dict[str, Any]) -> None:
    if differences := state.differences(experiment):
        raise InputError(
            f"another training is unfinished here: {differences}. Run its command to resume it,"
            " move its model, or give another --out",
            state.out,
        )
    if not state.trained:
        go_on_from(state.provenance, recipe, state.folder)


def _interrupted(preset: str, experiment: dict[str, Any]) -> Path | None:
    """The latest folder under `runs` in which this same training was stopped."""
    for found in sorted(DEFAULT_OUT.glob(f"{preset}-*/{FOLDER}"), reverse=True):
        with suppress(InputError), _locked(found.parent):
            if (state := _stored_state(found.parent)) and not state.differences(experiment):
                return found.parent
    return None


def _locked(folder: Path) -> AbstractContextManager[Any]:
    refusal = InputError("another run is training into this folder", folder)
    return sole_writer(folder / _LOCK, refusal)


def _fit(
    recipe: Recipe,
    corpus: Corpus[Any],
    state: TrainState,
    workers: int,
    run: Run,
    lightning: dict[str, Any],
) -> Epoch:
    """Train the epochs that are left, and log the best one's files."""

    def log(entries: Sequence[dict[str, Any]]) -> None:
        for entry in entries:
            epoch = Epoch(**entry["epoch"])
            run.log(epoch.metrics, epoch.number, tags={"device": epoch.device}, when=entry["time"])

    if state.history:
        messages.print(f"Resuming after epoch {len(state.history)} in {state.out}")
        state.publish()
        log(state.history)  # a kill may have come before MLflow had them
    state.run = run.id
    if not state.trained:
        with showing_progress(recipe.system.task.headline) as show, state.incoming() as files:

            def report(event: Event) -> None:
                if isinstance(event, _Shipped):
                    for shared_file in event.shared:
                        shared_file.write(files / shared_file.name)
                    event = event.epoch
                if isinstance(event, Epoch):
                    state.add(event, files)
                    log(state.history[-1:])
                show(event)

            work = partial(_fit_on_worker, recipe, corpus, files, state.checkpoint, **lightning)
            paths = list[str | Path](local_paths(recipe.settings).values())
            paths += filter(None, [state.checkpoint])
            distributed.run(work, workers, report, paths)
        if not state.trained:  # a user's callback, such as EarlyStopping, ended it
            state.history[-1]["epoch"]["last"] = True
            state.save()
            state.publish()
    best = [epoch for epoch in state.epochs if epoch.best][-1]
    run.log_best(best.metrics, len(state.history), state.history[-1]["time"])
    run.keep(state.out / "model", "model")
    run.keep_file(state.out / "predictions" / f"dev{recipe.system.task.suffix}", "predictions")
    return best


@dataclass(frozen=True, kw_only=True)
class _Shipped(Epoch):
    """An epoch with its files, from a worker on another node."""

    epoch: Epoch
    shared: Sequence[SharedFile]


def _fit_on_worker(
    recipe: Recipe,
    corpus: Corpus[Any],
    files: Path,
    checkpoint: Path | None,
    report: Report,
    **lightning: Any,
) -> None:
    """A worker that does not see the driver's folder `files` sends each epoch's through Ray."""
    from jobs.runners.loops import fit

    checkpoint = checkpoint and Path(COPIES.get(str(checkpoint), checkpoint))
    if files.is_dir():
        fit(recipe, corpus, files, report, files / CHECKPOINT, checkpoint, **lightning)
        return
    with scratch() as own:

        def ship(event: Event) -> None:
            if isinstance(event, Epoch):
                changed = ["model", "predictions"] * event.best + [CHECKPOINT] * (not event.last)
                shared = [SharedFile.pack(own / name) for name in changed]
                event = _Shipped(**vars(event), epoch=event, shared=shared)
            report(event)

        fit(recipe, corpus, own, ship, own / CHECKPOINT, checkpoint, **lightning)
