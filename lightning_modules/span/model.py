"""What span resolvers share: an encoder under a head, the losses and decoding."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from datamodules.batching.coref import Window
from datamodules.document import Chain, Document
from datamodules.language.characters import Characters
from datamodules.nodes import from_empty_words, with_empty_words
from lightning_modules.oracles import restriction
from lightning_modules.resolver import Resolver
from lightning_modules.span.decoding import decode, in_words
from lightning_modules.span.head import Scores, SpanHead
from lightning_modules.span.head_settings import HeadSettings
from lightning_modules.span.limits import mention_log_odds, recall_limit, span_budget
from lightning_modules.span.link_rules import LinkRules
from lightning_modules.span.loss import coreference_loss, gold_chains, mention_loss
from lightning_modules.span.pruning import Budget


class SpanModel(Resolver[Document, Document]):
    settings: HeadSettings
    encoder: nn.Module
    """From a window's tokens to one row a word."""
    head: nn.Module
    """From those rows, the window's layout, any given mentions and a budget to `Scores`."""

    @property
    def by_chain(self) -> bool:
        return self.settings.decoding != "best-link"

    def start_at_the_mention_rate(self, train: Sequence[Document]) -> None:
        """Few spans are mentions. From even odds, the quickest way to lower the summed mention loss
        is for the encoder to give all words one vector, and it never recovers.
        """
        if isinstance(self.head, SpanHead) and self._learns_mentions:
            self.head.mentions.start_at(mention_log_odds(train, self.settings.max_span_width))

    def budget(self, words: int, extra_spans: int = 0) -> Budget:
        """Outside training every mention is kept: a short or dense text has more than its ratio."""
        spans = span_budget(self.settings.top_span_ratio, words) + extra_spans
        return Budget(spans, all_mentions=self._learns_mentions and not self.training)

    def recall_limit(self, examples: Sequence[Document], training: bool) -> float | None:
        if self.settings.gold_mentions:
            return None
        ratio = self.settings.top_span_ratio if training or not self._learns_mentions else None
        if self.settings.links_zeros:
            examples = list(map(with_empty_words, examples))
        return recall_limit(examples, self.settings.max_span_width, ratio)

    def forward(self, window: Window) -> Scores:
        rows = self.encoder(window.tokens)
        given = window.mentions[:, :2] if self.settings.gold_mentions else None
        return self.head(rows, window.layout, given, self.budget(len(rows)))

    def loss(self, window: Window, batch_index: int) -> Tensor:
        if self._given_nothing(window):  # it still takes its step, as the other workers wait for it
            return 0 * next(self.head.parameters()).sum()
        scores = self(window)
        chains = gold_chains(scores, window.mentions)
        loss = coreference_loss(scores, chains)
        for links in scores.expert_links:
            loss = loss + coreference_loss(replace(scores, links=links), chains)
        if self.settings.gold_mentions:
            return loss
        return loss + self.settings.mention_loss_weight * mention_loss(scores, chains)

    def resolve(self, examples: Sequence[Document], inputs: Window | None) -> list[Document]:
        (document,) = examples
        if inputs is None or self._given_nothing(inputs):  # None: it has no words
            return [replace(document, chains=())]
        scores = self(inputs)
        read = with_empty_words(document) if self.settings.links_zeros else document
        words = range(len(read.words)) if inputs.origins is None else inputs.origins.tolist()
        bounds = zip(scores.starts.tolist(), scores.ends.tolist(), strict=True)
        spans = [(words[start], words[end]) for start, end in bounds]
        restrict = restriction(self.settings.oracle, read, spans)
        anaphors = torch.arange(len(spans), device=self.device)
        scores.links = restrict(scores.links, anaphors, scores.antecedents)
        chains = self.chains(scores, read, words, inputs.singletons)
        if self.settings.links_zeros:
            chains = from_empty_words(document, chains)
        return [replace(document, chains=chains)]

    def chains(
        self, scores: Scores, document: Document, origins: Sequence[int], singletons: bool
    ) -> tuple[Chain, ...]:
        """Of a whole document. `origins` has each row's word."""
        if self.settings.decoding != "by-name":
            found = decode(scores, singletons=singletons, by_chain=self.by_chain)
            return in_words(found, origins, singletons)
        characters = Characters(document)
        rules = LinkRules(characters, origins)
        spans = list(zip(scores.starts.tolist(), scores.ends.tolist(), strict=True))
        scores, names = rules.favouring_the_near(scores, spans), list(map(rules.name, spans))
        found = decode(scores, singletons=True, by_chain=True, names=names)
        joined = characters.joined(in_words(found, origins, singletons=True))
        return tuple(chain for chain in joined if singletons or len(chain) > 1)

    @property
    def _learns_mentions(self) -> bool:
        """Otherwise a score above zero means nothing."""
        return self.settings.mention_loss_weight > 0 and not self.settings.gold_mentions

    def _given_nothing(self, window: Window) -> bool:
        return self.settings.gold_mentions and not len(window.mentions)
