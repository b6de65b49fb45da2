"""Scores every candidate span, and builds vectors only for those that pruning keeps."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lightning_modules.span.head_settings import HeadSettings
from lightning_modules.span.layers import Scorer, weighted_rows, words_inside

_GPU_STARTS, _GPU_SPANS = 512, 16_384  # the most that a GPU scores at once


class _Spans(NamedTuple):
    """Candidates that are scored together."""

    places: slice | Tensor  # of their first words, among the sorted starts
    offsets: int | Tensor  # from the first word to the last
    ends: Tensor  # [spans]
    heads: Tensor  # [spans, hidden]


class MentionScorer(nn.Module):
    """Scores spans, whose vectors are [first word; last word; width embedding; attended head]."""

    def __init__(self, word_size: int, settings: HeadSettings, value_size: int = 0) -> None:
        super().__init__()
        features, self.max_width = settings.feature_size, settings.max_span_width
        self.part_sizes = [word_size, word_size, features, value_size or word_size]
        shape = settings.ffnn_size, settings.ffnn_depth, settings.dropout
        self.attention = nn.Linear(word_size, 1)
        self.width = nn.Embedding(self.max_width, features)
        self.scorer = Scorer(sum(self.part_sizes), *shape)
        self.prior: Scorer | None = None
        if settings.priors:
            self.prior_width = nn.Embedding(self.max_width, features)
            self.prior = Scorer(features, *shape)
        self.dropout = nn.Dropout(settings.dropout)

    def start_at(self, log_odds: float) -> None:
        """Give every span about this score, before any training."""
        nn.init.constant_(self.scorer.last_bias, log_odds)

    def split(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return each word's vector, and the value that head attention averages, or both in one."""
        word_size, *_, value_size = self.part_sizes
        return rows[:, :word_size].contiguous(), rows[:, -value_size:].contiguous()

    def forward(self, rows: Tensor, words_to_sentence_end: Tensor) -> Tensor:
        """Return each span's score as [words, max_width], with -inf past a sentence's end.

        The scorer's first layer is linear, so each word is projected once.
        """
        words, values = self.split(rows)
        for_start, for_end, for_width, for_head = self.scorer.first.weight.split(self.part_sizes, 1)
        logits = self.attention(words).float()  # [words, 1]
        as_end = functional.linear(words, for_end)  # [words, hidden]
        as_head = functional.linear(values, for_head)  # [words, hidden]

        # Starts with the most room come first, so those that allow a width are always a prefix.
        room, starts = words_to_sentence_end.sort(descending=True, stable=True)
        as_start = functional.linear(words[starts], for_start, self.scorer.first.bias)
        fits = room > torch.arange(self.max_width, device=words.device)[:, None]
        scores = logits.new_full((len(words), self.max_width), -torch.inf)
        groups = _all_widths if words.is_cuda else _width_by_width
        for places, offsets, ends, heads in groups(starts, fits, logits, as_head):
            widths = self.dropout(self.width.weight[offsets].expand(len(ends), -1))
            hidden = functional.linear(widths, for_width)  # [spans, hidden]
            hidden.add_(as_start[places]).add_(as_end.index_select(0, ends)).add_(heads)
            scores[starts[places], offsets] = self.scorer.finish(hidden)
        return scores if self.prior is None else scores + self.prior(self.prior_width.weight)

    def vectors(self, rows: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
        """Return those spans' vectors: [spans, span size]."""
        words, values = self.split(rows)
        inside, beyond = words_inside(starts, ends, self.max_width)
        logits = self.attention(words).squeeze(1).float()[inside].masked_fill(beyond, -torch.inf)
        heads = weighted_rows(values, inside, logits.softmax(1))
        widths = self.dropout(self.width((ends - starts).clamp(max=self.max_width - 1)))
        return torch.cat([words[starts], words[ends], widths, heads], dim=1)

    def of_vectors(self, spans: Tensor, offsets: Tensor) -> Tensor:
        """Return the scores that `forward` gives those spans, without scoring any other."""
        if self.prior is None:
            return self.scorer(spans)
        priors = self.prior(self.prior_width.weight)  # [max_width]
        return self.scorer(spans) + priors[offsets.clamp(max=self.max_width - 1)]


def _width_by_width(
    starts: Tensor, fits: Tensor, logits: Tensor, values: Tensor
) -> Iterator[_Spans]:
    """Yield each width's spans, which takes the least arithmetic. `fits` is [widths, starts].

    A span's head grows from the next narrower span's by one step of a running softmax.
    """
    heads, total = values[starts].float(), logits[starts]
    for offset, count in enumerate(filter(None, fits.sum(1).tolist())):
        ends = starts[:count] + offset
        if offset:
            total = torch.logaddexp(total[:count], logits[ends])  # [count, 1]
            share = (logits[ends] - total).exp()
            heads = heads[:count].lerp(values.index_select(0, ends).float(), share)
        yield _Spans(slice(count), offset, ends, heads)


def _all_widths(starts: Tensor, fits: Tensor, logits: Tensor, values: Tensor) -> Iterator[_Spans]:
    """Yield the spans that start in each run of words, which takes the fewest kernels.

    Their heads are one product of their attention weights with the words that they reach.
    """
    size = min(_GPU_STARTS, max(_GPU_SPANS // len(fits), 1))
    positions, runs = torch.arange(len(starts), device=starts.device), starts // size
    for run, first in enumerate(range(0, len(starts), size)):
        offsets, places = (fits & (runs == run)).nonzero(as_tuple=True)  # [spans]
        own, reach = starts[places], slice(first, first + size + len(fits) - 1)
        ends = own + offsets
        inside = (own[:, None] <= positions[reach]) & (positions[reach] <= ends[:, None])
        weights = logits[reach].T.where(inside, -torch.inf).softmax(1)  # [spans, reach]
        yield _Spans(places, offsets, ends, weights @ values[reach])
