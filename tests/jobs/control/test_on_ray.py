"""Cancelling, kept workers and killed ones, on a real Ray."""

import os
import signal
import threading
import time

import pytest
import ray

from jobs.cluster.capacity import TrialResources
from jobs.cluster.job_files import JobFiles
from jobs.cluster.workers import KeptWorkers, run_distributed
from jobs.control.cancel import cancel
from jobs.control.studies import find_studies
from jobs.events import Epoch, Progress
from jobs.presets import find_preset
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from jobs.trials import probes, tuning
from jobs.trials.launch import LaunchOptions, launched
from jobs.trials.uploads import Stored
from tests.commands import call_sweep, printed, wait_for

pytestmark = pytest.mark.usefixtures("shared_ray")


def test_a_cancelled_sweep_ends_at_its_next_checkpoint_and_resumes(cli, tmp_path, monkeypatch):
    held, go, out = tmp_path / "held", tmp_path / "go", tmp_path / "out"

    def attempt(config, **_):
        """Three made-up epochs. The second trial's second lasts until the test lets it end."""
        job = config["attempt"]
        for number in range(int(job.checkpoint or 0) + 1, 4):
            if (job.recipe.settings.ffnn_size, number) == (2, 2):
                held.touch()
                while not go.exists():
                    time.sleep(0.05)
            metrics = {"dev/conll": 0.5, "dev/best_conll": 0.5, "dev/best_epoch": 1}
            names = {"checkpoint": str(number), "files": "best"}
            epoch = Stored(number, metrics, number == 1, number == 3, **names)
            ray.tune.report({"event": epoch})

    def launch():
        grid = Grid.build(find_preset("small-sample"), {"ffnn_size": [1, 2, 3, 4]})
        sweep = Sweep(Design(grid), 1)
        with launched(sweep, LaunchOptions(out, max_concurrent=1)):
            return [trial.epochs for trial in sweep.trials]

    def cancel_it():
        try:
            wait_for(held.exists)
            cancel(find_studies(str(out)), every=False, now=False)
            wait_for(lambda: seen["monitor"].cancelled)
        finally:
            go.touch()

    def look(callback, iteration, trials, **_):
        seen.update(monitor=callback.driver.monitor, most=max(seen["most"], len(trials)))

    seen = {"most": 0}
    monkeypatch.setattr(tuning, "attempt", attempt)
    monkeypatch.setattr(tuning._Callback, "on_step_begin", look)
    threading.Thread(target=cancel_it, daemon=True).start()
    assert launch() == [3, 2, 0, 0]
    [status] = cli("status", out, "--json")["sweeps"]
    assert (status["state"], status["trials"]["waiting"]) == ("interrupted", 3)

    assert launch() == [3, 3, 3, 3]
    assert seen["most"] <= 2  # Tune does not keep the trials that have ended
    assert cli("status", out, "--json")["sweeps"][0]["state"] == "finished"
    [row] = cli("table", out, "--split=dev", "--json")["rows"]
    assert (row["name"], row["scores"]["conll"]["mean"]) == ("small-sample", 0.5)


def test_workers_are_kept_for_the_next_job_and_let_go_when_idle(monkeypatch):
    def work(report):
        import torch

        pids = [None, None]
        torch.distributed.all_gather_object(pids, os.getpid())
        if torch.distributed.get_rank() == 0:
            report(Epoch(1, {}, True))
        return pids

    kept, share, epochs = KeptWorkers(), TrialResources(2, 1, 0, 1), []
    first = kept.run(work, share, epochs.append, JobFiles())
    monkeypatch.setattr("jobs.cluster.workers._IDLE_SECONDS", 0.1)
    assert kept.run(work, share, epochs.append, JobFiles()) == first
    assert (len(set(first)), len(epochs)) == (2, 2)
    wait_for(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"])
    kept.close()
    assert not supervisors()


@pytest.mark.slow
def test_a_job_that_fails_on_the_driver_leaves_no_thread_that_uses_ray():
    def work(report):
        while True:
            report(Progress("training", 1, 2))
            time.sleep(0.05)

    def report(event):
        assert supervisors()
        raise OSError("the disk is full")

    with pytest.raises(OSError, match="the disk is full"):
        run_distributed(work, TrialResources(1, 1, 0, 1), report, JobFiles())
    wait_for(lambda: not supervisors())  # the worker would never end by itself


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_an_estimate_reports_a_point_whose_worker_is_killed(workers, tmp_path, monkeypatch):
    monkeypatch.setattr(probes, "_on_worker", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    options = "--table2", "--estimate", "--json", f"--workers={workers}"
    found = printed(call_sweep("demo", *options, status=1, cwd=tmp_path))
    assert (len(found["problems"]), found["fits"], "grid" in found) == (1, False, False)
    assert "its worker died" in found["problems"][0]


def supervisors():
    return [thread for thread in threading.enumerate() if "_supervise" in thread.name]
