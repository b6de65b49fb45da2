"""Cuts a long document into consecutive short ones."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from datamodules.document import Document, Mention
from datamodules.formats.base import cut


def excerpts(document: Document, size: int) -> Iterator[tuple[int, Document]]:
    """Each run of at most `size` words, without chains, after the number of its first word.

    A run ends at a sentence's end, unless one sentence is longer than `size`.
    """
    edges = set(accumulate(map(len, document.sentences), initial=0))
    start, total = 0, len(document.words)
    while start < total:
        fitting = range(min(start + size, total), start, -1)
        stop = next((stop for stop in fitting if stop in edges), fitting[0])
        yield start, _excerpt(document, start, stop, edges)
        start = stop


def shifted(mention: Mention, words: int) -> Mention:
    head = None if mention.head is None else mention.head + words
    return replace(mention, start=mention.start + words, end=mention.end + words, head=head)


def _excerpt(document: Document, start: int, stop: int, edges: set[int]) -> Document:
    def part(column: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return column and column[start:stop]

    first_words = [word - start for word in range(start, stop) if word in edges]
    return replace(
        document,
        sentences=cut(document.words[start:stop], first_words),
        chains=(),
        speakers=part(document.speakers),
        tags=part(document.tags),
        parses=part(document.parses) if {start, stop} <= edges else None,  # half a tree is none
        named_entities=tuple(
            shifted(entity, -start)
            for entity in document.named_entities
            if start <= entity.start and entity.end < stop
        ),
    )
