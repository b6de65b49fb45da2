"""A mention's head word: from its corpus, a constituency tree or a dependency parse."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from datamodules.document import Mention
from datamodules.language.syntax import Parse

_BRACKET = re.compile(r"\(([^()*]*)|\)")
_FROM_LEFT, _FROM_RIGHT = 1, -1
# After Collins's rule for noun phrases, but a possessive is headed by its noun, not by `'s`.
_PREFERENCES = (
    (_FROM_RIGHT, ("NN", "NX", "NML")),
    (_FROM_LEFT, ("NP", "PRP", "WP", "WHNP")),
    (_FROM_LEFT, ("VP",)),
    (_FROM_RIGHT, ("CD", "QP")),
    (_FROM_RIGHT, ("JJ", "ADJP")),
    (_FROM_LEFT, ("VB", "DT")),
)


def stated_head(mention: Mention) -> int | None:
    """The head if no parse is needed to find it: the corpus's own, or the only word."""
    if mention.head is not None and mention.start <= mention.head <= mention.end:
        return mention.head
    return mention.start if mention.start == mention.end else None


def dependency_head(mention: Mention, parse: Parse) -> int:
    """The mention's own head if it has one, else its highest word that is not punctuation."""
    if (head := stated_head(mention)) is not None:
        return head
    words = range(mention.start, mention.end + 1)
    return parse.highest([word for word in words if parse.pos[word] != "PUNCT"] or words)


class _Phrase(NamedTuple):
    start: int
    end: int
    label: str


class Phrases:
    """A document's constituency trees, from its `tags` and `parses`."""

    def __init__(self, tags: Sequence[str], parses: Sequence[str]) -> None:
        self.tags = tags
        self.starting: dict[int, list[_Phrase]] = defaultdict(list)  # inner phrases first
        opened: list[tuple[int, str]] = []
        for word, piece in enumerate(parses):
            for bracket in _BRACKET.finditer(piece):
                if bracket[0] != ")":
                    opened.append((word, bracket[1]))
                elif opened:
                    start, label = opened.pop()
                    self.starting[start].append(_Phrase(start, word, label))

    def head_of(self, mention: Mention) -> int:
        start, end = mention.span
        while start < end:
            parts = list(self._parts(start, end))
            preferred = (
                part
                for direction, labels in _PREFERENCES
                for part in parts[::direction]
                if part.label.startswith(labels)
            )
            start, end, _ = next(preferred, parts[-1])
        return start

    def _parts(self, start: int, end: int) -> Iterator[_Phrase]:
        """The largest phrases, or else words, that make up a span. It need not be a phrase."""
        at = start
        while at <= end:
            last = end - 1 if at == start else end
            inside = [phrase for phrase in self.starting[at] if phrase.end <= last]
            part = inside[-1] if inside else _Phrase(at, at, self.tags[at])
            yield part
            at = part.end + 1
