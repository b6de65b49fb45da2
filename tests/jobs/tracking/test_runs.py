"""What a run holds."""

from dataclasses import replace

import pytest
from mlflow.store.tracking.dbmodels.models import SqlMetric, SqlParam, SqlRun, SqlTag

from datamodules.errors import InputError
from jobs.presets import find_preset
from jobs.tracking.run import Run
from jobs.trials.uploads import Stored
from tests.commands import runs, store
from tests.jobs.trials.made_up import leading, make_sweep, train


def points(out, run, name):
    history = store(out).get_metric_history(run.id, name)
    return [(m.step, m.value) for m in sorted(history, key=lambda m: m.timestamp)]


def test_a_finished_trials_columns_are_its_saved_models_however_often_it_is_sent(out):
    sweep = make_sweep()
    trial = sweep.trials[0]
    with leading(sweep, out) as progress:
        progress.on_start(trial)
        for number, (conll, loss) in enumerate([(0.5, 3.0), (0.75, 1.0), (0.25, 2.0)], 1):
            best = {"dev/best_conll": min(number + 1, 3) / 4, "dev/best_epoch": min(number, 2)}
            metrics = {"dev/conll": conll, "dev/log_loss": loss, "train/loss": 1 / number, **best}
            progress.on_epoch(trial, Stored(number, metrics, number < 3, number == 3))
    ended = runs(out)[trial.run.id].info.end_time
    for _ in range(2):
        assert runs(out)[trial.run.id].data.metrics == {
            "dev/conll": 0.75,
            "dev/log_loss": 1.0,
            "dev/best_conll": 0.75,
            "dev/best_epoch": 2,
            "train/loss": 1 / 3,
        }
        assert points(out, trial.run, "dev/conll") == [(1, 0.5), (2, 0.75), (3, 0.25), (3, 0.75)]
        store(out).set_tag(trial.run.id, "corefgrid.shown", "FINISHED 3  0")  # as 0.1.0 left it
        with leading(make_sweep(), out):
            pass
    assert runs(out)[trial.run.id].info.end_time == ended


def test_a_trial_names_its_devices_and_its_code_where_its_record_does(out):
    sweep = make_sweep()
    new, old = sweep.trials[:2]
    with leading(sweep, out) as progress:
        progress.on_start(new)
        for number, device in enumerate(["cuda (NVIDIA L4)", "cpu", "cpu"], 1):
            metrics = {"dev/conll": 0.5, "dev/best_epoch": 1}
            progress.on_epoch(new, Stored(number, metrics, number == 1, device=device))
        old.started, old.history = 1.0, ({"time": 2.0, "metrics": metrics},)
        progress.save(old)
    tags = [runs(out)[trial.run.id].data.tags for trial in (new, old)]
    assert tags[0]["device"] == "cuda (NVIDIA L4), cpu"
    assert tags[0]["training_code"] == new.spec.tags["training_code"]
    assert not {"device", "training_code"} & tags[1].keys()


def test_a_trial_that_is_trained_anew_shows_none_of_its_failed_epochs(out):
    first, again = make_sweep(), make_sweep()
    with leading(first, out) as progress:
        train(progress, first.trials[0], 0.1, 0.2, 0.3, last=False)
        first.trials[0].checkpoint = first.trials[0].files = ""
        progress.on_error(first.trials[0], InputError("the loss became nan"), "")
    with leading(again, out) as progress:
        train(progress, again.trials[0], 0.4)
    assert len(runs(out)) == 2
    assert points(out, again.trials[0].run, "dev/conll") == [(1, 0.4)]


def test_names_and_values_fit_the_columns_that_sqlite_does_not_enforce(out):
    encoders = [out / ("folder/" * 40) / end for end in "ab"]
    for encoder in encoders:
        encoder.mkdir(parents=True)
        (encoder / "config.json").write_text(encoder.name)
    sweep = make_sweep({"encoder": encoders}, seeds=2)
    sweep.name = "long-" * 51
    with leading(sweep, out) as progress:
        progress.save(replace(sweep.trials[1], started=1.0))
    single = Run.start(out, "a" * 300)
    long, odd = "k" * 300, "nul \0, not UTF-8 \udcff"
    single.log({long: 1}, params={long: "v" * 9000}, tags={long: "v" * 9000, "odd": odd})
    found = runs(out)
    names = [run.info.run_name for run in found.values()]
    assert len(names) == 3
    assert max(map(len, names)) <= SqlRun.name.type.length
    [trial] = [name for name in names if name.startswith("trial-2 ")]
    assert trial.endswith("folder/a seed=1")
    data = found[single.id].data
    for table, logged in (SqlMetric, data.metrics), (SqlParam, data.params), (SqlTag, data.tags):
        assert 200 < max(map(len, logged)) <= table.key.type.length
    assert data.tags["odd"] == r"nul \0, not UTF-8 \udcff"


def test_a_resumed_run_is_running_and_keeps_its_parameters(out, capsys):
    recipe = find_preset("small-sample")
    with pytest.raises(InputError), Run.start(out, "single").running() as first:
        first.describe(recipe, recipe.load_corpus(), 1)
        raise InputError("no room")
    with Run.resume(out, first.id).running() as again:
        assert runs(out)[first.id].info.status == "RUNNING"
        again.describe(replace(recipe, corpus="/moved"), recipe.load_corpus(), 1)
    [found] = runs(out).values()
    assert (found.info.status, found.data.params["corpus"]) == ("FINISHED", "sample")
    assert "failure" not in found.data.tags
    assert "warning" not in capsys.readouterr().err
    store(out).delete_run(first.id)
    assert Run.resume(out, first.id) is Run.resume(out, "0" * 32) is None
