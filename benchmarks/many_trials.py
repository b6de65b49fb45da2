"""Whether the driver's cost for a trial grows with the number of trials that have ended.

    python -m benchmarks.many_trials [--trials 2000]

All is as in a sweep, with Ray Tune, the state and MLflow, but a trial reports one made-up epoch
at once. Each tenth of the trials is measured from the moment at which MLflow has caught up.
"""

import argparse
import os
import random
import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import psutil

from jobs.console import messages
from jobs.presets import find_preset
from jobs.runners.dev_counts import packed_counts
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from jobs.trials.launch import LaunchOptions, launched
from jobs.trials.trial import Trial
from jobs.trials.trial_states import TrialStates
from jobs.trials.uploads import Stored

PARTS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    count = parser.parse_args().trials
    os.environ.update(RAY_ADDRESS="local", MLFLOW_TRACKING_URI="")
    size, marks = count // PARTS, []
    on_start = TrialStates.on_start

    def measured(states: TrialStates, trial: Trial) -> None:
        if (trial.number - 1) % size == 0:
            states.sync.queue._drain(600)  # so that each part pays for its own runs
            marks.append(
                (time.monotonic(), time.process_time(), psutil.Process().memory_info().rss)
            )
        on_start(states, trial)

    # One more trial, whose start ends the last part.
    grid = Grid.build(find_preset("small-sample"), {"ffnn_size": range(1, PARTS * size + 2)})
    sweep, messages.quiet = Sweep(Design(grid), 1), True
    with (
        TemporaryDirectory() as out,
        patch("jobs.trials.tuning.attempt", instant(sweep)),
        patch.object(TrialStates, "on_start", measured),
        launched(sweep, LaunchOptions(Path(out), max_concurrent=1)),
    ):
        assert all(trial.succeeded for trial in sweep.trials)
    print("trials           wall ms   processor ms   kB more      MB")
    for part, (before, after) in enumerate(pairwise(marks)):
        wall, processor, memory = ((b - a) / size for a, b in zip(before, after, strict=True))
        print(
            f"{f'{part * size + 1}-{(part + 1) * size}':<12}{1000 * wall:>12.0f}"
            f"{1000 * processor:>15.0f}{memory / 1e3:>10.0f}{after[2] / 1e6:>8.0f}"
        )


def instant(sweep: Sweep) -> Any:
    """A stand-in for training, which reports one of ten responses' true scores and a tiny model."""
    dev, system, epochs = sweep.corpus(sweep.trials[0]).split("dev"), sweep.system, []
    for kept in range(10):
        responses = [replace(document, chains=document.chains[:kept]) for document in dev]
        scores = system.task.score(dev, responses).flat()
        scores |= {"best_conll": scores["conll"], "best_epoch": 1}
        metrics = {f"dev/{name}": value for name, value in scores.items()}
        counts = packed_counts(system, dev, responses)
        epochs.append(Stored(1, metrics, True, True, files="best", dev_counts=counts))

    def attempt(config: Mapping[str, Any], **_: Any) -> None:
        from ray import tune

        (config["attempt"].files / "best" / "model" / "model.json").write({})
        tune.report({"event": random.Random(config["attempt"].files.name).choice(epochs)})

    return attempt


if __name__ == "__main__":
    main()
