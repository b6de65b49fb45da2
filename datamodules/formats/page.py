"""A page that shows texts with their chains in colour. It has no script and fetches nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from datamodules.names import name_in
from datamodules.passage import Passage, TextMention

SUFFIXES = (".html", ".htm")
LISTED_CHAINS = 40


@dataclass(frozen=True)
class ShownChain:
    number: int
    """From 1, the longest first."""
    mentions: list[TextMention]

    @property
    def linked(self) -> bool:
        return len(self.mentions) > 1

    @property
    def title(self) -> str:
        """Its commonest name or, with none, its first mention."""
        wordings = [mention.text.split() or [""] for mention in self.mentions]
        names = Counter(" ".join(words) for words in wordings if name_in(words))
        return max(names, key=names.__getitem__, default=" ".join(wordings[0]))


Piece = str | ShownChain | None
"""Text, the start of a chain's mention, or the end of the innermost open one."""


def write(passages: Iterable[Passage]) -> Iterator[str]:
    templates = Environment(
        loader=PackageLoader("datamodules", "formats"), autoescape=True, undefined=StrictUndefined
    )
    parts: Any = templates.get_template("page.html").module
    yield parts.opening(LISTED_CHAINS)
    for place, passage in enumerate(passages):
        longest_first = sorted(passage.chains, key=len, reverse=True)
        chains = [ShownChain(*chain) for chain in enumerate(longest_first, start=1)]
        document = passage.document
        name = document.key if document.part else document.name
        yield parts.article(place, name, chains, pieces(passage.text, chains), LISTED_CHAINS)
    yield parts.closing()


def pieces(text: str, chains: list[ShownChain]) -> Iterator[Piece]:
    """Elements can only nest, so a mention that crosses another's end is closed and reopened."""
    opening: dict[int, list[tuple[int, ShownChain]]] = defaultdict(list)
    ends = set()
    for chain in chains:
        for mention in chain.mentions:
            if mention.text:
                opening[mention.start].append((mention.end, chain))
                ends.add(mention.end)
    stack: list[tuple[int, ShownChain]] = []
    done = 0
    for edge in sorted({*opening, *ends}):
        yield text[done:edge]
        done, starting = edge, opening[edge]
        while any(end == edge for end, _ in stack):
            yield None
            if (innermost := stack.pop())[0] > edge:
                starting.append(innermost)
        for entry in sorted(starting, key=lambda entry: -entry[0]):
            stack.append(entry)
            yield entry[1]
    yield text[done:]
