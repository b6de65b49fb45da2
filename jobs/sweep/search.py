"""A whole sweep: the trials on dev, then the winner alone on test."""

from pathlib import Path

from datamodules.corpora import corpus_folder
from datamodules.errors import InputError
from datamodules.files.storage import refuse_to_write_into_corpus, staged
from jobs.models import Model
from jobs.runners.evaluate import Evaluation, evaluate, write_analysis
from jobs.sweep.announce import announce
from jobs.sweep.design import Design
from jobs.sweep.report import PAGE, write_report
from jobs.sweep.results import Outcome
from jobs.sweep.study import Sweep
from jobs.trials.launch import Campaign, Means, conducted
from jobs.trials.predictions import read_back
from jobs.trials.study import Trial


def run_sweep(design: Design, means: Means, workers: int = 1) -> Outcome:
    """The winner is left in the sweep's folder under `means.out`."""
    for place in filter(None, (str(means.out), means.storage)):
        if "://" not in place:
            refuse_to_write_into_corpus(corpus_folder(design.grid.base.corpus), Path(place))
    means.check()
    sweep = Sweep(design, workers)
    grid = sweep.grid
    if "encoder" not in grid.varying:
        # If even the smallest point cannot run, none can.
        smallest = grid.recipe({key: min(values) for key, values in grid.axes.items()})
        sweep.system.resolver_class.check(smallest.settings)
    with conducted(sweep, means) as campaign:
        mirror = campaign.mirror
        outcome = sweep.outcome(mirror.parent)
        try:
            if outcome.ranking:
                _crown(sweep, campaign, outcome, means.out.resolve() / sweep.name)
        finally:  # the results on dev stand even if the test split fails
            mirror.summarise()
    return sweep.outcome(mirror.parent)


def _crown(sweep: Sweep, campaign: Campaign, outcome: Outcome, folder: Path) -> None:
    """Score the finalists on test, and keep the files of the best point's best repeat."""
    point = outcome.points[0]
    winner = next((t for t in outcome.ranking if t in point.trials and t.files), None)
    if winner is None:
        raise InputError("the best trial's model is no longer in storage: use a new --name")
    campaign.fetch(winner, folder)
    if outcome.folds:
        sweep.evaluation = _on_dev(sweep, winner, folder)
    else:
        sweep.evaluation = _tested(sweep, campaign, winner, folder)
    campaign.test_all([trial for finalist in outcome.finalists for trial in finalist.trials])
    write_analysis(sweep.evaluation, folder)
    outcome = sweep.outcome(outcome.run)
    write_report(sweep, outcome, folder)
    sweep.page = folder / PAGE
    announce(campaign.mirror, sweep, outcome, winner, folder)


def _tested(sweep: Sweep, campaign: Campaign, winner: Trial, folder: Path) -> Evaluation:
    """From an earlier launch's predictions, if there are any. They are left in `folder`."""
    examples = sweep.corpus(winner).split("test")
    path = folder / "predictions" / f"test{sweep.system.task.suffix}"
    if winner.test and (predictions := read_back(sweep.system, examples, path, winner.test)):
        return Evaluation(Model.open(folder / "model"), "test", examples, predictions)
    evaluation = campaign.test(winner, folder)
    with staged(path.parent) as draft:
        (campaign.files(winner) / "predictions").download(draft)
    return evaluation


def _on_dev(sweep: Sweep, winner: Trial, folder: Path) -> Evaluation:
    """For a winner that the other folds helped to choose: their dev holds its test documents."""
    model, corpus = Model.open(folder / "model"), sweep.corpus(winner)
    examples, path = corpus.split("dev"), folder / "predictions" / f"dev{sweep.system.task.suffix}"
    path.with_stem("test").unlink(missing_ok=True)
    if predictions := read_back(sweep.system, examples, path, winner.scores):
        return Evaluation(model, "dev", examples, predictions)
    return evaluate(model, corpus, "dev")
