"""A light head, after Kirstain et al. (2021): what is wide is computed per word, never per pair."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from datamodules.batching.coref import Layout
from lightning_modules.span.head import Scores, proposed
from lightning_modules.span.limits import span_budget
from lightning_modules.span.pair_scorer import PairScorer
from lightning_modules.span.pruning import Budget
from lightning_modules.span.settings import SpanSettings

INSIDE_SCALE = 0.3  # so that a wide span's sum does not outweigh its first and last words


class BoundaryScorer(nn.Module):
    """Each word has a vector as a start, as an end and as an inner word. A span adds them up."""

    def __init__(self, word_size: int, settings: SpanSettings) -> None:
        super().__init__()
        wide, narrow = settings.ffnn_size, max(settings.ffnn_size // 2, 1)
        self.roles = nn.Sequential(
            nn.Linear(word_size, wide),
            nn.GELU(),
            nn.LayerNorm(wide),
            nn.Dropout(settings.dropout),
            nn.Linear(wide, 3 * narrow),
        )
        self.widths = nn.Parameter(0.1 * torch.randn(settings.max_span_width, narrow))
        self.output = nn.Linear(narrow, 1, bias=False)
        # Few spans are mentions, and fewer of the wide ones.
        self.priors = nn.Parameter(-2 - torch.arange(1.0, settings.max_span_width + 1).log())

    def forward(self, words: Tensor, sentence_room: Tensor) -> Tensor:
        """[words, max_width]: each span's score by start and width, -inf past a sentence's end."""
        total, as_end, as_inside = self.roles(words).float().chunk(3, dim=1)  # [words, narrow]
        scores = []
        for offset, width in enumerate(self.widths):
            total = total.add(as_inside.roll(-offset, 0), alpha=INSIDE_SCALE)
            hidden = (total + as_end.roll(-offset, 0)).add_(width).relu_()
            scores.append(self.output(hidden))
        # What wrapped around from the text's start is past a sentence's end too.
        beyond = torch.arange(len(scores), device=words.device) >= sentence_room[:, None]
        return (torch.cat(scores, dim=1).float() + self.priors).masked_fill(beyond, -torch.inf)


class StartToEndHead(nn.Module):
    def __init__(self, word_size: int, genres: int, settings: SpanSettings) -> None:
        super().__init__()
        self.ratio = settings.top_span_ratio
        self.mentions = BoundaryScorer(word_size, settings)
        self.pairs = PairScorer(word_size, genres, settings)

    def forward(
        self,
        words: Tensor,
        layout: Layout,
        given: Tensor | None = None,
        budget: Budget | None = None,
    ) -> Scores:
        budget = budget or Budget(span_budget(self.ratio, len(words)))
        candidates, starts, ends = proposed(self.mentions, budget, words, layout, given)
        # A surer mention, such as a pronoun, is not a likelier antecedent.
        sureness = functional.logsigmoid(candidates[starts, ends - starts])
        links, antecedents = self.pairs(words, layout, starts, ends, sureness)
        return Scores(candidates, starts, ends, antecedents, functional.pad(links, (1, 0)))
