"""Predicts each chain's entity type, beside any head."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from datamodules.document import Chain, Mention, Span
from lightning_modules.span.settings import SpanSettings

_HIDDEN = 128
_NO_TYPE = -100  # cross_entropy skips it


class EntityTyper(nn.Module):
    """Scores a span's types from its first word, its last, and the mean of all."""

    known: Tensor  # [schemes, types]: the types that each scheme uses

    def __init__(self, settings: SpanSettings, size: int) -> None:
        super().__init__()
        names, schemes = settings.predicted_types.split(), len(settings.schemes.split()) or 1
        self.loss_weight, dropout = settings.type_loss_weight, settings.dropout
        self.names, self.numbers = names, {name: at for at, name in enumerate(names)}
        self.roles = nn.Linear(size, 3 * _HIDDEN)
        self.output = nn.Sequential(nn.GELU(), nn.Dropout(dropout), nn.Linear(_HIDDEN, len(names)))
        self.register_buffer("known", torch.ones(schemes, len(names), dtype=torch.bool))

    def note_types(self, types: Sequence[Iterable[str | None]]) -> None:
        """Take each scheme's types. One that never had any gets those of the first with some."""
        found = torch.tensor([[name in own for name in self.names] for own in map(set, types)])
        if (typed := found.any(1)).any():
            self.known[self.known.all(1)] = found[typed][0]
            self.known[typed] = found[typed]

    def forward(self, words: Tensor, starts: Tensor, ends: Tensor, scheme: int) -> Tensor:
        """Return log-probabilities, [spans, types]."""
        as_first, as_last, as_inside = self.roles(words).float().chunk(3, dim=1)
        sums = functional.pad(as_inside.cumsum(0), (0, 0, 1, 0))
        means = (sums[ends + 1] - sums[starts]) / (ends + 1 - starts)[:, None]
        logits = self.output(as_first[starts] + as_last[ends] + means).float()
        return logits.masked_fill(~self.known[scheme], -torch.inf).log_softmax(1)

    def loss(self, types: Tensor, gold: Sequence[Mention | None]) -> Tensor:
        """Return the weighted cross-entropy, summed over the spans with a type of their scheme."""
        names = [str(mention and mention.entity_type) for mention in gold]
        numbers = [self.numbers.get(name, _NO_TYPE) for name in names]
        targets = torch.tensor(numbers, dtype=torch.long, device=types.device)
        losses = functional.nll_loss(types, targets, reduction="none")
        return self.loss_weight * losses[losses != torch.inf].sum()

    def typed(
        self, chains: Sequence[Chain], types: Tensor, rows: Mapping[Span, int]
    ) -> tuple[Chain, ...]:
        """Give each chain the type that is likeliest over all its mentions."""
        chances = types.detach().exp().cpu().numpy()

        def with_type(chain: Chain) -> Chain:
            name = self.names[chances[[rows[mention.span] for mention in chain]].sum(0).argmax()]
            return tuple(replace(mention, entity_type=name) for mention in chain)

        return tuple(map(with_type, chains))
