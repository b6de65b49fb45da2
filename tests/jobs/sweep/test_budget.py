"""`--budget`, and the storage of large sweeps, with made-up epochs."""

import json
import math
import random

import pytest

from benchmarks import search as benchmark
from benchmarks.storage import peak_storage
from datamodules.errors import InputError
from jobs.sweep import budget, halving
from jobs.sweep.results import ranked_points
from tests.commands import call_sweep, printed
from tests.jobs.sweep.driving import by_size, run, sweep

AXES = {"ffnn_size": range(100, 300, 20), "feature_size": range(10, 30, 2)}
BEST = {"ffnn_size": 140, "feature_size": 26}


def hill(settings, epoch):
    away = math.hypot((settings.ffnn_size - 140) / 200, (settings.feature_size - 26) / 20)
    return (1 - away / 2) * epoch / (epoch + 1)


def winner(study):
    return ranked_points(study.points, study.system)[0]


@pytest.mark.parametrize("at_once", [1, 8])
def test_it_starts_at_the_preset_and_finds_the_top_of_a_hill(tmp_path, at_once):
    trained = run(study := sweep(AXES, budget=15), tmp_path, hill, at_once=at_once)
    assert study.points[0].settings == {"ffnn_size": 260, "feature_size": 20}
    assert 145 <= len(trained) == len(set(trained)) <= 150
    assert winner(study).settings == BEST and winner(study).trials[0].final_files == "best-10"
    assert all(trial.succeeded for trial in study.trials)
    assert run(sweep(AXES, budget=15), tmp_path, hill) == []


def test_it_ends_alike_wherever_its_driver_is_killed(tmp_path):
    whole, broken = run(sweep(AXES, budget=6), tmp_path / "whole", hill), []
    while part := run(sweep(AXES, budget=6), tmp_path / "broken", hill, most=7):
        broken += part
    assert sorted(broken) == sorted(whole)


def test_a_larger_budget_goes_on_from_a_smaller(tmp_path):
    first = run(small := sweep(AXES, budget=5), tmp_path, hill)
    more = run(large := sweep(AXES, budget=15), tmp_path, hill)
    assert large.name == small.name and winner(large).settings == BEST
    assert len(first) <= 50 and 145 <= len({*first, *more}) == len(first + more) <= 150
    assert run(sweep(AXES, budget=5), tmp_path, hill) == []


@pytest.mark.parametrize(("small", "large"), [(2, 4), (2, 5), (3, 5), (4, 6)])
def test_a_larger_budget_keeps_enough_to_finish_a_better_new_pick(tmp_path, small, large):
    order = {}

    def later_is_better(settings, epoch):
        return (
            order.setdefault((settings.ffnn_size, settings.feature_size), len(order)) + epoch / 99
        )

    first = run(sweep(AXES, {"epochs": 20}, budget=small), tmp_path, later_is_better)
    more = run(study := sweep(AXES, {"epochs": 20}, budget=large), tmp_path, later_is_better)
    assert len(first + more) <= 20 * large
    assert (tuple(winner(study).settings.values()), 20) in more
    assert all(trial.succeeded for trial in study.trials)
    assert run(sweep(AXES, {"epochs": 20}, budget=large), tmp_path, later_is_better) == []


def test_a_range_with_few_values_ends_with_a_finished_point(tmp_path):
    study = sweep({}, ranges={"dropout": "0.2:0.203"}, budget=6)
    run(study, tmp_path, lambda settings, epoch: settings.dropout + epoch)
    assert [trial.succeeded for trial in study.trials] == [True] * 4
    assert (winner(study).settings["dropout"], winner(study).trials[0].epochs) == (0.203, 10)


def test_a_trial_that_always_crashes_before_its_next_checkpoint_fails(tmp_path):
    def curve(settings, epoch):
        return RuntimeError("crash") if epoch == 3 else 0.5

    trained = run(study := sweep({"ffnn_size": [1]}), tmp_path, curve, most=99, every=5)
    assert len(trained) == 2 * 6 and "crashed 6 times" in study.trials[0].failure


def test_retrying_a_failed_trial_leaves_the_weights_of_later_rungs(tmp_path, monkeypatch):
    monkeypatch.setattr(halving, "HELD", 4)
    options = {"axes": {"ffnn_size": range(1, 25)}, "fixed": {"epochs": 20}, "scheduler": "halving"}

    def one_fails(settings, epoch):
        return InputError("full") if settings.ffnn_size == 1 else by_size(settings, epoch)

    whole = run(sweep(**options), tmp_path / "whole", one_fails)
    run(sweep(**options), tmp_path / "cut", one_fails, most=len(whole) - 3)
    rest = run(sweep(**options), tmp_path / "cut")
    assert sorted(step for step in rest if step[0] != (1,)) == sorted(whole[-3:])


@pytest.mark.parametrize("seed", range(12))
def test_no_search_passes_its_budget_and_each_finishes_a_point(tmp_path, seed):
    draws = random.Random(seed)
    epochs, seeds = draws.choice([1, 2, 3, 7]), draws.choice([1, 1, 2])
    trainings = seeds + draws.randrange(4)
    ranges = {"task_lr": "1e-5:1e-2:log"} if seed % 2 else None
    study = sweep(
        {"ffnn_size": [1, 2, 3]}, {"epochs": epochs}, ranges, budget=trainings, seeds=seeds
    )
    trained = run(study, tmp_path, lambda s, n: n + random.Random(str(s)).random(), at_once=3)
    assert len(trained) <= study.design.epochs <= trainings * epochs
    assert [trial.epochs for trial in winner(study).trials] == [epochs] * seeds


def test_a_point_that_fails_costs_its_rung_and_the_search_goes_on(tmp_path):
    def curve(settings, epoch):
        return InputError("too wide") if settings.ffnn_size > 240 else hill(settings, epoch)

    trained = run(study := sweep(AXES, budget=15), tmp_path, curve)
    assert any(trial.failure for trial in study.trials) and winner(study).settings == BEST
    assert len(trained + run(sweep(AXES, budget=15), tmp_path, hill)) <= 150


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheduler": "asha"}, "leave out --scheduler"),
        ({"samples": 3}, "--samples"),
        ({"seeds": 3}, "at least 3"),
        ({"axes": {}, "ablate": [("dropout", "0")]}, "--budget"),
    ],
)
def test_what_does_not_go_with_it_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        sweep(**options, budget=2)


def test_a_dry_run_gives_the_epochs():
    plans = [
        printed(call_sweep("spanbert_kbp", "--dry-run", "--json", *flags))["epochs"]
        for flags in ([], ["--budget=12"], ["--budget=12", "--range=dropout=0:0.5", "--seeds=2"])
    ]
    assert plans == [4320 * 20, 12 * 20, 12 * 20]


@pytest.mark.parametrize("options", [{"budget": 12}, {"scheduler": "halving"}])
def test_only_the_best_paused_points_hold_weights(monkeypatch, options):
    monkeypatch.setattr(budget, "HELD", 4)
    monkeypatch.setattr(halving, "HELD", 4)
    study = sweep(AXES, keep=1, **options)
    peak, epochs = peak_storage(study, hill, model=1, checkpoint=3, at_once=2)
    # Four points wait, and two trials may each be replacing their weights.
    assert 4 * 4 < peak <= (4 + 2 * 2) * 4 + 1 == study.design.peak_storage(1, 3, 2)
    assert epochs == pytest.approx(study.design.epochs, rel=0.05)
    assert winner(study).settings == BEST and winner(study).trials[0].final_files


def test_on_real_curves_a_tenth_of_the_epochs_comes_near_the_best(public_data):
    tasks = (json.loads(path.read_bytes()) for path in public_data("curves").glob("finetune*"))
    for task in tasks:
        found = benchmark.replay(lambda trials: benchmark.budget(trials, 324), task, True, 4)
        assert found["cost"] <= 0.1 and found["regret"] < 0.05
