"""A page that shows texts with their chains in colour. It fetches nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from datamodules.files import pages
from datamodules.language.characters import Characters
from datamodules.language.names import name_in
from datamodules.language.passage import Passage, TextMention

LISTED_CHAINS = 40


@dataclass(frozen=True)
class ShownChain:
    """A chain as the page lists it."""

    number: int
    """Its number, from 1 for the longest."""
    mentions: list[TextMention]
    names: Sequence[tuple[str, int]] = ()
    """A character's names with their counts, the commonest first."""

    @property
    def linked(self) -> bool:
        return len(self.mentions) > 1

    @property
    def title(self) -> str:
        """The chain's commonest name or, with none, its first mention."""
        wordings = [mention.text.split() or [""] for mention in self.mentions]
        names = Counter(" ".join(words) for words in wordings if name_in(words))
        return max(names, key=names.__getitem__, default=" ".join(wordings[0]))


@dataclass(frozen=True)
class ShownMention:
    number: int
    """Its number, in reading order."""
    chain: ShownChain


def write(passages: Iterable[Passage], subject: str) -> Iterator[str]:
    """Yield the page's lines. `subject` says which model found the chains, and in what."""
    parts: Any = pages.template("datamodules.formats", "page.html").module
    yield parts.opening(subject)
    for passage in passages:
        document = passage.document
        names = map(Characters(document).names_of_person, document.spans)
        longest_first = sorted(zip(passage.chains, names, strict=True), key=lambda c: -len(c[0]))
        chains = [ShownChain(number, *chain) for number, chain in enumerate(longest_first, start=1)]
        name = document.key if document.part else document.name
        yield parts.article(name, chains, pieces(passage.text, chains), LISTED_CHAINS)
    yield parts.closing()


def pieces(text: str, chains: list[ShownChain]) -> Iterator[str | ShownMention | None]:
    spans = [(m.start, m.end, chain) for chain in chains for m in chain.mentions]
    numbered = enumerate(sorted(spans, key=lambda span: span[:2]))
    return pages.nested(text, ((a, b, ShownMention(n, chain)) for n, (a, b, chain) in numbered))
