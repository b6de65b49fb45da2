"""Cuts a long document into consecutive short ones."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from datamodules.document import Chain, Document, Mention, cut


def excerpts(document: Document, size: int) -> Iterator[tuple[int, Document]]:
    """Yield each run of at most `size` words, with the number of its first word.

    A run ends at a sentence's end, unless one sentence is longer than `size`.
    """
    edges = set(accumulate(map(len, document.sentences), initial=0))
    mentions = sorted((m, number) for number, chain in enumerate(document.chains) for m in chain)
    start, total = 0, len(document.words)
    while start < total:
        fitting = range(min(start + size, total), start, -1)
        stop = next((stop for stop in fitting if stop in edges), fitting[0])
        chains = _chains_inside(mentions, start, stop)
        yield start, replace(_excerpt(document, start, stop, edges), chains=chains)
        start = stop


def excerpt(document: Document, start: int, stop: int) -> Document:
    """Return the words from `start` to before `stop`, with the labels that lie within them."""
    edges = set(accumulate(map(len, document.sentences), initial=0))
    mentions = sorted((m, number) for number, chain in enumerate(document.chains) for m in chain)
    chains = _chains_inside(mentions, start, stop)
    return replace(_excerpt(document, start, stop, edges), chains=chains)


def shifted(mention: Mention, words: int) -> Mention:
    head = None if mention.head is None else mention.head + words
    return replace(mention, start=mention.start + words, end=mention.end + words, head=head)


def _chains_inside(mentions: list[tuple[Mention, int]], start: int, stop: int) -> tuple[Chain, ...]:
    """The chains within a range of words, for a system that is given its mentions.

    `mentions` are in order, each with its chain's number.
    """
    first, last = (bisect_left(mentions, at, key=lambda m: m[0].start) for at in (start, stop))
    chains = defaultdict(list)
    for mention, number in mentions[first:last]:
        if mention.end < stop:
            chains[number].append(shifted(mention, -start))
    return tuple(map(tuple, chains.values()))


def _excerpt(document: Document, start: int, stop: int, edges: set[int]) -> Document:
    def part(column: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return column and column[start:stop]

    first_words = [word - start for word in range(start, stop) if word in edges]
    return replace(
        document,
        sentences=cut(document.words[start:stop], first_words),
        speakers=part(document.speakers),
        tags=part(document.tags),
        parses=part(document.parses)
        if {start, stop} <= edges
        else None,  # part of a tree is not a valid parse
        named_entities=tuple(
            shifted(entity, -start)
            for entity in document.named_entities
            if start <= entity.start and entity.end < stop
        ),
    )
