"""A linear model over a frozen encoder's attention heads and mention vectors.

A and B are scored by the same weights, so exchanging them exchanges their probabilities. The loss
is convex: one run of L-BFGS finds the optimum, whatever the seed.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from datamodules.batching.gap import Features
from datamodules.errors import InputError
from datamodules.gap_example import GapExample
from lightning_modules.encoders.frozen_source import EncoderSource
from lightning_modules.gap import inputs
from lightning_modules.gap.attention_links import LINKS, OTHER_LINKS, attention_links, other_links
from lightning_modules.gap.settings import ProbeSettings, layer_index
from lightning_modules.gap.system import Assets, WholeBatchSystem

_ITERATIONS = 200


class AttentionProbe(WholeBatchSystem):
    """Logistic regression on attention links and mention vectors, fitted in one step."""

    settings: ProbeSettings

    def __init__(self, settings: ProbeSettings, assets: Assets) -> None:
        super().__init__(settings, assets)
        source = self.source
        self.layers = _layers(settings, source)
        self.links = _Standardiser(LINKS * source.layers * source.heads)
        self.vectors, self.products = _Standardiser(source.width), _Standardiser(source.width)
        self.candidate = nn.Parameter(torch.zeros(len(self.links.mean) + 2 * source.width))
        others = OTHER_LINKS * source.layers * source.heads if settings.other_names else 0
        self.others = _Standardiser(others) if others else None
        self.neither = nn.Parameter(torch.zeros(source.width + others))
        self.neither_bias = nn.Parameter(torch.zeros(()))

    @classmethod
    def check(cls, settings: ProbeSettings) -> None:
        _layers(settings, EncoderSource.find(settings.encoder))

    def features(self, examples: Sequence[GapExample]) -> list[Features]:
        parts = ["attention", "mentions", "offsets"]
        items = []
        for example, output in zip(examples, self.encoded(examples, parts), strict=True):
            attention = example, output["attention"], output["offsets"]
            vectors = inputs.loaded(output["mentions"][self.layers]).float().mean(0)
            item = {"links": attention_links(*attention), "vectors": vectors}
            items.append(item | ({"others": other_links(*attention)} if self.others else {}))
        return items

    def loss(self, batch: Features, batch_index: int) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):  # a line search needs exact losses
            return self._fit(batch)

    def _fit(self, batch: Features) -> Tensor:
        described = self._describe(batch)
        search = torch.optim.LBFGS(
            self.parameters(), max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
        )

        def objective() -> Tensor:
            search.zero_grad()
            size = self.candidate.square().sum() + self.neither.square().sum()
            loss = cross_entropy(self._logits(*described), batch["label"])
            penalised = loss + self.settings.penalty * size
            penalised.backward()
            return penalised.detach()

        search.step(objective)
        return cross_entropy(self._logits(*described), batch["label"]).detach()

    def forward(self, batch: Features) -> Tensor:
        return self._logits(*self._describe(batch))

    def _describe(self, batch: Features) -> tuple[Tensor, Tensor]:
        """The features of the candidates, [batch, 2, n], and of the pronoun, [batch, n]."""
        scale, vectors = self.settings.vector_scale, self.vectors(batch["vectors"])
        names, pronoun = vectors[:, :2], vectors[:, 2]
        products = self.products(names * pronoun[:, None])
        candidates = torch.cat([self.links(batch["links"]), scale * names, scale * products], -1)
        others = self.others(batch["others"][:, None]).unbind(1) if self.others else ()
        return candidates, torch.cat([scale * pronoun, *others], -1)

    def _logits(self, candidates: Tensor, pronoun: Tensor) -> Tensor:
        neither = pronoun @ self.neither + self.neither_bias
        return torch.cat([candidates @ self.candidate, neither[:, None]], 1)


class _Standardiser(nn.Module):
    """Gives each feature mean 0 and deviation 1, as measured on the training batch."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("deviation", torch.ones(size))

    def forward(self, values: Tensor) -> Tensor:
        if self.training:
            self.deviation, self.mean = torch.std_mean(values, (0, 1))
        return (values - self.mean) / (self.deviation + 1e-3)


def _layers(settings: ProbeSettings, source: EncoderSource) -> slice:
    first, last = (
        layer_index(n, source.layers) for n in (settings.first_layer, settings.last_layer)
    )
    if first > last:
        raise InputError("first_layer must not come after last_layer")
    return slice(first, last + 1)
