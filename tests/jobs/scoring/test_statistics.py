import random
import tracemalloc
from itertools import product

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulated import chain_population, flawed, gap_population
from datamodules.gap_example import GapAnswer
from lightning_modules.metrics.chains import score_documents
from lightning_modules.metrics.gap import score_gap
from lightning_modules.metrics.significance import bootstrap, randomise
from lightning_modules.metrics.tallies import (
    chain_metrics,
    chain_tally,
    chain_totals,
    gap_metrics,
    gap_tally,
    gap_totals,
)
from tests.documents import document
from tests.jobs.scoring.samples import fair_answers, random_examples, random_keys


def share(totals):
    return {"share": totals[0] / totals[1]}


def shares(units, seed, lead=0):
    """Two systems' successes out of each unit's size."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(5, 50, units)
    return [np.c_[rng.binomial(sizes, rate), sizes].astype(float) for rate in (0.5, 0.5 + lead)]


@pytest.fixture(scope="module", params=["chains", "gap"])
def world(request):
    """Simulated systems, the task's main score, and a sample's size."""
    if request.param == "chains":
        population = chain_population(random_keys(30), (0.2, 0.1), 6)
        return population, lambda totals: {"main": chain_totals(totals).conll}, 20
    population = gap_population(random_examples(200), (1, 2), 6)
    return population, lambda totals: {"main": gap_totals(totals).log_loss}, 100


def test_equal_systems_are_told_apart_one_time_in_twenty(world):
    population, metrics, units = world
    rng = np.random.default_rng(0)
    samples = (population.draw(units, rng, equal=True) for _ in range(2500))
    p = [randomise(*pair, metrics, 199, seed).p["main"] for seed, pair in enumerate(samples)]
    assert np.mean(np.array(p) <= 0.05) == pytest.approx(0.05, abs=0.015)  # 3.4 standard errors


def test_unequal_systems_are_told_apart_and_the_interval_holds_the_truth(world):
    population, metrics, units = world
    rng = np.random.default_rng(0)
    samples = [population.draw(units, rng, equal=False) for _ in range(200)]
    assert np.mean([randomise(*pair, metrics, 199).p["main"] <= 0.05 for pair in samples]) > 0.9
    weak, strong = population.truths(metrics)["main"]
    intervals = [bootstrap(*pair, metrics, 400, 0.9)["main"][2].interval for pair in samples]
    assert 0.83 < np.mean([low <= strong - weak <= high for low, high in intervals]) < 0.97


@pytest.mark.parametrize("task", ["chains", "gap"])
def test_exact_p_is_what_rescoring_every_swap_of_the_responses_gives(task):
    rng = random.Random(1)
    if task == "chains":
        # The last two lack one of BLANC's classes each, and one of them has no MUC links.
        keys = [*random_keys(3), document([[(0, 0)], [(1, 1)]]), document([[(0, 0), (1, 1)]])]
        responses = [[flawed(key, errors, rng) for key in keys] for errors in (0.1, 0.3)]
        tally, metrics, score = (
            chain_tally,
            chain_metrics,
            lambda r: score_documents(keys, r).flat(),
        )
    else:
        keys = random_examples(7)
        responses = [fair_answers(keys, rng) for _ in range(2)]
        tally, metrics, score = gap_tally, gap_metrics, lambda r: score_gap(keys, r).as_json()
    gaps = []
    for sides in product((0, 1), repeat=len(keys)):
        left, right = (
            score([responses[side ^ flip][at] for at, side in enumerate(sides)]) for flip in (0, 1)
        )
        gaps.append(
            {n: 9 if None in (left[n], right[n]) else abs(left[n] - right[n]) for n in left}
        )
    expected = {n: np.mean([gap[n] >= real - 1e-12 for gap in gaps]) for n, real in gaps[0].items()}
    test = randomise(*(tally(keys, response) for response in responses), metrics, 1000)
    assert test.exact and test.p == expected and len(set(expected.values())) > 2


def test_arrays_score_as_single_totals_do_even_with_zero_denominators():
    chains = [
        [],
        [[(0, 0)]],
        [[(0, 0)], [(1, 1)]],
        [[(0, 0), (1, 1)]],
        [[(0, 0), (1, 1)], [(2, 2)]],
    ]
    keys, responses = zip(*product(map(document, chains), repeat=2), strict=True)
    with np.errstate(all="raise"):
        scores = chain_metrics(chain_tally(keys, responses).T)
    for at, pair in enumerate(zip(keys, responses, strict=True)):
        expected = score_documents(*([side] for side in pair)).flat()
        assert {name: values[at] for name, values in scores.items()} == pytest.approx(expected)


@pytest.mark.parametrize(("units", "tolerance"), [(9, 1e-12), (60, 0.015)])
def test_p_agrees_with_scipy(units, tolerance):
    first, second = shares(units, seed=3, lead=0.02)
    total = first[:, 1].sum()
    expected = stats.permutation_test(
        (first[:, 0], second[:, 0]),
        lambda ours, theirs, axis: np.abs(theirs.sum(axis) - ours.sum(axis)) / total,
        permutation_type="samples",
        alternative="greater",
        n_resamples=20_000,
        rng=0,
    ).pvalue
    assert 0.02 < expected < 0.9
    assert randomise(first, second, share, 20_000).p["share"] == pytest.approx(
        expected, abs=tolerance
    )


@pytest.mark.parametrize("units", [10, 200])
def test_intervals_agree_with_scipys_percentiles_at_the_widened_level(units):
    first, second = shares(units, seed=4, lead=0.1)
    widened = 2 * stats.norm.cdf(stats.t.ppf(0.9, units - 1) * (units / (units - 1)) ** 0.5) - 1
    found = bootstrap(first, second, share, 20_000, 0.8)["share"]
    successes = first[:, 0], second[:, 0], second[:, 0] - first[:, 0]
    for estimate, counts in zip(found, successes, strict=True):
        low, high = stats.bootstrap(
            (counts, first[:, 1]),
            lambda hits, sizes, axis: hits.sum(axis) / sizes.sum(axis),
            paired=True,
            method="percentile",
            confidence_level=widened,
            n_resamples=20_000,
            rng=0,
        ).confidence_interval
        assert estimate.interval == pytest.approx((low, high), abs=0.025 * (high - low))


@pytest.mark.parametrize(
    ("differing", "resamples", "p", "exact"),
    [(0, 100, 1, True), (1, 100, 1, True), (10, 1024, 2 / 1024, True), (70, 999, 1 / 1000, False)],
)
def test_a_system_that_is_never_worse_gets_the_smallest_p(differing, resamples, p, exact):
    first = np.c_[np.random.default_rng(0).random(80), np.full(80, 3)]
    second = first + np.c_[np.arange(80) < differing, np.zeros(80)]
    test = randomise(first, second, share, resamples)
    assert (test.p["share"], test.smallest_p, test.exact) == (p, p, exact)


def test_differences_that_tie_but_for_rounding_count_as_ties():
    # In tenths, 10 of the 16 signed sums of 1, 2, -3 and 4 are at least 4 from zero.
    first = np.c_[[0.7, 0.1, 0.6, 0.3], np.ones(4)]
    second = np.c_[[0.8, 0.3, 0.3, 0.7], np.ones(4)]
    assert randomise(first, second, share, 100).p["share"] == 10 / 16


def test_a_bias_that_many_resamples_lack_gets_no_interval():
    examples = [e for at, e in enumerate(random_examples(60)) if e.label != 2]
    examples = [e for e in examples if not e.feminine] + [next(e for e in examples if e.feminine)]
    tally = gap_tally(examples, [GapAnswer.choosing(example.label) for example in examples])
    found = bootstrap(tally, tally, gap_metrics, 1000, 0.95)
    assert (found["bias"][0].value, found["bias"][0].interval) == (1, None)
    assert found["f1"][0].interval == (1, 1)


@pytest.mark.parametrize(("units", "resamples"), [(100_000, 400), (30, 2_000_000)])
def test_memory_is_bounded(units, resamples):
    first, second = shares(units, seed=0)
    tracemalloc.start()
    randomise(first, second, share, resamples)
    bootstrap(first, second, share, resamples, 0.95)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120e6  # all the swaps at once would take 320 MB or more
