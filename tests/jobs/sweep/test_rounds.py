"""Halving, Optuna, reuse and ablations, with a real state and epochs that are made up."""

import json
import math
import shutil
from unittest.mock import Mock

import pytest

from datamodules.errors import InputError
from jobs.presets import find_preset
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.sweep.results import ranked_points
from jobs.sweep.study import Sweep
from tests.commands import ROOT, runs, store
from tests.editing import LOSS, edit  # noqa: F401
from tests.jobs.sweep.driving import SIZES, run, sweep, without_mlflow
from tests.jobs.trials.made_up import leading
from tests.tiny import SETTINGS, document, write_corpus

FAST = {"head": "start-to-end"}


def epochs(study):
    return [trial.epochs for trial in study.trials]


def points(trained):
    return {point for point, _ in trained}


def test_halving_ends_alike_wherever_its_driver_is_killed(tmp_path):
    whole = run(study := sweep(scheduler="halving"), tmp_path / "whole")
    assert epochs(study) == [2, 2, 2, 2, 3, 3, 4, 10]
    assert [trial.stopped_early for trial in study.trials] == [True] * 7 + [False]
    assert len(whole) == pytest.approx(study.design.halving_share * 80)
    broken = []
    while part := run(sweep(scheduler="halving"), tmp_path / "broken", most=4):
        broken += part
    assert broken == whole


def test_halving_judges_a_point_by_its_seeds_mean_and_passes_over_failures(tmp_path):
    def curve(settings, epoch):
        if (settings.ffnn_size, settings.seed) == (4, 1):
            return InputError("too wide")
        return {1: (0.9, 0.1), 2: (0.6, 0.6), 3: (0.1, 0.7), 4: (1, 1)}[settings.ffnn_size][
            settings.seed
        ]

    run(study := sweep({"ffnn_size": [1, 2, 3, 4]}, scheduler="halving", seeds=2), tmp_path, curve)
    assert epochs(study) == [3, 3, 10, 10, 2, 2, 2, 0]
    again = sweep({"ffnn_size": [1, 2, 3, 4]}, scheduler="halving", seeds=2)
    run(again, tmp_path, lambda *_: 1.0)  # the failed one now wins, and its stopped twin goes on
    assert epochs(again) == [3, 3, 10, 10, 2, 2, 10, 10]
    assert all(trial.succeeded for trial in again.trials)


def test_each_fold_is_halved_on_its_own_dev(tmp_path, monkeypatch):
    corpus = sweep().corpora[None]
    monkeypatch.setattr("jobs.sweep.study.checked_corpus", lambda *_, **__: corpus)
    study = sweep({"ffnn_size": [1, 2]}, scheduler="halving", folds=[0, 1])

    def curve(settings, epoch):
        (running,) = (trial for trial in study.trials if trial.running and not trial.ended)
        return float(running.point["fold"] + 1 == settings.ffnn_size)

    run(study, tmp_path, curve)
    assert epochs(study) == [10, 2, 2, 10]


def test_a_wider_grid_more_seeds_and_another_scheduler_train_only_what_is_new(tmp_path):
    two, three = {"ffnn_size": [1, 2]}, {"ffnn_size": [3, 1, 2]}
    assert points(run(sweep(two), tmp_path)) == {(1,), (2,)}
    assert points(run(wider := sweep(three), tmp_path)) == {(3,)}
    assert [trial.trained for trial in wider.trials] == [True, False, False]
    assert points(run(sweep(two, seeds=2), tmp_path)) == {(1, 1), (2, 1)}
    for scheduler in ("halving", "asha"):
        assert run(sweep(three, scheduler=scheduler), tmp_path) == []
    alone = sweep({}, {"ffnn_size": 2})
    assert run(alone, tmp_path) == []
    for other in set(tmp_path.iterdir()) - {tmp_path / alone.name}:
        shutil.rmtree(other)
    assert [path.read_text() for path in tmp_path.rglob("best-*/file")] == ["10"]


def test_nothing_is_reused_across_settings_data_workers_labels_or_code(tmp_path, edit):  # noqa: F811
    one = {"ffnn_size": [1]}
    run(sweep(one), tmp_path)
    for change in (
        {"fixed": {"dropout": 0.4}},
        {"fixed": {"singletons": "drop"}},
        {"corpus": str(write_corpus(tmp_path / "corpus"))},
        {"workers": 2},
        {"label": "again"},
    ):
        assert len(run(sweep(one, **change), tmp_path)) == 10, change
    edit(LOSS)
    assert len(run(sweep({"ffnn_size": [1, 2]}), tmp_path)) == 20


def test_another_sweeps_damaged_state_is_named_and_passed_over(tmp_path, capsys):
    run(first := sweep({"ffnn_size": [1]}, {"epochs": 1}), tmp_path)
    (tmp_path / first.name / "records" / f"{first.trials[0].key}.json").write_text("{")
    assert len(run(sweep({"ffnn_size": [1, 2]}, {"epochs": 1}), tmp_path)) == 2
    assert f"cannot reuse the trials of {first.name}" in capsys.readouterr().err


def test_halvings_losers_hold_no_checkpoint_and_the_full_grid_trains_them_again(tmp_path):
    run(first := sweep(scheduler="halving", keep=2), tmp_path)
    assert not list(tmp_path.rglob("checkpoint-*"))
    assert [trial.number for trial in first.trials if trial.files] == [7, 8]
    assert len(run(full := sweep(), tmp_path)) == 70
    assert epochs(full) == [10] * 8
    assert not any(trial.stopped_early or trial.checkpoint for trial in full.trials)


def test_a_kill_costs_only_the_epochs_since_the_last_checkpoint(tmp_path):
    assert len(run(sweep({"ffnn_size": [1]}), tmp_path, most=7, every=4)) == 7
    again = run(study := sweep({"ffnn_size": [1]}), tmp_path, lambda _, n: n / 10, every=4)
    assert [number for _, number in again] == [5, 6, 7, 8, 9, 10]
    # As on a GPU, they came out otherwise. What the scheduler saw stays.
    (trial,) = study.trials
    seen = [epoch["metrics"]["dev/conll"] for epoch in trial.history]
    assert seen == pytest.approx([0.001 + n / 100 for n in range(1, 8)] + [0.8, 0.9, 1])
    assert (trial.scores["conll"], trial.final_files) == (1, "best-10")


def test_a_broken_off_sweep_takes_what_another_has_finished_since(tmp_path):
    run(sweep(scheduler="halving"), tmp_path, most=9)  # four have paused, and the fifth has begun
    run(sweep(), tmp_path)
    assert run(again := sweep(scheduler="halving"), tmp_path) == []
    assert ranked_points(again.points, again.system)[0].trials[0].files


def test_a_trial_keeps_its_checkpoint_where_the_finished_one_has_no_model(tmp_path):
    run(sweep({"ffnn_size": [1]}), tmp_path, most=9)
    run(sweep({"ffnn_size": [1, 2]}, keep=1), tmp_path)
    assert run(sweep({"ffnn_size": [1]}), tmp_path) == [((1,), 10)]


def test_asha_goes_on_with_a_trial_that_only_another_scheduler_stopped(tmp_path):
    halved = run(sweep({"ffnn_size": range(1, 5)}, scheduler="halving"), tmp_path)
    rest = run(asha := sweep({"ffnn_size": range(1, 5)}, scheduler="asha"), tmp_path)
    # Each is behind the fourth, and ends at the next of ASHA's rungs: 1, 3 and 9.
    assert epochs(asha) == [3, 3, 9, 10] and (len(halved), len(rest)) == (17, 15)


def test_a_reused_winner_whose_model_was_deleted_is_trained_again_in_one_run(tmp_path):
    out, short = tmp_path, {"epochs": 2}
    run(sweep({"ffnn_size": [1, 2, 3]}, short, keep=1), out)
    narrow = sweep({"ffnn_size": [1, 2]}, short)
    assert points(run(narrow, out, driver=leading)) == {(2,)}
    assert [bool(trial.files) for trial in narrow.trials] == [False, True]
    logged = runs(out)
    assert len(logged) == 3
    assert ["reused_from" in logged[t.run.id].data.tags for t in narrow.trials] == [True, False]
    assert len(store(out).get_metric_history(narrow.trials[1].run.id, "dev/conll")) == 2


def test_the_first_releases_trials_are_never_ranked_with_a_new_sweeps(tmp_path):
    stored = shutil.copytree(ROOT / "tests" / "stored" / "sweep-format-1", tmp_path / "stored")
    grid = Grid.build(
        find_preset("small-sample"),
        {"encoder_lr": [], "task_lr": []},
        corpus=str(write_corpus(tmp_path / "corpus")),
        fixed={k: v for k, v in SETTINGS.items() if k != "epochs"}
        | {"encoder": stored / "encoder"},
        replaced={"epochs": [2, 3]},
    )
    with without_mlflow(study := Sweep(Design(grid), 1), stored / "state"):
        assert epochs(study) == [0, 0]


def near_a_thousandth(settings, epoch):
    return 1 - abs(math.log10(settings.task_lr) + 3) / 10


def optuna(samples, **options):
    axes, ranges = {"ffnn_size": [8, 200]}, {"task_lr": "1e-7:1e-1:log"}
    return sweep(axes, options.pop("fixed", {"epochs": 2}), ranges, samples=samples, **options)


def test_optuna_starts_at_the_preset_learns_and_resumes_from_the_records(tmp_path):
    whole = run(study := optuna(24), tmp_path / "whole", near_a_thousandth)
    assert study.points[0].settings == {"ffnn_size": 200, "task_lr": 5e-4}
    assert len(points(whole)) == 24
    misses = [abs(math.log10(point.settings["task_lr"]) + 3) for point in study.points]
    assert sum(misses[14:]) / 10 < 0.6 * sum(misses[1:10]) / 9
    broken = run(optuna(12), tmp_path / "broken", near_a_thousandth)
    while part := run(optuna(24), tmp_path / "broken", near_a_thousandth, most=9):
        broken += part
    assert broken == whole
    assert {path.suffix for path in (tmp_path / "broken").glob("*/*.*")} == {".json"}


def test_optuna_tries_each_of_few_points_once_and_works_with_halving(tmp_path):
    few = sweep({}, {"epochs": 1}, {"ffnn_size": "1:4"}, samples=9)
    assert sorted(run(few, tmp_path)) == [((size,), 1) for size in (1, 2, 3, 4)]
    study = optuna(18, scheduler="halving", fixed={"epochs": 4})
    assert len(run(study, tmp_path, near_a_thousandth)) == 16 + 4 + 2 + 1 + 2 + 3
    assert all(trial.succeeded for trial in study.trials)
    assert not ranked_points(study.points, study.system)[0].stopped_early


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": {"task_lr": "1e-3"}}, "KEY=LOW:HIGH"),
        ({"ranges": {"task_lr": "1e-2:1e-3"}}, "must rise"),
        ({"ranges": {"task_lr": "1e-3:7"}}, "at most 1"),
        ({"ranges": {"dropout": "0:0.5:log"}}, "above 0"),
        ({"ranges": {"ffnn_size": "1:2.5"}}, "whole number"),
        ({"ranges": {"word_match": "0:1"}}, "not a number"),
        ({"ranges": {"task_rl": "0:1"}}, "task_lr"),
        ({"ranges": {"epochs": "1:5"}}, "both --set and --range"),
        ({"ranges": {"dropout": "0:0.5"}}, "needs --samples"),
        ({"axes": {}, "ranges": {"frozen_cache_mb": "0:9"}, "samples": 2}, "changes no score"),
        ({"ablate": [("dropout", "0")]}, "leave out --grid"),
        ({"axes": {}, "ablate": [("dropout", "0.20")]}, "changes nothing"),
        ({"axes": {}, "ablate": [("singletons", "drop")]}, "changes the corpus"),
        ({"axes": {}, "ablate": [("seed", "4")]}, "use --seeds"),
        ({"axes": {}, "fixed": FAST, "ablate": [("word_match", "false")]}, "no effect"),
        ({"axes": {}, "fixed": FAST, "ranges": {"coref_depth": "1:3"}, "samples": 2}, "no effect"),
        ({"axes": {}, "ablate": [("dropuot", "0")]}, "dropout"),
    ],
)
def test_a_bad_range_or_ablation_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        sweep(**options)


def test_an_axis_that_nothing_reads_is_refused_unless_the_script_or_another_axis_gave_it():
    def design(published, fixed=None, **given):
        return Design(
            Grid.build(find_preset("small-sample"), published, fixed=fixed, replaced=given)
        )

    with pytest.raises(InputError, match=r"coref_depth .* no effect with head=start-to-end"):
        design({}, FAST, coref_depth=[1, 2])
    assert len(design({"coref_depth": [1, 2], "task_lr": [0.1, 0.2]}, FAST)) == 2
    assert len(design({}, coref_depth=[1, 2], head=["start-to-end", "coarse-to-fine"])) == 4


def test_an_ablation_holds_single_changes_and_keeps_every_model(tmp_path):
    changes = [("dropout", "0"), ("max_span_width", "1"), ("dropout", "0.5")]
    run(study := sweep({}, {"epochs": 1}, ablate=changes, seeds=2, keep=1), tmp_path)
    preset = sweep({}, {"epochs": 1}).common.flat()
    assert {
        name: [dict(study.recipe(trial).flat().items() - preset.items()) for trial in trials]
        for name, trials in study.rows().items()
    } == {
        "small-sample": [{}, {"seed": 1}],
        "dropout=0.0": [{"dropout": 0}, {"dropout": 0, "seed": 1}],
        "max_span_width=1": [{"max_span_width": 1}, {"max_span_width": 1, "seed": 1}],
        "dropout=0.5": [{"dropout": 0.5}, {"dropout": 0.5, "seed": 1}],
    }
    assert all(trial.files for trial in study.trials)
    assert len(study.outcome(Mock()).finalists) == 4


def test_an_ablation_may_go_back_to_the_presets_limit_from_the_corpuss(tmp_path):
    wide = document("w", "a " * 19 + "cook", [[(0, 19)]])
    corpus = str(write_corpus(tmp_path / "corpus", train=[wide]))
    study = sweep({}, corpus=corpus, ablate=[("max_span_width", "8")])
    assert [trial.point["max_span_width"] for trial in study.trials] == [20, 8]


def test_one_cause_stops_a_sweep_unless_another_value_escapes_it(tmp_path):
    axes = {"max_segment_length": [600, 16, 700], **SIZES}
    with pytest.raises(InputError, match=r"5 trials in a row failed .* no encoder at port \d"):
        run(
            sweep(axes),
            tmp_path / "a",
            lambda s, _: InputError(f"no encoder at port {s.ffnn_size}"),
        )
    records = [json.loads(path.read_text()) for path in tmp_path.glob("a/*/records/*.json")]
    assert len(records) == 5

    def too_long(settings, epoch):
        return InputError("too long") if settings.max_segment_length > 512 else 0.5

    assert len(run(sweep(axes, {"epochs": 1}), tmp_path / "b", too_long)) == 8


def test_quick_failures_do_not_stop_a_sweep_while_an_early_trial_still_trains(tmp_path):
    with without_mlflow(sweep({"ffnn_size": range(1, 21)}), tmp_path) as states:
        states.on_start(slow := states.take())
        for _ in range(8):
            states.on_start(trial := states.take())
            states.on_error(trial, InputError("no luck"), "")
        with pytest.raises(InputError, match="9 trials in a row"):
            states.on_error(slow, InputError("no luck"), "")
