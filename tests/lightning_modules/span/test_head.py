import pytest
import torch

from benchmarks.plain_head import plain_head
from lightning_modules.span import antecedents
from lightning_modules.span.coarse_to_fine import CoarseToFineHead
from lightning_modules.span.decoding import decode
from lightning_modules.span.layers import distance_buckets
from lightning_modules.span.loss import coreference_loss, gold_chains, mention_loss
from lightning_modules.span.pruning import prune
from lightning_modules.span.scores import Scores
from tests.lightning_modules.span.random_heads import NEVER, random_case, scores_and_gradients
from tests.tiny import needs_gpu


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_split_and_plain_heads_give_the_same_spans_scores_and_gradients(device, monkeypatch):
    monkeypatch.setattr(antecedents, "_CPU_PAIRS", 97)  # several chunks, the last one short
    monkeypatch.setattr(antecedents, "_COARSE_ROWS", 11)
    for seed in range(32):
        case = random_case(seed, device)
        split, split_gradients = scores_and_gradients(CoarseToFineHead.__call__, *case)
        plain, plain_gradients = scores_and_gradients(plain_head, *case)

        assert split.starts.tolist() == plain.starts.tolist()
        assert split.ends.tolist() == plain.ends.tolist()
        used = plain.links[:, 1:] != NEVER
        assert split.antecedents[used].tolist() == plain.antecedents[used].tolist()
        torch.testing.assert_close(split.candidates, plain.candidates, atol=1e-5, rtol=1e-5)
        torch.testing.assert_close(split.links, plain.links, atol=1e-4, rtol=1e-4)
        for ours, theirs in zip(split_gradients, plain_gradients, strict=True):
            tolerance = 1e-4 * max(theirs.abs().max().item(), 1)
            torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


def test_distance_buckets():
    distances = torch.tensor([0, 1, 2, 3, 4, 5, 7, 8, 15, 16, 31, 32, 63, 64, 9000])
    assert distance_buckets(distances).tolist() == [0, 1, 2, 3, 4, 5, 5, 6, 6, 7, 7, 8, 8, 9, 9]


def test_pruning_passes_over_crossing_spans_and_keeps_nested_ones():
    scores = torch.full((5, 3), NEVER)
    best_first = [(1, 3), (0, 1), (3, 4), (2, 3), (1, 2), (4, 4), (0, 0)]
    for place, (start, end) in enumerate(best_first):
        scores[start, end - start] = -place

    def kept(limit):
        return list(zip(*(side.tolist() for side in prune(scores, limit)), strict=True))

    assert kept(3) == [(1, 3), (2, 3), (4, 4)]
    assert kept(99) == [(0, 0), (1, 3), (2, 3), (4, 4)]


def four_words():
    """Word 2 prefers word 0. Word 1 is an unlinked mention, word 3 an unlinked non-mention."""
    return Scores(
        candidates=torch.tensor([[-1.0], [2.0], [1.0], [-3.0]]),
        mentions=torch.tensor([-1.0, 2.0, 1.0, -3.0]),
        word_vectors=torch.eye(4),
        span_vectors=torch.eye(4),
        starts=torch.arange(4),
        ends=torch.arange(4),
        antecedents=torch.tensor([[0, 1], [0, 1], [1, 0], [1, 3]]),
        links=torch.tensor([[0, NEVER, NEVER], [0, -1, NEVER], [0, 1, 2], [0, -2, NEVER]]),
    )


@pytest.mark.parametrize(("singletons", "expected"), [(True, [[0, 2], [1]]), (False, [[0, 2]])])
def test_decoding(singletons, expected):
    chains = decode(four_words(), singletons=singletons)
    assert [[mention.start for mention in chain] for chain in chains] == expected


@pytest.mark.parametrize(("by_chain", "expected"), [(False, [0, 1]), (True, [0, 1, 2])])
def test_two_weak_links_to_one_chain_can_outweigh_none(by_chain, expected):
    scores = four_words()
    scores.links[1, 1], scores.links[2, 1:] = 5, -0.5  # 2 / sqrt(e) > 1 > 1 / sqrt(e)
    (chain,) = decode(scores, singletons=False, by_chain=by_chain)
    assert [mention.start for mention in chain] == expected


def test_losses_worked_by_hand():
    scores = four_words()
    # None of word 3's right antecedents was kept, and the last mention is too wide.
    mentions = torch.tensor([[0, 0, 1], [2, 2, 1], [3, 3, 1], [0, 1, 2]])
    chains = gold_chains(scores, mentions)
    # 0 + ln(1 + 1/e) + (ln(1 + e + e^2) - 2) + ln(1 + 1/e^2)
    assert coreference_loss(scores, chains).item() == pytest.approx(0.84780, abs=1e-4)
    # ln(1 + e) + ln(1 + e^2) + ln(1 + 1/e) + ln(1 + e^3)
    assert mention_loss(scores, chains).item() == pytest.approx(6.80204, abs=1e-4)
