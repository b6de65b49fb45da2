"""On a real state, whose trials' epochs are made up."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from datamodules.errors import InputError
from jobs.cluster.storage import Storage
from jobs.control.clean import clean
from jobs.presets import find_preset
from jobs.runners.reported import REPORTED
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from jobs.trials.monitor import Monitor
from jobs.trials.results import reported
from jobs.trials.state import StudyState
from tests.commands import ROOT, run

STORED = ROOT / "tests" / "stored" / "sweep-format-1" / "state"
MODEL, CHECKPOINT = 100, 1000  # bytes


@contextmanager
def driving(out, size=6, label=""):
    grid = Grid.build(
        find_preset("small-sample"), {"ffnn_size": range(1, size + 1)}, fixed={"epochs": 4}
    )
    sweep = Sweep(Design(grid, label=label), 1)
    with StudyState.open(Storage.at(out) / sweep.name) as state:
        monitor = Monitor(sweep, state)
        monitor.loaded = True
        with monitor.running():
            yield monitor


def record(monitor, number, score=None, epochs=4, **fields):
    trial = monitor.study.trials[number - 1]
    if score is not None:
        metrics = {"dev/conll": score, "dev/best_conll": score, "dev/best_epoch": 1}
        trial.history = ({"time": 0, "metrics": metrics},) * epochs
        trial.files, trial.checkpoint = "best", "checkpoint" * (epochs < 4)
        for name, size in ((trial.files, MODEL), (trial.checkpoint, CHECKPOINT)):
            if name:
                (folder := Path(monitor.state.files(trial).uri, name)).mkdir(parents=True)
                (folder / "file").write_bytes(bytes(size))
    vars(trial).update({"started": 1.0, "ended": epochs == 4} | fields)
    monitor.state.save(trial)
    return trial


def conclude(monitor):
    (monitor.state.storage / REPORTED).write(reported(monitor.study))
    monitor.concluded = True


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_status_follows_a_sweep_from_running_to_interrupted(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("jobs.trials.monitor._PAUSE", 0.01)
    with driving(tmp_path, size=8) as monitor:
        record(monitor, 1, 0.5)
        record(monitor, 2, 0.7)
        record(monitor, 3, 0.9, failure="no such encoder")
        for number, node in ((4, "10.0.0.4"), (5, "10.0.0.17")):
            record(monitor, number, failure=f"the node {node} died")
        monitor.began(trial := record(monitor, 6, 0.6, epochs=1))
        monitor._since[trial] -= 100  # which its first epoch took
        monitor.advanced(trial)
        deadline = time.monotonic() + 30
        while (sweep := cli("status", tmp_path, "--json")["sweeps"][0])["seconds_left"] is None:
            assert time.monotonic() < deadline
        assert sweep["state"] == "running"
        assert sweep["trials"] == {"finished": 2, "running": 1, "failed": 3, "waiting": 2}
        assert sweep["seconds_left"] == pytest.approx((3 + 4 + 4) * 100, rel=0.05)
    [sweep] = cli("status", tmp_path, "--json", "--watch")["sweeps"]
    assert (sweep["state"], sweep["seconds_left"]) == ("interrupted", None)
    assert cli("status", tmp_path).splitlines()[1:] == [
        "  trials: 2 finished, 0 running, 3 failed, 3 waiting",
        "  best: trial 2, conll on dev 0.7000",
        "    ffnn_size=2",
        "  2 failed (trial 4, trial 5):",
        "    the node 10.0.0.4 died",
        "  1 failed (trial 3):",
        "    no such encoder",
    ]


@pytest.mark.parametrize(("age", "state"), [(0, "running"), (11, "interrupted")])
def test_another_machines_driver_is_known_by_its_leases_age(cli, tmp_path, age, state):
    [study] = shutil.copytree(STORED, tmp_path / "state").iterdir()
    (lease := study / "lease.json").write_text('{"holder": "a", "process": ["elsewhere", 1]}')
    os.utime(lease, (time.time() - age,) * 2)
    assert cli("status", study, "--json")["sweeps"][0]["state"] == state


def test_a_driver_that_was_killed_on_this_machine_is_known_at_once(cli, tmp_path):
    with driving(tmp_path) as monitor:
        lease = monitor.state.lease.file
        held = lease.read()
    with subprocess.Popen(["sleep", "60"]) as driver:
        lease.write(held | {"process": [held["process"][0], driver.pid]})
        before = cli("status", tmp_path, "--json")["sweeps"][0]["state"]
        driver.kill()
    after = cli("status", tmp_path, "--json")["sweeps"][0]["state"]
    assert (before, after) == ("running", "interrupted")


def test_state_with_no_summary_is_read_with_no_torch_ray_or_mlflow():
    code = (
        "import sys; sys.modules.update(torch=None, ray=None, mlflow=None);"
        "from jobs.cli import main; main()"
    )
    before = contents(STORED)
    [sweep] = json.loads(run("-c", code, "status", STORED, "--json").stdout)["sweeps"]
    assert (sweep["state"], sweep["all_counted"]) == ("interrupted", False)
    assert sweep["trials"] == {"finished": 1, "running": 0, "failed": 0, "waiting": 1}
    assert sweep["best"]["dev"] == pytest.approx(0.97096, abs=1e-5)  # as its model's card says
    assert contents(STORED) == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"trials": 1}', "format_version"),
        ('{"format_version": 9}', "upgrade"),
        ('{"format_version": 1}', "missing"),
    ],
)
def test_a_damaged_summary_is_refused(cli, tmp_path, content, message):
    [study] = shutil.copytree(STORED, tmp_path / "state").iterdir()
    (study / "status.json").write_text(content)
    with pytest.raises(InputError, match=message):
        cli("status", study)


@pytest.mark.parametrize("name", ["lease.json", "status.json", "study.json"])
def test_a_cut_file_hides_no_trial(cli, tmp_path, name):
    with driving(tmp_path, size=2) as monitor:
        record(monitor, 1, 0.5)
    (Path(monitor.state.storage.uri) / name).write_text('{"format_ver')
    assert cli("status", tmp_path, "--json")["sweeps"][0]["trials"]["finished"] == 1
    assert cli("clean", tmp_path, "--yes", "--json")["freed"] == 0
    if name != "study.json":
        with driving(tmp_path, size=2) as monitor:
            monitor.state.lease.check()


def test_a_killed_drivers_trials_are_counted_from_their_records(cli, tmp_path):
    with driving(tmp_path) as monitor:
        record(monitor, 1, 0.2, epochs=1)
    for number, score in ((2, 0.3), (3, 0.4)):  # after its last summary
        with StudyState.open(monitor.state.storage) as state:
            monitor.state = state
            record(monitor, number, score)
    [sweep] = cli("status", tmp_path, "--json")["sweeps"]
    assert sweep["trials"] == {"finished": 2, "running": 0, "failed": 0, "waiting": 4}
    assert (sweep["state"], sweep["best"]["dev"]) == ("interrupted", 0.4)


@pytest.mark.parametrize("command", ["status", "cancel", "clean", "table"])
def test_a_place_with_no_sweep_is_refused(cli, tmp_path, command):
    (tmp_path / "a file").touch()
    for place in (tmp_path, tmp_path / "absent", tmp_path / "a file", "~nobody-at-all/runs"):
        with pytest.raises(InputError, match="no sweep's"):
            cli(command, place)


def test_cancel_stops_no_sweep_that_it_was_not_meant_for(cli, tmp_path):
    with driving(tmp_path, label="a") as first, driving(tmp_path, label="b") as second:
        with pytest.raises(InputError, match="name one, or give --all"):
            cli("cancel", tmp_path)
        cli("cancel", first.state.storage.uri)
        request = first.state.storage / "cancel.json"
        (second.state.storage / "cancel.json").write(request.read())  # as an earlier launch's
        for monitor in (first, second):
            monitor._look_for_cancel()
        assert (first.cancelled, first.cancelled_now, second.cancelled) == (True, False, False)
    assert request.read() is None
    assert "No sweep is running" in cli("cancel", tmp_path)


def test_clean_frees_what_it_said_and_keeps_the_scores_and_the_winner(cli, tmp_path):
    with driving(tmp_path, size=3) as monitor:
        winner = record(monitor, 1, 0.9, test={"conll": 0.8})
        record(monitor, 2, 0.5)
        record(monitor, 3, 0.1, epochs=1, ended=True, stopped_early=True)
        study = Path(monitor.state.storage.uri)
        (cut_off := study / "files" / winner.key / "best-9").mkdir()
        (cut_off / "file").write_bytes(bytes(7))
        conclude(monitor)
        assert cli("clean", tmp_path, "--yes", "--checkpoints", "--json")["freed"] == 0
        assert clean(monitor.state.storage, True).running
    before = contents(tmp_path)
    assert cli("clean", tmp_path, "--json")["freed"] == 2 * MODEL + CHECKPOINT + 7
    assert "Add --yes to free 1.2 kB" in cli("clean", tmp_path)
    assert contents(tmp_path) == before

    assert cli("clean", tmp_path, "--yes", "--json")["freed"] == 2 * MODEL + CHECKPOINT + 7
    assert list(contents(study / "files")) == [study / "files" / winner.key / "best" / "file"]
    for path in (study / "records").iterdir():
        gone = {} if path.stem == winner.key else {"files": "", "checkpoint": ""}
        assert json.loads(path.read_text()) == json.loads(before[path]) | gone
    assert cli("status", tmp_path, "--json")["sweeps"][0]["state"] == "finished"


@pytest.mark.parametrize("third", [{"epochs": 1}, {"epochs": 1, "ended": True, "failure": "no"}])
def test_while_the_winner_may_change_clean_keeps_every_finished_model(cli, tmp_path, third):
    with driving(tmp_path, size=3) as monitor:
        record(monitor, 1, 0.9, test={"conll": 0.8})
        record(monitor, 2, 0.5)
        record(monitor, 3, 0.1, **third)
        conclude(monitor)
    assert cli("clean", tmp_path, "--yes", "--json")["freed"] == 0
    assert cli("clean", tmp_path, "--yes", "--checkpoints", "--json")["freed"] == MODEL + CHECKPOINT
    assert (
        list(map(len, contents(Path(monitor.state.storage.uri, "files")).values())) == [MODEL] * 2
    )


@pytest.mark.parametrize("left_out", [True, False], ids=["fewer samples", "reproduce"])
def test_a_trial_that_never_competed_is_not_beaten(cli, tmp_path, left_out):
    with driving(tmp_path, size=2) as monitor:
        record(monitor, 1, 0.5, test={"conll": 0.8})
        record(monitor, 2, 0.9)
        monitor.concluded = True
        if left_out:
            del monitor.study.points[1], monitor.study.trials[1]
            conclude(monitor)
    assert cli("status", tmp_path, "--json")["sweeps"][0]["state"] == "finished"
    assert cli("clean", tmp_path, "--yes", "--json")["freed"] == 0
