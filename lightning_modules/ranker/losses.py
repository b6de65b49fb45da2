"""The three stages' losses, summed over a table of anaphors and their candidates.

`links` is [rows, columns] with -inf where there is no pair, and `correct` marks the pairs that
corefer. `actions` and `costs` have one more column in front, for starting a new chain.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lightning_modules.ranker.settings import RankerSettings


def pair_loss(links: Tensor, correct: Tensor, counted: Tensor) -> Tensor:
    return _cross_entropy(links[counted], correct[counted])


def anaphoricity_loss(anaphoricity: Tensor, correct: Tensor) -> Tensor:
    return _cross_entropy(anaphoricity, correct.any(1))


def top_pairs(links: Tensor, correct: Tensor) -> Tensor:
    """Mark each row's best true antecedent and its best false one, where it has them."""
    return _best(links, correct) | _best(links, ~correct)


def mistake_costs(correct: Tensor, settings: RankerSettings) -> Tensor:
    """The cost of each action: the alpha of a false new, a false anaphoric or a wrong link."""
    anaphoric = correct.any(1, keepdim=True)
    wrong = torch.where(anaphoric, settings.alpha_wl, settings.alpha_fa)
    return torch.cat([anaphoric * settings.alpha_fn, ~correct * wrong], 1)


def ranking_loss(actions: Tensor, costs: Tensor, margin: float) -> Tensor:
    """Each row's largest violation of the margin, scaled by its cost."""
    return _violations(actions, costs, margin).amax(1).relu().sum()


def deciding_actions(actions: Tensor, costs: Tensor, margin: float) -> Tensor:
    """Mark what `ranking_loss` depends on: the best cost-free action, and the worst violation."""
    return _best(actions, costs == 0) | _best(_violations(actions, costs, margin), costs > 0)


def _violations(actions: Tensor, costs: Tensor, margin: float) -> Tensor:
    best_free = actions.masked_fill(costs > 0, -torch.inf).amax(1, keepdim=True)
    ignored = (costs == 0) | actions.isneginf()
    gaps = (margin + actions - best_free).masked_fill(ignored, 0)
    return (costs * gaps).masked_fill(ignored, -torch.inf)


def _best(scores: Tensor, allowed: Tensor) -> Tensor:
    if not scores.numel():
        return allowed
    best, where = scores.masked_fill(~allowed, -torch.inf).max(1, keepdim=True)
    return torch.zeros_like(allowed).scatter(1, where, ~best.isneginf())


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, labels.float(), reduction="sum")
