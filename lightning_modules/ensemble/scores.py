"""Averages several models' scores of one window."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lightning_modules.span.scores import Scores

_SUREST = 30.0  # a logit for "certainly not", which a mean can still outweigh


def averaged(each: Sequence[Scores], word_vectors: Tensor) -> Scores:
    """Return the scores of every span that any model kept, by the mean of their probabilities.

    A model that did not keep a span gives it no link.
    """
    size = len(word_vectors)
    keys = [scores.starts * size + scores.ends for scores in each]
    spans = torch.cat(keys).unique()  # sorted by start and then by end
    starts, ends = spans // size, spans % size
    places = [torch.searchsorted(spans, own) for own in keys]

    is_mention = word_vectors.new_zeros(len(spans), dtype=torch.float64)
    links = word_vectors.new_zeros(len(spans), 1 + len(spans), dtype=torch.float32)
    for scores, own in zip(each, places, strict=True):
        is_mention += _mention_logits(scores, own, starts, ends).double().sigmoid() / len(each)
        columns = torch.nn.functional.pad(1 + own[scores.antecedents], (1, 0))
        links.index_put_((own[:, None], columns), scores.links.float().softmax(1), accumulate=True)
        links[:, 0] += torch.ones_like(links[:, 0]).index_fill(0, own, 0)
    kept = min(sum(scores.antecedents.shape[1] for scores in each), len(spans))
    best, antecedents = links[:, 1:].topk(kept, dim=1)
    return Scores(
        starts=starts,
        ends=ends,
        mentions=is_mention.logit().clamp(-_SUREST, _SUREST).float(),
        antecedents=antecedents,
        links=(torch.cat([links[:, :1], best], dim=1) / len(each)).log(),
        word_vectors=word_vectors,
        span_vectors=word_vectors[starts],
    )


def _mention_logits(scores: Scores, own: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """Return a model's score of each span. A pruned one has its score as a candidate, if any."""
    logits = torch.full(starts.shape, -torch.inf, device=starts.device)
    if scores.candidates is not None:
        narrow = ends - starts < scores.candidates.shape[1]
        logits[narrow] = scores.candidates[starts[narrow], (ends - starts)[narrow]].float()
    return logits.index_copy(0, own, scores.mentions.float())
