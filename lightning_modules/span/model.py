"""What span resolvers share: an encoder under a head, the losses and decoding."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from datamodules.coref import Layout, Window
from datamodules.document import Document
from lightning_modules.resolver import Resolver
from lightning_modules.span.decoding import decode
from lightning_modules.span.head import Scores
from lightning_modules.span.head_settings import HeadSettings
from lightning_modules.span.loss import coreference_loss, gold_chains, mention_loss


class SpanModel(Resolver[Document, Document]):
    settings: HeadSettings
    encoder: nn.Module
    """From a window's tokens to one row a word."""
    head: nn.Module
    """From those rows and the window's layout to `Scores`. It keeps `ratio` spans a word."""

    @property
    def by_chain(self) -> bool:
        return self.settings.decoding == "best-chain"

    def forward(self, window: Window) -> Scores:
        return self.head(self.encoder(window.tokens), window.layout)

    def keeping(self, spans: int, rows: Tensor, layout: Layout) -> Scores:
        """The head's scores with that many spans kept, in place of its `ratio` of the words."""
        head: Any = copy(self.head)  # it shares the weights, and leaves other threads their ratio
        head.ratio = (spans + 0.5) / len(rows)
        return head(rows, layout)

    def training_step(self, window: Window, batch_index: int) -> Tensor:
        scores = self(window)
        chains = gold_chains(scores, window.mentions)
        weight = self.settings.mention_loss_weight
        return coreference_loss(scores, chains) + weight * mention_loss(scores, chains)

    def resolve(self, examples: Sequence[Document], inputs: Window | None) -> list[Document]:
        (document,) = examples
        if inputs is None:  # it has no words
            return [replace(document, chains=())]
        chains = decode(self(inputs), singletons=inputs.singletons, by_chain=self.by_chain)
        return [replace(document, chains=chains)]
