"""What span resolvers share: an encoder under a head, the loss and decoding."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from datamodules.batching.coref import Window
from datamodules.corpus import Corpus
from datamodules.document import Chain, Document
from datamodules.errors import InputError
from datamodules.language.characters import Characters
from datamodules.nodes import from_empty_words, with_empty_words
from lightning_modules.oracles import restriction
from lightning_modules.resolver import Resolver
from lightning_modules.span.decoding import decode, in_words
from lightning_modules.span.head import Head
from lightning_modules.span.head_settings import HeadSettings
from lightning_modules.span.limits import recall_limit
from lightning_modules.span.link_rules import LinkRules
from lightning_modules.span.scores import Scores


class SpanModel(Resolver[Document, Document]):
    """An encoder under a head. Evaluation and prediction both call `resolve`, and it `forward`."""

    settings: HeadSettings
    encoder: nn.Module
    head: nn.Module
    """A `Head`, or a module that holds one."""

    @property
    def heads(self) -> list[Head]:
        """The head, and then any that it wraps."""
        return [module for module in self.head.modules() if isinstance(module, Head)]

    def initialise_from(self, corpus: Corpus[Document]) -> None:
        for head in self.heads:
            head.initialise_from(corpus.split("train"))

    def recall_limit(self, examples: Sequence[Document], training: bool) -> float | None:
        if self.settings.gold_mentions or not any(head.prunes for head in self.heads):
            return None
        limited = training or not self.settings.learns_mentions
        if self.settings.links_zeros:
            examples = list(map(with_empty_words, examples))
        ratio = self.settings.top_span_ratio if limited else None
        return recall_limit(examples, self.settings.max_span_width, ratio)

    def setup(self, stage: str) -> None:
        """Give the Trainer the setting `accumulate_grad_batches`. At 1, the Trainer's own holds."""
        ours, theirs = self.settings.accumulate_grad_batches, self.trainer.accumulate_grad_batches
        if stage != "fit" or ours == 1:
            return
        if theirs not in (1, ours):
            raise InputError(
                f"accumulate_grad_batches is {ours} in the settings and {theirs} in the Trainer:"
                " give it in one place"
            )
        self.trainer.accumulate_grad_batches = ours

    def encode(self, window: Window) -> Tensor:
        """Return the vectors that the head reads: [words, size]."""
        return self.encoder(window.tokens)

    def forward(self, window: Window) -> Scores:
        """Return a window's spans and their scores."""
        return self.head(self.encode(window), window)

    def loss(self, window: Window, batch_index: int) -> Tensor:
        """Return the head's loss, plus the weighted mention loss unless the mentions are given."""
        if _given_nothing(window):  # it still takes its step, as the other workers wait for it
            return 0 * next(self.head.parameters()).sum()
        scores = self(window)
        loss = self.heads[0].loss(scores, window)
        if window.given is not None:
            return loss
        return loss + self.settings.mention_loss_weight * self.mention_loss(scores, window)

    def mention_loss(self, scores: Scores, window: Window) -> Tensor:
        """Return the head's mention loss. Override it to change that loss under every head."""
        return self.heads[0].mention_loss(scores, window)

    def resolve(self, examples: Sequence[Document], inputs: Window | None) -> list[Document]:
        (document,) = examples
        if inputs is None or _given_nothing(inputs):  # None: it has no words
            return [replace(document, chains=())]
        scores = self(inputs.without_key())
        if inputs.given is not None and {*scores.spans} != {*map(tuple, inputs.given.tolist())}:
            raise InputError("this model's head does not keep to the mentions that it is given")
        if inputs.memory:
            return [replace(document, chains=inputs.memory.chains(scores, self.settings.by_chain))]
        read = with_empty_words(document) if self.settings.links_zeros else document
        words = range(len(read.words)) if inputs.origins is None else inputs.origins.tolist()
        spans = [(words[start], words[end]) for start, end in scores.spans]
        restrict = restriction(self.settings.oracle, read, spans)
        anaphors = torch.arange(len(spans), device=self.device)
        scores.links = restrict(scores.links, anaphors, scores.antecedents)
        chains = self._chains(scores, read, words, inputs.singletons)
        if self.settings.links_zeros:
            chains = from_empty_words(document, chains)
        return [replace(document, chains=chains)]

    def training_step(self, batch: Any, batch_index: int) -> Tensor | None:
        loss = super().training_step(batch, batch_index)
        self._log_for_heads()
        return loss

    def predict_step(self, batch: Any, batch_index: int) -> list[Document]:
        predictions = super().predict_step(batch, batch_index)
        self._log_for_heads()
        return predictions

    def _log_for_heads(self) -> None:
        for head in self.heads:
            for name, (value, options) in head.logged.items():
                self.log(name, value, **options)
            head.logged.clear()

    def _chains(
        self, scores: Scores, document: Document, origins: Sequence[int], singletons: bool
    ) -> tuple[Chain, ...]:
        """Return a whole document's chains. `origins` has the word of each scored position."""
        if self.settings.decoding != "by-name":
            found = decode(scores, singletons=singletons, by_chain=self.settings.by_chain)
            return in_words(found, origins, singletons)
        # The rules for English names and narrators, which a long text always gets.
        characters = Characters(document)
        rules, spans = LinkRules(characters, origins), scores.spans
        scores, names = rules.favouring_the_near(scores, spans), list(map(rules.name, spans))
        found = decode(scores, singletons=True, by_chain=True, names=names)
        joined = characters.joined(in_words(found, origins, singletons=True))
        return tuple(chain for chain in joined if singletons or len(chain) > 1)


def _given_nothing(window: Window) -> bool:
    return window.given is not None and not len(window.given)
