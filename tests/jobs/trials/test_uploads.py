"""A trial's worker, with real training, and storage that is slower than an epoch's first step."""

import json
import sys
import threading

import pytest
import torch

from jobs.cluster.capacity import TrialResources
from jobs.cluster.storage import Storage
from jobs.presets import find_preset
from jobs.runners.epochs import EpochKeeper
from jobs.trials.attempt import CHECKPOINT, Attempt, _train
from tests.tiny import SETTINGS, write_corpus

EPOCHS = 3


@pytest.fixture
def train(tiny_encoder, tmp_path, monkeypatch):
    """Each epoch's upload ends only once the next epoch has begun."""
    noisy = {"encoder": tiny_encoder, "dropout": 0.3, "epochs": EPOCHS}
    corpus = str(write_corpus(tmp_path / "corpus"))
    recipe = find_preset("small-sample").updated(SETTINGS | noisy, corpus)
    storage, begun = Storage.at(tmp_path / "files"), [threading.Event() for _ in range(EPOCHS)]
    (storage / "study.json").write({})
    upload, begin = Storage.upload, EpochKeeper.on_train_epoch_start

    def slow_upload(self, folder):
        if (epoch := int(self.uri.split("-")[-2])) < EPOCHS:
            assert begun[epoch].wait(20), "training waited for the upload"
        upload(self, folder)

    def noted_begin(self, trainer, resolver):
        begun[trainer.current_epoch].set()
        begin(self, trainer, resolver)

    monkeypatch.setattr(Storage, "upload", slow_upload)
    monkeypatch.setattr(EpochKeeper, "on_train_epoch_start", noted_begin)
    monkeypatch.setattr("ray.get", lambda corpus: corpus)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # the worker sets it

    def train(report, checkpoint=""):
        job = Attempt(
            recipe, "", storage / "study.json", storage, checkpoint, TrialResources(1, 1, 0, 1)
        )
        _train(job, recipe.load_corpus(), report)

    return train


def test_training_goes_on_during_an_upload_and_reports_only_whole_files(train, tmp_path):
    files, epochs, named = tmp_path / "files", [], {"study.json"}

    def report(epoch):
        assert threading.current_thread() is threading.main_thread()
        named.update({epoch.files, epoch.checkpoint} - {""})
        assert {path.name for path in files.iterdir()} == named  # a driver deletes any others
        if epoch.best:
            saved = json.loads((files / epoch.files / "model" / "model.json").read_text())
            assert saved["epoch"] == epoch.number
        if not epoch.last:
            assert torch.load(files / epoch.checkpoint / CHECKPOINT)["epoch"] + 1 == epoch.number
        epochs.append(epoch)

    train(report)
    assert [(e.number, e.last) for e in epochs] == [(1, False), (2, False), (3, True)]
    resumed = []
    train(resumed.append, epochs[0].checkpoint)
    assert [e.metrics["train/loss"] for e in resumed] == [
        e.metrics["train/loss"] for e in epochs[1:]
    ]


def test_a_stopped_trial_stores_no_later_epoch(train, tmp_path):
    with pytest.raises(SystemExit):
        train(sys.exit)  # as Tune's report does
    assert {path.name.split("-")[1] for path in tmp_path.glob("files/*-*")} == {"1"}


def test_an_epoch_counts_though_the_next_one_fails_during_its_upload(train, monkeypatch):
    begin, epochs = EpochKeeper.on_train_epoch_start, []

    def fail_in_the_second(self, trainer, resolver):
        begin(self, trainer, resolver)
        if trainer.current_epoch:
            raise ZeroDivisionError

    monkeypatch.setattr(EpochKeeper, "on_train_epoch_start", fail_in_the_second)
    with pytest.raises(ZeroDivisionError):
        train(epochs.append)
    assert [epoch.number for epoch in epochs] == [1]


def test_a_failed_upload_ends_the_attempt_and_is_not_reported(train, monkeypatch):
    def refuse(self, folder):
        raise OSError("denied")

    monkeypatch.setattr(Storage, "upload", refuse)
    epochs = []
    with pytest.raises(OSError, match="denied"):
        train(epochs.append)
    assert not epochs
