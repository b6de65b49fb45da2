"""A node that cannot load the encoder. tests/clusters has one for real."""

import errno
import shutil
from unittest.mock import Mock

import pytest

from datamodules.errors import InputError
from jobs.cluster.storage import Storage
from jobs.trials.preflight import check_room
from jobs.trials.unfit_nodes import NodeFault, is_of_the_node
from jobs.trials.uploads import Stored
from lightning_modules.encoders.loading import load_model, load_tokenizer
from tests.jobs.sweep.driving import sweep, without_mlflow

FAULT = NodeFault("bad", "10.0.0.7", "cannot load the encoder")


def test_a_model_that_is_out_of_reach_may_be_the_nodes_fault():
    with pytest.raises(InputError) as refusal:
        load_tokenizer("nobody/nothing")
    assert is_of_the_node(refusal.value) and not is_of_the_node(InputError("too long"))


def test_a_full_disk_is_the_nodes_fault_and_an_encoder_without_weights_is_not(
    tiny_encoder, tmp_path
):
    assert is_of_the_node(OSError(errno.ENOSPC, "No space left on device"))
    shutil.copytree(tiny_encoder, tmp_path / "bare", ignore=shutil.ignore_patterns("*.safetensors"))
    with pytest.raises(InputError) as refusal:
        load_model(str(tmp_path / "bare"))
    assert not is_of_the_node(refusal.value)


def test_it_fails_no_trial_and_three_faults_in_a_row_leave_the_node_out(
    tmp_path, tiny_encoder, capsys
):
    with without_mlflow(study := sweep(fixed={"encoder": tiny_encoder}), tmp_path) as states:
        for _ in range(2):
            states.on_error(states.take(), FAULT, "")
        states.on_start(trial := states.take())
        states.on_epoch(trial, Stored(1, {"dev/best_epoch": 1}, True, node="bad"))
        for excluded in ([], [], ["bad"]):
            states.on_error(states.take(), FAULT, "")
            assert list(states.nodes.excluded) == excluded
    assert len(states.waiting) == 7 and not any(trial.failure for trial in study.trials)
    assert "the node 10.0.0.7 gets no more trials" in capsys.readouterr().err


def test_an_encoder_that_the_driver_cannot_load_either_fails_its_trial(tmp_path):
    with without_mlflow(sweep(fixed={"encoder": "nobody/nothing"}), tmp_path) as states:
        states.on_error(trial := states.take(), FAULT, "")
    assert "nobody/nothing" in trial.failure and not states.nodes.excluded


def test_a_disk_that_cannot_hold_the_weights_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: Mock(free=10**9))
    check_room(Storage.at(tmp_path), 10**9)
    with pytest.raises(InputError, match=r"needs up to 2\.0 GB, .* room for 1\.0 GB"):
        check_room(Storage.at(tmp_path), 2 * 10**9)
