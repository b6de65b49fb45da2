"""Whole launches of a sweep without Ray, whose made-up epochs leave real models."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from jobs.cluster.capacity import TrialResources
from jobs.cluster.storage import Storage
from jobs.presets import find_preset
from jobs.sweep import search
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.trials.launch import Launch, LaunchOptions
from jobs.trials.mlflow_sync import MlflowSync
from jobs.trials.state import StudyState
from jobs.trials.trial_states import TrialStates
from jobs.trials.uploads import Stored
from tests.commands import ROOT

(FILES,) = ROOT.glob("tests/stored/sweep-format-1/state/*/files/*/best-2-*")
RATES = {"task_lr": [0.1, 0.2, 0.3]}


def design(axes=RATES, preset="small-sample", corpus=None, fixed=None, **options):
    return Design(Grid.build(find_preset(preset), axes, corpus=corpus, fixed=fixed), **options)


def train(progress, trial, *scores):
    """Each epoch is the best so far, and its files say whose they are."""
    progress.on_start(trial)
    for number, score in enumerate(scores, start=1):
        folder = Path(progress.state.files(trial).uri) / f"best-{number}"
        shutil.copytree(FILES, folder)
        for name in ("model", "predictions"):
            (folder / name / f"trial-{trial.number}").touch()
        metrics = {f"dev/{name}": score for name in progress.study.system.task.headline}
        metrics |= {"dev/best_conll": score, "dev/best_epoch": number, "train/loss": 1 - score}
        last = number == len(scores)
        progress.on_epoch(trial, Stored(number, metrics, True, last, files=folder.name))
        if trial.ended:
            return


@pytest.fixture
def launch(empty_store, tmp_path, monkeypatch):
    """Runs a sweep without Ray. `work` takes its progress and its trials, and trains some."""
    shutil.copy(empty_store, tmp_path)
    # Nothing is trained, so the preset's encoder need not have been downloaded.
    monkeypatch.setattr("lightning_modules.span.resolver.SpanResolver.check", lambda settings: None)

    def run(design, work):
        @contextmanager
        def launched(sweep, options):
            with (
                StudyState.open(Storage.at(tmp_path) / sweep.name) as state,
                MlflowSync.following(sweep, state, tmp_path) as sync,
            ):
                progress = TrialStates(sweep, state, sync)
                progress.resume()
                work(progress, sweep.trials)
                yield Launch(progress, lambda: TrialResources(1, 1, 0, 1))

        monkeypatch.setattr(search, "launched", launched)
        return search.run_sweep(design, LaunchOptions(tmp_path))

    return run
