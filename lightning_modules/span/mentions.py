"""Scores every candidate span, and builds vectors only for those that pruning keeps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lightning_modules.span.head_settings import HeadSettings
from lightning_modules.span.layers import Scorer, weighted_rows, words_inside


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

        The scorer's first layer is linear, so each word is projected once, and a span's head grows
        from the next narrower span's by one step of a running softmax.
        """
        words, values = self.split(rows)
        for_start, for_end, for_width, for_head = self.scorer.first.weight.split(self.part_sizes, 1)
        logits = self.attention(words).float()  # [words, 1]
        as_end = functional.linear(words, for_end)  # [words, hidden]
        as_head = functional.linear(values, for_head)  # [words, hidden]

        # Starts with the most room come first, so those that allow a width are always a prefix.
        room, starts = words_to_sentence_end.sort(descending=True, stable=True)
        offsets = torch.arange(self.max_width, device=words.device)
        counts = (room > offsets[:, None]).sum(1).tolist()
        as_start = functional.linear(words[starts], for_start, self.scorer.first.bias)
        head, total = as_head[starts].float(), logits[starts]
        scores = logits.new_full((len(words), self.max_width), -torch.inf)
        for offset, count in enumerate(filter(None, counts)):
            ends = starts[:count] + offset
            if offset:
                total = torch.logaddexp(total[:count], logits[ends])  # [count, 1]
                share = (logits[ends] - total).exp()
                head = head[:count].lerp(as_head.index_select(0, ends).float(), share)
            widths = self.dropout(self.width.weight[offset].expand(count, -1))
            hidden = functional.linear(widths, for_width)  # [count, hidden]
            hidden.add_(as_start[:count]).add_(as_end.index_select(0, ends)).add_(head)
            scores[starts[:count], offset] = self.scorer.finish(hidden)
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
