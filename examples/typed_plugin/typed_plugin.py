"""A corefgrid plugin: a head that learns entity types, and prefers links within a type."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

import corefgrid

NO_TYPE = -100  # cross_entropy skips it


@dataclass(frozen=True, kw_only=True)
class TypedSettings(corefgrid.SpanSettings):
    entity_types: str = corefgrid.setting("PER FAC GPE LOC VEH ORG", role="weights")
    """The types to learn, as the corpus spells them. The default is LitBank's."""
    type_weight: float = corefgrid.setting(1.0, least=0)
    """The weight of the loss on types."""


class TypedHead(corefgrid.StartToEndHead):
    settings: TypedSettings

    def __init__(self, settings: TypedSettings, inputs: corefgrid.HeadInputs) -> None:
        super().__init__(settings, inputs)
        self.numbers = {name: at for at, name in enumerate(settings.entity_types.split())}
        self.types = nn.Linear(self.span_size, len(self.numbers))
        self.agreement = nn.Parameter(torch.zeros(()))  # at 0, it links as the baseline does

    def initialise_from(self, train: Sequence[corefgrid.Document]) -> None:
        super().initialise_from(train)
        found = {m.entity_type for document in train for chain in document.chains for m in chain}
        if found.isdisjoint(self.numbers):
            raise corefgrid.InputError("no mention of the train split has one of the entity_types")

    def forward(self, words: Tensor, window: corefgrid.Window) -> corefgrid.Scores:
        scores = super().forward(words, window)
        types = self.types(scores.span_vectors).float().softmax(1)  # [spans, types]
        same_type = (types @ types.T).gather(1, scores.antecedents)  # [spans, kept]
        return replace(scores, links=scores.links + self.agreement * pad(same_type, (1, 0)))

    def loss(self, scores: corefgrid.Scores, window: corefgrid.Window) -> Tensor:
        names = [mention and mention.entity_type for mention in window.gold(scores.spans)]
        gold = scores.starts.new_tensor([self.numbers.get(str(name), NO_TYPE) for name in names])
        type_loss = cross_entropy(self.types(scores.span_vectors), gold, reduction="sum")
        self.log("train/type_loss", type_loss)
        return super().loss(scores, window) + self.settings.type_weight * type_loss


HEADS = {"typed": TypedHead}

# `--set head=typed` now works with any span preset. A system lets the new settings be set too.
TYPED = replace(corefgrid.find_preset("fast-litbank").system, name="typed", settings=TypedSettings)
SYSTEMS = [TYPED]
PRESETS = {"typed-litbank": corefgrid.derive_preset("fast-litbank", TYPED, head="typed")}
