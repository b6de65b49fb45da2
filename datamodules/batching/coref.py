"""Documents as the span model's batches: a window of one to train, a whole one to evaluate."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import torch
from torch import Tensor

from datamodules.batching.base import CorpusDataModule
from datamodules.batching.segments import Segment, SegmentSource
from datamodules.corpus import Corpus
from datamodules.document import Document
from datamodules.errors import InputError
from datamodules.language.english import is_foreign, warn_once
from datamodules.language.speech import quotations
from datamodules.nodes import with_empty_words


@dataclass
class Layout:
    """What the span model knows about a run of words besides their vectors."""

    sentence_room: Tensor  # [words]: how many words the sentence has from this one on
    segments: Tensor  # [words]
    speakers: Tensor  # [words]
    spellings: Tensor  # [words]: equal for words that are equal but for letter case
    genre: Tensor  # []: 0 for none, or for one that training never saw
    quotations: Tensor  # [words]: numbered through the document, 0 outside them


@dataclass
class Window:
    """Consecutive segments of one document."""

    tokens: Any  # what the segmenter makes for its encoder
    layout: Layout
    mentions: Tensor  # [mentions, 3]: start, end, chain (from 1)
    singletons: bool
    origins: Tensor | None = None  # [rows]: each one's word, where rows are not words


class CorefDataModule(CorpusDataModule[Document]):
    def __init__(
        self,
        corpus: Corpus[Document],
        segmenter: SegmentSource,
        *,
        genres: Sequence[str],
        window_segments: int,
        windows: Literal["random", "all"],
        seed: int,
        zeros: bool = False,
        spellings: Sequence[str] = (),
    ) -> None:
        """A layout gives `spellings` the numbers from 0, so that a model can tell them."""
        super().__init__(corpus, seed=seed)
        self.segmenter, self.genres, self.spellings = segmenter, genres, spellings
        self.window_segments, self.windows = window_segments, windows
        self.zeros = zeros

    def as_read(self, document: Document) -> Document:
        """With the words that the model reads."""
        return with_empty_words(document) if self.zeros else document

    def training_size(self) -> int:
        return len(self._training_items)

    def training_inputs(self, indices: list[int], epoch: int) -> Window:
        (index,) = indices
        document, segments, quoted = self._training_items[index]
        spare = max(len(segments) - self.window_segments, 0)
        first = random.Random(f"{self.seed}/{epoch}/{index}").randint(0, spare)
        return self.window(document, segments[first : first + self.window_segments], quoted)

    def evaluation_inputs(self, split: str, indices: list[int]) -> Window | None:
        (index,) = indices
        document = self.rows(self.as_read(self.corpus.split(split)[index]))
        return self.window(document, self.segmenter.segments(document)) if document.words else None

    def rows(self, document: Document) -> Document:
        """The document with one word for each row that the model scores."""
        return document

    def origins(self, rows: Document) -> Sequence[int]:
        """The word of the document that each of its `rows` stands for."""
        return range(len(rows.words))

    def layout(self, document: Document, first: int, segments: Tensor, quoted: Tensor) -> Layout:
        """Of the words from `first` on, whose segments and quotations are given."""
        words = range(first, first + len(segments))
        room = [left for sentence in document.sentences for left in range(len(sentence), 0, -1)]
        names = document.speakers or ("",) * len(document.words)
        genre = self.genres.index(document.genre) + 1 if document.genre in self.genres else 0
        if self.spellings and is_foreign(document):
            warn_once("this model's lists of pronouns and stop words are for English only")
        spellings = [*self.spellings, *(document.words[word].casefold() for word in words)]
        return Layout(
            sentence_room=torch.tensor([min(room[word], words.stop - word) for word in words]),
            segments=segments,
            speakers=_numbered(names[word] for word in words),
            spellings=_numbered(spellings)[len(self.spellings) :],
            genre=torch.tensor(genre),
            quotations=quoted,
        )

    def window(
        self, document: Document, segments: Sequence[Segment], quoted: Tensor | None = None
    ) -> Window:
        """`quoted` has the whole document's quotations, where the caller has already found them."""
        quoted = torch.tensor(quotations(document)) if quoted is None else quoted
        first, last = segments[0].words[0], segments[-1].words[-1]
        segment_of = {word: index for index, s in enumerate(segments) for word in s.words}
        places = torch.tensor(list(segment_of.values()))
        layout = self.layout(document, first, places, quoted[first : last + 1].clone())
        mentions = [
            (start - first, end - first, number)
            for number, chain in enumerate(document.spans, start=1)
            for start, end in chain
            if first <= start and end <= last
        ]
        table = torch.tensor(mentions, dtype=torch.long).reshape(-1, 3)
        return Window(self.segmenter.pad(segments), layout, table, self.corpus.singletons)

    @cached_property
    def _training_items(self) -> list[tuple[Document, list[Segment], Tensor]]:
        """Each item gives one window an epoch: a whole document, or one tile of it."""
        items = []
        for document in map(self.rows, map(self.as_read, self.corpus.split("train"))):
            segments = self.segmenter.segments(document)
            size = self.window_segments if self.windows == "all" else max(len(segments), 1)
            quoted, firsts = torch.tensor(quotations(document)), range(0, len(segments), size)
            items += [(document, segments[at : at + size], quoted) for at in firsts]
        if not items:
            raise InputError(f"the train split of {self.corpus.name} has no words")
        return items


def _numbered(texts: Iterable[str]) -> Tensor:
    numbers: dict[str, int] = {}
    return torch.tensor([numbers.setdefault(text, len(numbers)) for text in texts])
