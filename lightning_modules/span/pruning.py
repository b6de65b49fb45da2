"""Which spans are kept for linking: the best that do not cross each other, or given ones."""

from typing import NamedTuple

import torch
from torch import Tensor

_CERTAIN = 20.0  # a logit whose probability rounds to 1


class Budget(NamedTuple):
    """What `prune` keeps."""

    spans: int
    all_mentions: bool = False


def given_spans(mentions: Tensor, word_count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return candidates, starts and ends, as if scoring and pruning had found just these spans.

    `mentions` is [mentions, 2], not empty. Each is certain, whatever its width, and they come in
    the text's order, which tells nothing of their chains.
    """
    starts, offsets = mentions[:, 0], mentions[:, 1] - mentions[:, 0]
    candidates = torch.full((word_count, int(offsets.max()) + 1), -torch.inf, device=starts.device)
    candidates[starts, offsets] = _CERTAIN
    starts, offsets = candidates.isfinite().nonzero(as_tuple=True)
    return candidates, starts, starts + offsets


def best_spans(scores: Tensor, limit: int, all_mentions: bool = False) -> tuple[Tensor, Tensor]:
    """Return the best spans' starts and ends. Unlike those of `prune`, they may cross."""
    wanted = max(limit, int((scores > 0).sum())) if all_mentions else limit
    count = min(wanted, int((scores != -torch.inf).sum()))
    places = scores.detach().flatten().topk(count, sorted=False).indices.sort().values
    starts = places // scores.shape[1]
    return starts, starts + places % scores.shape[1]


def prune(scores: Tensor, limit: int, all_mentions: bool = False) -> tuple[Tensor, Tensor]:
    """Return the kept spans' starts and ends, in the text's order.

    `scores` is [words, max_width], -inf where there is no candidate. Spans are visited from the
    best down, and one that overlaps a kept span without nesting is skipped. With
    `all_mentions`, those that score above zero are kept beyond the limit.
    """
    word_count, max_width = scores.shape
    ranked = scores.detach().flatten().sort(descending=True, stable=True)
    latest_end = list(range(word_count))  # of the kept spans that start at each word
    earliest_start = list(range(word_count))  # of those that end at it
    mentions = int((scores > 0).sum()) if all_mentions else 0
    kept: list[tuple[int, int]] = []
    for place, candidate in enumerate(ranked.indices[ranked.values != -torch.inf].tolist()):
        if len(kept) >= limit and place >= mentions:
            break
        start, offset = divmod(candidate, max_width)
        end = start + offset
        if offset and (
            max(latest_end[start + 1 : end + 1]) > end or min(earliest_start[start:end]) < start
        ):
            continue
        latest_end[start] = max(latest_end[start], end)
        earliest_start[end] = min(earliest_start[end], start)
        kept.append((start, end))
    starts, ends = torch.tensor(sorted(kept), device=scores.device).unbind(1)
    return starts, ends
