"""A grid's trials alone, under a run that the caller made. `search` runs a whole sweep."""

from pathlib import Path
from typing import Any

from datamodules.corpus import Corpus
from jobs.cluster import Share, environment
from jobs.storage import Storage
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from jobs.tracking import Run
from jobs.trials.campaign import Means, conducted
from jobs.trials.ledger import Ledger
from jobs.trials.mirror import parent_tags
from jobs.trials.study import Trial


def run_trials(
    grid: Grid, corpus: Corpus[Any], folder: Path, parent: Run, share: Share, asha: bool
) -> list[Trial]:
    """Every trial. The leader's model and predictions are left in its `folder`."""
    sweep = Sweep(Design(grid, asha), share.workers, corpus)
    with Ledger.open(Storage.at(folder) / sweep.name) as ledger:
        Run(parent.uri, parent.experiment, parent.id).log(tags=parent_tags(ledger))  # at once
    means = Means(folder, max_concurrent=share.concurrent)
    with environment({"MLFLOW_TRACKING_URI": parent.uri}), conducted(sweep, means) as campaign:
        for leader in sweep.outcome(parent).ranking[:1]:
            leader.folder = folder / "trials" / leader.key
            campaign.fetch(leader, leader.folder)
    return list(sweep.trials)
