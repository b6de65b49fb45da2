"""The one representation of a text and its chains that every model, metric and format shares."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Span = tuple[int, int]
MentionType = Literal["NAM", "NOM", "PRO"]


@dataclass(frozen=True, order=True, slots=True)
class Mention:
    """Words `start` to `end`, both included, counted from 0 across the document.

    Two mentions of the same words are equal, whatever their labels.
    """

    start: int
    end: int
    entity_type: str | None = field(default=None, compare=False)
    mention_type: MentionType | None = field(default=None, compare=False)
    head: int | None = field(default=None, compare=False)

    @property
    def span(self) -> Span:
        return self.start, self.end


Chain = tuple[Mention, ...]


@dataclass(frozen=True)
class Document:
    """A tokenised text. A chain of one mention is a singleton."""

    name: str
    sentences: tuple[tuple[str, ...], ...]
    chains: tuple[Chain, ...] = ()
    part: int = 0
    speakers: tuple[str, ...] | None = None
    """One a word, or None where the corpus names no speakers."""
    genre: str | None = None
    tags: tuple[str, ...] | None = None
    """The corpus's own part-of-speech tags, one a word."""
    parses: tuple[str, ...] | None = None
    """One piece of a constituency tree a word, with `*` for the word, as in `(TOP(S(NP*`."""
    named_entities: tuple[Mention, ...] = ()
    """Annotated apart from the chains, as in OntoNotes. Each has an `entity_type`."""
    named: bool = field(default=True, compare=False)
    """False where the file gave no name, and `name` was made from the file's."""
    bare_key: bool = field(default=False, compare=False)
    """True where a `doc_key` had no part, so that it is written back as it came."""

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(itertools.chain.from_iterable(self.sentences))

    @property
    def key(self) -> str:
        """What pairs a response with its key: the `doc_key` of JSON Lines."""
        return f"{self.name}_{self.part}"

    @property
    def spans(self) -> list[list[Span]]:
        """The chains as bare offsets, which is all that a metric reads."""
        return [[mention.span for mention in chain] for chain in self.chains]


def cut(words: Sequence[str], starts: Sequence[int]) -> tuple[tuple[str, ...], ...]:
    """The sentences that begin at the first word and at `starts`, none of them empty."""
    edges = zip([0, *starts], [*starts, len(words)], strict=True)
    return tuple(tuple(words[start:end]) for start, end in edges if start < end)
