import pytest
from pytorch_lightning.callbacks import LambdaCallback

from jobs.cluster.capacity import TrialResources
from jobs.presets import find_preset
from jobs.runners import loops, timing
from jobs.runners.timing import Timing, timed
from jobs.sweep.design import Design
from jobs.sweep.estimate import Estimate, Probe, _corners, _costs, _too_many
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from tests.tiny import SETTINGS, STORIES, write_corpus


def make_sweep(axes, **design):
    return Sweep(Design(Grid.build(find_preset("small-sample"), axes), **design), 1)


def test_a_sample_is_scaled_to_the_corpus(tiny_encoder, tmp_path, monkeypatch):
    """On a clock by which a training step takes a second, and a dev document ten."""
    clock, fit = [0], loops.fit

    def ticking(*arguments, callbacks, **options):
        tick = LambdaCallback(
            on_train_batch_end=lambda *_: clock.append(1),
            on_validation_batch_end=lambda *_: clock.append(10),
        )
        fit(*arguments, callbacks=[tick, *callbacks], **options)

    monkeypatch.setattr(loops, "fit", ticking)
    monkeypatch.setattr(timing, "monotonic", lambda: sum(clock))
    monkeypatch.setattr(timing, "_TRAIN_WORDS", 1)
    monkeypatch.setattr(timing, "_DEV_WORDS", 1)
    folder = str(write_corpus(tmp_path / "corpus", dev=STORIES[:4]))
    recipe = find_preset("small-sample").updated(SETTINGS | {"encoder": tiny_encoder}, folder)
    found = timed(recipe, recipe.load_corpus(), 1)
    assert (found.training, found.scoring) == pytest.approx((5, 40))
    assert clock.count(1) == 2 + 3  # the longest two, and the sample
    assert found.memory > found.checkpoint > 2 * found.model > 0  # Adam has two moments a weight


def test_the_corners_are_timed_and_so_is_every_text_value():
    axes = {"ffnn_size": [64, 8, 512], "task_lr": [0.1, 0.2]}
    assert [list(point.values()) for point in _corners(make_sweep(axes))] == [[8, 0.1], [512, 0.2]]
    points = _corners(make_sweep(axes | {"encoder": ["b", "a"], "frozen_layers": [0, 3]}))
    assert [(p["encoder"], p["ffnn_size"], p["frozen_layers"]) for p in points] == [
        (encoder, *corner) for encoder in "ab" for corner in ((8, 3), (512, 0))
    ]


def test_costs_as_worked_by_hand():
    sweep = make_sweep({"ffnn_size": range(1, 9), "epochs": [20]}, keep=2)
    timings = [Timing(0, seconds, 0, 0, 0, model=1, checkpoint=3) for seconds in (1800, 5400)]
    costs = _costs(sweep, TrialResources(1, 1, 0, concurrent=3), timings, launching=0)
    # Three waves of 20 hours. Two kept models, and twice the files of the three that run.
    assert vars(costs["grid"]) == {"epochs": 160, "hours": 60, "storage": 2 + 2 * 3 * 4}
    # Eight trials train to epoch 3, four on to 5, two on to 8, and one on to 20.
    assert costs["halving"].epochs == 8 * 3 + 4 * 2 + 2 * 3 + 12
    assert costs["halving"].hours == 20  # the winner alone takes that long


def test_trials_that_fit_alone_may_not_fit_side_by_side():
    assert not _too_many(5 * 10**9, 16e9, TrialResources(1, 1, 0, concurrent=3))
    assert (
        "--max-concurrent 3" in _too_many(5 * 10**9, 16e9, TrialResources(1, 1, 0, concurrent=4))[0]
    )


def test_a_budgets_hours_count_its_uploads_and_downloads():
    sweep = make_sweep({"ffnn_size": range(1, 101), "epochs": [20]}, budget=10)
    timing = Timing(0, 3600, 0, 0, 0, model=1, checkpoint=3, upload=1800, download=1800)
    costs = _costs(sweep, TrialResources(1, 1, 0, concurrent=4), [timing], launching=0)
    # 200 epochs of an hour. 24 picks upload once, and 40% of them resume, which takes an hour.
    assert (costs["budget"].epochs, costs["budget"].hours) == pytest.approx(
        (200, (200 + 12 + 9.6) / 4)
    )
    assert costs["grid"].epochs == 2000


@pytest.mark.parametrize(("gigabytes", "expected"), [(16, 1), (48, 2), (80, 3), (141, 3)])
def test_trials_share_a_gpu_as_far_as_the_costliest_fits(gigabytes, expected):
    timings = (Timing(0, 1, 0, 0, n * 10**9, 1, 3, gpu_memory=gigabytes * 10**9) for n in (6, 20))
    found = Estimate([Probe({}, t) for t in timings], TrialResources(1, 1, 1, 8), {}, [])
    assert found.as_json()["trials_per_gpu"] == expected
    advice = [line for line in found.lines(make_sweep({}).grid) if "--trials-per-gpu" in line]
    assert len(advice) == (expected > 1)
