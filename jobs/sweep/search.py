"""A whole sweep: the trials on dev, then the winner alone on test."""

from pathlib import Path

from datamodules.corpora import corpus_folders
from datamodules.errors import InputError
from datamodules.files.storage import refuse_to_write_into_corpus, staged
from jobs.models import Model
from jobs.runners.evaluate import Evaluation, evaluate, write_analysis
from jobs.sweep.announce import announce
from jobs.sweep.design import Design
from jobs.sweep.report import PAGE, write_report
from jobs.sweep.results import Outcome
from jobs.sweep.study import Sweep
from jobs.trials.launch import Launch, LaunchOptions, launched
from jobs.trials.predictions import read_back
from jobs.trials.study import Trial


def run_sweep(design: Design, options: LaunchOptions, workers: int = 1) -> Outcome:
    """The winner is left in the sweep's folder under `options.out`."""
    for place in filter(None, (str(options.out), options.storage)):
        if "://" not in place:
            for folder in corpus_folders(design.grid.base.corpus):
                refuse_to_write_into_corpus(folder, Path(place))
    options.check()
    sweep = Sweep(design, workers)
    grid = sweep.grid
    if "encoder" not in grid.varying:
        # If even the smallest point cannot run, none can.
        smallest = grid.recipe({key: min(values) for key, values in grid.axes.items()})
        sweep.system.resolver_class.check(smallest.settings)
    with launched(sweep, options) as launch:
        sync = launch.sync
        outcome = sweep.outcome(sync.parent)
        try:
            if _has_a_winner(design, outcome):
                _pick_winner(sweep, launch, outcome, options.out.resolve() / sweep.name)
        finally:  # the results on dev stand even if the test split fails
            sync.summarise()
    return sweep.outcome(sync.parent)


def _has_a_winner(design: Design, outcome: Outcome) -> bool:
    """While trials are left, halving has ended only losers, and a reused model may be gone."""
    if not (outcome.ranking and outcome.unfinished):
        return bool(outcome.ranking)
    best = outcome.points[0]
    lost = design.scheduler == "halving" and best.stopped_early
    return not lost and any(trial.files for trial in best.succeeded)


def _pick_winner(sweep: Sweep, launch: Launch, outcome: Outcome, folder: Path) -> None:
    """Score the finalists on test, and keep the files of the best point's best repeat."""
    point = outcome.points[0]
    winner = next((t for t in outcome.ranking if t in point.trials and t.files), None)
    if winner is None:
        raise InputError("the best trial's model is no longer in storage: use a new --name")
    launch.fetch(winner, folder)
    if outcome.folds:
        sweep.evaluation = _on_dev(sweep, winner, folder)
    else:
        sweep.evaluation = _tested(sweep, launch, winner, folder)
    launch.test_all([trial for finalist in outcome.finalists for trial in finalist.trials])
    write_analysis(sweep.evaluation, folder)
    outcome = sweep.outcome(outcome.run)
    write_report(sweep.design, sweep.name, sweep.workers, outcome, folder)
    sweep.page = folder / PAGE
    announce(launch.sync, sweep, outcome, winner, folder)


def _tested(sweep: Sweep, launch: Launch, winner: Trial, folder: Path) -> Evaluation:
    """From an earlier launch's predictions, if there are any. They are left in `folder`."""
    examples = sweep.corpus(winner).split("test")
    path = folder / "predictions" / f"test{sweep.system.task.suffix}"
    if winner.test and (predictions := read_back(sweep.system, examples, path, winner.test)):
        return Evaluation(Model.open(folder / "model"), "test", examples, predictions)
    evaluation = launch.test(winner, folder)
    with staged(path.parent) as draft:
        (launch.files(winner) / "predictions").download(draft)
    return evaluation


def _on_dev(sweep: Sweep, winner: Trial, folder: Path) -> Evaluation:
    """For a winner that the other folds helped to choose: their dev holds its test documents."""
    model, corpus = Model.open(folder / "model"), sweep.corpus(winner)
    examples, path = corpus.split("dev"), folder / "predictions" / f"dev{sweep.system.task.suffix}"
    path.with_stem("test").unlink(missing_ok=True)
    if predictions := read_back(sweep.system, examples, path, winner.scores):
        return Evaluation(model, "dev", examples, predictions)
    return evaluate(model, corpus, "dev")
