"""The coreference loss of Lee et al., and the mention loss that Lu and Ng add to it."""

import torch
from torch import Tensor
from torch.nn import functional

from datamodules.errors import InputError
from lightning_modules.span.scores import Scores


def gold_chains(scores: Scores, mentions: Tensor) -> Tensor:
    """Return each span's chain, or 0, as [words, widths]. `mentions` is [mentions, 3].

    The table has the shape of the candidates, or else is as wide as the widest kept span.
    """
    if scores.candidates is None:
        widest = max((end - start + 1 for start, end in scores.spans), default=0)
        chains = scores.starts.new_zeros(len(scores.word_vectors), widest)
    else:
        chains = torch.zeros_like(scores.candidates, dtype=torch.long)
    starts, ends, numbers = mentions[mentions[:, 1] - mentions[:, 0] < chains.shape[1]].unbind(1)
    chains[starts, ends - starts] = numbers
    return chains


def mention_loss(scores: Scores, chains: Tensor) -> Tensor:
    """Return the cross-entropy summed over all candidates, so that a mention scores above zero."""
    if scores.candidates is None:
        raise InputError("a head whose scores have no candidates must define its own mention_loss")
    real = scores.candidates != -torch.inf
    return functional.binary_cross_entropy_with_logits(
        scores.candidates[real], (chains[real] > 0).float(), reduction="sum"
    )


def coreference_loss(scores: Scores, chains: Tensor, smoothing: float = 0) -> Tensor:
    """Return the negative log of the probability of any right antecedent, summed over spans.

    With `smoothing`, that share of it is the mean over all of a span's links, right or not.
    """
    chain = chains[scores.starts, scores.ends - scores.starts]  # [spans]
    right = (chain[scores.antecedents] == chain[:, None]) & (chain[:, None] > 0)
    right &= scores.links[:, 1:] != -torch.inf
    right = torch.cat([~right.any(1, keepdim=True), right], dim=1)  # [spans, 1 + kept]
    gold = scores.links.masked_fill(~right, -torch.inf)
    total, target = scores.links.logsumexp(1), gold.logsumexp(1)
    if smoothing:
        real = scores.links != -torch.inf
        target = target.lerp(scores.links.where(real, 0).sum(1) / real.sum(1), smoothing)
    return (total - target).sum()
