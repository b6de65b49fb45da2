"""A leaderboard's verdicts, from made-up trials with real counts."""

import base64
import random
import zlib
from itertools import count, product
from statistics import fmean

import numpy as np
import pytest

from benchmarks.simulated import flawed
from datamodules.gap_example import GapAnswer
from jobs.presets import find_preset
from jobs.runners.dev_counts import packed_counts
from jobs.sweep.results import Point, Standing, ranked_points
from jobs.sweep.standings import Judge
from jobs.trials.predictions import read_back
from jobs.trials.trial import Trial
from lightning_modules.metrics.chains import score_documents
from lightning_modules.metrics.tallies import chain_tally
from tests.jobs.scoring.samples import fair_answers, random_examples, random_keys

CHAINS, BY_LOSS, BY_F1 = (
    find_preset(name).system for name in ("small-sample", "gap-bert-mlp", "gap-lstm-dot")
)
KEYS, EXAMPLES, NUMBERS = random_keys(30), random_examples(454), count(1)


def trial(system, examples, predictions, **settings):
    scores = system.task.score(examples, predictions).flat() | {"best_epoch": 1}
    history = ({"metrics": {f"dev/{name}": value for name, value in scores.items()}},)
    counts = packed_counts(system, examples, predictions)
    return Trial(next(NUMBERS), settings, history=history, ended=True, dev_counts=counts)


def chains(errors, seed=0, keys=KEYS):
    rng = random.Random(seed)
    return [flawed(key, errors, rng) for key in keys]


def standings(system, *repeats, judge=None):
    """Each point's, in the order given."""
    points = [Point({}, trials) for trials in repeats]
    found = (judge or Judge(system)).standings(ranked_points(points, system))
    return [found[point.succeeded[0].number] for point in points]


@pytest.mark.parametrize("system", [CHAINS, BY_LOSS, BY_F1], ids=lambda system: system.objective)
def test_a_close_point_is_not_behind_and_a_poor_one_is(system):
    examples = KEYS if system is CHAINS else EXAMPLES
    if system is CHAINS:
        good, poor = chains(0.1), chains(0.3)
    else:
        good, poor = (fair_answers(EXAMPLES, random.Random(0), skill) for skill in (1, 0.1))
    close = poor[:4] + good[4:]
    found = standings(system, *([trial(system, examples, p)] for p in (poor, good, close, good)))
    assert [s.verdict for s in found] == ["behind", "winner", "not behind", "not behind"]
    assert (found[0].p, found[1].p, found[3].p) == (1 / 2001, None, 1)
    # Four units differ, so p is at least 2 / 2**4, which 2,000 draws give with an error of .0074.
    assert found[2].p >= 2 / 2**4 - 3 * 0.0074


@pytest.fixture(scope="module")
def simulated():
    """Makes a trial on ten documents. On each it gives one of many outputs with that error rate."""
    keys, rng = random_keys(10, words=120), random.Random(0)
    outputs = {e: [chains(e, seed, keys) for seed in range(30)] for e in (0.1, 0.25, 1)}
    tallies = {e: np.stack([chain_tally(keys, o)[:, :12] for o in outputs[e]]) for e in outputs}

    def make(errors):
        counts = tallies[errors][rng.choices(range(30), k=10), range(10)]
        metrics = {
            "dev/conll": CHAINS.task.objective(counts.sum(0)[:, None], "conll")[0],
            "dev/best_epoch": 1,
        }
        text = "12:" + base64.b64encode(zlib.compress(counts.T.tobytes())).decode()
        return Trial(
            next(NUMBERS), {}, history=({"metrics": metrics},), ended=True, dev_counts=text
        )

    return make


@pytest.mark.parametrize(("points", "sweeps"), [(12, 50), (225, 8), (4320, 4)])
def test_few_equal_points_are_behind_in_a_grid_of_any_size_and_poor_ones_are(
    simulated, points, sweeps
):
    equal, poor = [], []
    for _ in range(sweeps):
        rates = [0.1] * points + [0.25, 0.25, 1]
        found = [s.verdict == "behind" for s in standings(CHAINS, *([simulated(e)] for e in rates))]
        equal, poor = equal + found[:points], poor + found[points:]
    assert fmean(equal) < 0.07
    assert fmean(poor) > 0.95


def test_seeds_and_folds_are_tested_by_their_mean_with_a_document_swapped_in_every_seed():
    folds, seeds = (KEYS[:3], KEYS[3:6]), range(2)
    runs = list(product(range(2), seeds))
    outputs = [
        {(f, s): chains(errors, 10 * side + 2 * f + s, folds[f]) for f, s in runs}
        for side, errors in enumerate((0.15, 0.2))
    ]

    def mean(sides):
        return fmean(
            score_documents(
                folds[f], [outputs[sides[3 * f + at]][f, s][at] for at in range(3)]
            ).conll
            for f, s in runs
        )

    means = [mean(sides) for sides in product((0, 1), repeat=6)]
    gaps = [abs(ours - theirs) for ours, theirs in zip(means, reversed(means), strict=True)]
    expected = fmean(gap >= gaps[0] - 1e-12 for gap in gaps)
    points = ([trial(CHAINS, folds[f], own[f, s], fold=f) for f, s in runs] for own in outputs)
    assert {s.p for s in standings(CHAINS, *points)} == {None, expected} and expected < 1


def test_a_point_that_lacks_a_repeat_is_tested_on_those_that_it_has():
    def lacking(errors):
        return [Trial(next(NUMBERS), {}), trial(CHAINS, KEYS, chains(errors))]

    whole = [trial(CHAINS, KEYS, chains(errors)) for errors in (0, 0.15)]
    _, same, ahead, poor = standings(CHAINS, whole, *map(lacking, (0.15, 0, 0.4)))
    assert same == Standing("not behind", 1)
    assert (ahead, poor.verdict) == (Standing("not behind", 1), "behind")
    assert standings(CHAINS, lacking(0), lacking(0.4)[::-1])[1] == Standing("unknown")


@pytest.mark.parametrize("loser", [0, 1])
@pytest.mark.parametrize("fault", ["none", "cut", "another epoch's"])
def test_without_true_counts_on_both_sides_the_verdict_is_unknown(loser, fault):
    trials, judge = [trial(CHAINS, KEYS, chains(errors)) for errors in (0, 0.3)], Judge(CHAINS)
    assert standings(CHAINS, trials[:1], trials[1:], judge=judge)[1].verdict == "behind"
    trials[loser].dev_counts = {"none": "", "cut": trials[loser].dev_counts[:-8]}.get(
        fault, packed_counts(CHAINS, KEYS, chains(0.2))
    )
    assert standings(CHAINS, trials[:1], trials[1:], judge=judge)[1] == Standing("unknown")


@pytest.mark.parametrize("task", ["chains", "probabilities", "decisions"])
def test_predictions_are_read_back_only_if_they_give_the_recorded_scores(task, tmp_path):
    system, examples, predictions = BY_F1, EXAMPLES, fair_answers(EXAMPLES, random.Random(0))
    if task == "chains":
        system, examples, predictions = CHAINS, KEYS, chains(0.2)
    elif task == "decisions":
        predictions = [GapAnswer.choosing(answer.label) for answer in predictions]
    path = tmp_path / f"dev{system.task.suffix}"
    scores = system.task.score(examples, predictions).flat()
    assert read_back(system, examples, path, scores) is None
    system.task.write(examples, predictions, path)
    found = read_back(system, examples, path, scores)
    assert system.task.score(examples, found).flat() == pytest.approx(scores)
    assert read_back(system, examples, path, scores | {system.objective: 0.123}) is None
