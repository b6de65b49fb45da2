import json
import random
from dataclasses import astuple
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from lightning_modules.metrics import assignment
from lightning_modules.metrics.chains import METRICS, ChainScores, score_document, score_documents
from tests.documents import document

CASES = list(
    map(json.loads, Path(__file__).with_name("scorer_cases.jsonl").read_text().splitlines())
)
RECORDED = {
    "muc": "muc",
    "b_cubed": "bcub",
    "ceaf_m": "ceafm",
    "ceaf_e": "ceafe",
    "lea": "lea",
    "mentions": "mentions",
}
A, B, C, D = ((at, at) for at in range(4))


def score(key, response, singletons=True):
    return score_document(document(key), document(response), singletons)


def random_chains(rng, repeats=False):
    places = rng.choices(range(20), k=15) if repeats else rng.sample(range(20), rng.randrange(15))
    chains = [[] for _ in range(rng.randint(1, 6))]
    for at in places:
        rng.choice(chains).append((at, at))
    return [chain for chain in chains if chain]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_counts_equal_the_official_scorers(case):
    scores = score(case["key"], case["response"])
    for ours, theirs in RECORDED.items():
        assert astuple(getattr(scores, ours)) == pytest.approx(case[theirs], abs=1e-9, rel=0)
    blanc = case["blanc"]
    assert [list(astuple(scores.links)), list(astuple(scores.non_links))] == [
        blanc["coref"],
        blanc["noncoref"],
    ]
    expected = {measure: blanc[measure] for measure in ("precision", "recall", "f1")}
    assert scores.as_json()["blanc"] == pytest.approx(expected, abs=1e-9, rel=0)


def test_a_corpus_sums_counts_and_does_not_average_scores():
    assert len(CASES) == 120
    scores = score_documents(
        *([document(case[side]) for case in CASES] for side in ("key", "response"))
    )
    f1 = []
    for name in ("muc", "bcub", "ceafe"):
        found, wanted, right, given = np.sum([case[name] for case in CASES], axis=0)
        f1.append(2 / (wanted / found + given / right))
    assert scores.conll == pytest.approx(np.mean(f1), abs=1e-9)
    assert ChainScores.from_rows(scores.as_rows()) == scores


def test_two_singletons_on_both_sides():
    flat = score([[A], [B]], [[A], [B]]).flat()
    assert {name: flat[f"{name}_f1"] for name in METRICS} == {**dict.fromkeys(METRICS, 1), "muc": 0}


def test_nothing_on_either_side_scores_zero():
    assert set(score([], []).flat().values()) == {0}


def test_a_singleton_is_recalled_only_as_a_singleton():
    assert score([[A], [B], [C], [D]], [[A], [B, C]]).singletons.recall == 1 / 4


def test_dropping_singletons_takes_them_from_both_sides():
    assert score([[A, B], [C]], [[A, B], [D]], singletons=False).conll == 1


def test_a_repeated_span_stays_in_the_chain_that_starts_first():
    assert score([[A, C], [B, D]], [[B, C, D, D], [A, C]]).conll == 1


def test_unpaired_documents_are_refused():
    with pytest.raises(ValueError, match="shorter"):
        score_documents([document([])], [])


@pytest.mark.parametrize("seed", range(30))
def test_properties_hold_even_with_repeats(seed):
    rng = random.Random(seed)
    key, response = random_chains(rng, repeats=True), random_chains(rng, repeats=True)
    forward, backward = score(key, response).flat(), score(response, key).flat()
    assert all(0 <= value <= 1 + 1e-12 for value in forward.values())
    for name in RECORDED:
        assert forward[f"{name}_recall"] == pytest.approx(backward[f"{name}_precision"])
    shuffled = [rng.sample(chain, len(chain)) for chain in rng.sample(key, len(key))]
    assert score(key, shuffled).conll == pytest.approx(1)


@pytest.mark.parametrize("seed", range(20))
def test_blanc_counts_equal_listed_pairs(seed):
    def pairs(chains):
        together = {pair for chain in chains for pair in combinations(sorted(chain), 2)}
        spans = sorted(span for chain in chains for span in chain)
        return together, set(combinations(spans, 2)) - together

    rng = random.Random(seed)
    key, response = random_chains(rng), random_chains(rng)
    scores = score(key, response)
    for counts, ours, theirs in zip(
        (scores.links, scores.non_links), pairs(key), pairs(response), strict=True
    ):
        assert astuple(counts) == (len(ours & theirs), len(ours), len(ours & theirs), len(theirs))


@pytest.mark.parametrize("dense_cells", [0, 10**6], ids=["sparse", "dense"])
@pytest.mark.parametrize("seed", range(15))
def test_assignment_by_components_equals_one_whole_matrix(seed, dense_cells, monkeypatch):
    monkeypatch.setattr(assignment, "MAX_DENSE_CELLS", dense_cells)
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 40, size=2)
    matrix = (rng.random(shape) < rng.uniform(0.02, 0.2)) * 2 / rng.integers(2, 9, size=shape)
    weights = {cell: value for cell, value in np.ndenumerate(matrix) if value}
    best = matrix[linear_sum_assignment(matrix, maximize=True)].sum()
    assert assignment.best_assignment(weights) == pytest.approx(best, abs=1e-9)
