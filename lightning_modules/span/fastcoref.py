"""The heads of f-coref and LingMess (Otmazgin et al.): bilinear forms of first and last rows."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import ACT2FN

from datamodules.batching.coref import Layout
from lightning_modules.span.categories import CATEGORIES, Categories
from lightning_modules.span.head import Scores
from lightning_modules.span.head_settings import HeadSettings
from lightning_modules.span.layers import initialise
from lightning_modules.span.pruning import Budget, best_spans, given_spans

EXPERTS = {"f-coref": 1, "lingmess": CATEGORIES + 1}
_BAND_ROWS, _CPU_ANAPHORS, _GPU_ANAPHORS = 64, 128, 1024


def _block(config: Any, size: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(config.hidden_size, size),
        ACT2FN[config.hidden_act],
        nn.LayerNorm(size, eps=config.layer_norm_eps),
        nn.Dropout(dropout),
    )


class BandScorer(nn.Module):
    """Scores only the spans within the width limit, which are a band of the table of all pairs."""

    def __init__(self, config: Any, settings: HeadSettings) -> None:
        super().__init__()
        size, self.max_width = settings.ffnn_size, settings.max_span_width
        self.start, self.end = (_block(config, size, settings.dropout) for _ in range(2))
        self.as_start, self.as_end = nn.Linear(size, 1), nn.Linear(size, 1)
        self.joint = nn.Linear(size, size)

    def forward(self, rows: Tensor, sentence_room: Tensor) -> Tensor:
        """[rows, max_width]: each span's score by start and width, -inf past a sentence's end."""
        starts, ends = self.start(rows), self.end(rows)
        spare, reach = -len(rows) % _BAND_ROWS, _BAND_ROWS + self.max_width
        queries = functional.pad(self._queries(starts), (0, 0, 0, spare))
        keys = functional.pad(ends, (0, 0, 0, spare + self.max_width)).unfold(0, reach, _BAND_ROWS)
        blocks = queries.unflatten(0, (-1, _BAND_ROWS)) @ keys  # [blocks, band rows, reach]
        offsets = torch.arange(self.max_width, device=rows.device)
        within = torch.arange(len(rows), device=rows.device)[:, None] % _BAND_ROWS + offsets
        scores = blocks.flatten(0, 1).gather(1, within).float() + self._constants(starts)
        return scores.masked_fill(offsets >= sentence_room[:, None], -torch.inf)

    def of_spans(self, first_rows: Tensor, last_rows: Tensor) -> Tensor:
        """[spans]: what `forward` gives them, whatever their widths."""
        starts, ends = self.start(first_rows), self.end(last_rows)
        return (self._queries(starts) * ends).sum(1).float() + self._constants(starts).squeeze(1)

    def _queries(self, starts: Tensor) -> Tensor:
        return self.joint(starts) + self.as_end.weight

    def _constants(self, starts: Tensor) -> Tensor:
        return self.as_start(starts).float() + self.as_end.bias


class FastcorefHead(nn.Module):
    """f-coref has one expert. A pair in LingMess adds the last expert and its category's."""

    def __init__(self, config: Any, experts: int, settings: HeadSettings) -> None:
        super().__init__()
        size, self.limit = settings.ffnn_size, settings.max_top_antecedents
        self.mentions = BandScorer(config, settings)
        self.start, self.end = (_block(config, experts * size, settings.dropout) for _ in range(2))
        # From the anaphor's [start; end] to what multiplies the antecedent's.
        self.weight = nn.Parameter(0.02 * torch.randn(experts, 2 * size, 2 * size))
        self.bias = nn.Parameter(torch.zeros(experts, 2 * size))
        self.apply(initialise)

    def forward(self, rows: Tensor, layout: Layout, given: Tensor | None, budget: Budget) -> Scores:
        if given is None:
            candidates = self.mentions(rows, layout.sentence_room)
            starts, ends = best_spans(candidates, *budget)
            own = candidates[starts, ends - starts]
        else:
            candidates, starts, ends = given_spans(given, len(rows))
            own = self.mentions.of_spans(rows[starts], rows[ends])
        queries, keys = self._vectors(rows, starts, ends)
        categories = Categories(layout, starts, ends) if len(self.weight) > 1 else None

        positions = torch.arange(len(starts), device=rows.device)
        kept, step = min(self.limit, len(starts)), _GPU_ANAPHORS if rows.is_cuda else _CPU_ANAPHORS
        links, antecedents = [], []
        for first in range(0, len(starts), step):
            later, earlier = slice(first, first + step), slice(first + step)
            terms = (queries[:, later] @ keys[:, earlier].mT).float()  # [experts, later, earlier]
            if categories:
                terms = self._combined(terms, categories.between(later, earlier))
            terms = terms + own[later, None] + own[earlier]
            terms = terms.masked_fill(positions[later, None] <= positions[earlier], -torch.inf)
            terms = functional.pad(terms, (0, max(kept - terms.shape[2], 0)), value=-torch.inf)
            antecedents.append(terms[0].topk(kept, sorted=False).indices)
            links.append(terms.gather(2, antecedents[-1].expand(len(terms), -1, -1)))
        whole, *of_experts = functional.pad(torch.cat(links, dim=1), (1, 0))
        return Scores(candidates, starts, ends, torch.cat(antecedents), whole, of_experts)

    def _vectors(self, rows: Tensor, starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
        """Both are [experts, spans, 2 * size]. A row that spans share is projected once."""
        queries, keys = self.bias[:, None], []
        sides = zip((self.start, self.end), (starts, ends), self.weight.chunk(2, 1), strict=True)
        for block, boundaries, weight in sides:
            distinct, back = boundaries.unique(return_inverse=True)
            vectors = block(rows[distinct]).unflatten(1, (len(weight), -1)).transpose(0, 1)
            queries = queries + (vectors @ weight)[:, back]
            keys.append(vectors[:, back])
        return queries, torch.cat(keys, dim=2)

    def _combined(self, terms: Tensor, categories: Tensor) -> Tensor:
        """Each pair's score. In training each expert's follows, with -inf for others' pairs."""
        whole = terms.gather(0, categories[None]) + terms[-1]
        if not self.training:
            return whole
        others = categories != torch.arange(CATEGORIES, device=terms.device)[:, None, None]
        return torch.cat([whole, terms[:-1].masked_fill(others, -torch.inf), terms[-1:]])
