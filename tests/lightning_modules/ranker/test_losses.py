import random
from fractions import Fraction
from math import exp, inf, log

import numpy as np
import pytest
import torch

from lightning_modules.ranker import losses
from lightning_modules.ranker.networks import action_scores
from lightning_modules.ranker.rewards import reward_costs
from lightning_modules.ranker.rmsprop import RMSprop
from lightning_modules.ranker.settings import RankerSettings

# Four mentions. The first, third and fourth corefer.
LINKS = torch.tensor([[-inf, -inf, -inf], [1, -inf, -inf], [4, 2, -inf], [-2, -9, -1]])
CORRECT = torch.tensor([[0, 0, 0], [0, 0, 0], [1, 0, 0], [1, 0, 1]]).bool()
ANAPHORICITY = torch.tensor([0.0, -10, 10, -10])
ALPHAS = RankerSettings(alpha_wl=1.5, alpha_fa=0.25, alpha_fn=0.75)


def surprise(true, false):
    return sum(log(1 + exp(-x)) for x in true) + sum(log(1 + exp(x)) for x in false)


def test_the_pair_losses_by_hand():
    every = losses.pair_loss(LINKS, CORRECT, LINKS.isfinite())
    assert every.item() == pytest.approx(surprise([4, -2, -1], [1, 2, -9]))
    top = losses.pair_loss(LINKS, CORRECT, losses.top_pairs(LINKS, CORRECT))
    assert top.item() == pytest.approx(surprise([4, -1], [1, 2, -9]))
    anaphoricity = losses.anaphoricity_loss(ANAPHORICITY, CORRECT)
    assert anaphoricity.item() == pytest.approx(surprise([10, -10], [0, -10]))


def test_the_slack_rescaled_loss_by_hand():
    actions, costs = action_scores(LINKS, ANAPHORICITY), losses.mistake_costs(CORRECT, ALPHAS)
    assert actions[:, 0].tolist() == pytest.approx([-1, 2, -4, 2])
    rows = [losses.ranking_loss(actions[[row]], costs[[row]], 3).item() for row in range(4)]
    false_anaphoric, wrong_link, false_new = (
        0.25 * (3 + 1 - 2),
        1.5 * (3 + 2 - 4),
        0.75 * (3 + 2 + 1),
    )
    assert rows == pytest.approx([0, false_anaphoric, wrong_link, false_new])
    assert losses.ranking_loss(actions, costs, 0.5).item() == pytest.approx(0.75 * (0.5 + 2 + 1))


def test_the_costliest_violation_counts_rather_than_the_highest_score():
    actions = torch.tensor([[1.0, 0, 0.5]], requires_grad=True)
    costs = losses.mistake_costs(torch.tensor([[True, False]]), ALPHAS)
    losses.ranking_loss(actions, costs, 3).backward()  # 1.5 x 3.5 is more than 0.75 x 4
    assert actions.grad.tolist() == [[0, -1.5, 1.5]]


def brute_force_b_cubed(links, key):
    """Mention by mention, as Bagga and Baldwin define it, with no singletons."""
    chains = []
    for mention, link in enumerate(links):
        if link < 0:
            chains.append({mention})
        else:
            next(chain for chain in chains if link in chain).add(mention)
    response = [chain for chain in chains if len(chain) > 1]

    def mean_share(ours, theirs):
        shares = [
            Fraction(sum(len(chain & other) for other in theirs if mention in other), len(chain))
            for chain in ours
            for mention in chain
        ]
        return sum(shares) / len(shares) if shares else 0

    precision, recall = mean_share(response, key), mean_share(key, response)
    return 2 * precision * recall / (precision + recall) if precision else 0


@pytest.mark.parametrize("seed", range(60))
def test_reward_costs_equal_a_brute_force_b_cubed(seed):
    draw = random.Random(seed)
    count, undetected = draw.randint(1, 12), draw.randint(0, 3)
    labels = [draw.randrange(-1, seed % 5) for _ in range(count + undetected)]
    groups = ({m for m, own in enumerate(labels) if own == label} for label in range(4))
    key = [chain for chain in groups if len(chain) > 1]
    gold = [next((n for n, chain in enumerate(key) if m in chain), -1) for m in range(count)]
    links = [draw.choice([-1, draw.randrange(-1, mention)]) for mention in range(count)]
    anaphors, columns = np.arange(draw.randrange(count), count), np.arange(count)
    mask = np.array([[a < m and draw.random() < 0.8 for a in columns] for m in anaphors])

    sizes = np.array([len(chain) for chain in key], int)
    costs = reward_costs(np.array(links), np.array(gold), sizes, anaphors, columns, mask)
    for mention, allowed, row in zip(anaphors, mask, costs, strict=True):
        choices = np.array([-1, *columns[allowed]])
        scores = [
            brute_force_b_cubed([*links[:mention], choice, *links[mention + 1 :]], key)
            for choice in choices
        ]
        expected = [float(max(scores) - score) * (sum(sizes) + count) / 10 for score in scores]
        assert row[choices + 1].tolist() == pytest.approx(expected, rel=1e-9, abs=0)


def test_rmsprop_has_epsilon_under_the_root():
    weight = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    optimizer = RMSprop([{"params": [weight], "l2": 0.25}], lr=0.1, epsilon=0.5)
    expected, mean_square = 2.0, 0.0
    for gradient in (3.0, -1.0, 0.0):
        weight.grad = weight.new_tensor(gradient)
        optimizer.step()
        gradient += 0.5 * expected
        mean_square = 0.9 * mean_square + 0.1 * gradient**2
        expected -= 0.1 * gradient / (mean_square + 0.5) ** 0.5
        assert weight.item() == pytest.approx(expected)
