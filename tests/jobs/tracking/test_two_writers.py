from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.commands import runs, store
from tests.jobs.trials.made_up import leading, make_sweep, train


@pytest.fixture(scope="module")
def copied_stores():
    """Both sweeps try to make the store."""


def test_two_sweeps_of_one_name_started_together_share_nothing(tmp_path):
    sweeps = {seed: make_sweep({"task_lr": [0.1]}, fixed={"seed": seed}) for seed in (1, 2)}
    both = Barrier(2, timeout=120)

    def lead(seed):
        with leading(sweeps[seed], tmp_path) as progress:
            both.wait()
            train(progress, sweeps[seed].trials[0], seed / 10, seed / 5)
        return progress.sync.parent.id

    with ThreadPoolExecutor() as pool:
        parents = dict(zip(sweeps, pool.map(lead, sweeps), strict=True))
    logged = runs(tmp_path)
    assert len(logged) == 4
    assert len(list(tmp_path.glob("small-sample-*/files/*/best-2/model"))) == 2
    for seed, sweep in sweeps.items():
        run = sweep.trials[0].run.id
        trial, curve = logged[run].data, store(tmp_path).get_metric_history(run, "dev/conll")
        assert (trial.params["seed"], trial.tags["mlflow.parentRunId"]) == (
            str(seed),
            parents[seed],
        )
        assert [point.value for point in curve] == [seed / 10, seed / 5]
