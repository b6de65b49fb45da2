"""From word vectors to scored spans and antecedents, whatever the encoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from datamodules.batching.coref import Layout
from lightning_modules.span.antecedents import CoarseScorer, FineScorer, SharedPart
from lightning_modules.span.head_settings import HeadSettings
from lightning_modules.span.layers import initialise, weighted_rows
from lightning_modules.span.limits import span_budget
from lightning_modules.span.mentions import MentionScorer
from lightning_modules.span.pruning import Budget, given_spans, prune


@dataclass
class Scores:
    candidates: Tensor  # [words, max_width]: mention scores, -inf where there is no span
    starts: Tensor  # [spans], of the spans that pruning kept
    ends: Tensor  # [spans]
    antecedents: Tensor  # [spans, kept], as indices of spans
    links: Tensor  # [spans, 1 + kept]: column 0 is "no antecedent", an unused slot is -inf
    expert_links: Sequence[Tensor] = ()  # the same for each part that has a loss of its own

    @property
    def mentions(self) -> Tensor:
        """[spans]"""
        return self.candidates[self.starts, self.ends - self.starts]


def proposed(
    scorer: nn.Module, budget: Budget, words: Tensor, layout: Layout, given: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The `candidates`, `starts` and `ends` of `Scores`."""
    if given is not None:
        return given_spans(given, len(words))
    candidates = scorer(words, layout.sentence_room)
    return candidates, *prune(candidates, *budget)


class SpanHead(nn.Module):
    def __init__(
        self, word_size: int, genres: int, settings: HeadSettings, value_size: int = 0
    ) -> None:
        """With a `value_size`, a word's row ends in that many more columns, for head attention."""
        super().__init__()
        self.ratio, self.refinements = settings.top_span_ratio, settings.coref_depth - 1
        self.mentions = MentionScorer(word_size, settings, value_size)
        span_size = sum(self.mentions.part_sizes)
        self.coarse = CoarseScorer(span_size, settings)
        self.fine = FineScorer(span_size, genres, settings)
        if self.refinements:
            self.gate = nn.Linear(2 * span_size, span_size)
        self.apply(initialise)

    def forward(
        self,
        words: Tensor,
        layout: Layout,
        given: Tensor | None = None,
        budget: Budget | None = None,
    ) -> Scores:
        """`given` mentions, [mentions, 2], take the place of the spans that it would propose."""
        budget = budget or Budget(span_budget(self.ratio, len(words)))
        candidates, starts, ends = proposed(self.mentions, budget, words, layout, given)
        spans = self.mentions.vectors(words, starts, ends)  # [spans, span size]
        if given is None:
            mention_scores = candidates[starts, ends - starts]
        else:
            mention_scores = self.mentions.of_vectors(spans, ends - starts)
        coarse, antecedents = self.coarse(spans, mention_scores)

        positions = torch.arange(len(spans), device=words.device)
        anaphors, slots = (antecedents < positions[:, None]).nonzero(as_tuple=True)  # [pairs]
        pairs = anaphors, antecedents[anaphors, slots]
        features = self.fine.features(layout, starts, ends, *pairs)

        def links(fine: Tensor) -> Tensor:
            return functional.pad(
                coarse.index_put((anaphors, slots), fine, accumulate=True), (1, 0)
            )

        in_context, _ = self.mentions.split(words)
        boundaries = [SharedPart(in_context, starts), SharedPart(in_context, ends)]
        scores = links(self.fine(spans, *pairs, features, boundaries))
        for _ in range(self.refinements):
            choices = torch.cat(
                [positions[:, None], antecedents], dim=1
            )  # "none" is the span itself
            expected = weighted_rows(spans, choices, scores.softmax(1))
            gate = self.gate(torch.cat([spans, expected], dim=1)).sigmoid()
            spans = spans.lerp(expected, gate.to(spans.dtype))
            scores = links(self.fine(spans, *pairs, features))
        return Scores(candidates, starts, ends, antecedents, scores)
