"""A plugin of small changes to the span model, as a researcher would write them."""

from dataclasses import replace

import torch
from torch import nn
from torch.nn.functional import cross_entropy

import corefgrid


class NoLinks(corefgrid.SpanResolver):
    def forward(self, window):
        scores = super().forward(window)
        scores.links[:, 1:] = -1e9
        return scores


class Labelling(corefgrid.SpanResolver):
    """It drops every chain that has a cook, and labels the other mentions with their words."""

    def resolve(self, examples, inputs):
        (found,) = super().resolve(examples, inputs)
        chains = [
            tuple(replace(m, entity_type=found.words[m.end]) for m in chain)
            for chain in found.chains
        ]
        kept = (chain for chain in chains if all(m.entity_type != "cook" for m in chain))
        return [replace(found, chains=tuple(kept))]


class OwnDecoding(corefgrid.SpanResolver):
    """All of a window's mentions are one chain."""

    def resolve(self, examples, inputs):
        scores = self(inputs)
        pairs = zip(scores.spans, scores.mentions, strict=True)
        chain = tuple(corefgrid.Mention(*span) for span, score in pairs if score > 0)
        return [replace(examples[0], chains=(chain,))]


class Layered(corefgrid.SpanResolver):
    """It has a layer between encoder and head, and logs in each way that Lightning has."""

    def __init__(self, settings, encoder, genres):
        super().__init__(settings, encoder, genres)
        self.layer = nn.Linear(encoder.size, encoder.size)

    def encode(self, window):
        self.log("train/words" if self.training else "dev/words", float(len(window.document.words)))
        return self.layer(super().encode(window))

    def loss(self, window, batch_index):
        if self.global_rank == self.trainer.world_size - 1 and not self.current_epoch:
            self.log("train/last_worker", float(self.global_rank))
        return super().loss(window, batch_index)

    def on_train_epoch_end(self):
        self.log("train/epoch", float(self.current_epoch))


class Wrapper(corefgrid.Head):
    def __init__(self, settings, inputs):
        super().__init__(settings, inputs)
        self.inner = corefgrid.CoarseToFineHead(settings, inputs)

    def forward(self, words, window):
        return self.inner(words, window)


class Tagger(corefgrid.Head):
    """Tags words as outside, opening or continuing a mention. It learns links on gold mentions."""

    def __init__(self, settings, inputs):
        super().__init__(settings, inputs)
        self.tags = nn.Linear(inputs.word_size, 3)
        self.query = nn.Linear(2 * inputs.word_size, 2 * inputs.word_size)

    def forward(self, words, window):
        spans = window.mentions[:, :2].tolist() if self.training else self._tagged(words)
        starts, ends = window.mentions.new_tensor(sorted(spans)).reshape(-1, 2).unbind(1)
        vectors = torch.cat([words[starts], words[ends]], dim=1)
        antecedents, links = corefgrid.earlier_links(self.query(vectors) @ vectors.T / 8)
        return corefgrid.Scores(
            starts=starts,
            ends=ends,
            mentions=words.new_ones(len(starts)),
            antecedents=antecedents,
            links=links,
            word_vectors=words,
            span_vectors=vectors,
        )

    def mention_loss(self, scores, window):
        gold = window.mentions.new_zeros(len(scores.word_vectors))
        for start, end, _ in window.mentions.tolist():
            gold[start], gold[start + 1 : end + 1] = 1, 2
        loss = cross_entropy(self.tags(scores.word_vectors), gold, reduction="sum")
        self.log("train/tag_loss", loss)
        return loss

    def _tagged(self, words):
        spans = []
        for at, tag in enumerate(self.tags(words).argmax(1).tolist()):
            if tag == 2 and spans and spans[-1][1] == at - 1:
                spans[-1][1] = at
            elif tag:
                spans.append([at, at])
        return spans


HEADS = {"wrapper": Wrapper, "tagger": Tagger}
_SPAN = corefgrid.find_preset("small-sample").system
SYSTEMS = [
    replace(_SPAN, name=kind.__name__.lower(), resolver=f"{__name__}:{kind.__name__}")
    for kind in (NoLinks, Labelling, OwnDecoding, Layered)
]
PRESETS = {system.name: corefgrid.derive_preset("small-sample", system) for system in SYSTEMS}
