"""The span head computed the usual way, with a vector for every candidate and every pair.

It uses a `CoarseToFineHead`'s weights and none of its code, so it is both the tests' oracle and the
benchmark's baseline.
"""

import math
from collections import defaultdict

import torch
from torch import Tensor, nn

from datamodules.batching.coref import Window, WordLayout
from lightning_modules.span.coarse_to_fine import CoarseToFineHead
from lightning_modules.span.scores import Scores


def plain_head(head: CoarseToFineHead, words: Tensor, window: Window) -> Scores:
    mentions, device, layout = head.mentions, words.device, window.layout
    ratio = head.settings.top_span_ratio
    word_size = mentions.attention.in_features
    words, values = words[:, :word_size], words[:, word_size:]
    values = values if values.numel() else words
    offsets = torch.arange(mentions.max_width, device=device)
    starts, widths = (offsets < layout.words_to_sentence_end[:, None]).nonzero(as_tuple=True)
    ends = starts + widths  # [candidates]

    positions = torch.arange(len(words), device=device)
    inside = (starts[:, None] <= positions) & (positions <= ends[:, None])  # [candidates, words]
    attention = mentions.attention(words).T.masked_fill(~inside, -torch.inf).softmax(1)
    width_vectors = mentions.dropout(mentions.width(widths))
    spans = torch.cat([words[starts], words[ends], width_vectors, attention @ values], dim=1)
    mention_scores = _network(mentions.scorer, spans)
    if mentions.prior is not None:
        priors = _network(mentions.prior, mentions.prior_width.weight)
        mention_scores = mention_scores + priors[widths]
    candidates = words.new_full((len(words), len(offsets)), -torch.inf)
    candidates[starts, widths] = mention_scores

    kept = _prune(mention_scores, starts, ends, max(math.floor(ratio * len(words) + 1e-9), 1))
    starts, ends, spans, mention_scores = (t[kept] for t in (starts, ends, spans, mention_scores))
    antecedents, links = _link(head, spans, mention_scores, starts, ends, layout)
    return Scores(
        starts=starts,
        ends=ends,
        mentions=mention_scores,
        antecedents=antecedents,
        links=links,
        word_vectors=words,
        span_vectors=spans,
        candidates=candidates,
    )


def _link(
    head: CoarseToFineHead,
    spans: Tensor,
    mention_scores: Tensor,
    starts: Tensor,
    ends: Tensor,
    layout: WordLayout,
) -> tuple[Tensor, Tensor]:
    coarse, fine = head.coarse, head.fine
    if coarse.saturate:
        mention_scores = mention_scores.sigmoid().log()
    positions = torch.arange(len(spans), device=spans.device)
    distances = positions[:, None] - positions  # [spans, spans]
    scores = coarse.dropout(coarse.bilinear(spans)) @ coarse.dropout(spans).T
    scores = scores + mention_scores[:, None] + mention_scores
    if coarse.prior is not None:
        priors = coarse.prior(coarse.dropout(coarse.distance.weight))
        scores = scores + priors[_buckets(distances), 0]
    scores = scores.masked_fill(distances < 1, -torch.inf)
    rough, antecedents = scores.topk(min(coarse.limit, len(spans)))  # [spans, kept]

    speakers, segments = layout.speakers[starts], layout.segments[starts]
    segment_distances = segments[:, None] - segments[antecedents]
    embedded = [
        fine.same_speaker((speakers[:, None] == speakers[antecedents]).long()),
        fine.genre(layout.genre.expand_as(antecedents)),
        fine.distance(_buckets(positions[:, None] - antecedents)),
    ]
    if fine.segment_distance is not None:
        farthest = len(fine.segment_distance.weight) - 1
        embedded.append(fine.segment_distance(segment_distances.clamp(0, farthest)))
    if fine.word_match is not None:
        sides = layout.spellings[torch.stack([starts, ends], dim=1)]  # [spans, 2]
        same = (sides[:, None] == sides[antecedents]).long()
        embedded.append(fine.word_match(2 * same[:, :, 0] + same[:, :, 1]))
    features = fine.dropout(torch.cat(embedded, dim=2))
    for remaining in range(head.refinements, -1, -1):
        earlier = spans[antecedents]  # [spans, kept, span size]
        later = spans[:, None].expand_as(earlier)
        pairs = torch.cat([later, earlier, later * earlier, features], dim=2)
        links = torch.cat([rough.new_zeros(len(spans), 1), rough + _network(fine.scorer, pairs)], 1)
        if remaining:
            choices = torch.cat([spans[:, None], earlier], dim=1)
            expected = (links.softmax(1)[:, :, None] * choices).sum(1)
            gate = head.gate(torch.cat([spans, expected], dim=1)).sigmoid()
            spans = gate * expected + (1 - gate) * spans
    return antecedents, links


def _network(scorer: nn.Module, inputs: Tensor) -> Tensor:
    return nn.Sequential(*scorer.children())(inputs).squeeze(-1)


def _buckets(distances: Tensor) -> Tensor:
    logarithmic = distances.clamp(min=1).double().log2().floor().long() + 3
    return torch.where(distances <= 4, distances, logarithmic).clamp(0, 9)


def _prune(scores: Tensor, starts: Tensor, ends: Tensor, limit: int) -> list[int]:
    bounds = list(zip(starts.tolist(), ends.tolist(), strict=True))
    covering: dict[int, list[tuple[int, int]]] = defaultdict(list)  # kept spans, by word
    kept: list[int] = []
    for candidate in scores.argsort(descending=True, stable=True).tolist():
        start, end = bounds[candidate]
        near = covering[start] + covering[end]
        if len(kept) < limit and not any(
            s < start <= e < end or start < s <= end < e for s, e in near
        ):
            kept.append(candidate)
            for word in range(start, end + 1):
                covering[word].append((start, end))
    return sorted(kept)
