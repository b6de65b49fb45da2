"""Sweeps, tables and trainings that 2603dc9 stored open, and go on to the results that it gave."""

import json
import re
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from datamodules.files import owned
from jobs.cluster.connection import connected
from jobs.cluster.storage import Storage
from jobs.trials.state import read_trials
from tests.commands import call, call_sweep, printed
from tests.jobs.trials.made_up import leading
from tests.stored.launches import study_of

STORED = Path(__file__).parent / "2603dc9"
COMMANDS, ENDED = (json.loads((STORED / n).read_bytes()) for n in ("commands.json", "ended.json"))
STUDIES = ["halving", "optuna", "ablation", "lu-ng", "gap"]
pytestmark = pytest.mark.usefixtures("stored_inputs")


def copied(name, folder):
    return shutil.copytree(STORED / name, folder / name)


def run(name, out):
    program, *arguments = [*COMMANDS[name].split(), f"--out={out}"]
    return call(*arguments) if program == "corefgrid" else call_sweep("demo", *arguments)


def losses(out):
    records = {path.stem: json.loads(path.read_bytes()) for path in out.glob("*/records/*.json")}
    return sorted(
        [epoch["metrics"].get("train/loss", 0) for epoch in record["history"]]
        for record in records.values()
    )


def trials_files(out):
    return {path: path.read_bytes() for path in out.glob("*/files/**/*") if path.is_file()}


@pytest.mark.slow
def test_each_study_goes_on_with_nothing_trained_twice(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    with connected():
        for name in STUDIES:
            before = sum(map(len, losses(out := copied(name, tmp_path))))
            messages = run(name, out).stderr
            assert "was left as it is" not in messages
            assert losses(out) == [pytest.approx(curve, rel=2e-3) for curve in ENDED[name]]
            trained = re.findall(r"  epoch \d+  ", messages)
            assert len(trained) == sum(map(len, ENDED[name])) - before, name


@pytest.mark.parametrize("name", ["halving", "optuna", "lu-ng"])
def test_an_upgrade_that_is_cut_off_at_any_write_is_finished_by_the_next(name, tmp_path):
    def launch(out, writes=None):
        study, write, made = study_of(COMMANDS[name]), Storage.write, count(1)

        def writing(file, value):
            if re.search(r"/records/|study\.json", file.uri) and next(made) == writes:
                raise KeyboardInterrupt
            write(file, value)

        with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Storage, "write", writing)
            with leading(study, out) as progress:
                return [(trial.key, trial.epochs, trial.checkpoint) for trial in progress.waiting]

    def stored(out):
        (folder,) = (path.parent for path in out.glob("*/study.json"))
        trials = read_trials(Storage.at(folder)).values()
        return (folder / "study.json").read_text(), [vars(trial) for trial in trials]

    files = trials_files(whole := copied(name, tmp_path / "whole"))
    waiting = launch(whole)
    assert waiting[0][1:] != (0, "") and trials_files(whole) == files
    assert '"format_version": 2' in stored(whole)[0]
    for writes in range(1, len(losses(whole)) + 2):
        out = copied(name, tmp_path / str(writes))
        assert launch(out, writes) is None
        assert '"format_version": 1' in stored(out)[0]
        assert (launch(out), stored(out)) == (waiting, stored(whole))


@pytest.mark.parametrize("name", STUDIES)
def test_status_and_clean_read_it_as_it_is(name):
    (then,) = (json.loads(path.read_bytes()) for path in (STORED / name).glob("*/status.json"))
    (now,) = printed(call("status", STORED / name, "--json"))["sweeps"]
    assert (now["trials"]["finished"], now["best"]) == (then["trials"]["finished"], then["best"])
    assert printed(call("clean", STORED / name, "--json"))["sweeps"][0]["leftovers"] == 0


def test_a_table_of_stored_sweeps_and_runs_is_as_it_was():
    rows = printed(call("table", STORED / "ablation", STORED / "trained", "--json"))["rows"]
    assert [[row["scores"]["conll"]["mean"], row["p"]] for row in rows] == ENDED["table"]


def test_a_finished_sweep_starts_no_training_and_keeps_an_edited_card(tmp_path, monkeypatch):
    (folder,) = copied("ablation", tmp_path).iterdir()
    (card := folder / "model" / "README.md").write_text("my text")
    monkeypatch.setattr("jobs.cluster.connection.connected", None)  # it needs no Ray
    assert "2 of 2 trials have ended" in run("ablation", folder.parent).stderr
    assert card.read_text() == "my text"


def test_a_new_winner_can_replace_the_old_outputs_and_no_edit_is_lost(tmp_path):
    (folder,) = copied("ablation", tmp_path).iterdir()
    (folder / "results.json").unlink()  # 0.1.0 wrote none
    (folder / "leaderboard.csv").write_text("my notes")
    (folder / "model" / "README.md").write_text("my card")
    with leading(study_of(COMMANDS["ablation"]), folder.parent):
        pass
    published = [*folder.glob("model/**/[!.]*.*"), *folder.glob("predictions/*.conll")]
    assert [path.name for path in published if not owned.is_replaceable(path)] == ["README.md"]
    assert (folder / "leaderboard-earlier.csv").read_text() == "my notes"


def test_another_language_does_not_take_a_stored_sweep(tmp_path):
    (folder,) = copied("halving", tmp_path).iterdir()
    with leading(study := study_of(COMMANDS["halving"] + " --set=language=nl"), folder.parent):
        assert study.name != folder.name


def test_an_unfinished_training_goes_on(tmp_path):
    out = copied("unfinished", tmp_path)
    assert "Resuming after epoch 1" in run("unfinished", out).stderr
    epochs = json.loads((out / "metrics.json").read_bytes())
    assert [e["train/loss"] for e in epochs] == pytest.approx(ENDED["unfinished"], rel=2e-3)
    assert printed(call("table", out, "--split=dev", "--json"))["rows"][0]["runs"] == 1
