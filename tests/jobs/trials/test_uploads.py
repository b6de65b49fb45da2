"""A trial's worker, with real training, and storage that is slower than an epoch's first step."""

import json
import sys
import threading

import pytest
import torch

from jobs.cluster.capacity import TrialResources
from jobs.cluster.devices import UnfitNode
from jobs.cluster.storage import Storage
from jobs.presets import find_preset
from jobs.runners.epochs import EpochKeeper
from jobs.trials.attempt import CHECKPOINT, Attempt, _train
from jobs.trials.saving import Saving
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

    monkeypatch.setattr("jobs.trials.attempt.this_node", lambda: "node")

    def train(report, checkpoint="", code=None, **saving):
        share, when = TrialResources(1, 1, 0, 1), Saving(storage / "cancel.json", **saving)
        job = Attempt(
            recipe, "", code or {}, storage / "study.json", storage, checkpoint, share, when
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


def test_between_checkpoints_an_epoch_is_only_scores_and_its_model_waits(train, tmp_path):
    epochs = []
    train(epochs.append, seconds=3600, epochs=[2])
    assert [bool(epoch.checkpoint) for epoch in epochs] == [False, True, False]
    assert not (epochs[0].files or epochs[0].dev_counts)
    card = json.loads((tmp_path / "files" / epochs[1].files / "model" / "model.json").read_text())
    assert card["epoch"] == epochs[1].metrics["dev/best_epoch"] and epochs[1].dev_counts
    resumed = []
    train(resumed.append, epochs[1].checkpoint, seconds=3600)
    assert [epoch.metrics["train/loss"] for epoch in resumed] == [epochs[2].metrics["train/loss"]]


def test_a_cancelled_launch_gets_a_checkpoint_at_once(train, tmp_path):
    (tmp_path / "files" / "cancel.json").write_text("{}")
    train((epochs := []).append, seconds=3600)
    assert epochs[0].checkpoint


def test_a_checkpoint_takes_no_room_in_the_temporary_folder(train, monkeypatch):
    monkeypatch.setattr("tempfile.mkstemp", None)  # as Lightning's own way of saving calls it
    train((epochs := []).append)
    assert epochs[0].checkpoint


def test_a_worker_with_other_code_than_the_drivers_ends_the_launch(train):
    with pytest.raises(UnfitNode, match=r"not as they were .* lightning_modules/span/loss\.py"):
        train(print, code={"lightning_modules/span/loss.py": "edited since"})
