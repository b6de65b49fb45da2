"""The pair network and the anaphoricity network."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from lightning_modules.ranker.features import (
    AVERAGES,
    MENTION_FEATURES,
    PAIR_FEATURES,
    SLOTS,
    MentionInputs,
    Pairs,
)
from lightning_modules.ranker.lexicon import UNTUNED
from lightning_modules.ranker.settings import RankerSettings


class Network(nn.Module):
    """ReLU layers, one output, and a scale and shift of that output."""

    def __init__(self, input_size: int, settings: RankerSettings) -> None:
        super().__init__()
        sizes = [settings.first_layer_size, *[settings.ffnn_size] * (settings.ffnn_depth - 1), 1]
        self.first = _linear(input_size, sizes[0])
        layers: list[nn.Module] = []
        for shape in pairwise(sizes):
            layers += [nn.ReLU(inplace=True), nn.Dropout(settings.dropout), _linear(*shape)]
        self.rest = nn.Sequential(*layers)
        self.scale, self.shift = nn.Parameter(torch.ones(())), nn.Parameter(torch.zeros(()))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.finish(self.first(inputs))

    def finish(self, hidden: Tensor) -> Tensor:
        """Score the first layer's output, which is overwritten: [n, first layer] -> [n]."""
        return self.scale * self.rest(hidden).squeeze(1).float() + self.shift


@dataclass
class Projected:
    """The parts of the networks' scores that depend on one mention alone."""

    as_antecedent: Tensor  # [mentions, first layer]
    as_anaphor: Tensor  # [anaphors, first layer]
    anaphoricity: Tensor  # [anaphors]


class Networks(nn.Module):
    """Both networks. The pair network reads [antecedent; anaphor; genre; pair features].

    Its first layer is linear, so each mention goes through its part of that layer once, and only
    the pair features are projected for each pair.
    """

    def __init__(self, size: int, tuned_words: int, genres: int, settings: RankerSettings) -> None:
        super().__init__()
        self.tuning = nn.Embedding(tuned_words, size, padding_idx=UNTUNED)
        nn.init.zeros_(self.tuning.weight)
        self.dropout = nn.Dropout(settings.embedding_dropout)
        mention_size = (SLOTS + AVERAGES) * size + MENTION_FEATURES
        self.parts = [mention_size, mention_size + genres, PAIR_FEATURES]
        self.pair = Network(sum(self.parts), settings)
        self.anaphoricity = Network(mention_size + genres, settings)

    def embed(self, inputs: MentionInputs) -> Tensor:
        """Each mention's input vector: [mentions, mention size]."""
        words = torch.cat([inputs.slots + self.tuning(inputs.tuned_rows), inputs.averages], 1)
        return torch.cat([self.dropout(words.flatten(1)), inputs.features], 1)

    def project(self, inputs: MentionInputs, first_anaphor: int = 0) -> Projected:
        mentions = self.embed(inputs)
        anaphors = mentions[first_anaphor:]
        anaphors = torch.cat([anaphors, inputs.genre.expand(len(anaphors), -1)], 1)
        for_antecedent, for_anaphor, _ = self.pair.first.weight.split(self.parts, 1)
        return Projected(
            functional.linear(mentions, for_antecedent),
            functional.linear(anaphors, for_anaphor, self.pair.first.bias),
            self.anaphoricity(anaphors),
        )

    def links(self, projected: Projected, pairs: Pairs) -> Tensor:
        """Score each pair: [rows, columns], with -inf where there is no pair."""
        rows, columns = pairs.mask.nonzero().T
        hidden = functional.linear(pairs.features, self.pair.first.weight[:, -PAIR_FEATURES:])
        hidden += projected.as_antecedent.index_select(0, pairs.antecedents[columns])
        hidden += projected.as_anaphor.index_select(0, pairs.anaphors[rows])
        scores = self.pair.finish(hidden)
        return scores.new_full(pairs.mask.shape, -torch.inf).index_put((rows, columns), scores)


def action_scores(links: Tensor, anaphoricity: Tensor) -> Tensor:
    """The scores of starting a new chain, then of each link: [rows, 1 + columns]."""
    return torch.cat([-1 - 0.3 * anaphoricity[:, None], links], 1)


def _linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
