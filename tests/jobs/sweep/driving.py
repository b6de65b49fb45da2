"""Drives a sweep's real scheduler and state with made-up epochs, in place of Tune and workers."""

import math
from collections import deque
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import Mock

from jobs.cluster.storage import Storage
from jobs.presets import find_preset
from jobs.sweep.ablation import Ablation
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from jobs.trials.finding import find_state
from jobs.trials.state import Header, StudyState
from jobs.trials.trial_states import TrialStates
from jobs.trials.uploads import Stored

SIZES = {"ffnn_size": range(1, 9)}


class Killed(Exception):
    pass


def sweep(axes=SIZES, fixed=None, ranges=None, corpus=None, workers=1, ablate=(), **options):
    fixed = {"epochs": 10} | (fixed or {})
    grid = Grid.build(find_preset("small-sample"), axes, fixed=fixed, ranges=ranges, corpus=corpus)
    search = "optuna" if ranges and "budget" not in options else "grid"
    design = Design(grid, search=search, **options)
    return Ablation(design.ablating(ablate), workers) if ablate else Sweep(design, workers)


def by_size(settings, epoch):
    return settings.ffnn_size / 1000 + epoch / 100


@contextmanager
def without_mlflow(study, folder):
    storage = find_state(Storage.at(folder), study)
    if not (header := Header.read(storage)):
        (header := Header("x", study.sweep_spec)).write(storage)
    states = TrialStates(study, StudyState(storage, header, Mock()), Mock(out=folder))
    states.resume()
    yield states


def run(study, folder, curve=by_size, most=math.inf, driver=without_mlflow, at_once=1, every=1):
    """Gives each epoch that was trained, as (point, number). It checkpoints `every` few."""
    trained, running = [], deque()
    with driver(study, folder) as states, suppress(Killed):
        while True:
            while len(running) < at_once and (states.refill() or states.waiting):
                states.on_start(trial := states.take())
                running.append(trial)
                if files := trial.checkpoint and Path(states.state.files(trial).uri):
                    assert (files / trial.checkpoint / "file").read_text() == str(trial.reached)
                    assert (files / trial.files / "file").exists()
            if not running:
                break
            if len(trained) == most:
                raise Killed
            trial = running.popleft()
            settings, number = study.recipe(trial).settings, trial.reached + 1
            if isinstance(score := curve(settings, number), Exception):
                states.on_error(trial, score, "")
                continue
            last, names = number == settings.epochs, {}
            if last or number % every == 0 or number in states.saved_epochs(trial):
                names = {"files": f"best-{number}", "checkpoint": f"checkpoint-{number}"}
            for name in names.values():
                (path := Path(states.state.files(trial).uri, name)).mkdir(
                    parents=True, exist_ok=True
                )
                (path / "file").write_text(str(number))
            metrics = {"dev/conll": score, "dev/best_conll": score, "dev/best_epoch": number}
            states.on_epoch(trial, Stored(number, metrics, True, last, **names))
            trained.append((tuple(trial.point.values()), number))
            if not (trial.ended or trial.paused):
                running.append(trial)
    return trained
