"""Replaces words, and updates every offset into them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from datamodules.document import Chain, Document, Mention
from datamodules.perturbations.words import has_known_tags


@dataclass(frozen=True, order=True, slots=True)
class Phrase:
    """Words with the labels that they had where they were found."""

    words: tuple[str, ...]
    tags: tuple[str, ...] = ()
    head: int = 0
    named_entity: str = ""


@dataclass(frozen=True, slots=True)
class Edit:
    """The replacement of a run of words by a phrase."""

    place: range
    """The words to replace. No mention, sentence or speaker's turn starts or ends inside them."""
    phrase: Phrase
    keeps_labels: bool = False
    """Whether it is the same word in another spelling."""
    entity_type: str | None = None
    """The new type of `chains`, which are numbered as in the document."""
    chains: tuple[int, ...] = ()


def edited(document: Document, edits: Sequence[Edit]) -> Document:
    """Apply edits, which must be in order and must not overlap."""
    if not edits:
        return document
    words = _spliced(document.words, ((edit, edit.phrase.words) for edit in edits))
    swaps = [edit for edit in edits if not edit.keeps_labels]
    offsets = _Offsets(len(document.words), swaps)
    starts = accumulate(map(len, document.sentences), initial=0)
    tags = document.tags and _inherited(document.tags, swaps)
    if document.tags and has_known_tags(document):  # or else the phrases' are spaCy's guesses
        tags = _spliced(document.tags, ((edit, edit.phrase.tags) for edit in swaps))
    return replace(
        document,
        sentences=tuple(words[offsets.starts[a] : offsets.starts[b]] for a, b in pairwise(starts)),
        chains=_chains(document, swaps, offsets),
        speakers=document.speakers and _inherited(document.speakers, swaps),
        tags=tags,
        parses=document.parses and _parses(document.parses, swaps),
        named_entities=_named_entities(document, swaps, offsets),
    )


class _Offsets:
    def __init__(self, words: int, swaps: Sequence[Edit]) -> None:
        widths = [1] * words
        for swap in swaps:
            for at in swap.place:
                widths[at] = len(swap.phrase.words) if at == swap.place[-1] else 0
        self.starts = list(accumulate(widths, initial=0))
        """The new start of each old word or its replacement, and then the new end."""
        self.swap_at = {at: swap for swap in swaps for at in swap.place}

    def moved(self, mention: Mention) -> Mention:
        head = mention.head
        if head is not None:
            swap = self.swap_at.get(head)
            head = self.starts[head] + (swap.phrase.head if swap else 0)
        start, stop = self.starts[mention.start], self.starts[mention.end + 1]
        return replace(mention, start=start, end=stop - 1, head=head)


def _spliced(column: Sequence[str], parts: Iterable[tuple[Edit, Sequence[str]]]) -> tuple[str, ...]:
    values: list[str] = []
    done = 0
    for edit, part in parts:
        values += (*column[done : edit.place.start], *part)
        done = edit.place.stop
    return (*values, *column[done:])


def _inherited(column: Sequence[str], swaps: Sequence[Edit]) -> tuple[str, ...]:
    """Resize a column, giving new words the value of the first word that they replace."""
    return _spliced(column, ((e, [column[e.place[0]]] * len(e.phrase.words)) for e in swaps))


def _chains(document: Document, swaps: Sequence[Edit], offsets: _Offsets) -> tuple[Chain, ...]:
    """Move the chains to their new offsets, and give each the type of its first replacement.

    An unlabelled mention stays so.
    """
    types = {chain: swap.entity_type for swap in reversed(swaps) for chain in swap.chains}
    return tuple(
        tuple(
            replace(mention, entity_type=types[number])
            if mention.entity_type and types.get(number)
            else mention
            for mention in map(offsets.moved, chain)
        )
        for number, chain in enumerate(document.chains)
    )


def _named_entities(
    document: Document, swaps: Sequence[Edit], offsets: _Offsets
) -> tuple[Mention, ...]:
    """Move the named entities, drop those that lost a word, and add those of new names."""
    if not (document.named_entities and swaps):
        return document.named_entities
    entities = [
        offsets.moved(entity)
        for entity in document.named_entities
        if offsets.swap_at.keys().isdisjoint(range(entity.start, entity.end + 1))
    ]
    entities += (
        offsets.moved(Mention(swap.place[0], swap.place[-1], swap.phrase.named_entity, "NAM"))
        for swap in swaps
        if swap.phrase.named_entity
    )
    return tuple(sorted(entities))


def _parses(parses: Sequence[str], swaps: Sequence[Edit]) -> tuple[str, ...] | None:
    parts = []
    for swap in swaps:
        pieces = _flattened(parses[swap.place.start : swap.place.stop], len(swap.phrase.words))
        if pieces is None:
            return None
        parts.append((swap, pieces))
    return _spliced(parses, parts)


def _flattened(pieces: Sequence[str], words: int) -> list[str] | None:
    """A tree's pieces for so many new words, without the constituents inside the old ones.

    None if one constituent ends among the old words and another starts, as no tree then fits.
    """
    if not all("*" in piece for piece in pieces):
        return ["-"] * words
    opened: list[tuple[int, str]] = []
    around, closed = "", 0
    for at, piece in enumerate(pieces):
        opened += ((at, label) for label in re.findall(r"\([^(*]*", piece))
        for _ in range(piece.count(")")):
            if not opened:
                closed += 1
            elif (inner := opened.pop())[0] == 0 and at == len(pieces) - 1:
                around = inner[1] + around
    if closed and opened:
        return None
    flat = ["*"] * words
    flat[0] = "".join(label for _, label in opened) + around + flat[0]
    flat[-1] += ")" * (around.count("(") + closed)
    return flat
