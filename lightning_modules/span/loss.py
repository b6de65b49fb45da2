"""The coreference loss of Lee et al., and the mention loss that Lu and Ng add to it."""

import torch
from torch import Tensor
from torch.nn import functional

from lightning_modules.span.head import Scores


def gold_chains(scores: Scores, mentions: Tensor) -> Tensor:
    """[words, max_width]: each candidate's chain, 0 for none. `mentions` is [mentions, 3]."""
    chains = torch.zeros_like(scores.candidates, dtype=torch.long)
    starts, ends, numbers = mentions[mentions[:, 1] - mentions[:, 0] < chains.shape[1]].unbind(1)
    chains[starts, ends - starts] = numbers
    return chains


def mention_loss(scores: Scores, chains: Tensor) -> Tensor:
    """Cross-entropy summed over all candidates, so that a mention scores above zero."""
    real = scores.candidates != -torch.inf
    return functional.binary_cross_entropy_with_logits(
        scores.candidates[real], (chains[real] > 0).float(), reduction="sum"
    )


def coreference_loss(scores: Scores, chains: Tensor) -> Tensor:
    """The negative log of the probability of any right antecedent, summed over spans."""
    chain = chains[scores.starts, scores.ends - scores.starts]  # [spans]
    right = (chain[scores.antecedents] == chain[:, None]) & (chain[:, None] > 0)
    right &= scores.links[:, 1:] != -torch.inf
    right = torch.cat([~right.any(1, keepdim=True), right], dim=1)  # [spans, 1 + kept]
    gold = scores.links.masked_fill(~right, -torch.inf)
    return (scores.links.logsumexp(1) - gold.logsumexp(1)).sum()
