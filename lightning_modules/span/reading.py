"""Span inference outside a trainer: short documents together, long ones window by window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TypeVar

import torch
from pytorch_lightning.utilities import move_data_to_device
from torch import Tensor

from datamodules.batching.coref import CorefDataModule, Window
from datamodules.batching.segments import NO_WORD
from datamodules.document import Chain, Document, Mention
from datamodules.excerpts import excerpts
from datamodules.language.characters import Characters
from datamodules.language.speech import quotations
from lightning_modules.span.decoding import NO_CHAIN, first_spans, in_words
from lightning_modules.span.head import Scores
from lightning_modules.span.link_rules import LinkRules
from lightning_modules.span.memory import Entity, Memory
from lightning_modules.span.model import SpanModel
from lightning_modules.windowing import Windowing

Inputs = TypeVar("Inputs")


@dataclass(frozen=True)
class SpanReader:
    model: SpanModel
    data: CorefDataModule

    def together(self, documents: Sequence[Document]) -> list[tuple[Chain, ...]]:
        """The encoder reads their segments as one batch, and the head takes each alone."""
        as_rows = [self.data.rows(document) for document in documents]
        segments = [self.data.segmenter.segments(document) for document in as_rows]
        sizes = [len(document.words) for document in as_rows]
        in_a_row = [
            replace(segment, words=[before + word for word in segment.words])
            for own, before in zip(segments, accumulate(sizes, initial=0), strict=False)
            for segment in own
        ]
        rows = self.model.encoder(self._moved(self.data.segmenter.pad(in_a_row))).split(sizes)
        singletons, found = self.data.corpus.singletons, []
        for document, read, own, words in zip(documents, as_rows, segments, rows, strict=True):
            layout = self._moved(self.data.window(read, own).layout)
            scores = self.model.head(words, layout, None, self.model.budget(len(words)))
            found.append(self.model.chains(scores, document, self.data.origins(read), singletons))
        return found

    def in_windows(
        self, document: Document, windowing: Windowing, characters: Characters | None
    ) -> tuple[Chain, ...]:
        """A window's spans join earlier chains by linking to the mentions in the memory.

        Chains of one mention are included, as they may yet be joined by name.
        """
        parts = {at: self.data.rows(part) for at, part in excerpts(document, windowing.window)}
        origins = [
            word if word == NO_WORD else first + word
            for first, part in parts.items()
            for word in self.data.origins(part)
        ]
        rules = LinkRules(characters, origins)
        chains = (
            tuple(Mention(*span) for span in entity.spans)
            for entity in self._entities(list(parts.values()), windowing.memory, rules)
            if len(entity.spans) > 1 or entity.is_mention
        )
        return in_words(chains, origins, singletons=True)

    def _entities(self, parts: Sequence[Document], capacity: int, rules: LinkRules) -> list[Entity]:
        """Spans count the parts' words in a row."""
        document = Document(
            "",
            tuple(sentence for part in parts for sentence in part.sentences),
            speakers=tuple(name for part in parts for name in part.speakers or ()) or None,
            genre=parts[0].genre,
        )
        memory, entities, earlier_segments = Memory(document.words, capacity), [], 0
        quoted = torch.tensor(quotations(document))
        first_words = accumulate((len(part.words) for part in parts), initial=0)
        for first_word, excerpt in zip(first_words, parts, strict=False):
            window = self._window(excerpt)
            rows = self.model.encoder(window.tokens)
            segments = window.layout.segments + earlier_segments
            earlier_segments = int(segments[-1]) + 1
            places = [*memory.words_kept(), *range(first_word, first_word + len(rows))]
            scores = self._score(document, memory, excerpt, rows, segments, quoted[places])

            bounds = zip(scores.starts.tolist(), scores.ends.tolist(), strict=True)
            spans = [(places[start], places[end]) for start, end in bounds]
            known = {trace.span: trace.entity for trace in memory.traces}
            owners = [known.get(span) for span in spans if span[0] < first_word]
            first_of: dict[Entity, int] = {}
            settled = [first_of.setdefault(e, at) if e else NO_CHAIN for at, e in enumerate(owners)]
            entity_of = {first: entity for entity, first in first_of.items()}

            names = [owner.name if owner else 0 for owner in owners]
            names += map(rules.name, spans[len(settled) :])
            scores = rules.favouring_the_near(scores, spans)
            firsts = first_spans(scores, self.model.by_chain, settled, names)
            is_mention = (scores.mentions > 0).tolist()
            for span, first, name in list(zip(spans, firsts, names, strict=True))[len(settled) :]:
                if first not in entity_of:
                    entity_of[first] = Entity(is_mention[first])
                    entities.append(entity_of[first])
                entity_of[first].name = name or entity_of[first].name
                words = slice(span[0] - first_word, span[1] - first_word + 1)
                memory.add(span, entity_of[first], rows[words], segments[words])
            memory.forget(first_word + len(rows))
        return entities

    def _score(
        self,
        document: Document,
        memory: Memory,
        excerpt: Document,
        rows: Tensor,
        segments: Tensor,
        quoted: Tensor,
    ) -> Scores:
        """Run the head on the remembered mentions, as short sentences, and then the excerpt."""
        traces = memory.outermost()
        recalled = tuple(document.words[trace.span[0] : trace.span[1] + 1] for trace in traces)
        speakers = document.speakers and (
            *(document.speakers[word] for word in memory.words_kept()),
            *(excerpt.speakers or ()),
        )
        joined = Document("", recalled + excerpt.sentences, speakers=speakers, genre=document.genre)
        segments = torch.cat([*(trace.segments for trace in traces), segments])
        layout = self._moved(self.data.layout(joined, 0, segments, quoted))
        # The memory is nothing but spans, which must not take the excerpt's share.
        budget = self.model.budget(len(rows), len(memory.traces))
        rows = torch.cat([*(trace.rows for trace in traces), rows])
        return self.model.head(rows, layout, None, budget)

    def _window(self, document: Document) -> Window:
        return self._moved(self.data.window(document, self.data.segmenter.segments(document)))

    def _moved(self, inputs: Inputs) -> Inputs:
        return move_data_to_device(inputs, self.model.device)
