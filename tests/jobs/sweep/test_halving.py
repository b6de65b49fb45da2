"""Halving's choices, on curves that are made up or stored."""

import json
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import search as benchmark
from jobs.sweep.halving import LARGE, Candidate, halve, planned_epochs


def flat(scores, epochs=20, first=1, **axes):
    """Candidates whose scores never change."""
    return [
        Candidate(
            {k: v[at] for k, v in axes.items()},
            epochs,
            lambda _, s=score: s,
            first,
            rates=["task_lr", "encoder_lr"],
        )
        for at, score in enumerate(scores)
    ]


def rounds(candidates):
    return [
        ([candidates.index(one) for one in goals], *set(goals.values()))
        for goals in halve(candidates)
    ]


@pytest.mark.parametrize(
    ("epochs", "first", "expected"),
    [
        (20, 1, [(12, 3), (6, 5), (3, 8), (2, 12), (1, 20)]),
        (10, 1, [(12, 2), (6, 3), (3, 4), (2, 6), (1, 10)]),
        (2, 1, [(12, 1), (6, 1), (3, 1), (2, 2)]),
        (1, 1, [(12, 1)]),
        (300, 201, [(12, 215), (6, 225), (3, 240), (2, 260), (1, 300)]),
    ],
)
def test_the_rungs_are_shares_of_the_epochs_that_tell_trials_apart(epochs, first, expected):
    found = rounds(flat(range(12), epochs, first))
    assert [(len(alive), epoch) for alive, epoch in found] == expected
    assert 11 in found[-1][0]


def test_each_learning_rate_survives_the_first_rung_and_no_later_one():
    rates = {"task_lr": [1, 1, 1, 1, 2, 2, 2, 2], "encoder_lr": [1, 1, 2, 2, 1, 1, 2, 2]}
    assert rounds(flat(range(8), **rates))[1:3] == [([1, 3, 5, 7], 5), ([5, 7], 8)]
    assert rounds(flat(range(8), dropout=rates["task_lr"]))[1] == ([4, 5, 6, 7], 5)


def test_with_patience_rungs_are_earlier_and_each_learning_rate_survives_two():
    patient = [replace(one, patient=True) for one in flat(range(8), task_lr=[1] * 4 + [2] * 4)]
    assert rounds(patient) == [([*range(8)], 2), ([2, 3, 6, 7], 4), ([3, 7], 6), ([7], 20)]
    assert planned_epochs(8, patient[0]) == 4 * 2 + 2 * 4 + 6 + 20


def test_a_failed_candidate_takes_no_place():
    assert rounds(flat([None, 1, None, None, 2, None]))[1:] == [([4], 20)]
    assert rounds(flat([None] * LARGE, size=range(LARGE)))[1:] == [([],)]


def test_a_large_grid_gives_a_slow_starter_beside_the_best_a_second_chance():
    def curve(x, y):
        final = -((x - 6) ** 2 + (y - 3) ** 2)
        return lambda epoch: -99 if final == 0 and epoch < 20 else final

    grid = [Candidate({"x": x, "y": y}, 20, curve(x, y)) for x in range(10) for y in range(10)]
    found = rounds(grid)
    assert [(len(alive), e) for alive, e in found[:5]] == [
        (100, 1),
        (34, 3),
        (12, 6),
        (4, 10),
        (2, 20),
    ]
    picks = [at for alive, _ in found[5:] for at in alive]
    assert len(set(picks)) == 15 and 63 in picks and 63 not in found[1][0]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, LARGE - 1), st.integers(1, 40), st.integers(0, 99))
def test_the_plan_is_what_is_trained_and_the_steady_leader_finishes(count, epochs, seed):
    scores = random.Random(seed).sample(range(count), count)
    candidates, reached = flat(scores, epochs, task_lr=[at % 3 for at in range(count)]), {}
    for goals in halve(candidates):
        assert all(reached.get(one, 0) <= goal for one, goal in goals.items())
        reached |= goals
    assert sum(reached.values()) == planned_epochs(count, candidates[0])
    assert reached[candidates[scores.index(count - 1)]] == epochs


def test_the_replay_scores_a_missed_winner_as_worked_by_hand():
    curves = [[5] * 20, [4] * 20, [9] * 19 + [1]]
    task = {"higher_is_better": False, "trials": [{"settings": {}, "curve": c} for c in curves]}
    figures = benchmark.replay(benchmark.halving, task, True, benchmark.WHOLE_DRAWS)
    assert figures == pytest.approx({"found": 0, "regret": 1, "cost": (3 + 5 + 20) / 60})


def test_halving_meets_its_targets_on_real_curves(public_data):
    tasks = [json.loads(path.read_bytes()) for path in public_data("curves").glob("*.json")]
    rows = [benchmark.replay(benchmark.halving, task, False, benchmark.DRAWS) for task in tasks]
    found, regret, cost = (sum(row[n] for row in rows) / len(rows) for n in benchmark.FIGURES)
    assert (found >= 0.9, regret <= 0.012, cost <= 0.31) == (True, True, True)
